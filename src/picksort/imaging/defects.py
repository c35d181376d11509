"""Removing what a camera or its software adds to an image: hot pixels, lines, and burnt-in drawings."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import ndimage

from picksort.imaging.normalise import noise_level, robust_spread, sparse_sample

_SPIKE_RANGES = 3.0
"""A spike lies this many times as far from the median as the 1st or 99th percentile: 7 deviations of noise."""
_STRIPE_ROWS, _STRIPE_WINDOW, _STRIPE_DEVIATIONS = 128, 7, 6.0
_MOST_DRAWINGS = 200
_NEAR, _FAR = 2, 5
"""In pixels from a drawing: just past its smoothed edge, and where an object's glow would have fallen further."""


def without_spikes(pixels: np.ndarray, reach: int) -> np.ndarray:
    """``(c, h, w)`` pixels with extreme points and lines, up to ``reach`` wide, replaced by their neighbours' mean.

    The input is left as it is, and is given back if it has none.
    """
    repaired = pixels
    for channel, plane in enumerate(pixels):
        low, middle, high = np.percentile(sparse_sample(plane).astype(np.float32), [1, 50, 99])
        least, most = (
            middle + _SPIKE_RANGES * (end - middle) if end != middle else beyond
            for end, beyond in ((low, -np.inf), (high, np.inf))
        )
        if least <= plane.min() and plane.max() <= most:
            continue
        rows, columns = np.nonzero((plane < least) | (plane > most))
        corners = np.array(
            [
                plane[_reflected(rows + down, plane.shape[0]), _reflected(columns + along, plane.shape[1])]
                for step in (reach, 2 * reach)
                for down in (-step, step)
                for along in (-step, step)
            ],
            dtype=np.float32,
        )
        around = np.median(corners, axis=0)
        # An object, however bright, disturbs its neighbours too. One of them may be another spike.
        alone = np.sort(np.abs(corners - middle), axis=0)[-2] < 0.35 * np.abs(plane[rows, columns] - middle)
        if alone.any():
            repaired = pixels.copy() if repaired is pixels else repaired
            repaired[channel, rows[alone], columns[alone]] = around[alone]
    return repaired


def _reflected(indices: np.ndarray, length: int) -> np.ndarray:
    return (length - 1 - np.abs(length - 1 - np.abs(indices))).clip(0)


def remove_stripes(image: torch.Tensor) -> None:
    """Level, in place, the rows and columns of ``(c, h, w)`` that differ from their neighbours from end to end."""
    for plane, noise in zip(image, noise_level(image).tolist(), strict=True):
        for lines in (plane, plane.T):
            profile = lines[:: 1 + len(lines) // _STRIPE_ROWS].median(dim=0).values.numpy()
            offsets = profile - ndimage.median_filter(profile, _STRIPE_WINDOW, mode="nearest")
            least = max(_STRIPE_DEVIATIONS * robust_spread(np.diff(profile)) / 2**0.5, noise / 2)
            stripes = ndimage.binary_dilation(np.abs(offsets) > least)
            if noise > 0 and stripes.any():
                lines[:, stripes] -= torch.from_numpy(offsets[stripes])


def fill_border(image: torch.Tensor) -> None:
    """Give, in place, the constant rows and columns along the sides of ``(c, h, w)`` the median of the rest."""
    for plane in image:
        rows, columns = (torch.nonzero(plane.amax(dim=axis) > plane.amin(dim=axis))[:, 0] for axis in (1, 0))
        if (
            plane.numel() / 2 < len(rows) * len(columns) < plane.numel()
        ):  # More is an empty ground, not a border.
            inside = slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)
            kept = plane[inside].clone()
            plane.fill_(float(np.median(sparse_sample(kept.numpy()))))[inside] = kept


def without_drawings(pixels: np.ndarray, diameter: float) -> np.ndarray:
    """``(c, h, w)`` pixels with scale bars, text and padding painted over in the brightness around them.

    A drawing has the image's highest or lowest value all over, and a hard edge, where a saturated object
    has a glow. It is also thinner, straighter or far larger than an object of this diameter. The input is left
    as it is, and is given back if it has none.
    """
    repaired = pixels
    for channel, plane in enumerate(pixels):
        ground = float(np.median(sparse_sample(plane)))
        for value in (float(plane.max()), float(plane.min())):
            inked = plane == value
            if not _FAR <= inked.sum() <= inked.size / 2 or value == ground:
                continue
            # Smoothed letters reach the full value only here and there.
            half = (value + ground) / 2
            for solid in (inked, plane > half if value > ground else plane < half):
                for box, covered, around in _drawings(plane, solid, value, diameter):
                    repaired = pixels.copy() if repaired is pixels else repaired
                    repaired[channel][box][covered] = around
    return repaired


def _drawings(
    plane: np.ndarray, solid: np.ndarray, value: float, diameter: float
) -> Iterator[tuple[tuple[slice, ...], np.ndarray, float]]:
    """For each part of a mask that is a drawing: a box, its mask in that box, and the brightness around it."""
    labels, _ = ndimage.label(solid, np.ones((3, 3)))
    areas, boxes = np.bincount(labels[solid]), ndimage.find_objects(labels)
    largest = np.argsort(-areas)[:_MOST_DRAWINGS]
    for label in largest[areas[largest] >= _FAR]:
        box = tuple(slice(max(span.start - _FAR, 0), span.stop + _FAR) for span in boxes[label - 1])
        shape = labels[box] == label
        distance = ndimage.distance_transform_cdt(~shape)
        near, far = (plane[box][(distance == step) & ~solid[box]] for step in (_NEAR, _FAR))
        if _is_hard(value, near, far) and _is_unlike_an_object(shape, diameter):
            yield box, distance <= _NEAR, float(np.median(far))


def _is_hard(value: float, near: np.ndarray, far: np.ndarray) -> bool:
    """Whether brightness jumps from ``value`` to that of the ground at once."""
    if not len(near) or not len(far):
        return False
    jump, tail = abs(value - np.median(near)), abs(float(np.median(near)) - np.median(far))
    return bool(jump > 8 * tail and jump > 4 * robust_spread(far.astype(np.float32)))


def _is_unlike_an_object(shape: np.ndarray, diameter: float) -> bool:
    height, width = shape.any(axis=1).sum(), shape.any(axis=0).sum()
    thin = ndimage.distance_transform_cdt(np.pad(shape, 1)).max() < max(diameter / 5, 2.5)
    bar = shape.sum() > 0.9 * height * width and max(height, width) > 2 * min(height, width)
    return bool(thin or bar or shape.sum() > 10 * diameter**2)
