"""Denoising with a mixture of textons: typical low-passed patches, each with the ways in which it varies.

A patch becomes the mean of what each texton's Wiener filter makes of it, weighted by how likely that texton is.
This is the Gaussian mixture prior of Zoran and Weiss (ICCV 2011), learnt from the noisy images themselves.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from scipy.fft import dct

from picksort.imaging.patches import cut_patches
from picksort.imaging.resample import shrink
from picksort.picking.methods.preparation import check_usable
from picksort.picking.methods.scan import in_tiles
from picksort.picking.methods.texton.codebook import EXEMPLAR, normalise_locally

WORKING_DIAMETER = 20.0
PATCHES = 16_000
"""So many are enough to learn from."""

_SIDE, _TEXTONS, _ROUNDS, _TILE = 11, 12, 12, 160
_COARSE, _FINE = 35, 45
"""Of a patch's cosine waves, so many are kept, and the next up to here measure the noise."""
_MOST_NOISE = 1.5
"""Ice makes noise uneven, so a coarse wave may have this many times the noise variance of the fine ones."""
_BLUR_SHARE, _BLUR_CYCLES = 0.2, 1.7
"""Particles too faint to shape any texton still show in a blur. So a share of the image is kept as it is, up to
about this many cycles in a diameter."""


def shrunk_image(pixels: np.ndarray, diameter: float) -> tuple[torch.Tensor, float]:
    """``(c, h, w)`` pixels at the working scale, in local standard deviations, and by what factor they shrank."""
    check_usable(pixels, diameter)
    factor = max(diameter / WORKING_DIAMETER, 1.0)
    return normalise_locally(shrink(pixels, factor), EXEMPLAR * diameter / factor), factor


def sample_patches(
    image: torch.Tensor, examples_yx: np.ndarray, count: int, rng: np.random.Generator
) -> torch.Tensor:
    """``(n, side, side)`` patches of all channels of a ``shrunk_image``: around the examples or, with none, any."""
    shape, count = np.array(image.shape[1:]), -(-count // len(image))
    if len(examples_yx):
        offsets = rng.uniform(-0.5, 0.5, (count, 2)) * EXEMPLAR * WORKING_DIAMETER
        places = rng.choice(examples_yx, count) + offsets
    else:
        places = rng.uniform(0, shape - 1, (count, 2))
    edge = np.minimum(_SIDE // 2, (shape - 1) // 2)
    return cut_patches(image, torch.tensor(places.round().clip(edge, shape - 1 - edge)), _SIDE).flatten(0, 1)


@dataclass(frozen=True)
class _Textons:
    """A Gaussian mixture of low-passed patches, whose noise has the variance 1."""

    shares: torch.Tensor
    means: torch.Tensor
    """``(k, d)``."""
    variances: torch.Tensor
    axes: torch.Tensor
    """``(k, d)`` and ``(k, d, d)``: the eigenvalues and eigenvectors of the covariances."""

    @staticmethod
    def of(points: torch.Tensor, memberships: torch.Tensor) -> "_Textons":
        """The best fit to ``(n, d)`` points that belong to each texton by ``(k, n)`` shares."""
        counts = memberships.sum(dim=1, keepdim=True) + 1e-3
        means = memberships @ points / counts
        moments = torch.stack([(points.T * own) @ points for own in memberships / counts])
        variances, axes = torch.linalg.eigh(moments - means[:, :, None] * means[:, None])
        return _Textons(counts / len(points), means, variances.clamp_min(1), axes)

    def significant(self, count: int) -> "_Textons":
        """Without the variance that ``count`` points of pure noise would give by chance."""
        chance = (1 + (self.means.shape[1] / (self.shares * count)).sqrt()).square()
        return replace(self, variances=self.variances.where(self.variances > chance, 1))

    def explain(self, points: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For ``(n, d)`` points: how likely each texton is, ``(k, n)``, and the noise along its axes."""
        offsets = points @ self.axes - self.means[:, None] @ self.axes
        noise = offsets / self.variances[:, None]
        misfit = (offsets * noise).sum(dim=2) + self.variances.log().sum(dim=1, keepdim=True)
        likelihoods = (self.shares.log() - misfit / 2).softmax(dim=0)
        return likelihoods * (likelihoods > 1e-6), noise  # Denormal numbers would be slow.

    def without_noise(self, points: torch.Tensor) -> torch.Tensor:
        """The expected noise-free values of ``(n, d)`` points."""
        likelihoods, noise = self.explain(points)
        return points - torch.einsum("kne,kde->nd", likelihoods[..., None] * noise, self.axes)


@dataclass(frozen=True)
class Denoiser:
    """What was learnt of some images' patches."""

    waves: torch.Tensor
    """``(d, 1, side, side)``: the coarse cosine waves of a patch."""
    noise: torch.Tensor
    kept: torch.Tensor
    """These two are ``(d, 1, 1)``: each wave's noise, as a standard deviation, and the share of it that is kept."""
    textons: _Textons

    @staticmethod
    def learn(patches: torch.Tensor, diameter: float, rng: np.random.Generator) -> "Denoiser":
        """From ``sample_patches`` of an image whose particles were ``diameter`` pixels wide before it shrank."""
        parts = patches[rng.permutation(len(patches))].chunk(8)
        turned = [(part.mT if turn > 3 else part).rot90(turn, (1, 2)) for turn, part in enumerate(parts)]
        waves, frequencies = (own.to(patches) for own in _cosine_waves())
        points = torch.cat(turned).flatten(1) @ waves.flatten(1).T
        variances = points.square().mean(dim=0)
        noise = variances[:_COARSE].minimum(_MOST_NOISE * variances[_COARSE:].mean()).clamp_min(1e-4).sqrt()
        points = points[:, :_COARSE] / noise

        nearest = torch.cdist(points, points[rng.integers(len(points), size=_TEXTONS)]).argmin(dim=1)
        textons = _Textons.of(points, F.one_hot(nearest, _TEXTONS).T.float())
        for _ in range(_ROUNDS):
            memberships = [textons.explain(part)[0] for part in points.split(4096)]
            textons = _Textons.of(points, torch.cat(memberships, dim=1))
        cycles = frequencies[:_COARSE] * min(diameter, WORKING_DIAMETER)
        kept = _BLUR_SHARE * torch.exp(-(cycles / _BLUR_CYCLES).square())
        return Denoiser(
            waves[:_COARSE, None], noise.view(-1, 1, 1), kept.view(-1, 1, 1), textons.significant(len(points))
        )

    def apply(self, image: torch.Tensor) -> torch.Tensor:
        """Denoise each channel of a ``shrunk_image``, on the CPU."""
        (height, width), edge = image.shape[1:], _SIDE - 1
        rims = (0, 0), (edge, edge + height % 2), (edge, edge + width % 2)
        mirrored = torch.from_numpy(np.pad(image.numpy(), rims, "symmetric")).to(self.waves.device)
        channels = [in_tiles(self._tile, channel[None], edge, 2, _TILE) for channel in mirrored]
        return F.pixel_shuffle(torch.cat(channels), 2)[:, edge : edge + height, edge : edge + width].cpu()

    def _tile(self, tile: torch.Tensor) -> torch.Tensor:
        """Blend the denoised patches at every second pixel. Gives each 2 x 2 block as four channels."""
        edge, (height, width) = _SIDE - 1, tile.shape[1:]
        points = F.conv2d(tile, self.waves, stride=2) / self.noise
        cleaned = self.textons.without_noise(points.flatten(1).T).T.reshape(points.shape)
        cleaned = cleaned.lerp(points, self.kept) * self.noise
        blended = F.conv_transpose2d(cleaned, self.waves * _window().to(tile), stride=2)
        return F.pixel_unshuffle(blended[:, edge : height - edge, edge : width - edge], 2)


def _cosine_waves() -> tuple[torch.Tensor, torch.Tensor]:
    """A patch's first ``(n, side, side)`` waves, from coarse to fine, and their cycles in a pixel."""
    lines = torch.from_numpy(dct(np.eye(_SIDE), norm="ortho", axis=0))
    steps = torch.arange(_SIDE) / (2 * _SIDE)
    frequencies, order = torch.hypot(steps[:, None], steps).flatten().sort(stable=True)
    return torch.einsum("ai,bj->abij", lines, lines).flatten(0, 1)[order[:_FINE]], frequencies[:_FINE]


def _window() -> torch.Tensor:
    """The weights of a patch's pixels. Those of all patches that hold one pixel add up to 1."""
    weights = torch.exp(-2 * torch.linspace(-1, 1, _SIDE).square())
    for start in (0, 1):
        weights[start::2] /= weights[start::2].sum()
    return torch.outer(weights, weights)
