"""``screen``: fit CTFs, pick, extract, classify, keep and refine, and say what the grid is worth."""

import warnings
from dataclasses import replace
from pathlib import Path

from picksort.core.errors import CancelledError, NoUsableImageError, PicksortError
from picksort.core.names import some_of
from picksort.core.notes import SkippedWarning, job_notes
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref
from picksort.core.sizes import Size, to_pixels
from picksort.execution.runner import Runner
from picksort.execution.watch import follow
from picksort.imaging.device import choose_device
from picksort.io.image_set import Images, ImageSet, open_images
from picksort.io.inputs import PathLike
from picksort.particles.ctf import listed_optics
from picksort.particles.ctf_lookup import Microscope
from picksort.picking.examples import Examples, read_examples
from picksort.picking.methods.model import PickingModel
from picksort.picking.models import load_picker
from picksort.pipelines.screen.collection import Collection
from picksort.pipelines.screen.files import Writer, check_files
from picksort.pipelines.screen.limits import Limits
from picksort.pipelines.screen.records import SavedWork
from picksort.pipelines.screen.result import ScreenResult
from picksort.pipelines.screen.settings import ScreenSettings
from picksort.volumes.methods.symmetry import Symmetry


def screen(
    images: Images,
    out: PathLike,
    *,
    examples: Examples | None = None,
    model: PathLike | PickingModel | None = None,
    diameter: Size | None = None,
    voltage_kv: float | None = None,
    cs_mm: float | None = None,
    amplitude_contrast: float | None = None,
    phase_plate: bool = False,
    symmetry: str = "C1",
    max_fit_resolution: float | None = None,
    max_astigmatism: float | None = None,
    max_ice: float | None = None,
    max_masked: float | None = None,
    min_kept: int | None = None,
    watch: bool = False,
    idle: float | None = None,
    pixel_size: float | None = None,
    overwrite: bool = False,
    device: str = "auto",
    seed: int = 0,
    progress: Progress = silent,
) -> ScreenResult:
    """Go from micrographs to clean particles, classes, a map and a verdict. A rerun does only what is left.

    Parameters
    ----------
    images
        Motion-corrected micrographs of one pixel size. A RELION list also gives the optics.
    out
        The folder for ``report.html``, ``micrographs.csv``, ``picks.star``, the kept ``particles.star``,
        ``picker.safetensors``, ``classes/`` and ``map/``.
    examples, model, diameter
        As for ``pick``. With neither examples nor a model, the particles are searched for, and the picker is
        trained again on the good classes.
    voltage_kv, cs_mm, amplitude_contrast, phase_plate
        As for ``ctf``. With no optics, no CTF is fitted.
    symmetry
        Of the map: Cn, Dn, T, O, I or I1.
    max_fit_resolution, max_astigmatism
        A micrograph is not used beyond these, in Å. By default all limits come from the spread of the data.
    max_ice, max_masked, min_kept
        Nor beyond this strength of the ring of crystalline ice, where 1 is none; this share masked; or below this
        number of good particles.
    watch, idle
        Go on as micrographs arrive, until Ctrl-C or until none has come for ``idle`` seconds. The files are
        valid at every moment.
    pixel_size
        In Å, in place of the files' own.
    overwrite
        Replace files that picksort did not write, or that were changed.

    Returns
    -------
    ScreenResult
        The ``verdict``, the table of ``micrographs``, the ``classes``, the figures of the ``map``, and the kept
        ``particles``.

    Examples
    --------
    >>> import picksort
    >>> pixels = picksort.simulate_micrograph(picksort.Scene(size=(200, 280), diameter=20, snr=1.0)).pixels
    >>> model = picksort.pick(pixels, diameter=20, method="blob").model
    >>> result = picksort.screen(pixels, "grid1", model=model, pixel_size=5)
    >>> result.verdict[1], result.report.name
    ('There are too few particles for 2D classes.', 'report.html')
    """
    if examples is not None and model is not None:
        raise PicksortError("Give `examples` or `model`, not both.")
    if idle is not None and not watch:
        raise PicksortError("`idle` ends a watch. Add `watch=True`.")
    limits = Limits(max_fit_resolution, max_astigmatism, max_ice, max_masked, min_kept)
    limits.check()
    choose_device(device)
    if diameter is not None:
        to_pixels(diameter, 1.0)  # A slip is refused now, and not after the first CTF fits.
    found, folder = open_images(images, pixel_size and float(pixel_size), may_be_empty=watch), Path(out)
    settings = ScreenSettings(
        examples=examples if watch else read_examples(examples, found),
        model=model if model is None or isinstance(model, PickingModel) else load_picker(model, device),
        diameter=diameter,
        microscope=_microscope(Microscope(voltage_kv, cs_mm, amplitude_contrast), found),
        phase_plate=phase_plate,
        symmetry=Symmetry.named(symmetry).name,
        limits=limits,
        overwrite=overwrite,
        device=device,
        seed=seed,
    )
    if settings.microscope is None and (phase_plate or (settings.model and settings.model.phase_flipped)):
        cause = "A phase plate" if phase_plate else "This model was trained on phase-flipped images, so it"
        raise PicksortError(f"{cause} needs CTFs. Give `voltage_kv` and `cs_mm`.")
    check_files(folder, overwrite)

    collection = Collection(Runner(found, progress), SavedWork(folder), settings)
    with warnings.catch_warnings(action="ignore", category=SkippedWarning):  # One for each, below, is enough.
        result = _run(collection, watch, idle)
    return replace(result, notes=job_notes(result.notes, skipped=result.skipped))


def _microscope(given: Microscope, images: ImageSet) -> Microscope | None:
    """None if neither the user nor a list gives any optics. Some without the rest are refused."""
    listed = listed_optics(images.inputs, images.names or [""])
    if given == Microscope() and listed.isna().all(axis=None):
        return None
    given.complete(listed)
    # 300 and 300.0 must give one key, for a rerun to know the earlier work.
    return Microscope(*(None if value is None else float(value) for value in vars(given).values()))


def _run(collection: Collection, watch: bool, idle: float | None) -> ScreenResult:
    runner, writer = collection.runner, Writer(collection)

    def write_live() -> None:
        writer.write("running")

    def take_arrivals(refs: list[Ref]) -> None:
        collection.add(refs, write_live)
        collection.renew_map()

    collection.restore()
    try:
        if not watch:
            collection.add(runner.images.refs, write_live)
        is_complete = not watch or follow(runner, take_arrivals, collection.forget, write_live, idle)
        if is_complete:
            _check_any_usable(collection)
            collection.catch_up(last=True)
            collection.renew_map(last=True)
            writer.write("done")
    except (KeyboardInterrupt, PicksortError):
        writer.mark_stopped()
        raise
    if writer.result is None:
        raise CancelledError("The watch ended before any micrograph was done.")
    if is_complete:
        writer.remove_old_stacks()
    else:
        writer.mark_stopped()
    return writer.result


def _check_any_usable(collection: Collection) -> None:
    micrographs = collection.micrographs.values()
    if all(own.fault for own in micrographs):
        faults = some_of(f"{own.ref}: {own.fault}" for own in micrographs)
        raise NoUsableImageError(f"No image could be used. {faults}." if faults else "No image arrived.")
