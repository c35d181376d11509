// Preact with tagged templates. Values in a template are always text, never markup.
import htm from "./vendor/htm.js";
import { useEffect, useLayoutEffect, useRef, useState } from "./vendor/hooks.js";
import { h } from "./vendor/preact.js";

export { render } from "./vendor/preact.js";
export { useEffect, useLayoutEffect, useMemo, useRef, useState } from "./vendor/hooks.js";
export const html = htm.bind(h);

const grouped = new Intl.NumberFormat("en");
export const number = (value) => grouped.format(value);
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A value outside any component. `use()` reads it, and renders the component again when it changes. */
export function shared(value) {
  const listeners = new Set();
  return {
    get: () => value,
    set(next) {
      value = next;
      listeners.forEach((listener) => listener({}));
    },
    use() {
      const [, update] = useState();
      useLayoutEffect(() => (listeners.add(update), () => listeners.delete(update)), []);
      return value;
    },
  };
}

/** A reference that always holds the latest value, for handlers that outlive a render. */
export function useLatest(value) {
  const latest = useRef();
  latest.current = value;
  return latest;
}

/** The value as it was once it had stayed the same for some milliseconds. */
export function useSettled(value, delay) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), delay);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** Shortcuts, as `{e: handler, "mod+z": handler}`. They rest while the user types or a dialog is open. */
export function useKeys(handlers) {
  const latest = useLatest(handlers);
  useLayoutEffect(() => {
    const onKey = (event) => {
      const typing = event.target.matches?.("select, textarea, input:not([type=range], [type=checkbox])");
      const own = event.target.matches?.("[type=range]") && event.key.startsWith("Arrow");
      if (typing || own || event.altKey || document.querySelector("dialog[open]")) return;
      const modifiers = event.ctrlKey || event.metaKey ? (event.shiftKey ? "mod+shift+" : "mod+") : "";
      const handler = latest.current[modifiers + event.key.toLowerCase()];
      if (handler) (event.preventDefault(), handler(event));
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}
