"""Aligning two images of one field taken at different defocus.

Only the coarsest detail has the same contrast in both, so that gives the first shift and rotation. Once the
images nearly coincide, their correlation in each ring of frequencies shows where defocus has reversed the
contrast. Weighted by that, all the detail sharpens the shifts of tiles, to which the transform is fitted.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from picksort.core.errors import BadImageError
from picksort.imaging.patches import cut_patches, rotations
from picksort.imaging.resample import blur, from_shrunk, shrink, to_shrunk
from picksort.particles.ctf import frequencies
from picksort.particles.stack import Shells, power

_COARSE, _FINE = 256, 1024
"""The longest side of the images in the search, and in the refinement."""
_CUTS = (0.06, 0.12, 0.25)
"""Low-pass limits tried in the search, in cycles a pixel: one of them lies inside both first zeros."""
_REFINING_CUTS = (0.04, 0.07, 0.12, 0.2, 0.35)
"""Detail is let in by steps, since at fine detail a small misalignment looks like a reversal of contrast."""
_LEAST_STRENGTH = 7.0
"""Unrelated images reach about 5."""


@dataclass(frozen=True)
class PairFit:
    """The similarity transform ``q = factor * p + shift`` between positions written as ``x + iy``."""

    factor: complex
    shift: complex
    strength: float
    """The height of the correlation peak, in standard deviations of the rest."""

    @property
    def rotation_deg(self) -> float:
        """From x towards y."""
        return math.degrees(np.angle(self.factor))

    def apply(self, points: np.ndarray) -> np.ndarray:
        """Carry complex positions in the first image to the second."""
        return self.factor * points + self.shift


def align_pair(first: np.ndarray, second: np.ndarray, most_rotation_deg: float = 5.0) -> PairFit:
    """Align two ``(h, w)`` images of one pixel size. Raises ``BadImageError`` if they show different fields."""
    if min(*first.shape, *second.shape) < 64:
        raise BadImageError("it or its partner is under 64 px across")
    factor = max(1.0, max(*first.shape, *second.shape) / _FINE)
    fine = [shrink(pixels[None], factor) for pixels in (first, second)]
    further = max(1.0, max(*fine[0].shape, *fine[1].shape) / _COARSE)
    fit = _search(*(_levelled(shrink(image.numpy(), further)) for image in fine), most_rotation_deg)
    if not fit.strength >= _LEAST_STRENGTH:
        raise BadImageError(
            f"it does not align with its partner (peak {fit.strength:.1f}, under {_LEAST_STRENGTH:g})"
        )
    fit, fine = _enlarged(fit, further), [_levelled(image) for image in fine]
    for cut in _REFINING_CUTS:
        fit = _refine(fine[0], fine[1], fit, cut)
    return _enlarged(fit, factor)


def _enlarged(fit: PairFit, factor: float) -> PairFit:
    """The same transform between the images as they were before shrinking."""
    origin = fit.apply(np.array(complex(*to_shrunk(np.zeros(2), factor))))
    return PairFit(
        fit.factor, complex(*from_shrunk(np.array([origin.real, origin.imag]), factor)), fit.strength
    )


def _levelled(image: torch.Tensor) -> torch.Tensor:
    """``(1, h, w)`` without shading, at unit deviation, and with extremes cut so that no one lump decides."""
    image = image - image.mean()
    image = image - blur(image, max(image.shape) / 40)
    return (image / image.std().clamp_min(1e-20)).clamp(-3, 3)


def _search(first: torch.Tensor, second: torch.Tensor, most_rotation_deg: float) -> PairFit:
    size = 64 * math.ceil(1.25 * max(*first.shape, *second.shape) / 64)
    steps = math.ceil(most_rotation_deg / 0.5)
    turns = torch.deg2rad(torch.arange(-steps, steps + 1) * 0.5)
    centres = [torch.tensor([[side // 2 for side in image.shape[1:]]]) for image in (first, second)]
    # The frame of zeros is what lies outside each image.
    fixed = cut_patches(F.pad(first, (1, 1, 1, 1)), centres[0] + 1, size)[:, 0]
    moved = cut_patches(
        F.pad(second, (1, 1, 1, 1)), centres[1].expand(len(turns), 2) + 1, size, rotations(turns)
    )
    fixed, moved, shells = torch.fft.rfft2(fixed), torch.fft.rfft2(moved[:, 0]), Shells(size, first.device)
    level = (shells.mean(power(fixed)) * shells.mean(power(moved[:1])))[0].sqrt()
    cross = moved * fixed.conj() / (level + 0.02 * level.max() + 1e-20)[shells.index]
    radius, best = torch.hypot(*frequencies((size, size))), (0.0, 0)
    for cut in _CUTS:
        maps = torch.fft.irfft2(cross * torch.exp(-((radius / cut) ** 2)), s=(size, size))
        near = torch.fft.fftshift(maps[0])[3 * size // 8 : -3 * size // 8, 3 * size // 8 : -3 * size // 8]
        best = max(best, (float(maps.max() / near.std().clamp_min(1e-20)), int(maps.argmax())))
    turn, row, column = (int(place) for place in np.unravel_index(best[1], (len(turns), size, size)))
    lag = complex(*((place + size // 2) % size - size // 2 for place in (column, row)))
    factor = complex(torch.polar(torch.tensor(1.0), turns[turn]))
    start, end = (complex(*centre[0].tolist()[::-1]) for centre in centres)
    return PairFit(factor, end + factor * (lag - start), best[0])


def _refine(first: torch.Tensor, second: torch.Tensor, fit: PairFit, cut: float) -> PairFit:
    size = 2 * max(8, min(first.shape[1:]) // 8)
    y, x = (np.linspace(size // 2, side - size // 2, 5).round() for side in first.shape[1:])
    points = (x + 1j * y[:, None]).ravel()
    targets, (height, width) = fit.apply(points), second.shape[1:]
    shared = (abs(targets.real - width / 2) < width / 2 - size / 4) & (
        abs(targets.imag - height / 2) < height / 2 - size / 4
    )
    if shared.sum() < 4:
        return fit
    points, targets = points[shared], targets[shared]
    matrices = abs(fit.factor) * rotations(torch.full((len(points),), math.radians(fit.rotation_deg)))
    window = torch.hann_window(size).sqrt()
    fixed, moved = (
        torch.fft.rfft2(
            cut_patches(image, torch.tensor(np.c_[at.imag, at.real]), size, turn)[:, 0]
            * window
            * window[:, None]
        )
        for image, at, turn in ((first, points, None), (second, targets, matrices))
    )
    lags = _lags(fixed, moved, cut)
    targets, trust = targets + fit.factor * lags, np.ones(len(points))
    design = np.c_[points, np.ones(len(points))]
    for _ in range(5):  # A tile of empty ice gives a wild shift, and loses its say.
        solution = np.linalg.lstsq(design * trust[:, None], targets * trust)[0]
        misses = abs(design @ solution - targets)
        trust = 1 / (1 + (misses / (2 * np.median(misses) + 1e-3)) ** 2)
    return PairFit(complex(solution[0]), complex(solution[1]), fit.strength)


def _lags(fixed: torch.Tensor, moved: torch.Tensor, cut: float, reach: int = 6) -> np.ndarray:
    """Each tile's shift as ``x + iy``, to an eighth of a pixel, from the tiles' ``rfft2``."""
    size = fixed.shape[1]
    shells, cross = Shells(size, fixed.device), moved * fixed.conj()
    level = (shells.mean(power(fixed)).mean(0) * shells.mean(power(moved)).mean(0)).sqrt().clamp_min(1e-20)
    agreement = shells.mean(cross.real).mean(0) / level
    ky, kx = frequencies((size, size))
    weighted = cross * (agreement / level)[shells.index] * torch.exp(-(ky**2 + kx**2) / cut**2)
    weighted[:, :, 0] /= 2
    steps = torch.arange(-8 * reach, 8 * reach + 1) / 8
    down, across = (torch.exp(2j * math.pi * steps[:, None] * k.ravel()) for k in (ky, kx))
    peaks = (down @ weighted @ across.T).real.flatten(1).argmax(dim=1)
    return (steps[peaks % len(steps)] + 1j * steps[peaks // len(steps)]).numpy()
