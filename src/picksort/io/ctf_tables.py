"""CTF tables in and out: our CSV, RELION's STAR files and CTFFIND's text files.

In memory a table has ``COLUMNS``, with NaN for what is unknown. Angles are counted in the stored row order.
"""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import DM_SUFFIXES, TIFF_SUFFIXES, is_spectrum, some_of
from picksort.io.ctf_checks import (
    check_angle_units,
    check_defocus_unit,
    check_optics,
    failed_fits,
    impossible_values,
)
from picksort.io.inputs import PathLike, natural_order
from picksort.io.optics import CTF_LABELS, MICROSCOPE, into_groups, read_optics_table
from picksort.io.resolver import mismatch_notes, resolve_column
from picksort.io.star import write_star
from picksort.io.star_names import star_names
from picksort.io.tables import read_table, read_text, table_numbers, with_our_names, write_table

CtfSource: TypeAlias = PathLike | pd.DataFrame

OK = "ok"
"""The ``status`` of a fit that can be used. Any other text says why it cannot."""
_LABELS = CTF_LABELS | {
    "pixel_size": "rlnMicrographPixelSize",
    "score": "rlnCtfFigureOfMerit",
    "fit_resolution": "rlnCtfMaxResolution",
}
COLUMNS = ("image", *_LABELS, "status")
_DEFOCUS = ("defocus_u", "defocus_v", "defocus_angle")
_CTFFIND_MIRRORS = TIFF_SUFFIXES + DM_SUFFIXES
"""The image types whose rows CTFFIND reverses. RELION does that to TIFF only."""
_NUMBER = r"\s*(-?[\d.]+)"
_CTFFIND_OPTICS = re.compile(
    f"Pixel size:{_NUMBER}.*voltage:{_NUMBER}.*aberration:{_NUMBER}.*amplitude contrast:{_NUMBER}"
)


def read_ctf_table(
    source: CtfSource, known: Iterable[str] = (), optics: Mapping[str, float | None] | None = None
) -> pd.DataFrame:
    """Read a CSV or STAR file, a CTFFIND text file or a folder of those, or a DataFrame.

    ``image`` becomes the ``known`` image that it means. ``NAME_PS``, a spectrum, means the image ``NAME``.
    The user's ``optics`` replace the table's. Wrong units are refused, and a failed fit has that as its ``status``.
    """
    path = None if isinstance(source, pd.DataFrame) else Path(source)
    where, mirrors = path or "the CTF table", tuple[str, ...]()
    if path is None:
        table = with_our_names(pd.DataFrame(source), ["image", *_DEFOCUS], COLUMNS, "The CTF table")
        table = table.assign(**table_numbers(table.filter(_LABELS), "The CTF table, row", finite=False))
    elif path.suffix.lower() == ".star":
        table, mirrors = read_micrograph_list(path), TIFF_SUFFIXES
        if missing := [_LABELS[name] for name in _DEFOCUS if name not in table]:
            raise PicksortError(f"{path} has no column {', '.join(missing)}.")
    elif path.is_dir() or _is_ctffind(path):
        table, mirrors = _read_ctffind(path), _CTFFIND_MIRRORS
    else:
        table = read_table(path, ["image", *_DEFOCUS], _LABELS, ["status"], finite=False)
    table = table.reindex(columns=COLUMNS).astype(dict.fromkeys(_LABELS, float)).fillna({"phase_shift": 0.0})
    table["pixel_size"] = table["pixel_size"].where(table["pixel_size"] > 0)
    typed = {name: value for name, value in (optics or {}).items() if value is not None}
    check_optics(typed)
    table = _with_status(table.assign(**typed), where)
    if mirrors != _CTFFIND_MIRRORS:  # CTFFIND's own text is always in one unit.
        check_angle_units(table[table["status"] == OK], where)
    table = _angles_mirrored(_matched(table, path, list(known)), mirrors)
    return _one_row_each(table, path)


def ctf_notes(table: pd.DataFrame, images: Iterable[str]) -> list[str]:
    """Notes on the images that a CTF table lacks, the others that it names, and the failed fits of the rest."""
    images = list(images)
    own = table[table["image"].isin(images)]
    notes = mismatch_notes(table["image"], images, "the CTF table")
    if len(failed := own[own["status"] != OK]):
        names = some_of(Path(image).name for image in failed["image"])
        notes.append(f"{len(failed):,} of {len(own):,} CTF fits failed, and are not used: {names}.")
    return notes


def _with_status(table: pd.DataFrame, where: object) -> pd.DataFrame:
    """A fit with no status of its own is judged by its figures. Not even ``ok`` excuses a placeholder."""
    given = table["status"].astype(str).fillna("").replace(r"(?i)^ok$", OK, regex=True)
    fitted = given.isin([OK, ""])
    check_optics(table[fitted], where)
    check_defocus_unit(table[fitted], where)
    impossible = impossible_values(table)
    if fitted.any() and (impossible[fitted] != "").all():
        raise PicksortError(f"There is no usable CTF in {where}: {impossible[fitted].iloc[0]}.")
    faults = impossible.mask((impossible == "") & (given == ""), failed_fits(table))
    judged = ("failed: " + faults).where(faults != "", OK)
    return table.assign(status=given.mask(fitted, judged).astype(str))


def _matched(table: pd.DataFrame, path: Path | None, known: list[str]) -> pd.DataFrame:
    names = table["image"].astype(str)
    images = resolve_column(names, path, known)
    # A spectrum's pixel size is not its image's.
    of_spectrum = [
        is_spectrum(name) and not is_spectrum(image) for name, image in zip(names, images, strict=True)
    ]
    return table.assign(image=images, pixel_size=table["pixel_size"].mask(np.array(of_spectrum, bool)))


def _one_row_each(table: pd.DataFrame, path: Path | None) -> pd.DataFrame:
    table = table.drop_duplicates(["image", *CTF_LABELS]).reset_index(drop=True)
    if (twice := table["image"].duplicated()).any():
        raise PicksortError(f"{path or 'The CTF table'} gives two CTFs for {table['image'][twice.idxmax()]}.")
    return table


def _angles_mirrored(table: pd.DataFrame, mirrors: tuple[str, ...]) -> pd.DataFrame:
    """Reversing an image's rows negates its angle of astigmatism. The change is its own inverse."""
    mirrored = table["image"].str.lower().str.endswith(mirrors)
    return table.assign(defocus_angle=table["defocus_angle"].where(~mirrored, -table["defocus_angle"]))


def read_micrograph_list(path: Path) -> pd.DataFrame:
    """``image``, as the file spells it, and those of our other columns that a RELION list has."""
    star = read_optics_table(path, "rlnMicrographName", _LABELS["pixel_size"])
    columns = {name: star.column(label) for name, label in _LABELS.items() if label in star}
    numbers = table_numbers(pd.DataFrame(columns, star.rows.index), f"{path}, row", finite=False)
    return numbers.assign(image=star.rows["rlnMicrographName"])


def _is_ctffind(path: Path) -> bool:
    if path.suffix.lower() != ".txt" or path.stem.endswith("_avrot") or not path.is_file():
        return False
    with path.open("rb") as file:
        return b"ctffind" in file.readline(200).lower()


def _read_ctffind(path: Path) -> pd.DataFrame:
    files = path.rglob("*.txt") if path.is_dir() else [path]
    rows = [_ctffind_row(file) for file in sorted(files, key=natural_order) if _is_ctffind(file)]
    if not rows:
        raise PicksortError(f"There are no CTFFIND results (.txt) in {path}.")
    return pd.DataFrame(rows)


def _ctffind_row(path: Path) -> dict[str, object]:
    text = read_text(path)
    name, optics = re.search(r"Input file: (.*?) ; Number", text), _CTFFIND_OPTICS.search(text)
    lines = [line.split() for line in text.splitlines() if line.strip() and not line.startswith("#")]
    fault = PicksortError(f"{path} is not CTFFIND's result for one micrograph, or it is cut short.")
    if not (name and optics and len(lines) == 1):
        raise fault
    try:
        u, v, angle, shift, score, reach = map(float, lines[0][1:7])
        microscope = dict(zip(("pixel_size", *MICROSCOPE), map(float, optics.groups()), strict=True))
    except ValueError as error:
        raise fault from error
    fit = dict(zip(_DEFOCUS, (u, v, angle), strict=True), phase_shift=math.degrees(shift), score=score)
    return {"image": name[1], **fit, **microscope, "fit_resolution": reach}


def write_ctf_table(table: pd.DataFrame, path: Path, names: Mapping[str, str] | None = None) -> None:
    """Write CSV or STAR, by the extension. RELION would use a failed fit, so a STAR file leaves those out.

    ``names`` are the images' ``star_names``.
    """
    if path.suffix.lower() != ".star":
        write_table(table, path)
        return
    table = _angles_mirrored(table[table["status"] == OK], TIFF_SUFFIXES).drop(columns="status")
    table["image"] = table["image"].map(names or star_names(table["image"], path))
    table = table.dropna(axis="columns") if len(table) else table
    rows = table.rename(columns=_LABELS | {"image": "rlnMicrographName"})
    optics, rows = into_groups(rows, (_LABELS[name] for name in ("pixel_size", *MICROSCOPE)))
    write_star({"optics": optics, "micrographs": rows}, path)
