"""Fitting the CTF of micrographs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from picksort.core.errors import PicksortError
from picksort.core.notes import Skipped
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref
from picksort.core.sizes import needed_pixel_size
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
from picksort.particles.methods.ctf_fit import CtfFit, fit_ctf
from picksort.particles.methods.ctf_search import Search
from picksort.particles.methods.spectrum import given_spectrum, power_spectrum
from picksort.particles.micrographs import grey, one_plane_each
from picksort.particles.plots.ctf import draw_fit, draw_fits
from picksort.plotting.notebook import Drawn
from picksort.plotting.style import save_figure

_SHOWN = 2
"""How many of the best fits, and of the worst, are kept for the picture."""


@dataclass(frozen=True)
class CtfResult(Drawn):
    """What ``ctf`` found.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each image: ``defocus_u`` and ``defocus_v`` (Å), ``defocus_angle`` and ``phase_shift``
        (degrees), the optics, ``score``, ``fit_resolution`` (Å) and ``status``.
    fits : dict
        The best and the worst few fits, with their rings, by image.
    resumed : int
        How many fits came from an interrupted run.
    notes : list of str
        What was skipped, assumed or doubted, and why each failed fit failed.
    """

    table: pd.DataFrame
    fits: dict[str, CtfFit]
    resumed: int
    skipped: list[Skipped]
    notes: list[str]

    def figures(self) -> dict[str, Any]:
        """The counts and fits that ``--json`` prints."""
        rows = self.table.astype(object).where(self.table.notna(), None).to_dict("records")
        return {"images": len(rows), "failed": self.failed["image"].tolist(), "fits": rows}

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
    phase_plate: bool = False,
    min_defocus: float = Search.least_defocus,
    max_defocus: float = Search.most_defocus,
    coarsest: float = Search.coarsest,
    finest: float = Search.finest,
    pictures: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> CtfResult:
    """Fit the defocus and astigmatism of each micrograph.

    Parameters
    ----------
    images
        Micrographs. A RELION list among them also gives the optics and the pixel size.
    out : path, optional
        The table, ``.csv`` or ``.star``. A picture of the best and worst fits goes beside it, as ``.png``.
    pixel_size, voltage_kv, cs_mm, amplitude_contrast : float, optional
        In place of the list's or the files' own. Only the amplitude contrast has a default, 0.1.
    spectra : bool
        The images are amplitude spectra already, with the origin at their centre.
    phase_plate : bool
        Fit a phase shift too.
    min_defocus, max_defocus : float
        The range that is searched, in Å.
    coarsest, finest : float
        The band of the fit, in Å.
    pictures : path, optional
        A folder for a picture of every fit.

    Returns
    -------
    CtfResult

    Examples
    --------
    >>> import picksort
    >>> made = picksort.simulate_micrograph(picksort.Scene(size=(500, 600), pixel_size=3, defocus=25000.0))
    >>> fits = picksort.ctf(made.pixels, pixel_size=3, voltage_kv=300, cs_mm=2.7)
    >>> abs(float(fits.table["defocus_u"][0]) - made.ctf.defocus_u) < 300
    True
    """
    search = Search(min_defocus, max_defocus, coarsest, finest, phase_plate)
    overview = None if out is None else Path(out).with_suffix(".png")
    _check(search, out, spectra)
    found = open_images(images, pixel_size)
    listed = listed_optics(found.inputs, found.names)
    optics = Microscope(voltage_kv, cs_mm, amplitude_contrast).complete(listed).to_dict("index")

    fit = partial(_fit, optics, spectra, search)
    runner, rows, stems = Runner(found, progress), [], flat_stems(one_plane_each(found.refs))
    shown: list[tuple[str, CtfFit]] = []
    journal = Journal(("ctf", optics, spectra, vars(search)), [CtfFit, Ctf])
    with journal, Outputs(overwrite) as outputs:
        outputs.check(out, overview)
        for ref, (result, size) in runner.run(fit, "Fitting CTFs", bulk=True, journal=journal):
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
    failures = [f"The fit of {row['image']} {row['status']}." for row in rows if row["status"] != OK]
    return CtfResult(table, dict(shown), runner.resumed, runner.skipped, runner.notes(failures))


def _fit(
    optics: dict[str, dict[str, float]], spectra: bool, search: Search, ref: Ref, image: Image
) -> tuple[CtfFit, float]:
    """An image's fit, and its pixel size unless it is only a spectrum's."""
    pixel_size = needed_pixel_size(image.pixel_size, "Fitting a CTF")
    if spectra:
        spectrum = given_spectrum(grey(image), pixel_size)
    else:
        spectrum = power_spectrum(grey(image), pixel_size, search.judged)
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
        raise PicksortError(
            "`min_defocus` and `max_defocus` are in Å: at least 1000 apart, from 500 to 500000."
        )
    if not 1 <= search.finest < search.coarsest < math.inf:
        raise PicksortError("`coarsest` and `finest` are in Å: the second is the smaller, and at least 1.")


def listed_optics(inputs: Iterable[str], names: list[str]) -> pd.DataFrame:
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
