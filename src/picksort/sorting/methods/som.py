"""Kohonen's batch self-organising map. Leading axes are separate maps, which train together."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from picksort.sorting.methods.embedding import principal_axes
from picksort.sorting.methods.sampling import batches, some

Grid = tuple[int, int]
"""Rows and columns. Nodes are numbered row by row."""

_TRAINING_SAMPLE = 8000
_MAP_WIDTH = 48


@cache
def grid_distances(grid: Grid) -> np.ndarray:
    """The distances ``(nodes, nodes)`` between nodes, in grid steps."""
    rows, columns = np.indices(grid, dtype=np.float32).reshape(2, -1)
    return np.hypot(rows[:, None] - rows, columns[:, None] - columns)


def nearest_nodes(points: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """Each point's best-matching node, for points ``(..., n, d)`` and a codebook ``(..., nodes, d)``."""
    return _nearest(_with_ones(points), codebook)


def _with_ones(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points, np.ones((*points.shape[:-1], 1), np.float32)], axis=-1, dtype=np.float32)


def _nearest(extended: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    offsets = -0.5 * np.einsum("...d,...d->...", codebook, codebook)[..., None]
    return (extended @ np.concatenate([codebook, offsets], axis=-1).swapaxes(-1, -2)).argmax(axis=-1)


def train_som(points: np.ndarray, grid: Grid, epochs: int = 14, last_radius: float = 0.2) -> np.ndarray:
    """The codebook ``(..., nodes, d)`` for points ``(..., n, d)``.

    The map starts on the plane of the two leading principal axes, so no seed is needed. The neighbourhood's
    standard deviation shrinks to ``last_radius`` grid steps.
    """
    extended, squared = _with_ones(points), grid_distances(grid) ** 2
    nodes = _first_nodes(extended[..., :-1], grid)
    for epoch, radius in enumerate(np.geomspace(max(max(grid) / 5, last_radius), last_radius, epochs)):
        # The faint long tail gives a node far from all points the value of those nearest to it.
        pull = np.exp(np.maximum(squared / np.float32(-2 * radius**2), -40)) + 1e-6 / (1 + squared) ** 3
        sums = pull[nodes].swapaxes(-1, -2) @ extended
        codebook = sums[..., :-1] / sums[..., -1:]
        if epoch < epochs - 1:
            nodes = _nearest(extended, codebook)
    return codebook


def _first_nodes(points: np.ndarray, grid: Grid) -> np.ndarray:
    """Place the points by their ranks along two principal axes, the first along the grid's longer side."""
    centred = points - points.mean(axis=-2, keepdims=True)
    scores = np.random.default_rng(0).standard_normal((points.shape[-2], 4), dtype=np.float32)
    if points.shape[-2] > 1:  # Subspace iteration, then the axes within that subspace.
        for _ in range(2):
            scores = np.linalg.qr(centred @ (centred.swapaxes(-1, -2) @ scores))[0]
        spanned = centred.swapaxes(-1, -2) @ scores
        scores = scores @ np.linalg.eigh(spanned.swapaxes(-1, -2) @ spanned)[1]
    scores = scores[..., [-1, -2]]
    ranks = (scores.argsort(axis=-2).argsort(axis=-2) + 0.5) / points.shape[-2]
    cells = ((ranks if grid[0] >= grid[1] else ranks[..., ::-1]) * grid).astype(int)
    return np.broadcast_to(cells[..., 0] * grid[1] + cells[..., 1], points.shape[:-1])


@dataclass(frozen=True)
class Layout:
    """Objects laid out on a map."""

    grid: Grid
    nodes: np.ndarray
    """``(n,)``: each object's node, ``row * columns + column``."""
    distances: np.ndarray
    """``(n,)``: how far each object is from its node's codebook vector."""

    @property
    def sizes(self) -> np.ndarray:
        """``(nodes,)``: how many objects each node holds."""
        return np.bincount(self.nodes, minlength=self.grid[0] * self.grid[1])

    def tally(self, classes: np.ndarray, count: int) -> np.ndarray:
        """``(nodes, count + 1)``: each node's objects by class; the last column is those of class -1."""
        table = np.zeros((len(self.sizes), count + 1), int)
        np.add.at(table, (self.nodes, classes), 1)
        return table

    def representatives(self, classes: np.ndarray | None = None) -> np.ndarray:
        """``(nodes,)``: the most typical object of each node's commonest known class, or -1 for an empty node."""
        outvoted = np.zeros(len(self.nodes), bool)
        if classes is not None and classes.max() >= 0:
            outvoted = classes != self.tally(classes, classes.max() + 1)[:, :-1].argmax(axis=1)[self.nodes]
        order = np.lexsort((self.distances, outvoted, self.nodes))
        used, first = np.unique(self.nodes[order], return_index=True)
        chosen = np.full(len(self.sizes), -1)
        chosen[used] = order[first]
        return chosen


def default_grid(count: int) -> Grid:
    """A square grid for ``count`` objects: about one node each for a few, and 12 x 12 at most."""
    side = int(np.clip(np.ceil(min(count**0.5, 2.2 * count**0.25)), 1, 12))
    return side, side


def lay_out(points: np.ndarray, grid: Grid, seed: int = 0) -> Layout:
    """Train a map on a sample of the points ``(n, d)``, and place all of them on it."""
    rng = np.random.default_rng(seed)
    sample = points[some(np.arange(len(points)), _TRAINING_SAMPLE, rng)]
    axes = principal_axes(sample[:: 1 + len(sample) // 2000] - sample.mean(axis=0), _MAP_WIDTH, rng)
    codebook = train_som(sample @ axes, grid)
    nodes, distances = np.empty(len(points), int), np.empty(len(points), np.float32)
    for rows in batches(len(points)):
        reduced = points[rows] @ axes
        nodes[rows] = nearest_nodes(reduced, codebook)
        distances[rows] = np.linalg.norm(reduced - codebook[nodes[rows]], axis=1)
    return Layout(grid, nodes, distances)
