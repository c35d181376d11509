"""The windows around a place, and the histograms that describe it."""

from dataclasses import dataclass

import numpy as np
import torch

from picksort.imaging.patches import offsets
from picksort.picking.methods.texton.codebook import Codebook


@dataclass(frozen=True)
class Windows:
    """The neighbourhood N and the crown C around it. The paper has ``Windows(1, 2, (), square=True)``."""

    neighbourhood: float = 1.0
    """The width of N, in diameters."""
    crown: float = 1.5
    """The outer width of C, in diameters."""
    rings: tuple[float, ...] = (0.4, 0.7)
    """N is cut into rings at these shares of its width. One histogram of all of N cannot tell its centre."""
    square: bool = False

    def zones(self, diameter: float) -> np.ndarray:
        """The zone of each pixel of an odd square: 0 in the middle, the highest in the crown, -1 beyond it."""
        radii = np.append(np.array([*self.rings, 1]) * self.neighbourhood, self.crown) * diameter / 2
        radii[-1] = max(radii[-1], radii[-2] + 1)
        steps = offsets(2 * int(radii[-1]) + 1).numpy()
        distance = np.abs(steps).max(axis=-1) if self.square else np.linalg.norm(steps, axis=-1)
        zones = np.searchsorted(radii + 1e-6, distance)
        return np.where(zones < len(radii), zones, -1).astype(np.int32)


def zone_areas(zones: np.ndarray) -> np.ndarray:
    """The pixels in each zone."""
    return np.bincount(zones[zones >= 0])


@dataclass(frozen=True)
class Texture:
    """An image's texton map, with a border so that windows fit around every pixel."""

    labels: np.ndarray
    """``(h + 2 border, w + 2 border)``."""
    border: int
    codebook: Codebook

    @staticmethod
    def of(image: torch.Tensor, codebook: Codebook, border: int) -> "Texture":
        """Label a normalised ``(c, h, w)`` image."""
        return Texture(codebook.texton_map(image, border).numpy(), border, codebook)

    def under(self, zones: np.ndarray) -> np.ndarray:
        """The labels with just the border that these zones need."""
        spare = self.border - len(zones) // 2
        return self.labels[spare : self.labels.shape[0] - spare, spare : self.labels.shape[1] - spare]

    def histograms(self, places_yx: np.ndarray, zones: np.ndarray) -> np.ndarray:
        """``(n, zones, bins)``: r-textons and denoised intensities around each place, as shares of a zone."""
        labels, areas = self.under(zones), zone_areas(zones)
        corners = np.clip(places_yx.round().astype(int), 0, np.array(labels.shape) - len(zones))
        rows, columns = np.nonzero(zones >= 0)
        bins = self.codebook.bins[labels[corners[:, :1] + rows, corners[:, 1:] + columns]]
        shape = (len(corners), len(areas), self.codebook.bin_count)
        cells = np.ravel_multi_index(
            (np.arange(len(corners))[:, None, None], zones[rows, columns][:, None], bins), shape
        )
        return np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape) / areas[:, None]
