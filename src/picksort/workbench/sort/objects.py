"""The sorting step: which objects to sort, and measuring them."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.workbench.inputs import Fingerprints, Inputs, fingerprints
from picksort.workbench.pick.picks import Picking
from picksort.workbench.sort.labels import Labels, Source
from picksort.workbench.store.facts import setting
from picksort.workbench.store.runs import new_run

if TYPE_CHECKING:
    from picksort.workbench.sort.classifier import Classifier
    from picksort.workbench.sort.map import SortingMap


@dataclass(frozen=True)
class SortPlan:
    """What to sort, and by which features."""

    source: Source = "images"
    box: int | None = None
    """The side of the square around a pick, or of a window, in pixels."""
    features: Literal["default", "classic"] = "default"


@dataclass(frozen=True)
class Measured:
    """The objects of a plan. Requests name them by their position, which holds for one ``edition``."""

    plan: SortPlan
    inputs: Fingerprints
    classifier: "Classifier"
    map: "SortingMap"
    edition: str = field(default_factory=new_run)


class Sorting:
    """Holds the measured objects. The plan and the labels are in the project, the features in their cache."""

    def __init__(self, picking: Picking) -> None:
        self._picking, self._library, self._facts = picking, picking.library, picking.store.facts
        self.labels = Labels(self._facts, self._library)
        self._measured: Measured | None = None

    @property
    def plan(self) -> SortPlan | None:
        """The plan last measured."""
        saved = self._facts.setting("sort")
        return SortPlan(**saved) if saved else None

    @property
    def current(self) -> Measured | None:
        """The objects of the plan, if they have been measured since opening."""
        return found if (found := self._measured) and found.plan == self.plan else None

    def measured(self, edition: str | None = None) -> Measured:
        """The same, for a request that names objects by their positions in an ``edition``."""
        if (found := self.current) is None or edition not in (None, found.edition):
            raise PicksortError("The objects have been measured again since. Choose them anew.")
        return found

    def inputs(self, plan: SortPlan) -> Inputs:
        """What the objects of a plan would be measured from now."""
        if plan.source == "picks":
            return self._picking.as_inputs()
        return {"images": [(entry.id, entry.name, entry.stamp) for entry in self._library.entries.values()]}

    def measure(self, plan: SortPlan, progress: Progress = silent) -> None:
        """Measure the objects of a plan, and those that are labelled but no longer picked."""
        progress("Starting", 0, 1)
        from picksort.io.weights import FOLDER_VARIABLE, WeightsError
        from picksort.sorting.collection import open_collection
        from picksort.workbench.sort.classifier import Classifier
        from picksort.workbench.sort.map import SortingMap

        inputs = fingerprints(self.inputs(plan))
        images, cutting = self._library.images(), self._cutting(plan)
        labelled = self.labels.references(list(self.labels.of(plan.source))).assign(label="any")
        known = None if labelled.empty else labelled
        try:
            collection = open_collection(images, known, features=plan.features, progress=progress, **cutting)
        except WeightsError as error:
            raise PicksortError(
                "The DINOv2 model could not be downloaded or read. Untick 'Add DINOv2 features' to go on without "
                f"it, or start picksort with {FOLDER_VARIABLE} set to a folder that holds it."
            ) from error
        progress("Laying out the map", 0, 1)
        classifier = Classifier(collection, plan.source, self.labels)
        measured = Measured(plan, inputs, classifier, SortingMap(classifier))
        measured.map.arrange()
        progress("Laying out the map", 1, 1)
        with self._facts.lock:
            self._facts.act("Choose what to sort", {setting("sort"): asdict(plan)})
            self._measured = measured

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
