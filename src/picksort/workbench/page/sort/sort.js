// The step Sort: the classes at the left, and the map, the queues, the fields or the results beside them.
import { act, revision, running, useResource } from "../api.js";
import { count, html, useEffect, useSettled, useState } from "../lib.js";
import { useView } from "../place.js";
import { Button, Empty, Segments } from "../ui/controls.js";
import { JobCard } from "../ui/frame.js";
import { OutOfDate, useOutOfDate } from "../ui/out-of-date.js";
import { Audit } from "./audit.js";
import { Classes } from "./classes.js";
import { Fields } from "./fields.js";
import { MapView } from "./map.js";
import { Suggestions } from "./queue.js";
import { Accuracy, LiveConfusion, Results } from "./results.js";
import { Search } from "./search.js";
import { Selection } from "./selection.js";
import { Setup } from "./setup.js";

const VIEWS = { map: MapView, suggestions: Suggestions, audit: Audit, fields: Fields, results: Results };
const TITLES = { map: "Map", suggestions: "Suggestions", audit: "Audit", fields: "Fields", results: "Results" };
const WITHOUT_FIELDS = Object.keys(VIEWS).filter((name) => name !== "fields");
const MOST_NOTES = 50;
const NOUNS = { images: "image", picks: "pick", windows: "window" };

function Sorter({ state, images, change }) {
  const plan = state.settings.sort;
  const [view, setView] = useView(plan.source === "images" ? WITHOUT_FIELDS : Object.keys(VIEWS));
  const [selection, setSelection] = useState(null);
  const base = `sort/${state.edition}`;
  const version = revision("label") + JSON.stringify([state.settings.classes, state.settings.free_keys]);
  const summary = useResource(`${base}/summary`, version);
  const classes = summary.data?.classes ?? [];
  // The slower figures wait for the predictions, and for a pause in the labelling.
  const calm = useSettled(summary.version, 400);
  const isAuditBehind = Boolean(useOutOfDate("audit"));
  const latest = useResource(summary.data?.trained ? `${base}/assessment` : null, `${calm} ${isAuditBehind}`).data;
  const assessment = isAuditBehind && latest?.source === "audit" ? undefined : latest;
  const notes = [...(assessment?.doubts ?? []), ...(summary.data?.notes ?? [])].slice(0, MOST_NOTES);
  const select = (next) => (setSelection(next), view !== "fields" && setView("map"));
  const sorting = {
    base,
    version,
    learnt: summary.version,
    plan,
    classes,
    assessment,
    isAuditBehind,
    notes,
    selection,
    select,
    summary: summary.data,
    noun: NOUNS[plan.source],
  };
  const { fields, ...whole } = TITLES;
  const tabs = html`
    <${Segments} label="View" options=${plan.source === "images" ? whole : TITLES} value=${view} onChange=${setView} />
  `;
  if (!summary.data)
    return (
      summary.error &&
      html`
        <${Empty} icon="warning" title="Nothing to show">${summary.error}<//>
      `
    );
  const { objects } = summary.data;
  return html`
    <aside class="left panel">
      <section>
        <div class="row spread">
          <b>${count(objects, sorting.noun)}</b>
          <${Button} kind="small" onClick=${change}>Change<//>
        </div>
        ${
          notes.length > 0 &&
          html`
            <details class="small muted">
              <summary>${count(notes.length, "note")}</summary>
              ${notes.map(
                (line) => html`
                  <p>${line}</p>
                `,
              )}
            </details>
          `
        }
        <${OutOfDate} name=${isAuditBehind && view !== "audit" && view !== "results" ? "audit" : "features"} />
      </section>
      <${Classes} sorting=${sorting} />
      ${
        view !== "audit" &&
        html`
          <${Accuracy} sorting=${sorting} show=${() => setView("results")} />
        `
      }
      <${Search} sorting=${sorting} search=${state.search} />
    </aside>
    <${VIEWS[view]} sorting=${sorting} tabs=${tabs} state=${state} images=${images} />
    ${
      view === "suggestions" &&
      html`
        <aside class="right"><${LiveConfusion} sorting=${sorting} /></aside>
      `
    }
    ${
      (view === "map" || view === "fields") &&
      html`
        <${Selection} sorting=${sorting} images=${images} onField=${view === "fields"} />
      `
    }
  `;
}

export function Sort({ state, images }) {
  const [changing, setChanging] = useState(false);
  const [job, plan] = [running("sort"), state.settings.sort];
  const resuming = Boolean(plan) && !state.edition && !job && (state.jobs.sort?.status ?? "done") === "done";
  useEffect(() => void (resuming && act("sort/measure", plan)), [resuming]);
  if (job) {
    return html`
      <${Empty}
        icon="grid"
        title="Measuring the objects"
        actions=${html`
          <${JobCard} kind="sort" job=${job} />
        `}
      >
        Each object is measured once and remembered, so this is quick the next time.
      <//>
    `;
  }
  if (resuming) return null;
  if (changing || !state.edition) {
    return html`
      <${Setup} state=${state} close=${() => setChanging(false)} />
    `;
  }
  return html`
    <${Sorter} key=${state.edition} state=${state} images=${images} change=${() => setChanging(true)} />
  `;
}
