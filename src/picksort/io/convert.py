"""Picks and particles from one program's format to another's. It loads no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import is_mrc, some_of
from picksort.core.notes import Skipped, job_notes
from picksort.core.sizes import Size, in_angstroms, to_pixels
from picksort.core.wording import counted
from picksort.io.convert_particles import ParticleFile, is_particle_table
from picksort.io.image_set import Images, ImageSet, open_images
from picksort.io.inputs import PathLike
from picksort.io.mirroring import mirrored
from picksort.io.outputs import Outputs
from picksort.io.picks import Picks, is_junk, read_picks, without_junk, write_picks
from picksort.io.picks.base import PickedImage, between_row_orders
from picksort.io.picks.boxes import CRYOLO_THRESHOLD
from picksort.io.picks.catalogue import PER_IMAGE, format_for, mirrors_of
from picksort.io.picks.reading import find_format
from picksort.io.picks.writing import holds
from picksort.io.resolver import mismatch_notes


@dataclass(frozen=True)
class Converted:
    """What `convert` read and wrote.

    Attributes
    ----------
    picks
        The rows written: picks with ``image``, ``x`` and ``y`` in pixels, or particles under RELION's labels.
    source_format, format
        The formats read and written.
    images
        The number of images that the source names.
    unmatched
        Names that lead to no image, and were kept as they are.
    notes
        Sentences on what was left out, assumed or doubted.
    skipped
        Always empty, since no pixels are read.

    Examples
    --------
    >>> import pandas as pd, picksort
    >>> picks = pd.DataFrame({"image": "a.mrc", "x": [40, 90], "y": 30, "label": ["", "junk"]})
    >>> picksort.convert(picks, "a.box", box=20).notes[0]
    'Left out 1 marked as junk, which the format box would take for particles.'
    """

    picks: pd.DataFrame
    source_format: str
    format: str
    images: int
    unmatched: list[str]
    notes: list[str]
    skipped: Sequence[Skipped] = ()

    def figures(self) -> dict[str, Any]:
        """The counts and the formats."""
        counts = {"picks": len(self.picks), "images": self.images, "unmatched_images": len(self.unmatched)}
        return counts | {"from": self.source_format, "to": self.format}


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
        Count rows from the other end, for images that two programs corrected in opposite row orders. Angles,
        shifts and aberrations change with y, and the particles' stacks get mirrored copies.
    pixel_size
        In Å, in place of the images' own, for a `box` in Å.
    overwrite
        Replace files that picksort did not write, or that were changed since.

    Returns
    -------
    Converted
        The rows written, the two formats, and notes.

    Examples
    --------
    >>> import pandas as pd, picksort
    >>> picks = pd.DataFrame({"image": "a.mrc", "x": [40, 90], "y": 30, "score": [0.9, 0.2]})
    >>> picksort.convert(picks, "picks.star", threshold=0.5, scale=2).picks
       image     x     y  score
    0  a.mrc  80.0  60.0    0.9
    """
    if not 0 < scale < np.inf:
        raise PicksortError(f"`scale` must be above zero, not {scale}.")
    target, written = Path(target), format_for(Path(target), format)
    path = None if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    read = "csv" if path is None else find_format(path, source_format)[0]
    holds_input = path and read == written and path.resolve().is_relative_to(target.resolve())
    if path and target.exists() and (path.samefile(target) or holds_input):
        raise PicksortError(f"{target} is the input too, or holds it. Give the output another name.")
    found = ImageSet([]) if images is None else open_images(images, pixel_size)
    keeps_table = written == "particles" or (written == "star" and format is None)
    if path and keeps_table and is_particle_table(path, read):
        particles = ParticleFile(path, found.names)
        particles.change(threshold, scale, flip_y)
        return _write_particles(particles, read, target, found, overwrite)
    weak = threshold is not None or written in ("csv", "cbox")
    extras = written in ("star", "particles")
    picks = read_picks(source, found.names, must_match=False, format=source_format, weak=weak, extras=extras)
    names, listed = picks["image"].unique().tolist(), {str(name): name for name in found.names}
    unmatched, name_notes = _matched(names, found, bool(mirrors_of(read) + mirrors_of(written)))
    picks = _changed(picks, threshold, scale, mirrors_of(read))
    picks = _flipped(picks, path or "the table") if flip_y else picks
    side = None if box is None else to_pixels(box, pixel_size or _pixel_size(box, found, names), "box")
    with Outputs(overwrite) as outputs:
        sized = picks if side is None or written in PER_IMAGE else picks.assign(box=side)
        write_picks(
            sized, target, outputs, [listed.get(name, name) for name in names], format=written, box=side
        )
    notes = job_notes(_format_notes(picks, read, written, threshold), name_notes, _outside(picks, listed))
    kept = picks if holds(written, "label") else without_junk(picks)
    return Converted(kept, read, written, len(names), unmatched, notes)


def _write_particles(
    particles: ParticleFile, read: str, target: Path, found: ImageSet, overwrite: bool
) -> Converted:
    names = list(dict.fromkeys(particles.images.values()))
    unmatched, name_notes = _matched(names, found, False)
    with Outputs(overwrite) as outputs:
        particles.write(target, outputs)
    notes = job_notes(name_notes if found.refs else [], particles.notes)
    return Converted(particles.rows, read, "particles", len(names), unmatched, notes)


def _matched(names: list[str], found: ImageSet, may_mirror: bool) -> tuple[list[str], list[str]]:
    """The names that lead to no image, and notes on how the names fit the images given."""
    given = set(found.names)
    unmatched = [name for name in names if name not in given and not Path(name).is_absolute()]
    if given and names:
        if given.isdisjoint(names):
            raise PicksortError(f"None of the picks is on the images given. They name {some_of(names)}.")
        return unmatched, found.notes() + mismatch_notes(names, found.names, "the picks")
    note = f"Kept {counted(len(unmatched), 'name')} that no image matches: {some_of(unmatched)}."
    if may_mirror:
        note += " Some programs reverse the rows of some types of image: give `images` to allow for that."
    return unmatched, [note] if unmatched else []


def _changed(
    picks: pd.DataFrame, threshold: float | None, scale: float, mirrors: tuple[str, ...]
) -> pd.DataFrame:
    if threshold is not None:
        if "score" not in picks:
            raise PicksortError("These picks have no scores, so `threshold` cannot be applied.")
        picks = picks[~(picks["score"] < threshold)].reset_index(drop=True)
    if scale != 1:
        picks = between_row_orders(picks, mirrors)  # Rows are scaled as the source counts them.
        scaled = picks.filter(["x", "y", "box", "diameter"]) * scale
        picks = between_row_orders(picks.assign(**scaled), mirrors)
    return picks


def _flipped(picks: pd.DataFrame, where: object) -> pd.DataFrame:
    """With y mirrored, and those of a STAR file's other columns that depend on it."""
    extras = picks.filter(regex="^_").fillna("-999").rename(columns=lambda name: name[1:])
    return between_row_orders(picks, None).assign(**mirrored(extras, where).add_prefix("_"))


def _pixel_size(box: Size, found: ImageSet, names: list[str]) -> float | None:
    if not (names and in_angstroms(box)):
        return None
    layout = PickedImage(names[0]).layout
    return found.given_pixel_size(names[0]) or (layout.pixel_size if layout else None)


def _format_notes(picks: pd.DataFrame, read: str, written: str, threshold: float | None) -> list[str]:
    notes = []
    if read == "cbox" and threshold is None and "score" in picks:
        below = int((picks["score"] < CRYOLO_THRESHOLD).sum())
        rule = f"crYOLO's usual threshold of {CRYOLO_THRESHOLD}"
        kept = f"{below:,} are below {rule}; `threshold={CRYOLO_THRESHOLD}` leaves them out."
        notes.append(kept if below else f"Any picks below {rule} were left out; `threshold=0` keeps them.")
    if not holds(written, "label") and (junk := int(is_junk(picks).sum())):
        notes.append(
            f"Left out {junk:,} marked as junk, which the format {written} would take for particles."
        )
    if lost := [name for name in ("score", "label") if name in picks and not holds(written, name)]:
        notes.append(f"The format {written} has no place for the {' or '.join(lost)}.")
    on_mrc = any(map(is_mrc, picks["image"].unique()))
    if on_mrc and {read, written} & {"roi", "roiset", "cellcounter"}:
        notes.append(
            "Rows are counted as Fiji's File > Open shows an MRC file. Its Bio-Formats importer reverses them: "
            "for that, add `flip_y=True`."
        )
    return notes


def _outside(picks: pd.DataFrame, listed: Mapping[str, str]) -> list[str]:
    """Notes on picks beyond the edges, the planes or the times of the images given."""
    if not listed:
        return []
    codes, names = picks["image"].factorize()
    layouts = [
        PickedImage(name, getattr(listed[name], "axes", None)).layout if name in listed else None
        for name in names
    ]
    counts = [[own.count(axis) if own else np.nan for axis in "XYTZ"] for own in layouts]
    ends, places = np.reshape(counts, (-1, 4))[codes], picks.reindex(columns=list("xytz")).to_numpy(float)
    off_edge = np.abs(places[:, :2] - ends[:, :2] / 2) > ends[:, :2] / 2 + 1
    beyond = {
        "outside their image. Were they picked at another binning (`scale`)?": off_edge,
        "on a plane or a time that their image does not have.": places[:, 2:] >= ends[:, 2:],
    }
    return [f"{rows.any(axis=1).sum():,} lie {where}" for where, rows in beyond.items() if rows.any()]
