// Fields and forms. A field shows the value in force, or is marked as refused and blocks what depends on it.
import { act, allSent } from "../api.js";
import { html, shared, useLayoutEffect, useRef, useState } from "../lib.js";

/** The labels of the fields that hold a refused value, by their names. */
export const refused = shared({});

function setRefused(name, label) {
  const { [name]: before, ...others } = refused.get();
  if (before !== label) refused.set(label ? { ...others, [name]: label } : others);
}

/**
 * `value` is what the server says is in force. With a `path`, leaving the field sends `{[name]: typed}` there,
 * with null for an empty field. Without one, what is typed waits for its form, and shows unless it is `disabled`.
 */
export function Field({ label, unit, name, value, path, ...rest }) {
  const [input, unsent] = [useRef(), useRef(false)];
  const [typed, setTyped] = useState(null);
  const [refusal, setRefusal] = useState("");
  const refuse = (reason) => {
    input.current?.setCustomValidity(reason);
    setRefusal(reason);
    setRefused(name, reason && input.current ? label : undefined);
  };
  const reset = () => {
    unsent.current = false;
    setTyped(null);
    refuse("");
  };
  const type = ({ target }) => {
    unsent.current = true;
    setTyped(target.value);
    refuse("");
  };
  const save = async ({ target }) => {
    if (!path || !unsent.current) return;
    unsent.current = false;
    if (target.validity.badInput) return refuse("That is not a number.");
    const text = target.value.trim();
    const parsed = target.type === "number" ? Number(text) : text;
    const answer = await act(path, { [name]: text === "" ? null : parsed }, refuse);
    if (answer && !unsent.current) reset();
  };
  useLayoutEffect(() => void ((refusal || rest.disabled) && reset()), [value, rest.disabled]);
  useLayoutEffect(() => () => setRefused(name, undefined), []);
  return html`
    <div class="field">
      <label>
        <span>${label}</span>
        <span class="with-unit">
          <input
            ref=${input}
            name=${name}
            autocomplete="off"
            value=${typed ?? value ?? ""}
            aria-invalid=${Boolean(refusal)}
            onInput=${type}
            onChange=${save}
            onBlur=${save}
            onInvalid=${(event) => (event.preventDefault(), refuse(event.target.validationMessage))}
            onKeyDown=${({ key }) => key === "Escape" && reset()}
            ...${rest}
          />
          ${
            unit &&
            html`
              <i>${unit}</i>
            `
          }
        </span>
      </label>
      ${
        refusal &&
        html`
          <p class="small problem" role="alert">
            ${refusal}${" "}
            <button type="button" class="link" onClick=${reset}>${value == null ? "Clear" : `Keep ${value}`}</button>
          </p>
        `
      }
    </div>
  `;
}

/** Whether no field in view is refused, once all that was typed has been sent. For actions outside a form. */
export const allAccepted = () => allSent().then(() => !Object.keys(refused.get()).length);

/** A form that gives `onSubmit` its fields by name, once they are saved and none is refused. */
export function Form({ onSubmit, children, ...rest }) {
  const submit = async (event) => {
    const form = event.target;
    event.preventDefault();
    document.activeElement.blur();
    await allSent();
    if (form.checkValidity()) onSubmit(Object.fromEntries(new FormData(form)), form);
  };
  return html`
    <form onSubmit=${submit} ...${rest}>${children}</form>
  `;
}
