"""CARTA's genetic search for the features on whose map each class lies together (Kutsuna et al. 2012).

The paper declares a patent application on the method: see docs/sorting-methods.md.
"""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.core.threads import Threads
from picksort.sorting.methods.sampling import UNLABELLED, batches, evenly, some
from picksort.sorting.methods.som import Grid, grid_distances, nearest_nodes, train_som

SEARCH_SAMPLE = 256
"""The most objects that the maps of a search are trained on."""
_POINTS_AT_ONCE = 4096
"""Of the maps that train together, so that the work stays in the processor's cache."""


@dataclass(frozen=True)
class SearchSettings:
    """The genetic algorithm's settings. Each gene mutates with a chance of one in the number of features."""

    population: int = 64
    most_features: int = 30
    tournament: int = 3
    elites: int = 2
    patience: int = 20
    """Stop after this many generations without a better individual."""
    most_generations: int = 100
    grid: Grid = (10, 10)
    separation: float = 2.0
    """The power of the term that rewards keeping classes apart. 0 gives the paper's fitness."""


def search_sample(classes: np.ndarray, seed: int = 0) -> np.ndarray:
    """Indices of the objects to search on: labelled ones, evenly by class, and others to make up the number."""
    rng, others = np.random.default_rng(seed), np.flatnonzero(classes == UNLABELLED)
    labelled = evenly(classes, SEARCH_SAMPLE - min(len(others), SEARCH_SAMPLE // 4), rng)
    return np.sort(np.concatenate([labelled, some(others, SEARCH_SAMPLE - len(labelled), rng)]))


class FeatureSearch:
    """A search that advances a generation at a time, so that it can be watched, stopped and resumed.

    Parameters
    ----------
    features
        ``(n, columns)`` scaled features of a ``search_sample``.
    classes
        ``(n,)`` class numbers, or ``UNLABELLED``.

    Attributes
    ----------
    best
        The columns of the fittest individual since the labels last changed.
    history
        The best fitness so far, after each generation since then.
    """

    def __init__(
        self, features: np.ndarray, classes: np.ndarray, settings: SearchSettings | None = None, seed: int = 0
    ) -> None:
        self.settings, self._rng = settings or SearchSettings(), np.random.default_rng(seed)
        self._limit = min(self.settings.most_features, (features.shape[1] + 1) // 2)
        self.relabel(features, classes)
        self._population = self._repair(np.ones((self.settings.population, features.shape[1]), bool))
        self.best = np.flatnonzero(self._population[0])

    def relabel(self, features: np.ndarray, classes: np.ndarray) -> None:
        """Go on with new labels. The population is kept; its fitness, now out of date, is forgotten."""
        if (classes == UNLABELLED).all():
            raise PicksortError("The feature search needs at least one labelled image.")
        self._columns = np.ascontiguousarray(features.T, dtype=np.float32)
        self._varies = np.ptp(self._columns, axis=1) > 0
        self._classes = classes
        self.history: list[float] = []

    @property
    def finished(self) -> bool:
        """Whether the fitness has stalled, or the generations have run out."""
        stale = len(self.history) - 1 - int(np.argmax(self.history)) if self.history else 0
        return stale >= self.settings.patience or len(self.history) >= self.settings.most_generations

    def step(self, threads: Threads | None = None) -> bool:
        """Run one generation, and say whether it improved on ``best``."""
        fitness = self._fitness(threads)
        improved = not self.history or fitness.max() > self.history[-1]
        if improved:
            self.best = np.flatnonzero(self._population[fitness.argmax()])
        self.history.append(float(fitness.max()) if improved else self.history[-1])
        self._population = self._offspring(fitness)
        return bool(improved)

    def run(self, progress: Progress = silent) -> "FeatureSearch":
        """Step until ``finished``. If ``progress`` cancels, ``best`` stands and ``run`` can be called again."""
        with closing(Threads()) as threads:
            while not self.finished:
                self.step(threads)
                progress("Searching features", len(self.history), self.settings.most_generations)
        return self

    def _fitness(self, threads: Threads | None) -> np.ndarray:
        genes = np.argsort(~self._population, axis=1, kind="stable")[:, : self._limit]
        used = np.take_along_axis(self._population, genes, axis=1)

        def place(rows: slice) -> np.ndarray:
            points = (self._columns[genes[rows]] * used[rows, :, None]).swapaxes(1, 2)
            return nearest_nodes(points, train_som(points, self.settings.grid, 4, 0.7))

        pieces = batches(len(genes), max(1, _POINTS_AT_ONCE // len(self._classes)))
        nodes = np.concatenate([*(threads.each if threads else map)(place, pieces)])
        return map_fitness(nodes, self._classes, self.settings.grid, self.settings.separation)

    def _offspring(self, fitness: np.ndarray) -> np.ndarray:
        size, genes = self._population.shape
        rivals = self._rng.integers(size, size=(2, size, self.settings.tournament))
        winners = np.take_along_axis(rivals, fitness[rivals].argmax(axis=-1, keepdims=True), -1)[..., 0]
        children = np.where(self._rng.random((size, genes)) < 0.5, *self._population[winners])
        children = self._repair(children ^ (self._rng.random((size, genes)) < 1 / genes))
        elites = np.argsort(-fitness, kind="stable")[: self.settings.elites]
        children[: len(elites)] = self._population[elites]
        return children

    def _repair(self, population: np.ndarray) -> np.ndarray:
        """Drop constant features, then others at random down to the limit. An empty individual gets one."""
        wanted = population & self._varies
        keys = self._rng.random(population.shape) + wanted + self._varies
        top = np.argsort(-keys, axis=1)[:, : self._limit]
        repaired = np.zeros_like(population)
        np.put_along_axis(
            repaired, top, np.arange(self._limit) < np.maximum(wanted.sum(axis=1), 1)[:, None], 1
        )
        return repaired


def map_fitness(nodes: np.ndarray, classes: np.ndarray, grid: Grid, separation: float = 0.0) -> np.ndarray:
    """The fitness ``(maps,)`` of placings ``(maps, n)``: occupancy / (1 + the classes' spanning-tree lengths).

    That is multiplied by the labelled objects' agreement with their neighbours, to the power ``separation``.
    """
    labelled = classes != UNLABELLED
    present, codes = np.unique(classes[labelled], return_inverse=True)
    distances, maps = grid_distances(grid), np.arange(len(nodes))[:, None]
    occupied = np.zeros((len(nodes), len(distances)), bool)
    occupied[maps, nodes] = True
    counts = np.zeros((len(nodes), len(present), len(distances)), np.float32)
    np.add.at(counts, (maps, codes, nodes[:, labelled]), 1)
    fitness = occupied.mean(axis=1) / (1 + tree_lengths(counts > 0, distances).sum(axis=1))
    return fitness * _agreement(counts, distances) ** separation if len(present) > 1 else fitness


def tree_lengths(marked: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The length of the minimum spanning tree of each set of marked nodes ``(..., nodes)``, by Prim's method."""
    sets = marked.reshape(-1, marked.shape[-1])
    rows, sizes = np.arange(len(sets)), sets.sum(axis=1)
    barred = np.where(sets, 0, np.inf).astype(np.float32)
    reach, lengths = np.full(sets.shape, np.inf, np.float32), np.zeros(len(sets))
    latest = sets.argmax(axis=1)
    for joined in range(1, sizes.max()):
        barred[rows, latest] = np.inf
        reach = np.maximum(np.minimum(reach, distances[latest]), barred)
        latest = reach.argmin(axis=1)
        lengths += np.where(joined < sizes, reach[rows, latest], 0)
    return lengths.reshape(marked.shape[:-1])


def _agreement(counts: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The share of an object's labelled neighbours that are of its class, averaged over each class, then all."""
    near = counts @ (1 / (1 + distances**2) ** 2)
    same = (np.maximum(near - 1, 0) + 1e-3) / (np.maximum(near.sum(axis=1, keepdims=True) - 1, 0) + 1e-3)
    return ((same * counts).sum(axis=2) / counts.sum(axis=2)).mean(axis=1)
