"""The things to sort (whole images, boxes around picks, or sliding windows), with what the user says of them."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import some_of
from picksort.core.notes import Skipped
from picksort.core.reference import PLANE_COLUMNS, Ref, refs_to_table, table_to_refs
from picksort.core.sizes import Size, in_angstroms, to_pixels
from picksort.execution.runner import Runner
from picksort.io.image_set import Images, ImageSet, open_images
from picksort.io.images import Image
from picksort.io.labels import Labels, Table, read_labels, read_rows
from picksort.io.picks import Picks, read_picks, without_junk
from picksort.io.resolver import mismatch_notes
from picksort.io.tables import TABLE_SUFFIXES
from picksort.sorting.labels import Labelling, place_labels
from picksort.sorting.metadata import attributes, column
from picksort.sorting.methods.sampling import UNLABELLED

_MOST_WINDOWS = 20_000_000
_READING = threading.Lock()


@dataclass(frozen=True)
class Objects(ImageSet):
    """An image set whose references may be boxes. Reading one gives its cut-out."""

    fields: Sequence[Ref] = ()
    """The whole images that the boxes come from, those without any included. Empty if objects are whole."""
    box: float | None = None
    """The usual side of a box, in pixels."""
    listed: int = 0
    """The first ``listed`` objects are those asked for. Any after them are only named by labels."""
    labelling: Labelling = field(default_factory=lambda: Labelling.of(0))
    attributes: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Text about each object, from the metadata and the labels."""
    gains: Mapping[str, float] = field(default_factory=dict)
    """What some images' pixels are multiplied by, to be on the scale of the others. ``read`` does not apply it."""
    digests: Sequence[bytes] = ()
    """Of each object's pixels, once they have been surveyed."""
    skipped: Sequence[Skipped] = ()
    remarks: Sequence[str] = ()
    """The notes gathered so far."""
    _recent: dict[Ref, Image | str] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """Workers are sent neither the list of objects nor the fields last read."""
        unsent = dict.fromkeys(["fields", "labelling", "attributes", "digests", "skipped"])
        return vars(self) | unsent | {"refs": [], "_recent": {}}

    def notes(self) -> list[str]:
        """How the files were read, how the tables fit them, and what was assumed."""
        return [*super().notes(), *self.remarks]

    def noting(self, notes: Iterable[str]) -> "Objects":
        """The same, with further notes."""
        return replace(self, remarks=[*self.remarks, *notes])

    def not_among(self, skipped: list[Skipped]) -> np.ndarray:
        """The positions of the other objects."""
        bad = {item.ref for item in skipped}
        return np.flatnonzero([ref not in bad for ref in self.refs])

    def without(self, skipped: list[Skipped]) -> "Objects":
        """The other objects, of which some must be listed ones."""
        kept, skipped = self.not_among(skipped), [*self.skipped, *skipped]
        if not (kept < self.listed).any():
            raise PicksortError(f"No image could be used. {some_of(skipped)}.")
        lost = np.count_nonzero(np.delete(self.labelling.given, kept) != UNLABELLED)
        rest = replace(self.subset(kept), skipped=skipped)
        return rest.noting([f"{lost:,} of the labels are on objects that were skipped."]) if lost else rest

    def table(self, positions: Sequence[int] | np.ndarray | None = None) -> pd.DataFrame:
        """The reference columns of some objects, or of all those listed."""
        return refs_to_table(self.refs[at] for at in (range(self.listed) if positions is None else positions))

    def subset(self, kept: np.ndarray) -> "Objects":
        """The objects at some positions, which are in rising order."""
        return replace(
            self,
            refs=[self.refs[position] for position in kept],
            listed=int((kept < self.listed).sum()),
            labelling=self.labelling.subset(kept),
            attributes=self.attributes.iloc[kept].reset_index(drop=True),
        )

    def draw_audit(self, labelling: Labelling, seed: int) -> np.ndarray:
        """The ``free`` objects in a random order, so that any first part is a simple random sample."""
        return np.random.default_rng([seed, 1]).permutation(self.free(labelling))

    def free(self, labelling: Labelling) -> np.ndarray:
        """The positions of the listed objects that are neither labelled nor in the audit."""
        return np.flatnonzero(((labelling.classes == UNLABELLED) & ~labelling.audit)[: self.listed])

    def read(self, ref: Ref) -> Image:
        """An object's pixels. Boxes of one image, read one after another, cost one reading of its file."""
        if ref.x is None or ref.y is None or ref.box is None:
            return super().read(ref)
        with _READING:
            if ref.plane not in self._recent:
                for old in list(self._recent)[:-1]:
                    del self._recent[old]
                try:
                    self._recent[ref.plane] = super().read(ref.plane)
                except BadImageError as error:
                    self._recent[ref.plane] = str(error)
            whole = self._recent[ref.plane]
        if isinstance(whole, str):
            raise BadImageError(whole)
        return replace(whole, pixels=cut_box(whole.pixels, ref.x, ref.y, round(ref.box)))


def cut_box(pixels: np.ndarray, x: float, y: float, side: int) -> np.ndarray:
    """The ``(c, side, side)`` pixels around a place, not resampled, and mirrored past the image's edge."""
    height, width = pixels.shape[1:]
    if not (-1 <= x <= width and -1 <= y <= height):
        raise BadImageError(f"the place x {x:g}, y {y:g} is outside its {width} x {height} pixels")
    if not 2 <= side <= 2 * max(height, width):
        raise BadImageError(f"a box of {side} pixels does not suit its {width} x {height} pixels")
    indices = []
    for centre, length in ((y, height), (x, width)):
        steps = (np.arange(side) + int(np.floor(centre - side / 2 + 1))) % (2 * length)
        indices.append(np.minimum(steps, 2 * length - 1 - steps))
    return pixels[:, indices[0][:, None], indices[1]]


def open_objects(
    images: Images,
    picks: Picks | None = None,
    box: Size | None = None,
    window: Size | None = None,
    stride: Size | None = None,
    pixel_size: float | None = None,
    usual_box: float | None = None,
) -> Objects:
    """List the objects. A table in place of the images is their picks, and with no images the picks name them."""
    if (given := picks_in_place_of(images, picks)) is not None:
        images, picks = open_images([], may_be_empty=True), given
    whole = open_images(images, pixel_size)
    if window is not None and (picks is not None or box is not None):
        raise PicksortError("Give `window`, or `picks` with `box`, but not both.")
    if stride is not None and window is None:
        raise PicksortError("`stride` is the step between sliding windows, so it needs `window`.")
    if box is not None and picks is None:
        raise PicksortError("`box` is the size of the square around each pick, so it needs `picks`.")
    if window is not None:
        return _windows(whole, window, stride)
    if picks is None:
        return _objects(whole, whole.refs)
    if not whole.refs:
        picks = table = read_picks(picks)
        whole = whole.others(table["image"].unique().tolist(), all_channels=True)
    return _boxes(whole, read_picks(picks, whole.names, must_match=False), box, usual_box)


def picks_in_place_of(images: Any, picks: Picks | None) -> Picks | None:
    """The table of picks that was given as the images, if one was."""
    only = images[0] if isinstance(images, list | tuple) and len(images) == 1 else images
    is_file = isinstance(only, str | os.PathLike) and str(only).lower().endswith(TABLE_SUFFIXES)
    if not (is_file or isinstance(only, pd.DataFrame)):
        return None
    if picks is not None:
        raise PicksortError("A table in place of the images holds the picks, so leave out `picks`.")
    return only


def with_labels(
    objects: Objects,
    labels: Labels | None,
    metadata: Table | None = None,
    group: str | None = None,
    classes: Sequence[str] = (),
) -> Objects:
    """Attach the labels and the metadata, and add any labelled objects that were not listed.

    ``classes`` are those of a saved model, which keep their numbers and their spelling.
    """
    rows = read_labels([] if labels is None else labels, objects.names, classes)
    rows, outside, labelling = place_labels(rows, objects.refs, objects.box, classes)
    everything = replace(objects, refs=[*objects.refs, *outside])
    tables = [read_rows(each, everything.names) for each in (objects.metadata, metadata) if each is not None]
    images = [ref.image for ref in (*objects.fields, *everything.refs)]
    known, notes = attributes(everything.refs, images, rows, tables)
    notes = [*_unlisted_notes(everything.refs, objects.listed, labelling), *notes]
    if group:
        groups = column(known, group)
        if len(lost := np.flatnonzero((groups == "") & (labelling.given != UNLABELLED))):
            names = some_of(everything.refs[position] for position in lost)
            raise PicksortError(f"These labelled images have no value for the group '{group}': {names}.")
        labelling = replace(labelling, groups=pd.factorize(groups)[0])
    return replace(everything, labelling=labelling, attributes=known).noting(notes)


def _unlisted_notes(refs: list[Ref], listed: int, labelling: Labelling) -> Iterator[str]:
    for rows, what, effect in (
        (labelling.classes != UNLABELLED, "labels", "teach the sorter but are not counted"),
        (labelling.audit, "audit rows", "test the sorter but correct no count"),
    ):
        if len(outside := listed + np.flatnonzero(rows[listed:])):
            yield (
                f"{len(outside):,} of the {rows.sum():,} {what} are on none of the objects to sort, so they "
                f"{effect}: {some_of(refs[at] for at in outside)}."
            )


def _objects(images: ImageSet, refs: list[Ref], box: float | None = None) -> Objects:
    """Objects of these images, with no labels yet."""
    unlabelled, nothing = Labelling.of(len(refs)), pd.DataFrame(index=range(len(refs)))
    own: dict[str, Any] = vars(images) | {"refs": refs, "fields": images.refs if box else (), "box": box}
    return Objects(**own, listed=len(refs), labelling=unlabelled, attributes=nothing)


def _side(size: Size, pixel_size: float | None, name: str) -> float:
    return float(max(1, round(to_pixels(size, pixel_size, name))))


def _box_of_each(images: ImageSet, names: pd.Series, box: Size) -> pd.Series | float:
    """A box in Å follows each image's own pixel size. An unreadable image, which is skipped later, gets any."""
    if not in_angstroms(box):
        return _side(box, None, "box")
    used = set(names)
    refs = list({ref.image: ref for ref in images.refs if ref.image in used}.values())
    sizes = Runner(images).run(lambda _, image: image.pixel_size, "Reading images", refs)
    sides = names.map({ref.image: _side(box, size, "box") for ref, size in sizes})
    return sides.fillna(sides.median())


def _boxes(images: ImageSet, picks: pd.DataFrame, box: Size | None, usual_box: float | None) -> Objects:
    notes, wanted = mismatch_notes(picks["image"], images.names, "the picks"), without_junk(picks)
    if junk := len(picks) - len(wanted):
        notes.append(f"Left out {junk:,} of the {len(picks):,} picks, which are labelled junk.")
    ours = wanted[wanted["image"].isin(images.names)]
    if ours.empty:
        why = "".join(f" {note}" for note in notes)
        raise PicksortError(f"There are no picks in these images, so there is nothing to sort.{why}")
    if box is not None:
        ours = ours.assign(box=_box_of_each(images, ours["image"], box))
    elif "box" not in ours or ours["box"].isna().any():
        if usual_box is None and "diameter" in ours:  # Objects from masks or outlines know their size.
            usual_box = float(np.ceil(2 * pd.to_numeric(ours["diameter"], errors="coerce").median()))
        if usual_box is None or not usual_box > 0:
            raise PicksortError(
                "Picks need `box`, the side of the square to cut out: about twice an object's width."
            )
        ours = ours.assign(box=usual_box)
    planes = ours.groupby(
        [name for name in ("image", *PLANE_COLUMNS) if name in ours], sort=False, dropna=False
    )
    by_field = ours.iloc[np.argsort(planes.ngroup().to_numpy(), kind="stable")]
    refs = list(dict.fromkeys(table_to_refs(by_field)))
    if twice := len(ours) - len(refs):
        notes.append(f"Left out {twice:,} of the {len(picks):,} picks, which repeat others.")
    return _objects(images, refs, float(ours["box"].median())).noting(notes)


def _windows(images: ImageSet, window: Size, stride: Size | None) -> Objects:
    runner, refs = Runner(images), list[Ref]()
    found = runner.run(lambda _, image: (image.pixels.shape[1:], image.pixel_size), "Reading images")
    for ref, (shape, pixel_size) in found:
        side = _side(window, pixel_size, "window")
        step = max(1, side // 2) if stride is None else _side(stride, pixel_size, "stride")
        ys, xs = (_window_centres(length, side, step) for length in shape)
        if len(refs) + len(ys) * len(xs) > _MOST_WINDOWS:
            raise PicksortError(f"That would be over {_MOST_WINDOWS:,} windows. Raise `window` or `stride`.")
        refs += [replace(ref, x=x, y=y, box=side) for y in ys for x in xs]
    # An unreadable image keeps one window, so that it is named along with any others that fail later.
    refs += [replace(bad.ref, x=0.0, y=0.0, box=side) for bad in runner.skipped]
    return _objects(images, refs, float(np.median([ref.box or side for ref in refs])))


def _window_centres(length: int, side: float, step: float) -> list[float]:
    """Windows a step apart, and a last one flush with the edge if those leave a strip uncovered."""
    starts = (
        [*np.arange(0, length - side, step).tolist(), length - side]
        if length > side
        else [(length - side) // 2]
    )
    return [start + (side - 1) / 2 for start in starts]
