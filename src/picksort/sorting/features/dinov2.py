"""Features from the middle layers of DINOv2, which suit microscopy better than its last layer does."""

from collections.abc import Mapping

import numpy as np
import torch

from picksort.imaging.device import choose_device
from picksort.sorting.features.planes import robust_range, square
from picksort.sorting.features.vit import PATCH_PX, VisionTransformer, fastest_dtype

SIDE = 112
ZOOM = 0.55
LAYERS = (6, 9)
_MEAN, _SD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[:, :, None, None]


class Dinov2:
    """Describes an image by two views: the whole, and its centre enlarged and mirrored.

    Each view gives the mean of its patch tokens and their centre-weighted mean, at layers 6 and 9. Every three
    channels make one colour picture.
    """

    def __init__(self, weights: Mapping[str, np.ndarray], device: str = "auto") -> None:
        where = choose_device(device)
        self._network = VisionTransformer(weights, SIDE, where, fastest_dtype(where), max(LAYERS))
        steps = torch.linspace(-0.5, 0.5, SIDE // PATCH_PX, device=where) * (1 - PATCH_PX / SIDE)
        centre = torch.exp(-0.5 * (steps[:, None] ** 2 + steps**2) / 0.15**2).flatten()
        self._pools = torch.stack([torch.full_like(centre, 1 / len(centre)), centre / centre.sum()])

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """The values of ``names.DINOV2``, a row for every three channels, for an image ``(c, h, w)``."""
        views = np.concatenate([_views(image[first : first + 3]) for first in range(0, len(image), 3)])
        with torch.inference_mode():
            layers = self._network.layers(torch.from_numpy(views).to(self._network.device), LAYERS)
            pooled = torch.cat([self._pools @ tokens[:, 1:] for tokens in layers], dim=-1)
        return pooled.reshape(len(views) // 2, -1).cpu().numpy()


def _views(channels: np.ndarray) -> np.ndarray:
    """The network's two inputs ``(2, 3, side, side)`` for one to three channels."""
    whole = np.stack([square(plane, SIDE, smooth=True) for plane in channels])
    zoom = np.stack([square(plane, SIDE, ZOOM, smooth=True).T[::-1, ::-1] for plane in channels])
    low, high = np.array([robust_range(plane) for plane in whole]).T[:, :, None, None]
    # One scale for all channels keeps their colour; a channel too faint to see is stretched on its own.
    span = np.minimum(high.max() - low.min(), 3 * (high - low))
    views = np.clip(
        (np.stack([whole, zoom]) - np.maximum(low.min(), high - span)) / np.maximum(span, 1e-30), 0, 1
    )
    if len(channels) == 2:
        views = np.concatenate([views, np.zeros_like(views[:, :1])], axis=1)
    return ((views - _MEAN) / _SD).astype(np.float32)
