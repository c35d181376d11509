"""The state, the history and the jobs."""

from dataclasses import asdict

from fastapi import APIRouter, Response

from picksort.core.errors import PicksortError
from picksort.core.wording import counted
from picksort.workbench.out_of_date import RESULTS, out_of_date
from picksort.workbench.places import place_of
from picksort.workbench.server.jobs import JobKind
from picksort.workbench.server.session import OpenSession, Session, reply
from picksort.workbench.store.facts import Action

routes = APIRouter()


@routes.get("/state")
def state(session: OpenSession) -> Response:
    """Settings, jobs, and the revisions that tell the page what to fetch again."""
    return reply(session.state())


@routes.get("/results/{name}")
def result(session: OpenSession, name: str) -> Response:
    """Why a result is out of date and how to update it, or null if it is not."""
    if name not in RESULTS:
        raise PicksortError("There is no such result.")
    found = out_of_date(session.bench, name)
    return reply(found and asdict(found))


@routes.post("/undo")
def undo(session: OpenSession) -> Response:
    """Take back the last action."""
    return _travelled(session, "Undone", session.bench.store.facts.undo())


@routes.post("/redo")
def redo(session: OpenSession) -> Response:
    """Repeat the action last taken back."""
    return _travelled(session, "Redone", session.bench.store.facts.redo())


@routes.post("/jobs/{kind}/stop")
def stop(session: OpenSession, kind: JobKind) -> Response:
    """Stop a job."""
    session.jobs.stop(kind)
    return reply(session.state())


@routes.post("/jobs/{kind}/dismiss")
def dismiss(session: OpenSession, kind: JobKind) -> Response:
    """Stop showing a job's failure."""
    session.jobs.dismiss(kind)
    return reply(session.state())


def _travelled(session: Session, done: str, action: Action) -> Response:
    """Say what undo or redo did, and where the page can show it."""
    library = session.bench.library
    images = sorted({image for _, image, _ in action.keys} & library.entries.keys())
    where = f", on {library.entry(images[0]).title}" if len(images) == 1 else ""
    if len(images) > 1:
        where = f", on {counted(len(images), 'image')}"
    message = f"{done}: {action.title[0].lower()}{action.title[1:]}{where}."
    return session.done(title=action.title, message=message, place=place_of(action.keys))
