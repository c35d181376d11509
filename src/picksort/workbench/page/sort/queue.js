// Labelling one object at a time with the number keys: the suggestions, and the blind audit.
import { act, useResource } from "../api.js";
import { count, html, number, percent, useKeys, useRef, useState } from "../lib.js";
import { Button, Empty } from "../ui/controls.js";
import { Field, Form } from "../ui/field.js";
import { Naming } from "./naming.js";

/** `save(object, name)` is the action. A key counts only for the object on the screen, never for one still to come. */
function Queue({ sorting, audit, save, caption, empty }) {
  const { base, classes } = sorting;
  const [skips, setSkips] = useState(0);
  const queue = useResource(`${base}/queue?audit=${audit}`, `${sorting.version} ${skips}`);
  const [object, ...coming] = queue.data ?? [];
  const about = useResource(audit || object === undefined ? null : `${base}/describe?of=${object}`, "", {
    objects: [object],
  }).data;
  const sending = useRef(false);
  const once = (action) => async (name) => {
    if (sending.current || !queue.fresh || object === undefined) return null;
    sending.current = true;
    return action(name).finally(() => (sending.current = false));
  };
  const skip = once(async () => (await act(`${base}/skip`, { object })) && setSkips(skips + 1));
  useKeys({ s: skip });
  if (object === undefined) return queue.fresh && empty;
  const picture = (id) => `api/${base}/objects/${id}?large=true`;
  return html`
    <div class="queue" data-object=${queue.fresh ? object : null}>
      <p class="muted">${caption}</p>
      <div class="object"><img key=${object} src=${picture(object)} alt="The object to label" /></div>
      <${Naming} classes=${classes} guess=${about?.[0].guess} give=${once((name) => save(object, name))} />
      <div class="row">
        <div class="coming">
          ${coming.slice(0, 7).map(
            (id) => html`
              <img key=${id} src=${picture(id)} alt="" />
            `,
          )}
        </div>
        <${Button} kind="small" onClick=${skip}>
          <kbd>S</kbd>
          ${" "} Skip
        <//>
      </div>
    </div>
  `;
}

export function Suggestions({ sorting, tabs }) {
  const save = (object, name) => act(`${sorting.base}/label`, { objects: [object], name });
  const empty = html`
    <${Empty} icon="check" title="Nothing left to suggest">Every object is labelled, skipped or in the audit.<//>
  `;
  const caption = "These teach the classifier the most. Press a class's number; the outlined one is its guess.";
  return html`
    <div class="stage">
      <div class="toolbar">${tabs}</div>
      <${Queue} sorting=${sorting} audit=${false} save=${save} caption=${caption} empty=${empty} />
    </div>
  `;
}

export function Audit({ sorting, tabs }) {
  const { base, assessment, summary } = sorting;
  const { drawn, answered } = summary.audit;
  const draw = html`
    <${Form} class="row bottom" onSubmit=${(form) => act(`${base}/audit`, { count: +form.count })}>
      <${Field} label="Sample size" name="count" type="number" min="1" required value="100" />
      <${Button} type="submit" kind="primary">${drawn ? "Draw more" : "Start the audit"}<//>
    <//>
  `;
  const interval = assessment?.interval?.map((share) => percent(share)).join(" to ");
  const empty = drawn
    ? html`
        <${Empty}
          icon="check"
          title=${interval ? `${percent(assessment.accuracy)} are sorted right` : "The audit is done"}
          actions=${draw}
        >
          From ${count(answered, "answer")}${interval && `, with a 95% interval of ${interval}`}. Results has the
          corrected counts. A larger sample narrows the intervals.
        <//>
      `
    : html`
        <${Empty} icon="eye" title="Measure how right the sorting is" actions=${draw}>
          You label a random sample without seeing the predictions, and it is never trained on. That gives an accuracy
          and corrected counts, with intervals that you can publish.
        <//>
      `;
  const caption = `Blind audit: ${number(answered)} of ${number(drawn)} answered. Press the number of the true class.`;
  return html`
    <div class="stage">
      <div class="toolbar">${tabs}</div>
      <${Queue}
        sorting=${sorting}
        audit
        save=${(object, name) => act(`${base}/answer`, { object, name })}
        caption=${caption}
        empty=${empty}
      />
    </div>
  `;
}
