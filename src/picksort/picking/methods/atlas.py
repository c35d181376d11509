"""The training images as one mosaic, from which batches of distorted patches are cut."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial import cKDTree

from picksort.imaging.normalise import noise_level
from picksort.imaging.patches import cut_patches, offsets, rotations, window
from picksort.picking.methods.network import FIELD

_GUTTER = FIELD
_NOISE = 3.0
"""The most noise added to a patch, against the images' own."""
_PARTICLE_VARIETY, _CELL_VARIETY = (0.04, 0.03, 0.15), (0.1, 0.06, 0.2)
"""The spread of size, of shear and of brightness."""
_CUT_BY_EDGE = 0.15
_SWAPPED = 0.5
_OWN_GROUND = 0.6
"""Beyond this many diameters from its centre, a patch may be given another's surroundings."""


def _undo_interpolation(image: torch.Tensor) -> torch.Tensor:
    """Sharpen by as much as bilinear sampling blurs, so that patches are as crisp as whole images."""
    taps = image.new_tensor([-1, 14, -1]) / 12
    kernel = (taps[:, None] * taps).expand(len(image), 1, 3, 3)
    return F.conv2d(image[None], kernel, groups=len(image))[0]


class Atlas:
    """Images stacked top to bottom with gutters between them. Places are ``(n, 2)`` ``(y, x)`` in the stack."""

    def __init__(
        self, images: list[torch.Tensor], diameter: float, generator: torch.Generator, cells: bool
    ) -> None:
        self.diameter, self.generator, self.cells = diameter, generator, cells
        self._sizes = torch.tensor([image.shape[1:] for image in images], dtype=torch.float32)
        heights = self._sizes[:, 0] + 2 * _GUTTER
        self._origins = F.pad((heights.cumsum(0) - heights)[:, None], (0, 1)) + _GUTTER
        edge, right = _GUTTER + 1, int(self._sizes[:, 1].max())
        padded = (window(image, -edge, image.shape[1] + edge, -edge, right + edge) for image in images)
        self._mosaic = torch.cat([_undo_interpolation(image) for image in padded], dim=1)
        self._noise = (
            torch.stack([noise_level(image) for image in images]).median(dim=0).values[:, None, None]
        )
        self._spread = torch.stack([image.std(dim=(1, 2)) for image in images]).mean(dim=0)[:, None, None]
        # In bright field, a sliver with its repeated edge looks like any scratch or grid line.
        self._slivers = cells and sum(float((image - image.mean()).pow(3).mean()) for image in images) > 0
        radius = offsets(FIELD, self._mosaic.device).norm(dim=-1)
        self._surroundings = torch.sigmoid(radius - _OWN_GROUND * diameter)
        self._grain = self._normal(1024, len(self._mosaic), FIELD, FIELD) * self._noise

    def _uniform(self, *shape: int) -> torch.Tensor:
        return torch.rand(shape, generator=self.generator).to(self._mosaic.device)

    def _normal(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=self.generator).to(self._mosaic.device)

    def places(self, positions: list[np.ndarray]) -> torch.Tensor:
        """Each image's own positions as places in the stack."""
        pairs = zip(positions, self._origins, strict=True)
        return torch.cat([torch.tensor(own, dtype=torch.float32) + origin for own, origin in pairs])

    def random_places(self, count: int) -> torch.Tensor:
        """Places spread evenly over the images."""
        which = torch.multinomial(self._sizes.prod(dim=1), count, replacement=True, generator=self.generator)
        return self._origins[which] + torch.rand(count, 2, generator=self.generator) * (
            self._sizes[which] - 1
        )

    def clear_of(self, places: torch.Tensor, others: torch.Tensor, distance: float) -> torch.Tensor:
        """The places that are more than ``distance`` diameters from all the others."""
        return places[cKDTree(others.numpy()).query(places.numpy())[0] > distance * self.diameter]

    def draw(self, rows: torch.Tensor, count: int) -> torch.Tensor:
        """``count`` of the rows, at random; none if there are none."""
        return rows[torch.randint(len(rows), (count,), generator=self.generator)] if len(rows) else rows

    def beside(self, places: torch.Tensor, nearest: float, farthest: float) -> torch.Tensor:
        """Each place moved in a random direction, by between ``nearest`` and ``farthest`` diameters."""
        angle, share = torch.rand(2, len(places), 1, generator=self.generator)
        direction = torch.cat([(angle * math.tau).sin(), (angle * math.tau).cos()], dim=1)
        return places + direction * self.diameter * (nearest + (farthest - nearest) * share)

    def patches(self, places: torch.Tensor) -> torch.Tensor:
        """``(n, c, FIELD, FIELD)`` patches, each turned, stretched, relit and made noisier at random.

        Half get another patch's surroundings. With the noise, that keeps the network from recognising a few
        examples by their neighbours or their grain. Some patches of cells show only the sliver
        that an image's edge would leave.
        """
        count, (size, shear, light) = len(places), _CELL_VARIETY if self.cells else _PARTICLE_VARIETY
        turn = rotations(self._uniform(count) * math.tau, self._uniform(count) < 0.5)
        stretch = torch.eye(2, device=turn.device) * (size * self._normal(count, 1, 1)).exp()
        matrices = turn @ (stretch + shear * self._normal(count, 2, 2))
        cut = self._uniform(count) < _CUT_BY_EDGE * self._slivers
        inset = cut * (0.05 + 0.4 * self._uniform(count)) * self.diameter
        places = places.to(turn.device) + inset[:, None] * matrices[:, :, 1]
        batch = cut_patches(self._mosaic, places, FIELD, matrices)
        swapped = (self._uniform(count, 1, 1, 1) < _SWAPPED) * self._surroundings
        batch = batch.lerp(batch[torch.randperm(count, generator=self.generator)], swapped)
        batch.addcmul_(self.draw(self._grain, count), _NOISE * self._uniform(count, 1, 1, 1))
        if self._slivers:
            batch = _beyond_edge(batch, torch.where(cut, 0.7 * (self.diameter / 2 - inset), FIELD))
        gain, level = self._normal(2, count, 1, 1, 1)
        return batch.mul_((light * gain).exp()).add_(0.1 * level * self._spread)


def _beyond_edge(batch: torch.Tensor, distance: torch.Tensor) -> torch.Tensor:
    """Patches as they would be if the image ended ``distance`` pixels left of their centres."""
    columns = torch.arange(FIELD, device=batch.device).maximum(
        (FIELD // 2 - distance).round().long()[:, None]
    )
    return batch.gather(3, columns[:, None, None].expand_as(batch))
