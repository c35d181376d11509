"""Fourier shell correlation, by RELION's rules.

The mask correction is that of Chen et al., Ultramicroscopy 135:24 (2013). It loads no torch, which would
take most of the time of the command ``fsc``.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from picksort.core.cores import core_count

HALVES, REFERENCE = 0.143, 0.5
"""The customary thresholds: between independent half maps, and against a far better map."""
_RANDOM_FROM = 0.8
_TOO_TIGHT = 0.1


def _radii(box: int) -> np.ndarray:
    """The radius of each value of a map's ``rfftn``, in cycles a box."""
    squares = np.square(fft.fftfreq(box, 1 / box), dtype=np.float32)
    return np.sqrt(squares[:, None, None] + squares[:, None] + squares[: box // 2 + 1])


def _transform(volume: np.ndarray) -> np.ndarray:
    """On a scale at which no square overflows."""
    return fft.rfftn(volume / max(volume.max(), -volume.min(), np.float32(1e-30)), workers=core_count())


def shell_products(
    first: ArrayLike, second: ArrayLike, cells: np.ndarray | int = 0, count: int = 1
) -> np.ndarray:
    """``(3, count, box // 2 + 1)``: two maps' cross power, and the power of each, in each shell of some cells.

    ``cells`` puts each value of a map's ``rfftn`` in one of ``count``.
    """
    a, b = (_transform(np.asarray(volume)) for volume in (first, second))
    box, sums = len(a), []
    places = (_radii(box).round().astype(np.intp) + cells * box).ravel()
    for one, other in ((a, b), (a, a), (b, b)):
        values = one.real * other.real + one.imag * other.imag
        values[..., 0] /= 2  # This plane holds both of each Friedel pair.
        sums.append(np.bincount(places, values.ravel(), count * box).reshape(count, box))
    return np.array(sums)[..., : box // 2 + 1]


def shell_correlation(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """``(box // 2 + 1,)``: the correlation of two maps in each shell. Shell 0 has 1, and an empty shell 0."""
    both, one, other = shell_products(first, second)[:, 0]
    curve = both / np.sqrt(one * other).clip(1e-30)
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


def resolution_at(curve: np.ndarray, width: float, threshold: float = HALVES) -> float | None:
    """The period of that shell in a box ``width`` across; None if the first shell is under the threshold."""
    shell = last_shell(curve, threshold)
    return round(width / shell, 2) if shell else None


@dataclass(frozen=True)
class MaskedCurves:
    """The correlation within a mask, and how much of it the mask itself makes."""

    unmasked: np.ndarray
    masked: np.ndarray
    randomised: np.ndarray
    """The same after the phases of both maps were made random from shell ``start`` on."""
    corrected: np.ndarray
    start: int

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The curves by their names in a table, where ``fsc`` is the corrected one."""
        return {
            "fsc": self.corrected,
            "unmasked": self.unmasked,
            "masked": self.masked,
            "randomised": self.randomised,
        }

    @property
    def too_tight(self) -> bool:
        """Whether the mask alone gives much correlation at the resolution found."""
        shell = last_shell(self.corrected)
        return bool(shell >= self.start + 2 and self.randomised[shell] > _TOO_TIGHT)


def masked_correlation(
    first: np.ndarray, second: np.ndarray, mask: np.ndarray, seed: int = 0
) -> MaskedCurves:
    """Correlate two maps within a mask, and correct that by phase randomisation."""
    unmasked = shell_correlation(first, second)
    rng, start = np.random.default_rng(seed), last_shell(unmasked, _RANDOM_FROM) + 1
    inside = shell_correlation(first * mask, second * mask)
    random = shell_correlation(*(_randomised(volume, start, rng) * mask for volume in (first, second)))
    corrected = np.where(random > inside, 0, (inside - random) / (1 - random).clip(1e-6))
    return MaskedCurves(
        unmasked, inside, random, np.where(np.arange(len(inside)) < start + 2, inside, corrected), start
    )


def _randomised(volume: np.ndarray, start: int, rng: np.random.Generator) -> np.ndarray:
    phases = np.sign(_transform(rng.standard_normal(volume.shape, np.float32)))
    phases[_radii(len(volume)) <= start] = 1
    return fft.irfftn(_transform(volume) * phases, volume.shape, workers=core_count())


def whole_map_gains(curve: np.ndarray) -> np.ndarray:
    """The filter that suits a map of both halves (Rosenthal and Henderson, J Mol Biol 333:721, 2003)."""
    gains = np.sqrt(2 * curve.clip(0) / (1 + curve.clip(0)))
    reached = max(last_shell(curve), math.ceil(len(curve) / 10))
    return gains * np.clip((reached + 2 - np.arange(len(curve))) / 2, 0, 1)
