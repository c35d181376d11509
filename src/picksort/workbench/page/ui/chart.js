// A small line or dot chart.
import { html } from "../lib.js";

/**
 * `x` and `y` are `{range: [low, high], label, ticks: [[value, text], ...]}`.
 * `children` is a function of the two scales that gives the marks.
 */
export function Chart({ x, y, width = 264, height = 150, label, children }) {
  const [left, right, top, bottom] = [40, width - 12, 8, height - 32];
  const scale =
    ([low, high], from, to) =>
    (value) =>
      from + ((value - low) / (high - low || 1)) * (to - from);
  const [across, up] = [scale(x.range, left, right), scale(y.range, bottom, top)];
  const ticks = (axis) => axis.ticks ?? axis.range.map((value) => [value, +value.toPrecision(2)]);
  return html`
    <svg class="chart" viewBox="0 0 ${width} ${height}" role="img" aria-label=${label}>
      ${ticks(y).map(
        ([value, text]) => html`
          <path class="rule" d="M${left} ${up(value)}H${right}" />
          <text x=${left - 5} y=${up(value) + 3} text-anchor="end">${text}</text>
        `,
      )}
      ${ticks(x).map(
        ([value, text]) => html`
          <text x=${across(value)} y=${bottom + 14} text-anchor="middle">${text}</text>
        `,
      )}
      <text x=${(left + right) / 2} y=${height - 3} text-anchor="middle">${x.label}</text>
      <text transform="translate(9 ${(top + bottom) / 2}) rotate(-90)" text-anchor="middle">${y.label}</text>
      ${children(across, up)}
    </svg>
  `;
}

export const Line = ({ points, across, up }) => html`
  <polyline class="line" points=${points.map(([x, y]) => `${across(x).toFixed(1)},${up(y).toFixed(1)}`).join(" ")} />
`;

export const UNIT = { range: [0, 1], ticks: [0, 0.5, 1].map((value) => [value, value]) };
