"""The pick formats by name, and telling which one a file is."""

import re
from pathlib import Path

from picksort.core.errors import PicksortError
from picksort.io.cellprofiler import is_cellprofiler
from picksort.io.picks import boxes, imagej, masks, relion, viewers
from picksort.io.picks.base import Format
from picksort.io.tables.workbooks import WORKBOOK_SUFFIXES

PER_IMAGE: dict[str, Format] = {
    "box": boxes.BOX,
    "cbox": boxes.CBOX,
    "spider": boxes.SPIDER,
    "roi": imagej.ROI,
    "roiset": imagej.ROI_SET,
    "cellcounter": imagej.CELL_COUNTER,
    "geojson": viewers.GEOJSON,
    "masks": masks.MASKS,
    "napari": viewers.NAPARI,
    "yolo": boxes.YOLO,
}
WRITTEN = ("csv", "star", "particles", "topaz", *(name for name, kind in PER_IMAGE.items() if kind.write))
READ = (*WRITTEN, "masks", "cs", "cellprofiler")

_ALIASES = {"relion": "star", "eman": "box", "cryolo": "cbox", "imagej": "roiset", "fiji": "roiset"}
_ALIASES |= {"qupath": "geojson", "xml": "cellcounter", "mask": "masks", "xlsx": "csv", "tsv": "csv"}
_BY_SUFFIX = {
    suffix: name for name, kind in PER_IMAGE.items() for suffix in kind.suffixes if suffix != ".txt"
}
_BY_SUFFIX |= {".star": "star", ".cs": "cs", **dict.fromkeys((".csv", ".tsv", *WORKBOOK_SUFFIXES), "csv")}
_YOLO_ROW = re.compile(rb"\s*(\d+([ \t]+[-\d.eE]+){4,}[ \t]*(\r|\n|$)|$)")


def named(name: str, among: tuple[str, ...]) -> str:
    """A format's one name, from any that users know it by."""
    found = _ALIASES.get(word := name.lower().lstrip("."), word)
    if found not in among:
        raise PicksortError(f"The format '{name}' is not one of: {', '.join(among)}.")
    return found


def mirrors_of(name: str) -> tuple[str, ...]:
    """The image types whose rows a format counts from the last one stored."""
    if name in ("star", "particles"):
        return relion.MIRRORS
    return PER_IMAGE[name].mirrors if name in PER_IMAGE else ()


def suffix_of(path: Path) -> str:
    """A file's extension in small letters."""
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def format_of(path: Path) -> str | None:
    """An existing file's format, from its extension and, where programs share that, its first lines."""
    suffix = suffix_of(path)
    if suffix in _BY_SUFFIX and suffix not in (".csv", ".tsv"):
        return _BY_SUFFIX[suffix]
    with path.open("rb") as file:
        start = file.read(4096).replace(b"\0", b"").lower()
    if b"axis-0" in start:
        return "napari"
    if b"x_coord" in start:
        return "topaz"
    if is_cellprofiler(path):
        return "cellprofiler"
    if suffix == ".txt" and _YOLO_ROW.match(start):
        return "yolo"
    if start.lstrip().startswith(b";") and suffix not in _BY_SUFFIX:
        return "spider"
    return "csv" if suffix in _BY_SUFFIX or b"image" in start else None


def format_for(target: Path, name: str | None) -> str:
    """The format to write: the one named, or else that of the target's extension."""
    if name is not None:
        return named(name, WRITTEN)
    found = _BY_SUFFIX.get(suffix_of(target))
    if found not in WRITTEN or target.suffix.lower() == ".xlsm":
        raise PicksortError(
            f"The name {target.name} does not say which format of picks to write. End it in .csv, .star, .box, "
            f".cbox, .zip, .xml or .geojson, or give `format` as one of: {', '.join(WRITTEN)}."
        )
    return str(found)
