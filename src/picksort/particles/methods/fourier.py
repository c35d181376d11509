"""Rings, power and shifts on the ``rfft2`` grid of a square box."""

import math

import torch

from picksort.particles.methods.ctf import frequencies


class Shells:
    """The rings of equal rounded radius on the ``rfft2`` grid of a square box."""

    def __init__(self, box: int, device: torch.device) -> None:
        self.index = torch.hypot(*frequencies((box, box), 1 / box, device)).round().long()
        self.sizes = torch.bincount(self.index.ravel())

    def mean(self, values: torch.Tensor) -> torch.Tensor:
        """Average ``(n, box, box // 2 + 1)`` values over each ring: ``(n, shells)``."""
        sums = values.new_zeros(len(values), len(self.sizes))
        return (
            sums.scatter_add_(1, self.index.view(1, -1).expand(len(values), -1), values.flatten(1))
            / self.sizes
        )


def power(spectra: torch.Tensor) -> torch.Tensor:
    """The squared magnitude of complex values."""
    return spectra.real.square() + spectra.imag.square()


def shifted(spectra: torch.Tensor, offsets_yx: torch.Tensor) -> torch.Tensor:
    """The ``rfft2`` of ``(n, box, box)`` images after moving the point at each offset to the origin."""
    box = spectra.shape[-2]
    ky, kx = frequencies((box, box), 1 / (2 * math.pi), spectra.device)
    rows, columns = ky * offsets_yx[:, :1, None], kx * offsets_yx[:, 1:, None]
    return spectra * torch.complex(rows.cos(), rows.sin()) * torch.complex(columns.cos(), columns.sin())
