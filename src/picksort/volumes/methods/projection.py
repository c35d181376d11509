"""Reading a map's Fourier transform anywhere. A central slice of it is the transform of a projection."""

import torch

from picksort.volumes.methods.grid import OVERSAMPLING, FourierGrid


class Projector:
    """A map's transform out to ``radius`` cycles a box, by trilinear interpolation.

    Values come as real tensors ``(2, ...)``: the real parts, then the imaginary ones.
    """

    def __init__(self, volume: torch.Tensor, radius: float) -> None:
        self.grid = FourierGrid(radius, volume.device)
        self._table = torch.view_as_real(self.grid.transform(volume)).flatten(0, 2).T.contiguous()
        self._corners = torch.tensor(self.grid.corners, dtype=torch.int32, device=volume.device)[:, None]

    def _cells(self, points: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        cells, places, signs = self.grid.locate(points)
        nodes, corners = (cells.ravel() + self._corners).ravel(), points.new_empty(2, 8 * cells.numel())
        for part, out in zip(self._table, corners, strict=True):
            torch.index_select(part, 0, nodes, out=out)
        return corners.view(2, 2, 2, 2, *cells.shape), places, signs

    def values(self, points: torch.Tensor) -> torch.Tensor:
        """The ``(2, ...)`` values at ``(3, ...)`` frequencies."""
        values, places, signs = self._cells(points)
        for axis in (2, 1, 0):
            values = torch.lerp(values[:, 0], values[:, 1], places[axis])
        values[1] *= signs
        return values

    def with_slopes(self, points: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The ``(2, ...)`` values, and their ``(3, 2, ...)`` derivatives by the frequency's x, y and z."""
        values, places, signs = self._cells(points)
        slopes: list[torch.Tensor] = []
        for axis in (2, 1, 0):
            rise = values[:, 1] - values[:, 0]
            values = torch.addcmul(values[:, 0], rise, places[axis])
            slopes = [rise, *(torch.lerp(slope[:, 0], slope[:, 1], places[axis]) for slope in slopes)]
        gradient = torch.stack(slopes).mul_(OVERSAMPLING)
        values[1] *= signs
        gradient[:, 0] *= signs
        return values, gradient


def asymmetry(volume: torch.Tensor, matrices: torch.Tensor, radius: float) -> float:
    """The share of a map's detail, to ``radius`` cycles a box, that averaging over a group would remove."""
    steps = torch.linspace(-radius, radius, 15).to(volume)
    k = torch.cartesian_prod(steps, steps, steps)
    k = k[k.norm(dim=1) < radius].T
    values = Projector(volume, radius).values(matrices.transpose(0, 1) @ k) * k.norm(dim=0)
    return float(1 - values.mean(1).square().sum() / values.square().mean(1).sum())
