"""The Fourier shell correlation of two maps."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.sizes import check_pixel_size
from picksort.io.images import write_mrc
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs, check_not_inputs
from picksort.io.tables import write_table
from picksort.io.volumes import MapFile, open_map
from picksort.plotting.notebook import Drawn
from picksort.volumes.curves import fsc_table, resolution_at
from picksort.volumes.memory import check_memory
from picksort.volumes.methods.fsc import REFERENCE, masked_correlation, shell_correlation

if TYPE_CHECKING:
    from picksort.volumes.methods.superposition import Placement

_BYTES_A_VOXEL = {False: 70, True: 130}
"""By whether the maps are aligned."""
_SAME_SIZE = 1e-3
_LABELS = {
    "fsc": "corrected",
    "unmasked": "unmasked",
    "masked": "masked",
    "randomised": "masked, random phases",
}


@dataclass(frozen=True)
class FscResult(Drawn):
    """Two maps' correlation, shell by shell."""

    curves: dict[str, np.ndarray]
    """By shell from 0: ``fsc``, corrected for any mask; with one, also ``unmasked``, ``masked``, ``randomised``."""
    width: float
    """Of the box."""
    unit: str
    """Of every length here: Å, or px for maps with no pixel size."""
    placement: "Placement | None" = None
    """How the second map was laid on the first."""
    notes: list[str] = field(default_factory=list)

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
        low, high = (
            f"{value:.2f} {self.unit}" if value else "none"
            for value in (self.resolution, self.resolution_at_half)
        )
        return f"Resolution {low} at FSC 0.143, {high} at 0.5" + (
            " (masked, corrected)." if "masked" in self.curves else "."
        )

    def views(self) -> list[Any]:
        """The figure of the curves."""
        from picksort.volumes.plots import fsc_figure

        named = {_LABELS[name]: curve for name, curve in self.curves.items()}
        return [fsc_figure(named, self.width, self.summary(), self.unit)]

    def figures(self) -> dict[str, object]:
        """The figures, for JSON."""
        figures = {
            name: getattr(self, name) for name in ("resolution", "resolution_at_half", "unit", "notes")
        }
        placed = (
            {"alignment": vars(self.placement) | {"angle_deg": self.placement.angle_deg}}
            if self.placement
            else {}
        )
        return figures | placed | {"fsc": self.table.to_dict("records")}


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
    """Correlate two maps. The second, and the mask, are rescaled to the first's box and pixel size.

    Parameters
    ----------
    mask
        A soft mask from 0 to 1, in the first map's frame. The curve is then corrected by phase randomisation.
    align
        Whether to lay the second map on the first beforehand, in the hand that fits better.
    out, plot, aligned
        Files for the table (CSV), the picture, and the second map as aligned, which implies ``align``.
    pixel_size
        In Å, in place of all the files' own.
    """
    check_pixel_size(pixel_size)
    files, align = (
        [open_map(path) for path in (first, second, mask) if path is not None],
        align or aligned is not None,
    )
    check_not_inputs([Path(path) for path in (out, plot, aligned) if path is not None], first, second, mask)
    box, step = max(files[0].voxels.shape), pixel_size or files[0].pixel_size or files[1].pixel_size
    check_memory(box, None, _BYTES_A_VOXEL[align], "Shrink the maps to a box of")
    with Outputs(overwrite) as outputs:
        outputs.check(out, plot, aligned)
        notes: list[str] = []
        fixed, moving, *masks = (_on_grid(file, box, step, pixel_size, notes) for file in files)
        moving, placement = _laid_on(moving, fixed) if align else (moving, None)
        if placement:
            notes.append(
                f"The second map was {'mirrored, ' if placement.mirrored else ''}turned by "
                f"{placement.angle_deg:.1f}° and moved by {np.linalg.norm(placement.shift_xyz):.1f} px."
            )
        curves = {"fsc": shell_correlation(fixed, moving)}
        if masks:
            found = masked_correlation(fixed, moving, _checked_mask(masks[0], files[2]), seed)
            curves = dict(
                zip(_LABELS, (found.corrected, curves["fsc"], found.masked, found.randomised), strict=True)
            )
            notes += [
                "The mask is too tight or too sharp: it alone gives an FSC above 0.1 there."
            ] * found.too_tight
        # A map with coarser voxels has nothing past its own Nyquist frequency.
        last = int(box / 2 / max(1, _zoom(files[1], step, pixel_size) ** -1))
        curves = {name: curve[: last + 1] for name, curve in curves.items()}
        result = FscResult(curves, box * (step or 1), "Å" if step else "px", placement, notes)
        if aligned is not None:
            write_mrc(moving, outputs.stage(aligned), step)
        _write(result, out, plot, outputs)
    return result


def _zoom(file: MapFile, step: float | None, given: float | None) -> float:
    zoom = step / file.pixel_size if step and file.pixel_size and not given else 1.0
    return 1.0 if abs(zoom - 1) < _SAME_SIZE else zoom


def _on_grid(
    file: MapFile, box: int, step: float | None, given: float | None, notes: list[str]
) -> np.ndarray:
    volume, zoom = file.read(), _zoom(file, step, given)
    if volume.shape == (box,) * 3 and zoom == 1:
        return volume
    if max(volume.shape) != box and not (given or (step and file.pixel_size)):
        raise PicksortError(
            f"{file.path} has a box of {max(volume.shape)} px, not {box}, and no pixel size to rescale it by. "
            "Give --pixel-size if all the maps have the same."
        )
    sides, old = " x ".join(map(str, volume.shape[::-1])), (step or 1) / zoom
    notes.append(
        f"{file.path.name} was rescaled from {sides} at {old:.4g} Å to a box of {box} at {old * zoom:.4g} Å."
    )
    import torch  # It is slow to load, and two half maps have no need of it.

    from picksort.volumes.methods.filters import rescaled

    return rescaled(torch.from_numpy(volume), box, zoom).numpy()


def _laid_on(moving: np.ndarray, fixed: np.ndarray) -> tuple[np.ndarray, "Placement"]:
    import torch

    from picksort.volumes.methods.superposition import superpose

    placement = superpose(volume := torch.from_numpy(moving), torch.from_numpy(fixed))
    return placement.apply(volume).numpy(), placement


def _checked_mask(mask: np.ndarray, file: MapFile) -> np.ndarray:
    low, high = float(file.voxels.min()), float(file.voxels.max())
    if low < -0.01 or high > 1.01:
        raise PicksortError(f"A mask runs from 0 to 1, but {file.path} runs from {low:.3g} to {high:.3g}.")
    return mask.clip(0, 1)


def _write(result: FscResult, out: PathLike | None, plot: PathLike | None, outputs: Outputs) -> None:
    if out is not None:
        write_table(result.table, outputs.stage(out))
    if plot is not None:
        from picksort.plotting.style import save_figure  # Matplotlib is slow to load.

        save_figure(result.views()[0], outputs.stage(plot))
