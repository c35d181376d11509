// The class averages: keep or reject them, look at their members, and act on the decision.
import { act, jobSettings, revision, running, useResource } from "../api.js";
import { count, html, number, percent, sum, useKeys, useState } from "../lib.js";
import { picksRevision } from "../pick/pick.js";
import { Button, Dialog, Empty, Figures, Section } from "../ui/controls.js";
import { Field, Form } from "../ui/field.js";
import { JobCard } from "../ui/frame.js";
import { Icon } from "../ui/icons.js";
import { Lasso } from "../ui/lasso.js";
import { OutOfDate } from "../ui/out-of-date.js";
import { PixelSize } from "./ctf.js";

const MEMBERS = 59;

function Members({ base, own, close }) {
  const [length, setLength] = useState(MEMBERS);
  const rows = useResource(`${base}/members/${own.class}`).data ?? [];
  return html`
    <${Dialog} title="Class ${own.class}: ${count(own.particles, "particle")}" close=${close} wide>
      <p class="muted">The average, then members in a random order, smoothed.</p>
      <div class="members">
        <img class="first" src="api/${base}/averages/${own.class}" alt="The average" />
        ${rows.slice(0, length).map(
          (row) => html`
            <img key=${row} src="api/${base}/particles/${row}" alt="" loading="lazy" />
          `,
        )}
      </div>
      ${
        rows.length > length &&
        html`
          <${Button} kind="small wide" onClick=${() => setLength(length + 120)}>Show more<//>
        `
      }
    <//>
  `;
}

function Grid({ round, tabs }) {
  const [chosen, choose] = useState([]);
  const [opened, open] = useState(null);
  const base = `clean/rounds/${round.run}`;
  const decide = (classes, keep) => classes.length && act(`${base}/verdict`, { classes, keep }).then(() => choose([]));
  useKeys({ k: () => decide(chosen, true), r: () => decide(chosen, false), escape: () => choose([]) });
  const all = round.classes.map((own) => own.class);
  const toggle = (clicked) =>
    clicked === null ? choose([]) : decide([clicked], !round.classes[all.indexOf(clicked)].kept);
  const tile = (own) => html`
    <div
      class="average ${chosen.includes(own.class) ? "chosen" : ""}"
      key=${own.class}
      role="checkbox"
      tabindex="0"
      aria-checked=${own.kept}
      data-item=${own.class}
      onContextMenu=${(event) => (event.preventDefault(), open(own))}
    >
      <img src="api/${base}/averages/${own.class}" alt="Class ${own.class}" draggable=${false} />
      <span class="verdict"><${Icon} name=${own.kept ? "check" : "close"} /></span>
      <div class="row spread">
        <button type="button" class="link not-item" title="See the members" onClick=${() => open(own)}>
          ${number(own.particles)}
        </button>
        <span>${own.resolution && `${own.resolution.toFixed(1)} Å`}</span>
      </div>
    </div>
  `;
  return html`
    <div class="toolbar">
      ${tabs}
      ${
        chosen.length
          ? html`
              <div class="row">
                <b>${count(chosen.length, "class", "classes")}:</b>
                <${Button} kind="small primary" onClick=${() => decide(chosen, true)}>Keep (K)<//>
                <${Button} kind="small" onClick=${() => decide(chosen, false)}>Reject (R)<//>
              </div>
            `
          : html`
              <div class="row">
                <span class="muted">Keep</span>
                ${Object.entries({ Suggested: null, All: true, None: false }).map(
                  ([text, keep]) => html`
                    <${Button} kind="small" onClick=${() => decide(all, keep)}>${text}<//>
                  `,
                )}
              </div>
            `
      }
    </div>
    <div class="scroll">
      <${Lasso} class="averages" onClick=${toggle} onLasso=${choose}>${round.classes.map(tile)}<//>
    </div>
    <p class="caption">Click a class to keep or reject it, or lasso several. Click its count to see the members.</p>
    ${
      opened &&
      html`
        <${Members} base=${base} own=${opened} close=${() => open(null)} />
      `
    }
  `;
}

function Decision({ state, round }) {
  const all = sum(round.classes.map(({ particles }) => particles));
  const good = round.classes.filter(({ kept }) => kept);
  const [kept, picker] = [round.kept, running("pick")];
  return html`
    <${Section} title="Decision" aside="round ${state.settings.clean.rounds.length}">
      <${Figures}
        figures=${{ "particles kept": number(kept), "of all": percent(kept / all), classes: `${good.length}/${round.classes.length}` }}
      />
      ${round.notes.map(
        (note) => html`
          <p class="small muted">${note}</p>
        `,
      )}
      ${
        picker
          ? html`
              <${JobCard} kind="pick" job=${picker} />
            `
          : html`
              <${Button} kind="primary wide" disabled=${!kept} onClick=${() => act("clean/retrain")}>
                Retrain the picker from this
              <//>
            `
      }
      <p class="small muted">
        Kept particles become examples and the classes that you rejected junk, and every image is picked again.
      </p>
      <div class="row">
        <${Button}
          kind="wide"
          disabled=${!kept || Boolean(running("clean"))}
          onClick=${() => act("clean/again", {})}
        >
          Another round
        <//>
        <a class="button wide" href="#3d">Go on to 3D</a>
      </div>
    <//>
  `;
}

export function Averages({ state, ctf, pixelSize, tabs }) {
  const { settings } = state;
  const answer = useResource("clean/classes", revision("setting", "verdict"));
  const round = answer.error ? {} : answer.data; // Damaged classes can still be made again.
  const summary = useResource("pick", picksRevision()).data;
  if (!round || !summary) return null;
  const inUse = ([id]) => !ctf.excluded.includes(+id) && (ctf.fits[id]?.status ?? "ok") === "ok";
  const counts = Object.entries(summary.counts).filter(inUse);
  const [picks, job] = [sum(counts.map(([, own]) => own)), running("clean")];
  const asked = jobSettings("clean");
  const made = round.run && settings.clean;
  return html`
    <div class="stage">
      ${
        made
          ? html`
              <${Grid} key=${round.run} round=${round} tabs=${tabs} />
            `
          : html`
              <div class="toolbar">${tabs}</div>
              <${Empty}
                icon="grid"
                title=${picks ? "Make 2D classes" : "Pick first"}
                actions=${
                  !picks &&
                  html`
                    <a class="button" href="#pick">Go to Pick</a>
                  `
                }
              >
                The picks are cut out, aligned and averaged in classes. Real particles give sharp averages, and junk
                gives blurs that you can reject.
              <//>
            `
      }
    </div>
    <aside class="right">
      ${
        made &&
        html`
          <${Decision} state=${state} round=${round} />
        `
      }
      <${Section} title=${made ? "Start again" : "2D classes"}>
        <${OutOfDate} name="classes" />
        <p class="small muted">
          ${count(picks, "pick")} on ${count(counts.length, "micrograph")}, ${settings.ctf ? "with" : "without"} CTFs.
          ${summary.waiting > 0 && ` ${number(summary.waiting)} more are not picked yet.`}
        </p>
        <${Form} class="stack" onSubmit=${(form) => act("clean/classify", { count: +form.count || null, size: +form.size })}>
          ${
            !settings.ctf &&
            html`
              <${PixelSize} state=${state} pixelSize=${pixelSize} />
            `
          }
          <div class="row">
            <${Field}
              label="Classes"
              name="count"
              type="number"
              min="1"
              max="400"
              placeholder="automatic"
              disabled=${Boolean(job)}
              value=${asked.count ?? ""}
            />
            <${Field}
              label="Particle size"
              unit="px"
              name="size"
              type="number"
              min="16"
              max="512"
              step="2"
              required
              disabled=${Boolean(job)}
              value=${asked.size ?? settings.clean?.size ?? 64}
            />
          </div>
          ${
            job
              ? html`
                  <${JobCard} kind="clean" job=${job} />
                `
              : html`
                  <${Button} type="submit" kind="wide ${made ? "" : "primary"}" disabled=${!picks}>Make classes<//>
                `
          }
        <//>
      <//>
    </aside>
  `;
}
