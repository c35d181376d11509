"""Coarse maps of an image's brightness and roughness, by which its ground is judged apart from its particles."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage

from picksort.imaging.normalise import robust_spread, sparse_sample
from picksort.imaging.resample import blur, to_shrunk

# Lengths are in diameters.
_BLURS = (0.042, 0.09, 0.23)
"""The bands are what each of these blurs takes away, in turn."""
_WINDOW, _WIDE = 0.3, 1.5
_EVEN = 0.3
"""The coarse band of noise has an unevenness of about 0.17."""
_FLAT = 0.12
"""A place with less grain than this share of the usual was not imaged, but filled in."""


@dataclass(frozen=True)
class Roughness:
    """Maps of a working image, with one value for each square of ``cell`` pixels."""

    cell: int
    diameter: float
    """In cells."""
    level: np.ndarray
    """``(h, w)``: the mean brightness."""
    bands: np.ndarray
    """``(3, h, w)``: the logarithm of the strength of fine, middling and coarse detail, over a particle's area."""
    flat: np.ndarray
    """``(h, w)``: where the image is constant, or repeats one row or column."""

    @staticmethod
    def of(shrunk: torch.Tensor, diameter: float) -> "Roughness":
        """Measure a ``(c, h, w)`` image whose particles are ``diameter`` pixels wide."""
        half_cell = 2 if diameter >= 18 else 1
        grey = shrunk.mean(dim=0, keepdim=True)
        grey -= float(np.median(sparse_sample(grey[0].numpy())))
        grey /= grey.abs().mean().clamp_min(1e-30)
        grain = F.pad(grey.diff(dim=1).diff(dim=2)[None], (0, 1, 0, 1), mode="replicate")[0].abs_()
        cell = 2 * half_cell
        grains = ndimage.uniform_filter(_pooled(grain, cell)[0].numpy(), 2)
        flat = grains < _FLAT * np.percentile(sparse_sample(grains), 75)
        if (border := ndimage.maximum_filter(padding(flat), 5)).any() and not border.all():
            # The jump from padding to image would make its surroundings rough.
            flat, padded = flat | border, torch.from_numpy(spread_over(border, cell, grey.shape))
            grey.masked_fill_(padded, float(np.median(_pooled(grey, cell)[0].numpy()[~border])))
        smooth = blur(grey, max(_BLURS[0] * diameter, 0.7))
        powers = [_pooled((grey - smooth).square_(), 2)]
        smooth = _pooled(smooth, 2)
        for width in _BLURS[1:]:
            smoother = blur(smooth, width * diameter / 2)
            powers.append((smooth - smoother).square_())
            smooth = smoother
        power = blur(_pooled(torch.cat(powers), half_cell), _WINDOW * diameter / cell)
        bands = (power + 1e-4 * power.mean(dim=(1, 2), keepdim=True) + 1e-30).log_() / 2
        return Roughness(cell, diameter / cell, _pooled(grey, cell)[0].numpy(), bands.numpy(), flat)

    def at(self, maps: np.ndarray, positions_yx: np.ndarray) -> np.ndarray:
        """The values, ``(..., n)``, of ``(..., h, w)`` maps in the cells of ``(n, 2)`` working positions."""
        cells = to_shrunk(positions_yx, self.cell).round().astype(int)
        rows, columns = cells.clip(0, np.array(self.level.shape) - 1).T
        return maps[..., rows, columns]

    def is_mostly_noise(self) -> bool:
        """Whether most of the image is as even as noise is."""
        return bool(self.unevenness()[-1] < _EVEN)

    def halved(self) -> "Roughness":
        """The same maps with cells twice as wide."""
        level, bands, flat = (
            _pooled(torch.from_numpy(maps).float(), 2).numpy()
            for maps in (self.level[None], self.bands, self.flat[None])
        )
        return Roughness(2 * self.cell, self.diameter / 2, level[0], bands, flat[0] > 0)

    def smoothed(self, maps: np.ndarray, sigma: float = _WIDE) -> np.ndarray:
        """``(n, h, w)`` maps, blurred by ``sigma`` diameters."""
        return blur(torch.from_numpy(np.ascontiguousarray(maps, np.float32)), sigma * self.diameter).numpy()

    def unevenness(self) -> np.ndarray:
        """``(3,)``: how much each band varies between neighbouring places, whatever regions the image has."""
        step = round(self.diameter)
        bands, flat = self.bands[:, ::step, ::step], self.flat[::step, ::step]
        steps = np.concatenate(
            [np.diff(bands, axis=1)[:, ~flat[1:]], np.diff(bands, axis=2)[:, ~flat[:, 1:]], np.zeros((3, 1))],
            axis=1,
        )
        return np.array([max(robust_spread(band) / 2**0.5, 0.01) for band in steps])


def padding(flat: np.ndarray) -> np.ndarray:
    """The mask of the rows and columns along an image's sides that are flat from end to end."""
    sides = [lines > 0.98 for lines in (flat.mean(axis=1), flat.mean(axis=0))]
    rows, columns = (np.minimum.accumulate(side) | np.minimum.accumulate(side[::-1])[::-1] for side in sides)
    return rows[:, None] | columns


def spread_over(cells: np.ndarray, size: int, shape: tuple[int, ...]) -> np.ndarray:
    """A map with each value repeated over a square of this ``size``, cut to the last two sides of ``shape``."""
    return cells.repeat(size, axis=0).repeat(size, axis=1)[: shape[-2], : shape[-1]]


def _pooled(images: torch.Tensor, size: int) -> torch.Tensor:
    return F.avg_pool2d(images, size, ceil_mode=True) if size > 1 else images
