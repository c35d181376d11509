"""Fourier shell correlation, by RELION's rules.

The mask correction is that of Chen et al., Ultramicroscopy 135:24 (2013).
"""

import math
from dataclasses import dataclass

import numpy as np
import torch

from picksort.particles.fourier import power
from picksort.particles.volumes.filters import frequency_radii

HALVES, REFERENCE = 0.143, 0.5
"""The customary thresholds: between independent half maps, and against a far better map."""
_RANDOM_FROM = 0.8
_TOO_TIGHT = 0.1


def shell_correlation(first: torch.Tensor, second: torch.Tensor) -> np.ndarray:
    """``(box // 2 + 1,)``: the correlation of two maps in each shell. Shell 0 has 1, and an empty shell 0."""
    box = len(first)
    shells = frequency_radii(box, first.device).round().long().ravel()
    a, b = (torch.fft.rfftn(volume / volume.abs().max().clamp_min(1e-30)) for volume in (first, second))
    sums = []
    for values in (a.real * b.real + a.imag * b.imag, power(a), power(b)):
        values[..., 0] /= 2  # This plane holds both of each Friedel pair.
        sums.append(torch.bincount(shells, values.ravel().double())[: box // 2 + 1].cpu().numpy())
    curve = sums[0] / np.sqrt(sums[1] * sums[2]).clip(1e-30)
    curve[0] = 1
    return curve


def last_shell(curve: np.ndarray, threshold: float = HALVES) -> int:
    """The last shell before the curve first falls under a threshold.

    Examples
    --------
    >>> last_shell(np.array([1, 0.9, 0.4, 0.1, 0.2]))
    2
    """
    return int(np.cumprod(curve[1:] >= threshold).sum())


@dataclass(frozen=True)
class MaskedCurves:
    """The correlation within a mask, and how much of it the mask itself makes."""

    masked: np.ndarray
    randomised: np.ndarray
    """The same after the phases of both maps were made random from shell ``start`` on."""
    corrected: np.ndarray
    start: int

    @property
    def too_tight(self) -> bool:
        """Whether the mask alone gives much correlation at the resolution found."""
        shell = last_shell(self.corrected)
        return bool(shell >= self.start + 2 and self.randomised[shell] > _TOO_TIGHT)


def masked_correlation(
    first: torch.Tensor, second: torch.Tensor, mask: torch.Tensor, seed: int = 0
) -> MaskedCurves:
    """Correlate two maps within a mask, and correct that by phase randomisation."""
    rng, start = np.random.default_rng(seed), last_shell(shell_correlation(first, second), _RANDOM_FROM) + 1
    inside = shell_correlation(first * mask, second * mask)
    random = shell_correlation(*(_randomised(volume, start, rng) * mask for volume in (first, second)))
    corrected = np.where(random > inside, 0, (inside - random) / (1 - random).clip(1e-6))
    return MaskedCurves(
        inside, random, np.where(np.arange(len(inside)) < start + 2, inside, corrected), start
    )


def _randomised(volume: torch.Tensor, start: int, rng: np.random.Generator) -> torch.Tensor:
    noise = torch.fft.rfftn(
        torch.as_tensor(rng.standard_normal(volume.shape, np.float32), device=volume.device)
    )
    phases = torch.where(frequency_radii(len(volume), volume.device) > start, noise.sgn(), 1)
    return torch.fft.irfftn(torch.fft.rfftn(volume) * phases, s=volume.shape)


def whole_map_gains(curve: np.ndarray) -> np.ndarray:
    """The filter that suits a map of both halves (Rosenthal and Henderson, J Mol Biol 333:721, 2003)."""
    gains = np.sqrt(2 * curve.clip(0) / (1 + curve.clip(0)))
    reached = max(last_shell(curve), math.ceil(len(curve) / 10))
    return gains * np.clip((reached + 2 - np.arange(len(curve))) / 2, 0, 1)
