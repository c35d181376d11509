"""Checking the diameter that the examples' outline suggests against other evidence, in the images at that scale."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d, map_coordinates

from picksort.imaging.normalise import flatten
from picksort.imaging.patches import cut_patches, offsets
from picksort.imaging.peaks import find_peaks
from picksort.imaging.resample import blur
from picksort.picking.methods.blob import filtered
from picksort.picking.methods.excerpts import excerpts
from picksort.picking.methods.picker import Marked
from picksort.picking.methods.profiles import ring_means

WORKING_DIAMETER = 28.0
_RADII = np.arange(0.05, 2.3, 0.05)
"""In diameters."""
_SPOKES, _SPOKE_RADII = 36, np.arange(0, 4, 0.1)
_FADED = 0.4
"""Detail ends where its sum around a ring has fallen to this share of the greatest."""
_CLEAR = 6.0
"""In standard errors."""
_POOL = 0.75
"""Detail that ends within this share of the outline shows a pool of stain. Nearer to it, the two count alike."""
_RESOLVED = 16.0
"""In pixels. A smaller object has no detail inside its edge."""
_LONG = 1.5
"""How many times as far as its ring average a long object reaches along its axis."""
_LONGEST = 1.25
"""Against the usual length, which is foreshortened and ends where the object has half faded."""
_NO_RARER = 1.3
"""A feature is lost in noise if the images hold less than this many times as many as their negatives."""
_COMMON = 0.05
"""For each squared diameter. Rarer matches than this are not noise, whatever the negatives hold."""
FAINT_DIAMETER = 50.0
"""In pixels. A spot of under half this size that is lost in noise is taken for the core of such a particle.

A faint particle is seldom imaged with fewer pixels, and too wide a guess costs less than too narrow a one.
"""


@dataclass(frozen=True)
class SizeSample:
    """What one image shows around its examples."""

    detail: np.ndarray
    """``(n, radii)``: the strength of fine detail on rings, against the image's mean."""
    spokes: np.ndarray
    """``(n, angles, radii)``: the brightness along rays from each example."""
    parts: list[Marked]

    @staticmethod
    def of(shrunk: torch.Tensor, diameter: float, examples_yx: np.ndarray, area: float) -> "SizeSample":
        """Measure a ``(c, h, w)`` image, and keep about ``area`` of its pixels."""
        grey = flatten(shrunk.mean(dim=0, keepdim=True), 2 * diameter)
        smooth = blur(grey, max(diameter / WORKING_DIAMETER, 0.7))
        detail = (smooth - blur(smooth, diameter / 12)).abs_()
        rings = ring_means(detail / detail.mean().clamp_min(1e-30), examples_yx, _RADII * diameter)[:, 0]
        angles = np.arange(_SPOKES) * 2 * np.pi / _SPOKES
        rays = np.stack([np.sin(angles), np.cos(angles)], axis=1)[:, None] * _SPOKE_RADII[:, None] * diameter
        points = np.moveaxis(examples_yx[:, None, None] + rays, -1, 0)
        spokes = map_coordinates(blur(grey, diameter / 8)[0].numpy(), points, order=1, mode="nearest")
        return SizeSample(rings, spokes, excerpts(Marked(grey, examples_yx, examples_yx[:0]), area, diameter))


def extent_of_detail(samples: list[SizeSample], diameter: float) -> float:
    """How far the examples' own detail reaches, against their outline; 1 where it says nothing better.

    A pool of stain is wider than the particle in it.
    """
    rings = gaussian_filter1d(np.concatenate([sample.detail for sample in samples]), 1, mode="nearest")
    excess = rings.mean(axis=0) - np.quantile(rings.mean(axis=0)[_RADII > 0.5], 0.2)
    error = rings.std(axis=0) / np.sqrt(max(len(rings) - 1, 1)) + 1e-6
    sums = (excess - error) * _RADII
    top = int(sums[_RADII < 0.8].argmax())
    clarity, ended = excess[top] / error[top], sums[top:] < _FADED * sums[top]
    if clarity < _CLEAR or ended[0] or not ended.any():
        return 1.0
    across = top + ended.argmax() - np.arange(2)
    extent = 2 * float(np.interp(_FADED * sums[top], sums[across], _RADII[across]))
    # Where the detail is just the object's own edge, it reaches past the outline by the width of the filter.
    filled = excess[_RADII < 0.26].mean() > 1.5 * excess[(_RADII > 0.39) & (_RADII < 0.56)].mean()
    if not filled or diameter < _RESOLVED:
        return 1.0
    return extent**0.5 if _POOL < extent < 1 else extent


def length(samples: list[SizeSample]) -> float:
    """The length of long examples, against their outline, which is that of their thickness; 1 for any others.

    Each example's axis is chosen on one side of it and followed on the other, so noise cannot make it longer.
    """
    spokes = np.concatenate([sample.spokes for sample in samples])
    spokes = spokes - np.median(spokes[..., _SPOKE_RADII > 1], axis=(1, 2), keepdims=True)
    spokes *= np.sign(spokes[..., :2].mean())
    around = spokes.mean(axis=(0, 1))
    if around[0] < 0.8 * np.abs(around).max():  # They are hollow.
        return 1.0
    inner, rows = (
        spokes[..., (_SPOKE_RADII > 0.35) & (_SPOKE_RADII < 1.05)].mean(axis=-1),
        np.arange(len(spokes)),
    )
    halves = inner.reshape(len(spokes), 2, -1).argmax(axis=-1)
    along = (spokes[rows, halves[:, 0] + _SPOKES // 2] + spokes[rows, halves[:, 1]]).mean(axis=0) / 2
    across, reach = (_SPOKE_RADII[np.argmax(profile < 0.25 * around[0])] for profile in (around, along))
    return max(2 * _LONGEST * float(reach), 1) if reach > _LONG * across else 1.0


def is_lost_in_noise(samples: list[SizeSample], diameter: float) -> bool:
    """Whether the images' negatives match the examples' average, as well as the examples do, nearly as often."""
    parts = [part for sample in samples for part in sample.parts]
    radii = np.arange(int(0.8 * diameter) + 1.0)
    profile = np.concatenate([ring_means(part.image, part.examples, radii) for part in parts]).mean(axis=0)[0]
    distance = offsets(2 * len(radii) - 1).norm(dim=-1).numpy()
    average, inside = np.interp(distance, radii, profile), distance <= radii[-1]
    kernel = torch.tensor((average - average[inside].mean()) * inside).float()
    matches = [filtered(part.image, kernel) for part in parts]
    at_examples = [
        cut_patches(match, torch.tensor(part.examples), 3) for match, part in zip(matches, parts, strict=True)
    ]
    usual = float(torch.cat(at_examples).amax(dim=(1, 2, 3)).median())
    real, inverted = (
        sum(len(find_peaks(sign * match[0], diameter / 2, usual)[1]) for match in matches) for sign in (1, -1)
    )
    area = sum(match.numel() for match in matches) / diameter**2
    return _COMMON * area < real < _NO_RARER * inverted
