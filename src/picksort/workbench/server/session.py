"""What all requests share: the open workbench, its jobs, and the watch on its folder."""

import json
import logging
import threading
import time
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from pydantic import BaseModel, ConfigDict

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress
from picksort.workbench.project import Workbench
from picksort.workbench.server.jobs import JobKind, Jobs, Work

WATCH_SECONDS = 1.5
_READING_SECONDS = 1.0
"""How long images are read for their digests at a stretch: between looks at the folder, and after a job."""
_BUSY_REST, _QUIET_REST = 5, 200
"""Seconds of rest for each second spent listing the folder, when it seems to be changing and when not."""

_log = logging.getLogger(__name__)


class Body(BaseModel):
    """The base of what the page sends."""

    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")


class Question(PicksortError):
    """An action that waits for the user's word. The page asks, and sends it again with ``confirmed``."""

    def __init__(self, text: str, button: str) -> None:
        super().__init__(text)
        self.button = button


def ask_first(confirmed: bool, text: str, button: str) -> None:
    """Before an action that merges or erases more than is in view: say what it will do, unless that was said."""
    if not confirmed:
        raise Question(text, button)


def reply(data: object) -> Response:
    """Plain values as JSON, without the framework's slow walk through every one of them."""
    return Response(json.dumps(data, separators=(",", ":"), allow_nan=False), media_type="application/json")


def picture(data: bytes, kind: str = "jpeg") -> Response:
    """A picture that the browser may keep, as the page changes the address whenever the content changes."""
    return Response(data, media_type=f"image/{kind}", headers={"Cache-Control": "private, max-age=86400"})


class Session:
    """Starts the work that needs no asking: picking new images, and the search after new labels."""

    def __init__(self, bench: Workbench) -> None:
        self.bench, self.jobs = bench, Jobs()
        self._closing = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="picksort-watch", daemon=True)
        self._watcher.start()

    def state(self) -> dict[str, Any]:
        """What the page polls for. Jobs are read first, so the results of one that has ended are included."""
        jobs = {kind: job.figures() for kind, job in self.jobs.latest.items()}
        failures = {kind: job.figures() for kind, job in self.jobs.failures().items()}
        return self.bench.state() | {"jobs": jobs, "failures": failures}

    def done(self, **more: object) -> Response:
        """The answer to an action, which is on disk by now. The page shows a ``message`` on what was saved."""
        self.tend()
        return reply(self.state() | more)

    def start(
        self, kind: JobKind, title: str, work: Work, settings: Mapping[str, Any] | None = None
    ) -> Response:
        """Start a job, which first waits for the whole list of images, and answer.

        The page shows its ``settings`` while it runs, and after it has failed.
        """
        library, store = self.bench.library, self.bench.store
        if kind != "sort":  # Objects are measured on each opening, only to be looked at.
            store.database.require_writable()

        def whole(progress: Progress) -> object:
            library.complete(progress)
            result = work(progress)
            library.check(_READING_SECONDS)
            if not store.database.is_read_only:
                self.jobs.if_alone(kind, store.tidy)
            return result

        self.jobs.start(kind, title, whole, settings)
        return self.done()

    def tend(self) -> None:
        """Start what is due."""
        training, picking = self.bench.training, self.bench.picking
        self.jobs.start_if_idle(
            "pick", "Picking", training.pick_rest, lambda: not training.paused and picking.waiting()
        )
        if measured := self.bench.sorting.current:
            self.jobs.start_if_idle("search", "Feature search", measured.search.run, measured.search.has_work)

    def stop_watching(self) -> None:
        """Look at the folder no more."""
        self._closing.set()
        self._watcher.join()

    def close(self) -> None:
        """Stop all work, and close the project."""
        self.stop_watching()
        self.jobs.close()
        self.bench.close()

    def _watch(self) -> None:
        self.bench.store.check()
        for sentence in self.bench.store.damage():
            _log.warning(sentence)
        cost, looked, is_read = 0.0, 0.0, True
        while not self._closing.wait(max(WATCH_SECONDS if is_read else 0, _BUSY_REST * cost)):
            if (export := self.jobs.latest.get("export")) and not export.ended.is_set():
                continue  # New images wait, or an export of a growing folder would start again and again.
            try:
                if self.bench.library.is_stirring() or time.monotonic() > looked + _QUIET_REST * cost:
                    began = time.thread_time()
                    self.bench.library.refresh()
                    cost, looked = time.thread_time() - began, time.monotonic()
                self.bench.store.check()
                is_read = self.bench.library.check(max(_READING_SECONDS, _BUSY_REST * cost))
                self.tend()
            except (PicksortError, OSError) as error:
                _log.warning("New images could not be added: %s", error)


async def _session(request: Request) -> Session:
    return request.app.state.session


OpenSession = Annotated[Session, Depends(_session)]
