"""Objects with their features, held so that mapping, searching, training and suggesting are quick."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from picksort.core.choices import check_choice
from picksort.core.errors import PicksortError
from picksort.core.notes import Skipped
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref, refs_to_table
from picksort.core.threads import Threads
from picksort.sorting.feature_store import FeatureStore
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
from picksort.sorting.objects import Objects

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
class Collection:
    """What ``open_collection`` gives. Objects go by their position in ``refs``; methods change nothing held."""

    objects: Objects
    store: FeatureStore
    recipe: Recipe
    listed: int
    """The first ``listed`` objects are those asked for. Any after them are only named by labels."""
    labelling: Labelling
    """The labels that it was opened with."""
    attributes: pd.DataFrame
    """Text about each object, from the metadata and the labels."""
    skipped: list[Skipped] = field(default_factory=list)
    seed: int = 0

    def __len__(self) -> int:
        return len(self.objects.refs)

    @property
    def refs(self) -> list[Ref]:
        """Every object."""
        return self.objects.refs

    def table(self, positions: Sequence[int] | np.ndarray | None = None) -> pd.DataFrame:
        """The reference columns of some objects, or of all those listed."""
        return refs_to_table(
            self.refs[: self.listed] if positions is None else (self.refs[at] for at in positions)
        )

    def pixels(self, position: int) -> np.ndarray:
        """An object's ``(c, h, w)`` pixels."""
        return self.objects.read(self.refs[position]).pixels

    def feature_batches(self, stage: str = "", progress: Progress = silent) -> Iterator[np.ndarray]:
        """The raw features of all objects, some rows at a time."""
        for rows in batches(len(self), 1024):
            progress(stage, rows.start, len(self))
            yield self.store.read(np.arange(rows.start, rows.stop))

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
            list(threads.map(embed, batches(len(self), 256)))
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
        trained = trained or (self.train(labelling) if len(labelling.learnt) > 1 else None)
        doubts = trained.doubts if trained else np.ones(len(self), np.float32)
        labelled = np.flatnonzero(labelling.classes != UNLABELLED)
        return herd(
            self.points, self._kernel(trained), doubts, labelled, self.free(labelling), count, self.seed
        )

    def more_like(
        self, labelling: Labelling, name: str, count: int, columns: np.ndarray | None = None
    ) -> np.ndarray:
        """The unlabelled objects most like those of one class, best first; by ``columns``, if given."""
        wanted = labelling.classes == (labelling.names.index(name) if name in labelling.names else -2)
        if not wanted.any():
            raise PicksortError(f"No image is labelled '{name}', so none can be found like it.")
        others = np.flatnonzero((labelling.classes != UNLABELLED) & ~wanted)
        points = self.points if columns is None else self._columns(columns)
        free, likeness = self.free(labelling), likeness_to(points, np.flatnonzero(wanted), others, self.seed)
        return free[np.argsort(-likeness[free], kind="stable")[:count]]

    def draw_audit(self, labelling: Labelling, count: int) -> np.ndarray:
        """A simple random sample of the objects that are neither labelled nor in the audit already."""
        return draw_audit(labelling, self.listed, count, self.seed)

    def free(self, labelling: Labelling) -> np.ndarray:
        """The listed objects that are neither labelled nor in the audit."""
        return _free(labelling, self.listed)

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
        """The columns that a search holds best; ``store.columns`` has their names."""
        return self.searchable[search.best]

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


def _free(labelling: Labelling, listed: int) -> np.ndarray:
    return np.flatnonzero(((labelling.classes == UNLABELLED) & ~labelling.audit)[:listed])


def draw_audit(labelling: Labelling, listed: int, count: int, seed: int) -> np.ndarray:
    """``Collection.draw_audit``, for which no features are needed. Any first part of it is a random sample too."""
    return np.random.default_rng([seed, 1]).permutation(_free(labelling, listed))[:count]
