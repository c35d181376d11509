"""The one runner of per-image work: streaming, bad images, progress, cancelling, resuming and clusters."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from picksort.core.errors import BadImageError, NoUsableImageError, PicksortError
from picksort.core.names import some_of
from picksort.core.notes import Skipped, job_notes
from picksort.core.progress import Progress, silent
from picksort.core.reference import Ref
from picksort.execution.pool import Pool, ThreadPool, remote_pool
from picksort.execution.tasks import Done, Work, next_size
from picksort.io.image_set import ImageSet
from picksort.io.images import Image
from picksort.io.journal import Journal

Result = TypeVar("Result")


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

    def run(
        self,
        work: Callable[[Ref, Image], Result],
        stage: str,
        refs: Sequence[Ref] | None = None,
        *,
        together: Callable[[list[Result]], list[Result]] = list,
        bulk: bool = False,
        journal: Journal | None = None,
    ) -> Iterator[tuple[Ref, Result]]:
        """Yield ``(ref, work(ref, image))`` in order, for ``refs`` or else for all the images.

        An image whose reading or work raises ``BadImageError`` is skipped; if every image is, that is an error.

        Parameters
        ----------
        work
            Runs on other threads.
        together
            Finishes several images' results at once, as a GPU prefers. How they are grouped must not matter.
        bulk
            Run on the cluster, if there is one. The functions and their results must then pickle.
        journal
            Keeps each result, and gives back those of an earlier run whose files are unchanged. Its settings
            must cover the functions.
        """
        refs, whole = self.images.refs if refs is None else refs, Work(self.images, work, together)
        self.progress(stage, 0, len(refs))
        remote = remote_pool.get() if bulk else None
        failures: list[Skipped] = []
        known = set(self.skipped)
        with closing(remote(whole) if remote else ThreadPool(whole, len(refs))) as pool:
            for done, (ref, result) in enumerate(zip(refs, self._results(refs, pool, journal), strict=True)):
                if isinstance(result, BadImageError):
                    failures.append(Skipped(ref, str(result)))
                    if failures[-1] not in known:
                        self.skipped.append(failures[-1])
                elif isinstance(result, PicksortError):
                    raise result
                else:
                    yield ref, result
                self.progress(stage, done + 1, len(refs))
        if refs and len(failures) == len(refs):
            raise NoUsableImageError(f"No image could be used. {_by_reason(failures)}.", failures)

    def notes(self, *sentences: Iterable[str]) -> list[str]:
        """The finished job's notes: how its images were read, the job's own ``sentences``, and what was skipped."""
        return job_notes(self.images.notes(), *sentences, skipped=self.skipped)

    def first_pixel_size(self, refs: Sequence[Ref] | None = None) -> float | None:
        """The pixel size of the first image that can be read."""
        return next(self.run(lambda _, image: image.pixel_size, "Reading", refs))[1]

    def _results(self, refs: Sequence[Ref], pool: Pool, journal: Journal | None) -> Iterator[Any]:
        """Each image's result or error. Tasks shrink towards the end, so that all the workers finish together."""
        running: deque[Callable[[], Done]] = deque()
        started, size = 0, 1
        while running or started < len(refs):
            while started < len(refs) and len(running) < (room := pool.room()):
                some = refs[started : started + min(size, 1 + (len(refs) - started) // room)]
                running.append(pool.submit(some) if journal is None else self._kept(some, pool, journal))
                started += len(some)
            done = running.popleft()()
            size = next_size(done, pool.task_seconds)
            yield from done.results

    def _kept(self, refs: Sequence[Ref], pool: Pool, journal: Journal) -> Callable[[], Done]:
        """Start a task for those images that the journal lacks."""
        names = {ref: self.images.identity(ref) for ref in refs if ref.image not in self.images.arrays}
        results = {ref: own for ref, name in names.items() if (own := journal.load(name)) is not None}
        self.resumed += len(results)
        new = [ref for ref in refs if ref not in results]
        task = pool.submit(new) if new else lambda: Done([])

        def wait() -> Done:
            done = task()
            for ref, result in zip(new, done.results, strict=True):
                results[ref] = result
                if ref in names and not isinstance(result, PicksortError):
                    journal.save(names[ref], result)
            return replace(done, results=[results[ref] for ref in refs])

        return wait
