"""Carrying picks from one image of each focal pair to the other."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import some_of
from picksort.core.notes import Skipped
from picksort.core.progress import Progress, silent
from picksort.core.reference import PLANE_COLUMNS, Ref
from picksort.execution.runner import Runner
from picksort.io.image_set import Images, open_images
from picksort.io.images import Image
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.picks import Picks, picks_files, read_picks, write_picks
from picksort.particles.methods.focal_pair import PairFit, align_pair
from picksort.particles.micrographs import grey, one_plane_each


@dataclass(frozen=True)
class TransferResult:
    """What ``transfer`` found.

    Attributes
    ----------
    picks : pandas.DataFrame
        On the second images, with any other columns unchanged.
    pairs : pandas.DataFrame
        ``from``, ``to``, the centre's ``shift_x`` and ``shift_y`` (px), ``rotation`` (degrees), ``scale``
        and ``peak``.
    outside : int
        How many picks fell outside their second image, and were dropped.
    notes : list of str
        What was skipped, assumed or doubted.
    """

    picks: pd.DataFrame
    pairs: pd.DataFrame
    outside: int
    skipped: list[Skipped]
    notes: list[str]

    def figures(self) -> dict[str, Any]:
        """The counts and alignments that ``--json`` prints."""
        return {"picks": len(self.picks), "outside": self.outside, "pairs": self.pairs.to_dict("records")}


def transfer(
    picks: Picks,
    source: Images,
    target: Images,
    out: PathLike | None = None,
    *,
    max_rotation_deg: float = 5.0,
    format: str | None = None,
    box: float | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> TransferResult:
    """Align each ``source`` image with the ``target`` image at the same place in the list, and move its picks.

    No CTF or pixel size is needed. A pair that does not align is skipped, with its picks.

    Parameters
    ----------
    picks : path or pandas.DataFrame
        On the ``source`` images.
    source, target
        The picked images, and their partners in the same order.
    out : path, optional
        The file for the picks on the partners.
    max_rotation_deg : float
        The largest rotation that is searched.
    format : str, optional
        Of ``out``, where its extension does not settle it.
    box : float, optional
        In pixels, for the formats that need a box.

    Returns
    -------
    TransferResult

    Examples
    --------
    >>> import pandas as pd, picksort
    >>> pixels = picksort.simulate_micrograph(picksort.Scene(size=(300, 400), snr=1)).pixels
    >>> picks = pd.DataFrame({"image": ["far"], "x": 100, "y": 80})
    >>> moved = picksort.transfer(picks, {"far": pixels[:, :380]}, {"near": pixels[:, 20:]}).picks
    >>> moved[["x", "y"]].round().to_numpy()
    array([[80., 80.]])
    """
    first, second = open_images(source), open_images(target)
    if len(first.refs) != len(second.refs):
        raise PicksortError(
            f"There are {len(first.refs)} images to carry picks from and {len(second.refs)} to carry them to. "
            "They are paired in order, so the numbers must be equal."
        )
    if not 0 <= max_rotation_deg <= 45:
        raise PicksortError(f"The largest rotation must be from 0 to 45 degrees, not {max_rotation_deg}.")
    for images in (first, second):
        one_plane_each(images.refs)
    partners, table = dict(zip(first.refs, second.refs, strict=True)), read_picks(picks, first.names)
    table = table.drop(columns=list(PLANE_COLUMNS), errors="ignore")
    rows = table.groupby("image", sort=False).indices
    if strangers := rows.keys() - set(first.names):
        raise PicksortError(
            f"Some picks are on images that are not among those to carry picks from: {some_of(sorted(strangers))}."
        )

    def align(ref: Ref, image: Image) -> tuple[PairFit, tuple[int, ...], tuple[int, ...]]:
        try:
            other = grey(second.read(partners[ref]))
            return align_pair(grey(image), other, max_rotation_deg), image.pixels.shape[1:], other.shape
        except BadImageError as error:
            raise BadImageError(f"with {partners[ref]}, {error}") from error

    runner = Runner(replace(first, refs=[ref for ref in first.refs if ref.image in rows]), progress)
    moved, pairs, outside = [table.iloc[:0]], [], 0
    with Outputs(overwrite) as outputs:
        outputs.check(*([] if out is None else picks_files(out, second.names, format)))
        for ref, (fit, shape, (height, width)) in runner.run(align, "Aligning pairs"):
            part = table.iloc[rows[ref.image]]
            places = fit.apply(part["x"].to_numpy() + 1j * part["y"].to_numpy()).round(2)
            part = part.assign(**partners[ref].columns(), x=places.real, y=places.imag)
            inside = part["x"].between(0, width - 1) & part["y"].between(0, height - 1)
            moved.append(part[inside])
            outside += int((~inside).sum())
            pairs.append({"from": ref.image, "to": partners[ref].image, **_figures(fit, shape)})
        result = pd.concat(moved).sort_index().reset_index(drop=True)
        if out is not None:
            write_picks(result, out, outputs, second.names, format=format, box=box)
    dropped = [f"Dropped {outside} picks that fell outside the second image."] if outside else []
    return TransferResult(
        result, pd.DataFrame(pairs), outside, runner.skipped, runner.notes(second.notes(), dropped)
    )


def _figures(fit: PairFit, shape: tuple[int, ...]) -> dict[str, float]:
    centre = np.array(complex(shape[1] - 1, shape[0] - 1) / 2)
    shift = complex(fit.apply(centre) - centre)
    figures = {"shift_x": shift.real, "shift_y": shift.imag, "rotation": fit.rotation_deg}
    return figures | {"scale": abs(fit.factor), "peak": fit.strength}
