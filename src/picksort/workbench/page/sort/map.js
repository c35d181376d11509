// The map: a node for each group of like objects, as a tile of a typical one or as a pie of their classes.
import { request, say, useResource } from "../api.js";
import { count, html, sum, useKeys, useRef, useState } from "../lib.js";
import { Segments } from "../ui/controls.js";
import { Lasso } from "../ui/lasso.js";
import { ClassKey } from "./naming.js";

export const UNKNOWN = "#d5dae1";
const KINDS = { tiles: "Tiles", predicted: "Pies", labelled: "Label pies" };

/** CSS colour stops for a tally by class, whose last entry is the objects without one. */
function stops(tally, classes) {
  const total = sum(tally);
  let reached = 0;
  const colour = (index) => (index < tally.length - 1 && classes[index]?.colour) || UNKNOWN;
  return tally
    .map((own, index) => `${colour(index)} ${(100 * reached) / total}% ${(100 * (reached += own)) / total}%`)
    .join();
}

function Node({ map, node, kind, sorting, largest, chosen }) {
  const [rows, columns] = map.grid;
  const [tally, labels] = [map[kind === "labelled" ? kind : "predicted"][node], sum(map.labelled[node].slice(0, -1))];
  const size = sum(tally);
  const place = `width: ${100 / columns}%; height: ${100 / rows}%; translate: ${100 * (node % columns)}% ${100 * Math.floor(node / columns)}%`;
  const parts = sorting.classes.map(
    ({ name }, index) => index < tally.length - 1 && tally[index] && `${name}: ${tally[index]}`,
  );
  const title = [count(size, sorting.noun) + (labels ? `, ${labels} labelled` : ""), ...parts]
    .filter(Boolean)
    .join("\n");
  const colours = stops(tally, sorting.classes);
  return html`
    <div class="node" role="button" tabindex="0" data-item=${node} aria-pressed=${chosen} style=${place} title=${title}>
      ${
        kind === "tiles"
          ? html`
              <img src="api/${sorting.base}/objects/${map.shown[node]}" alt="" draggable=${false} />
              ${
                tally.at(-1) < size &&
                html`
                  <i style="background: linear-gradient(90deg, ${colours})" />
                `
              }
              <${ClassKey} own=${sorting.classes[map.commonest[node]]} />
              ${
                labels > 0 &&
                html`
                  <b />
                `
              }
            `
          : html`
              <span
                class="pie"
                style="background: conic-gradient(${colours}); scale: ${0.3 + 0.62 * Math.sqrt(size / largest)}"
              />
            `
      }
    </div>
  `;
}

function advice({ summary, classes }) {
  if (summary.trained)
    return "A node's bar shows its predicted classes, its number the commonest, and a dot that it has labels. Click one to open it.";
  if (classes.some(({ labelled }) => labelled))
    return "Now lasso a second group. With two classes, all the rest are sorted.";
  return "Draw a loop round tiles that look alike, or click one.";
}

export function MapView({ sorting, tabs, state }) {
  const { base, selection, select } = sorting;
  const [kind, setKind] = useState("tiles");
  const [drawing, setDrawing] = useState(false);
  useKeys({ v: () => setKind(kind === "tiles" ? "predicted" : "tiles") });
  // New predictions show on the present layout at once, and the next layout follows. The map holds still under a
  // lasso, and while the nodes chosen are open.
  const [layout, shown] = [useRef(), useRef()];
  const isHeld = layout.current && (drawing || selection?.nodes);
  const next = useResource(isHeld ? null : `${base}/layout`, sorting.learnt + state.search.revision);
  layout.current = next.data ?? layout.current;
  const latest = useResource(layout.current && `${base}/map/${layout.current}`, sorting.version);
  if (!drawing) shown.current = latest.data ?? shown.current;
  const map = shown.current;
  const open = async (nodes) => {
    if (!nodes.length) return select(null);
    layout.current = map.layout;
    const ids = await request(`${base}/inside`, { layout: map.layout, nodes }).catch((error) =>
      say(error.message, true),
    );
    if (ids) select({ ids, nodes, title: nodes.length > 1 ? `Inside ${count(nodes.length, "node")}` : "In this node" });
  };
  const largest = map && Math.max(...map.predicted.map(sum));
  const nodes = map?.shown
    .map((object, node) => ({ object, node }))
    .filter(({ object }) => object >= 0)
    .sort((a, b) => a.object - b.object);
  return html`
    <div class="stage">
      <div class="toolbar">
        ${tabs}
        <${Segments} label="Kind of map" options=${KINDS} value=${kind} onChange=${setKind} />
      </div>
      <${Lasso}
        class="map"
        aria-busy=${!latest.fresh || !(isHeld || next.fresh) || sorting.learnt !== sorting.version}
        onDrawing=${setDrawing}
        onLasso=${open}
        onClick=${(node) => open(node === null ? [] : [node])}
      >
        <div class="nodes ${kind} ${selection?.nodes ? "choosing" : ""}" data-layout=${map?.layout}>
          ${nodes?.map(
            ({ object, node }) => html`
              <${Node}
                key=${object}
                map=${map}
                node=${node}
                kind=${kind}
                sorting=${sorting}
                largest=${largest}
                chosen=${selection?.nodes?.includes(node)}
              />
            `,
          )}
        </div>
      <//>
      <p class="caption">
        ${
          kind === "tiles"
            ? advice(sorting)
            : `Each pie shows a node's ${kind === "labelled" ? "labels" : "predicted classes"}; a larger pie holds more objects.`
        }
      </p>
    </div>
  `;
}
