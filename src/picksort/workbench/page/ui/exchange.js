// The dialogs that bring files in and write results out.
import { act, running } from "../api.js";
import { html, useEffect, useState } from "../lib.js";
import { Button, Dialog, Select } from "./controls.js";
import { JobCard } from "./frame.js";
import { Icon } from "./icons.js";

const KINDS = {
  examples: ["Examples", "Clicks to train on. Rows labelled junk are counter-examples."],
  picks: ["Picks", "From any picker, to correct, sort or clean. Choose all the files if there is one for each image."],
  labels: ["Labels", "A table of image and label, with x and y for objects in fields."],
  ctf: ["CTF fits", "A RELION STAR file, CTFFIND's text files, or a CSV table."],
  picker: ["Picker", "A model that picksort saved, to pick these images with."],
};

const FORMATS = {
  "": "Picks in another format…",
  roiset: "ImageJ ROI sets",
  geojson: "QuPath GeoJSON",
  napari: "napari points",
  box: "EMAN .box",
  cbox: "crYOLO .cbox",
  topaz: "Topaz",
  yolo: "YOLO",
};

const encoded = (file) =>
  new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onerror: reject });
    reader.onload = () => resolve({ name: file.name, content: reader.result.split(",")[1] ?? "" });
    reader.readAsDataURL(file);
  });

/** A button that sends the files chosen, and says what came of them. */
export function Upload({ kind, label, done, children }) {
  const [busy, setBusy] = useState(false);
  const send = async ({ target }) => {
    if (!target.files.length) return;
    setBusy(true);
    await act(`import/${kind}`, { files: await Promise.all([...target.files].map(encoded)) });
    target.value = "";
    setBusy(false);
    done?.();
  };
  return html`
    <label class="button upload">
      ${busy ? "Reading…" : children}
      <input type="file" multiple aria-label=${label} disabled=${busy} onChange=${send} />
    </label>
  `;
}

export const Import = ({ close }) => html`
  <${Dialog} title="Import" close=${close}>
    <p class="muted">Names are matched to this folder's images. An import is one step, which Undo takes back.</p>
    <ul class="files">
      ${Object.entries(KINDS).map(
        ([kind, [name, text]]) => html`
          <li>
            <div>
              <b>${name}</b>
              <span>${text}</span>
            </div>
            <${Upload} kind=${kind} label=${name} done=${close}>Choose…<//>
          </li>
        `,
      )}
    </ul>
  <//>
`;

function Exported({ result }) {
  const [copied, setCopied] = useState(false);
  const base = `api/exports/${result.name}`;
  const commands = result.commands.join("\n");
  const copy = () => navigator.clipboard.writeText(commands).then(() => setCopied(true));
  return html`
    <p class="muted">
      Written to${" "}
      <code>${result.folder}</code>
    </p>
    <div class="row end">
      ${
        result.files.some(([name]) => name === "picks.csv") &&
        html`
          <${Select}
            class="formats"
            aria-label="Another format"
            options=${FORMATS}
            value=""
            onChange=${(format) => act("exports", { format })}
          />
        `
      }
      <a class="button" href="${base}/report.html" target="_blank" rel="noopener">Open the report</a>
      <a class="button primary" href=${base} download="">Download all</a>
    </div>
    ${result.notes.map(
      (note) => html`
        <p class="note">${note}</p>
      `,
    )}
    <ul class="files compact">
      ${result.files.map(
        ([name, text]) => html`
          <li>
            <a href="${base}/${encodeURIComponent(name)}" download="">
              <${Icon} name="export" />
              ${name}
            </a>
            <span>${text}</span>
          </li>
        `,
      )}
    </ul>
    ${
      commands &&
      html`
        <div class="row spread">
          <h3>To repeat this, in the export's folder</h3>
          <${Button} kind="quiet small" onClick=${copy}>${copied ? "Copied" : "Copy"}<//>
        </div>
        <pre>${commands}</pre>
      `
    }
  `;
}

export function Export({ state, close }) {
  const [started, setStarted] = useState(false);
  useEffect(async () => (running("export") || (await act("exports")) ? setStarted(true) : close()), []);
  const job = started && state.jobs.export;
  const leave = () => (job?.status === "failed" && act("jobs/export/dismiss"), close());
  return html`
    <${Dialog} title="Export" close=${leave} wide>
      ${
        job?.status === "running" &&
        html`
          <${JobCard} kind="export" job=${job} />
        `
      }
      ${
        job?.status === "failed" &&
        html`
          <p class="note" role="alert">${job.error}</p>
        `
      }
      ${
        job?.status === "stopped" &&
        html`
          <p class="muted">Stopped. Nothing was written.</p>
        `
      }
      ${
        job?.status === "done" &&
        html`
          <${Exported} result=${job.result} />
        `
      }
    <//>
  `;
}
