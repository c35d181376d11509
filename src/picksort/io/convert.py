"""The ``convert`` workflow. It loads no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.sizes import Size, in_angstroms, to_pixels
from picksort.io.image_set import Images, ImageSet, open_images
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.picks import Picks, is_junk, read_picks, write_picks
from picksort.io.picks.base import Subject, between_row_orders
from picksort.io.picks.boxes import CRYOLO_THRESHOLD
from picksort.io.picks.catalogue import PER_IMAGE, format_for, mirrors_of
from picksort.io.picks.reading import find_format
from picksort.io.picks.writing import holds
from picksort.io.star import read_star, write_star

_IMAGE, _X = "rlnImageName", "rlnCoordinateX"


@dataclass(frozen=True)
class Converted:
    """What a conversion read and wrote."""

    picks: pd.DataFrame
    """The rows written: picks in our own coordinates, or particles under RELION's labels."""
    source_format: str
    format: str
    images: int
    unmatched: list[str] = field(default_factory=list)
    """Names that lead to no image, and were kept as they are."""
    notes: list[str] = field(default_factory=list)

    def figures(self) -> dict[str, Any]:
        """The counts and the formats."""
        counts = {"picks": len(self.picks), "images": self.images, "unmatched_images": len(self.unmatched)}
        return counts | {"from": self.source_format, "to": self.format, "notes": self.notes}


def convert(
    source: Picks,
    target: PathLike,
    images: Images | None = None,
    *,
    format: str | None = None,
    source_format: str | None = None,
    box: Size | None = None,
    threshold: float | None = None,
    scale: float = 1.0,
    flip_y: bool = False,
    pixel_size: float | None = None,
    overwrite: bool = False,
) -> Converted:
    """Write picks in another program's format, with each program's origin and row order applied.

    A table of particles (STAR or ``.cs``) written to ``.star`` stays one, with its optics and all its columns.

    Parameters
    ----------
    source, target
        Files, or folders for a format with one file an image. The source may be a DataFrame.
    images
        The images, where names must be matched to them or a format needs their size.
    format, source_format
        The target's and the source's format, where the extension does not settle it.
    box
        The side of the boxes, for ``.box``, ``.cbox`` and YOLO: pixels, or Å as ``"180A"``.
    threshold
        Keep the picks with at least this score.
    scale
        Multiplies coordinates and sizes: 4 for picks made on images binned by 4.
    flip_y
        Count rows from the other end, for images that two programs corrected in opposite row orders.
    """
    if not 0 < scale < np.inf:
        raise PicksortError(f"The scale must be above zero, not {scale}.")
    target, written = Path(target), format_for(Path(target), format)
    path = None if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    read = "csv" if path is None else find_format(path, source_format)[0]
    if path is not None and target.exists() and path.samefile(target):
        raise PicksortError(f"{target} is the input too. Give the output another name.")
    unchanged = images is None and threshold is None and scale == 1 and not flip_y
    keeps_table = written == "particles" or (written == "star" and format is None)
    if path is not None and unchanged and keeps_table and (blocks := _particle_blocks(path, read)):
        return _copy_particles(blocks, read, target, overwrite)
    found = ImageSet([]) if images is None else open_images(images, pixel_size)
    weak = threshold is not None or written in ("csv", "cbox")
    extras = written in ("star", "particles")
    picks = read_picks(source, found.names, must_match=False, format=source_format, weak=weak, extras=extras)
    picks = _changed(picks, threshold, scale, flip_y, mirrors_of(read))
    names, listed = picks["image"].unique().tolist(), {str(name): name for name in found.names}
    if listed and names and not listed.keys() & set(names):
        raise PicksortError(f"None of the picks is on the images given. They name {some_of(names)}.")
    side = None if box is None else to_pixels(box, pixel_size or _pixel_size(box, found, names), "box")
    with Outputs(overwrite) as outputs:
        sized = picks if side is None or written in PER_IMAGE else picks.assign(box=side)
        write_picks(
            sized, target, outputs, [listed.get(name, name) for name in names], format=written, box=side
        )
    unmatched = [name for name in names if name not in listed and not Path(name).is_absolute()]
    notes = _notes(picks, read, written, threshold, unmatched) + _outside(picks, listed)
    return Converted(
        picks[~is_junk(picks) | holds(written, "label")], read, written, len(names), unmatched, notes
    )


def _particle_blocks(path: Path, read: str) -> dict[str, pd.DataFrame] | None:
    """The blocks of a file that lists particles, and not only places."""
    if read == "cs":
        blocks = read_star(path)
        return blocks if _IMAGE in blocks["particles"] else None
    if read not in ("star", "particles") or not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(1 << 20)
    if _IMAGE.encode() in start or (b"data_optics" in start and _X.encode() in start):
        return read_star(path)
    return None


def _copy_particles(blocks: dict[str, pd.DataFrame], read: str, target: Path, overwrite: bool) -> Converted:
    with Outputs(overwrite) as outputs:
        # RELION refuses a file that claims version 3.1 but has no optics.
        write_star(blocks, outputs.stage(target), 30001 if "optics" in blocks else None)
    rows = next((block for block in blocks.values() if _IMAGE in block or _X in block), pd.DataFrame())
    images = rows["rlnMicrographName"].nunique() if "rlnMicrographName" in rows else 0
    return Converted(rows, read, "particles", images)


def _changed(
    picks: pd.DataFrame, threshold: float | None, scale: float, flip_y: bool, mirrors: tuple[str, ...]
) -> pd.DataFrame:
    if threshold is not None:
        if "score" not in picks:
            raise PicksortError("These picks have no scores, so --threshold cannot be applied.")
        picks = picks[~(picks["score"] < threshold)].reset_index(drop=True)
    if scale != 1:
        picks = between_row_orders(picks, mirrors)  # Rows are scaled as the source counts them.
        picks = picks.assign(
            **{name: picks[name] * scale for name in ("x", "y", "box", "diameter") if name in picks}
        )
        picks = between_row_orders(picks, mirrors)
    return between_row_orders(picks, None) if flip_y else picks


def _pixel_size(box: Size, found: ImageSet, names: list[str]) -> float | None:
    if not (names and in_angstroms(box)):
        return None
    layout = Subject(names[0]).layout
    return found.pixel_sizes.get(names[0]) or (layout.pixel_size if layout else None)


def _notes(
    picks: pd.DataFrame, read: str, written: str, threshold: float | None, unmatched: list[str]
) -> list[str]:
    notes = []
    if read == "cbox" and threshold is None and "score" in picks:
        below = int((picks["score"] < CRYOLO_THRESHOLD).sum())
        rule = f"crYOLO's usual threshold of {CRYOLO_THRESHOLD}"
        kept = f"{below:,} are below {rule}; --threshold {CRYOLO_THRESHOLD} leaves them out."
        notes.append(kept if below else f"Any picks below {rule} were left out; --threshold 0 keeps them.")
    if not holds(written, "label") and (junk := int(is_junk(picks).sum())):
        notes.append(
            f"Left out {junk:,} marked as junk, which the format {written} would take for particles."
        )
    if lost := [name for name in ("score", "label") if name in picks and not holds(written, name)]:
        notes.append(f"The format {written} has no place for the {' or '.join(lost)}.")
    if unmatched:
        mirrored = {read, written} & {"star", "particles", "box", "cbox"}
        rows = (
            " Their rows are counted as in an MRC file; for other images, add --images." if mirrored else ""
        )
        notes.append(f"{len(unmatched):,} name(s) match no image and were kept: {some_of(unmatched)}.{rows}")
    return notes


def _outside(picks: pd.DataFrame, listed: Mapping[str, str]) -> list[str]:
    """Notes on picks beyond the edges, the planes or the times of the images given."""
    if not listed:
        return []
    codes, names = picks["image"].factorize()
    layouts = [
        Subject(name, getattr(listed[name], "axes", None)).layout if name in listed else None
        for name in names
    ]
    counts = [[own.count(axis) if own else np.nan for axis in "XYTZ"] for own in layouts]
    ends, places = np.reshape(counts, (-1, 4))[codes], picks.reindex(columns=list("xytz")).to_numpy(float)
    off_edge = np.abs(places[:, :2] - ends[:, :2] / 2) > ends[:, :2] / 2 + 1
    beyond = {
        "outside their image. Were they picked at another binning (--scale)?": off_edge,
        "on a plane or a time that their image does not have.": places[:, 2:] >= ends[:, 2:],
    }
    return [f"{rows.any(axis=1).sum():,} lie {where}" for where, rows in beyond.items() if rows.any()]
