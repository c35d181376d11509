// The class averages: keep or reject them, look at their members, and act on the decision.
import { act, revision, running, useResource } from "../api.js";
import { count, html, number, percent, useKeys, useState } from "../lib.js";
import { picksRevision } from "../pick/pick.js";
import { Button, Dialog, Empty, Figures, Section } from "../ui/controls.js";
import { allAccepted, Field, Form } from "../ui/field.js";
import { JobCard } from "../ui/frame.js";
import { Icon } from "../ui/icons.js";
import { Lasso } from "../ui/lasso.js";
import { OutOfDate } from "../ui/out-of-date.js";
import { PixelSize } from "./ctf.js";
import { LeftOut, Notes } from "./notes.js";

const MEMBERS = 59;
const RETRAINING =
  "Kept particles become examples and the classes that you rejected junk, and every image is picked again.";

function Members({ base, own, close }) {
  const [length, setLength] = useState(MEMBERS);
  const rows = useResource(`${base}/members/${own.class}`, own.particles).data ?? [];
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
      <b class="number">${own.class}</b>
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

/** The number of classes or the particle size: a running round's own, or else that of the next. */
function Setting({ state, name, ...rest }) {
  const job = running("clean");
  const value = { ...state.next_round, ...job?.settings }[name];
  return html`
    <${Field} type="number" path="clean/settings" name=${name} value=${value} disabled=${Boolean(job)} ...${rest} />
  `;
}

const Settings = ({ state, usual }) => html`
  <div class="row">
    <${Setting} state=${state} label="Classes" name="count" placeholder=${usual ? `automatic: ${usual}` : "automatic"} />
    <${Setting} state=${state} label="Particle size" name="size" unit="px" step="2" />
  </div>
`;

/** The job of a kind while it runs, and else the buttons that start it. */
function OrJob({ kind, children }) {
  const job = running(kind);
  return job
    ? html`
        <${JobCard} kind=${kind} job=${job} />
      `
    : children;
}

function Decision({ state, round }) {
  const figures = {
    "particles kept": number(round.kept),
    "of all": percent(round.kept / (round.particles || 1)),
    classes: `${round.kept_classes}/${round.classes.length}`,
  };
  return html`
    <${Section} title="Decision" aside="round ${state.settings.clean.rounds.length}">
      <${Figures} figures=${figures} />
      <${OutOfDate} name="classes" />
      <${Notes} notes=${round.notes} />
      <${OrJob} kind="pick">
        <${Button} kind="primary wide" disabled=${!round.kept} onClick=${() => act("clean/retrain")} title=${RETRAINING}>
          Retrain the picker from this
        <//>
      <//>
      <a class="button wide" href="#3d">Go on to 3D</a>
    <//>
  `;
}

/** What a first round would take. Without CTFs, the pixel size has no other place to be given. */
const Picks = ({ state, ctf, next, pixelSize, round }) => html`
  ${
    next &&
    html`
      <p class="small muted">${round && "Make classes starts again from "}${next.text}</p>
    `
  }
  <${LeftOut} ctf=${ctf} said=${round?.notes} />
  ${
    !state.settings.ctf &&
    html`
      <${PixelSize} state=${state} pixelSize=${pixelSize} />
    `
  }
`;

const FirstRound = (given) => html`
  <${Section} title="2D classes">
    <${OutOfDate} name="classes" />
    <${Form} class="stack" onSubmit=${() => act("clean/classify")}>
      <${Picks} ...${given} />
      <${Settings} state=${given.state} usual=${given.next?.usual_count} />
      <${OrJob} kind="clean">
        <${Button} type="submit" kind="wide primary" disabled=${given.next?.picks === 0}>Make classes<//>
      <//>
    <//>
  <//>
`;

/** This is no form, so that Enter in a field only saves it, and never replaces the classes. */
function NextRound(given) {
  const start = (path) => async () => (await allAccepted()) && act(path);
  return html`
    <${Section} title="Next round">
      <${Settings} state=${given.state} />
      <${OrJob} kind="clean">
        <div class="row">
          <${Button} kind="wide" disabled=${!given.round.kept} onClick=${start("clean/again")}>Another round<//>
          <${Button} kind="wide" disabled=${given.next?.picks === 0} onClick=${start("clean/classify")}>Make classes<//>
        </div>
      <//>
      <p class="small muted">Another round takes the kept particles, at their present size.</p>
      <${Picks} ...${given} />
    <//>
  `;
}

export function Averages({ state, ctf, pixelSize, tabs }) {
  const answer = useResource("clean/classes", revision("images", "setting", "verdict", "excluded"));
  const next = useResource("clean/next", `${picksRevision()}.${revision("ctf")}`).data;
  if (!answer.data && !answer.error) return null;
  // Damaged classes can still be made again.
  const round = !answer.error && answer.data.run && state.settings.clean ? answer.data : null;
  const needsPicks = next?.picks === 0 && !ctf.notes.length;
  return html`
    <div class="stage">
      ${
        round
          ? html`
              <${Grid} key=${round.run} round=${round} tabs=${tabs} />
            `
          : html`
              <div class="toolbar">${tabs}</div>
              <${Empty}
                icon="grid"
                title=${needsPicks ? "Pick first" : "Make 2D classes"}
                actions=${
                  needsPicks &&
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
        round &&
        html`
          <${Decision} state=${state} round=${round} />
        `
      }
      <${round ? NextRound : FirstRound} state=${state} ctf=${ctf} next=${next} round=${round} pixelSize=${pixelSize} />
    </aside>
  `;
}
