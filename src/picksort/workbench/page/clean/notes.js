// The server's notes on a result, and on the micrographs that are not in use.
import { act } from "../api.js";
import { html } from "../lib.js";
import { Button } from "../ui/controls.js";

export const Notes = ({ notes, kind = "small muted" }) =>
  notes.map(
    (note) => html`
      <p class="remark ${kind}">${note}</p>
    `,
  );

/** Leaves out the notes that are `said` nearby. */
export const LeftOut = ({ ctf, said = [] }) => html`
  <${Notes} notes=${ctf.notes.filter((note) => !said.includes(note))} kind="note" />
  ${
    ctf.excluded.length > 0 &&
    html`
      <${Button} kind="small wide" onClick=${() => act("clean/ctf/use-all")}>Use all micrographs<//>
    `
  }
`;
