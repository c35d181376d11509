"""Checking the names of a job's tables and pictures, before any work."""

from collections.abc import Sequence
from pathlib import Path

from picksort.core.errors import PicksortError
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs

TABLES, PICTURES = (".csv", ".tsv", ".xlsx"), (".png", ".pdf", ".svg")


def check_targets(outputs: Outputs, suffixes: Sequence[str], *targets: PathLike | None) -> None:
    """Refuse, before any work, files that could not be written."""
    for target in (Path(name) for name in targets if name is not None):
        if target.suffix.lower() not in suffixes:
            raise PicksortError(f"{target.name} must be written as {' or '.join(suffixes)}.")
        outputs.check(target)
