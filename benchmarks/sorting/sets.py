"""The five labelled sets, and their protocol."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from benchmarks.common import shared
from picksort.sorting.collection import Collection, open_collection
from picksort.sorting.labels import Labelling

NAMES = ("mitosis", "blood", "plankton", "nuclei", "mri")


@dataclass
class LabelledSet:
    """The pool, then the test images, with the true class of each."""

    both: Collection
    truth: np.ndarray
    pool_size: int

    @classmethod
    def open(cls, name, **options):
        folder = shared(f"data/sorting/{name}")
        pool, test = (pd.read_csv(folder / f"truth_{part}.csv") for part in ("pool", "test"))
        table = pd.concat([pool, test])
        both = open_collection([folder / image for image in table["image"]], **options)
        assert not both.skipped
        return cls(both, table["label"].to_numpy(str), len(pool))

    @property
    def class_count(self):
        return len(set(self.truth))

    def pool(self, seed=0):
        """A collection of the pool alone, so that no suggestion has seen a test image."""
        objects = self.both.objects.subset(np.arange(self.pool_size))
        return replace(self.both, objects=objects, seed=seed)

    def labelling(self, positions, size=None):
        return Labelling.of(size or len(self.both), {at: self.truth[at] for at in positions})

    def some_of_each(self, count, rng):
        """Random pool images, ``count`` of each class."""
        pool = self.truth[: self.pool_size]
        return np.concatenate(
            [rng.permutation(np.flatnonzero(pool == name))[:count] for name in np.unique(pool)]
        )

    def ask(self, rounds, seed):
        """Pool images in the order that ``suggest`` asks for them, as many at a time as there are classes."""
        pool, asked = self.pool(seed), []
        for _ in range(rounds):
            asked += pool.suggest(self.labelling(asked, len(pool)), self.class_count).tolist()
        return asked

    def test(self, positions, method="kernel"):
        """The test images' true class, predicted class and confidence, after learning from these pool images."""
        trained = self.both.train(self.labelling(positions), method)
        table = {
            "truth": self.truth,
            "label": np.array(trained.model.classes)[trained.predicted],
            "confidence": trained.probabilities.max(axis=1).astype(float),
        }
        return pd.DataFrame(table)[self.pool_size :]

    def reseeded(self, seed):
        return replace(self, both=replace(self.both, seed=seed))


def balanced(results):
    """Balanced accuracy in per cent."""
    return 100 * (results["truth"] == results["label"]).groupby(results["truth"]).mean().mean()


def calibration_error(results):
    """The mean gap between confidence and accuracy, over five equally full bins, in points."""
    gaps = results["confidence"] - (results["truth"] == results["label"])
    return 100 * gaps.groupby(pd.qcut(results["confidence"].rank(method="first"), 5)).mean().abs().mean()
