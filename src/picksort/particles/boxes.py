"""Cutting each micrograph's particles, and saving its stack so that a rerun can keep it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from picksort.core.errors import BadImageError, NoUsableImageError, PicksortError
from picksort.core.memory import require_memory
from picksort.core.names import TIFF_SUFFIXES
from picksort.core.reference import Ref
from picksort.core.sizes import Size, needed_pixel_size, to_pixels
from picksort.core.stems import flat_stems
from picksort.execution.runner import Runner
from picksort.io.images import Image, open_mrc
from picksort.io.journal import Journal
from picksort.io.optics import CTF_LABELS
from picksort.io.particles import COORDINATES_YX, DIAMETER, MICROGRAPH_PIXEL_SIZE, PIXEL_SIZE, write_stack
from picksort.io.picks.relion import PICK_DIAMETER
from picksort.io.stack_folder import stack_name
from picksort.particles.ctf_lookup import CtfLookup
from picksort.particles.methods.extraction import (
    are_dark,
    are_whole,
    edge_distances,
    extract_boxes,
    memory_needed,
)
from picksort.particles.methods.hot_pixels import without_hot_pixels
from picksort.particles.micrographs import grey
from picksort.particles.sizes import LEAST_OF_BOX, box_for, even_box

SMALLEST_BOX = 8

_CONTRAST_SAMPLE, _CONTRAST_IMAGES = 300, 3
_SMALLER = "Choose a smaller `box`, or `rescale`."


@dataclass(frozen=True)
class Cut:
    """What was cut from one micrograph."""

    whole: np.ndarray
    """Which of its picks gave a particle."""
    outside: int
    """How many of the others lie outside it. The rest are cut by its edge."""
    columns: dict[str, np.ndarray | float]
    """Of the STAR file."""
    box: int
    size: int
    pixel_size: float
    """The particles', in Å."""
    hot_pixels: int
    inverted: bool = False
    stack: str = ""
    """The name of its stack. An image with no whole particle has none."""


@dataclass(frozen=True)
class Cutter:
    """Cuts each micrograph in RELION's frame, in which a TIFF's rows are reversed."""

    centres_yx: dict[Ref, np.ndarray]
    box: Size | None
    diameter: Size | None
    rescale: int | None
    ctfs: CtfLookup | None
    phase_flip: bool
    keep_hot_pixels: bool

    def __call__(self, ref: Ref, image: Image) -> tuple[Cut, np.ndarray]:
        ctfs, pixels, centres = self.ctfs, grey(image), self.centres_yx[ref]
        pixel_size = needed_pixel_size(
            ctfs.pixel_size(ref, image) if ctfs else image.pixel_size, "Extracting"
        )
        diameter_px = 0 if self.diameter is None else to_pixels(self.diameter, pixel_size)
        box, size = self._sides(diameter_px, pixel_size)
        inside = edge_distances(centres, pixels.shape) > -0.5
        whole = are_whole(centres, pixels.shape, diameter_px or LEAST_OF_BOX * box)
        _check_image(pixels, box, inside)
        require_memory(memory_needed(whole.sum(), box, size), f"Cutting boxes of {box} px", _SMALLER)

        centres = centres[whole]
        pixels, hot_pixels = (pixels, 0) if self.keep_hot_pixels else without_hot_pixels(pixels)
        fields = {name: ctfs.row(ref.image)[name] for name in CTF_LABELS} if ctfs else {}
        if ref.image.lower().endswith(TIFF_SUFFIXES):
            pixels, centres[:, 0] = pixels[::-1], len(pixels) - 1 - centres[:, 0]
            fields |= {"defocus_angle": -fields["defocus_angle"]} if fields else {}
        flip = replace(ctfs.ctf(ref.image), **fields) if ctfs and self.phase_flip else None
        boxes = extract_boxes(pixels, centres, box, size, flip, pixel_size)

        step = pixel_size * box / size
        columns = dict(zip(COORDINATES_YX[::-1], centres.T[::-1], strict=True))
        columns |= {CTF_LABELS[name]: value for name, value in fields.items()}
        columns |= {MICROGRAPH_PIXEL_SIZE: pixel_size, PIXEL_SIZE: step}
        columns |= {DIAMETER: diameter_px * size / box, PICK_DIAMETER: diameter_px} if diameter_px else {}
        return Cut(whole, int((~inside).sum()), columns, box, size, step, hot_pixels), boxes

    def _sides(self, diameter_px: float, pixel_size: float) -> tuple[int, int]:
        """The box as cut and as written."""
        if self.box is None:
            box = box_for(diameter_px)
            return box, min(box, self.rescale or box)
        box = even_box(to_pixels(self.box, pixel_size, "box"))
        size = self.rescale or box
        if not SMALLEST_BOX <= size <= box:
            raise PicksortError(
                f"A box of {box} px cannot give particles of {size} px: "
                f"the least is {SMALLEST_BOX}, the most the box."
            )
        return box, size


def _check_image(pixels: np.ndarray, box: int, inside: np.ndarray) -> None:
    if box > max(pixels.shape):
        raise BadImageError(f"it is smaller than the box of {box} px")
    if pixels[0].min() == pixels[0].max() and pixels.min() == pixels.max():
        raise BadImageError("it is blank")
    if not inside.any():
        raise BadImageError(f"all its picks lie outside its {pixels.shape[1]} x {pixels.shape[0]} pixels")


Stream = Iterator[tuple[Ref, tuple[Cut, np.ndarray]]]


def cut_in_memory(
    runner: Runner, cutter: Cutter, dark: bool | None
) -> tuple[dict[Ref, Cut], dict[str, np.ndarray]]:
    """What was cut from each usable image, and the stacks by name."""
    cuts, stacks = dict[Ref, Cut](), dict[str, np.ndarray]()
    for ref, (cut, boxes) in _bright_stacks(runner, cutter, runner.images.refs, dark):
        if not cuts:
            count = sum(map(len, cutter.centres_yx.values()))
            require_memory(
                count * 4 * cut.size**2, f"Holding {count:,} particles", "Give `out`, or `rescale`."
            )
        cuts[ref] = cut
        if cut.stack:
            stacks[cut.stack] = boxes
    return cuts, stacks


def cut_to_disk(runner: Runner, cutter: Cutter, dark: bool | None, journal: Journal) -> dict[Ref, Cut]:
    """What was cut from each usable image. The stacks are in the journal's folder, where a rerun finds them."""
    refs, stems = runner.images.refs, flat_stems(runner.images.names)
    cuts = {ref: cut for ref in refs if (cut := _saved(ref, stems[ref.image], runner, journal))}
    runner.resumed, earlier = len(cuts), next(iter(cuts.values()), None)
    waiting = [ref for ref in refs if ref not in cuts]
    try:
        for ref, (cut, boxes) in _bright_stacks(
            runner, cutter, waiting, earlier.inverted if earlier else dark
        ):
            _check_size(earlier.size if earlier else cut.size, cut, ref)
            if cut.stack:
                journal.folder.mkdir(parents=True, exist_ok=True)
                write_stack(boxes, journal.folder / Path(cut.stack).name, cut.pixel_size)
                journal.save(runner.images.identity(ref), cut)
            cuts[ref] = cut
    except NoUsableImageError:
        if not cuts:
            raise
    return {ref: cuts[ref] for ref in refs if ref in cuts}


def _saved(ref: Ref, stem: str, runner: Runner, journal: Journal) -> Cut | None:
    """What an interrupted run cut from an image that is unchanged, if its stack is whole."""
    cut = None if ref.image in runner.images.arrays else journal.load(runner.images.identity(ref))
    if cut is None:
        return None
    try:
        boxes = open_mrc(journal.folder / Path(cut.stack).name)[0]
    except (BadImageError, OSError):
        return None
    return cut if stack_name(stem, boxes, cut.pixel_size) == cut.stack else None


def _bright_stacks(runner: Runner, cutter: Cutter, refs: list[Ref], dark: bool | None) -> Stream:
    """Each image's particles, inverted if they are ``dark``. None leaves that to the first few hundred."""
    stream = _of_one_size(runner.run(cutter, "Extracting", refs, bulk=True))
    if dark is None:
        dark, stream = _by_contrast(stream)
    stems = flat_stems(runner.images.names)
    for ref, (cut, boxes) in stream:
        boxes = np.negative(boxes) if dark else boxes
        name = stack_name(stems[ref.image], boxes, cut.pixel_size) if len(boxes) else ""
        yield ref, (replace(cut, inverted=dark, stack=name), boxes)


def _by_contrast(stream: Stream) -> tuple[bool, Stream]:
    """Whether the particles at the front of a stream are dark, and the whole stream again."""
    first, stacks = [], []
    for ref, (cut, boxes) in stream:
        first.append((ref, (cut, boxes)))
        stacks.append(boxes)
        if len(stacks) >= _CONTRAST_IMAGES and sum(map(len, stacks)) >= _CONTRAST_SAMPLE:
            break
    return are_dark(np.sum([boxes.sum(axis=0) for boxes in stacks], axis=0)), chain(first, stream)


def _of_one_size(stream: Stream) -> Stream:
    size = 0
    for ref, (cut, boxes) in stream:
        _check_size(size := size or cut.size, cut, ref)
        yield ref, (cut, boxes)


def _check_size(size: int, cut: Cut, ref: Ref) -> None:
    if cut.size != size:
        raise PicksortError(
            f"The images have mixed pixel sizes, so the box is {size} px in some and {cut.box} px in "
            f"{ref}. Give `rescale` to bring them to one size."
        )
