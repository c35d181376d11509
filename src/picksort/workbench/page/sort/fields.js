// The classes drawn on the original fields.
import { useResource } from "../api.js";
import { clamp, html, number, useKeys, useState } from "../lib.js";
import { IconButton } from "../ui/controls.js";
import { DisplayMenu, useDisplay } from "../ui/display.js";
import { showImage, useCurrent } from "../ui/images.js";
import { scatter } from "../ui/scatter.js";
import { Viewer } from "../ui/viewer.js";
import { UNKNOWN } from "./map.js";
import { Swatch } from "./naming.js";

export function Fields({ sorting, tabs, images }) {
  const { base, classes, plan, selection, select } = sorting;
  const [image, next] = useCurrent(images);
  const [hidden, setHidden] = useState(false);
  useKeys({ h: () => setHidden(!hidden) });
  const { filter, query } = useDisplay();
  const field = useResource(`${base}/fields/${image.id}`, sorting.version).data;
  const radius = plan.box * (plan.source === "windows" ? 0.22 : 0.36);
  const colours = [UNKNOWN, ...classes.map(({ colour }) => colour)];
  const draw = (context, view) => {
    const { x, y, id } = field;
    scatter(context, view, { x, y, radius, colours, square: true, group: (index) => field.class[index] + 1 });
    const chosen = selection?.ids.length === 1 ? id.indexOf(selection.ids[0]) : -1;
    if (chosen >= 0)
      scatter(context, view, {
        x: [x[chosen]],
        y: [y[chosen]],
        radius: 1.6 * radius,
        colours: ["#ffffff"],
        group: () => 0,
      });
  };
  const click = (at) => {
    const distances = field.x.map((x, index) => Math.hypot(x - at.x, field.y[index] - at.y));
    const nearest = distances.reduce((best, distance, index) => (distance < distances[best] ? index : best), 0);
    select(distances[nearest] < plan.box / 2 ? { ids: [field.id[nearest]], title: "In this field" } : null);
  };
  const position = images.indexOf(image);
  const move = (by) => () => showImage(images[clamp(position + by, 0, images.length - 1)].id);
  return html`
    <div class="stage">
      <div class="toolbar">
        ${tabs}
        <div class="row">
          <${DisplayMenu} />
          <${IconButton} icon="left" label="Previous image" disabled=${!position} onClick=${move(-1)} />
          <${IconButton} icon="right" label="Next image" disabled=${!next} onClick=${move(1)} />
        </div>
      </div>
      <${Viewer}
        image=${image}
        next=${next}
        query=${query}
        filter=${filter}
        tool=${field ? { click } : {}}
        draw=${field && !hidden ? draw : null}
      />
      <p class="caption legend">
        <b>${image.name}</b>
        ${field && !field.counts && "It is not sorted."}
        ${field?.counts?.map(
          (total, index) => html`
            <span>
              <${Swatch} colour=${classes[index]?.colour} />
              ${classes[index]?.name}: ${number(total)}
            </span>
          `,
        )}
      </p>
    </div>
  `;
}
