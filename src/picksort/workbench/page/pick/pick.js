// The step Pick: the list of images, the viewer with its tools, and the panel that trains.
import { revision, running, useResource } from "../api.js";
import { count, html, useKeys, useLayoutEffect, useRef, useSettled, useState } from "../lib.js";
import { useView } from "../place.js";
import { IconButton, Select } from "../ui/controls.js";
import { DisplayMenu, useDisplay } from "../ui/display.js";
import { Icon } from "../ui/icons.js";
import { ImageList, useCurrent } from "../ui/images.js";
import { Viewer } from "../ui/viewer.js";
import { drawMarks } from "./draw.js";
import { Panel } from "./panel.js";
import { useThreshold } from "./threshold.js";
import { TOOLS, makeTool } from "./tools.js";

const VIEWS = { image: "Image", denoised: "Denoised", textons: "Textons", confidence: "Confidence" };
const GOOD_COUNT = 20;
const EDITS = ["images", "setting", "mark", "stroke", "complete", "excluded"];

/** A value that changes whenever the picks that count do. */
export const picksRevision = () => revision(...EDITS, "picks", "problem");

function advice(tool, settings, summary, overlay) {
  if (overlay?.left_out) return "This image is left out in Clean, so its picks and marks count nowhere.";
  if (tool === "diameter") return "Drag across one particle to set the diameter, or just click some particles.";
  if (tool === "paint" || tool === "erase")
    return `Drag to ${tool === "paint" ? "leave out carbon or ice" : "get back picks under paint or mask"}. Shift+drag pans.`;
  if (tool === "junk") return "Click things that should not be picked. They teach the picker the next time you train.";
  if (tool === "delete") return "Click a pick or a mark to delete it. That teaches the picker nothing; Junk does.";
  if (!summary) return null;
  if (running("pick")) return "You can go on working. Picks appear image by image.";
  if (settings.picker) return "To do better, click missed particles, mark wrong picks as junk, and train again.";
  if (summary.examples >= GOOD_COUNT) return "That is enough to start with. Press Train.";
  return `Click the centres of about ${GOOD_COUNT} particles: ${summary.examples} so far. Scroll to zoom, drag to pan.`;
}

function describe(image, summary) {
  if (!summary) return {};
  if (summary.left_out.includes(image.id)) return { text: "Left out" };
  const picks = summary.counts[image.id];
  const marked = summary.marked.includes(image.id) && { icon: "example", text: "Has your marks" };
  const flags = summary.flags[image.id];
  const flagged = flags && { icon: "warning", text: `Check its picks: ${flags.join(", ")}` };
  return {
    text: picks === undefined ? (summary.waiting ? "Waiting" : "No picks yet") : count(picks, "pick"),
    problem: summary.problems[image.id],
    badge: summary.complete.includes(image.id) ? { icon: "check", text: "Fully annotated" } : flagged || marked,
  };
}

export function Pick({ state, images }) {
  const { settings } = state;
  const [image, next] = useCurrent(images);
  const [chosenTool, setTool] = useState(null);
  const [view, setView] = useView(Object.keys(VIEWS));
  const [hidden, setHidden] = useState(false);
  const [brush, setBrush] = useState(28);
  const [info, setInfo] = useState(null);
  const pointer = useRef({}).current;
  const { filter, query: plain } = useDisplay();
  const threshold = useThreshold(settings.threshold ?? 0.5);
  const summary = useResource("pick", picksRevision() + revision("taught")).data;
  const own = [revision(...EDITS), summary?.counts[image.id], summary?.waiting === 0];
  const overlay = useResource(`pick/images/${image.id}`, own.join()).data;
  const toolName = chosenTool ?? (state.diameter || summary?.examples ? "example" : "diameter");
  // However the diameter or marks arrive, by typing or from a file, measuring is over.
  useLayoutEffect(
    () => setTool((now) => (now === "diameter" ? "example" : now)),
    [settings.diameter, settings.angstroms, revision("mark")],
  );
  const overdue = useSettled(Boolean(summary), 1500);

  const names = Object.keys(VIEWS);
  useKeys({
    ...Object.fromEntries(Object.entries(TOOLS).map(([name, { key }]) => [key, () => setTool(name)])),
    h: () => setHidden(!hidden),
    v: () => setView(names[(names.indexOf(view) + 1) % names.length]),
  });
  const made = `&of=${[settings.picker?.run, state.diameter, settings.angstroms, settings.margin].join("-")}`;
  const diameter = overlay?.diameter;
  const query = view === "image" ? plain : `view=${view}${made}`;
  const tool = makeTool(toolName, { image, info, diameter, brush, pointer, setTool });
  const other = settings.picker?.other?.image === image.id && settings.picker.other;
  const scene = { overlay, other, diameter, threshold: threshold.value, pointer, tool: toolName, brush };
  return html`
    <${ImageList}
      images=${images}
      current=${image}
      wait=${!info && !overdue}
      describe=${(each) => describe(each, summary)}
    />
    <div class="stage dark" data-tool=${toolName}>
      <div class="toolbar">
        <div class="tools" role="group" aria-label="Tools">
          ${Object.entries(TOOLS).map(
            ([name, { key, label, hint }]) => html`
              <button
                type="button"
                class=${name}
                aria-label=${label}
                aria-pressed=${name === toolName}
                title="${hint} (${key.toUpperCase()})"
                onClick=${() => setTool(name)}
              >
                <${Icon} name=${name} />
                <span>${label}</span>
              </button>
            `,
          )}
        </div>
        <div class="row">
          <${Select} aria-label="View" title="View (V)" options=${VIEWS} value=${view} onChange=${setView} />
          <${DisplayMenu} />
          <${IconButton}
            icon="eye"
            label="Hide the marks (H)"
            aria-pressed=${hidden}
            onClick=${() => setHidden(!hidden)}
          />
        </div>
      </div>
      <${Viewer}
        image=${image}
        next=${next}
        query=${query}
        filter=${view === "image" || view === "denoised" ? filter : "none"}
        tool=${tool}
        onShown=${setInfo}
        draw=${hidden ? null : (context, frame) => drawMarks(context, frame, scene)}
      />
      <div class="hint">
        <span>${advice(toolName, settings, summary, overlay)}</span>
        ${
          ["paint", "erase"].includes(toolName) &&
          html`
            <input
              type="range"
              aria-label="Brush size"
              min="6"
              max="120"
              value=${brush}
              onInput=${({ target }) => setBrush(+target.value)}
            />
          `
        }
      </div>
    </div>
    <${Panel}
      settings=${settings}
      image=${image}
      info=${info}
      summary=${summary}
      overlay=${overlay}
      threshold=${threshold}
    />
  `;
}
