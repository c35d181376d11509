"""Cutting particles out of a micrograph, in RELION's order: cut, phase-flip, rescale, normalise, invert.

Only phase flipping needs torch, so a plain extraction starts at once.
"""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy import fft

if TYPE_CHECKING:
    from picksort.particles.methods.ctf import Ctf

BACKGROUND = 0.75
"""The diameter of the circle outside which a box is background, as a share of the box."""

_BATCH_PIXELS = 1 << 19


def cut_boxes(pixels: np.ndarray, centres_yx: np.ndarray, box: int) -> np.ndarray:
    """``(n, box, box)`` float32 squares of ``(h, w)`` pixels, with each whole-numbered centre at ``box // 2``.

    What lies past the edge is filled with the box's own background.
    """
    boxes = np.empty((len(centres_yx), box, box), np.float32)
    (height, width), steps = pixels.shape, np.arange(box)
    for target, (top, left) in zip(boxes, (centres_yx - box // 2).tolist(), strict=True):
        if 0 <= top <= height - box and 0 <= left <= width - box:
            target[:] = pixels[top : top + box, left : left + box]
        else:
            rows, columns = top + steps, left + steps
            real = np.outer((rows >= 0) & (rows < height), (columns >= 0) & (columns < width))
            target[:] = pixels.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
            target[~real] = _filling(target, real, np.random.default_rng([top + box, left + box]))
    return boxes


def _filling(image: np.ndarray, real: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Values for the pixels of a box that are not ``real``: its background's ramp, and its noise in random order.

    Repeated or mirrored pixels would make a pattern, on which boxes align better than on their particles.
    """
    background, planes, _ = _ramps(len(image))
    known = real.ravel() & (background > 0)
    values, basis = image.ravel()[known].astype(float), planes[:, known].astype(float)
    ramp = np.linalg.lstsq(basis @ basis.T, basis @ values)[0]
    return ramp @ planes[:, ~real.ravel()] + rng.choice(values - ramp @ basis, np.count_nonzero(~real))


def edge_distances(centres_yx: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """From each of ``(n, 2)`` centres to the nearest edge of an ``(h, w)`` image; negative outside it."""
    return np.minimum(centres_yx + 0.5, np.array(shape) - 0.5 - centres_yx).min(axis=1)


def are_whole(centres_yx: np.ndarray, shape: tuple[int, ...], diameter_px: float) -> np.ndarray:
    """Whether each of ``(n, 2)`` particles lies in an ``(h, w)`` image without being cut by its edge."""
    return edge_distances(centres_yx, shape) >= diameter_px / 2


def _kept_rows(size: int) -> np.ndarray:
    return np.r_[: size // 2 + 1, 1 - size // 2 : 0]


def resized(boxes: np.ndarray, size: int, signs: np.ndarray | None = None) -> np.ndarray:
    """Fourier-crop even ``(n, box, box)`` images to an even ``size``, times ``signs`` on its ``rfft2`` grid."""
    if size == boxes.shape[-1] and signs is None:
        return boxes
    spectra = fft.fft(fft.rfft(boxes, norm="forward")[..., : size // 2 + 1], axis=-2, norm="forward")
    spectra = spectra[:, _kept_rows(size)]
    return fft.irfft2(spectra if signs is None else spectra * signs, (size, size), norm="forward")


@cache
def _ramps(box: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The background's weights, the ``(3, pixels)`` planes 1, y and x, and what fits them to the background."""
    y, x = np.mgrid[:box, :box].reshape(2, -1) - box // 2
    outside = y**2 + x**2 > int(BACKGROUND * box / 2) ** 2
    planes = np.stack([np.ones_like(x), y, x]).astype(float)
    fit = np.linalg.solve((planes * outside) @ planes.T, planes * outside).T
    return (outside / outside.sum()).astype(np.float32), planes.astype(np.float32), fit.astype(np.float32)


def normalised(boxes: np.ndarray) -> np.ndarray:
    """Remove the background's ramp and give it mean 0 and deviation 1. A flat background is not scaled."""
    background, planes, fit = _ramps(boxes.shape[-1])
    rows = boxes.reshape(len(boxes), len(background))
    rows = rows - rows[:, :1]  # Keeps a large mean from costing precision, and a constant box exactly zero.
    rows -= (rows @ fit) @ planes
    deviation = np.sqrt(np.square(rows) @ background)
    rows /= np.where(deviation > 0, deviation, 1)[:, None]
    return rows.reshape(boxes.shape)


def extract_boxes(
    pixels: np.ndarray,
    centres_yx: np.ndarray,
    box: int,
    size: int,
    flip: "Ctf | None" = None,
    pixel_size: float = 1.0,
) -> np.ndarray:
    """``(n, size, size)`` normalised particles from boxes of ``box`` pixels. Centres are cut to whole numbers.

    With ``flip``, they are phase-flipped by that CTF; ``pixel_size`` is the micrograph's, in Å.
    """
    signs = None
    if flip is not None:
        # Cut from a grid one wider, so that the Nyquist row has positive frequency, as in `resized` and RELION.
        values = flip.on_grid((size + 2, size + 2), pixel_size * box / (size + 2)).numpy()
        signs = np.where(values[_kept_rows(size), : size // 2 + 1] < 0, -1, 1).astype("f4")
    particles = np.empty((len(centres_yx), size, size), np.float32)
    centres, step = centres_yx.astype(int), max(1, _BATCH_PIXELS // box**2)
    for start in range(0, len(centres), step):
        boxes = cut_boxes(pixels, centres[start : start + step], box)
        particles[start : start + step] = normalised(resized(boxes, size, signs))
    return particles


def memory_needed(count: int, box: int, size: int) -> int:
    """About how many bytes ``extract_boxes`` takes: the particles twice, one transform, and the ramps' fit."""
    return int(count) * 8 * size**2 + 24 * box**2 + 120 * size**2


def are_dark(mean: np.ndarray) -> bool:
    """Whether the ``(box, box)`` mean of normalised particles is darker than its background.

    The strongest ring near the centre decides, so a bright fringe, a pool of stain or a hollow core does not.
    """
    box = len(mean)
    radius = np.hypot(*(np.mgrid[:box, :box] - box // 2)) / box
    ring = (radius * 16).astype(int).ravel()
    profile = np.bincount(ring, mean.ravel()) / np.maximum(np.bincount(ring), 1)
    return bool(profile[ring] ** 3 @ np.exp(-0.5 * (radius.ravel() / 0.18) ** 2) < 0)
