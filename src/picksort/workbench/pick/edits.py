"""The user's actions in picking: marking, deleting, painting, and the settings."""

from contextlib import AbstractContextManager
from itertools import islice

import numpy as np

from picksort.core.errors import PicksortError
from picksort.core.sizes import Size, in_angstroms, to_pixels
from picksort.workbench.images.viewer import Viewing
from picksort.workbench.pick.marks import Label, painted, place_key, places
from picksort.workbench.pick.picks import STEPS, Picking
from picksort.workbench.store.facts import Changes, Key, Kind, setting

_SMALLEST, _LARGEST = 4, 20_000
_COMPARED = 200
"""So many images' headers are read, to see whether they share a pixel size."""


class Editing:
    """Each method is one step of the history. Places are ``x`` and ``y`` in the image's pixels."""

    def __init__(self, picking: Picking, viewing: Viewing) -> None:
        self._picking, self._viewing, self._facts = picking, viewing, picking.store.facts

    def mark(self, image: int, x: float, y: float, label: Label) -> None:
        """Mark an example or junk."""
        height, width = self._viewing.read(image)[0].pixels.shape[1:]
        if not (-0.5 <= x <= width - 0.5 and -0.5 <= y <= height - 0.5):
            raise PicksortError("That place is outside the image.")
        with self._on(image):
            marking, xy = self._picking.marking(image), np.array([[x, y]])
            if painted(xy, marking.strokes).any():
                raise PicksortError(
                    "That place is painted out, so a mark would not count. Erase the paint first."
                )
            changes: Changes = {("mark", image, key): None for key in marking.replaced_by(xy)}
            title = "Mark junk" if label == "junk" else "Mark an example"
            self._facts.act(title, {**changes, ("mark", image, place_key(x, y)): label})

    def delete(self, image: int, x: float, y: float, radius: float) -> None:
        """Delete the mark or the pick nearest to a place, if one is within ``radius``."""
        with self._on(image):
            marking = self._picking.marking(image)
            keys = marking.keys("example", "junk")
            candidates = np.concatenate([places(keys), self._picking.shown(image)[0]])
            distances = np.hypot(*(candidates - (x, y)).T)
            if not (distances <= radius).any():
                return
            nearest = int(distances.argmin())
            key = keys[nearest] if nearest < len(keys) else place_key(*candidates[nearest])
            # A deleted example leaves a trace, or the pick that it replaced would show in its place.
            forget = marking.marks.get(key) == "junk" or not self._picking.run
            title = "Delete a mark" if nearest < len(keys) else "Delete a pick"
            self._facts.act(title, {("mark", image, key): None if forget else "removed"})

    def restore(self, image: int) -> int:
        """Bring back an image's deleted picks. Gives how many of them reach the threshold."""
        with self._on(image):
            marks, deleted = self._picking.marking(image).marks, self._picking.shown(image)[1]
            changes: Changes = {
                ("mark", image, key): None for key, label in marks.items() if label == "removed"
            }
            self._facts.act("Restore deleted picks", changes)
        return len(deleted)

    def accept(self, image: int) -> int:
        """Turn the picks that are shown into examples. Gives how many."""
        with self._on(image):
            shown = self._picking.shown(image)[0]
            changes: Changes = {("mark", image, place_key(x, y)): "example" for x, y in shown}
            self._facts.act("Accept picks as examples", changes)
        return len(changes)

    def paint(self, image: int, points: list[tuple[float, float]], radius: float, erase: bool) -> None:
        """Leave out all within ``radius`` of a path; or let it back in, with the deleted picks shown there."""
        with self._on(image):
            key = f"{int(max(self._facts.on_image('stroke', image), default=0)) + 1:06}"
            stroke = {"points": np.round(points, 1).tolist(), "radius": radius, "erase": erase}
            changes: dict[Key, object] = {("stroke", image, key): stroke}
            if erase:
                deleted = self._picking.shown(image)[1]
                touched = deleted[painted(deleted, [stroke | {"erase": False}])]
                changes |= {
                    ("mark", image, own): None for own in self._picking.marking(image).deletions(touched)
                }
            self._facts.act("Erase paint" if erase else "Paint an area", changes)

    def set_complete(self, image: int, complete: bool) -> None:
        """Say whether every particle of an image is marked."""
        title = "Mark as fully annotated" if complete else "Unmark as fully annotated"
        with self._on(image):
            self._facts.act(title, {("complete", image, ""): complete or None})

    def clear(self, image: int) -> int:
        """Remove all marks and paint from an image. Gives how many examples and junk that were."""
        with self._on(image):
            marks = self._facts.on_image("mark", image).values()
            kinds: tuple[Kind, ...] = ("mark", "stroke", "complete")
            keys = [(kind, image, key) for kind in kinds for key in self._facts.on_image(kind, image)]
            self._facts.act("Clear an image", dict.fromkeys(keys))
        return sum(label != "removed" for label in marks)

    def set_diameter(self, size: Size | None, image: int | None = None) -> None:
        """Set the particles' width, in pixels or as ``"180A"``. With None, training estimates it.

        Pixels that were measured on an ``image`` become Å if the images differ in pixel size.
        """
        diameter = angstroms = None
        if size is not None:
            first = islice(self._picking.library.entries, _COMPARED)
            scales = [scale for scale in map(self._picking.pixel_size, first) if scale]
            own = self._picking.pixel_size(image) if image else None
            if own and set(scales) != {own}:
                size = f"{round(to_pixels(size, own) * own, 1)}A"
            scale = next(iter(scales), own)
            if in_angstroms(size) and not scale:
                raise PicksortError(
                    "The images do not record their pixel size, so give the diameter in pixels."
                )
            diameter = round(to_pixels(size, scale), 1)
            angstroms = to_pixels(size, 1.0) if in_angstroms(size) else None
            if not _SMALLEST <= diameter <= _LARGEST:
                raise PicksortError(f"The diameter must be from {_SMALLEST} to {_LARGEST:,} pixels.")
        self._facts.act("Set the diameter", {setting("diameter"): diameter, setting("angstroms"): angstroms})

    def set_margin(self, margin: float | None) -> None:
        """Set how near the edge, in diameters, the next picker's scores fade. With None, training infers it."""
        self._facts.act("Set the edge margin", {setting("margin"): margin})

    def set_threshold(self, threshold: float) -> None:
        """Set the least score of a pick that counts."""
        self._facts.act("Set the threshold", {setting("threshold"): round(threshold * STEPS) / STEPS})

    def _on(self, image: int) -> AbstractContextManager[object]:
        """Check that an image is there, and keep other tabs out while its facts are read and changed."""
        self._picking.library.entry(image)
        return self._facts.lock
