// The genetic search for the features on whose map each class lies together.
import { act, running } from "../api.js";
import { count, html } from "../lib.js";
import { Chart, Line } from "../ui/chart.js";
import { Button, Section } from "../ui/controls.js";
import { OutOfDate } from "../ui/out-of-date.js";

function Fitness({ fitness }) {
  const [low, high] = [Math.min(...fitness), Math.max(...fitness)];
  const x = { range: [1, Math.max(fitness.length, 20)], label: "Generation" };
  return html`
    <${Chart}
      label="Fitness by generation"
      width=${228}
      height=${110}
      x=${x}
      y=${{
        range: [low, high],
        label: "Fitness",
        ticks: [
          [low, ""],
          [high, ""],
        ],
      }}
    >
      ${(across, up) => html`
        <${Line} points=${fitness.map((value, index) => [index + 1, value])} across=${across} up=${up} />
      `}
    <//>
  `;
}

export function Search({ sorting, search }) {
  const set = (mode) => () => act(`${sorting.base}/search`, { mode });
  const { on, fitness, features } = search;
  const status = running("search") ? "running" : on ? "settled" : features.length ? "saved" : "";
  return html`
    <${Section} title="Feature search" aside=${status}>
      ${
        fitness.length > 0
          ? html`
              <${Fitness} fitness=${fitness} />
            `
          : html`
              <p class="small muted">
                A genetic search finds the few measurements that bring each class together, and rearranges the map by
                them.
              </p>
            `
      }
      ${
        features.length > 0 &&
        html`
          <details class="small muted">
            <summary>The map uses ${count(features.length, "feature")}</summary>
            ${features.map(
              (name) => html`
                <p>${name}</p>
              `,
            )}
          </details>
        `
      }
      <${OutOfDate} name="search" />
      <div class="row">
        <${Button}
          kind="small wide"
          disabled=${!on && !sorting.classes.some(({ labelled }) => labelled)}
          onClick=${set(on ? "stopped" : "on")}
        >
          ${on ? "Stop search" : "Start search"}
        <//>
        ${
          features.length > 0 &&
          html`
            <${Button} kind="small wide" onClick=${set("off")}>All features<//>
          `
        }
      </div>
    <//>
  `;
}
