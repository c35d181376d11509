// Accuracy, counts and the confusion matrix. The server rounds and words the figures, as it does for the report.
import { html, percent, sum } from "../lib.js";
import { Empty, Section } from "../ui/controls.js";
import { OutOfDate } from "../ui/out-of-date.js";
import { keyOf, Swatch } from "./naming.js";

export const Accuracy = ({ sorting: { assessment }, show }) =>
  assessment?.source &&
  html`
    <${Section} title="Accuracy" aside=${assessment.words.accuracy}>
      <p class="small muted">
        ${assessment.words.basis}${" "}
        <button type="button" class="link" onClick=${show}>Details</button>
      </p>
    <//>
  `;

const ClassName = ({ own, name }) => html`
  <span class="class-name" title=${name}>
    <${Swatch} colour=${own?.colour} />
    <span>${name}</span>
  </span>
`;

function Counts({ assessment: { table, counts }, classes }) {
  const { Class: names, ...columns } = table;
  const largest = Math.max(...counts.map((row) => row.count));
  const row = (name, index) => html`
    <tr>
      <td><${ClassName} own=${classes[index]} name=${name} /></td>
      <td class="bar">
        <i style="width: ${percent(counts[index].count / largest)}; background: ${classes[index]?.colour}" />
      </td>
      ${Object.values(columns).map(
        (column) => html`
          <td>${column[index]}</td>
        `,
      )}
    </tr>
  `;
  return html`
    <table class="table counts">
      <thead>
        <tr>
          ${["Class", "", ...Object.keys(columns)].map(
            (heading) => html`
              <th>${heading}</th>
            `,
          )}
        </tr>
      </thead>
      <tbody>${names.map(row)}</tbody>
    </table>
  `;
}

/** Rows are the truth. Columns go by the classes' keys and colours, and so do the rows of a `compact` matrix. */
function Confusion({ assessment, classes, compact }) {
  const names = assessment.table.Class;
  const mark = (index) => html`
    <span class="mark" style="border-color: ${classes[index]?.colour}">${keyOf(classes[index]) ?? "·"}</span>
  `;
  const cell = (value, total) => {
    const shade = value && 0.08 + (0.85 * value) / total;
    return html`
      <td style="background: rgb(0 94 168 / ${shade})" class=${shade > 0.5 ? "deep" : ""}>${value || ""}</td>
    `;
  };
  const row = (values, index) => html`
    <tr>
      <th scope="row" title=${names[index]}>
        <div class="class-name">
          ${
            !compact &&
            html`
              <span>${names[index]}</span>
            `
          }
          ${mark(index)}
        </div>
      </th>
      ${values.map((value) => cell(value, sum(values)))}
    </tr>
  `;
  return html`
    <table class="confusion ${compact ? "compact" : ""}" aria-label="Confusion matrix">
      <tr>
        <td class="corner">${!compact && "true ↓ · predicted →"}</td>
        ${names.map(
          (name, index) => html`
            <th scope="col" title=${name}>${mark(index)}</th>
          `,
        )}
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

export function Results({ sorting: { assessment, classes, summary, notes, plan }, tabs }) {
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
                ${assessment.source === "audit" ? "As sorted, and corrected for the mistakes that the audit found." : "As sorted. A complete audit adds corrected counts with intervals."}
                ${plan.source !== "images" && " Export has the counts of each image too."}
              </p>
              <${OutOfDate} name="audit" />
              <${Counts} assessment=${assessment} classes=${classes} />
              ${notes.map(
                (note) => html`
                  <p class="note">${note}</p>
                `,
              )}
            </div>
            ${
              assessment.source &&
              html`
                <div class="card">
                  <h2>
                    Accuracy ${assessment.words.accuracy}${" "}
                    <span class="muted">· balanced ${assessment.words.balanced}</span>
                  </h2>
                  <p class="muted">${assessment.words.basis}</p>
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
