"""FSC curves in the units of their maps."""

import numpy as np
import pandas as pd

from picksort.volumes.methods.fsc import HALVES, last_shell


def resolution_at(curve: np.ndarray, width: float, threshold: float = HALVES) -> float | None:
    """The period of the last shell before a curve first falls under a threshold; None if the first shell does."""
    shell = last_shell(curve, threshold)
    return round(width / shell, 2) if shell else None


def fsc_table(curves: dict[str, np.ndarray], width: float) -> pd.DataFrame:
    """A row for each ``shell`` from 1, with its ``resolution`` in the unit of the box's ``width``."""
    table = pd.DataFrame(curves).round(4).iloc[1:].rename_axis("shell").reset_index()
    table.insert(1, "resolution", (width / table["shell"]).round(3))
    return table
