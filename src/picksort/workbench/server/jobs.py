"""Background jobs: one at a time of each kind, with progress, stopping, and errors kept for the page."""

import itertools
import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from picksort.core.errors import CancelledError, PicksortError
from picksort.core.memory import is_out_of_memory
from picksort.core.progress import Progress
from picksort.workbench.wording import with_fields

JobKind = Literal["pick", "sort", "search", "clean", "refine", "screen", "export"]
Work = Callable[[Progress], object]

_SAVED_AS_IT_GOES = "Picking"
"""A job in this stage loses nothing by giving way to another."""

_log = logging.getLogger(__name__)
_numbers = itertools.count(1)


def in_plain_words(error: Exception) -> str:
    """What to tell the user about a failure. An unexpected one is logged with its traceback."""
    if isinstance(error, PicksortError):
        return with_fields(str(error))
    if isinstance(error, OSError):
        return f"A file could not be read or written: {error}. Your earlier work is safe."
    if is_out_of_memory(error):
        return "There is not enough memory for that. Your earlier work is safe."
    _log.error("Unexpected failure", exc_info=error)
    return (
        f"picksort failed unexpectedly ({type(error).__name__}); the terminal has details. Your work is safe."
    )


@dataclass
class Job:
    """One piece of work, on a thread of its own."""

    title: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What it was asked to do, by the names of the page's fields."""
    is_automatic: bool = False
    """Whether it started unasked. Such a job starts again by itself, so it gives way to any other."""
    id: int = field(default_factory=lambda: next(_numbers))
    status: Literal["running", "done", "stopped", "failed"] = "running"
    error: str = ""
    result: object = None
    is_dismissed: bool = False
    stop: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    now: tuple[str, int, int] = ("Starting", 0, 0)
    _since: tuple[float, int] = (0.0, 0)

    def run(self, work: Work, before: "Job | None") -> None:
        """Do the work, once the job before it has ended."""
        try:
            if before:
                before.ended.wait()
            self._progress(*self.now)
            self.result = work(self._progress)
            self.status = "done"
        except CancelledError:
            self.status = "stopped"
        except Exception as error:  # noqa: BLE001 - whatever it is, the page must hear of it.
            self.error, self.status = in_plain_words(error), "failed"
        finally:
            self.ended.set()

    def figures(self) -> dict[str, Any]:
        """How far it is, with the seconds left in its stage once that can be judged."""
        (stage, done, total), (began, first) = self.now, self._since
        spent = time.monotonic() - began
        left = spent * (total - done) / (done - first) if done > first and spent > 2 else None
        names = "id", "title", "settings", "is_automatic", "status", "error", "result"
        about = {name: getattr(self, name) for name in names}
        return about | {
            "stage": stage,
            "done": done,
            "total": total,
            "left": left,
            "stopping": self.stop.is_set(),
        }

    def gives_way(self) -> bool:
        """Whether another job of its kind may take its place without a word."""
        is_over = self.status != "running" or self.stop.is_set()
        return is_over or self.is_automatic or self.now[0] == _SAVED_AS_IT_GOES

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self.stop.is_set():
            raise CancelledError
        if stage != self.now[0]:
            self._since = time.monotonic(), done
        self.now = stage, int(done), int(total)


class Jobs:
    """The latest job of each kind."""

    def __init__(self) -> None:
        self.latest: dict[JobKind, Job] = {}
        self._asked: dict[JobKind, Job] = {}
        self._lock = threading.RLock()

    def start(self, kind: JobKind, title: str, work: Work, settings: Mapping[str, Any] | None = None) -> None:
        """Start a job. What ``work`` returns must be JSON.

        A running job of that kind goes on, unless it loses nothing by stopping. If it is not the very job that
        is asked for, the new one is refused.
        """
        with self._lock:
            job, before = Job(title, settings or {}), self.latest.get(kind)
            if before is None or before.gives_way():
                self._asked = self._asked | {kind: job}
                self._begin(kind, job, work)
            elif (before.title, before.settings) != (job.title, job.settings):
                raise PicksortError(f"“{before.title}” is still running. Wait for it, or stop it first.")

    def start_if_idle(self, kind: JobKind, title: str, work: Work, is_needed: Callable[[], object]) -> None:
        """Start a job unasked, if none of its kind runs and there is need of it."""
        with self._lock:
            if (kind not in self.latest or self.latest[kind].ended.is_set()) and is_needed():
                self._begin(kind, Job(title, is_automatic=True), work)

    def failures(self) -> dict[JobKind, Job]:
        """The failed jobs that the user has neither dismissed nor started again."""
        jobs = (*self.latest.items(), *self._asked.items())
        return {kind: job for kind, job in jobs if job.status == "failed" and not job.is_dismissed}

    def dismiss(self, kind: JobKind) -> None:
        """Stop showing a failure."""
        if job := self.failures().get(kind):
            job.is_dismissed = True

    def if_alone(self, kind: JobKind, action: Callable[[], object]) -> None:
        """From within a job: do something if no job of another kind runs, and let none start meanwhile."""
        with self._lock:
            if all(job.ended.is_set() for own, job in self.latest.items() if own != kind):
                action()

    def stop(self, kind: JobKind) -> None:
        """Ask the job of a kind to stop at its next report of progress."""
        if job := self.latest.get(kind):
            job.stop.set()

    def wait_for(self, kind: JobKind, progress: Progress) -> None:
        """From within another job: wait until no job of a kind runs, passing its progress on."""
        while (job := self.latest.get(kind)) and not job.ended.wait(0.1):
            progress(*job.now)

    def close(self) -> None:
        """Stop all jobs, and wait for them."""
        for kind in self.latest:
            self.stop(kind)
        for job in self.latest.values():
            job.ended.wait()

    def _begin(self, kind: JobKind, job: Job, work: Work) -> None:
        self.stop(kind)
        before = self.latest.get(kind)
        self.latest = self.latest | {kind: job}
        threading.Thread(target=job.run, args=(work, before), name=f"picksort-{kind}", daemon=True).start()
