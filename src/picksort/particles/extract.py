"""Cutting picked particles out of their micrographs, into memory or into stacks with a STAR file."""

import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.choices import check_choice
from picksort.core.errors import NoUsableImageError, PicksortError
from picksort.core.names import some_of
from picksort.core.notes import Skipped
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref, by_plane
from picksort.core.sizes import Size
from picksort.core.wording import counted
from picksort.execution.runner import Runner
from picksort.io.ctf_tables import CtfSource
from picksort.io.image_set import Images, ImageSet, open_images
from picksort.io.inputs import PathLike
from picksort.io.journal import Journal
from picksort.io.optics import CTF_LABELS, MICROSCOPE, into_groups
from picksort.io.outputs import Outputs
from picksort.io.particles import (
    DIAMETER,
    FLIPPED,
    MICROGRAPH,
    MICROGRAPH_PIXEL_SIZE,
    NAME,
    PIXEL_SIZE,
    write_particles,
)
from picksort.io.pick_columns import carried_columns
from picksort.io.picks import Picks, read_picks, without_junk
from picksort.io.picks.relion import PICK_CONTRAST
from picksort.io.stack_folder import STACKS, note_reader, remove_unread_stacks
from picksort.io.star_names import star_names
from picksort.particles.boxes import SMALLEST_BOX, Cut, Cutter, cut_in_memory, cut_to_disk
from picksort.particles.ctf_lookup import CtfLimits, CtfLookup, Microscope
from picksort.particles.micrographs import one_plane_each
from picksort.particles.particles import IN_MEMORY, Particles

_DARK = {"auto": None, "dark": True, "bright": False}
_UNFINISHED = ".picksort-extracting"
"""The folder, in ``out``, that holds the stacks of a run until it ends."""


@dataclass(frozen=True)
class ExtractResult:
    """What ``extract`` cut out.

    Attributes
    ----------
    particles : Particles
        For ``classes`` or ``refine``. The index of its ``rows`` is each one's position in the picks.
    path : pathlib.Path or None
        The STAR file, if one was written.
    images : int
        How many micrographs gave particles.
    box, size : int
        The side of a box in the micrographs' pixels, and in the particles' own.
    pixel_size : float
        Of the particles, in Å.
    inverted : bool
        Whether the particles were dark, and so were inverted.
    left_out : list of str
        The images outside the limits on their CTF.
    outside : int
        How many picks lay outside their image, and were dropped.
    on_edge : int
        How many particles the edge of their image cuts. They were left out.
    hot_pixels : int
        How many pixels of the micrographs were replaced before cutting.
    resumed : int
        How many stacks came from an interrupted run.
    notes : list of str
        What was skipped, assumed or doubted.
    """

    particles: Particles
    path: Path | None
    images: int
    box: int
    size: int
    pixel_size: float
    inverted: bool
    left_out: list[str]
    outside: int
    on_edge: int
    hot_pixels: int
    resumed: int
    skipped: list[Skipped]
    notes: list[str]

    def figures(self) -> dict[str, Any]:
        """The counts and settings that ``--json`` prints."""
        own = {name: value for name, value in vars(self).items() if name not in ("skipped", "notes")}
        return own | {"particles": len(self.particles)}


def extract(
    picks: Picks,
    box: Size | None = None,
    out: PathLike | None = None,
    *,
    diameter: Size | None = None,
    images: Images | None = None,
    ctf: CtfSource | None = None,
    rescale: int | None = None,
    phase_flip: bool = False,
    contrast: str = "auto",
    keep_hot_pixels: bool = False,
    pixel_size: float | None = None,
    voltage_kv: float | None = None,
    cs_mm: float | None = None,
    amplitude_contrast: float | None = None,
    min_defocus: float | None = None,
    max_defocus: float | None = None,
    max_fit_resolution: float | None = None,
    min_ctf_score: float | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> ExtractResult:
    """Cut picks into bright, normalised particles, as RELION does.

    Parameters
    ----------
    picks : path or pandas.DataFrame
        ``image``, ``x`` and ``y``, in any format. Those labelled ``junk`` are left out, and so are those that the
        edge of the image cuts. Other columns go with the particles.
    box : float or str, optional
        In the micrographs' pixels, or in Å as ``"250A"``. An odd size gains a pixel. By default 1.5 diameters.
    out : path, optional
        The folder for ``particles.star``, and for a stack from each micrograph. Without it, the particles are
        held in memory.
    diameter : float or str, optional
        Of the particles, in the same units. It goes with them, and gives later jobs their mask. By default it is
        the median ``diameter`` of the picks, which ``pick`` records.
    images : optional
        Where the micrographs are, if the names in ``picks`` do not lead to them.
    ctf : path or pandas.DataFrame, optional
        A CTF table. An image whose fit failed, or that it lacks, is skipped.
    rescale : int, optional
        The even side, in pixels, to which the boxes are shrunk.
    phase_flip : bool
        Whether to flip the phases by the CTF.
    contrast : {"auto", "dark", "bright"}
        What the particles are in the micrographs. ``auto`` takes the ``contrast`` of the picks, or else looks at
        the first few hundred particles.
    keep_hot_pixels : bool
        Leave isolated, extreme pixels as they are. By default they are replaced.
    pixel_size : float, optional
        Of the micrographs, in Å, in place of the files' own.
    voltage_kv, cs_mm, amplitude_contrast : float, optional
        Optics, in place of the CTF table's.
    min_defocus, max_defocus, max_fit_resolution, min_ctf_score : float, optional
        Leave out the images whose CTF is outside these limits. Lengths are in Å.

    Returns
    -------
    ExtractResult

    Examples
    --------
    >>> import pandas as pd, picksort
    >>> made = picksort.simulate_micrograph(picksort.Scene(size=(300, 400), diameter=40))
    >>> picks = pd.DataFrame(made.centres_xy, columns=["x", "y"]).assign(image="0")
    >>> cut = picksort.extract(picks, diameter=40, images=made.pixels, pixel_size=5, rescale=30)
    >>> cut.box, cut.size, cut.pixel_size, len(cut.particles) == len(picks)
    (60, 30, 10.0, True)
    """
    microscope = Microscope(voltage_kv, cs_mm, amplitude_contrast)
    limits = CtfLimits(min_defocus, max_defocus, max_fit_resolution, min_ctf_score)
    _check(rescale, contrast, ctf is None and (phase_flip or limits != CtfLimits()))
    found = open_images(ImageSet([]) if images is None else images, pixel_size)
    table = without_junk(read_picks(picks, found.names, must_match=False, extras=True))
    if not (planes := by_plane(table)):
        raise PicksortError("There are no picks to extract.")
    diameter = _usual_diameter(table) if diameter is None else diameter
    contrast = _one_contrast(table) if contrast == "auto" else contrast
    if box is None and diameter is None:
        raise PicksortError(
            "These picks do not record their size. Give the particles' `diameter`, or a `box`."
        )
    if out is not None or ctf is not None:
        one_plane_each(planes)
    ctfs = None if ctf is None else CtfLookup(ctf, table["image"].unique(), microscope, found.pixel_size)
    left_out = limits.exclude(ctfs.table) if ctfs else []
    unwanted = set(left_out)
    if not (refs := [ref for ref in planes if ref.image not in unwanted]):
        raise PicksortError("The limits on the CTF leave no image. They are in Å.")

    runner = Runner(replace(found, refs=refs), progress)
    centres = {ref: planes[ref][["y", "x"]].to_numpy() for ref in refs}
    cutter = Cutter(centres, box, diameter, rescale, ctfs, phase_flip, keep_hot_pixels)
    tabled = partial(_particles, planes, carried_columns(picks, table), microscope, phase_flip)
    if out is None:
        path, (cuts, arrays) = None, cut_in_memory(runner, cutter, _DARK[contrast])
        particles = replace(tabled(cuts), arrays=arrays)
    else:
        path = Path(out) / "particles.star"
        with _journal(cutter, contrast, path) as journal, Outputs(overwrite) as outputs:
            outputs.check(path)
            cuts = cut_to_disk(runner, cutter, _DARK[contrast], journal)
            names = star_names([*runner.images.names, *found.names], path)
            particles = _staged(tabled(cuts), path, names, journal, outputs)
        shutil.rmtree(journal.folder.parent, ignore_errors=True)
        remove_unread_stacks(path.parent / STACKS)

    first, hot_pixels = next(iter(cuts.values())), sum(cut.hot_pixels for cut in cuts.values())
    outside = sum(cut.outside for cut in cuts.values())
    on_edge = sum(int((~cut.whole).sum()) for cut in cuts.values()) - outside
    return ExtractResult(
        particles=particles,
        path=path,
        images=sum(bool(cut.stack) for cut in cuts.values()),
        box=first.box,
        size=first.size,
        pixel_size=first.pixel_size,
        inverted=first.inverted,
        left_out=left_out,
        outside=outside,
        on_edge=on_edge,
        hot_pixels=hot_pixels,
        resumed=runner.resumed,
        skipped=runner.skipped,
        notes=runner.notes(ctfs.notes if ctfs else [], _notes(left_out, outside, on_edge, hot_pixels)),
    )


def _check(rescale: int | None, contrast: str, lacks_ctf: bool) -> None:
    if rescale is not None and (rescale % 2 or rescale < SMALLEST_BOX):
        raise PicksortError(
            f"`rescale` must be an even number of pixels, {SMALLEST_BOX} or more, not {rescale}."
        )
    check_choice("contrast", contrast, tuple(_DARK))
    if lacks_ctf:
        raise PicksortError("Phase flipping and limits on the CTF need a CTF table. Give `ctf`.")


def _usual_diameter(picks: pd.DataFrame) -> float | None:
    """The median of the diameters that the picks record, in the micrographs' pixels."""
    known = picks["diameter"][picks["diameter"] > 0] if "diameter" in picks else []
    return float(np.median(known)) if len(known) else None


def _one_contrast(picks: pd.DataFrame) -> str:
    """The contrast that the picks record. It is ``auto`` if they record none, or both."""
    said = set(picks.get("contrast", ())) & {"dark", "bright"}
    return said.pop() if len(said) == 1 else "auto"


def _journal(cutter: Cutter, contrast: str, star: Path) -> Journal:
    places = [(ref.image, centres.tobytes()) for ref, centres in cutter.centres_yx.items()]
    fits = cutter.ctfs.table.to_csv() if cutter.ctfs else None
    settings = vars(cutter) | {"centres_yx": places, "ctfs": fits, "contrast": contrast}
    return Journal(("extract", settings), [Cut], star.parent / _UNFINISHED)


def _particles(
    planes: dict[Ref, pd.DataFrame],
    carried: tuple[pd.DataFrame, list[str]],
    microscope: Microscope,
    flipped: bool,
    cuts: dict[Ref, Cut],
) -> Particles:
    """The table of all that was cut. What was measured or given now takes the place of what the picks carry."""
    if not (cuts := {ref: cut for ref, cut in cuts.items() if cut.stack}):
        raise NoUsableImageError("The edge of the image cuts every particle. Check `diameter` and `box`.")
    picked, (columns, of_groups) = pd.concat([planes[ref][cut.whole] for ref, cut in cuts.items()]), carried
    rows = pd.concat([_rows(ref, cut) for ref, cut in cuts.items()]).set_axis(picked.index)
    rows = rows.join(columns.drop(columns=rows.columns, errors="ignore"))
    for name, value in vars(microscope).items():
        # RELION insists on a voltage and an aberration. With no CTF they are not used, and unknown ones are 0.
        if value is not None or CTF_LABELS[name] not in rows:
            rows[CTF_LABELS[name]] = float(value or 0)
    ours = [*(CTF_LABELS[name] for name in MICROSCOPE), MICROGRAPH_PIXEL_SIZE, PIXEL_SIZE, DIAMETER]
    shared = dict.fromkeys([*ours, *of_groups])
    groups, rows = into_groups(
        rows.round(6), shared
    )  # As a STAR file has them, so that results are the same.
    groups = groups.assign(rlnImageSize=next(iter(cuts.values())).size, rlnImageDimensionality=2)
    return Particles(groups.assign(**{FLIPPED: 1}) if flipped else groups, rows, IN_MEMORY, picked=picked)


def _rows(ref: Ref, cut: Cut) -> pd.DataFrame:
    names = [f"{number:06d}@{cut.stack}" for number in range(1, np.count_nonzero(cut.whole) + 1)]
    contrast = {PICK_CONTRAST: "dark" if cut.inverted else "bright"}
    return pd.DataFrame({NAME: names, MICROGRAPH: ref.image} | cut.columns | contrast)


def _staged(
    particles: Particles, star: Path, names: dict[str, str], journal: Journal, outputs: Outputs
) -> Particles:
    """Stage the STAR file, and move the journal's stacks among the outputs. Gives the particles as written.

    ``names`` are the micrographs' in that file.
    """
    files = {name: star.parent / name for name in particles.members["stack"].unique()}
    outputs.check(*files.values())
    micrographs = particles.rows[MICROGRAPH].map(names)
    particles = replace(particles, rows=particles.rows.assign(**{MICROGRAPH: micrographs}), path=star)
    written = write_particles(particles, outputs.stage(star), files)
    for file in files.values():
        (journal.folder / file.name).replace(outputs.stage(file))
    note_reader(star, files.values())
    return replace(particles, optics=written.optics, rows=written.rows, path=star.absolute())


def _notes(left_out: list[str], outside: int, on_edge: int, hot_pixels: int) -> list[str]:
    notes = []
    if left_out:
        names = some_of(Path(name).name for name in left_out)
        notes.append(f"Left out {counted(len(left_out), 'image')} by their CTF: {names}.")
    if outside:
        notes.append(f"Dropped {counted(outside, 'pick')} lying outside the image.")
    if on_edge:
        notes.append(f"Left out {counted(on_edge, 'particle')} that the edge of the image cuts.")
    if hot_pixels:
        notes.append(f"Replaced {counted(hot_pixels, 'hot pixel')} in the micrographs before cutting.")
    return notes
