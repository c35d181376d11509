// The chosen objects: look through them, drop the strays, and name the rest.
import { act, useResource } from "../api.js";
import { count, html, number, useKeys, useMemo, useState } from "../lib.js";
import { Button, Empty, IconButton } from "../ui/controls.js";
import { Lasso } from "../ui/lasso.js";
import { ClassKey, Naming } from "./naming.js";
import { LiveConfusion } from "./results.js";

const PAGE = 60;

function Chosen({ sorting, images }) {
  const { base, classes, selection, select, noun } = sorting;
  const [length, setLength] = useState(PAGE);
  const [dropped, setDropped] = useState(new Set());
  const [unseenToo, setUnseenToo] = useState(false);
  const shown = selection.ids.slice(0, length);
  const objects = useResource(`${base}/describe`, sorting.version + length, { objects: shown }).data;
  const names = useMemo(() => new Map(images.map(({ id, name }) => [id, name])), [images]);
  const kept = (unseenToo ? selection.ids : shown).filter((id) => !dropped.has(id));
  const unseen = selection.ids.length - shown.length;
  const give = async (name) => {
    const saved = await act(`${base}/label`, { objects: kept, name });
    if (saved) select(null);
    return saved;
  };
  const toggle = (ids) => {
    const back = ids.every((id) => dropped.has(id));
    setDropped(new Set(back ? [...dropped].filter((id) => !ids.includes(id)) : [...dropped, ...ids]));
  };
  const tile = (id, index) => {
    const object = objects?.[index];
    const [own, labelled] = [classes[object?.guess], object?.label >= 0];
    const title = [names.get(object?.image), own && `${labelled ? "Labelled" : "Predicted"}: ${own.name}`]
      .filter(Boolean)
      .join("\n");
    return html`
      <div
        class="tile"
        key=${id}
        role="checkbox"
        tabindex="0"
        aria-checked=${!dropped.has(id)}
        data-item=${id}
        title=${title}
      >
        <img src="api/${base}/objects/${id}" alt="" draggable=${false} loading="lazy" />
        ${
          own &&
          html`
            <i style="background: ${own.colour}" />
          `
        }
        <${ClassKey} own=${own} />
        ${
          labelled &&
          html`
            <b />
          `
        }
      </div>
    `;
  };
  return html`
    <header>
      <div>
        <h2>${selection.title}</h2>
        <span class="small muted">${count(selection.ids.length, noun)}. Click or lasso strays to drop them.</span>
      </div>
      <${IconButton} icon="close" label="Close the selection (Esc)" onClick=${() => select(null)} />
    </header>
    <div class="scroll">
      <${Lasso}
        class="tiles-grid ${shown.length <= 4 ? "few" : ""}"
        onClick=${(id) => id !== null && toggle([id])}
        onLasso=${toggle}
      >
        ${shown.map(tile)}
      <//>
      ${
        unseen > 0 &&
        html`
          <${Button} kind="small wide" onClick=${() => setLength(length + 2 * PAGE)}>Show more<//>
        `
      }
    </div>
    <div class="foot">
      <div class="row spread">
        <b>Label ${count(kept.length, noun)} as</b>
        ${
          objects?.some(({ label }) => label >= 0) &&
          html`
            <button type="button" class="link" onClick=${() => give(null)}>Remove labels</button>
          `
        }
      </div>
      ${
        selection.ids.length === 1 &&
        objects?.[0].audit &&
        html`
          <p class="note">
            It is in the audit${objects[0].answer >= 0 && `, answered “${classes[objects[0].answer]?.name}”`}. A class
            that you give is its answer there, and it still shows as sorted.
          </p>
        `
      }
      <${Naming} classes=${classes} give=${give} disabled=${!kept.length} focus=${!classes.length} />
      ${
        unseen > 0 &&
        html`
          <label class="check small">
            <input type="checkbox" checked=${unseenToo} onChange=${() => setUnseenToo(!unseenToo)} />
            Also the ${number(unseen)} not shown
          </label>
        `
      }
    </div>
  `;
}

export function Selection({ sorting, images, onField }) {
  const { selection, select } = sorting;
  useKeys({ escape: () => select(null) });
  return html`
    <aside class="right selection">
      ${
        selection
          ? html`
              <${Chosen} key=${selection} sorting=${sorting} images=${images} />
            `
          : html`
              <${Empty} icon="lasso" title="Nothing chosen">
                ${onField ? "Click an object in the field to label it." : "Draw a loop round tiles that look alike. What is inside shows here, for you to name."}
              <//>
              <${LiveConfusion} sorting=${sorting} />
            `
      }
    </aside>
  `;
}
