"""Changing the size of an image's pixels, and blurring.

Whole numbers are pixel centres, so position ``p`` of an image shrunk by ``factor`` lies at
``(p + 0.5) * factor - 0.5`` in the original.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F

_STRIP_PIXELS = 1 << 22


def to_shrunk(positions: np.ndarray, factor: float) -> np.ndarray:
    """Map positions in an image to the same image shrunk by ``factor``."""
    return (positions + 0.5) / factor - 0.5


def from_shrunk(positions: np.ndarray, factor: float) -> np.ndarray:
    """Map positions in an image shrunk by ``factor`` back to the original."""
    return (positions + 0.5) * factor - 0.5


def shrink(pixels: np.ndarray, factor: float) -> torch.Tensor:
    """Resample ``(c, h, w)`` pixels of any type to float32 pixels ``factor`` times as wide, without aliasing.

    The result has ``ceil(h / factor)`` rows and ``ceil(w / factor)`` columns, and shares no memory with
    the input. A factor below 1 enlarges. No full-size float copy is made of an image that is shrunk much.
    """
    bin_size = max(1, int(factor / 1.3))
    binned = _bin(pixels, bin_size)
    if factor == 1:
        return binned
    height, width = (math.ceil(side / factor) for side in pixels.shape[-2:])
    spare = math.ceil(factor / bin_size) + 1
    padded = F.pad(binned[None], (0, spare, 0, spare), mode="replicate")
    scaled = F.interpolate(padded, scale_factor=bin_size / factor, mode="bicubic", antialias=True)
    return scaled[0, :, :height, :width].contiguous()


def _bin(pixels: np.ndarray, size: int) -> torch.Tensor:
    """Average square blocks, a strip at a time. Blocks cut by the far edges average what they hold."""
    if size == 1:
        return torch.from_numpy(np.array(pixels, dtype=np.float32, order="C"))
    rows = size * max(1, _STRIP_PIXELS // (size * pixels.shape[-1]))
    strips = []
    for top in range(0, pixels.shape[-2], rows):
        strip = pixels[:, top : top + rows]
        whole = strip.shape[1] // size * size
        blocks = strip[:, :whole].reshape(len(strip), whole // size, size, strip.shape[2])
        means = blocks.sum(axis=2, dtype=np.float32) / size
        if whole < strip.shape[1]:
            means = np.concatenate([means, strip[:, whole:].mean(1, np.float32, keepdims=True)], axis=1)
        strips.append(F.avg_pool1d(torch.from_numpy(np.ascontiguousarray(means)), size, ceil_mode=True))
    return torch.cat(strips, dim=1)


def blur(images: torch.Tensor, sigma: float) -> torch.Tensor:
    """Gaussian blur of ``(c, h, w)`` images; near an edge it is the weighted mean of the pixels inside.

    A wide blur is taken on a coarser grid, so the cost does not grow with ``sigma``.
    """
    height, width = images.shape[-2:]
    step = int(sigma / 3)
    if step > 1:
        coarse = blur(F.avg_pool2d(images, step, ceil_mode=True), sigma / step)
        return F.interpolate(coarse[None], scale_factor=float(step), mode="bilinear")[0, :, :height, :width]
    reach = math.ceil(3 * sigma)
    kernel = torch.exp(-0.5 * (torch.arange(-reach, reach + 1, device=images.device) / sigma) ** 2).tolist()
    for axis, length in ((-2, height), (-1, width)):
        total = torch.zeros_like(images)
        weight = images.new_zeros((length, 1) if axis == -2 else (1, length))
        for offset, tap in zip(range(-reach, reach + 1), kernel, strict=True):
            span = length - abs(offset)
            if span > 0:
                start = max(0, -offset)
                total.narrow(axis, start, span).add_(images.narrow(axis, start + offset, span), alpha=tap)
                weight.narrow(axis, start, span).add_(tap)
        images = total.div_(weight)
    return images
