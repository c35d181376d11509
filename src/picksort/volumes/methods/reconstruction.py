"""Direct Fourier reconstruction: the sum of CTF times image over the sum of squared CTF, node by node."""

import numpy as np
import torch
import torch.nn.functional as F

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.imaging.device import batch_size
from picksort.particles.methods.ctf import frequencies
from picksort.particles.methods.fourier import shifted
from picksort.particles.methods.stack import Stack
from picksort.volumes.methods.filters import fade, radii
from picksort.volumes.methods.grid import FourierGrid, slice_points
from picksort.volumes.methods.poses import Poses
from picksort.volumes.methods.symmetry import Symmetry, on_grid

_POINTS_ON_CPU, _BYTES_A_POINT = 1 << 16, 400
_RIM_PX = 3
_FLOOR = 0.01
"""Added to each node's weight, as a share of its shell's mean, to quiet nodes seen only at CTF zeros."""


def rows_at_once(points: int, device: torch.device) -> int:
    """How many slices of so many points to work on together."""
    return max(1, batch_size(device, _BYTES_A_POINT, _POINTS_ON_CPU) // points)


class HalfPlane:
    """The independent values of a square image's ``rfft2`` within ``radius`` cycles a box."""

    def __init__(self, box: int, radius: float, device: torch.device) -> None:
        ky, kx = (k.round() for k in torch.broadcast_tensors(*frequencies((box, box), 1 / box, device)))
        wanted = (
            ((kx > 0) | (ky >= 0)) & (torch.hypot(ky, kx) <= radius) & (torch.maximum(ky.abs(), kx) < box / 2)
        )
        self.box, self.index = box, wanted.ravel().nonzero()[:, 0]
        self.k_yx = torch.stack([ky.ravel(), kx.ravel()], dim=1)[self.index]

    def take(self, spectra: torch.Tensor, offsets_yx: torch.Tensor) -> torch.Tensor:
        """``(n, points)`` complex values, with the origin at each offset from index ``box // 2``."""
        return shifted(spectra, offsets_yx + self.box // 2).flatten(1)[:, self.index]


class Backprojector:
    """Adds slices into the sums of one or more maps."""

    def __init__(self, radius: float, count: int, device: torch.device) -> None:
        self.grid, self.radius, self.blurs = FourierGrid(radius, device), radius, 1.0
        self.sums = torch.zeros(3, count, *self.grid.shape, device=device)
        """The data's real and imaginary parts, and their weight."""

    def add(
        self,
        data: torch.Tensor,
        weights: torch.Tensor,
        k_yx: torch.Tensor,
        matrices: torch.Tensor,
        maps: torch.Tensor,
    ) -> None:
        """Add ``(n, points)`` complex data, already times their CTF, and their weights, to the ``(n,)`` maps."""
        flat, size = self.sums.view(3, -1), rows_at_once(len(k_yx), k_yx.device)
        once = torch.where(k_yx.any(dim=1), 1.0, 0.5)  # The origin is its own Friedel mate.
        for rows in (slice(start, start + size) for start in range(0, len(data), size)):
            cells, (x, y, z), signs = self.grid.locate(slice_points(matrices[rows], k_yx))
            cells = cells.add_(maps[rows, None].to(cells) * self.grid.size).ravel()
            shares = torch.stack([data[rows].real, data[rows].imag * signs, weights[rows]]).mul_(once)
            corners = iter(self.grid.corners)
            for plane in _split(shares, z):
                for line in _split(plane, y):
                    for node, corner in zip(_split(line, x), corners, strict=False):
                        for total, values in zip(flat, node, strict=True):
                            total[corner:].index_add_(0, cells, values.ravel())

    def close(self, symmetry: Symmetry) -> None:
        """Add each slice's Friedel and symmetry mates. Call it once, after the last ``add``."""
        mates = self.sums[..., 0].flip(2, 3)
        mates[1].neg_()
        self.sums[..., 0] += mates
        for matrices in symmetry.factors:
            self.sums = self._with_copies(matrices[1:])
            self.blurs += 0 if on_grid(matrices) else 1 - 1 / len(matrices)

    def _with_copies(self, matrices: np.ndarray) -> torch.Tensor:
        grid, total = self.grid, self.sums.clone()
        steps, source = grid.steps / grid.reach, self.sums.flatten(0, 1)[None]
        planes = rows_at_once(grid.shape[1] * grid.shape[2], grid.device)
        for matrix in matrices:
            if np.allclose(np.abs(matrix), np.eye(3)):
                _add_half_turn(total, self.sums, matrix.diagonal())
                continue
            mode, (x, y, z) = (
                "nearest" if on_grid(matrix) else "bilinear",
                torch.as_tensor(matrix.T).to(steps),
            )
            in_plane = steps[:, None, None] * y + steps[grid.reach :, None] * x
            for start in range(0, len(steps), planes):
                points = in_plane + steps[start : start + planes, None, None, None] * z
                signs = torch.copysign(steps[-1], points[..., :1])
                points.mul_(signs)[..., 0].mul_(2).sub_(1)
                copy = F.grid_sample(source, points[None], mode, align_corners=True)[0].unflatten(0, (3, -1))
                copy[1] *= signs[..., 0]
                total[:, :, start : start + planes] += copy
        return total

    def volume(self, box: int, which: int | None = None, ridge: torch.Tensor | None = None) -> torch.Tensor:
        """One map, or that of all the slices together, in a box of any size that holds its detail.

        ``ridge`` is each shell's noise-to-signal ratio, for a Wiener filter. The map's projections have the scale
        of the images: in a smaller box, each pixel holds the sum of those that it stands for. As in RELION,
        the corners of the box, which lie outside most images, are flattened.
        """
        real, imag, weight = self.sums.sum(1) if which is None else self.sums[:, which]
        shells, sizes = self.grid.shells
        mean = weight.new_zeros(len(sizes)).index_add_(0, shells, weight.ravel()) / sizes
        floor = mean * _FLOOR
        if ridge is not None:
            floor[: len(ridge)] += mean[: len(ridge)] * ridge[: len(mean)]
        floor[:2] *= 0.01  # The origin's great weight would otherwise damp its sparsely seen neighbours.
        floor[-1] = torch.inf
        gain = (
            floor.clamp_min(1e-20)
            .index_select(0, shells)
            .view_as(weight)
            .add_(weight)
            .reciprocal_()
            .mul_(1 + _FLOOR)
        )
        volume = self.grid.invert(torch.complex(real * gain, imag * gain), box, self.blurs)
        corners = 1 - fade(radii(box, volume.device), box / 2, box / 2 + _RIM_PX)
        return volume.lerp_((volume * corners).sum() / corners.sum(), corners)


def _split(values: torch.Tensor, places: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    upper = values * places
    return values - upper, upper


def _add_half_turn(total: torch.Tensor, sums: torch.Tensor, signs_xyz: np.ndarray) -> None:
    """A half turn about x, y or z needs no resampling."""
    x, y, z = signs_xyz
    axes = [axis for axis, sign in ((1, z), (2, y)) if sign * x < 0]
    for part, factor in enumerate((1, round(x), 1)):
        total[part].add_(sums[part].flip(axes), alpha=factor)


def reconstruct_halves(
    stack: Stack,
    poses: Poses,
    halves: np.ndarray,
    symmetry: Symmetry,
    device: torch.device,
    progress: Progress = silent,
) -> tuple[np.ndarray, np.ndarray]:
    """The map of all the particles and the ``(2, box, box, box)`` half maps, unmasked and unfiltered.

    ``halves`` holds 0 or 1 for each particle. The images are read in batches and used as they are stored.
    """
    box = stack.box
    plane, sums = HalfPlane(box, box // 2, device), Backprojector(box // 2, 2, device)
    offsets = poses.offsets_yx + (0 if stack.offsets_yx is None else stack.offsets_yx)
    size = 16 * rows_at_once(box * box, device)
    for batch in np.split(np.arange(stack.count), range(size, stack.count, size)):
        progress("Reconstructing", int(batch[0]), stack.count)
        spectra = torch.fft.rfft2(torch.as_tensor(stack.read(batch), dtype=torch.float32, device=device))
        if not (finite := spectra[:, 0, 0].isfinite()).all():
            raise PicksortError(
                f"Particle {batch[int(finite.int().argmin())] + 1} has pixels that are NaN or infinite."
            )
        ctfs = stack.transfer(batch, *plane.k_yx.T)
        matrices, centres, maps = (
            torch.as_tensor(each[batch]).to(ctfs) for each in (poses.matrices, offsets, halves)
        )
        data = plane.take(spectra, centres) * stack.still_to_apply(batch, ctfs)
        sums.add(data, ctfs.square(), plane.k_yx, matrices, maps)
    sums.close(symmetry)
    if not (whole := sums.volume(box)).any():
        raise PicksortError("The particle images are blank.")
    return whole.cpu().numpy(), np.stack([sums.volume(box, half).cpu().numpy() for half in (0, 1)])
