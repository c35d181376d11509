"""What the examples and the ground under them look like, and the mask of whatever is unlike them.

Roughness is always taken against an image's own ordinary ground, so dose, gain and file type do not matter.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from picksort.picking.methods.roughness import Roughness, padding, spread_over
from picksort.picking.methods.steps import LEAST_EDGE, Steps

# In deviations of the examples' roughness.
_DOUBTED, _FOREIGN = 2.0, 3.0
_PRIOR_EXAMPLES = 3
"""The ground's own unevenness counts as this many examples, so that a few alike do not set narrow limits."""
_LEAST_AREA = 3.0
"""Of rough or flat ground that is masked, in squared diameters. Anything smaller may be a particle."""
_LEAST_BLANK = 12.0
"""Of a featureless region among cells. Anything smaller may be a large cell."""
_PROMINENT = 5.0
"""In deviations of the image's own roughness."""
_LEAST_HOLE, _NEARLY_ALL = 0.1, 0.95
"""Shares of an image."""
_CLEARLY_NEARER = 0.1
"""In the logarithm of the ratios between bands."""


@dataclass(frozen=True)
class GroundSample:
    """What one image shows of its examples and their ground."""

    roughness: np.ndarray
    """``(n, 3)``: each example's, above the image's ordinary ground."""
    edges: np.ndarray
    """``(n,)``: the steepness of each example's own edge."""
    clicked_steps: list[float]
    """The steps of the regions that hold an example."""
    unevenness: np.ndarray
    spectrum: np.ndarray

    @staticmethod
    def of(roughness: Roughness, examples_yx: np.ndarray) -> "GroundSample":
        """Measure an image at its examples' working positions."""
        coarse = roughness.halved()
        common, smooth, _ = _kinds_of_ground(coarse)
        at_examples = roughness.at(roughness.bands, examples_yx).T
        # Particles only add roughness. If the examples have less than the common ground, that is not theirs.
        smoother = (_usual(coarse, common) - np.median(at_examples, axis=0)) / roughness.unevenness()
        ordinary = smooth if smoother.max() > _FOREIGN else common
        usual, steps = _usual(coarse, ordinary), Steps.of(coarse, ordinary)
        # A step that is too weak to be masked in this image may be masked in another.
        clicked = [
            step
            for region, step in steps.regions(0.8 * LEAST_EDGE)
            if region.mean() < (1 - _LEAST_HOLE if step < 0 else 0.5)
            and coarse.at(region & (steps.steepness < abs(step)), examples_yx).any()
        ]
        return GroundSample(
            at_examples - usual,
            coarse.at(steps.steepest(), examples_yx),
            clicked,
            roughness.unevenness(),
            np.diff(usual),
        )


@dataclass(frozen=True)
class Judged:
    """One image's ground, on the cells of its roughness."""

    foreign: np.ndarray
    """The mask of the regions that are unlike the examples' ground."""
    excess: np.ndarray
    """How much rougher than the examples each place is, in their deviations, beyond what is usual among them."""
    prominent: np.ndarray
    """The mask of places with more coarse detail than noise ever has."""
    difference: float
    """How far the ratios between its ordinary ground's bands lie outside those in training, in the logarithm."""


@dataclass(frozen=True)
class Ground:
    """The limits within which a place is like those where the examples lie. Lists have a value for each band."""

    mean: list[float]
    spread: list[float]
    """These two are of the examples' roughness."""
    unevenness: list[float]
    spectrum: list[float]
    """These two are of the training images' ordinary ground."""
    variety: float
    """The furthest that one of their spectra is from that one."""
    doubted: float
    foreign: float
    """In deviations: the roughness at which a pick's score begins to fall, and at which a region is masked."""
    least_edge: float
    clicked_steps: list[float]
    """A region is spared if its step is between these two, like one that was clicked behind."""
    cells: bool
    """Cells differ too much to be judged by roughness, and their ground is often flat."""
    bright: bool
    drawings: bool
    """Whether burnt-in text and bars are painted over first. In a micrograph, their roughness masks them."""
    peak: float = 0.0
    grain: float = 0.0
    """These two are the examples' usual brightness and the greatest noise, in the normalised training images."""
    masks: bool = True
    """If not, nothing is foreign and nothing is too rough."""

    @staticmethod
    def learn(
        samples: list[GroundSample], cells: bool, bright: bool, drawings: bool, clicked: bool
    ) -> "Ground":
        """Limits that spare every example that was ``clicked``; or else, of mere finds, the usual ones."""
        examples = np.concatenate([sample.roughness for sample in samples])
        unevenness = np.median([sample.unevenness for sample in samples], axis=0)
        if clicked:
            mean, variance = examples.mean(axis=0), examples.var(axis=0)
        else:  # Contamination adds only rough finds, so the smoother half gives the spread.
            low, mean = np.percentile(examples, [16, 50], axis=0)
            variance = (mean - low) ** 2
        weight = len(examples) / (len(examples) + _PRIOR_EXAMPLES) if clicked else 0.5
        spread = np.sqrt(weight * variance + (1 - weight) * unevenness**2)
        deviations = ((examples - mean) / spread).max(axis=1) if clicked else np.zeros(1)
        steps = [0.0, *(step for sample in samples if clicked for step in sample.clicked_steps)]
        edge = float(np.median(np.concatenate([sample.edges for sample in samples])))
        spectra = np.array([sample.spectrum for sample in samples])
        return Ground(
            mean=mean.tolist(),
            spread=spread.tolist(),
            unevenness=unevenness.tolist(),
            spectrum=np.median(spectra, axis=0).tolist(),
            variety=float(np.linalg.norm(spectra - np.median(spectra, axis=0), axis=1).max()),
            doubted=max(_DOUBTED, float(np.quantile(deviations, 0.95))),
            foreign=max(_FOREIGN, float(deviations.max()) + 1),
            least_edge=max(LEAST_EDGE, 1.5 * edge),
            clicked_steps=[3 * min(steps), 3 * max(steps)],
            cells=cells,
            bright=bright,
            drawings=drawings,
        )

    def judge(self, roughness: Roughness) -> Judged:
        """Find what is unlike the examples in an image."""
        coarse = roughness.halved()
        ordinary = self._ordinary(coarse)
        usual, unevenness = _usual(coarse, ordinary)[:, None, None], roughness.unevenness()
        above, difference = roughness.bands - usual, self._difference(usual.ravel()) - self.variety
        prominent = above[-1] > _PROMINENT * unevenness[-1]
        if not self.masks:
            return Judged(
                np.zeros_like(prominent), np.full_like(roughness.level, -np.inf), prominent, difference
            )
        foreign = spread_over(
            self._set_apart(Steps.of(coarse, ordinary), coarse.bands - usual), 2, above.shape
        )
        if self.cells:
            return Judged(
                foreign | padding(roughness.flat),
                np.full_like(roughness.level, -np.inf),
                prominent,
                difference,
            )
        # Where the particles are clearer than in training, so is the whole image less even.
        clearer = np.maximum(unevenness / self.unevenness, 1)[:, None, None]
        mean, spread = (np.array(values)[:, None, None] for values in (self.mean, self.spread))
        deviations = ((above / clearer - mean) / spread).max(axis=0).astype(np.float32)
        least_area = _LEAST_AREA * roughness.diameter**2
        rough = _large_parts(deviations > self.foreign + 0.5, deviations > self.foreign + 2, least_area)
        if (foreign | rough).mean() > _NEARLY_ALL:  # The two rules took opposite sides of an edge.
            foreign[:] = False
        foreign = foreign | rough | _large_parts(roughness.flat, roughness.flat, least_area)
        return Judged(foreign, deviations - self.doubted, prominent, difference)

    def _difference(self, bands: np.ndarray) -> float:
        return float(np.linalg.norm(np.diff(bands) - self.spectrum))

    def _ordinary(self, roughness: Roughness) -> np.ndarray:
        """The image's commonest ground, unless a quite different kind is clearly more like the training images'."""
        kinds = _kinds_of_ground(roughness)
        if self.cells:
            return kinds[0]
        common, *others = (_usual(roughness, kind) for kind in kinds)
        differences = [self._difference(common) - _CLEARLY_NEARER] + [
            self._difference(bands) if (np.abs(bands - common) / self.spread).max() > _FOREIGN else np.inf
            for bands in others
        ]
        return kinds[int(np.argmin(differences))]

    def _set_apart(self, steps: Steps, above: np.ndarray) -> np.ndarray:
        """The regions behind a step, with their edges. ``above`` is the roughness above the ordinary ground's."""
        mask = np.zeros(steps.level.shape, dtype=bool)
        for region, step in steps.regions(self.least_edge):
            if (region & ~mask).sum() > 0.05 * region.sum() and self._is_foreign(region, step, steps, above):
                mask |= region
        if not mask.any():
            return mask
        # Shading may hide part of a region from every threshold, but its edge leads round the rest.
        edges, reach = steps.edges(self.least_edge), round(steps.roughness.diameter)
        mask |= ndimage.binary_propagation(edges & ndimage.maximum_filter(mask, 2 * reach + 1), mask=edges)
        mask = ndimage.minimum_filter(ndimage.maximum_filter(mask, reach | 1), reach | 1)
        pockets, _ = ndimage.label(~mask & ~steps.roughness.flat)
        areas, sums = (np.bincount(pockets.ravel(), weights) for weights in (None, steps.level.ravel()))
        enclosed = (areas < mask.sum()) & (np.abs(sums) > LEAST_EDGE * areas)
        return mask | (enclosed[pockets] & (pockets > 0) & (not self.cells))

    def _is_foreign(self, region: np.ndarray, step: float, steps: Steps, above: np.ndarray) -> bool:
        if self.clicked_steps[0] < step < self.clicked_steps[1]:
            return False
        inside, outside = (np.median(above[:, where][:, ::3], axis=1) for where in (region, ~region))
        off = np.abs(inside - self.mean)
        if np.linalg.norm(off) < np.linalg.norm(self.mean) * 0.7 and (off / self.spread).max() < _FOREIGN:
            return False  # It is a crowd of objects.
        if self.cells:
            blank = region.sum() > _LEAST_BLANK * steps.roughness.diameter**2 and inside[1] < self.mean[1] / 2
            return bool(blank and region.mean() < 0.5 and (step > 0) == self.bright)
        # Of an edge's two sides the smaller is foreign, unless only that one has the ordinary ground's roughness.
        stranger = (np.abs(inside) / self.spread).max() - (np.abs(outside) / self.spread).max()
        # A large bright side may well be the hole, in an image that is mostly film.
        is_minor = region.mean() < (0.5 if step < 0 else _LEAST_HOLE)
        return bool(stranger > (-_FOREIGN if is_minor else _FOREIGN))


def _kinds_of_ground(roughness: Roughness) -> list[np.ndarray]:
    """Masks of an image's middling, smoothest and roughest ground. Flat places are none, unless nearly all are."""
    imaged = ~roughness.flat if roughness.flat.mean() < 0.99 else np.ones_like(roughness.flat)
    overall = roughness.smoothed(roughness.bands.sum(axis=0, keepdims=True))[0]
    limits = np.quantile(overall[imaged], [(0.25, 0.75), (0.03, 0.25), (0.75, 0.97)], method="nearest")
    return [imaged & (overall >= low) & (overall <= high) for low, high in limits]


def _usual(roughness: Roughness, where: np.ndarray) -> np.ndarray:
    return np.median(roughness.bands[:, where], axis=1)


def _large_parts(mask: np.ndarray, core: np.ndarray, least_area: float) -> np.ndarray:
    """A mask's connected parts of this many cells, a third of them in ``core``, with their small holes."""
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    areas, cores = (np.bincount(labels[where], minlength=count + 1) for where in (mask, core))
    large = ((areas >= least_area) & (cores >= areas / 3))[labels]
    if not large.any():
        return large
    holes, _ = ndimage.label(~large)
    return large | (np.bincount(holes.ravel()) < least_area)[holes]
