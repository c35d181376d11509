// Small controls that every step uses.
import { html, useLayoutEffect, useRef } from "../lib.js";
import { Icon } from "./icons.js";

export const Button = ({ icon, kind = "", children, ...rest }) => html`
  <button type="button" class="button ${kind}" ...${rest}>
    ${
      icon &&
      html`
        <${Icon} name=${icon} />
      `
    }${children}
  </button>
`;

export const IconButton = ({ icon, label, ...rest }) => html`
  <${Button} icon=${icon} kind="quiet square" aria-label=${label} title=${label} ...${rest} />
`;

/** One choice among a few. `options` maps each value to its label. */
export const Segments = ({ options, value, onChange, label }) => html`
  <div class="segments" role="group" aria-label=${label}>
    ${Object.entries(options).map(
      ([own, text]) => html`
        <button type="button" aria-pressed=${own === value} onClick=${() => onChange(own)}>${text}</button>
      `,
    )}
  </div>
`;

/** A list of choices that gives the keys back to the shortcuts once one is made. */
export const Select = ({ options, value, onChange, ...rest }) => html`
  <select value=${value} onChange=${({ target }) => (onChange(target.value), target.blur())} ...${rest}>
    ${Object.entries(options).map(
      ([own, text]) => html`
        <option value=${own}>${text}</option>
      `,
    )}
  </select>
`;

export const Section = ({ title, aside, children }) => html`
  <section>
    <h2>
      ${title}${
        aside &&
        html`
          <span>${aside}</span>
        `
      }
    </h2>
    ${children}
  </section>
`;

export const Empty = ({ icon, title, actions, children }) => html`
  <div class="empty">
    <div class="emblem"><${Icon} name=${icon} /></div>
    <h2>${title}</h2>
    <p>${children}</p>
    ${actions}
  </div>
`;

export const Figures = ({ figures }) => html`
  <dl class="figures">
    ${Object.entries(figures).map(
      ([name, value]) => html`
        <div>
          <dd>${value}</dd>
          <dt>${name}</dt>
        </div>
      `,
    )}
  </dl>
`;

export function Dialog({ title, close, wide, children }) {
  const dialog = useRef();
  useLayoutEffect(() => dialog.current.showModal(), []);
  const outside = (event) => event.target === dialog.current && close();
  return html`
    <dialog ref=${dialog} class=${wide ? "wide" : ""} onClose=${close} onMouseDown=${outside} aria-label=${title}>
      <div class="sheet" tabindex="-1" autofocus>
        <header>
          <h2>${title}</h2>
          <${IconButton} icon="close" label="Close" onClick=${close} />
        </header>
        ${children}
      </div>
    </dialog>
  `;
}
