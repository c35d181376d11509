"""Counter-examples among picks."""

import pandas as pd

JUNK = "junk"


def is_junk(picks: pd.DataFrame) -> pd.Series:
    """Which rows are counter-examples: those labelled ``junk``, in any letter case."""
    if "label" not in picks:
        return pd.Series(False, index=picks.index)
    return picks["label"].str.strip().str.lower() == JUNK


def without_junk(picks: pd.DataFrame) -> pd.DataFrame:
    """The rows that are not counter-examples."""
    return picks[~is_junk(picks)] if "label" in picks else picks
