// Whether a result still follows from the project, in the server's words, with the button that brings it up to date.
import { act, running, server, useResource } from "../api.js";
import { html } from "../lib.js";
import { go } from "../place.js";
import { Button } from "./controls.js";
import { allAccepted, refused } from "./field.js";

/** Why the result `name` is out of date and how to update it; null if it is not, and undefined until that is known. */
export function useOutOfDate(name) {
  const { revisions, edition, damage } = server.use();
  return useResource(`results/${name}`, JSON.stringify([revisions, edition, damage])).data;
}

/** Shows nothing while the result `name` is current, is not made yet, or is being made again. */
export function OutOfDate({ name }) {
  const status = useOutOfDate(name);
  const isBlocked = Object.keys(refused.use()).length > 0;
  if (!status || running(status.update.job)) return null;
  const { button, path, body } = status.update;
  const update = async () => {
    const answer = (await allAccepted()) && (await act(path, body));
    if (answer?.place) go(answer.place);
  };
  return html`
    <div class="note out-of-date" data-result=${name}>
      <p>${status.text}</p>
      <${Button} kind="small" disabled=${isBlocked} onClick=${update}>${button}<//>
    </div>
  `;
}
