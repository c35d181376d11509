"""Labels, metadata and the user's own features: tables with a row for each image or object."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.reference import PLACE_COLUMNS, PLANE_COLUMNS
from picksort.core.spelling import spellings
from picksort.io.cellprofiler import is_cellprofiler, read_cellprofiler
from picksort.io.inputs import PathLike, list_images
from picksort.io.resolver import resolve_names
from picksort.io.tables import number_columns, read_table, to_numbers, with_our_names

Table: TypeAlias = PathLike | pd.DataFrame
Labels: TypeAlias = Table | Iterable[Table]
"""Tables of ``image`` and ``label``, or folders with a sub-folder for each class."""

AUDIT = "audit"
UNSURE = "cannot tell"
"""The role of an audit row whose object could not be judged, and the column of ``read_labels`` that marks it."""
DRAWN_FROM = "drawn_from"
"""A column in which audit rows may say among how many objects they were drawn."""
_NUMERIC = (*PLANE_COLUMNS, *PLACE_COLUMNS)
_TRAINING_ROLES = ("", "train", "training")


def read_rows(source: Table, known: Iterable[str], required: Sequence[str] = ()) -> pd.DataFrame:
    """A table with an ``image`` column, which becomes the image meant, or None. ``written`` keeps the name.

    The columns of a reference are numbers, and all others text. ``attrs["name"]`` names the table in messages.
    """
    path = None if isinstance(source, pd.DataFrame) else Path(source)
    if path is None:
        table = _from_frame(source, ["image", *required])
    else:
        table = read_table(path, ["image", *required], _NUMERIC, ["role"])
    table = table.rename(columns={"written": "written "})
    resolved = resolve_names(table["image"].unique(), path, known)
    table = table.assign(written=table["image"], image=table["image"].map(resolved))
    table.attrs["name"] = str(path or "the table")
    return table


def _from_frame(frame: pd.DataFrame, required: Sequence[str]) -> pd.DataFrame:
    special = (*required, *_NUMERIC, "role")
    table = with_our_names(frame, required, special, "The table").rename(columns=str)
    for name, column in table.items():
        if name in _NUMERIC:
            table[name] = to_numbers(column, "The table, row", required=False)
        elif name in special or not pd.api.types.is_float_dtype(column):
            whole = pd.api.types.is_float_dtype(column) and (column.dropna() % 1 == 0).all()
            table[name] = (
                (column.astype("Int64") if whole else column).astype("string").fillna("").astype(str)
            )
    return table


def read_labels(sources: Labels, known: Iterable[str] = (), classes: Iterable[str] = ()) -> pd.DataFrame:
    """The rows that have a ``label`` or are marked ``audit``, from one or several tables or class folders.

    Each class has one spelling: that in ``classes`` if it is there.
    """
    known = list(known)
    listed = [sources] if isinstance(sources, str | os.PathLike | pd.DataFrame) else list(sources)
    tables = [
        _from_folders(Path(source), known)
        if not isinstance(source, pd.DataFrame) and Path(source).is_dir()
        else _from_table(source, known)
        for source in listed
    ]
    rows = pd.concat(tables or [pd.DataFrame(columns=["image", "label", AUDIT, UNSURE])], ignore_index=True)
    return rows.assign(label=rows["label"].map(spellings(rows["label"], classes)))


def _from_table(source: Table, known: list[str]) -> pd.DataFrame:
    table = read_rows(source, known, ["label"])
    name = table.attrs["name"]
    roles = table.pop("role").str.strip().str.lower() if "role" in table else pd.Series("", table.index)
    if len(odd := roles[~roles.isin([AUDIT, UNSURE, *_TRAINING_ROLES])]):
        raise PicksortError(
            f"{name}, line {odd.index[0]}: the role '{odd.iloc[0]}' must be '{AUDIT}' or empty, "
            f"or '{UNSURE}' for an audit object that cannot be judged."
        )
    table[AUDIT], table[UNSURE] = roles.isin([AUDIT, UNSURE]), roles == UNSURE
    table = table[(table["label"] != "") | table[AUDIT]]
    if len(lost := table.loc[table["image"].isna(), "written"]):
        raise PicksortError(
            f"{len(lost)} of the {len(table)} labelled images in {name} lead to no file and match none of the "
            f"images given: {some_of(map(repr, lost))}."
        )
    return table.drop(columns="written")


def _from_folders(folder: Path, known: list[str]) -> pd.DataFrame:
    labels: list[tuple[str, str]] = []
    for inside in sorted(folder.glob("[!.]*/")):
        try:
            labels += [(image, inside.name) for image in list_images([inside]).images]
        except PicksortError:
            labels.append(("", inside.name))  # A class with no examples yet.
    table = pd.DataFrame(labels, columns=["image", "label"])
    if (table["image"] == "").all():
        raise PicksortError(f"{folder} holds no labels. It needs a sub-folder of images for each class.")
    resolved = resolve_names(table["image"], None, known) | {"": ""}
    return table.assign(image=table["image"].map(resolved), **{AUDIT: False, UNSURE: False})


def read_features(source: Table, known: Iterable[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table of the user's own features, as its references and its numbers.

    Columns of text, and those that would give the answer away (``label``, ``role``, ``group``), are left out.
    """
    known = list(known)
    table = read_rows(read_cellprofiler(str(source), known) if is_cellprofiler(source) else source, known)
    name, places = table.attrs["name"], [column for column in ("image", *_NUMERIC) if column in table]
    given = table.drop(columns=[*places, "written"])
    given = given[[column for column in given if column.casefold() not in ("label", "role", "group")]]
    floats = given.select_dtypes("floating").astype(float)
    numbers = number_columns(given.drop(columns=floats.columns), f"{name}, line")
    numbers = pd.concat([numbers, floats.where(np.isfinite(floats))], axis=1)
    numbers = numbers.reindex(columns=given.columns).dropna(axis="columns", how="all")
    if numbers.columns.empty:
        raise PicksortError(f"{name} has no columns of numbers to use as features.")
    return table[places].assign(image=table["image"].fillna(table["written"])), numbers
