"""The sorting step: which objects to sort, and measuring them."""

from collections.abc import Hashable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.workbench.pick.marks import places
from picksort.workbench.pick.picks import Picking
from picksort.workbench.sort.labels import Labels, Source, Spot
from picksort.workbench.store.facts import setting

if TYPE_CHECKING:
    from picksort.workbench.sort.classifier import Sitting


@dataclass(frozen=True)
class SortPlan:
    """What to sort, and by which features."""

    source: Source = "images"
    box: int | None = None
    """The side of the square around a pick, or of a window, in pixels."""
    features: Literal["default", "classic"] = "default"


class Sorting:
    """Holds the measured objects. The plan and the labels are in the project, the features in their cache."""

    def __init__(self, picking: Picking) -> None:
        self._picking, self._library, self._facts = picking, picking.library, picking.store.facts
        self.labels = Labels(self._facts)
        self._sitting: Sitting | None = None
        self._measured: tuple[SortPlan, Hashable] | None = None

    @property
    def plan(self) -> SortPlan | None:
        """The plan last measured."""
        saved = self._facts.setting("sort")
        return SortPlan(**saved) if saved else None

    @property
    def current(self) -> "Sitting | None":
        """The objects of the plan, if they have been measured since opening."""
        return self._sitting if self._measured and self._measured[0] == self.plan else None

    def sitting(self, edition: str | None = None) -> "Sitting":
        """The same, for a request that names objects by their positions in an ``edition``."""
        sitting = self.current
        if sitting is None or edition not in (None, sitting.edition):
            raise PicksortError("The objects have been measured again since. Choose them anew.")
        return sitting

    def is_behind(self) -> bool:
        """Whether the images, the picks or imported labels have objects that were not measured."""
        sitting, measured = self.current, self._measured
        return not (
            sitting and measured and measured[1] == self._inputs(measured[0]) and sitting.has_all_labelled()
        )

    def measure(self, plan: SortPlan, progress: Progress = silent) -> None:
        """Measure the objects of a plan, and those that are labelled but no longer picked."""
        progress("Starting", 0, 1)
        from picksort.sorting.opening import open_collection
        from picksort.workbench.sort.classifier import Sitting

        if plan.features == "default":
            progress("Fetching the DINOv2 model", 0, 1)
            _fetch_weights()
        inputs, options = self._inputs(plan), self._cutting(plan)
        labelled = self.labelled_places(list(self.labels.of(plan.source))).assign(label="any")
        known = None if labelled.empty else labelled
        collection = open_collection(
            self._library.images(), known, features=plan.features, progress=progress, **options
        )
        progress("Laying out the map", 0, 1)
        sitting = Sitting(collection, plan, self, self._library)
        sitting.mapping.arrange()
        progress("Laying out the map", 1, 1)
        with self._facts.lock:
            self._facts.act("Choose what to sort", {setting("sort"): asdict(plan)})
            self._sitting, self._measured = sitting, (plan, inputs)

    def labelled_places(self, spots: list[Spot]) -> pd.DataFrame:
        """The references of labels of one kind, indexed by position in ``spots``. Missing images are left out."""
        rows = [row for row, (image, _) in enumerate(spots) if image in self._library.entries]
        table = self._library.table(spots[row][0] for row in rows).set_axis(rows)
        if rows and not spots[0][1].startswith("images"):
            table[["x", "y"]] = places(spots[row][1].partition(":")[2] for row in rows)
        return table

    @property
    def revision(self) -> tuple[int, tuple[str, ...]]:
        """Differs whenever the labels or the classes do."""
        return self._facts.revisions["label"], tuple(self.labels.names)

    @property
    def lock(self) -> AbstractContextManager[object]:
        """The project's lock, for reading labels and changing them in one step."""
        return self._facts.lock

    def _cutting(self, plan: SortPlan) -> dict[str, Any]:
        if plan.source == "images":
            return {}
        if not plan.box:
            raise PicksortError("Give the side of the square, in pixels.")
        if plan.source == "windows":
            return {"window": plan.box}
        if (picks := self._picking.table()).empty:
            raise PicksortError("There are no picks to sort. Pick first, or bring in a file of picks.")
        return {"picks": picks.drop(columns="score"), "box": plan.box}

    def _inputs(self, plan: SortPlan) -> Hashable:
        return self._picking.fingerprint() if plan.source == "picks" else self._library.revision


def _fetch_weights() -> None:
    """Fail early, and with the remedy that the page offers in place of the command line's."""
    from picksort.io.weights import FOLDER_VARIABLE, read_weights, weights_file

    try:
        read_weights(weights_file())
    except PicksortError as error:
        raise PicksortError(
            "The DINOv2 model could not be downloaded or read. Untick 'Add DINOv2 features' to go on without it, "
            f"or start picksort with {FOLDER_VARIABLE} set to a folder that holds it."
        ) from error
