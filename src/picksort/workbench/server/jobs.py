"""Background jobs: one at a time of each kind, with progress, stopping, and errors kept for the page."""

import itertools
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from picksort.core.errors import CancelledError, PicksortError
from picksort.core.progress import Progress

JobKind = Literal["pick", "sort", "search", "clean", "refine", "export"]
Work = Callable[[Progress], object]

_log = logging.getLogger(__name__)
_numbers = itertools.count(1)


def in_plain_words(error: Exception) -> str:
    """What to tell the user about a failure. An unexpected one is logged with its traceback."""
    if isinstance(error, PicksortError):
        return str(error)
    if isinstance(error, OSError):
        return f"A file could not be read or written: {error}. Your earlier work is safe."
    if isinstance(error, MemoryError):
        return "There is not enough memory for that. Your earlier work is safe."
    _log.error("Unexpected failure", exc_info=error)
    return (
        f"picksort failed unexpectedly ({type(error).__name__}); the terminal has details. Your work is safe."
    )


@dataclass
class Job:
    """One piece of work, on a thread of its own."""

    title: str
    id: int = field(default_factory=lambda: next(_numbers))
    status: Literal["running", "done", "stopped", "failed"] = "running"
    error: str = ""
    result: object = None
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
        about = {name: getattr(self, name) for name in ("id", "title", "status", "error", "result")}
        return about | {
            "stage": stage,
            "done": done,
            "total": total,
            "left": left,
            "stopping": self.stop.is_set(),
        }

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
        self._lock = threading.RLock()

    def start(self, kind: JobKind, title: str, work: Work) -> None:
        """Start a job, and stop the one that it replaces. What ``work`` returns must be JSON."""
        with self._lock:
            self.stop(kind)
            job, before = Job(title), self.latest.get(kind)
            self.latest = {**self.latest, kind: job}
            threading.Thread(
                target=job.run, args=(work, before), name=f"picksort-{kind}", daemon=True
            ).start()

    def start_if_idle(self, kind: JobKind, title: str, work: Work, is_needed: Callable[[], object]) -> None:
        """Start a job if none of its kind runs and there is need of it."""
        with self._lock:
            if (kind not in self.latest or self.latest[kind].ended.is_set()) and is_needed():
                self.start(kind, title, work)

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
