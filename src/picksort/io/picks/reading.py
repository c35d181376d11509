"""Picks from any format, in our own coordinates."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.reference import PLANE_COLUMNS
from picksort.io import cryosparc
from picksort.io.cellprofiler import read_cellprofiler
from picksort.io.companions import is_our_picture
from picksort.io.inputs import MASK_ENDINGS, PathLike, natural_order
from picksort.io.limits import check_rows, parsing
from picksort.io.picks import boxes, relion
from picksort.io.picks.base import NUMERIC, XY, between_row_orders, joined
from picksort.io.picks.catalogue import PER_IMAGE, READ, format_of, mirrors_of, named
from picksort.io.picks.imagej import counted_image
from picksort.io.picks.matching import ImageFinder
from picksort.io.resolver import resolve_names
from picksort.io.tables import read_table, to_numbers, with_our_names

Picks: TypeAlias = PathLike | pd.DataFrame

_FARTHEST = 1e8
_ONE_FOR_EACH_IMAGE = (*PER_IMAGE, "star", "topaz")
_IN_FOLDERS = (
    ".star",
    *(suffix for kind in PER_IMAGE.values() for suffix in kind.suffixes if suffix != ".json"),
)


@dataclass(frozen=True)
class _Request:
    path: Path
    format: str
    files: list[Path]
    known: list[str]
    weak: bool
    extras: bool

    @property
    def root(self) -> Path | None:
        return self.path if self.path.is_dir() else None


def read_picks(
    source: Picks,
    known: Iterable[str] = (),
    *,
    must_match: bool = True,
    format: str | None = None,
    weak: bool = False,
    extras: bool = False,
) -> pd.DataFrame:
    """Read picks from a file of any format, a folder with a file for each image, or a DataFrame.

    Parameters
    ----------
    source
        The picks. A DataFrame needs ``image``, ``x`` and ``y``.
    known
        Images to match names to. ``image`` becomes the absolute path of the file that a name leads to, or the
        known image that it matches.
    must_match
        Whether a name that does neither is refused, or kept as it is.
    format
        The format's name, where it cannot be told from the file.
    weak
        Also give the picks in a ``.cbox`` file that are below crYOLO's threshold.
    extras
        Also give a STAR file's other columns, as text, under their labels with the underscore.

    Returns
    -------
    pandas.DataFrame
        A row for each pick: ``image``, then ``x`` (the column) and ``y`` (the stored row) in pixels from 0, and
        those of ``series``, ``t``, ``z``, ``score``, ``label``, ``box`` and ``diameter`` that the source has.

    Examples
    --------
    >>> import pathlib, picksort
    >>> _ = pathlib.Path("grid1.box").write_text("30 10 20 20")
    >>> picksort.read_picks("grid1.box", must_match=False)
       image     x     y   box
    0  grid1  40.0  20.0  20.0
    """
    known = list(known)
    if isinstance(source, pd.DataFrame):
        path, name, picks = None, "csv", _from_frame(source)
    else:
        path = Path(source).expanduser()
        name, files = find_format(path, format)
        picks = _READERS.get(name, _read_per_image)(_Request(path, name, files, known, weak, extras))
    where = str(path or "the table")
    codes, names = picks["image"].factorize()
    resolved = resolve_names(names, path / relion.LIST_NAME if path and path.is_dir() else path, known)
    if must_match and (lost := [name for name, image in resolved.items() if image is None]):
        raise PicksortError(
            f"{len(lost)} of the {len(resolved)} image names in {where} lead to no file and match "
            f"none of the images given: {some_of(lost)}."
        )
    picks["image"] = pd.array([image or name for name, image in resolved.items()], "str").take(codes)
    _check_numbers(picks, where)
    return between_row_orders(picks, mirrors_of(name)).reset_index(drop=True)


def _check_numbers(picks: pd.DataFrame, where: str) -> None:
    for name in picks.columns.intersection(NUMERIC).drop("score", errors="ignore"):
        values = picks[name].to_numpy(float, na_value=np.nan)
        fine = np.abs(values) < _FARTHEST
        if name in PLANE_COLUMNS:
            fine &= (values >= 0) & (values == values.round())
        if name not in XY:
            fine |= np.isnan(values)
        if not fine.all():
            raise PicksortError(f"In {where}, {name} cannot be {values[fine.argmin()]:g}.")


def find_format(path: Path, format: str | None = None) -> tuple[str, list[Path]]:
    """The format of a file or of the files in a folder, and those files."""
    asked = None if format is None else named(format, READ)
    if path.is_file():
        if path.name.endswith("_seg.npy"):
            raise PicksortError(
                f"{path} is a pickle, which could run code. Have Cellpose save masks as PNG or TIFF."
            )
        if (name := asked or format_of(path)) is None:
            raise PicksortError(f"{path} is in no format of picks that picksort knows: {', '.join(READ)}.")
        return name, [path]
    if not path.is_dir():
        raise PicksortError(f"There is no file {path}.")
    kinds = _formats_in(path)
    if asked is not None:
        kinds = {name: files for name, files in kinds.items() if name == asked}
    elif len(kinds) > 1:
        kinds.pop("masks", None)  # They are likelier the images themselves.
    if not kinds:
        raise PicksortError(f"{path} holds no files of picks.")
    if len(kinds) > 1:
        raise PicksortError(f"{path} holds picks in several formats ({', '.join(kinds)}): give one's folder.")
    return next(iter(kinds.items()))


def _formats_in(folder: Path) -> dict[str, list[Path]]:
    kinds = defaultdict(list)
    for file in sorted(folder.rglob("*"), key=natural_order):
        is_hidden = any(part.startswith(".") for part in file.parts[len(folder.parts) :])
        if is_hidden or file.name == boxes.YOLO_CLASSES or not file.name.lower().endswith(_IN_FOLDERS):
            continue
        if file.is_file() and not is_our_picture(file) and (name := format_of(file)) in _ONE_FOR_EACH_IMAGE:
            kinds[str(name)].append(file)
    # Cellpose saves its masks among the images.
    if marked := [file for file in kinds.get("masks", []) if file.stem.endswith(MASK_ENDINGS)]:
        kinds["masks"] = marked
    return dict(kinds)


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    picks = with_our_names(frame, ["image", "x", "y"], ["label", *NUMERIC], "The table of picks")
    picks = pd.DataFrame(picks.astype({"image": str}))
    if picks["image"].isna().any():
        raise PicksortError(f"The table of picks, row {picks['image'].isna().idxmax()}: image is empty.")
    for name in picks.columns.intersection(NUMERIC):
        picks[name] = to_numbers(picks[name], "The table of picks, row", name in XY)
    return picks.assign(label=picks["label"].astype(str).fillna("")) if "label" in picks else picks


def _read_csv(request: _Request) -> pd.DataFrame:
    picks = read_table(request.path, ["image", "x", "y"], NUMERIC, ["label"])
    if (nameless := picks["image"] == "").any():
        raise PicksortError(f"{request.path}, line {nameless.idxmax()}: image is empty.")
    return picks


def _read_topaz(request: _Request) -> pd.DataFrame:
    tables, finder = [], ImageFinder(request.known)
    for file in request.files:
        table = read_table(file, ["x_coord", "y_coord"], ["x_coord", "y_coord", "score"], ["image_name"])
        image = table["image_name"] if "image_name" in table else finder.image_of(file, request.root).name
        picks = pd.DataFrame({"image": image, "x": table["x_coord"], "y": table["y_coord"]})
        if "score" in table:  # Topaz's are log-odds.
            picks["score"] = np.exp(-np.logaddexp(0, -table["score"].fillna(0))).where(table["score"].notna())
        tables.append(picks)
    return pd.concat(tables).astype({"image": str})


def _read_cs(request: _Request) -> pd.DataFrame:
    fields = cryosparc.read_fields(request.path)
    if cryosparc.MICROGRAPH not in fields:
        raise PicksortError(
            f"{request.path} holds no places on micrographs. Put the job's *_passthrough_*.cs file beside it."
        )
    with parsing(request.path, "a cryoSPARC file of picks"), np.errstate(all="ignore"):
        scores = {"score": fields[cryosparc.SCORE].astype(float)} if cryosparc.SCORE in fields else {}
        return pd.DataFrame(cryosparc.locations(fields) | scores)


def _read_cellprofiler(request: _Request) -> pd.DataFrame:
    return read_cellprofiler(request.path, request.known).filter(["image", *PLANE_COLUMNS, "x", "y"])


def _read_star(request: _Request) -> pd.DataFrame:
    for file in request.files:
        may_list = file == request.path or (file.parent == request.path and _is_list_name(file.name))
        if may_list and (listed := relion.listed_files(file)) is not None:
            return relion.read_listed(listed, request.extras)
    files = [file for file in request.files if not file.name.startswith(relion.OLD_LIST)]
    found = {
        file: own for file in files if (own := relion.read_coordinates(file, request.extras)) is not None
    }
    if not found:
        raise PicksortError(f"{request.path} holds no picks: it has no column rlnCoordinateX.")
    # An extraction job has all its particles in one table too, and would count them twice.
    if any("image" in own and file.parent == request.path for file, own in found.items()):
        found = {file: own for file, own in found.items() if file.parent == request.path}
    finder = ImageFinder(request.known)
    images = [
        "" if "image" in own else finder.image_of(file, request.root).name for file, own in found.items()
    ]
    return joined(images, list(found.values()))


def _is_list_name(name: str) -> bool:
    return name in (relion.LIST_NAME, "manualpick.star") or name.startswith(relion.OLD_LIST)


def _read_per_image(request: _Request) -> pd.DataFrame:
    name, finder = request.format, ImageFinder(request.known)
    images, files, rows = [], [], 0
    for file in request.files:
        title = counted_image(file) if name == "cellcounter" else None
        image = finder.image_of(file, request.root, title, alone=request.root is None)
        columns = PER_IMAGE[name].read(file, image)
        if name == "cbox" and "score" in columns and not request.weak and boxes.holds_weak_picks(file):
            strong = ~(columns["score"] < boxes.CRYOLO_THRESHOLD)
            columns = {key: values[strong] for key, values in columns.items()}
        check_rows(rows := rows + len(columns["x"]), request.path)
        images.append(image.name)
        files.append(columns)
    return joined(images, files)


_READERS = {
    "csv": _read_csv,
    "topaz": _read_topaz,
    "cs": _read_cs,
    "cellprofiler": _read_cellprofiler,
    "star": _read_star,
    "particles": _read_star,
}
