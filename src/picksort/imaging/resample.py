"""Changing the size of an image's pixels, and blurring.

Whole numbers are pixel centres, so position ``p`` of an image shrunk by ``factor`` lies at
``(p + 0.5) * factor - 0.5`` in the original.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F

_STRIP_PIXELS = 1 << 21


def to_shrunk(positions: np.ndarray, factor: float) -> np.ndarray:
    """Map positions in an image to the same image shrunk by ``factor``."""
    return (positions + 0.5) / factor - 0.5


def from_shrunk(positions: np.ndarray, factor: float) -> np.ndarray:
    """Map positions in an image shrunk by ``factor`` back to the original."""
    return (positions + 0.5) * factor - 0.5


def shrink(pixels: np.ndarray, factor: float) -> torch.Tensor:
    """Resample ``(c, h, w)`` pixels of any type to float32 pixels ``factor`` times as wide, without aliasing.

    The result has ``ceil(h / factor)`` rows and ``ceil(w / factor)`` columns, and shares no memory with
    the input. A factor below 1 enlarges. It works in strips, so no full-size float copy is made.
    """
    if factor == 1:
        return _bin(pixels, 1)
    bin_size, (height, width) = max(1, int(factor / 1.3)), pixels.shape[-2:]
    rows = bin_size * max(1, _STRIP_PIXELS // (bin_size * width))
    narrowed = torch.empty(len(pixels), math.ceil(height / bin_size), math.ceil(width / factor))
    for top, out in zip(range(0, height, rows), narrowed.split(rows // bin_size, 1), strict=True):
        _resample(_bin(pixels[:, top : top + rows], bin_size), bin_size / factor, 2, out)
    shrunk = torch.empty(len(pixels), math.ceil(height / factor), narrowed.shape[2])
    columns = max(1, _STRIP_PIXELS // narrowed.shape[1])
    for strip, out in zip(narrowed.split(columns, 2), shrunk.split(columns, 2), strict=True):
        _resample(strip, bin_size / factor, 1, out)
    return shrunk


def _resample(image: torch.Tensor, scale: float, axis: int, out: torch.Tensor) -> None:
    """Fill ``out`` with a ``(c, h, w)`` image that is scaled along one axis."""
    spare, length = math.ceil(1 / scale) + 1, image.shape[axis]
    if scale > 1:  # torch leaves an axis as it is unless it gains a whole pixel. A twentieth does not matter.
        spare = max(spare, min(math.ceil(1 / (scale - 1)) + 1 - length, 20 * length))
    # The further column is for torch, which scales the rows of a single column wrongly.
    padding, scales = ((0, spare, 0, 0), (1.0, scale)) if axis == 2 else ((0, 1, 0, spare), (scale, 1.0))
    padded = F.pad(image[None], padding, mode="replicate")
    scaled = F.interpolate(padded, scale_factor=scales, mode="bicubic", antialias=True)
    out.copy_(scaled[0, :, : out.shape[1], : out.shape[2]])


def _bin(pixels: np.ndarray, size: int) -> torch.Tensor:
    """Average square blocks. Blocks cut by the far edges average what they hold."""
    if size == 1:
        return torch.from_numpy(np.array(pixels, dtype=np.float32, order="C"))
    whole = pixels.shape[1] // size * size
    blocks = pixels[:, :whole].reshape(len(pixels), whole // size, size, pixels.shape[2])
    means = blocks.sum(axis=2, dtype=np.float32) / size
    if whole < pixels.shape[1]:
        means = np.concatenate([means, pixels[:, whole:].mean(1, np.float32, keepdims=True)], axis=1)
    return F.avg_pool1d(torch.from_numpy(np.ascontiguousarray(means)), size, ceil_mode=True)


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
