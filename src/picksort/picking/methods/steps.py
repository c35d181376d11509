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
_LEVELS = np.linspace(0.05, 0.95, 7)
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
        # Beside a strong edge, its blur would pass for a slope the other way.
        steepness = np.minimum(steepness, np.hypot(*slopes))
        level = (level - np.median(level[ordinary])) / (usual * roughness.diameter)
        return Steps(roughness, level, steepness / usual)

    def steepest(self) -> np.ndarray:
        """The greatest steepness within about a particle's radius of each place."""
        return ndimage.maximum_filter(self.steepness, 2 * round(0.7 * self.roughness.diameter) + 1)

    def edges(self, least_edge: float) -> np.ndarray:
        """The mask of the crests of the long edges that are at least so steep."""
        steep = (self.steepness > least_edge) & ~self.roughness.flat
        labels, _ = ndimage.label(steep)
        long = (np.bincount(labels.ravel()) >= _LEAST_AREA * self.roughness.diameter**2 / 3)[labels]
        return steep & long & (self.steepness > _CREST * self.steepest())

    def regions(self, least_edge: float) -> Iterator[tuple[np.ndarray, float]]:
        """The large regions whose outlines lie on edges. Both sides of an edge are given, many times.

        Each has its mask and its step: the steepness of its outline, which is negative for a darker region.
        """
        imaged, least_area = ~self.roughness.flat, _LEAST_AREA * self.roughness.diameter**2
        edges = self.edges(least_edge)
        if not edges.any():
            return
        yield from self._fenced(edges, least_area)
        usual = np.quantile(self.level[edges], _LEVELS)
        for level in (*usual, *np.interp(_LEVELS[1:-1], [0, 1], usual[[0, -1]])):
            darker = self.level < level
            for side, sign in ((darker, -1), (~darker, 1)):
                labels, count = ndimage.label(side & imaged)
                outline = side & _touching(~side & imaged)
                area, length, on_edge = (
                    np.bincount(labels[where], minlength=count + 1)[1:]
                    for where in (side, outline, outline & edges)
                )
                for index in np.flatnonzero((area >= least_area) & (on_edge > _ON_EDGE * length)):
                    region = labels == index + 1
                    yield region, sign * float(np.median(self.steepness[region & outline]))

    def _fenced(self, edges: np.ndarray, least_area: float) -> Iterator[tuple[np.ndarray, float]]:
        """The regions that unbroken edges cut off. Under strong shading, no one brightness follows those."""
        labels, _ = ndimage.label(~edges & ~self.roughness.flat)
        large = np.flatnonzero(np.bincount(labels.ravel())[1:] >= least_area) + 1
        for label in large if len(large) > 1 else []:
            region = labels == label
            outline = edges & _touching(region)
            beside = ndimage.maximum_filter(outline, 2 * round(2 * self.roughness.diameter) + 1)
            others = beside & np.isin(labels, large) & ~region
            if others.any():
                jump = self.level[beside & region].mean() - self.level[others].mean()
                steepness = float(np.median(self.steepest()[outline]))
                # A ridge, such as a fold or a fringe, has the same brightness on both sides.
                if abs(jump) > steepness:
                    yield region, float(np.sign(jump)) * steepness


def _touching(mask: np.ndarray) -> np.ndarray:
    padded = np.pad(mask, 1)
    return padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]
