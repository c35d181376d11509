"""The one runner of per-image work: streaming, bad images, progress, cancelling, resuming and clusters."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, TypeVar

from picksort.core.errors import BadImageError, NoUsableImageError
from picksort.core.names import some_of
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref
from picksort.formats.images import Image
from picksort.formats.journal import Journal
from picksort.workflows.images import ImageSet
from picksort.workflows.lanes import Lanes, Outcome, ThreadLanes, remote_lanes

Result = TypeVar("Result")


@dataclass(frozen=True)
class Skipped:
    """An image that was left out, and why."""

    ref: Ref
    reason: str

    def __str__(self) -> str:
        return f"{self.ref}: {self.reason}"


def _by_reason(skipped: list[Skipped]) -> str:
    refs = defaultdict(list)
    for item in skipped:
        refs[item.reason].append(item.ref)
    return some_of(f"{some_of(own, 1)}: {reason}" for reason, own in refs.items())


@dataclass
class Runner:
    """Applies a function to images, several at a time, so that reading overlaps with computing.

    Only a few images are in memory at once. One runner serves all the passes of a job, and collects their
    ``skipped`` images.
    """

    images: ImageSet
    progress: Progress = silent
    skipped: list[Skipped] = field(default_factory=list)
    resumed: int = 0
    """How many results came from a journal."""

    def map(
        self,
        work: Callable[[Ref, Image], Result],
        stage: str,
        refs: Sequence[Ref] | None = None,
        *,
        bulk: bool = False,
        journal: Journal | None = None,
    ) -> Iterator[tuple[Ref, Result]]:
        """Yield ``(ref, work(ref, image))`` in order, for ``refs`` or else for all the images.

        ``work`` runs on other threads. A ``bulk`` pass runs on the cluster, if there is one, so its ``work``
        and results must pickle. A ``journal``, whose settings must cover ``work``, keeps each result, and gives
        back those of an earlier run whose files are unchanged. An image whose reading or work raises
        ``BadImageError`` is skipped; if every image is, that is an error.
        """
        refs = self.images.refs if refs is None else refs
        self.progress(stage, 0, len(refs))
        remote = remote_lanes.get() if bulk else None
        running: deque[Outcome] = deque()
        failures: list[Skipped] = []
        known = set(self.skipped)
        with closing(
            remote(self.images, work) if remote else ThreadLanes(self.images, work, len(refs))
        ) as lanes:
            for done, ref in enumerate(refs):
                ahead = refs[done + len(running) : done + lanes.room()]
                running.extend(self._start(coming, lanes, journal) for coming in ahead)
                try:
                    result = running.popleft()()
                except BadImageError as error:
                    failures.append(Skipped(ref, str(error)))
                    if failures[-1] not in known:
                        self.skipped.append(failures[-1])
                else:
                    yield ref, result
                self.progress(stage, done + 1, len(refs))
        if refs and len(failures) == len(refs):
            raise NoUsableImageError(f"No image could be used. {_by_reason(failures)}.")

    def _start(self, ref: Ref, lanes: Lanes, journal: Journal | None) -> Outcome:
        if journal is None or ref.image in self.images.arrays:
            return lanes.submit(ref)
        name = self.images.identity(ref)
        if (earlier := journal.load(name)) is not None:
            self.resumed += 1
            return lambda: earlier
        outcome = lanes.submit(ref)

        def keep() -> Any:
            journal.save(name, result := outcome())
            return result

        return keep
