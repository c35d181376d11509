"""Fitting the CTF of micrographs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from picksort.core.errors import PicksortError
from picksort.core.notes import Skipped
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref
from picksort.core.stems import flat_stems
from picksort.execution.runner import Runner
from picksort.io.ctf_tables import COLUMNS, OK, read_micrograph_list, write_ctf_table
from picksort.io.image_set import Images, open_images
from picksort.io.images import Image
from picksort.io.inputs import PathLike
from picksort.io.journal import Journal
from picksort.io.optics import MICROSCOPE
from picksort.io.outputs import Outputs
from picksort.io.resolver import resolve_names
from picksort.io.star_names import star_names
from picksort.particles.ctf_lookup import Microscope
from picksort.particles.methods.ctf import Ctf
from picksort.particles.methods.ctf_fit import CtfFit, Search, fit_ctf
from picksort.particles.methods.spectrum import given_spectrum, power_spectrum
from picksort.particles.micrographs import grey, known_pixel_size, one_plane_each
from picksort.particles.plots.ctf import draw_fit, draw_fits
from picksort.plotting.notebook import Drawn
from picksort.plotting.style import save_figure

_SHOWN = 2
"""How many of the best fits, and of the worst, are kept for the picture."""


@dataclass(frozen=True)
class CtfResult(Drawn):
    """What ``ctf`` found."""

    table: pd.DataFrame
    """A row for each image, with the columns of a CTF table."""
    fits: dict[str, CtfFit]
    """The best and the worst few, with their rings, by image."""
    skipped: list[Skipped]
    resumed: int
    """How many fits came from an interrupted run."""

    def views(self) -> list[Figure | pd.DataFrame]:
        """What a notebook shows."""
        return [draw_fits(self.table, self.fits), self.table]

    @property
    def failed(self) -> pd.DataFrame:
        """The rows whose fit is not to be trusted."""
        return self.table[self.table["status"] != OK]


def ctf(
    images: Images,
    out: PathLike | None = None,
    *,
    pixel_size: float | None = None,
    voltage_kv: float | None = None,
    cs_mm: float | None = None,
    amplitude_contrast: float | None = None,
    spectra: bool = False,
    search: Search | None = None,
    pictures: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> CtfResult:
    """Fit the defocus and astigmatism of each micrograph.

    Parameters
    ----------
    images
        Micrographs. A RELION list among them also gives the optics and the pixel size.
    out
        The table, ``.csv`` or ``.star``. A picture of the best and worst fits goes beside it, as ``.png``.
    pixel_size, voltage_kv, cs_mm, amplitude_contrast
        In place of the list's or the files' own. Only the amplitude contrast has a default, 0.1.
    spectra
        The images are amplitude spectra already, with the origin at their centre.
    search
        The range of defocus, the band of the fit, and whether to fit a phase plate's shift.
    pictures
        A folder for a picture of every fit.
    """
    search, overview = search or Search(), None if out is None else Path(out).with_suffix(".png")
    _check(search, out, spectra)
    found = open_images(images, pixel_size)
    listed = _listed_optics(found.inputs, found.names)
    optics = Microscope(voltage_kv, cs_mm, amplitude_contrast).complete(listed).to_dict("index")

    fit = partial(_fit, optics, spectra, search)
    runner, rows, stems = Runner(found, progress), [], flat_stems(one_plane_each(found.refs))
    shown: list[tuple[str, CtfFit]] = []
    journal = Journal(("ctf", optics, spectra, vars(search)), [CtfFit, Ctf])
    with journal, Outputs(overwrite) as outputs:
        outputs.check(out, overview)
        for ref, (result, size) in runner.map(fit, "Fitting CTFs", bulk=True, journal=journal):
            rows.append(_row(ref.image, result, size))
            shown = sorted(
                [*shown, (ref.image, result)], key=lambda pair: (bool(pair[1].failure), -pair[1].score)
            )
            del shown[_SHOWN:-_SHOWN]
            if pictures is not None:
                save_figure(
                    draw_fit(ref.image, result), outputs.stage(Path(pictures, f"{stems[ref.image]}_ctf.png"))
                )
        table = pd.DataFrame(rows, columns=COLUMNS)
        if out is not None and overview is not None:
            write_ctf_table(table, outputs.stage(out), star_names(found.names, Path(out)))
            save_figure(draw_fits(table, dict(shown)), outputs.stage(overview))
    return CtfResult(table, dict(shown), runner.skipped, runner.resumed)


def _fit(
    optics: dict[str, dict[str, float]], spectra: bool, search: Search, ref: Ref, image: Image
) -> tuple[CtfFit, float]:
    """An image's fit, and its pixel size unless it is only a spectrum's."""
    pixel_size = known_pixel_size(ref, image.pixel_size)
    if spectra:
        spectrum = given_spectrum(grey(image), pixel_size)
    else:
        spectrum = power_spectrum(grey(image), pixel_size, search.finest)
    return fit_ctf(spectrum, Ctf(0.0, **optics[ref.image]), search), math.nan if spectra else pixel_size


def _check(search: Search, out: PathLike | None, spectra: bool) -> None:
    suffix = ".csv" if out is None else Path(out).suffix.lower()
    if suffix not in (".csv", ".star"):
        raise PicksortError(f"A CTF table is written as .csv or .star, so {out} will not do.")
    if spectra and suffix == ".star":
        raise PicksortError(
            "A STAR file needs the micrographs' pixel size, which spectra lack. Write a .csv."
        )
    if not (500 <= search.least_defocus <= search.most_defocus - 1000 and search.most_defocus <= 500_000):
        raise PicksortError("The defocus range is in Å: at least 1000 wide, within 500 to 500000.")
    if not 1 <= search.finest < search.coarsest < math.inf:
        raise PicksortError(
            "The band of the fit is in Å, from a coarsest spacing to a finer one of 1 or more."
        )


def _listed_optics(inputs: Iterable[str], names: list[str]) -> pd.DataFrame:
    """The optics that RELION lists among the inputs give each image, NaN where none does."""
    table = pd.DataFrame(math.nan, index=names, columns=MICROSCOPE)
    for path in map(Path, inputs):
        if path.suffix.lower() == ".star" and path.is_file():
            listed = read_micrograph_list(path)
            listed["image"] = listed["image"].map(resolve_names(listed["image"], path, names))
            table.update(listed.dropna(subset="image").drop_duplicates("image").set_index("image"))
    return table


def _row(image: str, fit: CtfFit, pixel_size: float) -> dict[str, object]:
    fields = vars(fit.ctf)
    rounded = {name: round(value, 1) for name, value in fields.items() if name not in MICROSCOPE}
    quality = {"score": round(fit.score, 3), "fit_resolution": round(fit.resolution, 2)}
    status = f"failed: {fit.failure}" if fit.failure else OK
    return {"image": image, **fields, **rounded, "pixel_size": pixel_size, **quality, "status": status}
