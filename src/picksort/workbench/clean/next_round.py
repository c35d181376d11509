"""What the next round of 2D classes will be made with, and from which picks."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from picksort.core.sizes import to_pixels
from picksort.core.wording import counted
from picksort.particles.methods.extraction import are_whole
from picksort.particles.sizes import WORKING_SIZE, box_for, class_count
from picksort.workbench.clean.ctfs import Fitting
from picksort.workbench.pick.picks import Picking
from picksort.workbench.store.facts import setting


class NextRound:
    """The setting ``next_round`` holds the ``count`` and the ``size`` that the user typed."""

    def __init__(self, picking: Picking, fitting: Fitting) -> None:
        self._picking, self._fitting, self._facts = picking, fitting, picking.store.facts

    def settings(self, given: Mapping[str, int | None] | None = None) -> dict[str, Any]:
        """The ``count`` of classes, None for the usual, and the particles' ``size``, which is at most their box.

        Each is as ``given``, or else as typed, or else as the present classes were asked for.
        """
        asked = self._facts.setting("clean", {}) | self._facts.setting("next_round", {}) | dict(given or {})
        size, diameter = asked.get("size") or WORKING_SIZE, self._picking.diameter
        return {"count": asked.get("count"), "size": min(size, box_for(diameter)) if diameter else size}

    def set(self, changes: Mapping[str, int | None]) -> str:
        """Save some of the settings. Gives a sentence if another size is in force than the one asked for."""
        title = "Set the particle size" if "size" in changes else "Set the number of classes"
        with self._facts.lock:
            self._facts.act(
                title, {setting("next_round"): self._facts.setting("next_round", {}) | dict(changes)}
            )
            size = self.settings()["size"]
        if (changes.get("size") or 0) > size:
            return f"The particle size is {size} px: that is the whole box, and particles are never enlarged."
        return ""

    def review(self) -> dict[str, Any]:
        """How many ``picks`` a first round would take, in how many classes by default, and what it would lack."""
        fitting, picking = self._fitting, self._picking
        unfitted = set(fitting.waiting() if fitting.is_ours else ()).difference(fitting.left_out())
        whole = list(self._whole_picks(sorted(unfitted.union(fitting.usable()))))
        counts = [int(own.sum()) for own in whole if own.any()]
        picks, how = sum(counts), "with" if fitting.run else "without"
        sentences = [f"{counted(picks, 'pick')} on {counted(len(counts), 'micrograph')}, {how} CTFs."]
        if cut := sum(map(len, whole)) - picks:
            sentences.append(f"The images' edges cut {cut:,} more.")
        if unfitted:
            sentences.append(
                f"The CTF of {counted(len(unfitted), 'micrograph')} is fitted first, and may fail."
            )
        if waiting := picking.waiting():
            sentences.append(f"The picker has yet to see {counted(len(waiting), 'more image')}.")
        if picks and not picking.diameter:
            sentences.append("Set the particles' diameter in Pick first.")
        return {"picks": picks, "usual_count": class_count(picks), "text": " ".join(sentences)}

    def _whole_picks(self, images: list[int]) -> Iterator[np.ndarray]:
        """For each readable image that has picks: whether ``extract`` would take each of them."""
        picking, size = self._picking, self._picking.size
        table, numbers = picking.table(images), {picking.library.entry(own).ref.image: own for own in images}
        centres_yx = table[["y", "x"]].to_numpy()
        for name, rows in table.groupby("image").indices.items():
            image = numbers[str(name)]
            if sides := picking.headers.size(image):
                pixel_size = picking.pixel_size(image)
                diameter = to_pixels(size, pixel_size) if size and pixel_size else picking.diameter
                yield are_whole(centres_yx[rows], sides[::-1], diameter or 0)
