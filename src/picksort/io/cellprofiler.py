"""CellProfiler's tables of objects, as places and as features."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import MRC_SUFFIXES
from picksort.io.images import Layout, known_layouts
from picksort.io.resolver import resolve_column
from picksort.io.tables import find_header, number_columns, read_table

BIO_FORMATS_MIRRORS = MRC_SUFFIXES
"""The image types whose rows Bio-Formats reverses. CellProfiler and QuPath read images through it."""

_KEYS = ("ImageNumber", "ObjectNumber")
_CENTRES = ("Location_Center", "AreaShape_Center")
# Where an object lies, and which number it or its relatives have, says nothing of what it is.
_NOT_A_FEATURE = re.compile(
    r"^(Location|Parent|Metadata|FileName|PathName|URL|Group|Number|TrackObjects)_|ObjectNumber|^ImageNumber$"
    r"|^AreaShape_(Center|BoundingBoxM)",
    re.IGNORECASE,
)


def is_cellprofiler(source: object) -> bool:
    """Whether this is the path of a text table of CellProfiler's objects."""
    if not isinstance(source, str | Path) or not Path(source).is_file():
        return False
    with Path(source).open("rb") as file:
        start = file.read(1 << 18).replace(b"\0", b"").removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n")
    return find_header(start, _KEYS) is not None and find_header(start, ["image", "x", "y"]) is None


def read_cellprofiler(path: str | Path, known: Sequence[str] = ()) -> pd.DataFrame:
    """Each object's ``image``, its ``series``, ``t`` and ``z`` if any, ``x`` and ``y``, then its measurements.

    Images are named by a ``FileName_`` column, here or in the ``Image.csv`` beside the table. With neither,
    all the objects must be of one image, and that must be the only one ``known``.
    """
    path = Path(path)
    table = read_table(path, _KEYS, optional=[f"{name}_{axis}" for name in _CENTRES for axis in "XY"])
    centre = next((name for name in _CENTRES if {f"{name}_X", f"{name}_Y"} <= set(table)), None)
    if centre is None:
        raise PicksortError(f"{path} has no places: export the measurements {_CENTRES[0]}_X and _Y.")
    places = {f"{centre}_X": "x", f"{centre}_Y": "y"}
    wanted = [*places, *(name for name in table if not _NOT_A_FEATURE.search(name))]
    objects = number_columns(table[wanted], f"{path}, line").rename(columns=places)
    if not {"x", "y"} <= set(objects):
        raise PicksortError(f"{path} has no numbers in {' and '.join(places)}.")
    sources = _sources(table, path, known)
    sources["image"] = resolve_column(sources["image"], path, known)
    objects = _in_our_places(sources, objects, known)
    return objects.dropna(subset=["x", "y"])  # An object that was filtered out keeps a row, with no place.


def _in_our_places(sources: pd.DataFrame, objects: pd.DataFrame, known: Sequence[str]) -> pd.DataFrame:
    """CellProfiler numbers a file's frames along all its axes together, and may count rows from the other end."""
    axes = {str(name): getattr(name, "axes", None) for name in known}
    planes = pd.DataFrame(np.nan, sources.index, ["series", "t", "z"])
    for (image, series), rows in sources.groupby(["image", "series"]):
        layouts = known_layouts(image, axes.get(image))
        layout, frames = layouts[series] if series < len(layouts) else None, rows["frame"].to_numpy()
        if series or len(layouts) > 1:
            planes.loc[rows.index, "series"] = series
        for name, values in _planes(frames, layout).items():
            planes.loc[rows.index, name] = values
        if image.lower().endswith(BIO_FORMATS_MIRRORS):
            if layout is None:
                raise PicksortError(
                    f"CellProfiler reverses the rows of {image}, which cannot be read for its size."
                )
            objects.loc[rows.index, "y"] = layout.count("Y") - 1 - objects.loc[rows.index, "y"]
    return pd.concat([sources["image"], planes.dropna(axis="columns", how="all"), objects], axis="columns")


def _planes(frames: np.ndarray, layout: Layout | None) -> dict[str, np.ndarray]:
    """``t`` and ``z`` of numbered frames. Those of a file that cannot say are times, if they differ."""
    lengths = {} if layout is None else dict(zip(layout.axes, layout.shape, strict=True))
    lengths = {axis: length for axis, length in lengths.items() if axis in "TZC"}
    if not lengths or frames.max() >= np.prod(list(lengths.values())):
        return {"t": frames} if np.ptp(frames) else {}
    steps = dict(zip(lengths, np.unravel_index(frames, list(lengths.values())), strict=True))
    return {axis.lower(): own for axis, own in steps.items() if axis != "C"}


def _sources(objects: pd.DataFrame, path: Path, known: Sequence[str]) -> pd.DataFrame:
    """Each object's ``image``, ``series`` and ``frame``. The table of images has the last two more often."""
    numbers = objects[_KEYS[0]]
    beside = [
        file for file in path.parent.glob("*Image.*") if path.name.startswith(file.stem.removesuffix("Image"))
    ]
    for file in sorted(beside, key=lambda file: -len(file.name)):
        if file.suffix == path.suffix:
            images = read_table(file, _KEYS[:1]).drop_duplicates(_KEYS[0]).set_index(_KEYS[0])
            if (found := _files(images, known)) is not None and numbers.isin(images.index).all():
                own = _files(objects, known)
                found = found.loc[numbers].set_axis(objects.index)
                if own is None or own["image"].equals(found["image"]):
                    return found
    if (found := _files(objects, known)) is not None:
        if numbers.nunique() > len(found.drop_duplicates()):
            raise PicksortError(
                f"{path} has several ImageNumbers for one file, and does not say which frame each is. "
                "Keep CellProfiler's Image.csv beside it."
            )
        return found
    if len(known) == 1 and numbers.nunique() <= 1:
        return pd.DataFrame({"image": str(known[0]), "series": 0, "frame": 0}, objects.index)
    raise PicksortError(
        f"{path} does not say which file each ImageNumber is. Keep CellProfiler's Image.csv beside it, or "
        "switch on 'Add image file and folder names to your object data file' in ExportToSpreadsheet."
    )


def _files(table: pd.DataFrame, known: Sequence[str]) -> pd.DataFrame | None:
    """The ``image``, ``series`` and ``frame`` of the channel whose files are most often among the known images."""
    columns = {re.sub("[ _]", "", name).lower(): text for name, text in table.items()}
    channels = [name.removeprefix("filename") for name in columns if name.startswith("filename")]
    if not channels:
        return None
    files = {Path(name).name for name in known}
    best = max(channels, key=lambda channel: columns[f"filename{channel}"].isin(files).sum())
    folder, file = columns.get(f"pathname{best}"), columns[f"filename{best}"]
    images = file if folder is None else (folder + "/" + file).where(folder != "", file)
    found = images.to_frame("image")
    for name in ("series", "frame"):
        found[name] = columns.get(f"{name}{best}", columns.get(f"metadata{name}", "0"))
        found[name] = pd.to_numeric(found[name], errors="coerce").fillna(0).clip(0, 1e9).astype(int)
    return found
