"""Counter-examples among picks."""

import pandas as pd

JUNK = "junk"


def means_junk(label: str) -> bool:
    """Whether a label marks a counter-example: ``junk``, in any letter case."""
    return label.strip().casefold() == JUNK


def is_junk(picks: pd.DataFrame) -> pd.Series:
    """Which rows are counter-examples."""
    if "label" not in picks:
        return pd.Series(False, index=picks.index)
    return picks["label"].isin([label for label in picks["label"].unique() if means_junk(str(label))])


def without_junk(picks: pd.DataFrame) -> pd.DataFrame:
    """The rows that are not counter-examples."""
    return picks[~is_junk(picks)] if "label" in picks else picks
