// Accuracy, counts and the confusion matrix.
import { count, html, number, percent, sum } from "../lib.js";
import { Empty, Section } from "../ui/controls.js";
import { Swatch } from "./naming.js";

const basis = ({ source, interval, count: size }) =>
  source === "audit"
    ? `From an audit of ${number(size)}; 95% interval ${interval.map((share) => percent(share)).join(" to ")}.`
    : `Cross-validated on your ${count(size, "label")}: a rough guide. An audit gives a fair figure.`;

export const Accuracy = ({ sorting: { assessment }, show }) =>
  assessment?.source &&
  html`
    <${Section} title="Accuracy" aside=${percent(assessment.accuracy)}>
      <p class="small muted">
        ${basis(assessment)}${" "}
        <button type="button" class="link" onClick=${show}>Details</button>
      </p>
    <//>
  `;

function Counts({ counts, classes }) {
  const corrected = "corrected" in counts[0];
  const whole = (value) => number(Math.round(value));
  const largest = Math.max(...counts.map((row) => row.count));
  return html`
    <table class="table">
      <thead>
        <tr>
          <th>Class</th>
          <th>Count</th>
          <th>Share</th>
          <th />
          ${
            corrected &&
            html`
              <th>Corrected</th>
              <th>95% interval</th>
            `
          }
        </tr>
      </thead>
      <tbody>
        ${counts.map(
          (row, index) => html`
            <tr>
              <td>
                <${Swatch} colour=${classes[index]?.colour} />
                ${" "} ${row.label}
              </td>
              <td>${number(row.count)}</td>
              <td>${percent(row.share, 1)}</td>
              <td class="bar">
                <i style="width: ${percent(row.count / largest)}; background: ${classes[index]?.colour}" />
              </td>
              ${
                corrected &&
                html`
                  <td><b>${whole(row.corrected)}</b></td>
                  <td>${whole(row.corrected_low)} to ${whole(row.corrected_high)}</td>
                `
              }
            </tr>
          `,
        )}
      </tbody>
    </table>
  `;
}

/** Rows are the truth. A `compact` matrix has the classes' colours in place of their names. */
function Confusion({ assessment, classes, compact }) {
  const names = assessment.counts.map((row) => row.label);
  const head = (scope) => (name, index) => html`
    <th scope=${scope} title=${name}>
      ${
        compact
          ? html`
              <${Swatch} colour=${classes[index]?.colour} />
            `
          : html`
              <span>${name}</span>
            `
      }
    </th>
  `;
  const cell = (value, total) => {
    const shade = value && 0.08 + (0.85 * value) / total;
    return html`
      <td style="background: rgb(0 94 168 / ${shade})" class=${shade > 0.5 ? "deep" : ""}>${value || ""}</td>
    `;
  };
  const row = (values, index) => html`
    <tr>${head("row")(names[index], index)}${values.map((value) => cell(value, sum(values)))}</tr>
  `;
  return html`
    <table class="confusion ${compact ? "compact" : ""}" aria-label="Confusion matrix">
      <tr>
        <td class="corner">${!compact && "true ↓ · predicted →"}</td>
        ${names.map(head("col"))}
      </tr>
      ${assessment.confusion.map(row)}
    </table>
  `;
}

/** The matrix beside the map and the suggestions, where it follows each label. */
export const LiveConfusion = ({ sorting: { assessment, classes } }) =>
  assessment?.source &&
  html`
    <${Section} title="Confusion" aside=${assessment.source}>
      <${Confusion} assessment=${assessment} classes=${classes} compact />
      <p class="small muted">Rows are your labels, and columns the predictions.</p>
    <//>
  `;

export function Results({ sorting: { assessment, classes, summary }, tabs }) {
  return html`
    <div class="stage">
      <div class="toolbar">${tabs}</div>
      ${
        !summary.trained &&
        html`
          <${Empty} icon="grid" title="No results yet">
            Label examples of two classes on the map, and counts appear here.
          <//>
        `
      }
      ${
        assessment?.counts &&
        html`
          <div class="cards">
            <div class="card">
              <h2>Counts</h2>
              <p class="muted">
                ${assessment.source === "audit" ? "As sorted, and corrected for the mistakes that the audit found." : "As sorted. An audit adds corrected counts with intervals."}${" "}
                Export has them for each field too.
              </p>
              <${Counts} counts=${assessment.counts} classes=${classes} />
            </div>
            ${
              assessment.source &&
              html`
                <div class="card">
                  <h2>
                    Accuracy ${percent(assessment.accuracy, 1)}${" "}
                    <span class="muted">· balanced ${percent(assessment.balanced_accuracy, 1)}</span>
                  </h2>
                  <p class="muted">${basis(assessment)}</p>
                  <${Confusion} assessment=${assessment} classes=${classes} />
                </div>
              `
            }
          </div>
        `
      }
    </div>
  `;
}
