"""A project: the database, and the folder of models, classes and exports around it."""

import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from picksort.core.errors import PicksortError
from picksort.core.names import PROJECT_FOLDER
from picksort.workbench.store.database import Database
from picksort.workbench.store.facts import Facts
from picksort.workbench.store.results import Results


def new_run() -> str:
    """A name for a model, a fit or a round of classes."""
    return uuid.uuid4().hex[:12]


class Store:
    """Opens the project in a folder, or starts one there."""

    def __init__(self, folder: Path) -> None:
        self.database = Database(folder)
        self.folder = folder.resolve()
        self.facts, self.results = Facts(self.database), Results(self.database)

    def path(self, part: str, run: str) -> Path:
        """Where the files of a run go. No name can lead out of the project."""
        return self.folder / part / re.sub(r"[^\w-]", "_", run or "_")

    @contextmanager
    def making(self, part: str, name: str | None = None) -> Iterator[Path]:
        """A new folder for a run's files, which is removed again if the block fails or is stopped."""
        folder = self.path(part, name or new_run())
        folder.mkdir(parents=True)
        try:
            yield folder
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def close(self) -> None:
        """Let another process open the project. Nothing is left to save."""
        self.database.close()


def open_store(images: Path, project: Path | None = None) -> Store:
    """The project of a folder of images: in ``project`` if given, or else inside that folder."""
    if not images.is_dir():
        raise PicksortError(f"There is no folder {images}. Give the folder that holds your images.")
    return Store(project or images / PROJECT_FOLDER)
