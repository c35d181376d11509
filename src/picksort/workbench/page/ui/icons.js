// Line icons on a 20 x 20 grid.
import { html } from "../lib.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  check: "M4 10.5l4 4 8-9",
  close: "M5 5l10 10M15 5L5 15",
  cube: "M10 2.5l6.5 3.5v8L10 17.5 3.5 14V6zM3.5 6L10 9.5 16.5 6M10 9.5v8",
  delete: "M4 6h12M8 6V3.5h4V6M5.5 6l.8 10.5h7.4L14.5 6",
  diameter: `${ring(10, 10, 7)}M3 10h14M6 8l-2 2 2 2M14 8l2 2-2 2`,
  erase: "M8 16.5h9M3.5 12L11 4.5l5 5-7 7H8zM7 8.5l5 5",
  example: ring(10, 10, 6.5) + ring(10, 10, 1),
  export: "M10 3v10M6 9.5l4 4 4-4M3.5 16.5h13",
  eye: `M2 10s3-5.5 8-5.5S18 10 18 10s-3 5.5-8 5.5S2 10 2 10z${ring(10, 10, 2.2)}`,
  folder: "M2.5 5h5l2 2h8v8.5h-15z",
  grid: "M3 3h5.5v5.5H3zM11.5 3H17v5.5h-5.5zM3 11.5h5.5V17H3zM11.5 11.5H17V17h-5.5z",
  help: `${ring(10, 10, 7.5)}M7.8 8a2.3 2.3 0 1 1 3.2 2.1c-.7.3-1 .8-1 1.4M10 14v.1`,
  import: "M10 13.5v-10M6 7l4-4 4 4M3.5 16.5h13",
  junk: "M5 5l10 10M15 5L5 15",
  lasso:
    "M6 12.3C4 11.4 2.8 10 2.8 8.4 2.8 5.7 6 3.5 10 3.5s7.2 2.2 7.2 4.9S14 13.3 10 13.3H9M7.5 15c0 1.3-.8 2.2-2.3 2.5" +
    ring(7.4, 13.3, 1.5),
  left: "M12.5 4.5L7 10l5.5 5.5",
  more: ring(4.5, 10, 0.7) + ring(10, 10, 0.7) + ring(15.5, 10, 0.7),
  paint: "M16.5 3.5l-8 8M8.5 11.5c-2-1-3.8.5-3.8 2.2 0 1.3-.7 2-1.7 2.3 4 1.5 7.5-1 5.5-4.5z",
  redo: "M13 4l3.5 3.5L13 11M16.5 7.5H8a4.3 4.3 0 0 0 0 8.6h3",
  right: "M7.5 4.5L13 10l-5.5 5.5",
  rings: ring(10, 10, 1.5) + ring(10, 10, 4.8) + ring(10, 10, 7.5),
  sun: `${ring(10, 10, 7)}M10 3v14M10 6.5h5.5M10 10h7M10 13.5h5.5`,
  undo: "M7 4L3.5 7.5 7 11M3.5 7.5H12a4.3 4.3 0 0 1 0 8.6H9",
  warning: "M10 3l8 13.5H2zM10 8v4M10 14.2v.1",
};

export const Icon = ({ name }) => html`
  <svg class="icon" viewBox="0 0 20 20" aria-hidden="true"><path d=${PATHS[name]} /></svg>
`;
