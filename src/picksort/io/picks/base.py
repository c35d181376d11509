"""What the pick formats share: how one is described, the image that a file is about, and its columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from picksort.core.errors import PicksortError
from picksort.core.names import TIFF_SUFFIXES
from picksort.core.reference import PLANE_COLUMNS
from picksort.io.images import Layout, known_layouts

XY = ("x", "y")
NUMERIC = (*XY, "score", "box", "diameter", *PLANE_COLUMNS)

Columns = dict[str, Any]
"""One file's picks: ``x`` and ``y`` and perhaps more, each an array or a list."""


@dataclass(frozen=True)
class PickedImage:
    """The image that some picks are on. It may be only a name."""

    name: str
    axes: str | None = None

    @cached_property
    def layout(self) -> Layout | None:
        """The axes of its first series, if it can be read."""
        return next(iter(known_layouts(self.name, self.axes)), None)

    def shape(self, why: str) -> tuple[int, int]:
        """Its ``(height, width)``, which must be known for the reason given."""
        if self.layout is None:
            raise PicksortError(
                f"{why}, so they need its size, but {self.name} cannot be read. Give `images`."
            )
        return self.layout.count("Y"), self.layout.count("X")

    def planes(self, **numbers: Any) -> Columns:
        """Those of the columns ``t`` and ``z`` that are not all 0, or along which the image has several steps."""
        columns = {name: np.asarray(values, float) for name, values in numbers.items()}
        return {name: own for name, own in columns.items() if self.count(name.upper()) > 1 or (own > 0).any()}

    def count(self, axes: str) -> int:
        """Its steps along these axes; 1 if it cannot be read."""
        return self.layout.count(axes) if self.layout else 1

    def unflatten(self, index: Any) -> Columns:
        """``t`` and ``z`` from ImageJ's stack index less one, in which channels run fastest and then planes."""
        index = np.asarray(index, float) // self.count("C")
        t, z = np.divmod(index, self.count("Z")) if self.count("T") > 1 else (0 * index, index)
        return self.planes(t=t, z=z)

    def flatten(self, t: np.ndarray, z: np.ndarray) -> np.ndarray:
        """The inverse of ``unflatten``, on the first channel."""
        if self.layout is None and t.any():
            self.shape("ImageJ numbers the times and planes of an image together")
        return z if self.layout is None else (t * self.layout.count("Z") + z) * self.layout.count("C")


@dataclass(frozen=True)
class Format:
    """A format with one file an image."""

    suffixes: tuple[str, ...]
    """The first is written."""
    read: Callable[[Path, PickedImage], Columns]
    write: Callable[[pd.DataFrame, Path, PickedImage], None] | None = None
    holds: tuple[str, ...] = ()
    """Which of ``score``, ``label``, ``t`` and ``z`` it keeps."""
    mirrors: tuple[str, ...] = ()
    """The image types whose rows it counts from the last one stored."""
    needs_size: bool = False


def between_row_orders(picks: pd.DataFrame, mirrors: tuple[str, ...] | None = TIFF_SUFFIXES) -> pd.DataFrame:
    """Count rows from the other end on images of these types (by default RELION's), or with None on all.

    The change is its own inverse.
    """
    if mirrors == ():
        return picks
    codes, images = picks["image"].factorize()
    why = "The rows of these picks are counted from the other end of the image"
    heights = np.zeros(len(images), int)
    for number, name in enumerate(images):
        if mirrors is None or name.lower().endswith(mirrors):
            heights[number] = PickedImage(name).shape(why)[0]
    if not heights.any():
        return picks
    return picks.assign(y=np.where(heights[codes] > 0, heights[codes] - 1 - picks["y"], picks["y"]))


def joined(images: Sequence[str], files: Sequence[Columns]) -> pd.DataFrame:
    """Several files' picks as one table. ``images`` name the image of each file that does not say itself."""
    tables = [pa.table({"image": _text([]), "x": np.empty(0), "y": np.empty(0)})]
    for image, columns in zip(images, files, strict=True):
        name = pa.repeat(pa.scalar(image, pa.large_string()), len(columns["x"]))
        typed = {
            key: np.asarray(own, float) if key in NUMERIC else _text(own) for key, own in columns.items()
        }
        tables.append(pa.table({"image": name, **typed}))
    picks = pa.concat_tables(tables, promote_options="default").to_pandas()
    return picks.fillna({"label": ""}) if "label" in picks else picks


def _text(values: Any) -> pa.Array | pa.ChunkedArray:
    return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, pa.large_string())


def from_rows(rows: Sequence[tuple[Any, ...]], names: Sequence[str]) -> Columns:
    """Columns from rows, less those that no row sets."""
    return without_unset({name: [row[index] for row in rows] for index, name in enumerate(names)})


def without_unset(columns: Columns) -> Columns:
    """The columns, less a label, score or size that no pick has."""
    unset = [name for name in ("score", "box", "diameter") if not np.isfinite(columns.get(name, [])).any()]
    if not any(columns.get("label", [])):
        unset.append("label")
    return {name: values for name, values in columns.items() if name not in unset}


def check_flat(is_3d: np.ndarray, path: Path) -> None:
    """Refuse picks of which any has a depth."""
    if is_3d.any():
        raise PicksortError(f"{path} holds picks in a tomogram, and picksort works in 2D only.")


def placed_axes(picks: pd.DataFrame) -> str:
    """Those of ``T`` and ``Z`` along which any pick has a place."""
    return "".join(name.upper() for name in ("t", "z") if name in picks and picks[name].notna().any())


def by_label_and_plane(picks: pd.DataFrame) -> Iterable[tuple[Any, pd.DataFrame]]:
    """Each ``(label, t, z)`` with its rows, in order of first appearance."""
    labels = picks["label"] if "label" in picks else np.full(len(picks), "")
    return picks.groupby([labels, plane_numbers(picks, "t"), plane_numbers(picks, "z")], sort=False)


def plane_numbers(picks: pd.DataFrame, name: str) -> np.ndarray:
    """The column ``t`` or ``z`` as whole numbers, with 0 where it is not set."""
    return picks[name].fillna(0).to_numpy(int) if name in picks else np.zeros(len(picks), int)


def outline_centre(rings: Sequence[Any]) -> tuple[float, float, float]:
    """The centroid ``(x, y)`` of outlines of ``(n, 2)`` corners, and the diameter of a disc of their area."""
    moments, area = np.zeros(2), 0.0
    corners = [np.asarray(ring, float)[:, :2] for ring in rings]
    for here in corners:
        after = np.roll(here, -1, axis=0)
        cross = here[:, 0] * after[:, 1] - after[:, 0] * here[:, 1]
        sign = np.sign(cross.sum())
        moments, area = moments + sign * cross @ (here + after) / 6, area + sign * cross.sum() / 2
    x, y = moments / area if area > 0 else np.concatenate(corners).mean(axis=0)
    return x, y, 2 * np.sqrt(area / np.pi)
