"""``features``: the table of every object's features."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from picksort.core.progress import Progress, silent
from picksort.formats.inputs import PathLike
from picksort.formats.outputs import Outputs
from picksort.formats.tables import write_table
from picksort.workflows.images import Images
from picksort.workflows.runner import Skipped
from picksort.workflows.sorting.collection import Collection
from picksort.workflows.sorting.drawing import check_tables
from picksort.workflows.sorting.opening import Options, open_collection


@dataclass
class FeatureTable:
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


def features(
    images: Images, *, out: PathLike | None = None, overwrite: bool = False, **options: Unpack[Options]
) -> FeatureTable:
    """Measure every object, and write the table to ``out``. See ``Options`` for the other keywords."""
    with Outputs(overwrite) as outputs:
        check_tables(outputs, out)
        collection = open_collection(images, **options)
        if out is not None:
            _write(collection, outputs.stage(out), options.get("progress", silent))
    return FeatureTable(collection)


def _write(collection: Collection, path: Path, progress: Progress) -> None:
    """Stream the numbers after the references, which the usual writer spells. A missing value is left empty."""
    names = collection.store.columns
    write_table(collection.table().head(0).reindex(columns=[*collection.table().columns, *names]), path)
    header = path.read_text("utf-8")
    write_table(collection.table(), path)
    starts = iter(_records(path.read_text("utf-8"))[1:])
    template = ",%.9g" * len(names) + "\n"
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(header)
        for batch in collection.feature_batches("Writing", progress):
            file.writelines(
                next(starts) + (template % tuple(row.tolist())).replace("nan", "") for row in batch
            )


def _records(text: str) -> list[str]:
    """The rows of a CSV text. A line break inside quotation marks ends none."""
    records: list[str] = []
    for line in text.removesuffix("\n").split("\n"):
        records.append(f"{records.pop()}\n{line}" if records and records[-1].count('"') % 2 else line)
    return records
