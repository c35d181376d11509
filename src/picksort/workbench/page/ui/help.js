// The help sheet.
import { html } from "../lib.js";
import { Dialog } from "./controls.js";

const SHEETS = [
  {
    title: "Pick",
    text: "Drag across one particle, click about 20, and train. Set the threshold, mark wrong picks as junk, and train again.",
    keys: {
      D: "Diameter",
      "E J X": "Example, junk, delete",
      "P O": "Paint out, erase paint",
      "Right-click": "Delete, with any tool",
      T: "Train",
      "[ ]": "Lower or raise the threshold",
      V: "Next view",
    },
  },
  {
    title: "Sort",
    text: "Draw round tiles that look alike, drop the strays, and name the class. Then answer suggestions, and audit for figures to publish.",
    keys: {
      "1 … 9 0": "Give that class",
      N: "Name a new class",
      S: "Skip an object in a queue",
      C: "Cannot tell, in the audit",
      V: "Tiles or pies",
      Esc: "Close the selection",
    },
  },
  {
    title: "Clean, 3D and Screen",
    text: "For EM. Fit the CTFs, make 2D classes, and keep the sharp ones. Their particles can retrain the picker, or be refined to a map. Screen does it all in one job.",
    keys: {
      Click: "Keep or reject a class",
      Lasso: "Choose several",
      "K R": "Keep, reject those chosen",
      "Right-click": "See the members",
    },
  },
  {
    title: "Everywhere",
    text: "Every action is saved at once. Export writes the results, a report, and the commands that repeat the work.",
    keys: {
      "Ctrl+Z Ctrl+Y": "Undo, redo",
      "← →": "Previous or next image",
      "Wheel + −": "Zoom",
      "Drag Shift+drag": "Pan; with any tool",
      "F H": "Fit the image, hide the marks",
      "?": "This sheet",
    },
  },
];

const Keys = ({ keys }) =>
  keys.split(" ").map((key) =>
    key === "…"
      ? key
      : html`
          <kbd>${key}</kbd>
        `,
  );

export const Help = ({ close }) => html`
  <${Dialog} title="Help and shortcuts" close=${close} wide>
    <div class="help">
      ${SHEETS.map(
        ({ title, text, keys }) => html`
          <div>
            <h3>${title}</h3>
            <p>${text}</p>
            <dl>
              ${Object.entries(keys).map(
                ([own, does]) => html`
                  <dt><${Keys} keys=${own} /></dt>
                  <dd>${does}</dd>
                `,
              )}
            </dl>
          </div>
        `,
      )}
    </div>
  <//>
`;
