"""Looking up each image's CTF in a table, and refusing those that are not to be trusted."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import some_of
from picksort.core.reference import Ref
from picksort.core.sizes import needed_pixel_size
from picksort.io.ctf_checks import check_optics
from picksort.io.ctf_tables import OK, CtfSource, ctf_notes, read_ctf_table
from picksort.io.images import Image
from picksort.io.optics import CTF_LABELS, MICROSCOPE

if TYPE_CHECKING:
    from picksort.particles.methods.ctf import Ctf

USUAL_AMPLITUDE_CONTRAST = 0.1


@dataclass(frozen=True)
class Microscope:
    """The user's values for the optics, which override those of a table."""

    voltage_kv: float | None = None
    cs_mm: float | None = None
    amplitude_contrast: float | None = None

    def __post_init__(self) -> None:
        check_optics(vars(self))

    def complete(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with all three columns filled. The voltage and the aberration are never guessed."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        table = table.reindex(columns=table.columns.union(MICROSCOPE, sort=False)).assign(**given)
        table = table.fillna({"amplitude_contrast": USUAL_AMPLITUDE_CONTRAST})
        if missing := [f"`{name}`" for name in MICROSCOPE if table[name].isna().any()]:
            raise PicksortError(f"The microscope's optics are not known. Give {' and '.join(missing)}.")
        check_optics(table, "the list of micrographs")
        return table


@dataclass(frozen=True)
class CtfLimits:
    """Which images to leave out, by their CTF. Lengths are in Å."""

    min_defocus: float | None = None
    max_defocus: float | None = None
    max_fit_resolution: float | None = None
    min_score: float | None = None

    def exclude(self, table: pd.DataFrame) -> list[str]:
        """The images of a CTF table that are outside the limits."""
        defocus, outside = (table["defocus_u"] + table["defocus_v"]) / 2, pd.Series(False, table.index)
        tests = (
            (self.min_defocus, defocus, np.less),
            (self.max_defocus, defocus, np.greater),
            (self.max_fit_resolution, table["fit_resolution"], np.greater),
            (self.min_score, table["score"], np.less),
        )
        for limit, values, beyond in tests:
            if limit is not None and values.isna().all():
                raise PicksortError(f"The CTF table has no {values.name} to set a limit on.")
            if limit is not None:
                outside |= beyond(values, limit)
        return table["image"][outside].tolist()


class CtfLookup:
    """The CTFs of a job's ``images``, from a table in any format that ``read_ctf_table`` takes."""

    def __init__(
        self,
        source: CtfSource,
        images: Iterable[str],
        microscope: Microscope | None = None,
        pixel_size: float | None = None,
    ) -> None:
        images, self._given = list(images), pixel_size
        microscope = microscope or Microscope()
        table = read_ctf_table(source, images, vars(microscope))
        if not (wanted := table["image"].isin(images)).any():
            raise PicksortError(
                f"The CTF table names none of the images. It has {some_of(table['image']) or 'no rows'}; "
                f"they are {some_of(images)}."
            )
        self.table = microscope.complete(table[wanted])
        self.notes = ctf_notes(table, images)
        """On the images that have no CTF or a failed one, and on the others that the table names."""
        self._rows = self.table.set_index("image").to_dict("index")

    def pixel_size(self, ref: Ref, image: Image) -> float:
        """An image's pixel size in Å: the user's, or else the one on which the table and the file agree."""
        fitted, own = self.row(ref.image)["pixel_size"], image.pixel_size
        if self._given or not fitted > 0:
            return needed_pixel_size(self._given or own, f"The CTF of {ref}")
        if own and not math.isclose(own, fitted, rel_tol=0.01):
            raise PicksortError(
                f"{ref} records a pixel size of {own:g} Å, but its CTF was fitted at {fitted:g} Å. "
                "Say which is right for this file with `pixel_size`."
            )
        return fitted

    def row(self, image: str) -> dict[str, Any]:
        """An image's columns. Raises ``BadImageError`` if it has no CTF, or one that failed."""
        row = self._rows.get(image)
        if row is None:
            raise BadImageError("it has no CTF in the table")
        if row["status"] != OK:
            raise BadImageError(f"the status of its CTF is '{row['status']}'")
        return row

    def ctf(self, image: str) -> "Ctf":
        """An image's CTF. Raises ``BadImageError`` as ``row`` does."""
        from picksort.particles.methods.ctf import Ctf

        row = self.row(image)
        return Ctf(*(row[name] for name in CTF_LABELS))

    def flipped(self, ref: Ref, image: Image) -> Image:
        """The image phase-flipped, in float32."""
        import torch

        from picksort.particles.methods.ctf import phase_flip

        ctf, pixel_size = self.ctf(ref.image), self.pixel_size(ref, image)
        pixels = phase_flip(torch.from_numpy(np.array(image.pixels, dtype=np.float32)), ctf, pixel_size)
        return replace(image, pixels=pixels.numpy(), pixel_size=pixel_size)
