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
from picksort.volumes.methods.directions import ONE_SIDED, cone_shells, sampling_factor
from picksort.volumes.methods.filters import filtered, masked, soft_sphere
from picksort.volumes.methods.fsc import (
    HALVES,
    REFERENCE,
    MaskedCurves,
    last_shell,
    masked_correlation,
    resolution_at,
    shell_correlation,
    whole_map_gains,
)
from picksort.volumes.methods.poses import Poses
from picksort.volumes.methods.postprocess import b_factor, sharpened, solvent_mask
from picksort.volumes.methods.surface import contour_level, shaded
from picksort.volumes.methods.symmetry import Symmetry

_VOLUMES = ("map.mrc", "half1.mrc", "half2.mrc", "filtered.mrc", "mask.mrc", "sharpened.mrc")
_CURVES = ("fsc.csv", "fsc_masked.csv")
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
    """A map and its half maps, with its resolution, its mask, a sharpened copy and the spread of its views.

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
        return self._claimed(resolution_at(self.curve, self.width, threshold))

    @property
    def _finest(self) -> float:
        """In Å: however far the halves agree, nothing finer is claimed or shown."""
        return 0.0

    def _claimed(self, resolution: float | None) -> float | None:
        return None if resolution is None else max(resolution, round(self._finest, 2))

    def _trusted(self, curve: np.ndarray) -> np.ndarray:
        return np.where(np.arange(len(curve)) * self._finest <= 1.001 * self.width, curve, 0)

    @property
    def resolution(self) -> float | None:
        """In Å, at FSC 0.143. None if the halves do not agree at all."""
        return self.resolution_at(HALVES)

    @cached_property
    def filtered(self) -> np.ndarray:
        """The map weighted by its FSC and cut off at its resolution: the one to look at."""
        gains = whole_map_gains(self._trusted(self.curve))
        return filtered(torch.from_numpy(self.map), torch.tensor(gains).float()).numpy()

    @cached_property
    def mask(self) -> np.ndarray:
        """``(box, box, box)`` from 0 to 1: a soft mask round the particle."""
        return solvent_mask(self.filtered)

    @cached_property
    def masked_curves(self) -> MaskedCurves:
        """The FSC by shell within ``mask``: ``masked``, ``randomised`` and ``corrected``."""
        return masked_correlation(self.halves[0], self.halves[1], self.mask)

    @property
    def masked_resolution(self) -> float | None:
        """In Å, at 0.143 of the FSC within ``mask``, corrected by phase randomisation."""
        return self._claimed(resolution_at(self.masked_curves.corrected, self.width))

    @cached_property
    def b_factor(self) -> float:
        """In Å², of ``sharpened``. It is negative, or 0 for a map with too little detail to fit one."""
        return b_factor(self.map, self._trusted(self.masked_curves.corrected), self.width)

    @cached_property
    def sharpened(self) -> np.ndarray:
        """The map weighted by the corrected FSC, sharpened, and cut off at ``masked_resolution``."""
        return sharpened(self.map, self._trusted(self.masked_curves.corrected), self.width, self.b_factor)

    @cached_property
    def _directions(self) -> np.ndarray:
        """``(n, 3)``: the particles' views and their symmetry mates."""
        directions = self.poses.matrices[:: 1 + len(self.poses) * self.symmetry.order // _MOST_VIEWS, 2]
        return (directions @ self.symmetry.matrices).reshape(-1, 3)

    @cached_property
    def sampling_factor(self) -> float:
        """How evenly the views and their symmetry mates cover the map: 1 at best, and near 0 for a single view."""
        return sampling_factor(self._directions)

    @property
    def one_sided(self) -> bool:
        """Whether views are missing, so that the map is smeared in some direction."""
        return self.sampling_factor < ONE_SIDED

    @cached_property
    def directional_resolutions(self) -> np.ndarray:
        """``(12, 48)`` in Å: in cones on a half sphere, by the cosine of tilt and by rot.

        A direction with no detail at all has the width of the box. All are NaN if there is no ``resolution``.
        """
        shells = cone_shells(self.halves[0], self.halves[1], self._directions).clip(1)
        known = [self._claimed(round(self.width / shell, 2)) for shell in range(1, shells.max() + 1)]
        return np.array(known, float)[shells - 1] * (np.nan if self.resolution is None else 1)

    @property
    def resolution_range(self) -> tuple[float | None, float | None]:
        """In Å, in the best direction and in the worst. Both are None if there is no ``resolution``."""
        if self.resolution is None:
            return None, None
        return float(self.directional_resolutions.min()), float(self.directional_resolutions.max())

    def surfaces(self, poses: np.ndarray | tuple = _ALONG_ZYX) -> list[np.ndarray]:
        """The filtered map's shaded isosurface in each pose. A dark particle is drawn as a solid too."""
        volume = masked(torch.from_numpy(self.filtered), soft_sphere(len(self.map), 0.9, torch.device("cpu")))
        volume = volume / volume.ravel()[volume.abs().argmax()]
        level = contour_level(volume)
        return [shaded(volume, torch.tensor(pose).float(), level).numpy() for pose in poses]

    def views(self) -> list[Any]:
        """The figures of the map, of its FSC and of the viewing directions."""
        from picksort.volumes.plots import fsc_figure, map_figure, views_figure

        return [
            map_figure(self.filtered, self.surfaces(), self.pixel_size),
            fsc_figure(self._plotted_curves(), self.width, self.summary()),
            views_figure(self._directions, self.directional_resolutions, self.views_summary()),
        ]

    def _plotted_curves(self) -> dict[str, np.ndarray]:
        return {"unmasked": self.curve, "masked, corrected": self.masked_curves.corrected}

    def summary(self) -> str:
        """The resolution, as a sentence."""
        if self.resolution is None:
            return "The half maps do not agree at any resolution."
        at_half = self.resolution_at(REFERENCE)
        second = f", {at_half:.1f} Å at 0.5" if at_half else ""
        within = f"; {self.masked_resolution:.1f} Å masked" if self.masked_resolution else ""
        return f"Resolution {self.resolution:.1f} Å at FSC 0.143{second} (unmasked){within}."

    def views_summary(self) -> str:
        """The verdict on the spread of views, as a sentence."""
        if self.resolution is None:
            return "Without a map, the spread of views cannot be judged."
        verdict = "The views are one-sided" if self.one_sided else "The views are complete"
        best, worst = self.resolution_range
        return f"{verdict}: {best:.1f} Å in the best direction, {worst:.1f} Å in the worst."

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
            "masked_resolution": self.masked_resolution,
            "b_factor": round(self.b_factor, 1),
            "one_sided": self.one_sided,
            "sampling_factor": round(self.sampling_factor, 2),
            "best_resolution": self.resolution_range[0],
            "worst_resolution": self.resolution_range[1],
            "fsc": self.fsc.to_dict("records"),
        }

    def doubts(self) -> list[str]:
        """What a reader of the resolution must know."""
        notes = []
        if self.one_sided and self.resolution:
            notes.append(
                "The views are one-sided, so the map is smeared in some direction, and its overall resolution "
                "flatters it. Tilt the stage or change the grid, and check that picking and classes kept all views."
            )
        if self.masked_curves.too_tight and self.resolution:
            notes.append("The automatic mask adds much to the FSC here, so go by the unmasked resolution.")
        if last_shell(self._trusted(self.curve)) >= len(self.curve) - 2:
            notes.append(
                "The pixel size limits the resolution: particles with smaller pixels would go further."
            )
        return notes if self.used_ctf else [*notes, "No CTF was corrected."]

    def write(self, folder: PathLike, outputs: Outputs, pictures: bool = True) -> None:
        """Stage the maps, the FSC and the pictures in a folder."""
        volumes = self.map, *self.halves, self.filtered, self.mask, self.sharpened
        for name, volume in zip(_VOLUMES, volumes, strict=True):
            write_mrc(volume, outputs.stage(Path(folder, name)), self.pixel_size)
        tables = self.fsc, fsc_table(self.masked_curves.columns, self.width)
        for name, table in zip(_CURVES, tables, strict=True):
            write_table(table, outputs.stage(Path(folder, name)))
        if pictures:
            from picksort.plotting.style import save_figure  # Matplotlib is slow to load.

            for name, figure in zip(_PICTURES, self.views(), strict=True):
                save_figure(figure, outputs.stage(Path(folder, name)))


def map_files(folder: PathLike | None, pictures: bool = True, more: Sequence[str] = ()) -> list[Path]:
    """The files that a map has in a folder, and then ``more``."""
    names = [*_VOLUMES, *_CURVES, *(_PICTURES if pictures else ()), *more]
    return [] if folder is None else [Path(folder, name) for name in names]
