"""The 3D step: refining the kept particles to a map."""

from picksort.project.store import Store
from picksort.workflows.workbench.cleaning import Cleaning


class Refining:
    """The setting ``map`` describes the last refinement."""

    def __init__(self, store: Store, cleaning: Cleaning) -> None:
        self._store, self._cleaning = store, cleaning
