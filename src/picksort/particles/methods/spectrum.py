"""A micrograph's power spectrum, at the sampling that its Thon rings need."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy.fft import prev_fast_len

from picksort.core.errors import BadImageError
from picksort.particles.methods.ctf import frequencies
from picksort.particles.methods.fourier import power

_SAMPLING_ANGSTROM = 1000
"""Samples lie about one over this apart, which resolves the rings of 8 µm out to 6 Å or better."""
_SMALLEST = 128


@dataclass(frozen=True)
class Spectrum:
    """Half of a power spectrum, with ky rising down the rows and kx from zero along the columns."""

    power: torch.Tensor
    """``(rows, columns)``."""
    ky: torch.Tensor
    """``(rows, 1)``, in 1/Å."""
    kx: torch.Tensor
    """``(1, columns)``, in 1/Å."""
    pixel_size: float


def _check(pixels: np.ndarray) -> None:
    if min(pixels.shape) < _SMALLEST:
        raise BadImageError(f"it is too small for a CTF fit, which needs {_SMALLEST} px each way")
    if pixels.min() == pixels.max():
        raise BadImageError("it is blank")


def power_spectrum(pixels: np.ndarray, pixel_size: float, finest: float) -> Spectrum:
    """The spectrum of an ``(h, w)`` micrograph out to ``finest`` Å.

    It is one transform of the whole image, averaged over blocks of frequencies. That wastes less than tiles do.
    """
    _check(pixels)
    height, width = (prev_fast_len(side, real=True) for side in pixels.shape)
    image = torch.from_numpy(np.array(pixels[:height, :width], dtype=np.float32))
    image -= image[::8, ::8].mean()
    ky, kx = frequencies((height, width), pixel_size)
    rows, columns = (ky[:, 0].abs() <= 1 / finest).nonzero()[:, 0], int((kx <= 1 / finest).sum())
    rows = rows[ky[rows, 0].argsort()]
    values = power(torch.fft.fft(torch.fft.rfft(image)[:, :columns].T.contiguous()))[:, rows].T
    # The image's edges and a detector's stripes lie on the axes. A neighbour stands in for each.
    zero = int((ky[rows, 0] < 0).sum())
    values[zero], values[:, 0] = values[zero + 1].clone(), values[:, 1].clone()
    down, across = (max(1, round(side * pixel_size / _SAMPLING_ANGSTROM)) for side in (height, width))
    blocks = ((values, (down, across)), (ky[rows], (down, 1)), (kx[:, :columns], (1, across)))
    pooled, ky, kx = (F.avg_pool2d(array[None], block)[0] for array, block in blocks)
    return Spectrum(pooled, ky, kx, pixel_size)


def given_spectrum(amplitudes: np.ndarray, pixel_size: float) -> Spectrum:
    """An ``(h, w)`` amplitude spectrum with its origin at ``(h // 2, w // 2)``, as CTFFIND takes them.

    ``pixel_size`` is that of the image whose Nyquist frequency lies at the spectrum's edge.
    """
    _check(amplitudes)
    height, width = amplitudes.shape
    half = torch.from_numpy(np.array(amplitudes[:, width // 2 :], dtype=np.float32))
    ky, kx = frequencies((height, width), pixel_size)
    half -= half.min().clamp_max(0)  # Some programs take out a background.
    return Spectrum(half.square(), torch.fft.fftshift(ky), kx[:, : half.shape[1]], pixel_size)
