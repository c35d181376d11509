// Drawing many objects on the viewer's canvas: outlines while they can be told apart, dots beyond that.
const MOST_OUTLINES = 1500;

let buffer;

export const asPixel = (colour) => {
  const rgb = parseInt(colour.slice(1), 16);
  return (0xff << 24) | ((rgb & 0xff) << 16) | (rgb & 0xff00) | (rgb >> 16);
};

/** Dots written straight to the pixels. They replace whatever the canvas held, so draw them first. */
function dots(context, { width, height }, groups, colours, side) {
  if (buffer?.width !== width || buffer.height !== height) buffer = new ImageData(width, height);
  const pixels = new Uint32Array(buffer.data.buffer).fill(0);
  groups.forEach((places, group) => {
    const colour = asPixel(colours[group]);
    for (let index = 0; index < places.length; index += 2) {
      const [left, top] = [Math.round(places[index] - side / 2), Math.round(places[index + 1] - side / 2)];
      if (left < 0 || top < 0 || left + side > width || top + side > height) continue;
      for (let row = top; row < top + side; row++) {
        for (let column = left; column < left + side; column++) pixels[row * width + column] = colour;
      }
    }
  });
  context.putImageData(buffer, 0, 0);
}

/** Circles or squares of `radius` image pixels at `x` and `y`. `group(index)` is a number in `colours`, or -1 to hide. */
export function scatter(context, view, { x, y, group, colours, radius, square = false }) {
  const size = Math.max(radius * view.scale, 2 * view.ratio);
  const groups = colours.map(() => []);
  let visible = 0;
  for (let index = 0; index < x.length; index++) {
    const across = x[index] * view.scale + view.left;
    const down = y[index] * view.scale + view.top;
    if (across < -size || down < -size || across > view.width + size || down > view.height + size) continue;
    const places = groups[group(index)];
    if (places) (places.push(across, down), visible++);
  }
  if (visible > MOST_OUTLINES) {
    const room = Math.sqrt((view.width * view.height) / visible);
    return dots(context, view, groups, colours, Math.max(1, Math.round(Math.min(size, room / 3))));
  }
  const width = (square ? 2 : 1.5) * view.ratio;
  const hasRim = size > 12 * view.ratio && visible < MOST_OUTLINES / 3; // A dark rim shows on any grey.
  groups.forEach((places, number) => {
    for (let index = 0; index < places.length; index += 2) {
      context.beginPath();
      if (square) context.rect(places[index] - size, places[index + 1] - size, 2 * size, 2 * size);
      else context.arc(places[index], places[index + 1], size, 0, 2 * Math.PI);
      if (hasRim) Object.assign(context, { strokeStyle: "#0006", lineWidth: 2 * width }).stroke();
      Object.assign(context, { strokeStyle: colours[number], lineWidth: width }).stroke();
    }
  });
}
