"""The twice oversampled half of Fourier space on which slices are read and written."""

import math
from functools import cached_property

import torch

OVERSAMPLING = 2


class FourierGrid:
    """Nodes ``[z, y, x]`` with x from 0, and y and z on both sides of it, out to ``radius`` cycles a box."""

    def __init__(self, radius: float, device: torch.device) -> None:
        self.radius, self.reach, self.device = radius, math.ceil(OVERSAMPLING * radius) + 1, device
        side, width = 2 * self.reach + 1, self.reach + 1
        self.shape, self.size = (side, side, width), side * side * width
        self.steps = torch.arange(-self.reach, self.reach + 1, dtype=torch.float32, device=device)
        self.corners = [(z * side + y) * width + x for z in (0, 1) for y in (0, 1) for x in (0, 1)]
        """How far the eight nodes of a cell lie from its first, in the flattened grid."""

    def locate(self, points: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """For ``(3, ...)`` frequencies: each one's cell, its ``(3, ...)`` place in it, and a sign.

        The sign is -1 where the point's Friedel mate stands in for it, so that its value is the conjugate.
        """
        signs = torch.copysign(points.new_ones(()), points[0])
        nodes = (points * signs).mul_(OVERSAMPLING)
        cells = nodes.floor()
        side, _, width = self.shape
        rows = torch.add(cells[1], cells[2], alpha=side).add_(self.reach * (side + 1))
        kind = torch.int32 if 2 * self.size < 2**31 else torch.int64
        return torch.add(cells[0].to(kind), rows.to(kind), alpha=width), nodes.sub_(cells), signs

    @cached_property
    def shells(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The rounded radius of each node of the flattened grid, in cycles a box; and how many have each.

        The nodes outside the grid's sphere count as one more shell, the last.
        """
        squares = (self.steps / OVERSAMPLING).square()
        radii = (squares[:, None, None] + squares[:, None] + squares[self.reach :]).sqrt_()
        shells = (
            torch.where(radii > self.radius + 0.25, math.ceil(self.radius) + 1, radii.round()).int().ravel()
        )
        return shells, torch.bincount(shells)

    def _waves(self, box: int, blurs: float) -> torch.Tensor:
        """``(nodes, box)``: one axis of the transform, which also undoes ``blurs`` linear interpolations."""
        places = (torch.arange(box, device=self.device) - box // 2) / (OVERSAMPLING * box)
        angles = -2 * math.pi * torch.outer(self.steps, places)
        return torch.polar(torch.sinc(places).pow(-2 * blurs).expand_as(angles), angles)

    def transform(self, volume: torch.Tensor) -> torch.Tensor:
        """The complex nodes of a map, ready to be interpolated. The origin holds the map's sum.

        Three matrix products do the padding, the cropping and the centring, for a box of any size.
        """
        waves = self._waves(len(volume), 1)
        along_x = torch.view_as_real(waves[self.reach :].T.contiguous()).flatten(1)
        values = torch.view_as_complex((volume @ along_x).unflatten(-1, (-1, 2)))
        return (waves @ (waves @ values).flatten(1)).view(self.shape)

    def invert(self, values: torch.Tensor, box: int, blurs: float = 1) -> torch.Tensor:
        """The ``(box, box, box)`` map of complex nodes that have been through ``blurs`` interpolations."""
        waves = self._waves(box, blurs) * (self.steps.abs() < box)[:, None] / (OVERSAMPLING * box)
        back = waves.T.conj().resolve_conj()
        planes = back @ (back @ values.flatten(1)).view(box, *self.shape[1:])
        along_x = waves[self.reach :] * torch.where(self.steps[self.reach :, None] > 0, 2, 1)
        return torch.view_as_real(planes).flatten(2) @ torch.view_as_real(along_x).transpose(1, 2).flatten(
            0, 1
        )


def slice_points(matrices: torch.Tensor, k_yx: torch.Tensor) -> torch.Tensor:
    """``(3, n, points)``: where an image's ``(points, 2)`` frequencies lie in the map, for each of n poses."""
    return matrices[:, :2].permute(2, 0, 1).contiguous() @ k_yx.flip(1).T
