"""Cutting one micrograph's particles, and writing each micrograph's stack so that a rerun can keep it."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError, NoUsableImageError, PicksortError
from picksort.core.names import TIFF_SUFFIXES
from picksort.core.reference import Ref
from picksort.core.sizes import Size, to_pixels
from picksort.execution.runner import Runner
from picksort.io.content import digest
from picksort.io.images import Image
from picksort.io.journal import Journal
from picksort.io.optics import CTF_LABELS
from picksort.io.outputs import Outputs
from picksort.io.particles import write_stack
from picksort.particles.ctf_lookup import CtfLookup
from picksort.particles.methods.extraction import are_dark, extract_boxes
from picksort.particles.micrographs import grey, known_pixel_size

SMALLEST_BOX = 8

_CONTRAST_SAMPLE, _CONTRAST_IMAGES = 300, 3


@dataclass(frozen=True)
class Cut:
    """What was cut from one micrograph."""

    columns: dict[str, np.ndarray | float]
    """Of the STAR file."""
    box: int
    size: int
    pixel_size: float
    """The micrograph's, in Å."""

    @property
    def step(self) -> float:
        """The particles' pixel size, in Å."""
        return self.pixel_size * self.box / self.size


@dataclass(frozen=True)
class Cutter:
    """Cuts each micrograph in RELION's frame, in which a TIFF's rows are reversed."""

    picks: dict[str, pd.DataFrame]
    box: Size
    rescale: int | None
    ctfs: CtfLookup | None
    phase_flip: bool

    def __call__(self, ref: Ref, image: Image) -> tuple[Cut, np.ndarray]:
        pixel_size = (
            self.ctfs.pixel_size(ref, image) if self.ctfs else known_pixel_size(ref, image.pixel_size)
        )
        pixels, picks = grey(image), self.picks[ref.image]
        box, size = self._sides(pixels, pixel_size)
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
        columns: dict[str, np.ndarray | float] = {
            "rlnCoordinateX": centres[:, 1],
            "rlnCoordinateY": centres[:, 0],
        }
        if "score" in picks:
            columns["rlnAutopickFigureOfMerit"] = np.nan_to_num(picks["score"].to_numpy()[inside])
        columns |= {CTF_LABELS[name]: value for name, value in fields.items()}
        boxes = extract_boxes(pixels, centres, box, size, flip, pixel_size)
        return Cut(columns, box, size, pixel_size), boxes

    def _sides(self, pixels: np.ndarray, pixel_size: float) -> tuple[int, int]:
        """The box as cut and as written. Refuses an image from which it cannot be cut."""
        box = 2 * math.ceil(round(to_pixels(self.box, pixel_size, "box")) / 2)
        size = self.rescale or box
        if not SMALLEST_BOX <= size <= box:
            raise PicksortError(
                f"A box of {box} px cannot give particles of {size} px: "
                f"the least is {SMALLEST_BOX}, the most the box."
            )
        if box > max(pixels.shape):
            raise BadImageError(f"it is smaller than the box of {box} px")
        if pixels[0].min() == pixels[0].max() and pixels.min() == pixels.max():
            raise BadImageError("it is blank")
        return box, size


Stream = Iterator[tuple[Ref, tuple[Cut, np.ndarray]]]


@dataclass
class StackWriter:
    """Stages a stack for each micrograph. A second link to it, in the journal, outlives an interruption."""

    runner: Runner
    targets: dict[str, Path]
    outputs: Outputs
    journal: Journal
    dark: bool | None
    """Whether to invert. None is settled by the first few hundred particles."""

    def write(self, cutter: Cutter) -> dict[Ref, Cut]:
        """What was cut from each usable image, in the runner's order."""
        refs, earlier = self.runner.images.refs, self.journal.load("dark")
        cuts = {ref: cut for ref in refs if earlier is not None and (cut := self._recover(ref))}
        self.runner.resumed = len(cuts)
        stream = self.runner.map(cutter, "Extracting", [ref for ref in refs if ref not in cuts], bulk=True)
        try:
            if self.dark is None:
                self.dark, stream = (earlier, stream) if cuts else _by_contrast(stream)
            for ref, (cut, boxes) in stream:
                _check_size(next(iter(cuts.values()), cut).size, cut, ref)
                self._stage(ref, cut, np.negative(boxes, out=boxes) if self.dark else boxes)
                cuts[ref] = cut
        except NoUsableImageError:
            if not cuts:
                raise
        return {ref: cuts[ref] for ref in refs if ref in cuts}

    def _kept(self, ref: Ref) -> Path:
        return self.journal.folder / self.targets[ref.image].name

    def _stage(self, ref: Ref, cut: Cut, boxes: np.ndarray) -> None:
        staged = self.outputs.stage(self.targets[ref.image])
        write_stack(boxes, staged, cut.step)
        self.journal.save("dark", self.dark)
        with suppress(OSError):  # A file system without hard links starts afresh.
            self._kept(ref).unlink(missing_ok=True)
            os.link(staged, self._kept(ref))
            self.journal.save(self.runner.images.identity(ref), (cut, digest(staged)))

    def _recover(self, ref: Ref) -> Cut | None:
        cut, written = self.journal.load(self.runner.images.identity(ref)) or (None, None)
        if (
            cut is None
            or ref.image in self.runner.images.arrays
            or not self._kept(ref).is_file()
            or digest(self._kept(ref)) != written
        ):
            return None
        os.link(self._kept(ref), self.outputs.stage(self.targets[ref.image]))
        return cut


def _by_contrast(stream: Stream) -> tuple[bool, Stream]:
    """Whether the particles at the front of a stream are dark, and the whole stream again."""
    first, stacks = [], []
    for ref, (cut, boxes) in stream:
        first.append((ref, (cut, boxes)))
        stacks.append(boxes)
        _check_size(stacks[0].shape[-1], cut, ref)
        if len(stacks) >= _CONTRAST_IMAGES and sum(map(len, stacks)) >= _CONTRAST_SAMPLE:
            break
    return are_dark(np.sum([boxes.sum(axis=0) for boxes in stacks], axis=0)), chain(first, stream)


def _check_size(size: int, cut: Cut, ref: Ref) -> None:
    if cut.size != size:
        raise PicksortError(
            f"The images have mixed pixel sizes, so the box is {size} px in some and {cut.box} px in "
            f"{ref}. Give --rescale to bring them to one size."
        )
