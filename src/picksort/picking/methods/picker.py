"""What a picking method is, and what it learns from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np
import torch

from picksort.core.progress import Progress, silent
from picksort.imaging.normalise import flatten

Contrast = Literal["dark", "bright"]


@dataclass(frozen=True)
class Marked:
    """An image at the working scale, with the places that the user marked on it, as ``(n, 2)`` ``(y, x)``."""

    image: torch.Tensor
    """``(c, h, w)``, from ``Picker.prepare``."""
    examples: np.ndarray
    junk: np.ndarray
    excess: np.ndarray | None = None
    """``(h, w)``: how much too rough each place is for an example, in deviations; infinite on foreign ground."""

    def excess_at(self, positions_yx: np.ndarray) -> np.ndarray:
        """The ``excess`` at ``(n, 2)`` positions."""
        if self.excess is None:
            return np.zeros(len(positions_yx))
        rows, columns = positions_yx.round().astype(int).clip(0, np.array(self.excess.shape) - 1).T
        return self.excess[rows, columns]


@dataclass(frozen=True)
class Lesson:
    """Everything that a picker learns from. Unmarked places may well hold particles."""

    images: list[Marked]
    seed: int = 0
    progress: Progress = silent
    contrast: Contrast | None = None
    """As the user said or the examples show; None if there are neither."""
    cells: bool = False
    """Whether the objects look like cells, which vary in size and count even when the edge cuts them."""

    @property
    def count(self) -> int:
        """The number of examples, junk not included."""
        return sum(len(marked.examples) for marked in self.images)

    @property
    def area(self) -> int:
        """The images' working pixels."""
        return sum(marked.image[0].numel() for marked in self.images)

    def only(self, chosen: np.ndarray) -> "Lesson":
        """The same lesson with just the examples that a mask over all of them, in order, selects."""
        masks = np.split(chosen, np.cumsum([len(marked.examples) for marked in self.images])[:-1])
        pairs = zip(self.images, masks, strict=True)
        return replace(
            self, images=[replace(marked, examples=marked.examples[mask]) for marked, mask in pairs]
        )


class Picker(ABC):
    """A method that turns an image into a map which peaks at the particles.

    Shrinking, tiling, peaks, scores, the threshold and the model file are shared by all methods. To add one,
    subclass this and list it in ``methods.py``. After ``fit``, a picker is only read, from several threads.
    """

    working_diameter: ClassVar[float]
    """Images are resampled so that a particle is this many pixels wide..."""
    smallest_diameter: ClassVar[float] = 10.0
    """...but are enlarged only as far as this."""
    stride: ClassVar[int] = 1
    """Pixel ``i`` of the map lies at pixel ``i * stride`` of the image."""
    spacing: ClassVar[float] = 0.5
    """The default least distance between picks, in diameters."""
    natural_cut: ClassVar[tuple[float, float] | None] = None
    """The peak height at which the method itself tells particles from the rest, and how far that may be off."""

    def __init__(self, diameter: float, device: torch.device) -> None:
        self.diameter = diameter
        """A particle's width in working pixels."""
        self.device = device

    @property
    @abstractmethod
    def halo(self) -> int:
        """How far, in working pixels, the score of a place depends on the image around it."""

    def prepare(
        self, shrunk: torch.Tensor, valid: torch.Tensor | None = None, least: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Normalise a whole ``(c, h, w)`` image at the working scale, perhaps in place. Needs no ``fit``.

        With an ``(h, w)`` mask, the other pixels have no say in how the ``valid`` ones are scaled. Each
        channel may be given the ``least`` contrast to divide by.
        """
        return flatten(shrunk, 2 * self.diameter, valid, least)

    def follow(self, earlier: Self) -> None:  # noqa: B027
        """Take over, before ``fit``, whatever is worth keeping from the picker of the last round."""

    @abstractmethod
    def fit(self, lesson: Lesson) -> None:
        """Learn from the examples."""

    def rehearse(self, lesson: Lesson) -> "Picker":
        """A picker taught by part of this one's lesson, to see how it ranks the examples that it never saw.

        Called after ``fit``. Override it to cut corners, or to share what does not depend on the labels.
        """
        other = type(self)(self.diameter, self.device)
        other.fit(lesson)
        return other

    def refinements(self, lesson: Lesson) -> int:
        """How often it is to ``refine``."""
        return 0

    def refine(self, lesson: Lesson, likely: list[np.ndarray], unlikely: list[np.ndarray]) -> None:  # noqa: B027
        """Learn on from each image's own peaks that are likely and unlikely to be particles."""

    def finish(self) -> None:  # noqa: B027
        """Let go of whatever only the training needed."""

    @abstractmethod
    def score_map(self, tile: torch.Tensor) -> torch.Tensor:
        """Score a prepared ``(c, h + 2 halo, w + 2 halo)`` tile: ``(ceil(h / stride), ceil(w / stride))``."""

    def views(self, image: torch.Tensor) -> dict[str, torch.Tensor]:
        """The method's own stages for a whole prepared image, by name, each ``(c, h, w)``."""
        return {}

    @abstractmethod
    def state(self) -> dict[str, np.ndarray]:
        """All that was learnt, as arrays."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: Mapping[str, np.ndarray], diameter: float, device: torch.device) -> Self:
        """The picker that gave this ``state``."""
