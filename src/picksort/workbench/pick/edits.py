"""The user's actions in picking: marking, deleting, painting, and the settings."""

from contextlib import AbstractContextManager

import numpy as np

from picksort.core.errors import PicksortError
from picksort.core.sizes import Size, in_angstroms, to_pixels
from picksort.workbench.images.viewer import View, Viewing
from picksort.workbench.pick.marks import Label, place_key, places
from picksort.workbench.pick.picks import STEPS, Picking
from picksort.workbench.store.facts import Changes, Kind, setting

_SMALLEST, _LARGEST = 4, 20_000
_SAME_PLACE = 0.3
"""In diameters: a new mark this near an old one replaces it."""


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
            keys = list(self._facts.on_image("mark", image))
            close = np.hypot(*(places(keys) - (x, y)).T) < _SAME_PLACE * self._picking.reach
            changes: Changes = {("mark", image, keys[index]): None for index in np.flatnonzero(close)}
            title = "Mark junk" if label == "junk" else "Mark an example"
            self._facts.act(title, {**changes, ("mark", image, place_key(x, y)): label})

    def delete(self, image: int, x: float, y: float, radius: float) -> None:
        """Delete the mark or the pick nearest to a place, if one is within ``radius``."""
        with self._on(image):
            marks = self._picking.marking(image).marks
            keys = [key for key, label in marks.items() if label != "removed"]
            candidates = np.concatenate([places(keys), self._shown(image)])
            distances = np.hypot(*(candidates - (x, y)).T)
            if not (distances <= radius).any():
                return
            nearest = int(distances.argmin())
            key = keys[nearest] if nearest < len(keys) else place_key(*candidates[nearest])
            # A deleted example leaves a trace, or the pick that it replaced would show in its place.
            forget = marks.get(key) == "junk" or not self._picking.run
            title = "Delete a mark" if nearest < len(keys) else "Delete a pick"
            self._facts.act(title, {("mark", image, key): None if forget else "removed"})

    def accept(self, image: int) -> None:
        """Turn the picks that are shown into examples."""
        with self._on(image):
            changes: Changes = {("mark", image, place_key(x, y)): "example" for x, y in self._shown(image)}
            self._facts.act("Accept picks as examples", changes)

    def paint(self, image: int, points: list[tuple[float, float]], radius: float, erase: bool) -> None:
        """Leave out all within ``radius`` of a path, or let it back in."""
        with self._on(image):
            key = f"{int(max(self._facts.on_image('stroke', image), default=0)) + 1:06}"
            stroke = {"points": np.round(points, 1).tolist(), "radius": radius, "erase": erase}
            self._facts.act("Erase paint" if erase else "Paint an area", {("stroke", image, key): stroke})

    def set_complete(self, image: int, complete: bool) -> None:
        """Say whether every particle of an image is marked."""
        title = "Mark as fully annotated" if complete else "Unmark as fully annotated"
        with self._on(image):
            self._facts.act(title, {("complete", image, ""): complete or None})

    def clear(self, image: int) -> None:
        """Remove all marks and paint from an image."""
        with self._on(image):
            kinds: tuple[Kind, ...] = ("mark", "stroke", "complete")
            keys = [(kind, image, key) for kind in kinds for key in self._facts.on_image(kind, image)]
            self._facts.act("Clear an image", dict.fromkeys(keys))

    def set_diameter(self, size: Size | None) -> None:
        """Set the particles' width, in pixels or as ``"180A"``. With None, training estimates it."""
        diameter = angstroms = None
        if size is not None:
            first = next(iter(self._picking.library.entries), 0)
            needs_scale = in_angstroms(size) and first
            scale = self._viewing.describe(first, View())["pixel_size"] if needs_scale else None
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

    def _shown(self, image: int) -> np.ndarray:
        picks = self._picking.marking(image).standing(self._picking.raw(image), self._picking.reach)
        return picks[picks[:, 2] >= self._picking.threshold, :2]
