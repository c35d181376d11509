// The page: a header, one of the five steps, and the line of jobs.
import { act, offline, poll, request, revision, server, useResource } from "./api.js";
import { Clean } from "./clean/clean.js";
import { Refine } from "./clean/refine.js";
import { count, html, render, useEffect, useKeys, useMemo, useState } from "./lib.js";
import { Pick } from "./pick/pick.js";
import { go, place, spotlight } from "./place.js";
import { Screen } from "./screen.js";
import { Sort } from "./sort/sort.js";
import { Empty, Select } from "./ui/controls.js";
import { Export, Import } from "./ui/exchange.js";
import { Failures, Header, Notes, Notice, Question, Status } from "./ui/frame.js";
import { Help } from "./ui/help.js";
import { shortener } from "./ui/names.js";

const STEPS = { pick: Pick, sort: Sort, clean: Clean, "3d": Refine, screen: Screen };
const DIALOGS = { import: Import, export: Export, help: Help, notes: Notes };

/** The step in the address. With none, images of one object each start in Sort, and fields in Pick. */
function useStep(images, settings) {
  const known = ({ step }) => (Object.hasOwn(STEPS, step) ? step : null);
  const step = known(place.use());
  useEffect(async () => {
    if (step || !images?.length) return;
    const isSorting =
      !settings.picker && (settings.sort ?? (await request("sort/setup").catch(() => null))?.source === "images");
    if (!known(place.get())) go({ step: isSorting ? "sort" : "pick" });
  }, [step, images?.length > 0]);
  return step;
}

/** Undo or redo, and go to where that can be seen. */
async function travel(way) {
  const where = (await act(way))?.place;
  if (!where) return;
  go(where);
  if (where.spot) spotlight.set({ image: where.image, x: where.spot[0], y: where.spot[1] });
}

function imagesOf(listing) {
  const shorten = shortener(listing.images.map(([, name]) => name));
  return listing.images.map(([id, name, version]) => ({ id, name, version, short: () => shorten(name) }));
}

function Workbench({ state }) {
  const listing = useResource("images", revision("images")).data;
  const images = useMemo(() => listing && imagesOf(listing), [listing]);
  const notes = listing?.notes ?? [];
  const step = useStep(images, state.settings);
  const [dialog, setDialog] = useState(null);
  const [undo, redo] = [() => travel("undo"), () => travel("redo")];
  useKeys({ "mod+z": undo, "mod+shift+z": redo, "mod+y": redo, "?": () => setDialog("help") });
  const [Step, Dialog] = [STEPS[step], DIALOGS[dialog]];
  return html`
    <${Header} state=${state} step=${step} open=${setDialog} undo=${undo} redo=${redo} />
    ${
      offline.use() &&
      html`
        <div class="banner bad" role="alert">
          No answer from the workbench. All that it showed as done is saved. Check any SSH tunnel, or run${" "}
          <code>picksort open</code>
          ${" "} again, and open the new address.
        </div>
      `
    }
    <${Failures} state=${state} />
    ${
      listing?.missing.length > 0 &&
      html`
        <${Missing} names=${listing.missing} />
      `
    }
    ${
      listing?.stacks > 0 &&
      html`
        <${Stacks} stacks=${listing.stacks} z=${state.settings.reading?.z} />
      `
    }
    <main>
      ${
        images?.length === 0
          ? html`
              <${Empty} icon="folder" title="No images here yet">
                Put micrographs or cell images in${" "}
                <code>${state.folder}</code>
                . They appear here as they arrive.
              <//>
            `
          : images &&
            Step &&
            html`
              <${Step} state=${state} images=${images} open=${setDialog} />
            `
      }
    </main>
    <${Status} state=${state} images=${images} notes=${notes} open=${setDialog} />
    ${
      Dialog &&
      html`
        <${Dialog} state=${state} notes=${notes} close=${() => setDialog(null)} />
      `
    }
    <${Question} />
    <${Notice} />
  `;
}

const Missing = ({ names }) => html`
  <div class="banner" title=${names.join("\n")}>
    Missing from the folder: ${names.slice(0, 3).join(", ")}${names.length > 3 && ` and ${names.length - 3} more`}.
    Their marks and labels are kept, and return with the files.
  </div>
`;

const Z_CHOICES = {
  max: "maximum projection",
  mean: "mean projection",
  middle: "middle plane",
  each: "every plane as an image",
};

function Stacks({ stacks, z = "" }) {
  const options = { [z]: z === "" ? "choose…" : `${z}`, ...Z_CHOICES };
  return html`
    <label class="banner ${z === "" ? "" : "plain"}">
      Z-stacks (${count(stacks, "file")}):${" "}
      <${Select} class="small" options=${options} value=${z} onChange=${(z) => act("images/stacks", { z })} />
    </label>
  `;
}

function App() {
  const state = server.use();
  return (
    state &&
    html`
      <${Workbench} state=${state} />
    `
  );
}

render(
  html`
    <${App} />
  `,
  document.body,
);
poll();
