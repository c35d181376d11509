"""Keeping only so much of each image for training that memory and time do not grow with the data set."""

import math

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
        image = marked.image[:, start[0] : start[0] + side[0], start[1] : start[1] + side[1]].clone()
        windows.append(Marked(image, marks[inside & is_example] - start, marks[inside & ~is_example] - start))
        pending &= ~inside
    return windows
