// Giving a class: a button and a number key for each, and a field for a new one.
import { html, useKeys, useLayoutEffect, useRef } from "../lib.js";
import { Button } from "../ui/controls.js";
import { Form } from "../ui/field.js";

const KEYS = [..."1234567890"];

/** A class's number key, if it has one. */
export const keyOf = (own) => KEYS[own?.key];

export const Swatch = ({ colour }) => html`
  <i class="swatch" style="background: ${colour}" />
`;

/** The number key of a tile's class, for those who cannot tell the colours apart. */
export const ClassKey = ({ own }) =>
  keyOf(own) &&
  html`
    <span class="key">${keyOf(own)}</span>
  `;

export function Naming({ classes, give, guess, disabled, focus }) {
  const input = useRef();
  const press = (own) => [keyOf(own), ({ repeat }) => disabled || repeat || give(own.name)];
  useKeys({ ...Object.fromEntries(classes.filter(keyOf).map(press)), n: () => input.current.focus() });
  useLayoutEffect(() => void (focus && input.current.focus()), []);
  const escape = (event) => event.key === "Escape" && event.target.blur();
  return html`
    <div class="naming">
      ${
        classes.length > 0 &&
        html`
          <div class="chips">
            ${classes.map(
              (own, index) => html`
                <button
                  type="button"
                  class="chip ${index === guess ? "guess" : ""}"
                  disabled=${disabled}
                  title=${own.name}
                  onClick=${() => give(own.name)}
                >
                  ${
                    keyOf(own) &&
                    html`
                      <kbd>${keyOf(own)}</kbd>
                    `
                  }
                  <${Swatch} colour=${own.colour} />
                  <span>${own.name}</span>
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
