"""Picks in and out: our CSV, and RELION's STAR files.

In memory, picks are a table with ``image``, ``x`` and ``y``, and perhaps ``score`` and ``label``.
"""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import TIFF_SUFFIXES, NameIndex, some_of, strip_suffix
from picksort.core.reference import PLANE_COLUMNS
from picksort.formats.images import image_shape
from picksort.formats.inputs import PathLike, locate, natural_order, resolve_names
from picksort.formats.outputs import Outputs
from picksort.formats.star import read_star, star_numbers, write_star
from picksort.formats.tables import read_table, relative_names, to_numbers, write_table

Picks = PathLike | pd.DataFrame

_NUMERIC = ("x", "y", "score", "box", *PLANE_COLUMNS)
_STAR_XY = ["rlnCoordinateX", "rlnCoordinateY"]
_STAR_SCORE = "rlnAutopickFigureOfMerit"
_STAR_LABEL = "picksortLabel"
_STAR_ENDINGS = ("_autopick", "_manualpick")
_UNSET = -999


def read_picks(source: Picks, known: Iterable[str] = (), *, must_match: bool = True) -> pd.DataFrame:
    """Read picks from a CSV file, a STAR file, a folder of per-image STAR files or a DataFrame.

    ``image`` becomes the absolute path of the file that it leads to, or the ``known`` image that it matches.
    A name that does neither is refused, or kept as it is when ``must_match`` is false.
    """
    path = None if isinstance(source, pd.DataFrame) else Path(source)
    is_star = path is not None and (path.is_dir() or path.suffix.lower() == ".star")
    if path is None:
        picks = _from_frame(source)
    elif is_star:
        picks = _read_star_folder(path) if path.is_dir() else _read_star_file(path)
    else:
        picks = read_table(path, ["image", "x", "y"], _NUMERIC, ["label"])
        if (nameless := picks["image"] == "").any():
            raise PicksortError(f"{path}, line {nameless.idxmax()}: image is empty.")
    resolved = resolve_names(picks["image"].unique(), path, known)
    lost = [name for name, image in resolved.items() if image is None]
    if lost and must_match:
        raise PicksortError(
            f"{len(lost)} of the {len(resolved)} image names in {path or 'the table'} lead to no file and match "
            f"none of the images given: {some_of(lost)}."
        )
    picks["image"] = picks["image"].map({name: image or name for name, image in resolved.items()}).astype(str)
    return (_between_row_orders(picks) if is_star else picks).reset_index(drop=True)


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    known = ("image", "label", *_NUMERIC)
    picks = frame.rename(columns=lambda name: low if (low := str(name).strip().lower()) in known else name)
    if missing := [name for name in ("image", "x", "y") if name not in picks]:
        raise PicksortError(f"The table of picks has no column {', '.join(missing)}.")
    picks = picks.reset_index(drop=True).astype({"image": str})
    for name in picks.columns.intersection(_NUMERIC):
        if not (pd.api.types.is_float_dtype(picks[name]) and np.isfinite(picks[name]).all()):
            picks[name] = to_numbers(picks[name], "The table of picks, row", name in ("x", "y"))
    return picks.assign(label=picks["label"].fillna("").astype(str)) if "label" in picks else picks


def _between_row_orders(picks: pd.DataFrame) -> pd.DataFrame:
    """RELION counts a TIFF's rows from the last one stored. The change is its own inverse."""
    heights = {}
    for image in picks["image"].unique():
        if image.lower().endswith(TIFF_SUFFIXES):
            try:
                heights[image] = image_shape(image)[0]
            except BadImageError as error:
                raise PicksortError(
                    f"STAR picks on a TIFF need its height, but for {image} {error}."
                ) from error
    height = picks["image"].map(heights).astype(float)
    return picks.assign(y=picks["y"].where(height.isna(), height - 1 - picks["y"]))


def _read_star_folder(folder: Path) -> pd.DataFrame:
    files = sorted(folder.rglob("[!.]*.star"), key=lambda file: natural_order(str(file)))
    blocks = {file: block for file in files for block in read_star(file).values() if _STAR_XY[0] in block}
    if not blocks:
        raise PicksortError(f"There are no STAR files of coordinates in {folder}.")
    return _joined(
        [_coordinates(block, file, _image_of(file.relative_to(folder))) for file, block in blocks.items()]
    )


def _image_of(file: Path) -> str:
    name = file.with_suffix("").as_posix()
    return next((name.removesuffix(ending) for ending in _STAR_ENDINGS if name.endswith(ending)), name)


def _read_star_file(path: Path, image: str | None = None) -> pd.DataFrame:
    blocks = list(read_star(path).values())
    for block in blocks:
        if _STAR_XY[0] in block:
            return _coordinates(block, path, image or _image_of(Path(path.name)))
        if image is None and {"rlnMicrographName", "rlnMicrographCoordinates"} <= set(block):
            listed = zip(block["rlnMicrographName"], block["rlnMicrographCoordinates"], strict=True)
            beside = NameIndex(map(str, path.parent.glob("*.star")))
            return _joined([_read_star_file(_listed_file(file, path, beside), name) for name, file in listed])
    if all(block.columns.empty for block in blocks):  # What RELION writes for an image with no picks.
        return _joined([])
    raise PicksortError(f"{path} holds no picks: it has no column {_STAR_XY[0]}.")


def _listed_file(name: str, listing: Path, beside: NameIndex) -> Path:
    found = locate(name, listing) or beside.find(name)
    if found is None:
        raise PicksortError(f"{listing} lists the coordinate file {name}, which cannot be found.")
    return Path(found)


def _coordinates(block: pd.DataFrame, path: Path, image: str) -> pd.DataFrame:
    picks = star_numbers(block, _STAR_XY, path).set_axis(["x", "y"], axis=1)
    picks.insert(0, "image", block.get("rlnMicrographName", image))
    if _STAR_SCORE in block:
        scores = to_numbers(block[_STAR_SCORE], f"{path}, row", required=False)
        if (given := scores.notna() & (scores != _UNSET)).any() or block.empty:
            picks["score"] = scores.where(given)
    if _STAR_LABEL in block:
        picks["label"] = block[_STAR_LABEL]
    return picks


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame({"image": [], "x": [], "y": []}).astype({"image": str})
    picks = pd.concat(tables, ignore_index=True)
    return picks.fillna({"label": ""}) if "label" in picks else picks


def picks_files(target: PathLike, images: Sequence[str] = ()) -> list[Path]:
    """The files that ``write_picks`` would write for these images. Refuses an unknown extension."""
    target = Path(target)
    if target.suffix.lower() == ".csv":
        return [target]
    if target.suffix.lower() != ".star":
        raise PicksortError(f"Picks are written as .csv or .star, so {target.name} will not do.")
    paths = [Path(image) for image in images]
    on_disk = [path.parent for path in paths if path.is_absolute()]
    root = os.path.commonpath(on_disk) if on_disk else ""
    names = [path.relative_to(root).as_posix() if path.is_absolute() else path.name for path in paths]
    stems = Counter(strip_suffix(name).casefold() for name in names)
    names = [strip_suffix(name) if stems[strip_suffix(name).casefold()] == 1 else name for name in names]
    return [target, *(target.with_suffix("") / f"{name}_autopick.star" for name in names)]


def write_picks(picks: pd.DataFrame, target: PathLike, outputs: Outputs, images: Sequence[str] = ()) -> None:
    """Write picks in the format of the target's extension.

    ``picks.star`` is RELION's list of coordinate files, with those in ``picks/`` beside it. ``images`` are
    listed there even if they have no picks.
    """
    images = list(dict.fromkeys([*images, *picks["image"].unique()]))
    target, *files = picks_files(target, images)
    if target.suffix.lower() == ".csv":
        write_table(picks, outputs.stage(target))
        return
    picks = _between_row_orders(picks).fillna({"score": _UNSET})
    columns = {"x": _STAR_XY[0], "y": _STAR_XY[1], "score": _STAR_SCORE, "label": _STAR_LABEL}
    block = picks[[name for name in columns if name in picks]].rename(columns=columns)
    rows = picks.groupby("image", sort=False).indices
    for image, file in zip(images, files, strict=True):
        write_star({"": block.iloc[rows.get(image, [])]}, outputs.stage(file))
    listing = {
        "rlnMicrographName": images,
        "rlnMicrographCoordinates": [str(file.resolve()) for file in files],
    }
    root = star_root(target)
    table = pd.DataFrame(listing, dtype=str).apply(relative_names, folder=root)
    write_star({"coordinate_files": table}, outputs.stage(target))


def star_root(target: Path) -> Path:
    """Where the names in a STAR file start.

    RELION compares names as text, from its project folder. So inside a RELION project they start there,
    and elsewhere beside the file.
    """
    folder = target.resolve().parent
    projects = (
        above for above in (folder, *folder.parents[:3]) if (above / "default_pipeline.star").is_file()
    )
    return next(projects, folder)


def is_junk(picks: pd.DataFrame) -> pd.Series:
    """Which rows are counter-examples: those labelled ``junk``, in any letter case."""
    if "label" not in picks:
        return pd.Series(False, index=picks.index)
    return picks["label"].str.strip().str.casefold() == "junk"


def without_junk(picks: pd.DataFrame) -> pd.DataFrame:
    """The rows that are not counter-examples."""
    return picks[~is_junk(picks)]
