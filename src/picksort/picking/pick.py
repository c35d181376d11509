"""``pick``: get a model, apply it to each image, and write the picks. A watched folder takes the same steps."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from picksort.core.errors import NoUsableImageError, PicksortError
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref
from picksort.core.sizes import Size
from picksort.execution.runner import Runner
from picksort.execution.watch import follow
from picksort.io.ctf_tables import CtfSource
from picksort.io.image_set import Images, open_images
from picksort.io.inputs import PathLike
from picksort.io.journal import Journal
from picksort.io.outputs import Outputs
from picksort.io.picks import Picks, picks_files, write_picks
from picksort.io.tables import write_table
from picksort.picking.apply import ImagePicks, PhaseFlipped, PickImage, picks_table
from picksort.picking.examples import Examples, read_examples
from picksort.picking.maps import check_maps, write_maps
from picksort.picking.methods.model import PickingModel
from picksort.picking.methods.picker import Contrast
from picksort.picking.models import write_picker
from picksort.picking.result import PREVIEWS, PickResult, counts_table, preview
from picksort.picking.train import Settings, Trained, train
from picksort.plotting.style import save_figure

_IMAGES_WRITTEN_AT_ONCE = 50


def pick(
    images: Images,
    examples: Examples | None = None,
    *,
    model: PathLike | PickingModel | None = None,
    diameter: Size | None = None,
    method: str | None = None,
    contrast: Contrast | None = None,
    threshold: float | None = None,
    keep_all: bool = False,
    margin: float | None = None,
    spacing: float | None = None,
    mask: bool = True,
    ctf: CtfSource | None = None,
    rounds: int = 1,
    tune: Picks | None = None,
    watch: bool = False,
    idle: float | None = None,
    out: PathLike | None = None,
    format: str | None = None,
    save_model: PathLike | None = None,
    maps: PathLike | None = None,
    overwrite: bool = False,
    pixel_size: float | None = None,
    device: str = "auto",
    seed: int = 0,
    progress: Progress = silent,
) -> PickResult:
    """Find the objects in images, after learning from a few examples.

    Parameters
    ----------
    images
        Files, folders or globs; an array, a list of arrays or a mapping of names to arrays; or what
        ``open_images`` gives.
    examples
        A file or table with ``image``, ``x``, ``y`` and perhaps ``label``, where ``junk`` marks a
        counter-example. For one image, an ``(n, 2)`` array of ``(x, y)`` will do.
    model
        A saved model or its file, in place of examples. With neither, the objects are searched for.
    diameter
        The objects' width in pixels, or in Å as ``"180A"``. By default it is the model's, or is estimated.
        Pixels are those of the first training image: the diameter follows each image's recorded pixel size.
    method
        ``"net"``, which is the default, ``"texton"``, ``"correlation"`` or ``"blob"``.
    contrast
        Whether the objects are ``"dark"`` or ``"bright"``. Inferred if not given.
    threshold, keep_all
        The least score to keep, from 0 to 1, in place of 0.5 or the model's; or keep the weak picks too.
    margin, spacing
        In diameters: how near the edge scores fade, and the least distance between picks. Inferred if not given.
    mask
        Whether to stay off carbon, ice crystals and other ground that is unlike the examples'.
    ctf
        A CTF table, by which the images are phase-flipped first.
    rounds
        How often to train. Each further round learns from the good 2D classes of the last one's picks.
    tune
        Every particle of a few images, on which the method ``"texton"`` chooses its windows.
    watch, idle
        Go on picking images as they arrive, until Ctrl-C or until none has come for ``idle`` seconds. The
        files are valid at every moment.
    out, format
        Where to write the picks, in the ``format`` named or else that of the extension. The counts for each
        image and a preview go beside them.
    save_model, maps
        A file for the model, and a folder for each image's confidence map and mask.
    overwrite
        Replace files that picksort did not write, or that were changed.
    pixel_size
        In Å, in place of the files' own.
    device, seed, progress
        ``"auto"``, ``"cpu"`` or ``"cuda"``; the seed of all random choices; and a function that is called as
        ``progress(stage, done, total)``.

    Returns
    -------
    PickResult
        A DataFrame of ``image``, ``x``, ``y``, ``score``, ``diameter`` and ``contrast``, which also has the
        ``model``, the ``counts`` for each image and the ``notes``.

    Examples
    --------
    >>> import picksort
    >>> micrograph = picksort.simulate_micrograph(picksort.Scene(size=(200, 280), diameter=20, snr=1.0))
    >>> picks = picksort.pick(micrograph.pixels, micrograph.centres_xy[:10], diameter=20, method="blob")
    >>> list(picks.columns), picks.model.contrast
    (['image', 'x', 'y', 'score', 'diameter', 'contrast'], 'dark')
    """
    if examples is not None and model is not None:
        raise PicksortError("Give `examples` or `model`, not both.")
    if keep_all and threshold is not None:
        raise PicksortError("Give `threshold` or `keep_all=True`, not both.")
    if watch and maps is not None:
        raise PicksortError("`maps` does not go with `watch=True`.")
    if idle is not None and not watch:
        raise PicksortError("`idle` ends a watch. Add `watch=True`.")
    settings = Settings(
        diameter=diameter,
        method=method,
        contrast=contrast,
        threshold=threshold,
        margin=margin,
        spacing=spacing,
        mask=mask,
        rounds=rounds,
        tune=tune,
        device=device,
        seed=seed,
    )
    runner = Runner(open_images(images, pixel_size, may_be_empty=watch), progress)
    job = _PickJob(runner, examples, model, settings, ctf, keep_all)

    before = Outputs(overwrite)
    before.check(save_model)
    if out is not None:
        before.check(picture_file(out), counts_file(out), *picks_files(out, runner.images.names, format))
    if maps is not None:
        check_maps(maps, runner.images.refs, before)

    def write() -> None:
        with Outputs(overwrite) as outputs:
            job.write(outputs, out, format, save_model, maps)

    if watch:
        follow(runner, job.pick_arrivals, job.forget, write, idle)
    else:
        with job.journals:  # They are cleared if all goes well. A watch leaves them, for a restart.
            job.pick(runner.images.refs)
            write()
    if job.trained is None:
        raise PicksortError("No usable image arrived.")
    return PickResult.of(job.found, job.trained, runner)


def picture_file(out: PathLike, what: str = "preview") -> Path:
    """Where a picture goes that belongs to a file of picks."""
    return Path(out).with_name(f"{Path(out).stem}_{what}.png")


def counts_file(out: PathLike) -> Path:
    """Where the counts for each image go that belong to a file of picks."""
    return picture_file(out, "counts").with_suffix(".csv")


@dataclass
class _PickJob:
    """The model and the picks so far."""

    runner: Runner
    examples: Examples | None
    saved: PathLike | PickingModel | None
    settings: Settings
    ctf: CtfSource | None
    keep_all: bool
    trained: Trained | None = None
    found: dict[Ref, ImagePicks] = field(default_factory=dict)
    journals: ExitStack = field(default_factory=ExitStack)

    def pick(self, refs: list[Ref]) -> None:
        """Pick some of the runner's images, after training if these are the first."""
        runner, settings = self.runner, self.settings
        examples = None if self.trained else read_examples(self.examples, runner.images)
        if self.ctf is not None:
            others = [] if examples is None else examples["image"].unique()
            runner.images = PhaseFlipped.of(runner.images, self.ctf, others)
        if self.trained is None:
            lesson = "picker", None if examples is None else examples.to_csv(), settings
            journal = self.journals.enter_context(Journal(lesson))
            self.trained = train(runner, examples, settings, self.saved, journal)

        model = self.trained.model
        wanted = PREVIEWS - sum(own.sample is not None for own in self.found.values())
        shown = tuple(refs[int(place)] for place in np.linspace(0, len(refs) - 1, max(wanted, 0)))
        work = PickImage(model, settings.diameter, shown, settings.device)
        journal = self.journals.enter_context(work.journal())
        for ref, own in runner.run(work, "Picking", refs, bulk=True, journal=journal):
            self.found[ref] = own.above(0 if self.keep_all else model.threshold)

    def pick_arrivals(self, refs: list[Ref]) -> None:
        """Pick new or changed images, none of which need be usable. A changed one loses its earlier picks."""
        try:
            self.pick(refs)
        except NoUsableImageError:
            if self.trained is None and self.examples is not None:
                raise
        for item in self.runner.skipped:
            self.forget(item.ref)

    def forget(self, ref: Ref) -> None:
        """Drop an image's picks, if it has any."""
        self.found.pop(ref, None)

    def write(
        self,
        outputs: Outputs,
        out: PathLike | None,
        format: str | None,
        save_model: PathLike | None,
        maps: PathLike | None,
    ) -> None:
        """Stage the files that were asked for, once there is a model."""
        if self.trained is None:
            return
        model, refs = self.trained.model, list(self.found)
        if save_model is not None:
            write_picker(model, outputs.stage(save_model))
        if out is not None:
            tables = (
                picks_table(
                    {ref: self.found[ref] for ref in refs[start : start + _IMAGES_WRITTEN_AT_ONCE]},
                    model.contrast,
                )
                for start in range(0, max(len(refs), 1), _IMAGES_WRITTEN_AT_ONCE)
            )
            # The set's own names know how the user's list spells them.
            spelt = {name: name for name in self.runner.images.names}
            names = [spelt.get(ref.image, ref.image) for ref in refs]
            write_picks(tables, out, outputs, names, format=format, box=model.diameter)
            save_figure(preview(self.found, self.trained)(), outputs.stage(picture_file(out)))
            counts = counts_table(self.found, model.threshold, self.runner.skipped)
            write_table(counts, outputs.stage(counts_file(out)))
            if self.trained.tuning:
                self.trained.tuning.draw(outputs.stage(picture_file(out, "tuning")))
        if maps is not None:
            write_maps(self.runner, model, self.settings.diameter, refs, maps, outputs)
