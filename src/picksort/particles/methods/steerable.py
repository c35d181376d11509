"""Fourier-Bessel coefficients, in which turning an image only changes phases.

Function ``(m, n)`` is ``J_m(z_mn r / R) exp(i m t)`` on the disc of radius R, with ``z_mn`` the n-th zero of
``J_m`` and ``t = atan2(y, x)``. The disc is thus the mask. Detail is counted in cycles across its diameter,
which is ``z_mn / pi``. Reference: Zhao and Singer, J Opt Soc Am A 30:871 (2013).
"""

import math
from functools import cache

import numpy as np
import torch
from scipy.special import jn_zeros, jv

from picksort.particles.methods.ctf import frequencies

_WINDOW = 1.4
"""The side of the part of a box that is looked at, in diameters: the disc and the room to move it."""
_SPREAD = 1.5
"""How far a function's spectrum reaches past its own frequency, in cycles."""
_ORDERS = 0.8
"""The share of angular orders kept. The highest lie on the rim of the disc, which particles do not fill."""


class Samples:
    """The independent Fourier values of a window round the particle, up to a limit, from low to high."""

    def __init__(self, box: int, diameter_px: float, cycles: float, device: torch.device) -> None:
        self.box, self.diameter_px = box, diameter_px
        self.window = min(box, 2 * math.ceil(_WINDOW * diameter_px / 2))
        ky, kx = torch.broadcast_tensors(*frequencies((self.window, self.window), 1.0, device))
        radius = torch.hypot(ky, kx)
        wanted = ((kx > 0) | (ky > 0)) & (radius < min(0.499, (cycles + _SPREAD) / diameter_px))
        index = wanted.ravel().nonzero()[:, 0]
        self._index = index[radius.ravel()[index].argsort(stable=True)]
        self.k_yx = torch.stack([ky.ravel(), kx.ravel()], dim=1)[self._index]
        """``(points, 2)``, in cycles a pixel."""

    def take(self, spectra: torch.Tensor) -> torch.Tensor:
        """``(n, points)`` values from the ``rfft2`` of boxes, with the origin at index ``box // 2``.

        They are scaled so that the real and imaginary parts of white noise keep its variance.
        """
        if self.window < self.box:
            start = self.box // 2 - self.window // 2
            images = torch.fft.irfft2(spectra, s=(self.box, self.box), norm="ortho")
            images = images[:, start : start + self.window, start : start + self.window]
            spectra = torch.fft.rfft2(images, norm="ortho")
        centre = self.k_yx.new_full((1, 2), self.window // 2)
        return spectra.flatten(1)[:, self._index] * (math.sqrt(2) * self.phases(centre, len(self.k_yx)).T)

    def phases(self, offsets_yx: torch.Tensor, points: int) -> torch.Tensor:
        """``(points, n)`` factors that move the point at each of ``(n, 2)`` offsets to the origin."""
        angles = (2 * math.pi * self.k_yx[:points]) @ offsets_yx.T
        return torch.complex(angles.cos(), angles.sin())


@cache
def _zeros(order: int, count: int) -> np.ndarray:
    return jn_zeros(order, count)


class Basis:
    """The functions up to ``cycles`` across the disc. White noise gives coefficients of unit variance.

    Real coefficients are laid out ``(orders, 2, radial, n)``, real part first, with zeros where an order
    has fewer functions. Complex ones are ``(orders * radial, n)``.
    """

    def __init__(self, samples: Samples, cycles: float) -> None:
        self.samples, self.limit, device = samples, cycles, samples.k_yx.device
        self.orders = max(2, int(_ORDERS * math.pi * cycles))
        zeros = np.stack([_zeros(order, int(cycles) + 1) for order in range(self.orders)])
        self.radial = int((zeros[0] < math.pi * cycles).sum())
        zeros = zeros[:, : self.radial]
        radius = samples.k_yx.norm(dim=1)
        self.points = int((radius < (cycles + _SPREAD) / samples.diameter_px).sum())
        used = torch.as_tensor(zeros < math.pi * cycles, device=device)
        spectra = torch.as_tensor(self._spectra(zeros), device=device) * used[:, None, :, None]

        self.order = torch.arange(self.orders, device=device).repeat_interleave(self.radial)
        """``(orders * radial,)``: each complex coefficient's m."""
        self.cycles = torch.as_tensor(zeros / math.pi, dtype=torch.float32, device=device).ravel()
        """``(orders * radial,)``: its frequency."""
        self.freedom = used.ravel() * torch.where(self.order > 0, 2.0, 1.0)
        """``(orders * radial,)``: how many real numbers it holds."""
        energy = spectra.square().sum(1).flatten(0, 1)
        shell = (radius[: self.points] * samples.box).round().long()
        energy = energy.new_zeros(len(energy), int(shell.max()) + 1).index_add_(1, shell, energy)
        self._shell_weights = energy / energy.sum(1, keepdim=True).clamp_min(1e-9)
        # A real image's even orders come from the real part of its spectrum alone, odd ones from the other.
        filled = spectra.abs().amax(-1) > 0
        parity = (self.order % 2).view(-1, 1, self.radial)
        self._rows = [(filled & (parity == odd)).ravel().nonzero()[:, 0] for odd in (0, 1)]
        self._matrices = [spectra.flatten(0, 2)[rows] for rows in self._rows]

    def _spectra(self, zeros: np.ndarray) -> np.ndarray:
        """``(orders, 2, radial, points)``: the functions' Fourier transforms, less a factor of 1 or i."""
        samples, orders = self.samples, np.arange(self.orders)[:, None]
        ky, kx = samples.k_yx[: self.points].cpu().double().numpy().T
        radii, which = np.unique(
            np.round(math.pi * samples.diameter_px * np.hypot(ky, kx), 4), return_inverse=True
        )
        scale = (
            math.sqrt(2 * math.pi) * samples.diameter_px / samples.window * np.where(orders, math.sqrt(2), 1)
        )
        radial = (scale * zeros)[..., None] * jv(orders, radii)[:, None] / (radii**2 - zeros[..., None] ** 2)
        turns = orders * np.arctan2(ky, kx)
        angular = np.stack([np.cos(turns), -np.sin(turns)], axis=1).astype(np.float32)
        return radial.astype(np.float32)[:, None, :, which] * angular[:, :, None]

    def project(self, values: torch.Tensor) -> torch.Tensor:
        """The real coefficients of ``(points, n)`` complex Fourier values."""
        out = self._matrices[0].new_zeros(2 * len(self.order), values.shape[1])
        for rows, matrix, part in zip(self._rows, self._matrices, (values.real, values.imag), strict=True):
            out.index_copy_(0, rows, matrix @ part.contiguous())
        return out.view(self.orders, 2, self.radial, -1)

    def expand(self, coefficients: torch.Tensor) -> torch.Tensor:
        """The ``(points, n)`` Fourier values of complex coefficients: the inverse of ``project``."""
        by_order = coefficients.view(self.orders, self.radial, -1)
        real = torch.stack([by_order.real, by_order.imag], dim=1).flatten(0, 2)
        return torch.complex(
            *(matrix.T @ real[rows] for rows, matrix in zip(self._rows, self._matrices, strict=True))
        )

    def turned(self, coefficients: torch.Tensor, turns: torch.Tensor) -> torch.Tensor:
        """The complex coefficients of ``f(r, t + turn)``, from real ones and ``(n,)`` turns in radians."""
        angles = torch.arange(self.orders, device=turns.device)[:, None, None] * turns
        phases = torch.complex(angles.cos(), angles.sin())
        return (torch.complex(coefficients[:, 0], coefficients[:, 1]) * phases).flatten(0, 1)

    def transfer(self, ctf_squares: torch.Tensor) -> torch.Tensor:
        """``(n, orders * radial)``: the mean squared CTF over each function, from ``(n, shells)``."""
        return ctf_squares[:, : self._shell_weights.shape[1]] @ self._shell_weights.T
