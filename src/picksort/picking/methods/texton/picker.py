"""TextonSVM as a picking method."""

import copy
from collections.abc import Mapping
from typing import Self

import numpy as np
import torch

from picksort.picking.methods.picker import Lesson, Picker
from picksort.picking.methods.texton.codebook import EXEMPLAR, Codebook, learn_codebook, normalise_locally
from picksort.picking.methods.texton.samples import Weights, gather_samples
from picksort.picking.methods.texton.svm import Svm
from picksort.picking.methods.texton.windows import Texture, Windows, zone_areas

_KNEE = 3.0
"""Beyond this many standard deviations, values are compressed, so that dust does not use up the textons."""


class TextonPicker(Picker):
    """Scores a place by the textures in and around a particle-sized window."""

    working_diameter = 20.0
    smallest_diameter = 12.0
    stride = 2
    spacing = 0.45

    windows = Windows()
    weights = Weights()
    """These two may be replaced before ``fit``."""

    codebook: Codebook
    zones: np.ndarray
    table: np.ndarray
    _textures: list[Texture]

    @property
    def halo(self) -> int:
        return len(self.zones) // 2 + self.codebook.reach

    def prepare(
        self, shrunk: torch.Tensor, valid: torch.Tensor | None = None, least: torch.Tensor | None = None
    ) -> torch.Tensor:
        normalised = normalise_locally(shrunk, EXEMPLAR * self.diameter)
        return (normalised / _KNEE).asinh_().mul_(_KNEE)

    def fit(self, lesson: Lesson) -> None:
        self.codebook = learn_codebook(lesson, self.diameter, self.device)
        self._textures = []
        for marked in lesson.images:
            self._textures.append(self.texture(marked.image))
            lesson.progress("Training", len(self._textures), len(lesson.images))
        self._train(lesson)

    def texture(self, image: torch.Tensor) -> Texture:
        """A prepared image's textons, with room for windows as wide as an exemplar."""
        return Texture.of(image, self.codebook, int(max(EXEMPLAR, self.windows.crown) * self.diameter / 2))

    def _train(self, lesson: Lesson) -> None:
        self.zones = self.windows.zones(self.diameter)
        samples = gather_samples(lesson, self._textures, self.zones, self.weights)
        self.table = Svm.train(samples).table(zone_areas(self.zones))

    def rehearse(self, lesson: Lesson) -> Self:
        return self.retrained(lesson, self.windows)

    def follow(self, earlier: Self) -> None:
        self.windows = earlier.windows  # They may have been tuned.

    def retrained(self, lesson: Lesson, windows: Windows) -> Self:
        """A picker with this one's textons, and a new SVM for other marks on the same images or other windows."""
        other = copy.copy(self)
        other.windows = windows
        other._train(lesson)
        return other

    def score_map(self, tile: torch.Tensor) -> torch.Tensor:
        return self.score_labels(self.codebook.label(tile).cpu().numpy())

    def score_labels(self, labels: np.ndarray) -> torch.Tensor:
        """The map for a texton map that has a border of half the zones' width."""
        from picksort.picking.methods.texton.lookup import (
            decisions,  # The other methods need not wait for numba.
        )

        return torch.from_numpy(decisions(labels, self.codebook.bins, self.zones, self.table, self.stride))

    def views(self, image: torch.Tensor) -> dict[str, torch.Tensor]:
        """``normalised``, ``denoised`` and ``textons``. Only the codebook need have been learnt."""
        labels = self.codebook.texton_map(image)
        return {"normalised": image, "denoised": self.codebook.denoised(labels), "textons": labels[None]}

    def state(self) -> dict[str, np.ndarray]:
        textons = self.codebook.textons.cpu().numpy()
        arrays = {"textons": textons, "bins": self.codebook.bins, "zones": self.zones, "table": self.table}
        return arrays | {"widths": np.array([self.windows.neighbourhood, self.windows.crown])}

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray], diameter: float, device: torch.device) -> Self:
        picker = cls(diameter, device)
        picker.codebook = Codebook(torch.tensor(state["textons"], device=device), state["bins"])
        picker.zones, picker.table = state["zones"], state["table"].astype(np.float32)
        picker.windows = Windows(*state["widths"].tolist())
        picker._check_indices()
        return picker

    def _check_indices(self) -> None:
        """The compiled look-up checks no bounds, so a damaged model must not reach it."""
        bins, areas = self.codebook.bins, zone_areas(self.zones)
        ordered = np.sort(bins, axis=1)
        if not (
            self.table.shape == (len(areas), self.codebook.bin_count, areas.max() + 1)
            and self.zones.shape == (len(self.zones) | 1,) * 2
            and bins.shape == (len(self.codebook.textons), 1 + self.codebook.textons.shape[1])
            and bins.dtype == np.int32
            and 0 <= bins.min() <= bins.max() < self.codebook.bin_count
            and (ordered[:, 1:] > ordered[:, :-1]).all()
        ):
            raise ValueError("the textons, the zones and the table do not agree")
