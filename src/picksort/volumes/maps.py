"""A finished map: its figures, its files and its pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from picksort.core.notes import Skipped
from picksort.io.images import write_mrc
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.tables import write_table
from picksort.plotting.notebook import Drawn
from picksort.volumes.fsc import fsc_table
from picksort.volumes.methods.filters import filtered, masked, soft_sphere
from picksort.volumes.methods.fsc import (
    HALVES,
    REFERENCE,
    last_shell,
    resolution_at,
    shell_correlation,
    whole_map_gains,
)
from picksort.volumes.methods.poses import Poses
from picksort.volumes.methods.surface import contour_level, shaded
from picksort.volumes.methods.symmetry import Symmetry

_VOLUMES = ("map.mrc", "half1.mrc", "half2.mrc", "filtered.mrc")
_CURVE = "fsc.csv"
_PICTURES = ("map.png", "fsc.png", "views.png")
_ALONG_ZYX = (
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    [[0, 1, 0], [0, 0, 1], [1, 0, 0]],
)
"""The poses in which a map lies as its slices ``[y, x]``, ``[z, x]`` and ``[z, y]`` do."""
_MOST_VIEWS = 200_000


@dataclass(frozen=True)
class MapResult(Drawn):
    """A map and its half maps.

    Attributes
    ----------
    map, halves : numpy.ndarray
        ``(box, box, box)`` as ``[z, y, x]``, and ``(2, box, box, box)``. They are unmasked and unfiltered.
    pixel_size : float
        In Å.
    poses : Poses
        The particles' ``(n, 3, 3)`` rotation ``matrices``, and their ``(n, 2)`` ``offsets_yx`` in pixels.
    """

    map: np.ndarray
    halves: np.ndarray
    pixel_size: float
    symmetry: Symmetry
    poses: Poses
    used_ctf: bool
    notes: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def width(self) -> float:
        """Of the box, in Å."""
        return len(self.map) * self.pixel_size

    @cached_property
    def curve(self) -> np.ndarray:
        """The FSC of the half maps, by shell from 0."""
        return shell_correlation(*self.halves)

    @property
    def fsc(self) -> pd.DataFrame:
        """The same as a table: ``shell``, ``resolution`` in Å and ``fsc``."""
        return fsc_table({"fsc": self.curve}, self.width)

    def resolution_at(self, threshold: float) -> float | None:
        """In Å."""
        return resolution_at(self.curve, self.width, threshold)

    @property
    def resolution(self) -> float | None:
        """In Å, at FSC 0.143. None if the halves do not agree at all."""
        return self.resolution_at(HALVES)

    @cached_property
    def filtered(self) -> np.ndarray:
        """The map weighted by its FSC and cut off at its resolution: the one to look at."""
        return filtered(torch.from_numpy(self.map), torch.tensor(whole_map_gains(self.curve)).float()).numpy()

    def surfaces(self, poses: np.ndarray | tuple = _ALONG_ZYX) -> list[np.ndarray]:
        """The filtered map's shaded isosurface in each pose. A dark particle is drawn as a solid too."""
        volume = masked(torch.from_numpy(self.filtered), soft_sphere(len(self.map), 0.9, torch.device("cpu")))
        volume = volume / volume.ravel()[volume.abs().argmax()]
        level = contour_level(volume)
        return [shaded(volume, torch.tensor(pose).float(), level).numpy() for pose in poses]

    def views(self) -> list[Any]:
        """The figures of the map, of its FSC and of the viewing directions."""
        from picksort.volumes.plots import fsc_figure, map_figure, views_figure

        directions = self.poses.matrices[:: 1 + len(self.poses) * self.symmetry.order // _MOST_VIEWS, 2]
        return [
            map_figure(self.filtered, self.surfaces(), self.pixel_size),
            fsc_figure({"fsc": self.curve}, self.width, self.summary()),
            views_figure((directions @ self.symmetry.matrices).reshape(-1, 3), len(self.poses)),
        ]

    def summary(self) -> str:
        """The resolution, as a sentence."""
        if self.resolution is None:
            return "The half maps do not agree at any resolution."
        at_half = self.resolution_at(REFERENCE)
        second = f", {at_half:.1f} Å at 0.5" if at_half else ""
        return f"Resolution {self.resolution:.1f} Å at FSC 0.143{second} (unmasked)."

    def figures(self) -> dict[str, Any]:
        """The figures that ``--json`` prints."""
        return {
            "particles": len(self.poses),
            "symmetry": self.symmetry.name,
            "box": len(self.map),
            "pixel_size": self.pixel_size,
            "used_ctf": self.used_ctf,
            "resolution": self.resolution,
            "resolution_at_half": self.resolution_at(REFERENCE),
            "fsc": self.fsc.to_dict("records"),
        }

    def doubts(self) -> list[str]:
        """What a reader of the resolution must know."""
        notes = []
        if last_shell(self.curve) >= len(self.curve) - 2:
            notes.append(
                "The pixel size limits the resolution: particles with smaller pixels would go further."
            )
        return notes if self.used_ctf else [*notes, "No CTF was corrected."]

    def write(self, folder: PathLike, outputs: Outputs, pictures: bool = True) -> None:
        """Stage the maps, the FSC and the pictures in a folder."""
        for name, volume in zip(_VOLUMES, (self.map, *self.halves, self.filtered), strict=True):
            write_mrc(volume, outputs.stage(Path(folder, name)), self.pixel_size)
        write_table(self.fsc, outputs.stage(Path(folder, _CURVE)))
        if pictures:
            from picksort.plotting.style import save_figure  # Matplotlib is slow to load.

            for name, figure in zip(_PICTURES, self.views(), strict=True):
                save_figure(figure, outputs.stage(Path(folder, name)))


def map_files(folder: PathLike | None, pictures: bool = True, more: Sequence[str] = ()) -> list[Path]:
    """The files that a map has in a folder, and then ``more``."""
    names = [*_VOLUMES, _CURVE, *(_PICTURES if pictures else ()), *more]
    return [] if folder is None else [Path(folder, name) for name in names]
