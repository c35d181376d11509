"""Keeping only so much of each image for training that memory and time do not grow with the data set."""

import math
from dataclasses import replace

import numpy as np

from picksort.picking.methods.picker import Marked

TRAINING_AREA = 4_000_000
"""About how many working pixels a picker learns from."""


def excerpts(marked: Marked, area: float, diameter: float) -> list[Marked]:
    """The image itself if it fits in ``area`` pixels; else windows of about that area in all, around its marks.

    Each mark lands in one window. An image with no marks gives its middle.
    """
    shape = np.array(marked.image.shape[1:])
    if shape.prod() <= area:
        return [marked]
    marks = np.concatenate([marked.examples, marked.junk])
    is_example = np.arange(len(marks)) < len(marked.examples)
    side = np.minimum(shape, math.ceil(max(math.sqrt(area / max(len(marks), 1)), 5 * diameter)))
    if len(marks) * side.prod() >= shape.prod():
        return [marked]
    pending, windows = np.ones(len(marks), dtype=bool), list[Marked]()
    while pending.any() or not windows:
        centre = marks[pending.argmax()] if len(marks) else shape / 2
        start = np.clip((centre - side / 2).astype(int), 0, shape - side)
        inside = pending & (np.abs(marks - centre) <= side / 2 - 1.5 * diameter).all(axis=1)
        inside[np.flatnonzero(pending)[:1]] = True
        windows.append(_cut(marked, start, side, marks[inside & is_example], marks[inside & ~is_example]))
        pending &= ~inside
    return windows


def around_finds(marked: Marked, diameter: float) -> Marked:
    """The part of an image that was searched, without the examples that are too rough or on foreign ground."""
    shape = np.array(marked.image.shape[1:])
    start = np.maximum(marked.examples.min(axis=0) - 4 * diameter, 0).astype(int)
    end = np.minimum(marked.examples.max(axis=0) + 4 * diameter, shape).astype(int)
    part = _cut(marked, start, end - start, marked.examples, marked.junk)
    return replace(part, examples=part.examples[part.excess_at(part.examples) < 0.5])


def _cut(
    marked: Marked, start: np.ndarray, side: np.ndarray, examples: np.ndarray, junk: np.ndarray
) -> Marked:
    rows, columns = (slice(first, first + length) for first, length in zip(start, side, strict=True))
    excess = None if marked.excess is None else marked.excess[rows, columns].copy()
    return Marked(marked.image[:, rows, columns].clone(), examples - start, junk - start, excess)
