"""A map's automatic mask, and its sharpening (Rosenthal and Henderson, J Mol Biol 333:721, 2003)."""

import math

import numpy as np
import torch
from scipy import ndimage

from picksort.volumes.methods.filters import fade, filtered, frequency_radii, low_pass, masked, soft_sphere
from picksort.volumes.methods.fsc import last_shell, whole_map_gains
from picksort.volumes.methods.surface import contour_level

_MASK_CYCLES = 16
"""A mask follows no finer detail across the box than this, so that it takes on none of the map's noise."""
_OF_CONTOUR, _LEAST_PIECE = 0.6, 0.05
_MARGIN, _EDGE, _LEAST_EDGE_PX = 0.03, 0.09, 4
"""How far a mask reaches past the particle, and over how much more it fades, in boxes."""
_GUINIER_FROM = 10.0
"""In Å. Finer than this, a protein's own amplitudes hardly fall."""
_LEAST_RANGE, _LEAST_SHELLS = 1.4, 3


def solvent_mask(volume: np.ndarray) -> np.ndarray:
    """A soft mask from 0 to 1 round the particle, bright or dark, in a ``(box, box, box)`` map."""
    box, sphere = len(volume), soft_sphere(len(volume), 0.9, torch.device("cpu"))
    coarse = low_pass(masked(torch.from_numpy(volume / np.abs(volume).max()), sphere), _MASK_CYCLES)
    coarse *= coarse.pow(3).sum().sign()
    pieces = ndimage.label((coarse > _OF_CONTOUR * contour_level(coarse)).numpy())[0]
    sizes = np.bincount(pieces.ravel(), minlength=2)
    body = (pieces > 0) & (sizes >= _LEAST_PIECE * sizes[1:].max())[pieces]
    distance, margin = torch.from_numpy(ndimage.distance_transform_edt(~body)).float(), _MARGIN * box
    return fade(distance, margin, margin + max(_EDGE * box, _LEAST_EDGE_PX)).numpy()


def b_factor(volume: np.ndarray, curve: np.ndarray, width: float) -> float:
    """The B-factor, in Å², that levels the finest detail of a map ``width`` Å across, given its halves' FSC.

    It is fitted from 10 Å to the resolution, or over the last shells of a coarser map. It is never above 0.
    """
    last = last_shell(curve)
    shells = np.arange(max(1, math.ceil(min(width / _GUINIER_FROM, last / _LEAST_RANGE))), last + 1)
    if len(shells) < _LEAST_SHELLS:
        return 0.0
    radii = frequency_radii(len(volume), torch.device("cpu")).round().long().ravel()
    amplitudes = torch.fft.rfftn(torch.from_numpy(volume)).abs().ravel()
    means = (torch.bincount(radii, amplitudes) / torch.bincount(radii)).numpy()[shells]
    slope = np.polyfit((shells / width) ** 2, np.log(means * whole_map_gains(curve)[shells]), 1)[0]
    return min(0.0, 4 * float(slope))


def sharpened(volume: np.ndarray, curve: np.ndarray, width: float, b: float) -> np.ndarray:
    """A map weighted by its FSC, cut off at its resolution, and multiplied by ``exp(-b k² / 4)``."""
    frequencies = np.minimum(np.arange(len(curve)), last_shell(curve) + 1) / width
    gains = whole_map_gains(curve) * np.exp(-b * frequencies**2 / 4)
    return filtered(torch.from_numpy(volume), torch.tensor(gains).float()).numpy()
