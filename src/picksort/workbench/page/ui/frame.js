// What surrounds every step: the header, the status line with its jobs, and messages.
import { act, notice, offline, saving } from "../api.js";
import { count, html, number, useEffect, useSettled } from "../lib.js";
import { Button, IconButton } from "./controls.js";
import { Icon } from "./icons.js";

const STEPS = {
  pick: ["Pick", "Find particles or cells from a few examples"],
  sort: ["Sort", "Put images or picked objects into classes, and count them"],
  clean: ["Clean", "For EM: fit CTFs, and keep the good 2D classes"],
  "3d": ["3D", "For EM: refine the kept particles to a map"],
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

export function Status({ state, images, notes }) {
  const slow = useSettled(saving.use() > 0, 300);
  const jobs = Object.entries(state.jobs).filter(([, job]) => job.status === "running");
  return html`
    <footer>
      <span class="notes" title=${notes.join("\n")}>
        ${state.listing ? "Listing the images…" : images && [count(images.length, "image"), ...notes].join(" · ")}
      </span>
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
      <span class="saved" title=${state.project}>
        ${
          offline.use()
            ? "Not connected"
            : slow
              ? "Saving…"
              : html`
                  <${Icon} name="check" />
                  ${" "} All work saved
                `
        }
      </span>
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
