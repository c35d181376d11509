"""Feature sets. Each is a name, column names, and a function from an image ``(c, h, w)`` to their values."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from itertools import pairwise

import numpy as np

from picksort.sorting.methods.features import names


@dataclass(frozen=True)
class Measure:
    """A set's function, in two steps: one for each image, and one for several images' results at once."""

    each: Callable[[np.ndarray], np.ndarray]
    together: Callable[[list[np.ndarray]], list[np.ndarray]] = list

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return self.together([self.each(image)])[0]


@dataclass(frozen=True)
class FeatureSet:
    """A built-in feature set, whose code is the function or class of its name in the module of its name."""

    name: str
    blocks: Mapping[str, tuple[float, Sequence[str]]]
    """Its columns in order, in blocks that are weighed as one, each with its weight before any label is seen."""
    channels_at_once: int | None = 1
    """How many channels its function takes and describes by one row. None: it takes all, and gives a row each."""
    version: int = 1
    """Raised whenever the values change, so that cached features and saved models are not mixed with new ones."""

    def columns(self, channels: int) -> list[str]:
        """Column names. With several channels they end in ``_c1``, ``_c2``, ..., counting from 1."""
        own = [column for _, columns in self.blocks.values() for column in columns]
        firsts = range(1, channels + 1, self.channels_at_once or 1)
        return [f"{column}_c{first}" for first in firsts for column in own] if len(firsts) > 1 else own

    def load(self, weights: Mapping[str, np.ndarray] | None = None, device: str = "auto") -> Measure:
        """The set's function. ``weights`` and ``device`` are for ``dinov2``."""
        module = import_module(f"{__name__}.{self.name}")
        if self.name == "dinov2":
            return Measure(module.views, module.Dinov2(weights, device))
        measure = getattr(module, self.name)
        return Measure(measure if self.channels_at_once is None else partial(_each_channel, measure))


def _each_channel(measure: Callable[[np.ndarray], np.ndarray], image: np.ndarray) -> np.ndarray:
    rows = [measure(image[0])]
    for previous, plane in pairwise(image):
        rows.append(rows[-1] if np.array_equal(plane, previous) else measure(plane))
    return np.stack(rows)


_DINOV2 = {
    part: (0.25, names.DINOV2[768 * at : 768 * (at + 1)]) for at, part in enumerate(names.DINOV2_PARTS)
}
SETS = {
    feature_set.name: feature_set
    for feature_set in (
        FeatureSet("kbi", {"kbi": (0.25, names.KBI)}),
        FeatureSet("tas", {"tas": (0.02, names.TAS)}),
        FeatureSet("rings", {"rings": (0.18, names.RINGS)}),
        FeatureSet("texture", {"texture": (0.25, names.TEXTURE)}, channels_at_once=None),
        FeatureSet("basics", {"brightness": (0.04, names.BRIGHTNESS), "size": (0.04, names.SIZE)}),
        FeatureSet("dinov2", _DINOV2, channels_at_once=3),
    )
}
CLASSIC = tuple(name for name in SETS if name != "dinov2")
OWN_BLOCK = ("own", 1.0)


@cache
def _blocks() -> dict[str, tuple[str, float]]:
    return {
        column: (block, weight)
        for feature_set in SETS.values()
        for block, (weight, columns) in feature_set.blocks.items()
        for column in columns
    }


def blocks_of(columns: Iterable[str]) -> list[tuple[str, float]]:
    """Each column's block and that block's first weight. Columns that are not ours form one block."""
    return [_blocks().get(re.sub(r"_c\d+$", "", column), OWN_BLOCK) for column in columns]


def interpretable(columns: Sequence[str]) -> np.ndarray:
    """Indices of the columns whose names mean something: all but the network's, unless there are no others."""
    named = [index for index, (block, _) in enumerate(blocks_of(columns)) if block not in _DINOV2]
    return np.array(named or range(len(columns)))
