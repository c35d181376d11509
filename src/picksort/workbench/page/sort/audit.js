// The blind audit: drawing a sample, answering it, and looking through the answers.
import { act, useResource } from "../api.js";
import { count, html, number, useKeys, useState } from "../lib.js";
import { Button, Empty } from "../ui/controls.js";
import { Field, Form } from "../ui/field.js";
import { OutOfDate } from "../ui/out-of-date.js";
import { Swatch } from "./naming.js";
import { Judging, Queue, singlePresses } from "./queue.js";

const USUAL_SAMPLE = 100;
const CANNOT_TELL = "Cannot tell";

const answer = ({ base }, object, name) => act(`${base}/answer`, { object, name });

function Draw({ sorting: { base, summary } }) {
  const { drawn, free } = summary.audit;
  const size = Math.min(USUAL_SAMPLE, free);
  return html`
    <${Form} class="row bottom" onSubmit=${(form) => act(`${base}/audit`, { count: +form.count })} ...${singlePresses}>
      <${Field} label="Sample size" name="count" type="number" min="1" required value=${size} disabled=${!free} />
      <${Button} type="submit" kind="primary" disabled=${!free}>${drawn ? "Draw more" : "Start the audit"}<//>
    <//>
  `;
}

/** What shows while no answer is asked for. */
function Outcome({ sorting }) {
  const { assessment, summary, isAuditBehind } = sorting;
  const draw = html`
    <${Draw} sorting=${sorting} />
  `;
  if (!summary.audit.drawn)
    return html`
      <${Empty} icon="eye" title="Measure how right the sorting is" actions=${draw}>
        You label a random sample without seeing the predictions, and it is never trained on. Once all of it is
        answered, it gives an accuracy and corrected counts, with intervals that you can publish.
      <//>
    `;
  if (isAuditBehind) {
    const update = html`
      <${OutOfDate} name="audit" />
    `;
    return html`
      <${Empty} icon="warning" title="No intervals for now" actions=${update}>Your answers are kept.<//>
    `;
  }
  const words = assessment?.source === "audit" && assessment.words;
  return html`
    <${Empty} icon="check" title=${words ? `${words.accuracy} are sorted right` : "All are answered"} actions=${draw}>
      ${words && `${words.basis} Results has the corrected counts. A larger sample narrows the intervals.`}
    <//>
  `;
}

/** The answers by class. A click on one opens it, to be changed. */
function Review({ sorting }) {
  const { base, classes, noun } = sorting;
  const groups = useResource(`${base}/answers`, sorting.version).data ?? [];
  const [object, open] = useState(null);
  useKeys({ escape: () => open(null) });
  const classOf = (name) => classes.find((own) => own.name === name);
  const now = groups.find(({ objects }) => objects.includes(object));
  if (now) {
    const save = async (name) => (await answer(sorting, object, name)) && open(null);
    return html`
      <${Judging}
        sorting=${sorting}
        object=${object}
        outlined=${classes.indexOf(classOf(now.name))}
        caption="You answered “${now.name ?? CANNOT_TELL}”. Press the number of the true class."
        save=${save}
        others=${[{ key: "c", label: CANNOT_TELL, action: () => save(null) }]}
      >
        <${Button} kind="small" onClick=${() => open(null)}>Keep the answer<//>
      <//>
    `;
  }
  const tile = (id) => html`
    <button
      type="button"
      class="tile"
      key=${id}
      data-item=${id}
      aria-label="Change this answer"
      onClick=${() => open(id)}
    >
      <img src="api/${base}/objects/${id}" alt="" loading="lazy" />
    </button>
  `;
  return html`
    <div class="scroll answers" ...${singlePresses}>
      ${groups.map(
        ({ name, objects }) => html`
          <h2>
            <${Swatch} colour=${classOf(name)?.colour} />
            ${name ?? CANNOT_TELL}
            <span class="muted">${count(objects.length, noun)}</span>
          </h2>
          <div class="tiles-grid">${objects.map(tile)}</div>
        `,
      )}
    </div>
    <p class="caption">Click an object to change its answer.</p>
  `;
}

export function Audit({ sorting, tabs }) {
  const { drawn, answered } = sorting.summary.audit;
  const [wantsReview, setReview] = useState(false);
  const isReviewing = wantsReview && answered > 0;
  const end = async () => (await act(`${sorting.base}/audit/end`)) && setReview(false);
  const outcome = html`
    <${Outcome} sorting=${sorting} />
  `;
  return html`
    <div class="stage">
      <div class="toolbar">
        ${tabs}
        ${
          drawn > 0 &&
          html`
            <div class="row">
              <${Button} kind="small" disabled=${!answered} onClick=${() => setReview(!isReviewing)}>
                ${isReviewing ? "Back to the audit" : "Review answers"}
              <//>
              <${Button} kind="small" onClick=${end}>Start again…<//>
            </div>
          `
        }
      </div>
      ${
        isReviewing
          ? html`
              <${Review} sorting=${sorting} />
            `
          : html`
              <${Queue}
                sorting=${sorting}
                audit
                save=${(object, name) => answer(sorting, object, name)}
                others=${(object) => [{ key: "c", label: CANNOT_TELL, action: () => answer(sorting, object, null) }]}
                caption="Blind audit: ${number(answered)} of ${number(drawn)} answered. Press the number of the true class."
                empty=${outcome}
              />
            `
      }
    </div>
  `;
}
