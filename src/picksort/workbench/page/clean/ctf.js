// The optics, and the CTF fits to review.
import { act, running } from "../api.js";
import { clamp, html, number, useKeys, useMemo, useState } from "../lib.js";
import { Button, Empty, Section } from "../ui/controls.js";
import { Field, Form } from "../ui/field.js";
import { JobCard } from "../ui/frame.js";
import { OutOfDate } from "../ui/out-of-date.js";
import { LeftOut } from "./notes.js";

const PAGE = 200;
const LONG_NAME = 40;
const COLUMNS = {
  name: ["Micrograph", (row) => (row.name.length > LONG_NAME ? row.short() : row.name)],
  defocus: ["Defocus, µm", (row) => (row.defocus_u + row.defocus_v) / 2e4, 2],
  astigmatism: ["Astigmatism, Å", (row) => Math.abs(row.defocus_u - row.defocus_v), 0],
  resolution: ["Fitted to, Å", (row) => row.fit_resolution ?? NaN, 1],
  score: ["Score", (row) => row.score ?? NaN, 2],
};

/** A field of the optics, which is saved when the user leaves it. While it is empty, `usual` holds. */
export function Optic({ state, name, usual, ...rest }) {
  const job = running("clean");
  return html`
    <${Field}
      type="number"
      step="any"
      name=${name}
      path="clean/optics"
      value=${job?.settings[name] ?? state.settings.optics?.[name]}
      placeholder=${usual ?? ""}
      disabled=${Boolean(job)}
      ...${rest}
    />
  `;
}

export const PixelSize = ({ state, pixelSize, ...rest }) => html`
  <${Optic}
    state=${state}
    name="pixel_size"
    label="Pixel size"
    unit="Å"
    usual=${pixelSize && `${pixelSize}, from the file`}
    required=${!pixelSize}
    ...${rest}
  />
`;

const Limit = () => html`
  <${Form} class="row bottom" onSubmit=${({ limit }) => act("clean/ctf/limit", { limit: +limit })}>
    <${Field} label="Fits worse than" unit="Å" name="limit" type="number" step="any" required />
    <${Button} type="submit">Leave out<//>
  <//>
`;

function Table({ rows, usable, current, choose, order, setOrder }) {
  const [length, setLength] = useState(PAGE);
  const cell = (row, [, value, digits]) =>
    digits === undefined ? value(row) : Number.isFinite(value(row)) ? value(row).toFixed(digits) : "";
  const toggle = (row) => (event) => (
    event.preventDefault(),
    act("clean/ctf/exclude", { images: [row.id], excluded: usable.has(row.id) })
  );
  return html`
    <div class="scroll">
      <table class="table fits">
        <thead>
          <tr>
            <th>Use</th>
            ${Object.entries(COLUMNS).map(
              ([by, [title]]) => html`
                <th>
                  <button type="button" onClick=${() => setOrder({ by, sign: order.by === by ? -order.sign : 1 })}>
                    ${title}${order.by === by && (order.sign > 0 ? " ↑" : " ↓")}
                  </button>
                </th>
              `,
            )}
            <th>Fit</th>
          </tr>
        </thead>
        <tbody>
          ${rows.slice(0, length).map(
            (row) => html`
              <tr key=${row.id} title=${row.name} aria-selected=${row === current} onClick=${() => choose(row.id)}>
                <td>
                  <input
                    type="checkbox"
                    aria-label="Use ${row.name}"
                    checked=${usable.has(row.id)}
                    disabled=${row.status !== "ok"}
                    onClick=${toggle(row)}
                  />
                </td>
                ${Object.values(COLUMNS).map(
                  (column) => html`
                    <td>${cell(row, column)}</td>
                  `,
                )}
                <td class=${row.status === "ok" ? "muted" : "problem"}>${row.status === "ok" ? "good" : row.status}</td>
              </tr>
            `,
          )}
        </tbody>
      </table>
      ${
        rows.length > length &&
        html`
          <${Button} kind="small wide" onClick=${() => setLength(length + 5 * PAGE)}>Show more<//>
        `
      }
    </div>
  `;
}

export function Ctf({ state, images, ctf, pixelSize, tabs, show }) {
  const [order, setOrder] = useState({ by: "name", sign: 1 });
  const [chosen, choose] = useState(null);
  const [job, saved] = [running("clean"), state.settings.ctf];
  const rows = useMemo(() => {
    if (!saved) return [];
    const fitted = images.map((image) => ({ ...image, status: "no fit", ...ctf.fits[image.id] }));
    const value = (row) => COLUMNS[order.by][1](row) || 0;
    if (order.by === "name") return order.sign > 0 ? fitted : fitted.reverse();
    return fitted.sort((a, b) => order.sign * (value(a) - value(b)));
  }, [images, ctf, order, !saved]);
  const current = rows.find(({ id }) => id === chosen) ?? rows[0];
  const move = (by) => () => current && choose(rows[clamp(rows.indexOf(current) + by, 0, rows.length - 1)].id);
  useKeys({ arrowup: move(-1), arrowleft: move(-1), arrowdown: move(1), arrowright: move(1) });
  const optic = (name) => ({ state, name, usual: ctf.usual[name] });
  return html`
    <div class="stage">
      <div class="toolbar">${tabs}</div>
      ${
        current
          ? html`
              ${
                saved.optics &&
                current.defocus_u &&
                html`
                  <div class="rings">
                    <img
                      key=${current.id}
                      src="api/clean/ctf/${current.id}?of=${saved.run}-${current.version}"
                      alt="The rings of ${current.name}, against their fit"
                    />
                  </div>
                `
              }
              <${Table}
                rows=${rows}
                usable=${new Set(ctf.usable)}
                current=${current}
                choose=${choose}
                order=${order}
                setOrder=${setOrder}
              />
            `
          : html`
              <${Empty}
                icon="rings"
                title="Fit the CTFs"
                actions=${html`
                  <${Button} onClick=${() => show("classes")}>Skip to 2D classes<//>
                `}
              >
                Give the microscope's optics at the right, and each micrograph's defocus is fitted for you to review.
                Stained or processed images can skip this.
              <//>
            `
      }
    </div>
    <aside class="right">
      <${Section} title="Optics">
        <${Form} class="stack" onSubmit=${() => act("clean/ctf/fit")}>
          <${PixelSize} state=${state} pixelSize=${pixelSize} />
          <${Optic} ...${optic("voltage_kv")} label="Voltage" unit="kV" required />
          <${Optic} ...${optic("cs_mm")} label="Spherical aberration" unit="mm" required />
          <${Optic} ...${optic("amplitude_contrast")} label="Amplitude contrast" />
          ${
            job
              ? html`
                  <${JobCard} kind="clean" job=${job} />
                `
              : html`
                  <${Button} type="submit" kind="wide ${saved ? "" : "primary"}">Fit CTFs<//>
                `
          }
          <${OutOfDate} name="ctf" />
        <//>
      <//>
      ${
        (saved || ctf.excluded.length > 0) &&
        html`
          <${Section} title="Review" aside="${number(ctf.usable.length)} of ${number(images.length)} in use">
            <${LeftOut} ctf=${ctf} />
            ${
              saved &&
              html`
                <${Limit} />
                <${Button} kind="primary wide" onClick=${() => show("classes")}>Go on to 2D classes<//>
                <p class="small">
                  <button type="button" class="link" onClick=${() => act("clean/ctf/drop")}>Work without CTFs</button>
                </p>
              `
            }
          <//>
        `
      }
    </aside>
  `;
}
