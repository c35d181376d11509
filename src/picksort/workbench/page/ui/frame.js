// What surrounds every step: the header, the status line with its jobs, and messages.
import { act, notice, offline, question, saving } from "../api.js";
import { count, html, number, useEffect, useSettled } from "../lib.js";
import { Button, Dialog, IconButton } from "./controls.js";
import { refused } from "./field.js";
import { Icon } from "./icons.js";

const STEPS = {
  pick: ["Pick", "Find particles or cells from a few examples"],
  sort: ["Sort", "Put images or picked objects into classes, and count them"],
  clean: ["Clean", "For EM: fit CTFs, and keep the good 2D classes"],
  "3d": ["3D", "For EM: refine the kept particles to a map"],
  screen: ["Screen", "For EM: all those steps in one job, with a verdict on the grid"],
};

export function Header({ state, step, open, undo, redo }) {
  const name = state.folder.split(/[\\/]/).pop();
  useEffect(() => void (document.title = `${name} · picksort`), [name]);
  const { history } = state;
  return html`
    <header class="top">
      <div class="brand">
        <img src="icon.svg" alt="" />
        <b>picksort</b>
        <span title=${state.folder}>${name}</span>
      </div>
      <nav aria-label="Steps">
        ${Object.entries(STEPS).map(
          ([own, [text, hint]]) => html`
            <a href="#${own}" title=${hint} aria-current=${own === step && "page"}>${text}</a>
          `,
        )}
      </nav>
      <div class="actions">
        <${IconButton}
          icon="undo"
          label="Undo"
          title="Undo: ${history.undo ?? "nothing"}"
          disabled=${!history.undo}
          onClick=${undo}
        />
        <${IconButton}
          icon="redo"
          label="Redo"
          title="Redo: ${history.redo ?? "nothing"}"
          disabled=${!history.redo}
          onClick=${redo}
        />
        <${IconButton} icon="help" label="Help" title="Help and shortcuts (?)" onClick=${() => open("help")} />
        <${Button} icon="import" onClick=${() => open("import")}>Import<//>
        <${Button} icon="export" kind="primary" onClick=${() => open("export")}>Export<//>
      </div>
    </header>
  `;
}

const duration = (seconds) => (seconds < 90 ? `${Math.ceil(seconds)} s` : `${Math.round(seconds / 60)} min`);

const detail = (job) =>
  [
    job.stopping ? "Stopping" : job.stage,
    job.total > 1 && `${number(job.done)} of ${number(job.total)}`,
    job.left && `${duration(job.left)} left`,
  ]
    .filter(Boolean)
    .join(" · ");

const Bar = ({ job }) =>
  job.total > 1
    ? html`
        <progress value=${job.done} max=${job.total} />
      `
    : html`
        <progress />
      `;

const Stop = ({ kind, job }) => html`
  <${Button} disabled=${job.stopping} onClick=${() => act(`jobs/${kind}/stop`)}>Stop<//>
`;

/** A job in the place of the button that started it. */
export const JobCard = ({ kind, job }) => html`
  <div class="job-card">
    <div>
      <span>${detail(job)}</span>
      <${Bar} job=${job} />
    </div>
    <${Stop} kind=${kind} job=${job} />
  </div>
`;

/** What stands in the place of "All work saved" when that is not the whole truth. */
function trouble(state, isOffline, fields) {
  const [failed] = Object.values(state.failures);
  const [field] = Object.values(fields);
  if (isOffline) return "Not connected";
  if (state.read_only) return "Read-only: nothing can be saved";
  if (state.unsaved) return "The last change was not saved";
  if (field) return `${field} was refused`;
  if (failed) return `${failed.title} failed`;
  return state.damage.length > 0 && "Some saved work is damaged";
}

function Saved({ state }) {
  const isSlow = useSettled(saving.use() > 0, 300);
  const problem = trouble(state, offline.use(), refused.use());
  const asked = Object.values(state.jobs).filter((job) => !job.is_automatic);
  const latest = asked.sort((a, b) => a.id - b.id).at(-1);
  const stopped = latest?.status === "stopped" ? `${latest.title} was stopped. All other work saved` : null;
  return html`
    <span class="saved ${problem ? "problem" : ""}" title=${state.project}>
      <${Icon} name=${problem ? "warning" : "check"} />
      ${problem || (isSlow ? "Saving…" : (stopped ?? "All work saved"))}
    </span>
  `;
}

/** The failed jobs and the damaged files, which every tab shows until they are dealt with. */
export function Failures({ state }) {
  const failure = ([kind, job]) => html`
    <div class="banner bad row" role="alert" key=${kind}>
      <span>${job.title} failed. ${job.error}</span>
      <${IconButton} icon="close" label="Dismiss" onClick=${() => act(`jobs/${kind}/dismiss`)} />
    </div>
  `;
  const damage = (sentence) => html`
    <div class="banner bad" role="alert">${sentence}</div>
  `;
  return [...Object.entries(state.failures).map(failure), ...state.damage.map(damage)];
}

/** The server's question before an action that merges or erases more than is in view. */
export function Question() {
  const asked = question.use();
  const answer = (agrees) => () => (question.set(null), asked.answer(agrees));
  return (
    asked &&
    html`
      <${Dialog} title="${asked.button}?" close=${answer(false)}>
        <p>${asked.text}</p>
        <div class="row end">
          <${Button} onClick=${answer(false)}>Cancel<//>
          <${Button} kind="primary" onClick=${answer(true)}>${asked.button}<//>
        </div>
      <//>
    `
  );
}

export const Notes = ({ notes, close }) => html`
  <${Dialog} title="Notes" close=${close}>
    ${notes.map(
      (note) => html`
        <p class="note">${note}</p>
      `,
    )}
  <//>
`;

export function Status({ state, images, notes, open }) {
  const jobs = Object.entries(state.jobs).filter(([, job]) => job.status === "running");
  return html`
    <footer>
      <span>${state.listing ? "Listing the images…" : images && count(images.length, "image")}</span>
      ${
        notes.length > 0 &&
        html`
          <button type="button" class="notes link" title="Show the notes" onClick=${() => open("notes")}>
            ${count(notes.length, "note")}: ${notes.join(" ")}
          </button>
        `
      }
      <div class="jobs">
        ${jobs.map(
          ([kind, job]) => html`
            <div key=${kind} data-job=${kind}>
              <b>${job.title}</b>
              <${Bar} job=${job} />
              ${detail(job)}
            </div>
          `,
        )}
      </div>
      <${Saved} state=${state} />
    </footer>
  `;
}

export function Notice() {
  const shown = notice.use();
  useEffect(() => {
    const timer = shown && !shown.error && setTimeout(() => notice.set(null), 4000);
    return () => clearTimeout(timer);
  }, [shown]);
  return (
    shown &&
    html`
      <div class="notice ${shown.error ? "bad" : ""}" role=${shown.error ? "alert" : "status"}>
        <${Icon} name=${shown.error ? "warning" : "check"} />
        <span>${shown.text}</span>
        ${
          shown.error &&
          html`
            <${IconButton} icon="close" label="Dismiss" onClick=${() => notice.set(null)} />
          `
        }
      </div>
    `
  );
}
