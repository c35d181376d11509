"""Checking the names of a job's tables and pictures, before any work."""

from collections.abc import Sequence
from pathlib import Path

from picksort.core.errors import PicksortError
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_PICTURE_SUFFIXES = (".png", ".pdf", ".svg")


def check_tables(
    outputs: Outputs, *targets: PathLike | None, suffixes: Sequence[str] = _TABLE_SUFFIXES
) -> None:
    """Refuse, before any work, files that could not be written."""
    for target in (Path(name) for name in targets if name is not None):
        if target.suffix.lower() not in suffixes:
            raise PicksortError(f"{target.name} must be written as {' or '.join(suffixes)}.")
        outputs.check(target)


def check_picture(outputs: Outputs, target: PathLike | None) -> None:
    """The same, for a picture."""
    check_tables(outputs, target, suffixes=_PICTURE_SUFFIXES)
