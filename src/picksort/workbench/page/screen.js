// The step Screen: one job from the micrographs to a verdict, and its report.
import { act, revision, running, useResource } from "./api.js";
import { Optic, PixelSize } from "./clean/ctf.js";
import { count, html, useEffect, useRef, useState } from "./lib.js";
import { Button, Empty, Section } from "./ui/controls.js";
import { Field, Form } from "./ui/field.js";
import { JobCard } from "./ui/frame.js";

function Start({ state, images }) {
  const job = running("screen");
  const [watch, setWatch] = useState(false);
  const first = useResource(`images/${images[0].id}`, revision("setting")).data;
  const optic = { state, disabled: Boolean(job) };
  return html`
    <${Section} title="Screen" aside=${count(images.length, "image")}>
      <${Form} class="stack" onSubmit=${() => act("screen", { watch })}>
        <${PixelSize} ...${optic} pixelSize=${first?.pixel_size} />
        <${Optic} ...${optic} name="voltage_kv" label="Voltage" unit="kV" />
        <${Optic} ...${optic} name="cs_mm" label="Spherical aberration" unit="mm" />
        <${Field}
          label="Symmetry"
          unit="Cn, Dn, T, O or I"
          name="symmetry"
          path="refine/settings"
          disabled=${Boolean(job)}
          value=${state.symmetry}
        />
        <label class="check">
          <input
            type="checkbox"
            checked=${job?.settings.watch ?? watch}
            disabled=${Boolean(job)}
            onChange=${() => setWatch(!watch)}
          />
          Follow new micrographs
        </label>
        ${
          job
            ? html`
                <${JobCard} kind="screen" job=${job} />
              `
            : html`
                <${Button} type="submit" kind="wide primary">Screen<//>
              `
        }
        <p class="small muted">
          ${
            state.screen.has_picker
              ? "It picks with the picker of Pick."
              : "It learns from your examples in Pick. With none, it searches for the particles."
          }
          ${" "}For negative stain, leave the optics empty.
        </p>
      <//>
    <//>
  `;
}

/** Reloading, unlike a new frame, keeps the reader's place. */
function Report({ written }) {
  const [frame, shown] = [useRef(), useRef(written)];
  useEffect(() => {
    if (shown.current !== written) frame.current.contentWindow.location.reload();
    shown.current = written;
  }, [written]);
  return html`
    <iframe ref=${frame} class="report" title="The report" src="api/screen/report" />
  `;
}

const Files = ({ written, folder }) => html`
  <${Section} title="Results" aside=${new Date(1000 * written).toLocaleString()}>
    <p class="small muted remark">
      The kept particles, the classes and the map are in ${folder}. Screen again to take in later changes.
    </p>
    <a class="button wide" href="api/screen/report" download="report.html">Download the report</a>
  <//>
`;

export function Screen({ state, images }) {
  const { written, folder } = state.screen;
  return html`
    <div class="stage">
      ${
        written
          ? html`
              <${Report} written=${written} />
            `
          : html`
              <${Empty} icon="rings" title="Is this grid worth the night?">
                One job fits the CTFs, picks, keeps the good 2D classes and makes a map. Its report says how many good
                particles there are, whether they show detail, and whether their views are complete.
              <//>
            `
      }
    </div>
    <aside class="right">
      <${Start} state=${state} images=${images} />
      ${
        written &&
        html`
          <${Files} written=${written} folder=${folder} />
        `
      }
    </aside>
  `;
}
