"""Converting a table of particles, which stays one: every block and column is kept, and kept consistent."""

from collections.abc import Mapping
from pathlib import Path

import mrcfile
import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import TIFF_SUFFIXES, some_of
from picksort.io import cryosparc
from picksort.io.content import digest
from picksort.io.file_names import absolute
from picksort.io.mirroring import mirrored
from picksort.io.optics import optics_table
from picksort.io.outputs import Outputs
from picksort.io.particles import (
    COORDINATES_YX,
    MICROGRAPH,
    MICROGRAPH_PIXEL_SIZE,
    NAME,
    PIXEL_SIZE,
    ParticleTable,
    open_stack,
)
from picksort.io.picks import between_row_orders
from picksort.io.resolver import resolve_names
from picksort.io.star import read_star, star_numbers, write_star
from picksort.io.star_names import as_stack_members, star_names

_Y, _X = COORDINATES_YX
_SCORE = "rlnAutopickFigureOfMerit"


def is_particle_table(path: Path, format: str) -> bool:
    """Whether a file lists particles, and not only places."""
    if format == "cs":
        return cryosparc.STACK in cryosparc.read_fields(path)
    if format not in ("star", "particles") or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1 << 20)
    return NAME.encode() in start or (b"data_optics" in start and _X.encode() in start)


class ParticleFile:
    """The blocks of a STAR or ``.cs`` file as text, with the ``images`` that its micrographs' names mean."""

    def __init__(self, path: Path, known: list[str]) -> None:
        self.path, self.blocks, self.notes = path, read_star(path), list[str]()
        key = NAME if any(NAME in block for block in self.blocks.values()) else _X
        table = optics_table(self.blocks, path, key, PIXEL_SIZE)
        if "rlnDefocusU" in table:
            table.checked_ctfs()
        self._block = next(name for name, block in self.blocks.items() if key in block)
        self._particles = ParticleTable(table.optics, table.rows, path)
        names = self.rows[MICROGRAPH].unique() if MICROGRAPH in self.rows else []
        found = resolve_names(names, path, known)
        given = {str(image): image for image in known}
        self.images = {name: given.get(image or "", image or name) for name, image in found.items()}
        self._is_cs, self._renames = path.suffix.lower() == ".cs", bool(known)
        self._is_mirrored = False
        if self._is_cs and (lost := cryosparc.left_out(path)):
            self.notes.append(
                f"These fields are not converted, so refine them again in RELION: {', '.join(lost)}."
            )

    @property
    def rows(self) -> pd.DataFrame:
        """The block of particles."""
        return self.blocks[self._block]

    def change(self, threshold: float | None, scale: float, flip_y: bool) -> None:
        """Apply the options of `convert`."""
        if threshold is not None:
            self._keep_from(threshold)
        if scale != 1:
            self._scale(scale)
        # RELION reverses the rows of a TIFF, and cryoSPARC does not.
        on_tiff = {image.lower().endswith(TIFF_SUFFIXES) for image in self.images.values()} == {True}
        if flip_y != (self._is_cs and on_tiff):
            self._flip()

    def _keep_from(self, threshold: float) -> None:
        if _SCORE not in self.rows:
            raise PicksortError(f"{self.path} has no column {_SCORE}, so `threshold` cannot be applied.")
        scores = star_numbers(self.rows, [_SCORE], self.path)[_SCORE]
        self.blocks[self._block] = self.rows[scores >= threshold]

    def _scale(self, factor: float) -> None:
        """Move the particles to micrographs with ``factor`` times as many pixels across."""
        self.rows[[_X, _Y]] = star_numbers(self.rows, [_X, _Y], self.path) * factor
        for block in self.blocks.values():
            if MICROGRAPH_PIXEL_SIZE in block:
                block[MICROGRAPH_PIXEL_SIZE] = (
                    star_numbers(block, [MICROGRAPH_PIXEL_SIZE], self.path) / factor
                )

    def _flip(self) -> None:
        """Count rows from the other end, in the micrographs and in the particles' own images."""
        self.blocks = {name: mirrored(block, self.path) for name, block in self.blocks.items()}
        self._is_mirrored = True
        if _Y in self.rows:
            if MICROGRAPH not in self.rows:
                raise PicksortError(f"{self.path} has no column {MICROGRAPH}, so y cannot be mirrored.")
            places = {"image": self.rows[MICROGRAPH].map(self.images)}
            places["y"] = star_numbers(self.rows, [_Y], self.path)[_Y]
            self.rows[_Y] = between_row_orders(pd.DataFrame(places), None)["y"]

    def write(self, target: Path, outputs: Outputs) -> None:
        """Write the STAR file, with names that RELION can follow."""
        if MICROGRAPH in self.rows and (self._renames or self._is_cs):
            names = star_names(self.images.values(), target)
            self.rows[MICROGRAPH] = self.rows[MICROGRAPH].map(self.images).map(names)
        if NAME in self.rows:
            self._name_stacks(target, outputs)
        # RELION refuses a file that claims version 3.1 but has no optics.
        write_star(self.blocks, outputs.stage(target), 30001 if "optics" in self.blocks else None)

    def _name_stacks(self, target: Path, outputs: Outputs) -> None:
        members = self._particles.members.loc[self.rows.index]
        found = self._particles.find(members["stack"].unique())
        files = {name: file or name for name, file in found.items()}
        if self._is_mirrored and (lost := [name for name, file in found.items() if file is None]):
            if _Y not in self.rows:
                raise PicksortError(
                    f"The stacks of {self.path} cannot be found to be mirrored: {some_of(lost)}."
                )
            self.rows["rlnImageOriginalName"] = self.rows.pop(NAME)
            self.notes.append(
                f"Extract these particles again: their stacks ({some_of(lost)}) cannot be found to be mirrored "
                f"too, so {NAME} became rlnImageOriginalName."
            )
            return
        if self._is_mirrored:
            folder = target.with_name(f"{target.stem}_stacks")
            files = _write_mirrored(files, folder, outputs)
            self.notes.append(f"The particles' images are mirrored to match, in {folder}.")
        if self._is_mirrored or self._is_cs:
            stacks = members["stack"].map(files).map(star_names(files.values(), target))
            self.rows[NAME] = (members["index"] + 1).astype(str).str.zfill(6) + "@" + stacks.astype(str)
        self.rows[NAME] = as_stack_members(self.rows[NAME])


def _write_mirrored(stacks: Mapping[str, str], folder: Path, outputs: Outputs) -> dict[str, str]:
    """Copy each stack with its rows mirrored about the box's centre, and give the copies.

    A copy is named for its content, so that it never changes under an earlier table that points to it.
    """
    copies = {
        stack: folder / f"{Path(stack).stem}_{digest(Path(stack))[:12]}.mrcs" for stack in stacks.values()
    }
    for copy, stack in {copy: stack for stack, copy in copies.items()}.items():
        images, pixel_size = open_stack(Path(stack))
        height = images.shape[1]
        rows = (2 * (height // 2) - np.arange(height)) % height
        with mrcfile.new_mmap(outputs.stage(copy), images.shape, mrc_mode=2, overwrite=True) as mrc:
            mrc.set_image_stack()
            mrc.voxel_size, mrc.header.label[0] = pixel_size or 0.0, b"picksort"
            for index, image in enumerate(images):
                mrc.data[index] = image[rows]
    return {name: absolute(copies[stack]) for name, stack in stacks.items()}
