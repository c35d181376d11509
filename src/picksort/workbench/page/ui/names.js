// Shortening long image names to the parts in which they differ, such as the well.
const FITS = 18;
const SEPARATORS = /([_\-/. ]+)/;

/** A function that gives a long name without the words that all of `names` have in the same place. */
export function shortener(names) {
  const split = names.map((name) => name.split(SEPARATORS));
  const isShared = (index) => split.every((parts) => parts.at(index) === split[0].at(index));
  const fromStart = split[0]?.map((_, index) => isShared(index));
  const fromEnd = split[0]?.map((_, index) => isShared(-1 - index));
  return (name) => {
    if (name.length <= FITS) return name;
    const parts = name.split(SEPARATORS);
    const differs = (index) => !fromStart[index] && !fromEnd[parts.length - 1 - index];
    let short = "";
    for (let index = 0; index < parts.length; index += 2) {
      if (differs(index)) short += (short.endsWith("…") || !index ? "" : parts[index - 1]) + parts[index];
      else if (!short.endsWith("…")) short += "…";
    }
    return short === "…" ? name : short;
  };
}
