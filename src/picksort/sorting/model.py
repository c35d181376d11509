"""A trained sorter, and its file."""

from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.io.models import read_model, write_model
from picksort.sorting.brightness import UNKNOWN, Brightness
from picksort.sorting.methods.calibration import softmax
from picksort.sorting.methods.carta import Svm
from picksort.sorting.methods.classifier import KernelClassifier
from picksort.sorting.methods.embedding import Embedding, Scaling
from picksort.sorting.methods.features import SETS


@dataclass(frozen=True)
class Recipe:
    """How features were measured, so that new images can be measured alike."""

    sets: dict[str, int]
    """The version of each built-in set."""
    columns: list[str]
    channels: int
    some_grey: bool
    """Whether grey images were among colour ones."""
    box: float | None = None
    """The side of the objects' boxes, in pixels; None for whole images."""
    weights: str = ""
    """The identity of DINOv2's weights, where it is known."""
    brightness: Brightness | None = None
    """The scale that the pixels were on."""

    def check(self, sets: list[str], box: float | None) -> None:
        """Refuse to measure new objects in another way. No ``sets`` means those of this recipe."""
        if any(name not in SETS or SETS[name].version != version for name, version in self.sets.items()):
            raise PicksortError(
                "The model's features are those of another version of picksort. Train it again."
            )
        if sets and sets != list(self.sets):
            raise PicksortError(
                f"The model was trained on the features {','.join(self.sets)}. Leave out `features`."
            )
        if self.box and not box:
            raise PicksortError(
                "The model sorts objects in fields, so say where they are with `picks` or `window`."
            )
        if self.box and box and round(self.box) != round(box):
            raise PicksortError(f"The model was trained on boxes of {self.box:g} pixels, not {box:g}.")


@dataclass(frozen=True)
class SorterModel:
    """All that is needed to sort new images."""

    recipe: Recipe
    classes: list[str]
    learnt: list[int]
    """The positions in ``classes`` of those that had examples."""
    prepare: Embedding | Scaling
    classifier: KernelClassifier | Svm

    @property
    def method(self) -> str:
        """``kernel`` or ``carta``."""
        return "carta" if isinstance(self.classifier, Svm) else "kernel"

    @property
    def scaling(self) -> Scaling:
        """How each feature was scaled, which holds its median over the objects that were sorted."""
        return self.prepare.scaling if isinstance(self.prepare, Embedding) else self.prepare

    def scores(self, features: np.ndarray) -> np.ndarray:
        """``(n, learnt)`` scores for raw features ``(n, columns)``."""
        return self.classifier.scores(self.prepare(features))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """``(n, classes)`` calibrated probabilities; 0 for a class that had no examples."""
        probabilities = np.zeros((len(scores), len(self.classes)), np.float32)
        probabilities[:, self.learnt] = softmax(self.classifier.gain * scores)
        return probabilities


def write_sorter(model: SorterModel, path: Path) -> None:
    """Write a model file. Get ``path`` from ``Outputs.stage``."""
    settings = {
        "method": model.method,
        "classes": model.classes,
        "learnt": model.learnt,
        "recipe": asdict(model.recipe),
    }
    arrays = _flatten(model.prepare, "prepare") | _flatten(model.classifier, "classifier")
    write_model("sorter", settings, arrays, path)


def read_sorter(path: Path) -> SorterModel:
    """Read a model file, and check that its parts fit together."""
    settings, arrays = read_model("sorter", path)
    try:
        prepare, classifier = (
            (Scaling, Svm) if settings["method"] == "carta" else (Embedding, KernelClassifier)
        )
        parts = _build(prepare, "prepare", arrays), _build(classifier, "classifier", arrays)
        model = SorterModel(
            Recipe(**settings["recipe"]), list(settings["classes"]), settings["learnt"], *parts
        )
        model.probabilities(model.scores(np.zeros((1, len(model.recipe.columns)))))
        stored = model.recipe.brightness
        brightness = Brightness(*stored) if stored else _brightness_from_features(model)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise PicksortError(f"{path} is a damaged sorter model.") from error
    return replace(model, recipe=replace(model.recipe, brightness=brightness))


def _brightness_from_features(model: SorterModel) -> Brightness | None:
    """For a file that does not record its images' scale, the typical values of the features that show it."""
    typical = pd.Series(model.scaling.middle, model.recipe.columns)
    means = typical.filter(regex="^(origInt|brightness)Mean(_c|$)")
    peaks = typical.filter(regex="^(origIntMax|brightnessHigh)")
    return Brightness(UNKNOWN, float(peaks.max()), float(means.mean()), 0.0) if len(means) else None


def _flatten(part: Any, name: str) -> dict[str, np.ndarray]:
    if not is_dataclass(part):
        return {name: np.asarray(part)}
    nested = (_flatten(getattr(part, field.name), f"{name}.{field.name}") for field in fields(part))
    return {key: array for arrays in nested for key, array in arrays.items()}


def _build(kind: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(*(_build(field.type, f"{name}.{field.name}", arrays) for field in fields(kind)))
    return arrays[name].item() if kind is float else arrays[name]
