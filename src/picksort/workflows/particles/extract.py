"""Cutting picked particles into stacks, with a STAR file for RELION and for ``classes``."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import TIFF_SUFFIXES
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref
from picksort.core.sizes import Size, to_pixels
from picksort.formats.ctf_tables import CtfSource
from picksort.formats.images import Image, write_mrc
from picksort.formats.inputs import PathLike
from picksort.formats.optics import CTF_LABELS, MICROSCOPE, into_groups
from picksort.formats.outputs import Outputs
from picksort.formats.particles import FLIPPED, NAME, PIXEL_SIZE
from picksort.formats.picks import Picks, read_picks, star_root
from picksort.formats.star import write_star
from picksort.formats.tables import relative_names
from picksort.particles.extraction import are_dark, extract_boxes
from picksort.workflows.images import Images, ImageSet, open_images
from picksort.workflows.particles.ctf_lookup import NO_PIXEL_SIZE, CtfLimits, CtfLookup, Microscope, grey
from picksort.workflows.particles.naming import file_stems
from picksort.workflows.runner import Runner, Skipped

_CONTRASTS = ("auto", "dark", "bright")
_CONTRAST_SAMPLE, _CONTRAST_IMAGES = 300, 3
_SMALLEST_BOX = 8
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


@dataclass(frozen=True)
class _Cut:
    """One micrograph's particles, and their columns."""

    image: str
    boxes: np.ndarray
    columns: dict[str, object]
    box: int
    pixel_size: float


@dataclass(frozen=True)
class _Cutter:
    """Cuts each micrograph in RELION's frame, in which a TIFF's rows are reversed."""

    picks: dict[str, pd.DataFrame]
    box: Size
    rescale: int | None
    ctfs: CtfLookup | None
    phase_flip: bool

    def __call__(self, ref: Ref, image: Image) -> _Cut:
        if not image.pixel_size:
            raise PicksortError(NO_PIXEL_SIZE.format(ref))
        pixels, picks = grey(image), self.picks[ref.image]
        box = 2 * math.ceil(round(to_pixels(self.box, image.pixel_size, "box")) / 2)
        size = self.rescale or box
        if not _SMALLEST_BOX <= size <= box:
            raise PicksortError(
                f"A box of {box} px cannot give particles of {size} px: "
                f"the least is {_SMALLEST_BOX}, the most the box."
            )
        if box > max(pixels.shape):
            raise BadImageError(f"it is smaller than the box of {box} px")
        if pixels[0].min() == pixels[0].max() and pixels.min() == pixels.max():
            raise BadImageError("it is blank")
        centres = picks[["y", "x"]].to_numpy(copy=True)
        inside = ((centres > -1) & (centres < pixels.shape)).all(axis=1)
        if not inside.any():
            raise BadImageError(f"all its picks lie outside its {pixels.shape[1]} x {pixels.shape[0]} pixels")
        centres, fields = centres[inside], {}
        if self.ctfs:
            fields = {name: value for name, value in self.ctfs.row(ref.image).items() if name in CTF_LABELS}
        if ref.image.lower().endswith(TIFF_SUFFIXES):
            pixels, centres[:, 0] = pixels[::-1], len(pixels) - 1 - centres[:, 0]
            fields |= {"defocus_angle": -fields["defocus_angle"]} if fields else {}
        flip = replace(self.ctfs.ctf(ref.image), **fields) if self.ctfs and self.phase_flip else None
        columns: dict[str, object] = {"rlnCoordinateX": centres[:, 1], "rlnCoordinateY": centres[:, 0]}
        if "score" in picks:
            columns["rlnAutopickFigureOfMerit"] = np.nan_to_num(picks["score"].to_numpy()[inside])
        columns |= {CTF_LABELS[name]: value for name, value in fields.items()}
        boxes = extract_boxes(pixels, centres, box, size, flip, image.pixel_size)
        return _Cut(ref.image, boxes, columns, box, image.pixel_size)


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
    ctfs = None if ctf is None else CtfLookup(ctf, by_image, microscope)
    left_out = limits.exclude(ctfs.table) if ctfs and limits else []
    if len(left_out) == len(by_image):
        raise PicksortError("The limits on the CTF leave no image. They are in Å.")
    for image in left_out:
        del by_image[image]
    sizes = {**found.pixel_sizes, **(ctfs.pixel_sizes if ctfs else {})}
    runner = Runner(replace(found, refs=list(map(Ref, by_image)), pixel_sizes=sizes), progress)
    target, stems, tables = Path(out) / "particles.star", file_stems(by_image), []
    with Outputs(overwrite) as outputs:
        stacks = {image: target.parent / "stacks" / f"{stem}.mrcs" for image, stem in stems.items()}
        outputs.check(target, *stacks.values())
        cutter = _Cutter(by_image, box, rescale, ctfs, phase_flip)
        cuts = (cut for _, cut in runner.map(cutter, "Extracting"))
        first = _first_cuts(cuts)
        dark = contrast == "dark" or (contrast == "auto" and are_dark(sum(cut.boxes.sum(0) for cut in first)))
        box_px, size = first[0].box, first[0].boxes.shape[-1]
        for cut in chain(first, cuts):
            _check_size(cut, size)
            step = cut.pixel_size * cut.box / size
            write_mrc(
                np.negative(cut.boxes, out=cut.boxes) if dark else cut.boxes,
                outputs.stage(stacks[cut.image]),
                step,
            )
            tables.append(_rows(cut, stacks[cut.image], step))
        rows = pd.concat(tables, ignore_index=True)
        _write(rows, size, phase_flip, microscope or Microscope(), outputs.stage(target))
    outside = sum(len(by_image[image]) for image in rows["rlnMicrographName"].unique()) - len(rows)
    step = float(rows[PIXEL_SIZE].iloc[0])
    return ExtractResult(
        target, len(rows), len(tables), box_px, size, step, dark, left_out, outside, runner.skipped
    )


def _check(rescale: int | None, contrast: str, lacks_ctf: bool) -> None:
    if rescale is not None and (rescale % 2 or rescale < _SMALLEST_BOX):
        raise PicksortError(
            f"--rescale must be an even number of pixels, {_SMALLEST_BOX} or more, not {rescale}."
        )
    if contrast not in _CONTRASTS:
        raise PicksortError(f"There is no contrast '{contrast}'. Choose from: {', '.join(_CONTRASTS)}.")
    if lacks_ctf:
        raise PicksortError("Phase flipping and limits on the CTF need a CTF table. Give --ctf.")


def _check_size(cut: _Cut, size: int) -> None:
    if cut.boxes.shape[-1] != size:
        raise PicksortError(
            f"The images have mixed pixel sizes, so the box is {size} px in some and {cut.box} px in "
            f"{cut.image}. Give --rescale to bring them to one size."
        )


def _picked_images(
    picks: Picks, images: Images | None, pixel_size: float | None
) -> tuple[ImageSet, dict[str, pd.DataFrame]]:
    found = open_images(ImageSet([]) if images is None else images, pixel_size)
    table = read_picks(picks, found.names, must_match=False)
    if "label" in table:
        table = table[table["label"].str.casefold() != "junk"]
    if table.empty:
        raise PicksortError("There are no picks to extract.")
    return found, dict(iter(table.groupby("image", sort=False)))


def _first_cuts(cuts: Iterator[_Cut]) -> list[_Cut]:
    """Enough micrographs from the front of the stream to show the particles' contrast."""
    first: list[_Cut] = []
    for cut in cuts:
        first.append(cut)
        _check_size(cut, first[0].boxes.shape[-1])
        if len(first) >= _CONTRAST_IMAGES and sum(len(cut.boxes) for cut in first) >= _CONTRAST_SAMPLE:
            break
    return first


def _rows(cut: _Cut, stack: Path, pixel_size: float) -> pd.DataFrame:
    names = {
        "index": np.arange(1, len(cut.boxes) + 1),
        NAME: str(stack.resolve()),
        "rlnMicrographName": cut.image,
    }
    return pd.DataFrame(
        names | cut.columns | {_MICROGRAPH_PIXEL_SIZE: cut.pixel_size, PIXEL_SIZE: pixel_size}
    )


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
