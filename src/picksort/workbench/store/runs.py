"""The files of a project's runs: its pickers, stacks, rounds of classes, maps and references.

A run has a random name, which a setting holds. Its files never change once they are written.
"""

import json
import re
import shutil
import uuid
from pathlib import Path

from picksort.io.content import stamp
from picksort.io.ledger import LEDGER, Ledger

IMPORTED = "imported-"
"""How the names of runs begin that came from a file, and so cannot be computed again."""

PARTS = ("pickers", "stacks", "rounds", "maps", "references")
"""The folders of a project that hold runs."""

_NAME = re.compile(rf"(?:{IMPORTED})?\b[0-9a-f]{{12}}\b")


def new_run() -> str:
    """A name for a model, a fit or a round of classes."""
    return uuid.uuid4().hex[:12]


def runs_in(value: object) -> set[str]:
    """The names of runs anywhere in a JSON value."""
    return set(_NAME.findall(json.dumps(value)))


def stored_runs(project: Path) -> dict[str, Path]:
    """The file or folder of each run that a project has on disk."""
    paths = (path for part in PARTS for path in (project / part).glob("*"))
    return {path.stem: path for path in paths if _NAME.fullmatch(path.stem)}


def files_stamp(run: Path) -> object:
    """A value that costs no reading, and changes whenever any file of a run does."""
    return [stamp(path) for path in (run, *run.rglob("*"))]


def first_fault(run: Path) -> Path | None:
    """A file of a run that is missing, cannot be read, or is not as picksort wrote it."""
    try:
        if run.is_file():
            return next(iter(Ledger(run.parent).altered(run.name)), None)
        if not any(run.glob("*")):
            return run
        return next((path for file in run.rglob(LEDGER) for path in Ledger(file.parent).altered()), None)
    except OSError as error:
        return Path(error.filename or run)


def remove(path: Path) -> None:
    """Delete a file or a folder, as far as that is possible."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
