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

function Decision({ state, round }) {
  const picker = running("pick");
  const figures = {
    "particles kept": number(round.kept),
    "of all": percent(round.kept / (round.particles || 1)),
    classes: `${round.kept_classes}/${round.classes.length}`,
  };
  const again = async () => (await allAccepted()) && act("clean/again");
  return html`
    <${Section} title="Decision" aside="round ${state.settings.clean.rounds.length}">
      <${Figures} figures=${figures} />
      <${OutOfDate} name="classes" />
      ${
        round.trimmed > 0 &&
        html`
          <p class="small muted">Dropped ${count(round.trimmed, "poor member")} of the suggested classes.</p>
        `
      }
      <${Notes} notes=${round.notes} />
      <div class="row">
        <${Button} kind="wide" disabled=${!round.kept || Boolean(running("clean"))} onClick=${again}>Another round<//>
        <a class="button wide" href="#3d">Go on to 3D</a>
      </div>
      ${
        picker
          ? html`
              <${JobCard} kind="pick" job=${picker} />
            `
          : html`
              <${Button} kind="primary wide" disabled=${!round.kept} onClick=${() => act("clean/retrain")}>
                Retrain the picker from this
              <//>
            `
      }
      <p class="small muted">
        Kept particles become examples and the classes that you rejected junk, and every image is picked again.
      </p>
    <//>
  `;
}

// Once there are classes, Enter in a field only saves it, since the form's own button would replace them.
function NextRound({ state, ctf, next, round, pixelSize }) {
  const job = running("clean");
  const asked = { ...state.next_round, ...job?.settings };
  const field = { type: "number", path: "clean/settings", disabled: Boolean(job) };
  const usual = round ? "automatic" : next.usual_count ? `automatic: ${next.usual_count}` : "";
  return html`
    <${Section} title=${round ? "Next round" : "2D classes"}>
      ${
        !round &&
        html`
          <${OutOfDate} name="classes" />
        `
      }
      <${Form} class="stack" onSubmit=${() => act("clean/classify")}>
        <div class="row">
          <${Field} label="Classes" name="count" placeholder=${usual} value=${asked.count} ...${field} />
          <${Field} label="Particle size" unit="px" name="size" step="2" value=${asked.size} ...${field} />
        </div>
        ${
          !state.settings.ctf &&
          html`
            <${PixelSize} state=${state} pixelSize=${pixelSize} />
          `
        }
        <p class="small muted next">${round && "A new start takes "}${next.text}</p>
        <${LeftOut} ctf=${ctf} said=${round?.notes} />
        ${
          job
            ? html`
                <${JobCard} kind="clean" job=${job} />
              `
            : html`
                <${Button}
                  type=${round ? "button" : "submit"}
                  kind="wide ${round ? "" : "primary"}"
                  disabled=${!next.picks}
                  onClick=${round && (({ target }) => target.form.requestSubmit())}
                >
                  Make classes
                <//>
              `
        }
      <//>
    <//>
  `;
}

export function Averages({ state, ctf, pixelSize, tabs }) {
  const answer = useResource("clean/classes", revision("images", "setting", "verdict", "excluded"));
  const next = useResource("clean/next", `${picksRevision()}.${revision("ctf")}`).data;
  if (!next || !(answer.data || answer.error)) return null;
  const round = !answer.error && answer.data.run && state.settings.clean && answer.data; // Damaged ones can be made again.
  const needsPicks = !next.is_picked && !ctf.excluded.length;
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
      <${NextRound} state=${state} ctf=${ctf} next=${next} round=${round || null} pixelSize=${pixelSize} />
    </aside>
  `;
}
