"""What ``classes`` and ``keep`` say about a table of classes."""

import pandas as pd

from picksort.core.wording import counted

NONE_GOOD = (
    "No class is good: the particles fit their averages no better than picks of noise would. "
    "The picks may be false, or too few for so faint a specimen."
)

_FEW = 0.25


def class_notes(table: pd.DataFrame) -> list[str]:
    """On a table of ``class``, ``particles``, ``auto`` and ``group``: what should not be taken on trust."""
    good, notes = table[table["auto"] == 1], []
    if good.empty:
        return [NONE_GOOD]
    if (share := good["particles"].sum() / table["particles"].sum()) < _FEW:
        notes.append(
            f"The good classes hold only {share:.0%} of the particles. Check that they are not a contaminant."
        )
    if table["group"].max() > 1:
        groups = table[table["group"] > 0].groupby("group")
        described = " ".join(_described(rows) for _, rows in groups)
        notes.append(
            f"The classes fall into {len(groups)} groups of different size or shape, which cannot be views of one "
            f"particle. {described} Keep one group at a time for a map."
        )
    return notes


def _described(rows: pd.DataFrame) -> str:
    """One group, whose classes have consecutive numbers."""
    first, last = int(rows["class"].min()), int(rows["class"].max())
    classes = f"class {first}" if first == last else f"classes {first} to {last}"
    members = counted(int(rows["particles"].sum()), "particle")
    return f"Group {rows['group'].iloc[0]:.0f} is {classes}, with {members}."
