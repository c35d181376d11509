"""CTF tables in and out: our CSV, RELION's STAR files and CTFFIND's text files.

In memory a table has ``COLUMNS``, with NaN for what is unknown. Angles are counted in the stored row order.
"""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import TIFF_SUFFIXES, is_spectrum
from picksort.io.inputs import PathLike, natural_order
from picksort.io.optics import CTF_LABELS, MICROSCOPE, into_groups, read_optics_table
from picksort.io.picks import star_root
from picksort.io.resolver import resolve_names
from picksort.io.star import write_star
from picksort.io.tables import read_table, read_text, relative_names, write_table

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
_NUMBER = r"\s*(-?[\d.]+)"
_CTFFIND_OPTICS = re.compile(
    f"Pixel size:{_NUMBER}.*voltage:{_NUMBER}.*aberration:{_NUMBER}.*amplitude contrast:{_NUMBER}"
)


def read_ctf_table(source: CtfSource, known: Iterable[str] = ()) -> pd.DataFrame:
    """Read a CSV or STAR file, a CTFFIND text file or a folder of those, or a DataFrame.

    ``image`` becomes the ``known`` image that it means. ``NAME_PS``, a spectrum, means the image ``NAME``.
    """
    path = None if isinstance(source, pd.DataFrame) else Path(source)
    if path is None:
        table, is_star = pd.DataFrame(source), False
    elif is_star := path.suffix.lower() == ".star":
        table = read_micrograph_list(path)
    elif path.is_dir() or _is_ctffind(path):
        table = _read_ctffind(path)
    else:
        table = read_table(path, ["image", *_DEFOCUS], _LABELS, ["status"])
    if missing := [name for name in ("image", *_DEFOCUS) if name not in table]:
        names = [_LABELS[name] for name in missing] if is_star else missing
        raise PicksortError(f"{path or 'The CTF table'} has no column {', '.join(names)}.")
    table = _matched(table.reindex(columns=COLUMNS).astype(dict.fromkeys(_LABELS, float)), path, list(known))
    table["status"] = (
        table["status"].astype(object).fillna("").astype(str).replace(r"(?i)^(ok)?$", OK, regex=True)
    )
    table = (_angles_mirrored(table) if is_star else table).fillna({"phase_shift": 0.0})
    return _one_row_each(table, path)


def _matched(table: pd.DataFrame, path: Path | None, known: list[str]) -> pd.DataFrame:
    names = table["image"].astype(str)
    resolved = resolve_names(names.unique(), path, known)
    spectra = [
        name for name, image in resolved.items() if image and is_spectrum(name) and not is_spectrum(image)
    ]
    table.loc[names.isin(spectra), "pixel_size"] = math.nan  # A spectrum's is not its image's.
    return table.assign(image=names.map({name: image or name for name, image in resolved.items()}))


def _one_row_each(table: pd.DataFrame, path: Path | None) -> pd.DataFrame:
    table = table.drop_duplicates(["image", *CTF_LABELS]).reset_index(drop=True)
    if (twice := table["image"].duplicated()).any():
        raise PicksortError(f"{path or 'The CTF table'} gives two CTFs for {table['image'][twice.idxmax()]}.")
    return table


def _angles_mirrored(table: pd.DataFrame) -> pd.DataFrame:
    """RELION reverses a TIFF's rows, which negates the angle of astigmatism. The change is its own inverse."""
    mirrored = table["image"].str.lower().str.endswith(TIFF_SUFFIXES)
    return table.assign(defocus_angle=table["defocus_angle"].where(~mirrored, -table["defocus_angle"]))


def read_micrograph_list(path: Path) -> pd.DataFrame:
    """``image``, as the file spells it, and those of our other columns that a RELION list has."""
    star = read_optics_table(path, "rlnMicrographName", _LABELS["pixel_size"])
    names = {label: name for name, label in _LABELS.items() if label in star}
    # RELION copies CTFFIND's "inf" into the columns on quality.
    quality = star.rows.filter([_LABELS["score"], _LABELS["fit_resolution"]]).apply(
        pd.to_numeric, errors="coerce"
    )
    table = star.numbers(label for label in names if label not in quality).join(quality)
    return table.rename(columns=names).assign(image=star.rows["rlnMicrographName"])


def _is_ctffind(path: Path) -> bool:
    if path.suffix.lower() != ".txt" or path.stem.endswith("_avrot") or not path.is_file():
        return False
    with path.open("rb") as file:
        return b"ctffind" in file.readline(200).lower()


def _read_ctffind(path: Path) -> pd.DataFrame:
    files = (
        sorted(path.rglob("*.txt"), key=lambda file: natural_order(str(file))) if path.is_dir() else [path]
    )
    rows = [_ctffind_row(file) for file in files if _is_ctffind(file)]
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
    status = OK if np.isfinite([u, v, angle, reach]).all() else "CTFFIND fitted no rings"
    return {"image": name[1], **fit, **microscope, "fit_resolution": reach, "status": status}


def write_ctf_table(table: pd.DataFrame, path: Path) -> None:
    """Write CSV or STAR, by the extension. RELION would use a failed fit, so a STAR file leaves those out."""
    if path.suffix.lower() != ".star":
        write_table(table, path)
        return
    table = _angles_mirrored(table[table["status"] == OK]).drop(columns="status")
    table["image"] = relative_names(table["image"], star_root(path))
    table = table.dropna(axis="columns") if len(table) else table
    rows = table.rename(columns=_LABELS | {"image": "rlnMicrographName"})
    optics, rows = into_groups(rows, (_LABELS[name] for name in ("pixel_size", *MICROSCOPE)))
    write_star({"optics": optics, "micrographs": rows}, path)
