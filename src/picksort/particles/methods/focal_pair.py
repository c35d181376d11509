"""Aligning two images of one field taken at different defocus.

Only the coarsest detail has the same contrast in both, so that gives the first shift and rotation. Once the
images nearly coincide, their correlation in each ring of frequencies shows where defocus has reversed the
contrast. Weighted by that, all the detail serves to refine the transform.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from picksort.core.errors import BadImageError
from picksort.imaging.patches import cut_patches, offsets, rotations
from picksort.imaging.resample import blur, from_shrunk, shrink, to_shrunk
from picksort.particles.methods.ctf import frequencies
from picksort.particles.methods.fourier import Shells, power

_COARSE, _FINE = 256, 1024
"""The longest side of the images in the search, and in the refinement."""
_CUTS = (0.06, 0.12, 0.25)
"""Low-pass limits tried in the search, in cycles a pixel: one of them lies inside both first zeros."""
_REFINING_CUTS = (0.03, 0.05, 0.08, 0.15, 0.3)
"""Detail is let in by steps, since at fine detail a small misalignment looks like a reversal of contrast."""
_RINGS = 5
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
    coarse = [_levelled(shrink(image.numpy(), further)) for image in fine]
    fit = _search(coarse[0], coarse[1], most_rotation_deg)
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
    """One Newton step on the correlation, in shift, rotation and scale, with detail up to ``cut``."""
    size = 32 * math.ceil(max(first.shape) / 32)
    start = complex(first.shape[2] // 2, first.shape[1] // 2)
    end = complex(fit.apply(np.array(start)))
    matrix = abs(fit.factor) * rotations(torch.tensor([math.radians(fit.rotation_deg)]))
    fixed, moved = (
        cut_patches(torch.stack([image[0], _taper(image)]), torch.tensor([[at.imag, at.real]]), size, turn)[0]
        for image, at, turn in ((first, start, None), (second, end, matrix))
    )
    shared = fixed[1] * moved[1]
    fixed, moved = (torch.fft.rfft2(patch[:1] * shared) for patch in (fixed, moved))
    ky, kx = frequencies((size, size))
    fixed = fixed * _ring_weights(fixed, moved, float(shared.mean())) * torch.exp(-(ky**2 + kx**2) / cut**2)
    y, x = offsets(size).unbind(-1)

    def changes(spectrum: torch.Tensor) -> torch.Tensor:
        """How an image changes with each of the four parameters."""
        down, across = (torch.fft.irfft2(spectrum[0] * (2j * math.pi * k)) for k in (ky, kx))
        return torch.stack(
            [across, down, (x * across + y * down) / size, (x * down - y * across) / size]
        ).flatten(1)

    of_fixed = changes(fixed)
    slope = of_fixed @ torch.fft.irfft2(moved).ravel()
    step = -np.linalg.lstsq((of_fixed @ changes(moved).T).numpy(), slope.numpy())[0].astype(float)
    factor = fit.factor * (1 + complex(*step[2:]) / size)
    return PairFit(factor, end + fit.factor * complex(*step[:2]) - factor * start, fit.strength)


def _taper(image: torch.Tensor) -> torch.Tensor:
    """``(h, w)``: one, falling to zero at the image's edge."""
    rows, columns = (torch.linspace(0, math.pi, side).sin().mul(8).clamp(0, 1) for side in image.shape[1:])
    return rows[:, None] * columns


def _ring_weights(fixed: torch.Tensor, moved: torch.Tensor, overlap: float) -> torch.Tensor:
    """The spectra's correlation in each ring, less what chance gives, over their power."""
    shells = Shells(fixed.shape[1], fixed.device)
    means = shells.mean(torch.cat([(moved * fixed.conj()).real, power(fixed), power(moved)]))
    cross, one, other = F.avg_pool1d(means, _RINGS, 1, _RINGS // 2, count_include_pad=False)
    level = (one * other).sqrt().clamp_min(1e-20)
    agreement, chance = cross / level, (2 * _RINGS * shells.sizes * overlap).rsqrt()
    return (agreement * (1 - (3 * chance / agreement) ** 2).clamp_min(0) / level)[shells.index]
