"""RELION's columns for images whose rows are counted from the other end.

A mirrored projection is one of the same map, seen from behind: its matrix is diag(1, -1, -1) times the old one,
which turns (rot, tilt, psi) into (rot + 180, 180 - tilt, -psi). So the map keeps its hand.
"""

import math
import re

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.io.tables import to_numbers

_NEGATED = (
    *("rlnDefocusAngle", "rlnAnglePsi", "rlnAnglePsiPrior"),
    *("rlnOriginY", "rlnOriginYAngst", "rlnOriginYPrior", "rlnOriginYPriorAngst"),
    *("rlnBeamTiltY", "rlnMagMat01", "rlnMagMat10"),
)
_VIEWS = (("rlnAngleRot", "rlnAngleTilt"), ("rlnAngleRotPrior", "rlnAngleTiltPrior"))
_ZERNIKE = {"rlnOddZernike": 1, "rlnEvenZernike": 0}
"""The order of each list's first polynomial."""
_IN_3D = re.compile(r"rlnTomo|rln(Centered)?CoordinateZ|rlnOriginZ")
_UNSET = (-999, 999)


def mirrored(table: pd.DataFrame, where: object) -> pd.DataFrame:
    """A block of particles or optics with every column changed that depends on the row order, but for y itself."""

    def numbers(label: str) -> pd.Series:
        return to_numbers(table[label], f"{where}, row")

    def changed(old: pd.Series, new: pd.Series) -> pd.Series:
        return new.mask(old.isin(_UNSET), old)

    for label in filter(_IN_3D.match, table):
        if label.startswith("rlnTomo") or (numbers(label).abs() > 1).any():
            raise PicksortError(f"{where} is of a tomogram ({label}), which `flip_y=True` cannot mirror.")
    columns = {label: changed(old := numbers(label), -old) for label in _NEGATED if label in table}
    for rot, tilt in _VIEWS:
        old_view = {label: numbers(label) for label in (rot, tilt) if label in table}
        if any(angles.any() for angles in old_view.values()):  # Particles aligned in 2D have zeros.
            for label, angles in old_view.items():
                columns[label] = changed(angles, angles % 360 - 180 if label == rot else 180 - angles)
    for label, first_order in _ZERNIKE.items():
        if label in table:
            columns[label] = [_mirrored_zernike(text, first_order, where) for text in table[label]]
    return table.assign(**columns)


def _mirrored_zernike(text: str, first_order: int, where: object) -> str:
    """The list runs through the orders n, two apart, and within each through m = -n, -n + 2, ... n.

    Those with m below 0 are sines of the azimuth, which change sign.
    """
    words = pd.Series(text.strip("[]").split(","), name="a Zernike coefficient")
    values = to_numbers(words, f"{where}, number", required=False).dropna().tolist()
    orders = range(first_order, 2 * math.isqrt(len(values)) + 2, 2)
    signs = [-1 if m < 0 else 1 for n in orders for m in range(-n, n + 1, 2)]
    return f"[{','.join(repr(sign * value) for sign, value in zip(signs, values, strict=False))}]"
