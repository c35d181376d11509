// The classes with their counts, and what can be done to one.
import { act, request, say } from "../api.js";
import { html, number, percent, useState } from "../lib.js";
import { Button, Section, Select } from "../ui/controls.js";
import { Form } from "../ui/field.js";
import { Icon } from "../ui/icons.js";
import { keyOf, Swatch } from "./naming.js";

function Actions({ own, sorting, close }) {
  const { name } = own;
  const show = (path, title) => async () => {
    const ids = await request(`${sorting.base}/${path}name=${encodeURIComponent(name)}`).catch((error) =>
      say(error.message, true),
    );
    if (ids) ids.length ? sorting.select({ ids, title }) : say("There are none.");
  };
  const rename = async (to) => (await act("sort/classes/rename", { name, to })) && close();
  const others = sorting.classes.filter((other) => other !== own);
  const targets = { "": "Merge into…", ...Object.fromEntries(others.map((other, index) => [`#${index}`, other.name])) };
  const [target, setTarget] = useState("");
  const merge = (chosen) => (setTarget(chosen), rename(targets[chosen]).finally(() => setTarget("")));
  const remove = () => act("sort/classes/delete", { name });
  return html`
    <div class="class-actions">
      <${Button} kind="small wide" disabled=${!own.labelled} onClick=${show("like?", `More like ${name}`)}>
        Find more like these
      <//>
      <div class="row">
        <${Button}
          kind="small wide"
          disabled=${!own.labelled}
          onClick=${show("members?labelled=true&", `Labelled ${name}`)}
        >
          Labelled
        <//>
        <${Button}
          kind="small wide"
          disabled=${own.count <= own.labelled}
          onClick=${show("members?labelled=false&", `Predicted ${name}, doubtful first`)}
        >
          Predicted
        <//>
      </div>
      <${Form} class="row" onSubmit=${({ to }) => rename(to)}>
        <input
          name="to"
          class="small"
          aria-label="Name"
          required
          maxlength="120"
          autocomplete="off"
          defaultValue=${name}
        />
        <${Button} type="submit" kind="small">Rename<//>
      <//>
      <div class="row">
        <${Select}
          class="small"
          aria-label="Merge into"
          disabled=${!others.length}
          options=${targets}
          value=${target}
          onChange=${merge}
        />
        <${Button} kind="small danger" onClick=${remove}>Delete<//>
      </div>
    </div>
  `;
}

export function Classes({ sorting }) {
  const { classes, summary } = sorting;
  const [open, setOpen] = useState(null);
  const row = (own) => html`
    <li key=${own.name}>
      <button
        type="button"
        class="class"
        aria-expanded=${open === own.name}
        title=${own.name}
        onClick=${() => setOpen(open === own.name ? null : own.name)}
      >
        <kbd>${keyOf(own) ?? "·"}</kbd>
        <${Swatch} colour=${own.colour} />
        <b>${own.name}</b>
        <span class="count">${summary.trained ? number(own.count) : ""}</span>
        <${Icon} name="more" />
        <span class="share">
          <i
            style="width: ${percent(summary.trained ? own.count / summary.objects : 0, 1)}; background: ${own.colour}"
          />
        </span>
        <span class="labelled">${number(own.labelled)} labelled</span>
      </button>
      ${
        open === own.name &&
        html`
          <${Actions} own=${own} sorting=${sorting} close=${() => setOpen(null)} />
        `
      }
    </li>
  `;
  return html`
    <${Section} title="Classes">
      ${
        classes.length
          ? html`
              <ul class="classes">
                ${classes.map(row)}
              </ul>
            `
          : html`
              <p class="small muted">None yet. Lasso a group on the map and give it a name.</p>
            `
      }
    <//>
  `;
}
