// The threshold: a slider over the histogram of scores. It acts while it moves, and is saved when let go.
import { act } from "../api.js";
import { clamp, html, number, useKeys, useMemo, useState } from "../lib.js";
import { Figures, Section } from "../ui/controls.js";

export const STEPS = 100; // As on the server.

export function useThreshold(saved) {
  const [moved, setMoved] = useState(null);
  const save = async (value) => {
    setMoved(value);
    await act("pick/threshold", { threshold: value });
    setMoved((now) => (now === value ? null : now));
  };
  const value = moved ?? saved;
  const nudge = (steps) => () => save(clamp(Math.round(value * STEPS) + steps, 0, STEPS) / STEPS);
  useKeys({ "[": nudge(-2), "]": nudge(2) });
  return { value, move: setMoved, save };
}

/** Bars two steps wide. The weakest peaks far outnumber the rest, so they may run off the top. */
function bars(histogram) {
  const pairs = Array.from({ length: STEPS / 2 }, (_, index) => histogram[2 * index] + histogram[2 * index + 1]);
  const tallest = 1.15 * Math.max(1, ...pairs.slice(STEPS / 10));
  const height = (value) => (value ? clamp((40 * value) / tallest, 0.6, 40) : 0);
  return pairs.map((value, index) => `M${2 * index + 0.2} 40v${-height(value)}h1.6V40z`).join("");
}

export function Threshold({ threshold, summary: { histogram, totals }, overlay }) {
  const step = Math.round(threshold.value * STEPS);
  const shape = useMemo(() => bars(histogram), [histogram]);
  const figures = {
    "in this image": overlay ? number(overlay.counts[step]) : "…",
    "in all images": number(totals[step]),
  };
  const read = ({ target }) => target.value / STEPS;
  return html`
    <${Section} title="Threshold" aside=${threshold.value.toFixed(2)}>
      <div class="histogram">
        <svg viewBox="0 0 ${STEPS} 40" preserveAspectRatio="none" aria-hidden="true">
          <path d=${shape} class="weak" />
          <svg x=${step} width=${STEPS - step} height="40"><path d=${shape} transform="translate(${-step})" /></svg>
        </svg>
        <input
          type="range"
          aria-label="Threshold"
          title="Left for more picks, right for surer ones. The keys are [ and ]."
          min="0"
          max=${STEPS}
          value=${step}
          onInput=${(event) => threshold.move(read(event))}
          onChange=${(event) => threshold.save(read(event))}
          onPointerUp=${({ target }) => target.blur()}
        />
      </div>
      <${Figures} figures=${figures} />
    <//>
  `;
}
