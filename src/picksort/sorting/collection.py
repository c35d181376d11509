"""Objects with their features, held so that mapping, searching, training and suggesting are quick."""

from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from picksort.core.choices import check_choice
from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.core.sizes import Size
from picksort.core.threads import Threads
from picksort.io.image_set import Images
from picksort.io.inputs import PathLike
from picksort.io.labels import Labels, Table
from picksort.io.picks import Picks
from picksort.sorting.features import Features, FeatureTable, measure
from picksort.sorting.labels import Labelling
from picksort.sorting.methods.carta import CartaFit, fit_carta
from picksort.sorting.methods.classifier import KernelClassifier, fit_classifier
from picksort.sorting.methods.embedding import SAMPLE, Embedding
from picksort.sorting.methods.features import interpretable
from picksort.sorting.methods.kernel import Kernel
from picksort.sorting.methods.sampling import UNLABELLED, batches, some
from picksort.sorting.methods.search import FeatureSearch, SearchSettings, search_sample
from picksort.sorting.methods.selection import doubt, herd, likeness_to
from picksort.sorting.methods.som import Grid, Layout, default_grid, lay_out
from picksort.sorting.model import Recipe, SorterModel
from picksort.sorting.objects import Objects, open_objects, with_labels

METHODS = ("kernel", "carta")
_CLASS_PULL = 0.7


@dataclass(frozen=True)
class Trained:
    """A model, and what it says about each object of a collection."""

    model: SorterModel
    probabilities: np.ndarray
    """``(n, classes)``, in the order of ``model.classes``."""
    doubts: np.ndarray
    """``(n,)``: from 0 for a clear case to 1 for a tie."""
    carta: CartaFit | None = None

    @property
    def predicted(self) -> np.ndarray:
        """``(n,)``: the likeliest class's number."""
        return self.probabilities.argmax(axis=1)


@dataclass
class Collection(FeatureTable):
    """What ``open_collection`` gives. Objects go by their position in ``refs``; methods change nothing held."""

    seed: int = 0

    def sample(self) -> np.ndarray:
        """The raw features of a random sample."""
        return self.store.read(some(np.arange(len(self)), SAMPLE, np.random.default_rng(self.seed)))

    @cached_property
    def embedding(self) -> Embedding:
        """How raw features become ``points``."""
        return Embedding.fit(self.sample(), self.store.columns, self.seed)

    @cached_property
    def points(self) -> np.ndarray:
        """``(n, width)``: the features, scaled and reduced. Computed when first used."""
        embedding = self.embedding
        points = np.empty((len(self), len(embedding.block_of_output)), np.float32)

        def embed(rows: slice) -> None:
            points[rows] = embedding(self.store.read(np.arange(rows.start, rows.stop)))

        with closing(Threads()) as threads:
            list(threads.each(embed, batches(len(self), 256)))
        return points

    @cached_property
    def searchable(self) -> np.ndarray:
        """The columns that the feature search chooses among."""
        return interpretable(self.store.columns)

    def scaled(self, positions: np.ndarray) -> np.ndarray:
        """Some objects' features, scaled but not reduced."""
        return self.embedding.scaling(self.store.read(positions))

    def fit(
        self, labelling: Labelling, method: str = "kernel", progress: Progress = silent
    ) -> tuple[SorterModel, CartaFit | None]:
        """Learn a model, without applying it."""
        check_choice("method", method, METHODS)
        classes, groups, learnt = labelling.dense, labelling.groups, labelling.learnt.tolist()
        if method == "carta":
            found = fit_carta(self.scaled, classes, self.searchable, groups, None, self.seed, progress)
            return SorterModel(self.recipe, labelling.names, learnt, self.embedding.scaling, found.svm), found
        classifier = fit_classifier(self.points, self.embedding.block_of_output, classes, groups, self.seed)
        return SorterModel(self.recipe, labelling.names, learnt, self.embedding, classifier), None

    def train(self, labelling: Labelling, method: str = "kernel", progress: Progress = silent) -> Trained:
        """Learn from the training labels, and classify every object."""
        labelling.need_two_classes()
        model, found = self.fit(labelling, method, progress)
        return replace(self.apply(model, progress), carta=found)

    def train_if_possible(
        self, labelling: Labelling, method: str = "kernel", progress: Progress = silent
    ) -> Trained | None:
        """The same, or None until two classes have labels."""
        return self.train(labelling, method, progress) if len(labelling.learnt) > 1 else None

    def apply(self, model: SorterModel, progress: Progress = silent) -> Trained:
        """Classify every object."""
        if model.prepare is vars(self).get("embedding"):
            scores = model.classifier.scores(self.points)
        else:
            scores = np.concatenate(
                [model.scores(batch) for batch in self.feature_batches("Sorting", progress)]
            )
        return Trained(
            model, model.probabilities(scores), doubt(scores if model.method == "kernel" else scores / 3)
        )

    def suggest(self, labelling: Labelling, count: int, trained: Trained | None = None) -> np.ndarray:
        """The positions of the most useful objects to label next. Pass ``trained`` if it is at hand."""
        trained = trained or self.train_if_possible(labelling)
        doubts = trained.doubts if trained else np.ones(len(self), np.float32)
        labelled = np.flatnonzero(labelling.classes != UNLABELLED)
        free = self.objects.free(labelling)
        return herd(self.points, self._kernel(trained), doubts, labelled, free, count, self.seed)

    def more_like(
        self, labelling: Labelling, name: str, count: int, columns: np.ndarray | None = None
    ) -> np.ndarray:
        """The unlabelled objects most like those of one class, best first; by ``columns``, if given."""
        wanted = labelling.classes == (labelling.names.index(name) if name in labelling.names else -2)
        if not wanted.any():
            raise PicksortError(f"No image is labelled '{name}', so none can be found like it.")
        others = np.flatnonzero((labelling.classes != UNLABELLED) & ~wanted)
        points = self.points if columns is None else self._columns(columns)
        free = self.objects.free(labelling)
        likeness = likeness_to(points, np.flatnonzero(wanted), others, self.seed)
        return free[np.argsort(-likeness[free], kind="stable")[:count]]

    def draw_audit(self, labelling: Labelling, count: int) -> np.ndarray:
        """A simple random sample of the objects that are neither labelled nor in the audit already."""
        return self.objects.draw_audit(labelling, self.seed)[:count]

    def search(
        self,
        labelling: Labelling,
        resume: FeatureSearch | None = None,
        settings: SearchSettings | None = None,
    ) -> FeatureSearch:
        """A feature search, ready to ``step`` or ``run``. When labels change, pass the old one as ``resume``."""
        sample = search_sample(labelling.classes, self.seed)
        features, classes = self.scaled(sample)[:, self.searchable], labelling.classes[sample]
        if resume is None:
            return FeatureSearch(features, classes, settings, self.seed)
        resume.relabel(features, classes)
        return resume

    def chosen(self, search: FeatureSearch) -> np.ndarray:
        """The columns that a search holds best."""
        return self.searchable[search.best]

    def names_of(self, columns: np.ndarray) -> list[str]:
        """The names of some columns."""
        return [self.store.columns[index] for index in columns]

    def map(
        self, grid: Grid | None = None, trained: Trained | None = None, columns: np.ndarray | None = None
    ) -> Layout:
        """Lay all objects out: by some feature ``columns``, or by all, with the ``trained`` classes together."""
        grid = grid or default_grid(len(self))
        if columns is not None:
            return lay_out(self._columns(columns), grid, self.seed)
        kernel = self._kernel(trained)
        pull = _CLASS_PULL * trained.probabilities if trained else np.empty((len(self), 0))
        points = np.empty((len(self), self.points.shape[1] + 1 + pull.shape[1]), np.float32)
        for rows in batches(len(self)):
            points[rows] = np.hstack([kernel.directions(self.points[rows]), pull[rows]])
        return lay_out(points, grid, self.seed)

    def _kernel(self, trained: Trained | None) -> Kernel:
        if (
            trained
            and isinstance(trained.model.classifier, KernelClassifier)
            and trained.model.prepare is self.embedding
        ):
            return trained.model.classifier.kernel
        return Kernel(np.ones(self.points.shape[1], np.float32))

    def _columns(self, columns: np.ndarray) -> np.ndarray:
        scaling = self.embedding.scaling.subset(columns)
        return (
            np.concatenate([scaling(batch[:, columns]) for batch in self.feature_batches()])
            / len(columns) ** 0.5
        )


def open_collection(
    images: Images,
    labels: Labels | None = None,
    *,
    features: Features | None = None,
    picks: Picks | None = None,
    box: Size | None = None,
    window: Size | None = None,
    stride: Size | None = None,
    pixel_size: float | None = None,
    metadata: Table | None = None,
    group: str | None = None,
    weights: PathLike | None = None,
    cache: bool = True,
    device: str = "auto",
    seed: int = 0,
    progress: Progress = silent,
) -> Collection:
    """Measure the objects once, to train, suggest, map and audit on them in memory.

    Parameters
    ----------
    labels, metadata, group
        As for ``sort``. The labels become ``objects.labelling``.
    features, picks, box, window, stride, pixel_size, weights, cache, device
        As for ``features``.

    Returns
    -------
    Collection

    Examples
    --------
    >>> import picksort
    >>> images, truth = picksort.simulate_cells(20, size=32)
    >>> cells = picksort.open_collection(list(images), features="basics")
    >>> labelling = picksort.Labelling.of(len(cells), {at: truth[at] for at in range(10)})
    >>> cells.suggest(labelling, 3, cells.train(labelling)).shape
    (3,)
    """
    objects = with_labels(
        open_objects(images, picks, box, window, stride, pixel_size), labels, metadata, group
    )
    return collect(objects, "kernel", features, weights, cache, device, seed, progress)


def collect(
    objects: Objects,
    method: str,
    features: Features | None,
    weights: PathLike | None,
    cache: bool,
    device: str,
    seed: int,
    progress: Progress,
    like: Recipe | None = None,
) -> Collection:
    """Measure objects: by the features asked for, or ``like`` those of a saved model, or as suits the method."""
    check_choice("method", method, METHODS)
    if features is None and like is None and method == "carta":
        features = "kbi"
    return Collection(**vars(measure(objects, features, weights, cache, device, progress, like)), seed=seed)
