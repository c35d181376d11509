"""Cutting picked particles into stacks, with a STAR file for RELION and for ``classes``."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from picksort.core.choices import check_choice
from picksort.core.errors import PicksortError
from picksort.core.notes import Skipped
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref, by_plane
from picksort.core.sizes import Size
from picksort.core.stems import flat_stems
from picksort.execution.runner import Runner
from picksort.io.ctf_tables import CtfSource
from picksort.io.image_set import Images, ImageSet, open_images
from picksort.io.inputs import PathLike
from picksort.io.journal import Journal
from picksort.io.optics import CTF_LABELS, MICROSCOPE, into_groups
from picksort.io.outputs import Outputs
from picksort.io.particles import FLIPPED, NAME, PIXEL_SIZE
from picksort.io.picks import Picks, read_picks, star_root, without_junk
from picksort.io.star import write_star
from picksort.io.tables import relative_names
from picksort.particles.ctf_lookup import CtfLimits, CtfLookup, Microscope
from picksort.particles.cutting import SMALLEST_BOX, Cut, Cutter, StackWriter
from picksort.particles.micrographs import one_plane_each

_CONTRASTS = ("auto", "dark", "bright")
_MICROGRAPH_PIXEL_SIZE = "rlnMicrographPixelSize"


@dataclass(frozen=True)
class ExtractResult:
    """What ``extract`` wrote."""

    path: Path
    """The STAR file."""
    particles: int
    images: int
    box: int
    """In the micrographs' pixels."""
    size: int
    """The side of the images in the stacks."""
    pixel_size: float
    """Of the stacks, in Å."""
    inverted: bool
    """Whether the particles were dark, and so were inverted."""
    left_out: list[str]
    """The images outside the limits on their CTF."""
    outside: int
    """How many picks lay outside their image, and were dropped."""
    skipped: list[Skipped]
    resumed: int
    """How many stacks came from an interrupted run."""


def extract(
    picks: Picks,
    box: Size,
    out: PathLike,
    *,
    images: Images | None = None,
    ctf: CtfSource | None = None,
    rescale: int | None = None,
    phase_flip: bool = False,
    contrast: str = "auto",
    pixel_size: float | None = None,
    microscope: Microscope | None = None,
    limits: CtfLimits | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> ExtractResult:
    """Write ``out/particles.star``, and a stack of bright, normalised particles for each micrograph.

    Parameters
    ----------
    picks
        Those labelled ``junk`` are left out.
    box
        In the micrographs' pixels, or in Å as ``"250A"``. An odd size gains a pixel, as RELION needs.
    images
        Where the micrographs are, if the names in ``picks`` do not lead to them.
    ctf
        A CTF table. An image whose fit failed, or that it lacks, is skipped.
    rescale
        The even side of the images written, if smaller than the box.
    contrast
        ``dark`` or ``bright`` particles in the micrographs; ``auto`` looks at the first few hundred.
    microscope, limits
        Optics that the table lacks; and which images to leave out by their CTF.
    """
    _check(rescale, contrast, ctf is None and (phase_flip or (limits or CtfLimits()) != CtfLimits()))
    found, by_image = _picked_images(picks, images, pixel_size)
    ctfs = None if ctf is None else CtfLookup(ctf, by_image, microscope, found.pixel_size)
    left_out = limits.exclude(ctfs.table) if ctfs and limits else []
    if len(left_out) == len(by_image):
        raise PicksortError("The limits on the CTF leave no image. They are in Å.")
    unwanted = set(left_out)
    refs = [ref for ref in found.refs if ref.image not in unwanted]
    runner, target = Runner(replace(found, refs=refs), progress), Path(out) / "particles.star"
    stacks = {
        image: target.parent / "stacks" / f"{stem}.mrcs" for image, stem in flat_stems(by_image).items()
    }
    places = [
        (image, rows.filter(["x", "y", "score"]).to_numpy().tobytes()) for image, rows in by_image.items()
    ]
    settings = ("extract", places, ctfs.table.to_csv() if ctfs else None, box, rescale, phase_flip, contrast)
    with Journal(settings, [Cut], target.parent) as journal, Outputs(overwrite) as outputs:
        outputs.check(target, *stacks.values())
        writer = StackWriter(
            runner, stacks, outputs, journal, None if contrast == "auto" else contrast == "dark"
        )
        cuts = writer.write(Cutter(by_image, box, rescale, ctfs, phase_flip))
        rows = pd.concat([_rows(ref, cut, stacks[ref.image]) for ref, cut in cuts.items()], ignore_index=True)
        first = next(iter(cuts.values()))
        _write(rows, first.size, phase_flip, microscope or Microscope(), outputs.stage(target))
    outside = sum(len(by_image[ref.image]) for ref in cuts) - len(rows)
    figures = (len(rows), len(cuts), first.box, first.size, first.step, bool(writer.dark))
    return ExtractResult(target, *figures, left_out, outside, runner.skipped, runner.resumed)


def _check(rescale: int | None, contrast: str, lacks_ctf: bool) -> None:
    if rescale is not None and (rescale % 2 or rescale < SMALLEST_BOX):
        raise PicksortError(
            f"--rescale must be an even number of pixels, {SMALLEST_BOX} or more, not {rescale}."
        )
    check_choice("contrast", contrast, _CONTRASTS)
    if lacks_ctf:
        raise PicksortError("Phase flipping and limits on the CTF need a CTF table. Give --ctf.")


def _picked_images(
    picks: Picks, images: Images | None, pixel_size: float | None
) -> tuple[ImageSet, dict[str, pd.DataFrame]]:
    found = open_images(ImageSet([]) if images is None else images, pixel_size)
    planes = by_plane(without_junk(read_picks(picks, found.names, must_match=False)))
    if not planes:
        raise PicksortError("There are no picks to extract.")
    by_image = {image: planes[ref] for image, ref in one_plane_each(planes).items()}
    return replace(found, refs=list(planes)), by_image


def _rows(ref: Ref, cut: Cut, stack: Path) -> pd.DataFrame:
    names = {NAME: str(stack.resolve()), "rlnMicrographName": ref.image}
    rows = pd.DataFrame(names | cut.columns | {_MICROGRAPH_PIXEL_SIZE: cut.pixel_size, PIXEL_SIZE: cut.step})
    return rows.assign(index=rows.index + 1)


def _write(rows: pd.DataFrame, size: int, flipped: bool, microscope: Microscope, path: Path) -> None:
    """RELION insists on a voltage and an aberration. With no CTF they are not used, and unknown ones are 0."""
    names = rows[[NAME, "rlnMicrographName"]].apply(relative_names, folder=star_root(path))
    names[NAME] = rows["index"].astype(str).str.zfill(6) + "@" + names[NAME]
    optics = {CTF_LABELS[name]: float(value or 0) for name, value in vars(microscope).items()}
    optics = {label: value for label, value in optics.items() if label not in rows}
    rows = rows.drop(columns="index").assign(**names, **optics)
    groups, rows = into_groups(
        rows, [*(CTF_LABELS[name] for name in MICROSCOPE), _MICROGRAPH_PIXEL_SIZE, PIXEL_SIZE]
    )
    groups = groups.assign(rlnImageSize=size, rlnImageDimensionality=2, **({FLIPPED: 1} if flipped else {}))
    write_star({"optics": groups, "particles": rows}, path)
