"""Masks, radial filters and rescaling of maps."""

import math

import torch


def radii(box: int, device: torch.device) -> torch.Tensor:
    """``(box, box, box)``: each voxel's distance from the origin."""
    squares = (torch.arange(box, device=device) - box // 2).float().square()
    return (squares[:, None, None] + squares[:, None] + squares).sqrt_()


def frequency_radii(box: int, device: torch.device) -> torch.Tensor:
    """The radius of each value of a map's ``rfftn``, in cycles a box."""
    return torch.fft.ifftshift(radii(box, device))[..., : box // 2 + 1]


def fade(values: torch.Tensor, start: float, end: float) -> torch.Tensor:
    """One up to ``start`` and zero from ``end``, with a raised cosine between."""
    return 0.5 + 0.5 * torch.cos(math.pi * ((values - start) / (end - start)).clamp(0, 1))


def soft_sphere(box: int, share: float, device: torch.device) -> torch.Tensor:
    """A mask whose diameter is a ``share`` of the box, and whose edge fades over a tenth of that."""
    return fade(radii(box, device) / (share * box), 0.48, 0.58)


def masked(volumes: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """``(..., box, box, box)`` maps within a soft mask, after the solvent round it has been brought to zero."""
    outside = 1 - mask
    level = (volumes * outside).sum((-3, -2, -1), keepdim=True) / outside.sum(
        (-3, -2, -1), keepdim=True
    ).clamp_min(1e-6)
    return (volumes - level) * mask


def envelope(volume: torch.Tensor, share: float) -> torch.Tensor:
    """A smooth mask round a particle that spans a ``share`` of the box, in solvent at zero."""
    cycles = frequency_radii(len(volume), volume.device) * share
    coarse = _times(volume, fade(cycles, 0, 15))
    coarse = coarse * coarse.pow(3).sum().sign()
    body = (coarse > 0.2 * coarse.max()).float()
    return 1 - fade(_times(body, torch.exp(-0.5 * (cycles / 4.5) ** 2)), 0, 0.3)


def filtered(volumes: torch.Tensor, gains: torch.Tensor) -> torch.Tensor:
    """``(..., box, box, box)`` maps with each shell times its gain. Shells past the last gain are dropped."""
    shells = frequency_radii(volumes.shape[-1], volumes.device).round().long()
    return _times(volumes, torch.cat([gains, gains.new_zeros(1)])[shells.clamp_max(len(gains))])


def low_pass(volumes: torch.Tensor, radius: float) -> torch.Tensor:
    """Maps that fade from half of ``radius`` cycles a box, and have nothing left at it."""
    return _times(volumes, fade(frequency_radii(volumes.shape[-1], volumes.device), 0.5 * radius, radius))


def _times(volumes: torch.Tensor, gains: torch.Tensor) -> torch.Tensor:
    return torch.fft.irfftn(torch.fft.rfftn(volumes, dim=(-3, -2, -1)) * gains, s=volumes.shape[-3:])


def mirrored(volumes: torch.Tensor) -> torch.Tensor:
    """The other hand, ``V(-r)``. It has the same symmetry axes."""
    return volumes.flip(-3, -2, -1).roll([1 - volumes.shape[-1] % 2] * 3, (-3, -2, -1))


def rescaled(volume: torch.Tensor, box: int, zoom: float) -> torch.Tensor:
    """A ``(d, h, w)`` map in a cube of side ``box`` whose voxels are ``zoom`` times as wide.

    It is sinc interpolation, without aliasing, about index ``side // 2``. New space takes the faces' level.
    """
    level = torch.cat([volume.movedim(axis, 0)[[0, -1]].ravel() for axis in range(3)]).median()
    volume, new = volume - level, (torch.arange(box).to(volume) - box // 2) * zoom
    band = min(1.0, 1 / zoom)
    for side in volume.shape:
        old = torch.arange(side).to(volume) - side // 2
        volume = torch.tensordot(volume, band * torch.sinc(band * (old[:, None] - new)), dims=([0], [0]))
    return volume + level
