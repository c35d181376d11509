"""``pick --watch``: following a folder while a microscope fills it."""

import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

from picksort.core.errors import CancelledError, NoUsableImageError, PicksortError
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref
from picksort.io.image_set import Images, ImageSet, open_images
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.picking.applying import Harvest, PickImage
from picksort.picking.examples import Examples
from picksort.picking.methods.model import PickingModel
from picksort.picking.obtaining import obtain_model
from picksort.picking.options import PickOptions
from picksort.picking.pick import PREVIEWS, model_journal, open_job, picks_journal
from picksort.picking.results import PickFiles, PickResult

_BATCH = 200
_WRITING_SHARE = 0.1
"""Rewriting a growing output may take this share of the time."""


@dataclass(frozen=True)
class Watch:
    """How to follow a folder."""

    settle: float = 2.0
    """A file counts as complete once it has not changed for this many seconds, and can be read."""
    idle: float | None = None
    """End after this many seconds without a new image. None goes on until Ctrl-C, or until ``progress`` cancels."""


@dataclass
class _Arrivals:
    """Tells which images have stopped changing since they were last taken."""

    images: ImageSet
    settle: float
    changed_at: float = field(default_factory=time.monotonic)
    _seen: dict[Ref, tuple[object, float]] = field(default_factory=dict)
    _taken: dict[Ref, object] = field(default_factory=dict)

    def look(self) -> list[Ref]:
        self.images, now, ready = self.images.relisted(), time.monotonic(), []
        for ref in self.images.refs:
            identity = self.images.identity(ref)
            if ref not in self._seen or self._seen[ref][0] != identity:
                self._seen[ref], self.changed_at = (identity, now), now
            if self._taken.get(ref) != identity and now - self._seen[ref][1] >= self.settle:
                ready.append(ref)
        return ready

    def take(self, refs: list[Ref]) -> None:
        self._taken |= {ref: self._seen[ref][0] for ref in refs}


@dataclass
class _Follower:
    """The model and the picks so far."""

    examples: Examples | None
    saved: PathLike | PickingModel | None
    options: PickOptions
    files: PickFiles
    progress: Progress
    result: PickResult | None = None
    unwritten: bool = False
    write_after: float = 0.0

    def pick(self, images: ImageSet, refs: list[Ref]) -> None:
        """Pick new or changed images. One that cannot be read is tried again when it next changes."""
        runner, table = open_job(
            replace(images, refs=refs),
            self.examples if self.result is None else None,
            self.saved,
            self.options,
            self.progress,
        )
        try:
            if self.result is None:
                obtained = obtain_model(
                    runner, table, self.saved, self.options, model_journal(table, self.options)
                )
                self.result = PickResult(
                    Harvest(obtained.model.threshold, self.options.keep_all), obtained, []
                )
            harvest = self.result.harvest
            shown = tuple(refs[: max(0, PREVIEWS - len(harvest.panels))])
            work = PickImage(self.result.model, self.options.diameter, shown, self.options.device)
            for ref, own in runner.map(work, "Picking", bulk=True, journal=picks_journal(work, self.options)):
                harvest.add(ref, own)
                self.unwritten = True
        except NoUsableImageError:
            if self.result is None and table is not None:
                raise
        if self.result is not None:
            for item in runner.skipped:  # Any picks are those of the file that it has replaced.
                self.unwritten |= self.result.harvest.drop(item.ref)
            tried = set(refs)
            skipped = [item for item in self.result.skipped if item.ref not in tried] + runner.skipped
            self.result = replace(self.result, skipped=skipped, resumed=self.result.resumed + runner.resumed)

    def write(self, last: bool = False) -> None:
        """Replace the outputs, whole."""
        began = time.monotonic()
        if self.result is not None and self.unwritten and (last or began >= self.write_after):
            self.result = replace(self.result)  # Without its cached table.
            with Outputs(self.files.overwrite) as outputs:
                self.files.write(self.result, outputs)
            self.unwritten, self.write_after = False, began + (time.monotonic() - began) / _WRITING_SHARE


def watch_picking(
    images: Images,
    examples: Examples | None,
    model: PathLike | PickingModel | None,
    options: PickOptions,
    files: PickFiles,
    watch: Watch,
    progress: Progress = silent,
) -> PickResult:
    """Pick images as they arrive. The outputs are valid at every moment, and a restart goes on from them."""
    if files.maps is not None:
        raise PicksortError("--maps does not go with --watch.")
    arrivals = _Arrivals(open_images(images, options.pixel_size, may_be_empty=True), watch.settle)
    follower = _Follower(examples, model, options, files, progress)
    files.check(arrivals.images.names, Outputs(files.overwrite))
    with suppress(KeyboardInterrupt, CancelledError):
        while True:
            ready = arrivals.look()[:_BATCH]
            if ready:
                follower.pick(arrivals.images, ready)
                arrivals.take(ready)
            elif (
                watch.idle is not None and time.monotonic() - arrivals.changed_at > watch.idle + watch.settle
            ):
                break
            follower.write()
            if not ready:
                done = len(follower.result.images) if follower.result else 0
                progress("Waiting for images", done, done)
                time.sleep(min(1.0, watch.settle / 2))
    follower.write(last=True)
    if follower.result is None:
        raise PicksortError("No usable image arrived.")
    return follower.result
