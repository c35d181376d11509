"""RELION's tables of micrographs or particles, joined to their optics groups."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.io.ctf_checks import check_ctfs
from picksort.io.star import read_star, star_numbers

CTF_LABELS = {
    "defocus_u": "rlnDefocusU",
    "defocus_v": "rlnDefocusV",
    "defocus_angle": "rlnDefocusAngle",
    "phase_shift": "rlnPhaseShift",
    "voltage_kv": "rlnVoltage",
    "cs_mm": "rlnSphericalAberration",
    "amplitude_contrast": "rlnAmplitudeContrast",
}
"""Our column for each field of a CTF, in order, and RELION's."""
MICROSCOPE = ("voltage_kv", "cs_mm", "amplitude_contrast")
GROUP = "rlnOpticsGroup"

_GROUP_NAME = "rlnOpticsGroupName"
_OLD_SCALE = ["rlnDetectorPixelSize", "rlnMagnification"]
_OLD_ORIGINS = ["rlnOriginX", "rlnOriginY"]


@dataclass(frozen=True)
class OpticsTable:
    """Rows that each belong to an optics group. Values that were read stay text."""

    optics: pd.DataFrame
    rows: pd.DataFrame
    path: Path

    def __contains__(self, label: str) -> bool:
        return label in self.rows or label in self.optics

    def column(self, label: str) -> pd.Series:
        """Each row's value as it was read, from the row itself or else from its group."""
        if label in self.rows:
            return self.rows[label]
        of_group = dict(zip(self.optics[GROUP], self.optics[label], strict=True))
        return self.rows[GROUP].map(of_group).rename(label)

    def numbers(self, labels: Iterable[str]) -> pd.DataFrame:
        """Each row's values as floats. A missing column or a value that is no number is refused."""
        labels = list(labels)
        columns = {label: self.column(label) for label in labels if label in self}
        return star_numbers(pd.DataFrame(columns, self.rows.index), labels, self.path)

    def checked_ctfs(self) -> pd.DataFrame:
        """Each row's CTF under our column names. Wrong units and placeholders are refused."""
        names = {label: name for name, label in CTF_LABELS.items() if label in self}
        table = self.numbers(names).rename(columns=names).reindex(columns=list(CTF_LABELS))
        table = table.fillna({"phase_shift": 0.0, "defocus_angle": 0.0, "defocus_v": table["defocus_u"]})
        check_ctfs(table, self.path)
        return table


def read_optics_table(path: Path, key: str, pixel_label: str) -> OpticsTable:
    """The block that has the column ``key``. A RELION 3.0 file gains groups, with ``pixel_label`` if known."""
    return optics_table(read_star(path), path, key, pixel_label)


def optics_table(blocks: Mapping[str, pd.DataFrame], path: Path, key: str, pixel_label: str) -> OpticsTable:
    """``read_optics_table`` for blocks that have been read."""
    rows = next((block for block in blocks.values() if key in block), None)
    if rows is None:
        raise PicksortError(f"{path} has no column {key}.")
    optics = blocks.get("optics")
    if optics is None or optics.empty:
        return _upgraded(rows, path, pixel_label)
    if len(optics) == 1 and not (GROUP in rows and GROUP in optics):
        return OpticsTable(optics.assign(**{GROUP: "1"}), rows.assign(**{GROUP: "1"}), path)
    known, used = (
        star_numbers(table, [GROUP], path)[GROUP].astype(int).astype(str) for table in (optics, rows)
    )
    if not (found := used.isin(known)).all():
        raise PicksortError(f"{path}, row {found.idxmin()}: there is no optics group {used[found.idxmin()]}.")
    return OpticsTable(optics.assign(**{GROUP: known}), rows.assign(**{GROUP: used}), path)


def _upgraded(rows: pd.DataFrame, path: Path, pixel_label: str) -> OpticsTable:
    if set(_OLD_SCALE) <= set(rows):
        detector, magnification = star_numbers(rows, _OLD_SCALE, path).to_numpy().T
        rows = rows.drop(columns=_OLD_SCALE)
        rows[pixel_label] = 1e4 * detector / magnification.clip(1e-9)
    if {pixel_label, *_OLD_ORIGINS} <= set(rows):
        values = star_numbers(rows, [pixel_label, *_OLD_ORIGINS], path)
        origins = {f"{label}Angst": values[label] * values[pixel_label] for label in _OLD_ORIGINS}
        rows = rows.drop(columns=_OLD_ORIGINS).assign(**origins)
    return OpticsTable(*into_groups(rows, [pixel_label, *(CTF_LABELS[name] for name in MICROSCOPE)]), path)


def into_groups(rows: pd.DataFrame, labels: Iterable[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Move those of ``labels`` that ``rows`` has into an optics table, with a group for each set of values."""
    labels = [label for label in labels if label in rows]
    numbers = rows.groupby(labels, sort=False, dropna=False).ngroup() + 1 if labels else 1
    rows = rows.assign(**{GROUP: numbers}).astype({GROUP: str})
    optics = rows[[GROUP, *labels]].drop_duplicates(GROUP)
    names = optics.pop(_GROUP_NAME) if _GROUP_NAME in optics else None
    if names is None or not names.is_unique:
        names = "opticsGroup" + optics[GROUP]
    optics.insert(0, _GROUP_NAME, names)
    return optics, rows.drop(columns=labels)
