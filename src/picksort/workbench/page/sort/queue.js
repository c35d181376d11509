// Labelling one object at a time with the number keys.
import { act, useResource } from "../api.js";
import { html, useEffect, useKeys, useRef, useState } from "../lib.js";
import { Button, Empty } from "../ui/controls.js";
import { Naming } from "./naming.js";

const TIME_TO_SEE_MS = 200;

/** Properties for an element, within which the second click of a double-click, and a held key, press nothing. */
export const singlePresses = {
  onClickCapture: (event) => event.detail > 1 && (event.preventDefault(), event.stopPropagation()),
  onKeyDownCapture: (event) => event.repeat && event.target.matches("button") && event.preventDefault(),
};

/**
 * An object, and the classes to give it. `save(name)` is the action, and `others` are further ones, each as
 * `{key, label, action}`. An answer counts only once the object has been on the screen long enough to be seen.
 */
export function Judging({ sorting, object, isReady = true, outlined, caption, save, others, children }) {
  const [loaded, setLoaded] = useState(null);
  const [seen, setSeen] = useState(null);
  useEffect(() => {
    const timer = setTimeout(() => setSeen(loaded), TIME_TO_SEE_MS);
    return () => clearTimeout(timer);
  }, [loaded]);
  const isOpen = isReady && seen === object;
  const sending = useRef(false);
  const once = (action) => async (name) => {
    if (sending.current || !isOpen) return null;
    sending.current = true;
    return action(name).finally(() => (sending.current = false));
  };
  useKeys(Object.fromEntries(others.map(({ key, action }) => [key, ({ repeat }) => repeat || once(action)()])));
  const shown = () => setLoaded(object);
  return html`
    <div class="queue" data-object=${isOpen ? object : null} ...${singlePresses}>
      <p class="muted">${caption}</p>
      <div class="object">
        <img key=${object} src=${picture(sorting, object)} alt="The object to label" onLoad=${shown} onError=${shown} />
      </div>
      <${Naming} classes=${sorting.classes} guess=${outlined} give=${once(save)} />
      <div class="row">
        ${children}
        ${others.map(
          ({ key, label, action }) => html`
            <${Button} kind="small" onClick=${once(action)}>
              <kbd>${key.toUpperCase()}</kbd>
              ${" "} ${label}
            <//>
          `,
        )}
      </div>
    </div>
  `;
}

const picture = ({ base }, object) => `api/${base}/objects/${object}?large=true`;

/** `save(object, name)` is the action, and `others(object)` gives further ones, as `Judging` takes them. */
export function Queue({ sorting, audit, save, others = () => [], caption, empty }) {
  const { base } = sorting;
  const [skips, setSkips] = useState(0);
  const queue = useResource(`${base}/queue?audit=${audit}`, `${sorting.version} ${skips}`);
  const [object, ...coming] = queue.data ?? [];
  const about = useResource(audit || object === undefined ? null : `${base}/describe?of=${object}`, "", {
    objects: [object],
  }).data;
  if (object === undefined) return queue.fresh && empty;
  const skip = async () => (await act(`${base}/skip`, { object })) && setSkips(skips + 1);
  return html`
    <${Judging}
      sorting=${sorting}
      object=${object}
      isReady=${queue.fresh}
      outlined=${about?.[0].guess}
      caption=${caption}
      save=${(name) => save(object, name)}
      others=${[{ key: "s", label: "Skip", action: skip }, ...others(object)]}
    >
      <div class="coming">
        ${coming.slice(0, 7).map(
          (id) => html`
            <img key=${id} src=${picture(sorting, id)} alt="" />
          `,
        )}
      </div>
    <//>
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
