"""Finding particles that show the same piece of a micrograph, and keeping them in one half.

Two such images share their noise, which an FSC between them would take for signal. They are known by the
speckle of their power spectra: it is the noise's own, and a shift hardly changes it.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from picksort.particles.methods.ctf import frequencies
from picksort.particles.methods.stack import Stack

_COARSEST = 0.12
"""In cycles a pixel. Below it, particles that are seen from one side are alike without being the same."""
_MOST_VALUES = 1024
_BATCH_PIXELS, _BLOCK = 1 << 20, 1024
_SAME_DEFOCUS = 300.0
"""In Å. Particles that differ by more are not from one place, and need not be compared."""
_DEVIATIONS, _LEAST_ALIKE, _SURELY_ALIKE = 8, 0.3, 0.9
"""Speckle correlates as the square of the share of the box that two images have in common."""
_SCALE, _AROUND = 32, 5


def repeated_images(stack: Stack) -> np.ndarray:
    """``(pairs, 2)``: the indices of images that have over half of their area in common."""
    size = max(1, _BATCH_PIXELS // stack.box**2)
    batches = np.split(np.arange(stack.count), range(size, stack.count, size))
    speckles = torch.cat([_speckle(torch.as_tensor(stack.read(batch)).float()) for batch in batches])
    defocus = np.zeros(stack.count) if stack.ctfs is None else stack.ctfs[:, :2].mean(axis=1)
    blocks = np.split(np.argsort(defocus, kind="stable"), range(_BLOCK, stack.count, _BLOCK))
    least, pairs = _least_alike(speckles[:: 1 + stack.count // 300]), []
    for number, block in enumerate(blocks):
        for other in blocks[number:]:
            if defocus[other[0]] > defocus[block[-1]] + _SAME_DEFOCUS:
                break
            rows, columns = np.nonzero(_correlations(speckles[block], speckles[other]) > least)
            pairs.append(np.c_[block[rows], other[columns]])
    found = np.concatenate(pairs)
    return found[found[:, 0] != found[:, 1]]


def _speckle(images: torch.Tensor) -> torch.Tensor:
    """``(n, values)`` int8: how far each Fourier amplitude is from those round it. A blank has zeros."""
    box = images.shape[-1]
    ky, kx = torch.broadcast_tensors(*frequencies((box, box), 1.0, images.device))
    radius = torch.hypot(ky, kx)
    # The axes hold the edges of the box, and a detector's lines.
    wanted = (radius > _COARSEST) & (radius < 0.5) & (kx > 0) & (ky != 0)
    step = math.ceil(int(wanted.sum()) / _MOST_VALUES)
    amplitudes = torch.fft.fftshift(torch.fft.rfft2(images).abs(), 1)
    around = F.avg_pool2d(amplitudes, _AROUND, 1, _AROUND // 2, count_include_pad=False)
    departures = (amplitudes / around)[:, torch.fft.fftshift(wanted, 0)][:, ::step] - 1
    return (_SCALE * departures.nan_to_num(0, 0, 0).clamp_max(2)).round().to(torch.int8)


def _correlations(first: torch.Tensor, second: torch.Tensor) -> np.ndarray:
    one, other = (F.normalize(each.float(), dim=1) for each in (first, second))
    return (one @ other.T).numpy()


def _least_alike(speckles: torch.Tensor) -> float:
    """The correlation that different images do not reach. It is higher for small boxes, and with little noise."""
    deviation = 1.48 * np.median(np.abs(_correlations(speckles, speckles)))
    return float(np.clip(_DEVIATIONS * deviation, _LEAST_ALIKE, _SURELY_ALIKE))


def same_label(labels: np.ndarray) -> np.ndarray:
    """``(n, 2)``: each index, paired with the first that has its label."""
    _, firsts, which = np.unique(labels, return_index=True, return_inverse=True)
    return np.c_[np.arange(len(labels)), firsts[which]]


def linked_groups(pairs: np.ndarray, count: int) -> np.ndarray:
    """``(count,)``: a number from 0 for each particle, the same for those that a chain of pairs joins."""
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def deal_groups(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """``(n,)``: 0 or 1 for each particle. Whole groups are dealt, the largest first, to the smaller half."""
    _, which, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    halves, held = np.zeros(len(sizes), int), [0, 0]
    for group in np.lexsort((rng.permutation(len(sizes)), -sizes)):
        halves[group] = half = int(held[1] < held[0])
        held[half] += sizes[group]
    return halves[which]
