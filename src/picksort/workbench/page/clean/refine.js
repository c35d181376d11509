// The step 3D: refine the kept particles, and see the map with its FSC.
import { act, revision, running, useResource } from "../api.js";
import { count, html } from "../lib.js";
import { Button, Empty, Figures, Section } from "../ui/controls.js";
import { Field, Form } from "../ui/field.js";
import { Upload } from "../ui/exchange.js";
import { JobCard } from "../ui/frame.js";
import { OutOfDate } from "../ui/out-of-date.js";
import { Notes } from "./notes.js";

const PICTURES = {
  map: "The map's surface, central slices and projections",
  fsc: "The Fourier shell correlation of the half maps",
  views: "The spread of viewing directions, and the resolution in each direction",
};

function Result({ map, review }) {
  const figures = {
    "at FSC 0.143": review.resolution,
    "at 0.5": review.resolution_at_half,
    ...(map.masked_resolution && { masked: review.masked_resolution }),
  };
  return html`
    <${Section} title="Resolution" aside=${`${count(map.particles, "particle")}, ${map.symmetry}`}>
      <${Figures} figures=${figures} />
      <${OutOfDate} name="map" />
      <p class="small">${review.views}</p>
      <${Notes} notes=${review.notes} kind=${map.informative && !map.one_sided ? "small muted" : "note"} />
      <p class="small muted">From two halves refined apart. Export writes the maps and the poses.</p>
    <//>
  `;
}

function Start({ state, kept }) {
  const { reference, map } = state.settings;
  const [job, round] = [running("refine"), running("clean")];
  return html`
    <${Section} title="Refine" aside=${count(kept, "particle")}>
      ${
        !map &&
        html`
          <${OutOfDate} name="classes" />
        `
      }
      ${
        round &&
        html`
          <${JobCard} kind="clean" job=${round} />
        `
      }
      <${Form} class="stack" onSubmit=${() => act("refine")}>
        <${Field}
          label="Symmetry"
          unit="Cn, Dn, T, O or I"
          name="symmetry"
          path="refine/settings"
          disabled=${Boolean(job)}
          value=${job?.settings.symmetry ?? state.symmetry}
        />
        <div class="row spread">
          <span class="small muted remark">
            ${reference ? `Starts from ${reference.name}` : "No reference"}
          </span>
          ${
            reference
              ? html`
                  <${Button} onClick=${() => act("refine/unreference")}>Remove<//>
                `
              : html`
                  <${Upload} kind="reference" label="Reference map">Reference…<//>
                `
          }
        </div>
        ${
          job
            ? html`
                <${JobCard} kind="refine" job=${job} />
              `
            : html`
                <${Button} type="submit" kind="wide primary" disabled=${!kept}>Refine<//>
              `
        }
      <//>
    <//>
  `;
}

export function Refine({ state }) {
  const answer = useResource("refine", revision("images", "setting", "verdict", "excluded"));
  const review = answer.error ? { kept: 0, notes: [] } : answer.data;
  const { map } = state.settings;
  if (!review) return null;
  const picture = ([name, text]) => html`
    <img class=${name} src="api/refine/pictures/${name}?of=${map.run}" alt=${text} />
  `;
  const clean = html`
    <a class="button" href="#clean">Go to Clean</a>
  `;
  return html`
    <div class="stage">
      ${
        map
          ? html`
              <div class="volume">${Object.entries(PICTURES).map(picture)}</div>
            `
          : html`
              <${Empty}
                icon="cube"
                title=${review.kept ? "See the particles in 3D" : "Keep some classes first"}
                actions=${!review.kept && clean}
              >
                A quick refinement of the kept particles gives a map and its resolution, and so tells whether the data
                are good. It needs no reference, and takes a minute or a few.
              <//>
            `
      }
    </div>
    <aside class="right">
      ${
        map &&
        html`
          <${Result} map=${map} review=${review} />
        `
      }
      <${Start} state=${state} kept=${review.kept} />
    </aside>
  `;
}
