"""The state, the history and the jobs."""

from fastapi import APIRouter, Response

from picksort.workbench.server.jobs import JobKind
from picksort.workbench.server.session import OpenSession, reply

routes = APIRouter()


@routes.get("/state")
def state(session: OpenSession) -> Response:
    """Settings, jobs, and the revisions that tell the page what to fetch again."""
    return reply(session.state())


@routes.post("/undo")
def undo(session: OpenSession) -> Response:
    """Take back the last action."""
    return session.done(title=session.bench.store.facts.undo())


@routes.post("/redo")
def redo(session: OpenSession) -> Response:
    """Repeat the action last taken back."""
    return session.done(title=session.bench.store.facts.redo())


@routes.post("/jobs/{kind}/stop")
def stop(session: OpenSession, kind: JobKind) -> Response:
    """Stop a job."""
    session.jobs.stop(kind)
    return reply(session.state())
