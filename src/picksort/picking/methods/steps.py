"""Regions that a sharp step of brightness sets apart: carbon beside a hole, a grid bar, the edge of the beam.

Shading can change brightness by more than carbon does, but it has no edge.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from picksort.picking.methods.roughness import Roughness

LEAST_EDGE = 3.0
"""An edge is this many times as steep as the usual slope. Noise is, in one place of 500."""
# Lengths are in diameters, and areas in their squares.
_EDGE_WIDTH, _SHADING_WIDTH, _LEAST_AREA = 0.6, 2.5, 5.0
_LEVELS = np.linspace(0.05, 0.95, 9)
_CREST = 0.55
"""An edge lies where the slope is this share of the steepest nearby, so all edges are equally wide."""
_ON_EDGE = 0.65
"""The share of a region's outline that must lie on an edge."""


@dataclass(frozen=True)
class Steps:
    """An image's smoothed brightness and its edges, on the cells of its roughness."""

    roughness: Roughness
    level: np.ndarray
    """Less that of the ordinary ground, and in units of the usual slope over a diameter."""
    steepness: np.ndarray
    """The slope that shading does not explain, against the usual one."""

    @staticmethod
    def of(roughness: Roughness, ordinary: np.ndarray) -> "Steps":
        """Measure an image, given a mask of some of its ``ordinary`` ground."""
        imaged = ~roughness.flat
        total, weight = roughness.smoothed(np.stack([roughness.level * imaged, imaged]), _EDGE_WIDTH)
        level = total / np.maximum(weight, 1e-3)
        slopes = np.stack(
            [ndimage.correlate1d(level, [-0.5, 0, 0.5], axis, mode="nearest") for axis in (0, 1)]
        )
        steepness = np.hypot(*(slopes - roughness.smoothed(slopes, _SHADING_WIDTH)))
        usual = max(float(np.median(steepness[ordinary])), 1e-6)
        level = (level - np.median(level[ordinary])) / (usual * roughness.diameter)
        return Steps(roughness, level, steepness / usual)

    def steepest(self) -> np.ndarray:
        """The greatest steepness within about a particle's radius of each place."""
        return ndimage.maximum_filter(self.steepness, 2 * round(0.7 * self.roughness.diameter) + 1)

    def regions(self, least_edge: float) -> Iterator[np.ndarray]:
        """Masks of the large regions whose outlines lie on edges. Both sides of an edge are given, many times."""
        imaged, least_area = ~self.roughness.flat, _LEAST_AREA * self.roughness.diameter**2
        edges = (self.steepness > least_edge) & imaged
        labels, _ = ndimage.label(edges)
        edges &= (np.bincount(labels.ravel()) >= least_area / 3)[labels]
        edges &= self.steepness > _CREST * self.steepest()
        if not edges.any():
            return
        for level in np.quantile(self.level[edges], _LEVELS):
            darker = self.level < level
            for side in (darker, ~darker):
                labels, count = ndimage.label(side & imaged)
                outline = side & _touching(~side & imaged)
                area, length, on_edge = (
                    np.bincount(labels[where], minlength=count + 1)[1:]
                    for where in (side, outline, outline & edges)
                )
                for index in np.flatnonzero((area >= least_area) & (on_edge > _ON_EDGE * length)):
                    yield labels == index + 1


def _touching(mask: np.ndarray) -> np.ndarray:
    padded = np.pad(mask, 1)
    return padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]
