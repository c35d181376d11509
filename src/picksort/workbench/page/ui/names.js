// Shortening long image names to the parts in which they differ, such as the well.
const FITS = 18;
const SEPARATORS = /([_\-/. ]+)/;
const COMMON = 0.9; // Less than all, so that a stray file does not spoil it for the rest.

/** A function that gives a long name without the words that nearly all long `names` have in the same place. */
export function shortener(names) {
  const long = names.filter((name) => name.length > FITS).map((name) => name.split(SEPARATORS));
  const places = (parts, index) => [`${index} ${parts[index]}`, `${index - parts.length} ${parts[index]}`];
  const counts = new Map();
  for (const parts of long) {
    for (let index = 0; index < parts.length; index += 2) {
      for (const place of places(parts, index)) counts.set(place, (counts.get(place) ?? 0) + 1);
    }
  }
  return (name) => {
    if (name.length <= FITS) return name;
    const parts = name.split(SEPARATORS);
    let short = "";
    for (let index = 0; index < parts.length; index += 2) {
      const isCommon = places(parts, index).some((place) => counts.get(place) > COMMON * long.length);
      if (!isCommon) short += (short.endsWith("…") || !index ? "" : parts[index - 1]) + parts[index];
      else if (!short.endsWith("…")) short += "…";
    }
    return short === "…" ? name : short;
  };
}
