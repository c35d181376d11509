"""Features from the middle layers of DINOv2, which suit microscopy better than its last layer does."""

from collections.abc import Mapping

import numpy as np
import torch

from picksort.imaging.device import batch_size, choose_device, fast_type
from picksort.sorting.methods.features.planes import robust_range, square
from picksort.sorting.methods.features.vit import PATCH_PX, VisionTransformer

SIDE = 112
ZOOM = 0.55
LAYERS = (6, 9)
_BYTES_A_PICTURE, _MOST_AT_ONCE = 4 << 20, 32
_MEAN, _SD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[:, :, None, None]


class Dinov2:
    """Describes an image by two views: the whole, and its centre enlarged and mirrored.

    Each view gives the mean of its patch tokens and their centre-weighted mean, at layers 6 and 9. Every three
    channels make one colour picture.
    """

    def __init__(self, weights: Mapping[str, np.ndarray], device: str = "auto") -> None:
        where = choose_device(device)
        self._network = VisionTransformer(weights, SIDE, where, fast_type(where), max(LAYERS))
        steps = torch.linspace(-0.5, 0.5, SIDE // PATCH_PX, device=where) * (1 - PATCH_PX / SIDE)
        centre = torch.exp(-0.5 * (steps[:, None] ** 2 + steps**2) / 0.15**2).flatten()
        self._pools = torch.stack([torch.full_like(centre, 1 / len(centre)), centre / centre.sum()])
        self._batch = min(batch_size(where, _BYTES_A_PICTURE, on_cpu=1), _MOST_AT_ONCE)

    def __call__(self, images: list[np.ndarray]) -> list[np.ndarray]:
        """For the ``views`` of each image, the values of ``names.DINOV2``: a row for every three channels."""
        pairs = torch.from_numpy(np.concatenate(images))
        rows = torch.cat([self._describe(some) for some in pairs.split(self._batch)]).cpu().numpy()
        return np.split(rows, np.cumsum([len(image) for image in images[:-1]], dtype=int))

    @torch.inference_mode()
    def _describe(self, pairs: torch.Tensor) -> torch.Tensor:
        """Every batch is filled up to one size, so that no value depends on the images beside it."""
        batch = torch.zeros(self._batch, *pairs.shape[1:], device=self._network.device)
        batch[: len(pairs)] = pairs
        layers = self._network.layers(batch.flatten(0, 1), LAYERS)
        pooled = torch.cat([self._pools @ tokens[:, 1:] for tokens in layers], dim=-1)
        return pooled.view(self._batch, -1)[: len(pairs)]


def views(image: np.ndarray) -> np.ndarray:
    """The network's inputs ``(pictures, 2, 3, side, side)`` for an image ``(c, h, w)``."""
    return np.stack([_pair(image[first : first + 3]) for first in range(0, len(image), 3)])


def _pair(channels: np.ndarray) -> np.ndarray:
    """The network's two inputs ``(2, 3, side, side)`` for one to three channels."""
    whole = np.stack([square(plane, SIDE, smooth=True) for plane in channels])
    zoom = np.stack([square(plane, SIDE, ZOOM, smooth=True).T[::-1, ::-1] for plane in channels])
    low, high = np.array([robust_range(plane) for plane in whole]).T[:, :, None, None]
    # One scale for all channels keeps their colour; a channel too faint to see is stretched on its own.
    span = np.minimum(high.max() - low.min(), 3 * (high - low))
    pair = np.clip(
        (np.stack([whole, zoom]) - np.maximum(low.min(), high - span)) / np.maximum(span, 1e-30), 0, 1
    )
    if len(channels) == 2:
        pair = np.concatenate([pair, np.zeros_like(pair[:, :1])], axis=1)
    return ((pair - _MEAN) / _SD).astype(np.float32)
