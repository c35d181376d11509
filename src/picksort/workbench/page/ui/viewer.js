// The image viewer: OpenSeadragon for tiles, zoom and pan, under a canvas for marks.
// Its coordinates are the image's pixels, so a place (x, y) lies at the viewport point (x + 0.5, y + 0.5).
import { request, useResource } from "../api.js";
import { html, useEffect, useKeys, useLatest, useLayoutEffect, useRef, useState } from "../lib.js";
import { spotlight } from "../place.js";
import { Empty } from "./controls.js";

const OPTIONS = {
  drawer: "canvas",
  showNavigationControl: false,
  keyboardNavEnabled: false,
  gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: false },
  gestureSettingsTouch: { dblClickToZoom: false },
  clickTimeThreshold: 1000,
  animationTime: 0.25,
  zoomPerScroll: 1.35,
  minPixelRatio: 0.7,
  minZoomImageRatio: 0.6,
  visibilityRatio: 0.4,
  maxImageCacheCount: 48,
  maxTilesPerFrame: 4,
  imageLoaderLimit: 4,
  timeout: 120000,
};

const SPOTLIGHT_MS = 2000;

const tileAddress = (image, query, level, column, row) =>
  `api/images/${image.id}/tiles/${level}/${column}/${row}?${query}&v=${image.version}`;

function fit(viewer, { width, height }, immediately) {
  const rim = 0.015 * Math.max(width, height);
  viewer.viewport.fitBounds(new OpenSeadragon.Rect(-rim, -rim, width + 2 * rim, height + 2 * rim), immediately);
}

function paint(viewer, canvas, draw) {
  const [size, ratio] = [viewer.viewport.getContainerSize(), devicePixelRatio];
  const [width, height] = [Math.round(size.x * ratio), Math.round(size.y * ratio)];
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.clearRect(0, 0, width, height);
  const bounds = viewer.viewport.getBounds(true);
  const scale = width / bounds.width;
  const view = { scale, left: (0.5 - bounds.x) * scale, top: (0.5 - bounds.y) * scale, ratio, width, height };
  canvas.dataset.view = [scale, view.left, view.top].map((value) => value / ratio).join(" ");
  if (width && height) draw?.(context, view);
}

function drawRing(context, view, { x, y }) {
  context.beginPath();
  context.arc(x * view.scale + view.left, y * view.scale + view.top, 30 * view.ratio, 0, 2 * Math.PI);
  Object.assign(context, { strokeStyle: "#000", lineWidth: 7 * view.ratio }).stroke();
  Object.assign(context, { strokeStyle: "#fff", lineWidth: 3 * view.ratio }).stroke();
}

/** Pass the pointer to the tool, as places. A tool with `drag` takes drags over from panning, unless Shift is held. */
function listen(viewer, latest, repaint) {
  const place = (position) => {
    const [point, bounds] = [viewer.viewport.pointFromPixel(position, true), viewer.viewport.getBounds(true)];
    return { x: point.x - 0.5, y: point.y - 0.5, pixel: bounds.width / viewer.viewport.getContainerSize().x };
  };
  let path = null;
  viewer.addHandler("canvas-press", (event) => {
    path = latest.current.tool.drag && !event.originalEvent.shiftKey ? [place(event.position)] : null;
  });
  viewer.addHandler("canvas-drag", (event) => {
    event.preventDefaultAction = Boolean(path);
    if (path) (path.push(place(event.position)), latest.current.tool.drag?.(path), repaint());
  });
  viewer.addHandler("canvas-release", () => (path && latest.current.tool.release?.(path), (path = null)));
  viewer.addHandler("canvas-click", (event) => event.quick && latest.current.tool.click?.(place(event.position)));
  viewer.addHandler(
    "canvas-nonprimary-press",
    (event) => event.button === 2 && latest.current.tool.other?.(place(event.position)),
  );
  viewer.addHandler("canvas-contextmenu", (event) => (event.preventDefault = true));
  const hover = (at) => latest.current.tool.hover && (latest.current.tool.hover(at), repaint());
  viewer.element.addEventListener("pointermove", (event) =>
    hover(place(new OpenSeadragon.Point(event.offsetX, event.offsetY))),
  );
  viewer.element.addEventListener("pointerleave", () => hover(null));
}

/** Add a view's tiles. Another view of the same image stays until they have come, so nothing flashes. */
function show(viewer, { image, query, info }, before, isWanted, onShown) {
  const { columns, rows, tile, finest, factor, offset } = info;
  const getTileUrl = (level, column, row) => tileAddress(image, query, level, column, row);
  if (before?.image.id !== image.id) viewer.world.removeAll();
  viewer.addTiledImage({
    tileSource: { width: columns, height: rows, tileSize: tile, minLevel: 0, maxLevel: finest, getTileUrl },
    x: offset,
    y: offset,
    width: columns * factor,
    success: ({ item }) => {
      if (!isWanted()) return viewer.world.removeItem(item);
      viewer.viewport.maxZoomLevel = 1 / 24;
      if (before?.info.width !== info.width || before.info.height !== info.height) fit(viewer, info, true);
      const drawn = ({ tiledImage }) => {
        if (isWanted() && !(tiledImage === item && item.getFullyLoaded())) return;
        viewer.removeHandler("tile-drawn", drawn);
        if (!isWanted()) return;
        queueMicrotask(() => {
          while (viewer.world.getIndexOfItem(item) > 0) viewer.world.removeItem(viewer.world.getItemAt(0));
          onShown();
        });
      };
      viewer.addHandler("tile-drawn", drawn);
      item.addOnceHandler("fully-loaded-change", () => viewer.forceRedraw());
    },
  });
}

/**
 * `query` chooses the view; `next` is fetched ahead. `draw(context, view)` draws the marks, in device pixels:
 * a place is at `x * view.scale + view.left`. `tool` has any of `click`, `other`, `hover`, `drag` and `release`.
 */
export function Viewer({ image, next, query, filter, draw, tool, onShown }) {
  const [element, canvas, viewer, opened, frame] = [useRef(), useRef(), useRef(), useRef(), useRef()];
  const [shown, setShown] = useState(null);
  const path = `images/${image.id}?${query}&v=${image.version}`;
  const { data: info, error } = useResource(path);
  const isOpen = () => opened.current?.image.id === image.id;
  const spot = spotlight.use();
  const isLit = spot?.image === image.id && shown?.id === image.id;
  const latest = useLatest({
    tool: shown?.id === image.id ? tool : {},
    draw(context, view) {
      if (isOpen()) draw?.(context, view);
      if (isLit) drawRing(context, view, spot);
    },
  });
  const paintNow = () => (
    cancelAnimationFrame(frame.current),
    (frame.current = 0),
    paint(viewer.current, canvas.current, latest.current.draw)
  );
  const repaint = () => (frame.current ||= requestAnimationFrame(paintNow));

  useLayoutEffect(() => {
    viewer.current = OpenSeadragon({ element: element.current, ...OPTIONS });
    viewer.current.addHandler("update-viewport", paintNow);
    listen(viewer.current, latest, repaint);
    return () => (cancelAnimationFrame(frame.current), (opened.current = null), viewer.current.destroy());
  }, []);
  useLayoutEffect(() => {
    if (!info) return;
    const [source, before] = [{ image, query, info }, opened.current];
    opened.current = source;
    const loaded = () => (setShown({ id: image.id, path }), onShown?.(info));
    show(viewer.current, source, before, () => opened.current === source, loaded);
  }, [info]);
  useLayoutEffect(() => void repaint());
  useEffect(() => {
    if (shown?.path !== path || !next) return;
    request(`images/${next.id}?${query}`).then(
      () => (new Image().src = tileAddress(next, query, 0, 0, 0)),
      () => {},
    );
  }, [shown, next?.id]);
  useEffect(() => {
    if (!isLit) return;
    const [{ viewport }, point] = [viewer.current, new OpenSeadragon.Point(spot.x, spot.y)];
    if (!viewport.getBounds().containsPoint(point)) viewport.panTo(point);
    const timer = setTimeout(() => spotlight.set(null), SPOTLIGHT_MS);
    return () => clearTimeout(timer);
  }, [spot, isLit]);
  const zoom = (by) => () => viewer.current.viewport.zoomBy(by).applyConstraints();
  useKeys({ f: () => info && fit(viewer.current, info), "+": zoom(1.5), "=": zoom(1.5), "-": zoom(1 / 1.5) });

  return html`
    <div
      class="viewer"
      data-shown=${shown?.path === path ? image.name : null}
      aria-busy=${!error && shown?.path !== path}
    >
      <div class="tiles" ref=${element} style="--filter: ${filter}" />
      <canvas class="marks" ref=${canvas} />
      ${
        error &&
        html`
          <${Empty} icon="warning" title="Nothing to show">${error}<//>
        `
      }
    </div>
  `;
}
