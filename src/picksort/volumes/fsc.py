"""The Fourier shell correlation of two maps. Two half maps need no torch, which is slow to load."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.memory import require_memory
from picksort.core.notes import Skipped
from picksort.core.sizes import check_pixel_size
from picksort.io.images import write_mrc
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs, check_not_inputs
from picksort.io.tables import write_table
from picksort.io.volumes import MapFile, open_map
from picksort.plotting.notebook import Drawn
from picksort.volumes.methods.fsc import REFERENCE, masked_correlation, resolution_at, shell_correlation

if TYPE_CHECKING:
    from picksort.volumes.methods.superposition import Placement

_BYTES_A_VOXEL, _BYTES_TO_ALIGN = 70, 130
_SAME_SIZE = 1e-3
_LEGEND = {"fsc": "corrected", "randomised": "masked, random phases"}


@dataclass(frozen=True)
class FscResult(Drawn):
    """Two maps' correlation, shell by shell.

    Attributes
    ----------
    curves : dict of numpy.ndarray
        By shell from 0: ``fsc``, corrected for any mask; with one, also ``unmasked``, ``masked``, ``randomised``.
    width, unit : float, str
        The side of the box, and the unit of every length here: Å, or px for maps with no pixel size.
    placement : Placement or None
        How the second map was laid on the first: ``mirrored``, ``angle_deg`` and ``shift_xyz`` in pixels.
    """

    curves: dict[str, np.ndarray]
    width: float
    unit: str
    placement: "Placement | None"
    notes: list[str]
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def table(self) -> pd.DataFrame:
        """``shell``, ``resolution`` and the curves."""
        return fsc_table(self.curves, self.width)

    @property
    def resolution(self) -> float | None:
        """At 0.143, which suits half maps. None if the maps do not agree at all."""
        return resolution_at(self.curves["fsc"], self.width)

    @property
    def resolution_at_half(self) -> float | None:
        """At 0.5, which suits a comparison with a far better map."""
        return resolution_at(self.curves["fsc"], self.width, REFERENCE)

    def summary(self) -> str:
        """Both resolutions, as a sentence."""
        both = self.resolution, self.resolution_at_half
        low, high = (f"{value:.2f} {self.unit}" if value else "none" for value in both)
        masked = " (masked, corrected)" if "masked" in self.curves else ""
        return f"Resolution {low} at FSC 0.143, {high} at 0.5{masked}."

    def views(self) -> list[Any]:
        """The figure of the curves."""
        from picksort.volumes.plots import fsc_figure

        named = {_LEGEND.get(name, name): curve for name, curve in self.curves.items()}
        return [fsc_figure(named, self.width, self.summary(), self.unit)]

    def figures(self) -> dict[str, Any]:
        """The figures that ``--json`` prints."""
        figures = {name: getattr(self, name) for name in ("resolution", "resolution_at_half", "unit")}
        if self.placement:
            figures["alignment"] = vars(self.placement) | {"angle_deg": self.placement.angle_deg}
        return figures | {"fsc": self.table.to_dict("records")}


def fsc(
    first: PathLike,
    second: PathLike,
    *,
    mask: PathLike | None = None,
    align: bool = False,
    out: PathLike | None = None,
    plot: PathLike | None = None,
    aligned: PathLike | None = None,
    pixel_size: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> FscResult:
    """Correlate two maps shell by shell, and find the resolution to which they agree.

    Parameters
    ----------
    first, second : path
        MRC maps. The second, and the mask, are rescaled to the first's box and pixel size.
    mask : path, optional
        A soft mask from 0 to 1, in the first map's frame. The curve is then corrected by phase randomisation.
    align : bool
        Whether to lay the second map on the first beforehand, in the hand that fits better.
    out, plot, aligned : path, optional
        Files for the table (CSV), the picture, and the second map as aligned, which implies ``align``.
    pixel_size : float, optional
        In Å, in place of all the files' own.

    Returns
    -------
    FscResult

    Examples
    --------
    >>> import mrcfile, numpy as np, picksort
    >>> mrcfile.write("map.mrc", np.random.default_rng(0).random((16, 16, 16), np.float32), voxel_size=3)
    >>> picksort.fsc("map.mrc", "map.mrc").resolution
    6.0
    """
    check_pixel_size(pixel_size)
    check_not_inputs([Path(path) for path in (out, plot, aligned) if path is not None], first, second, mask)
    one, other, align = open_map(first, pixel_size), open_map(second, pixel_size), align or bool(aligned)
    box = max(one.voxels.shape)
    step = one.pixel_size or (other.pixel_size if max(other.voxels.shape) == box else None)
    needed = box**3 * (_BYTES_TO_ALIGN if align else _BYTES_A_VOXEL)
    require_memory(needed, f"A box of {box} px", "Shrink the maps first.")
    notes = [] if step else ["The maps record no pixel size, so lengths are in pixels. Give `pixel_size`."]
    with Outputs(overwrite) as outputs:
        outputs.check(out, plot, aligned)
        fixed, moving = (read_into_box(file, box, step, notes) for file in (one, other))
        moving, placement = _laid_on(moving, fixed, notes) if align else (moving, None)
        if mask is None:
            curves = {"fsc": shell_correlation(fixed, moving)}
        else:
            inside = read_into_box(_open_mask(mask, pixel_size), box, step, notes).clip(0, 1)
            found = masked_correlation(fixed, moving, inside, seed)
            curves = found.columns
            if found.too_tight:
                notes.append("The mask is too tight or too sharp: it alone gives an FSC above 0.1 there.")
        last = int(
            box / 2 * min(1, _zoom(other, step))
        )  # Coarser voxels hold nothing past their own Nyquist.
        curves = {name: curve[: last + 1] for name, curve in curves.items()}
        result = FscResult(curves, box * (step or 1), "Å" if step else "px", placement, notes)
        if aligned is not None:
            write_mrc(moving, outputs.stage(aligned), step)
        if out is not None:
            write_table(result.table, outputs.stage(out))
        if plot is not None:
            from picksort.plotting.style import save_figure  # Matplotlib is slow to load.

            save_figure(result.views()[0], outputs.stage(plot))
    return result


def fsc_table(curves: dict[str, np.ndarray], width: float) -> pd.DataFrame:
    """A row for each ``shell`` from 1, with its ``resolution`` in the unit of the box's ``width``."""
    table = pd.DataFrame(curves).round(4).iloc[1:].rename_axis("shell").reset_index()
    table.insert(1, "resolution", (width / table["shell"]).round(3))
    return table


def read_into_box(file: MapFile, box: int, pixel_size: float | None, notes: list[str]) -> np.ndarray:
    """A map in a cube of this side and pixel size. What that changed or assumed is added to ``notes``."""
    volume, zoom = file.read(), _zoom(file, pixel_size)
    if max(volume.shape) != box and not (pixel_size and file.pixel_size):
        raise PicksortError(
            f"{file.path} has a box of {max(volume.shape)} px, not {box}, and there is no pixel size to rescale it "
            "by. Set the true one in each map's header. Exactly 1 Å means unknown there, so rescale such a map "
            "first (relion_image_handler does)."
        )
    if pixel_size and not file.pixel_size:
        notes.append(f"{file.path.name} records no pixel size, and is taken to have {pixel_size:.4g} Å.")
    if volume.shape == (box,) * 3 and zoom == 1:
        return volume
    import torch

    from picksort.volumes.methods.filters import rescaled

    sides = " x ".join(map(str, volume.shape[::-1]))
    scale = f" at {file.pixel_size:.4g} Å" if file.pixel_size else ""
    notes.append(f"{file.path.name} was rescaled from {sides}{scale} to a box of {box}, about its centre.")
    return rescaled(torch.from_numpy(volume), box, zoom).numpy()


def _zoom(file: MapFile, pixel_size: float | None) -> float:
    zoom = pixel_size / file.pixel_size if pixel_size and file.pixel_size else 1.0
    return 1.0 if abs(zoom - 1) < _SAME_SIZE else zoom


def _laid_on(moving: np.ndarray, fixed: np.ndarray, notes: list[str]) -> tuple[np.ndarray, "Placement"]:
    import torch

    from picksort.volumes.methods.superposition import superpose

    placement = superpose(volume := torch.from_numpy(moving), torch.from_numpy(fixed))
    notes.append(
        f"The second map was {'mirrored, ' if placement.mirrored else ''}turned by "
        f"{placement.angle_deg:.1f}° and moved by {np.linalg.norm(placement.shift_xyz):.1f} px."
    )
    return placement.apply(volume).numpy(), placement


def _open_mask(path: PathLike, pixel_size: float | None) -> MapFile:
    file = open_map(path, pixel_size)
    low, high = float(file.voxels.min()), float(file.voxels.max())
    if low < -0.01 or high > 1.01:
        raise PicksortError(f"A mask runs from 0 to 1, but {path} runs from {low:.3g} to {high:.3g}.")
    return file
