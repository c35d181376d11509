"""Whether a CTF can be what it seems: its units, its placeholders, and what a fit's own figures say of it.

Every reader of CTFs and optics calls these, with our column names. NaN means that a value is not known.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError

_OPTICS = {
    "voltage_kv": (10, 3000, "voltage", "in kV, such as 300"),
    "cs_mm": (-0.5, 10, "spherical aberration", "in mm, such as 2.7"),
    "amplitude_contrast": (0, 1, "amplitude contrast", "a fraction, such as 0.1"),
}
_LEAST_DEFOCUS, _MOST_DEFOCUS = 100, 500_000
_LEAST_MEDIAN = 3000
"""In Å. Without a phase plate, particles cannot be seen closer to focus, and a defocus in nm lies below it."""
_WEAK_SCORE = 0.06
_SURE_REACH, _WEAK_REACH, _NO_REACH = 5.0, 6.0, 25.0
"""How far a fit follows the rings, in Å: far enough to prove it, too short for a weak score, and not at all."""


def check_optics(optics: pd.DataFrame | Mapping[str, float | None], source: object = None) -> None:
    """Refuse a voltage, Cs or amplitude contrast that no microscope has. With no ``source``, they were typed."""
    for name, (low, high, what, unit) in _OPTICS.items():
        values = np.array(optics.get(name), float).ravel()
        if len(odd := values[(values < low) | (values > high)]):
            found = f"`{name}` cannot be" if source is None else f"In {source}, the {what} cannot be"
            raise PicksortError(f"{found} {odd[0]:g}. The {what} must be from {low} to {high}: it is {unit}.")


def check_ctfs(table: pd.DataFrame, source: object) -> None:
    """Refuse CTFs of which any one cannot be right, as in a table of particles. The index numbers the rows."""
    check_optics(table, source)
    check_defocus_unit(table, source)
    faults = impossible_values(table)
    if len(faults := faults[faults != ""]):
        raise PicksortError(
            f"In {source}, row {faults.index[0]}, {faults.iloc[0]}. Correct it, or take the row out."
        )
    check_angle_units(table, source)


def check_defocus_unit(table: pd.DataFrame, source: object) -> None:
    """Refuse a table whose defocus, taken as a whole, is not in Å or is not positive for underfocus."""
    defocus = (table["defocus_u"] + table["defocus_v"]) / 2
    defocus = defocus[np.isfinite(defocus) & ~defocus.isin([0, -1, -999, -9999])]
    if defocus.empty:
        return
    median, has_plate = defocus.median(), (table["phase_shift"].abs() > 20).any()
    if median < 0:
        remedy = "Underfocus is positive here: change the sign"
    elif median < _LEAST_DEFOCUS:
        remedy = "If it is in µm, multiply it by 10,000"
    elif median < _LEAST_MEDIAN and not has_plate:
        remedy = "If it is in nm, multiply it by 10"
    elif median > _MOST_DEFOCUS:
        remedy = "Give it in Å"
    else:
        return
    raise PicksortError(f"In {source}, the defocus is about {median:g}, but 1.5 µm is 15000 Å. {remedy}.")


def check_angle_units(table: pd.DataFrame, source: object) -> None:
    """Refuse angles of astigmatism, or phase shifts, that are in radians."""
    angles = table["defocus_angle"][table["defocus_angle"] != 0]
    if angles.nunique() >= 3 and angles.abs().max() <= 3.15:
        raise PicksortError(
            f"In {source}, every angle of astigmatism is within ±π, as if in radians. Turn them into degrees. "
            "If they are degrees, add 180 to them, which means the same."
        )
    shifts = table["phase_shift"].abs()
    if shifts.max() <= 3.15 and shifts.median() >= 0.3:
        raise PicksortError(
            f"In {source}, every phase shift is within ±π, as if in radians. Turn them into degrees. "
            "If they are degrees, they are too small to matter: set them to 0."
        )


def impossible_values(table: pd.DataFrame) -> pd.Series:
    """For each row, the placeholder or the value out of range that it has, in words, or else ``""``."""
    ranges = {
        "phase_shift": (-360, 360, "phase shift", "degrees"),
        "defocus_angle": (-360, 360, "angle of astigmatism", "degrees"),
        "defocus_v": (_LEAST_DEFOCUS, _MOST_DEFOCUS, "defocus", "Å"),
        "defocus_u": (_LEAST_DEFOCUS, _MOST_DEFOCUS, "defocus", "Å"),
    }
    faults = pd.Series("", table.index, dtype=object)
    for name, (low, high, what, unit) in ranges.items():
        odd = ~table[name].between(low, high).to_numpy()
        faults[odd] = [f"the {what} cannot be {value:g} {unit}" for value in table[name][odd]]
        faults[table[name].isna().to_numpy()] = f"the {what} is missing"
    return faults


def failed_fits(table: pd.DataFrame) -> pd.Series:
    """For each of another program's fits, how its own figures show that it failed, or else ``""``.

    A low score alone does not: thin ice gives one. Nor do few rings alone: so do stain and coarse pixels.
    """
    score = table["score"].where(~table["score"].isin([0, -999]))
    reach = table["fit_resolution"].where(table["fit_resolution"] > 0)
    finest = 3 * table["pixel_size"].fillna(0)
    sure = reach <= np.maximum(_SURE_REACH, finest)
    ratio = table["defocus_u"] / table["defocus_v"]
    signs = {
        "no rings were fitted": reach >= np.maximum(_NO_REACH, 2 * finest),
        "the fit does not correlate with the rings": (score < 0) & ~sure,
        "the score is low and few rings were fitted": (score < _WEAK_SCORE)
        & (reach > np.maximum(_WEAK_REACH, finest)),
        "one defocus is over three times the other": ((ratio > 3) | (ratio < 1 / 3)) & ~sure,
    }
    reasons = pd.Series(np.select(list(signs.values()), list(signs), ""), table.index, dtype=object)
    if len(table) >= 10 and (reasons != "").mean() > 2 / 3:
        doubtful = (reasons == "") & reach.notna() & ~sure
        reasons[doubtful] = "most fits of this run failed, and this one follows too few rings to be trusted"
    return reasons
