// The step Clean, for EM: the CTF fits, then the 2D classes.
import { revision, useResource } from "../api.js";
import { html } from "../lib.js";
import { useView } from "../place.js";
import { Segments } from "../ui/controls.js";
import { Averages } from "./averages.js";
import { Ctf } from "./ctf.js";

export function Clean({ state, images }) {
  const [view, setView] = useView(["ctf", "classes"], state.settings.clean ? "classes" : "ctf");
  const ctf = useResource("clean/ctf", revision("images", "setting", "ctf", "excluded")).data;
  const first = useResource(`images/${images[0].id}`, revision("setting")).data;
  const tabs = html`
    <${Segments} label="View" options=${{ ctf: "CTF fits", classes: "2D classes" }} value=${view} onChange=${setView} />
  `;
  const View = view === "ctf" ? Ctf : Averages;
  return (
    ctf &&
    html`
      <${View} state=${state} images=${images} ctf=${ctf} pixelSize=${first?.pixel_size} tabs=${tabs} show=${setView} />
    `
  );
}
