"""A caller's DataFrame in place of a file."""

from collections.abc import Iterable, Sequence

import pandas as pd

from picksort.core.errors import PicksortError


def with_our_names(
    frame: pd.DataFrame, required: Sequence[str], optional: Iterable[str], what: str
) -> pd.DataFrame:
    """The same rows, numbered from 0, with these columns found in any letter case. ``what`` is for messages."""
    ours = {*required, *optional}
    table = frame.rename(columns=lambda name: low if (low := str(name).strip().lower()) in ours else name)
    if missing := [name for name in required if name not in table]:
        raise PicksortError(f"{what} has no column {', '.join(missing)}.")
    return table.reset_index(drop=True)
