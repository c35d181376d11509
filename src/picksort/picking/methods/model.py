"""A trained picker with all that it needs to turn an image into scored picks."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch

from picksort.imaging.resample import from_shrunk
from picksort.picking.methods.calibration import Calibration
from picksort.picking.methods.catalogue import picker_class
from picksort.picking.methods.doubt import CLEAR, LEVELS, NOISE_AT_MOST, Reliability, counts, significance
from picksort.picking.methods.ground import Ground
from picksort.picking.methods.margin import edge_distance, fade
from picksort.picking.methods.picker import Contrast, Picker
from picksort.picking.methods.preparation import Prepared, repaired, with_channels, working_image
from picksort.picking.methods.roughness import spread_over
from picksort.picking.methods.scan import TILE, lowered, map_peaks, score_image

WEAKEST = 0.002
"""Peaks that would score less than this, even far from the edge, are never reported."""
_LUMP = 4.0
"""A spot of any size is masked when it is this many deviations too rough."""
_USUAL_EXCESS = -1.2
"""The median excess of picks that are like the examples."""
_ABOVE_NOISE = 0.75
"""In widths of the calibration: how far a pick in an image of noise must rise above its negative's best peak."""
_LEADING = 10
"""So many peaks above the negative's best are no noise: chance gives that once in a thousand images."""
_NOISY = 3
"""If the negative gives this many picks, the image's own best peak is no less likely to be noise."""
_NOTHING = 0.1
"""The factor on all scores of a model that learnt nothing but noise."""
_UNLIKE = 0.5
"""The difference of ground at which an image is flagged: a band 1.6 times as strong against the next."""
_PARTS = {"calibration": Calibration, "ground": Ground, "reliability": Reliability}


@dataclass(frozen=True)
class Scan:
    """One image as a model saw it."""

    image: torch.Tensor
    """The working image."""
    raw: torch.Tensor
    """The picker's own map of it."""
    xy: np.ndarray
    """``(n, 2)`` picks in the input's pixels, best first, weak ones included."""
    scores: np.ndarray
    mask: np.ndarray
    """``(h, w)``, on the working image: the ground that is unlike the examples', where nothing is picked."""
    hidden: np.ndarray
    """``(n, 3)``: the ``x``, ``y`` and score of the picks that the mask hides."""
    is_noise: bool = False
    """Whether its peaks, but for any plain objects, are no more than noise gives."""
    is_unlike: bool = False
    """Whether its texture differs much from the training images'."""


@dataclass(frozen=True)
class PickingModel:
    """What ``pick`` learns, saves and applies."""

    method: str
    picker: Picker
    diameter: float
    """In the pixels of the images to pick. Replace it to apply the model at another pixel size."""
    channels: int
    contrast: Contrast
    calibration: Calibration
    margin: float
    """In diameters."""
    spacing: float
    """The least distance between picks, in diameters."""
    threshold: float = 0.5
    pixel_size: float | None = None
    """That of the images it learnt from, in Å, where known."""
    phase_flipped: bool = False
    """Whether those images were phase-flipped."""
    ground: Ground | None = None
    reliability: Reliability | None = None
    """Models of release 0.1.0 lack these two, so they mask nothing and doubt nothing."""

    @property
    def factor(self) -> float:
        """Input pixels for each working pixel."""
        return self.diameter / self.picker.diameter

    def scan(self, pixels: np.ndarray) -> Scan:
        """Find and score the particles of a ``(c, h, w)`` image."""
        prepared = None
        if self.ground is not None:
            shrunk = repaired(pixels, self.diameter, self.picker.diameter, self.ground.drawings)
            prepared = Prepared.of(self.picker, shrunk, self.ground)
        image = prepared.image if prepared else working_image(self.picker, pixels, self.diameter)
        image = with_channels(image, self.channels)
        raw = score_image(self.picker, image)
        positions, heights = map_peaks(self.picker, raw, self.spacing, self.calibration.height(WEAKEST))
        if prepared is None:
            picks = self._picks(positions, heights, pixels.shape)
            return Scan(image, raw, picks[:, :2], picks[:, 2], np.zeros(image.shape[1:], bool), picks[:0])

        at, judged = prepared.roughness.at, prepared.judged
        excess = judged.excess - self._allowance(prepared, positions, heights)
        mask = judged.foreign | (excess > _LUMP)
        masked = at(mask, positions)
        hidden = self._picks(positions[masked], heights[masked], pixels.shape)
        positions, heights = positions[~masked], heights[~masked]
        drop = self._drop_for_noise(image, prepared, mask, positions, heights)
        heights = lowered(heights, at(excess, positions), raw) - drop * ~at(judged.prominent, positions)
        picks = self._picks(positions, heights, pixels.shape)
        mask = spread_over(mask, prepared.roughness.cell, image.shape)
        return Scan(
            image, raw, picks[:, :2], picks[:, 2], mask, hidden, drop > 0, judged.difference > _UNLIKE
        )

    def _allowance(self, prepared: Prepared, positions: np.ndarray, heights: np.ndarray) -> float:
        """How much rougher than the examples this image's particles are as a whole, as at a higher defocus."""
        assert self.reliability is not None
        at, judged = prepared.roughness.at, prepared.judged
        chosen = positions[(heights > self.calibration.centre) & ~at(judged.foreign, positions)]
        # A few lumps on empty ice must not pass for the image's particles.
        usual = np.full(int(self.reliability.usual_picks(self._area(prepared.image)) / 5) + 1, _USUAL_EXCESS)
        return 1.5 * max(float(np.median(np.append(at(judged.excess, chosen), usual))) - _USUAL_EXCESS, 0)

    def _area(self, image: torch.Tensor) -> float:
        return image[0].numel() / self.picker.diameter**2

    def _drop_for_noise(
        self,
        image: torch.Tensor,
        prepared: Prepared,
        mask: np.ndarray,
        positions: np.ndarray,
        heights: np.ndarray,
    ) -> float:
        """By how much to lower the peaks of an image that its negative matches; 0 for any other.

        Most images are settled by one tile.
        """
        assert self.reliability is not None and self.ground is not None
        scores, shape = self.calibration.score(heights), np.array(image.shape[1:])
        if self.ground.cells:
            limit = NOISE_AT_MOST if prepared.roughness.is_mostly_noise() else 0
        else:
            limit = self.reliability.noise_limit(counts(scores), self._area(image))
        if not limit or scores.max(initial=0) < LEVELS[0]:
            return 0.0
        if shape.max() > TILE:
            start = np.maximum(shape - TILE, 0) // 2
            places, null = self._negative_peaks(image[:, start[0] :, start[1] :][:, :TILE, :TILE])
            # The tile's own edges make peaks.
            low, high = start + self.picker.diameter, start + np.minimum(shape, TILE) - self.picker.diameter
            own, other = (((at > low) & (at < high)).all(axis=1) for at in (positions, places + start))
            other &= ~prepared.roughness.at(mask, places + start)
            if significance(counts(scores[own]), counts(self.calibration.score(null[other]))) > CLEAR:
                return 0.0
        places, null = self._negative_peaks(image)
        shown = ~prepared.roughness.at(mask, places)
        if significance(counts(scores), counts(self.calibration.score(null[shown]))) > limit:
            return 0.0
        # The fringes of very clear particles fill the negative with picks, but with weaker ones.
        if (heights > null[shown].max(initial=-np.inf)).sum() >= _LEADING:
            return 0.0
        is_plain = prepared.judged.prominent
        null = null[shown & ~prepared.roughness.at(is_plain, places)]
        best = null.max(initial=-np.inf)
        if (null > self.calibration.centre).sum() >= _NOISY:
            best = heights[~prepared.roughness.at(is_plain, positions)].max(initial=best)
        elif self.ground.cells:  # A small field with a faint cell or two is no different from its negative.
            return 0.0
        return max(best + _ABOVE_NOISE * self.calibration.width - self.calibration.centre, 0.0)

    def _negative_peaks(self, image: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
        raw = score_image(self.picker, -image)
        return map_peaks(self.picker, raw, self.spacing, self.calibration.height(WEAKEST))

    def _picks(self, positions: np.ndarray, heights: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """``(n, 3)``: the ``x``, ``y`` and score of peaks at working positions, best first."""
        positions = from_shrunk(positions, self.factor).clip(0, np.array(shape[1:]) - 1)
        scores = self._scores(heights, positions, shape)
        order = np.argsort(-scores, kind="stable")
        return np.column_stack([positions[order, ::-1].round(2), scores[order].round(6)])

    def confidence(self, scan: Scan, shape: tuple[int, ...]) -> np.ndarray:
        """The picker's score, 0 to 1, at each pixel of ``scan.raw``, for an input of this ``(..., h, w)`` shape."""
        stride = self.picker.stride
        grid = np.moveaxis(np.indices(tuple(scan.raw.shape), dtype=np.float32), 0, -1) * stride
        scores = self._scores(scan.raw.numpy(), from_shrunk(grid, self.factor), shape)
        return (scores * ~scan.mask[::stride, ::stride]).astype(np.float32)

    def _scores(self, heights: np.ndarray, positions_yx: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        distance = edge_distance(positions_yx, shape) / self.diameter
        trust = _NOTHING if self.reliability and not self.reliability.stands_out else 1
        return trust * self.calibration.score(heights) * fade(distance, self.margin)

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The model as JSON settings and arrays."""
        settings = {name: value for name, value in vars(self).items() if name != "picker"}
        parts = {name: asdict(settings[name]) for name in _PARTS if settings[name] is not None}
        return settings | parts | {"working_diameter": self.picker.diameter}, self.picker.state()

    @staticmethod
    def from_arrays(
        settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray], device: torch.device
    ) -> "PickingModel":
        """The inverse of ``to_arrays``."""
        rest = dict(settings)
        picker = picker_class(rest["method"]).from_state(arrays, float(rest.pop("working_diameter")), device)
        if "ground" not in rest and rest.get("pixel_size") == 1:
            rest["pixel_size"] = (
                None  # Release 0.1.0 kept a header's 1 Å, which programs write for "unknown".
            )
        parts = {name: kind(**rest[name]) for name, kind in _PARTS.items() if rest.get(name) is not None}
        return PickingModel(picker=picker, **rest | parts)
