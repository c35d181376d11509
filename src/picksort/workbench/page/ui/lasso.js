// An area in which the user clicks items, or draws a freehand loop round them. Items carry `data-item`.
import { html, useRef, useState } from "../lib.js";

const CLICK_REACH = 6;

function encloses(loop, x, y) {
  let inside = false;
  loop.forEach(([x1, y1], index) => {
    const [x2, y2] = loop.at(index - 1);
    if (y1 > y !== y2 > y && x < x1 + ((y - y1) / (y2 - y1)) * (x2 - x1)) inside = !inside;
  });
  return inside;
}

function centreOf(element) {
  const box = element.getBoundingClientRect();
  return [box.x + box.width / 2, box.y + box.height / 2];
}

/** `onClick` gets an item's number, or null between items; `onLasso` those whose centres are inside. */
export function Lasso({ onClick, onLasso, onDrawing, children, ...rest }) {
  const [, redraw] = useState();
  const stroke = useRef(null);
  const press = (event) => {
    if (event.button || event.target.closest(".not-item")) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    stroke.current = { points: [[event.clientX, event.clientY]], item: event.target.closest("[data-item]") };
    onDrawing?.(true);
  };
  const move = (event) => stroke.current && redraw(stroke.current.points.push([event.clientX, event.clientY]));
  const drop = () => ((stroke.current = null), redraw(0), onDrawing?.(false));
  const release = (event) => {
    if (!stroke.current) return;
    const { points, item } = stroke.current;
    if (points.every(([x, y]) => Math.hypot(x - points[0][0], y - points[0][1]) < CLICK_REACH)) {
      onClick(item && +item.dataset.item);
    } else {
      const items = [...event.currentTarget.querySelectorAll("[data-item]")];
      onLasso(items.filter((each) => encloses(points, ...centreOf(each))).map((each) => +each.dataset.item));
    }
    drop();
  };
  const key = (event) => event.key === "Enter" && event.target.dataset.item && onClick(+event.target.dataset.item);
  return html`
    <div
      data-lasso
      onPointerDown=${press}
      onPointerMove=${move}
      onPointerUp=${release}
      onPointerCancel=${drop}
      onKeyDown=${key}
      ...${rest}
    >
      ${children}${" "}
      ${
        stroke.current &&
        html`
          <svg class="lasso"><polygon points=${stroke.current.points.join(" ")} /></svg>
        `
      }
    </div>
  `;
}
