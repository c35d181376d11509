// Choosing what to sort.
import { act, jobSettings, revision, useResource } from "../api.js";
import { count, html, useState } from "../lib.js";
import { picksRevision } from "../pick/pick.js";
import { Button } from "../ui/controls.js";
import { Field, Form } from "../ui/field.js";

export function Setup({ state, close }) {
  const suggested = useResource("sort/setup", picksRevision() + revision("images", "excluded")).data;
  const [chosen, setSource] = useState();
  if (!suggested) return null;
  const { picks, images } = suggested;
  const plan = { ...state.settings.sort, ...jobSettings("sort") };
  const source = chosen ?? plan.source ?? suggested.source;
  const options = {
    images: ["Whole images", `One class for each of the ${count(images, "image")}, as for crops of single cells.`],
    picks: [
      "Picked objects",
      picks
        ? `A square around each of the ${count(picks, "pick")}.`
        : "For fields with many cells. Find them in Pick first.",
    ],
    windows: ["Windows", "Overlapping squares over each image, as for tissue."],
  };
  const box = (plan.source === source && plan.box) || suggested.box;
  const start = async (form) => {
    const next = { source, box: form.box ? +form.box : null, features: form.learnt ? "default" : "classic" };
    if (await act("sort/measure", next)) close();
  };
  return html`
    <div class="centred">
      <${Form} class="card" onSubmit=${start}>
        <h2>What do you want to sort?</h2>
        <p class="muted">
          They are laid out on a map by likeness. You draw round groups and name them; picksort sorts and counts the
          rest.
        </p>
        ${Object.entries(options).map(
          ([own, [title, text]]) => html`
            <label class="option">
              <input
                type="radio"
                name="source"
                checked=${own === source}
                disabled=${own === "picks" && !picks}
                onChange=${() => setSource(own)}
              />
              <span>
                <b>${title}</b>
                ${text}
              </span>
            </label>
          `,
        )}
        ${
          source &&
          source !== "images" &&
          html`
            <${Field}
              label="Side of the square"
              unit="px"
              name="box"
              type="number"
              min="4"
              max=${suggested.largest_box}
              required
              value=${box}
            />
          `
        }
        <label class="check">
          <input type="checkbox" name="learnt" defaultChecked=${plan.features !== "classic"} />
          <span>
            Add DINOv2 features${" "}
            <span class="muted">(more accurate; downloads 88 MB once)</span>
          </span>
        </label>
        <div class="row end">
          ${
            state.edition &&
            html`
              <${Button} onClick=${close}>Cancel<//>
            `
          }
          <${Button} type="submit" kind="primary" disabled=${!source}>Make the map<//>
        </div>
      <//>
    </div>
  `;
}
