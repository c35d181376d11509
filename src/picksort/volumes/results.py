"""A finished map: its figures, its files and its pictures."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from picksort.io.images import write_mrc
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.tables import write_table
from picksort.plotting.notebook import Drawn
from picksort.volumes.curves import fsc_table, resolution_at
from picksort.volumes.methods.filters import filtered, masked, soft_sphere
from picksort.volumes.methods.fsc import HALVES, REFERENCE, last_shell, shell_correlation, whole_map_gains
from picksort.volumes.methods.poses import Poses
from picksort.volumes.methods.surface import contour_level, shaded
from picksort.volumes.methods.symmetry import Symmetry

_DATA = ("map.mrc", "half1.mrc", "half2.mrc", "filtered.mrc", "fsc.csv")
PICTURES = ("map.png", "fsc.png", "views.png")
_ALONG_ZYX = (
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    [[0, 1, 0], [0, 0, 1], [1, 0, 0]],
)
"""The poses in which a map lies as its slices ``[y, x]``, ``[z, x]`` and ``[z, y]`` do."""
_MOST_VIEWS = 200_000


@dataclass(frozen=True)
class MapResult(Drawn):
    """A map and its half maps, each ``[z, y, x]``, unmasked and unfiltered."""

    map: np.ndarray
    halves: np.ndarray
    """``(2, box, box, box)``."""
    pixel_size: float
    """In Å."""
    symmetry: Symmetry
    poses: Poses
    used_ctf: bool
    files: dict[str, Path] = field(default_factory=dict)
    """What was written, by file name."""
    notes: list[str] = field(default_factory=list)
    """What a reader of the figures must know, as sentences."""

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

    @property
    def at_nyquist(self) -> bool:
        """Whether the pixel size limits the resolution."""
        return last_shell(self.curve) >= len(self.curve) - 2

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
        return (
            f"Resolution {self.resolution:.1f} Å at FSC 0.143"
            + (f", {at_half:.1f} Å at 0.5" if at_half else "")
            + " (unmasked)."
        )

    def figures(self) -> dict[str, object]:
        """The figures, for JSON."""
        return {
            "particles": len(self.poses),
            "symmetry": self.symmetry.name,
            "box": len(self.map),
            "pixel_size": self.pixel_size,
            "used_ctf": self.used_ctf,
            "resolution": self.resolution,
            "resolution_at_half": self.resolution_at(REFERENCE),
            "notes": self.notes,
            "fsc": self.fsc.to_dict("records"),
        }

    def add_general_notes(self) -> None:
        """Note what holds for any map."""
        if self.at_nyquist:
            self.notes.append(
                "That is the limit of this pixel size: particles with smaller pixels would go further."
            )
        if not self.used_ctf:
            self.notes.append("No CTF was corrected.")


def map_files(out: PathLike | None, pictures: bool = True, more: tuple[str, ...] = ()) -> dict[str, Path]:
    """Where a map's files go, by name."""
    return {} if out is None else {name: Path(out, name) for name in (*_DATA, *PICTURES * pictures, *more)}


def write_map(result: MapResult, outputs: Outputs) -> None:
    """Stage the maps, the FSC and the pictures among ``result.files``."""
    files = result.files
    for name, volume in zip(_DATA, (result.map, *result.halves, result.filtered), strict=False):
        write_mrc(volume, outputs.stage(files[name]), result.pixel_size)
    write_table(result.fsc, outputs.stage(files["fsc.csv"]))
    if PICTURES[0] in files:
        from picksort.plotting.style import save_figure  # Matplotlib is slow to load.

        for name, figure in zip(PICTURES, result.views(), strict=True):
            save_figure(figure, outputs.stage(files[name]))
