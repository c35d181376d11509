// How images are displayed: contrast, brightness and low-pass. None of it changes what is computed.
import { html, shared, useSettled } from "../lib.js";
import { Button } from "./controls.js";
import { Icon } from "./icons.js";

const PLAIN = { contrast: 0, brightness: 0, smoothing: 0 };
const SIGMAS = ["auto", 0, 0.7, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24];
const display = shared(PLAIN);

/** The CSS `filter` for the tiles, and the `query` that asks for the low-pass. */
export function useDisplay() {
  const { contrast, brightness, smoothing } = display.use();
  const filter = contrast || brightness ? `brightness(${2 ** brightness}) contrast(${2 ** contrast})` : "none";
  const sigma = useSettled(SIGMAS[smoothing], 120);
  return { filter, query: sigma === "auto" ? "view=image" : `sigma=${sigma}` };
}

const Slider = ({ name, label, ...rest }) => html`
  <label class="slider">
    <span>${label}</span>
    <input
      type="range"
      value=${display.get()[name]}
      onInput=${({ target }) => display.set({ ...display.get(), [name]: +target.value })}
      ...${rest}
    />
  </label>
`;

/** Put the menu under its button. */
function hang({ currentTarget: button }) {
  const box = button.getBoundingClientRect();
  button.popoverTargetElement.style.inset = `${box.bottom + 8}px ${innerWidth - box.right}px auto auto`;
}

export function DisplayMenu() {
  const sigma = SIGMAS[display.use().smoothing];
  return html`
    <button
      type="button"
      class="button quiet square"
      popovertarget="display"
      onClick=${hang}
      title="Contrast and low-pass"
      aria-label="Contrast and low-pass"
    >
      <${Icon} name="sun" />
    </button>
    <div id="display" class="popover" popover="auto">
      <${Slider} name="contrast" label="Contrast" min="-1.5" max="2.5" step="0.05" />
      <${Slider} name="brightness" label="Brightness" min="-1" max="2" step="0.05" />
      <${Slider}
        name="smoothing"
        label="Low-pass: ${{ auto: "automatic", 0: "off" }[sigma] ?? `σ ${sigma} px`}"
        min="0"
        max=${SIGMAS.length - 1}
      />
      <${Button} kind="small" onClick=${() => display.set(PLAIN)}>Reset<//>
    </div>
  `;
}
