"""``features``: the table of every object's features."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from picksort.core.notes import Skipped
from picksort.core.progress import Progress, silent
from picksort.io.image_set import Images
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.tables import write_table
from picksort.plotting.notebook import Drawn
from picksort.sorting.collection import Collection
from picksort.sorting.opening import Options, open_collection
from picksort.sorting.targets import check_tables


@dataclass
class FeatureTable(Drawn):
    """What ``features`` gives. The tables are built when first used."""

    collection: Collection

    @cached_property
    def values(self) -> pd.DataFrame:
        """The features alone, a row for each object: the ``X`` of a ``Sorter``."""
        store = self.collection.store
        return pd.DataFrame(store.read(np.arange(len(self.collection))), columns=store.columns, copy=False)

    @property
    def table(self) -> pd.DataFrame:
        """The objects' references, then their features."""
        return pd.concat([self.collection.table(), self.values], axis=1)

    @property
    def skipped(self) -> list[Skipped]:
        """The images that were left out."""
        return self.collection.skipped

    def views(self) -> list[pd.DataFrame]:
        """What a notebook shows."""
        return [self.table]


def features(
    images: Images, *, out: PathLike | None = None, overwrite: bool = False, **options: Unpack[Options]
) -> FeatureTable:
    """Measure every object, and write the table to ``out``. See ``Options`` for the other keywords."""
    with Outputs(overwrite) as outputs:
        check_tables(outputs, out, suffixes=(".csv", ".tsv"))
        collection = open_collection(images, **options)
        if out is not None:
            _write(collection, outputs.stage(out), options.get("progress", silent))
    return FeatureTable(collection)


def _write(collection: Collection, path: Path, progress: Progress) -> None:
    """Stream the table, so that memory holds only a batch of it."""
    places, done = collection.table(), 0
    for batch in collection.feature_batches("Writing", progress):
        rows = places.iloc[done : done + len(batch)]
        values = pd.DataFrame(batch, rows.index, collection.store.columns, copy=False)
        write_table(pd.concat([rows, values], axis=1), path, append=done > 0)
        done += len(batch)
