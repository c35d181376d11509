"""Shaded views of a map's isosurface, by casting rays."""

import torch
import torch.nn.functional as F

from picksort.volumes.methods.filters import low_pass

_RAYS, _DEPTHS = 176, 64
_LIGHT_XYZ = (0.35, 0.45, 0.82)
"""The way that the light travels."""


def contour_level(volume: torch.Tensor) -> float:
    """A level for a bright particle in solvent at zero: half the usual density of its body."""
    coarse = low_pass(volume, len(volume) / 6)
    return 0.5 * float(volume[coarse >= 0.5 * coarse.max()].mean())


def shaded(volume: torch.Tensor, matrix: torch.Tensor, level: float) -> torch.Tensor:
    """``(rays, rays)`` brightness from 0 to 1, and NaN where a ray misses.

    ``matrix`` is a pose. With row 0 at the top and x to the right, the image's z points away from the viewer,
    so the picture has the map's own hand.
    """
    box = len(volume)

    def density(points: torch.Tensor) -> torch.Tensor:
        places = points @ matrix + (2 * (box // 2) + 1) / box - 1
        return F.grid_sample(volume[None, None], places[None], align_corners=False)[0, 0] - level

    across = torch.linspace(-1, 1, _RAYS).to(volume)
    rays = F.pad(torch.cartesian_prod(across, across).flip(1), (0, 1)).view(_RAYS, _RAYS, 3)
    step, forward = 2 / _DEPTHS, volume.new_tensor([0, 0, 1])
    depths = torch.arange(_DEPTHS).to(volume) * step - 1
    inside = density(rays[:, :, None] + depths[:, None] * forward) > 0
    hit, first = inside.max(dim=2)
    points = (rays + depths[first][..., None] * forward)[hit][None, None]
    for halving in range(1, 6):
        points = points - density(points).sign()[..., None] * forward * step / 2**halving
    sides = torch.eye(3).to(volume)[:, None] / box
    slopes = (density(points + sides) - density(points - sides))[0].T
    lit = (F.normalize(slopes, dim=1) @ volume.new_tensor(_LIGHT_XYZ)).clamp_min(0)
    picture = volume.new_full(hit.shape, torch.nan)
    picture[hit] = ((0.25 + 0.75 * lit) * (0.8 - 0.35 * points[0, 0, :, 2])).clamp(0, 1)
    return picture
