// The panel beside the viewer: examples, training, the threshold, and the test on annotated images.
import { act, jobSettings, revision, running, useResource } from "../api.js";
import { count, html, number, percent, useKeys, useState } from "../lib.js";
import { Chart, Line, UNIT } from "../ui/chart.js";
import { Button, Figures, Section, Select } from "../ui/controls.js";
import { Field, Form, allAccepted, refused } from "../ui/field.js";
import { JobCard } from "../ui/frame.js";
import { Icon } from "../ui/icons.js";
import { OutOfDate } from "../ui/out-of-date.js";
import { STEPS, Threshold } from "./threshold.js";

const METHODS = { net: "Network", texton: "Textons", correlation: "Correlation", blob: "Blobs" };

function Examples({ settings, image, info, summary, overlay }) {
  const pixels = overlay?.diameter;
  const typed = settings.angstroms ? `${settings.angstroms}A` : settings.diameter;
  const angstroms = pixels && info?.pixel_size ? ` · ${Math.round(pixels * info.pixel_size)} Å` : "";
  const taught = summary?.taught ?? {};
  return html`
    <${Section} title="Examples">
      <${Form} class="row inline" onSubmit=${() => {}}>
        <${Field}
          label="Diameter"
          unit=${settings.angstroms ? pixels && `${Math.round(pixels)} px` : `px${angstroms}`}
          placeholder=${pixels && !settings.diameter ? pixels : "estimate"}
          title="In pixels, or in ångströms as 180A. Left empty, it is estimated from the examples."
          name="diameter"
          path=${`pick/diameter?image=${image.id}`}
          value=${typed}
        />
      <//>
      <${Form} class="row inline" onSubmit=${() => {}}>
        <${Field}
          label="Edge margin"
          unit="diameters"
          placeholder=${settings.picker?.margin ?? "infer"}
          title="Scores fade this near the edge, from the next training on. 0 counts everything. Left empty, it is inferred."
          name="margin"
          path="pick/margin"
          value=${settings.margin}
        />
      <//>
      <div class="row tallies">
        <span class="example">
          <${Icon} name="example" />
          ${count(summary?.examples ?? 0, "example")}
        </span>
        <span class="junk">
          <${Icon} name="junk" />
          ${number(summary?.junk ?? 0)} junk
        </span>
      </div>
      ${
        (taught.example > 0 || taught.junk > 0) &&
        html`
          <p class="small muted">
            And from Clean, ${number(taught.example ?? 0)} kept and ${number(taught.junk ?? 0)} rejected.${" "}
            <button type="button" class="link" onClick=${() => act("pick/forget")}>Forget them</button>
          </p>
        `
      }
    <//>
  `;
}

const notes = (texts, kind) =>
  texts?.map(
    (text) => html`
      <p class=${kind}>${text}</p>
    `,
  );

/** What the picker learnt from, how far it can be trusted, and any other size that it could be trained for. */
function Learnt({ picker, summary, trainAt }) {
  const { trust, other, examples } = picker;
  const bad = Object.keys(summary?.problems ?? {}).length;
  const flagged = Object.keys(summary?.flags ?? {}).length;
  const about = [
    examples === undefined && "From a file.",
    examples > 0 && `Learnt from ${count(examples, "example")} and ${number(picker.junk)} junk.`,
    ...(picker.notes ?? []),
    picker.phase_flipped && "It picks the images that have a CTF.",
    bad > 0 && `${count(bad, "image")} could not be used.`,
    flagged > 0 && `${count(flagged, "image")} flagged in the list.`,
  ];
  const figures = trust && [
    trust.found !== null && `It found ${percent(trust.found)} of the examples that it had not seen.`,
    `About ${percent(trust.false)} of its picks at ${trust.threshold.toFixed(2)} are noise.`,
  ];
  return html`
    ${notes(figures && [figures.filter(Boolean).join(" ")], "small trust")} ${notes(picker.doubts, "note")}
    <p class="small muted">${about.filter(Boolean).join(" ")}</p>
    ${
      other &&
      html`
        <${Button} kind="small" title="The first image has them in green" onClick=${() => trainAt(other.diameter)}>
          Pick at ${other.diameter} px instead
        <//>
      `
    }
  `;
}

function Train({ settings, summary }) {
  const { picker } = settings;
  const [chosen, setMethod] = useState(null);
  const method = chosen ?? jobSettings("pick").method ?? picker?.method ?? "net";
  const isBlocked = Object.keys(refused.use()).length > 0;
  const job = running("pick");
  const training = job && job.stage !== "Picking";
  const possible = summary && !training && !isBlocked;
  const train = async () =>
    possible && (await allAccepted()) && (await act("pick/train", { method })) && setMethod(null);
  const trainAt = async (diameter) => (await act("pick/diameter", { diameter })) && train();
  useKeys({ t: train });
  const due = !picker || method !== (picker.method ?? method);
  const isFresh = summary && !picker && !job && !summary.examples && !summary.junk;
  return html`
    <${Section} title="Picker">
      <div class="row">
        <${Select} aria-label="Method" options=${METHODS} value=${method} onChange=${setMethod} />
        <${Button} kind=${due && summary?.examples ? "primary" : ""} disabled=${!possible} onClick=${train}>
          ${picker?.method ? "Train again" : "Train"}
        <//>
      </div>
      ${
        isFresh &&
        html`
          <p class="small muted">About 20 examples work best. With none, it looks for the clearest objects itself.</p>
          <${Button} kind="primary" disabled=${!possible} onClick=${train}>Pick with no clicks<//>
        `
      }
      ${
        job &&
        html`
          <${JobCard} kind="pick" job=${job} />
        `
      }
      <${OutOfDate} name="picker" />
      <${OutOfDate} name="picks" />
      ${
        !job &&
        picker &&
        html`
          <${Learnt} picker=${picker} summary=${summary} trainAt=${trainAt} />
        `
      }
    <//>
  `;
}

function Curve({ curve, threshold }) {
  const at = curve.steps[Math.round(threshold * STEPS)];
  return html`
    <${Chart}
      label="Precision against recall"
      height=${118}
      x=${{ ...UNIT, label: "Recall" }}
      y=${{ ...UNIT, label: "Precision" }}
    >
      ${(across, up) => html`
        <${Line} points=${curve.line} across=${across} up=${up} />
        <circle class="now" r="4.5" cx=${across(at.recall)} cy=${up(at.precision)} />
      `}
    <//>
    <${Figures}
      figures=${{ precision: percent(at.precision), recall: percent(at.recall), AP: curve.average_precision.toFixed(2) }}
    />
    <p class="small muted">
      Against ${count(curve.truth, "particle")} in ${count(curve.images, "image")}.
      ${curve.seen && " The picker learnt from these, so this is optimistic. Mark 10 examples elsewhere and train again."}
    </p>
  `;
}

function Check({ image, summary, overlay, threshold }) {
  const send = (action, body) => act(`pick/images/${image.id}/${action}`, body);
  const version = [
    revision("setting", "mark", "stroke", "complete", "excluded"),
    ...summary.complete.map((id) => summary.counts[id]),
    summary.waiting,
  ];
  const curve = useResource(summary.complete.length ? "pick/curve" : null, version.join()).data;
  const picks = overlay?.picks[2].some((score) => score >= threshold);
  const marked = overlay && overlay.example.length + overlay.junk.length + overlay.strokes.length > 0;
  const toggle = (event) => (event.preventDefault(), send("complete", { on: !overlay.complete }));
  return html`
    <${Section} title="This image">
      ${notes(overlay?.flags, "note")}
      ${
        overlay?.mask?.share >= 0.005 &&
        html`
          <p class="small muted">The picker masked ${percent(overlay.mask.share)}. Paint and Erase correct that.</p>
        `
      }
      <div class="row">
        <${Button}
          kind="small"
          disabled=${!picks}
          title="Turn the picks shown into examples"
          onClick=${() => send("accept")}
        >
          Accept picks
        <//>
        <${Button} kind="small" disabled=${!marked} onClick=${() => send("clear")}>Clear marks<//>
      </div>
      ${
        overlay?.deleted.length > 0 &&
        html`
          <p class="small muted">
            ${count(overlay.deleted.length, "pick")} deleted.${" "}
            <button type="button" class="link" onClick=${() => send("restore")}>Restore</button>
          </p>
        `
      }
      <label
        class="check"
        title="Tick this when every particle here is an example. The picker is then tested against them."
      >
        <input
          type="checkbox"
          checked=${overlay?.complete ?? false}
          disabled=${!overlay?.example.length && !overlay?.complete}
          onClick=${toggle}
        />
        Fully annotated
      </label>
      ${
        curve?.steps
          ? html`
              <${Curve} curve=${curve} threshold=${threshold} />
            `
          : html`
              <p class="small muted">Mark every particle of one image and tick this, to see precision and recall.</p>
            `
      }
    <//>
  `;
}

export const Panel = (props) => html`
  <aside class="right">
    <${Examples} ...${props} />
    <${Train} ...${props} />
    ${
      props.summary &&
      props.settings.picker &&
      html`
        <${Threshold} threshold=${props.threshold} summary=${props.summary} overlay=${props.overlay} />
      `
    }
    ${
      props.summary &&
      html`
        <${Check} ...${props} threshold=${props.threshold.value} />
      `
    }
  </aside>
`;
