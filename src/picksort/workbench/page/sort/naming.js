// Giving a class: a button and a number key for each, and a field for a new one.
import { html, useKeys, useLayoutEffect, useRef } from "../lib.js";
import { Button } from "../ui/controls.js";
import { Form } from "../ui/field.js";

export const KEYS = [..."1234567890"];

export const Swatch = ({ colour }) => html`
  <i class="swatch" style="background: ${colour}" />
`;

export function Naming({ classes, give, guess, disabled, focus }) {
  const input = useRef();
  const keys = classes.slice(0, KEYS.length).map(({ name }, index) => [KEYS[index], () => disabled || give(name)]);
  useKeys({ ...Object.fromEntries(keys), n: () => input.current.focus() });
  useLayoutEffect(() => void (focus && input.current.focus()), []);
  const escape = (event) => event.key === "Escape" && event.target.blur();
  return html`
    <div class="naming">
      ${
        classes.length > 0 &&
        html`
          <div class="chips">
            ${classes.map(
              ({ name, colour }, index) => html`
                <button
                  type="button"
                  class="chip ${index === guess ? "guess" : ""}"
                  disabled=${disabled}
                  title=${name}
                  onClick=${() => give(name)}
                >
                  ${
                    KEYS[index] &&
                    html`
                      <kbd>${KEYS[index]}</kbd>
                    `
                  }
                  <${Swatch} colour=${colour} />
                  <span>${name}</span>
                </button>
              `,
            )}
          </div>
        `
      }
      <${Form} class="row" onSubmit=${async ({ name }, form) => (await give(name)) && form.reset()}>
        <input
          ref=${input}
          name="name"
          required
          maxlength="120"
          autocomplete="off"
          aria-label="New class"
          placeholder="Name a new class (N)"
          onKeyDown=${escape}
        />
        <${Button} type="submit" kind=${classes.length ? "" : "primary"} disabled=${disabled}>Label<//>
      <//>
    </div>
  `;
}
