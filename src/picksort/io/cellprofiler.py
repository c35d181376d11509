"""CellProfiler's tables of objects, as places and as features."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.io.tables import find_header, number_columns, read_table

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
    """``image``, ``x`` and ``y`` of each object, then its measurements as floats.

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
    objects.insert(0, "image", _image_names(table, path, known))
    return objects.dropna(subset=["x", "y"])  # An object that was filtered out keeps a row, with no place.


def _image_names(objects: pd.DataFrame, path: Path, known: Sequence[str]) -> pd.Series:
    if (names := _file_names(objects, known)) is not None:
        return names
    beside = [
        file for file in path.parent.glob("*Image.*") if path.name.startswith(file.stem.removesuffix("Image"))
    ]
    for file in sorted(beside, key=lambda file: -len(file.name)):
        if file.suffix == path.suffix:
            images = read_table(file, _KEYS[:1]).drop_duplicates(_KEYS[0]).set_index(_KEYS[0])
            if (names := _file_names(images, known)) is not None and objects[_KEYS[0]].isin(
                images.index
            ).all():
                return objects[_KEYS[0]].map(names)
    if len(known) == 1 and objects[_KEYS[0]].nunique() <= 1:
        return pd.Series(str(known[0]), objects.index)
    raise PicksortError(
        f"{path} does not say which file each ImageNumber is. Keep CellProfiler's Image.csv beside it, or "
        "switch on 'Add image file and folder names to your object data file' in ExportToSpreadsheet."
    )


def _file_names(table: pd.DataFrame, known: Sequence[str]) -> pd.Series | None:
    """Of the channels' files, those that are most often among the known images."""
    columns = {re.sub("[ _]", "", name).lower(): text for name, text in table.items()}
    channels = [name.removeprefix("filename") for name in columns if name.startswith("filename")]
    if not channels:
        return None
    files = {Path(name).name for name in known}
    best = max(channels, key=lambda channel: columns[f"filename{channel}"].isin(files).sum())
    folder, file = columns.get(f"pathname{best}"), columns[f"filename{best}"]
    return file if folder is None else (folder + "/" + file).where(folder != "", file)
