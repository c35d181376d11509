// Whether a result still follows from the project, in the server's words, with the button that brings it up to date.
import { act, running, server, useResource } from "../api.js";
import { html } from "../lib.js";
import { Button } from "./controls.js";
import { allAccepted, refused } from "./field.js";

/** Shows nothing while the result `name` is current, is not made yet, or is being made again. */
export function OutOfDate({ name }) {
  const { revisions, edition, damage } = server.use();
  const status = useResource(`results/${name}`, JSON.stringify([revisions, edition, damage])).data;
  const isBlocked = Object.keys(refused.use()).length > 0;
  if (!status || running(status.update.job)) return null;
  const { button, path, body } = status.update;
  const update = async () => (await allAccepted()) && act(path, body);
  return html`
    <div class="note out-of-date" data-result=${name}>
      <p>${status.text}</p>
      <${Button} kind="small" disabled=${isBlocked} onClick=${update}>${button}<//>
    </div>
  `;
}
