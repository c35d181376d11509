// Choosing what to sort.
import { act, useResource } from "../api.js";
import { count, html, sum, useState } from "../lib.js";
import { picksRevision } from "../pick/pick.js";
import { Button } from "../ui/controls.js";
import { Field, Form } from "../ui/field.js";

const BOX_IN_DIAMETERS = 1.6;

export function Setup({ state, images, close }) {
  const [plan, diameter] = [state.settings.sort, state.diameter];
  const picks = sum(Object.values(useResource("pick", picksRevision()).data?.counts ?? {}));
  const [chosen, setSource] = useState(plan?.source);
  const source = chosen ?? (picks ? "picks" : "images");
  const options = {
    images: ["Whole images", `Each file is one cell or object: ${count(images.length, "image")}.`],
    picks: [
      "Picked objects",
      picks ? `A square around each of the ${count(picks, "pick")}.` : "A square around each pick. Pick first.",
    ],
    windows: ["Windows", "Overlapping squares over each image, as for tissue."],
  };
  const box = (plan?.source === source && plan.box) || (diameter ? Math.round(BOX_IN_DIAMETERS * diameter) : 64);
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
          source !== "images" &&
          html`
            <${Field}
              key=${source}
              label="Side of the square"
              unit="px"
              name="box"
              type="number"
              min="4"
              required
              value=${box}
            />
          `
        }
        <label class="check">
          <input type="checkbox" name="learnt" defaultChecked=${plan?.features !== "classic"} />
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
          <${Button} type="submit" kind="primary">Make the map<//>
        </div>
      <//>
    </div>
  `;
}
