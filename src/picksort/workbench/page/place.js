// Where the user is: the step, its view and the image. The address holds it, as in #pick?view=denoised&image=3.
import { shared, useState } from "./lib.js";

function inAddress() {
  const [step, query] = location.hash.slice(1).split("?");
  const { view, image } = Object.fromEntries(new URLSearchParams(query));
  return { step, view, image: Number(image) || undefined };
}

export const place = shared(inAddress());

/** A spot `{image, x, y}` that the viewer rings for a moment. */
export const spotlight = shared(null);

/** Change any of `step`, `view` and `image`. The image stays from step to step, and the view does not. */
export function go({ step, view, image }) {
  const now = place.get();
  const isSameStep = !step || step === now.step;
  const next = { step: step || now.step, view: view ?? (isSameStep ? now.view : undefined), image: image ?? now.image };
  const query = new URLSearchParams(Object.entries({ view: next.view, image: next.image }).filter(([, own]) => own));
  const address = `#${next.step}${query.size ? `?${query}` : ""}`;
  if (isSameStep || !now.step) location.replace(address);
  else location.assign(address);
  place.set(next);
}

// A plain link such as #clean names only a step, so the image is carried over.
addEventListener("hashchange", () => {
  const [now, next] = [place.get(), inAddress()];
  if (JSON.stringify(now) === JSON.stringify(next)) return;
  place.set(next);
  if (next.step && !next.image && now.image) go({ image: now.image });
});

/** The step's view, which is one of `names`, and its setter. `first` holds until the address names one. */
export function useView(names, first = names[0]) {
  const [usual] = useState(first);
  const { view } = place.use();
  return [names.includes(view) ? view : usual, (view) => go({ view })];
}
