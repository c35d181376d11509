// Picks, marks, paint and the pointer, over the image. The kinds of mark differ in shape as well as colour.
import { asPixel, scatter } from "../ui/scatter.js";

const [PICK, EXAMPLE, JUNK, PAINT, DELETED] = ["#ffc933", "#4cc9ff", "#ff7ab8", "#b4458a", "#fff"];
const OTHER = "#5fe0a8";
const UNKNOWN_RADIUS = 9;

const onCanvas = (view, x, y) => [x * view.scale + view.left, y * view.scale + view.top];

/** Stroke the present path over a dark rim, so that it shows on any grey. */
function outline(context, view, colour, width) {
  for (const [style, extra] of [
    ["#0009", 2],
    [colour, 0],
  ]) {
    Object.assign(context, { strokeStyle: style, lineWidth: (width + extra) * view.ratio, lineCap: "round" });
    context.stroke();
  }
}

function ring(context, [x, y], radius) {
  context.moveTo(x + radius, y);
  context.arc(x, y, radius, 0, 2 * Math.PI);
}

function cross(context, [x, y], radius) {
  for (const side of [-radius, radius]) (context.moveTo(x - radius, y - side), context.lineTo(x + radius, y + side));
}

const layer = document.createElement("canvas");

const stencils = new WeakMap();

/** The picker's mask as a canvas with a pixel for each cell. */
function stencil(mask) {
  if (!stencils.has(mask)) {
    const cells = new ImageData(mask.columns, mask.rows);
    const pixels = new Uint32Array(cells.data.buffer);
    for (const [start, end] of mask.runs) pixels.fill(asPixel(PAINT), start, end);
    const canvas = Object.assign(document.createElement("canvas"), { width: mask.columns, height: mask.rows });
    canvas.getContext("2d").putImageData(cells, 0, 0);
    stencils.set(mask, canvas);
  }
  return stencils.get(mask);
}

/** The picker's mask and the user's strokes are one layer, so Paint adds to the mask and Erase takes from it. */
function drawPaint(context, view, mask, strokes) {
  const own = Object.assign(layer, { width: view.width, height: view.height }).getContext("2d");
  if (mask) {
    const size = [mask.columns, mask.rows].map((cells) => cells * mask.cell * view.scale);
    own.drawImage(stencil(mask), ...onCanvas(view, -0.5, -0.5), ...size);
  }
  Object.assign(own, { strokeStyle: PAINT, lineCap: "round", lineJoin: "round" });
  for (const { points, radius, erase } of strokes) {
    Object.assign(own, {
      globalCompositeOperation: erase ? "destination-out" : "source-over",
      lineWidth: 2 * radius * view.scale,
    });
    own.beginPath();
    points.forEach(([x, y], index) => own.lineTo(...onCanvas(view, x + index * 1e-3, y))); // A dab needs a length.
    own.stroke();
  }
  context.globalAlpha = 0.4;
  context.drawImage(layer, 0, 0);
  context.globalAlpha = 1;
}

function drawRuler(context, view, from, to) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const [x, y] = onCanvas(view, (from.x + to.x) / 2, (from.y + to.y) / 2);
  context.beginPath();
  ring(context, [x, y], (length * view.scale) / 2);
  context.moveTo(...onCanvas(view, from.x, from.y));
  context.lineTo(...onCanvas(view, to.x, to.y));
  outline(context, view, "#fff", 1.5);
  const caption = [`${Math.round(length)} px`, x, y - (length * view.scale) / 2 - 8 * view.ratio];
  Object.assign(context, { font: `600 ${14 * view.ratio}px system-ui`, textAlign: "center", fillStyle: "#fff" });
  Object.assign(context, { strokeStyle: "#000", lineWidth: 3 * view.ratio }).strokeText(...caption);
  context.fillText(...caption);
}

export function drawMarks(context, view, { overlay, other, diameter, threshold, pointer, tool, brush }) {
  const radius = diameter ? Math.max((diameter / 2) * view.scale, 3 * view.ratio) : UNKNOWN_RADIUS * view.ratio;
  const painting = tool === "paint" || tool === "erase";
  if (overlay) {
    const [x, y, scores] = overlay.picks;
    scatter(context, view, {
      x,
      y,
      colours: [PICK],
      radius: radius / view.scale,
      group: (index) => (scores[index] >= threshold ? 0 : -1),
    });
    const wet = painting && pointer.path ? [pointer.path] : [];
    const strokes = wet.map((path) => ({
      points: path.map(({ x, y }) => [x, y]),
      radius: brush * path[0].pixel,
      erase: tool === "erase",
    }));
    if (overlay.mask || overlay.strokes.length || wet.length)
      drawPaint(context, view, overlay.mask, [...overlay.strokes, ...strokes]);
    context.beginPath();
    for (const place of other?.places ?? []) ring(context, onCanvas(view, ...place), (other.diameter / 2) * view.scale);
    outline(context, view, OTHER, 1);
    context.beginPath();
    for (const place of overlay.deleted) ring(context, onCanvas(view, ...place), radius);
    context.setLineDash([2 * view.ratio, 5 * view.ratio]);
    outline(context, view, DELETED, 1);
    context.setLineDash([]);
    for (const [places, colour] of [
      [overlay.example, EXAMPLE],
      [overlay.junk, JUNK],
    ]) {
      for (const place of places.map((xy) => onCanvas(view, ...xy))) {
        context.beginPath();
        if (colour === JUNK) cross(context, place, 0.6 * radius);
        else (ring(context, place, radius), ring(context, place, view.ratio / 2));
        outline(context, view, colour, 2);
      }
    }
  }
  if (tool === "diameter" && pointer.path) drawRuler(context, view, pointer.path[0], pointer.path.at(-1));
  else if (pointer.at && (painting || (diameter && (tool === "example" || tool === "junk")))) {
    context.beginPath();
    ring(context, onCanvas(view, pointer.at.x, pointer.at.y), painting ? brush * view.ratio : radius);
    outline(context, view, "#fffc", 1);
  }
}
