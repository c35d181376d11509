// What the pointer does in the viewer, for each tool.
import { act } from "../api.js";

export const TOOLS = {
  diameter: { key: "d", label: "Diameter", hint: "Drag across a particle to set the diameter" },
  example: { key: "e", label: "Example", hint: "Click a particle to teach the picker" },
  junk: { key: "j", label: "Junk", hint: "Click something that should not be picked" },
  delete: { key: "x", label: "Delete", hint: "Click a pick or a mark to delete it; or right-click with any tool" },
  paint: { key: "p", label: "Paint", hint: "Paint carbon or ice to leave out" },
  erase: { key: "o", label: "Erase", hint: "Erase paint or the picker's mask, and bring back deleted picks" },
};

const SHORTEST_DRAG = 6;
const LEAST_REACH = 10;

/** A path without the points that lie closer than `step` to the one kept before. */
function thinned(path, step) {
  const kept = [path[0]];
  for (const at of path) if (Math.hypot(at.x - kept.at(-1).x, at.y - kept.at(-1).y) >= step) kept.push(at);
  return [...kept, path.at(-1)].map(({ x, y }) => [x, y]);
}

/** The handlers of a tool, for the viewer. They keep the hover and the unfinished drag in `pointer`, to be drawn. */
export function makeTool(name, { image, info, diameter, brush, pointer, setTool }) {
  const send = (action, body) => act(`pick/images/${image.id}/${action}`, body);
  const inside = ({ x, y }) => x >= -0.5 && y >= -0.5 && x <= info.width - 0.5 && y <= info.height - 0.5;
  const mark = (label) => (at) => inside(at) && send("mark", { x: at.x, y: at.y, label });
  const remove = ({ x, y, pixel }) =>
    send("delete", { x, y, radius: Math.max(0.6 * (diameter ?? 0), LEAST_REACH * pixel) });
  const drag = (path) => (pointer.path = path);
  const finish = (saved) => Promise.resolve(saved).then(() => (pointer.path = null));
  const stroke = (erase) => (path) => {
    const radius = brush * path[0].pixel;
    finish(send("paint", { points: thinned(path, radius / 4), radius, erase }));
  };
  const measure = (path) => {
    const length = Math.hypot(path.at(-1).x - path[0].x, path.at(-1).y - path[0].y);
    const isDrag = length > SHORTEST_DRAG * path[0].pixel;
    pointer.path = null;
    if (isDrag)
      act(`pick/diameter?image=${image.id}`, { diameter: Math.round(length) }).then(
        (saved) => saved && setTool("example"),
      );
  };
  const own = {
    diameter: { drag, release: measure, click: mark("example") },
    example: { click: mark("example") },
    junk: { click: mark("junk") },
    delete: { click: remove },
    paint: { drag, release: stroke(false) },
    erase: { drag, release: stroke(true) },
  };
  return { other: remove, hover: (at) => (pointer.at = at), ...own[name] };
}
