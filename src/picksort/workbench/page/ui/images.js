// The list of images. Only the rows in view exist, so its length does not matter.
import { clamp, html, number, shared, useEffect, useKeys, useLayoutEffect, useMemo, useRef, useState } from "../lib.js";
import { go, place } from "../place.js";
import { Icon } from "./icons.js";

const ROW = 60;
const search = shared("");
const matching = (images, text) => images.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()));

/** The image in view, which all steps share, and the one after it. The arrow keys move through those listed. */
export function useCurrent(images) {
  const [id, text] = [place.use().image, search.use()];
  const listed = useMemo(() => matching(images, text), [images, text]);
  const image = useMemo(() => images.find((own) => own.id === id) ?? images[0], [images, id]);
  const index = useMemo(() => listed.indexOf(image), [listed, image]);
  useLayoutEffect(() => void (id || showImage(image.id)), [id]);
  const move = (by) => () => listed.length && showImage(listed[clamp(index + by, 0, listed.length - 1)].id);
  useKeys({ arrowleft: move(-1), arrowup: move(-1), arrowright: move(1), arrowdown: move(1) });
  return [image, listed[index + 1]];
}

export const showImage = (image) => go({ image });

// A thumbnail costs a whole reading of its file, so they load one at a time, and only while still in view.
let turn = Promise.resolve();
const loaded = new Set();

function Thumbnail({ image, wait }) {
  const address = `api/images/${image.id}/thumbnail?v=${image.version}`;
  const [, update] = useState();
  useEffect(() => {
    let wanted = !wait && !loaded.has(address);
    const load = () =>
      Object.assign(new Image(), { src: address })
        .decode()
        .then(() => update(loaded.add(address).size));
    turn = turn.then(() => wanted && load()).catch(() => {});
    return () => (wanted = false);
  }, [address, wait]);
  return html`
    <span class="thumbnail">
      ${
        loaded.has(address) &&
        html`
          <img src=${address} alt="" />
        `
      }
    </span>
  `;
}

/** `describe(image)` gives a row's `{text, problem, badge}`. Thumbnails `wait` for the first image. */
export function ImageList({ images, current, describe, wait }) {
  const box = useRef();
  const [top, setTop] = useState(0);
  const filter = search.use();
  const rows = useMemo(() => matching(images, filter), [images, filter]);
  useEffect(() => () => search.set(""), []);
  useLayoutEffect(() => {
    const [list, y] = [
      box.current,
      Math.max(
        0,
        rows.findIndex(({ id }) => id === current.id),
      ) * ROW,
    ];
    list.scrollTop = clamp(list.scrollTop, y + ROW - list.clientHeight, y);
    setTop(list.scrollTop);
  }, [current.id, filter]);
  const enter = (event) => {
    if (!["Enter", "ArrowDown"].includes(event.key) || !rows.length) return;
    event.target.blur();
    showImage(rows[0].id);
  };
  const first = Math.floor(top / ROW);
  const row = (image, index) => {
    const { text, problem, badge } = describe(image);
    return html`
      <button
        type="button"
        key=${image.id}
        style="top: ${(first + index) * ROW}px"
        title=${problem ? `${image.name}: ${problem}` : image.name}
        aria-current=${image.id === current.id}
        onClick=${() => showImage(image.id)}
      >
        <${Thumbnail} image=${image} wait=${wait} />
        <span class="about">
          <b>${image.short()}</b>
          <span class=${problem ? "problem" : ""}>${problem ? "Cannot be used" : text}</span>
        </span>
        ${
          badge &&
          html`
            <span class="badge" title=${badge.text}><${Icon} name=${badge.icon} /></span>
          `
        }
      </button>
    `;
  };
  return html`
    <aside class="left images">
      <input
        type="search"
        aria-label="Find an image"
        placeholder="Find among ${number(images.length)}…"
        onInput=${({ target }) => search.set(target.value)}
        onKeyDown=${enter}
      />
      <div class="rows" ref=${box} onScroll=${({ target }) => setTop(target.scrollTop)}>
        <div style="height: ${rows.length * ROW}px">
          ${rows.slice(first, first + Math.ceil(innerHeight / ROW)).map(row)}
        </div>
        ${
          !rows.length &&
          html`
            <p class="muted">No name holds that text.</p>
          `
        }
      </div>
    </aside>
  `;
}
