"""Texture analysis: local normalisation, the textons, and their rotation-invariant groups."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy.ndimage import uniform_filter

from picksort.imaging.device import batch_size
from picksort.imaging.patches import cut_patches
from picksort.imaging.products import dot_products
from picksort.picking.methods.picker import Lesson
from picksort.picking.methods.scan import TILE, in_tiles

TEXTONS = 1000
R_TEXTONS = 100
LEVELS = 16
"""The bins of an intensity histogram."""
EXEMPLAR = 3.0
"""The side of an exemplar, and of the window of normalisation, in diameters."""

_PATCHES = 40_000
_ROUNDS = 8
_LEAST_VARIANCE = 0.25
"""Against the mean over all windows. It keeps the grain of an empty region from being stretched into objects."""


def normalise_locally(image: torch.Tensor, side: float) -> torch.Tensor:
    """Give each channel of ``(c, h, w)`` mean 0 and variance 1 in the square window around every pixel."""
    window = (1, *[2 * int(side / 2) + 1] * 2)
    pixels = image.cpu().numpy()
    pixels = pixels - pixels.mean(axis=(1, 2), keepdims=True)
    pixels /= np.abs(pixels).max(axis=(1, 2), keepdims=True).clip(1e-30)
    mean = uniform_filter(pixels, window)
    variance = uniform_filter(np.square(pixels), window) - np.square(mean)
    floor = (_LEAST_VARIANCE * variance.mean(axis=(1, 2), keepdims=True)).clip(1e-12)
    return torch.from_numpy((pixels - mean) / np.sqrt(np.maximum(variance, floor)))


def nearest(points: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
    """For each of ``(n, d)`` points, the index of the nearest of ``(k, d)`` centres."""
    # The nearest centre has the largest  centre . point - |centre|^2 / 2.
    centres = torch.cat([centres, -0.5 * centres.square().sum(dim=1, keepdim=True)], dim=1)
    indices = []
    for part in F.pad(points, (0, 1), value=1.0).split(
        batch_size(points.device, 8 * len(centres), on_cpu=1024)
    ):
        # Pooling with the points as channels is vectorised on a CPU, where argmax is not.
        closeness = dot_products(centres, part)[None, :, None].permute(0, 3, 1, 2)
        indices.append(F.max_pool2d(closeness, (len(centres), 1), return_indices=True)[1].flatten())
    return torch.cat(indices)


@dataclass(frozen=True)
class Codebook:
    """Typical small patches, and the histogram bins that each counts towards."""

    textons: torch.Tensor
    """``(k, c, side, side)``, from dark to bright. The side is odd."""
    bins: np.ndarray
    """``(k, 1 + c)``: each texton's r-texton, then the intensity bin of its central pixel in each channel."""

    @property
    def reach(self) -> int:
        """How far a patch extends from its central pixel."""
        return self.textons.shape[-1] // 2

    @property
    def bin_count(self) -> int:
        """The length of one window's histograms, end to end."""
        return R_TEXTONS + LEVELS * self.textons.shape[1]

    def label(self, tile: torch.Tensor) -> torch.Tensor:
        """The ``(h, w)`` nearest textons of a normalised ``(c, h + 2 reach, w + 2 reach)`` tile."""
        side = self.textons.shape[-1]
        patches = tile.to(self.textons).unfold(1, side, 1).unfold(2, side, 1).permute(1, 2, 0, 3, 4)
        labels = nearest(patches.reshape(-1, self.textons[0].numel()), self.textons.flatten(1))
        return labels.view(patches.shape[:2]).short()

    def texton_map(self, image: torch.Tensor, border: int = 0) -> torch.Tensor:
        """The textons of a whole normalised image and of a ``border`` beyond it, on the CPU."""
        padded = F.pad(image[None], [border] * 4, mode="replicate")[0]
        return in_tiles(self.label, padded, self.reach, 1, TILE).cpu()

    def denoised(self, texton_map: torch.Tensor) -> torch.Tensor:
        """The ``(c, h, w)`` image made of the textons' central pixels."""
        return self.textons[..., self.reach, self.reach].T.cpu()[:, texton_map.int()]


def learn_codebook(lesson: Lesson, diameter: float, device: torch.device) -> Codebook:
    """Cluster patches a quarter of a diameter wide by k-means: those of the exemplars or, with none, any.

    The textons come in fours, each a quarter turn from the last, so turning an image only exchanges their labels.
    """
    patches = _sample_patches(lesson, diameter).to(device)
    upright = patches[: TEXTONS // 4]
    for done in range(_ROUNDS):
        textons = _with_turns(upright)
        labels = nearest(patches.flatten(1), textons.flatten(1))
        sums = torch.zeros_like(textons).index_put_((labels,), patches, accumulate=True).chunk(4)
        total = torch.stack([part.rot90(-turns, (2, 3)) for turns, part in enumerate(sums)]).sum(dim=0)
        counts = torch.bincount(labels % len(upright), minlength=len(upright)).view(-1, 1, 1, 1)
        upright = torch.where(counts > 0, total / counts, upright)
        lesson.progress("Learning textons", done + 1, _ROUNDS)
    textons = _with_turns(upright)
    textons = textons[textons.mean(dim=(1, 2, 3)).argsort(stable=True)]
    return Codebook(textons, texton_bins(textons.cpu().numpy()))


def _with_turns(patches: torch.Tensor) -> torch.Tensor:
    return torch.cat([patches.rot90(turns, (2, 3)) for turns in range(4)])


def _sample_patches(lesson: Lesson, diameter: float) -> torch.Tensor:
    """``(n, c, side, side)`` patches on whole pixels, in random order."""
    rng = np.random.default_rng(lesson.seed)
    patches = []
    for marked in lesson.images:
        shape = np.array(marked.image.shape[1:])
        if lesson.count:
            places = np.repeat(marked.examples, -(-_PATCHES // lesson.count), axis=0)
            places = places + rng.uniform(-0.5, 0.5, places.shape) * EXEMPLAR * diameter
        else:
            places = rng.uniform(0, shape - 1, (-(-_PATCHES * shape.prod() // lesson.area), 2))
        patches.append(cut_patches(marked.image, torch.tensor(places.round()), 2 * int(diameter / 8) + 1))
    return torch.cat(patches)[rng.permutation(sum(map(len, patches)))]


def texton_bins(textons: np.ndarray) -> np.ndarray:
    """``Codebook.bins`` for ``(k, c, side, side)`` textons.

    An r-texton is a cluster, by complete linkage, of textons whose intensity histograms are close in χ².
    """
    from scipy.cluster.hierarchy import fcluster, linkage  # Needed only to learn, and slow to load.

    count, channels, side, _ = textons.shape
    low, high = np.quantile(textons, [0.002, 0.998], axis=(0, 2, 3), keepdims=True)
    scaled = np.clip((textons - low) / np.maximum(high - low, 1e-12), 0, 1)
    # A patch has few pixels, so each is shared between its two nearest bins.
    shares = (1 - np.abs(scaled[..., None] * (LEVELS - 1) - np.arange(LEVELS))).clip(0)
    histograms = shares.mean(axis=(2, 3)).reshape(count, -1)
    groups = fcluster(linkage(chi_squared(histograms), "complete"), R_TEXTONS, "maxclust") - 1
    levels = np.minimum(scaled[..., side // 2, side // 2] * LEVELS, LEVELS - 1).astype(int)
    return np.column_stack([groups, R_TEXTONS + LEVELS * np.arange(channels) + levels]).astype(np.int32)


def chi_squared(histograms: np.ndarray) -> np.ndarray:
    """The χ² distance between each pair of ``(n, bins)`` histograms, in scipy's condensed order."""
    rows = (
        0.5 * ((own - histograms[after:]) ** 2 / (own + histograms[after:] + 1e-12)).sum(axis=1)
        for after, own in enumerate(histograms, start=1)
    )
    return np.concatenate(list(rows))
