"""The state, the history and the jobs."""

from fastapi import APIRouter, Response

from picksort.workbench.server.jobs import Lane
from picksort.workbench.server.session import AtDesk, reply

routes = APIRouter()


@routes.get("/state")
def state(desk: AtDesk) -> Response:
    """Settings, jobs, and the revisions that tell the page what to fetch again."""
    return reply(desk.state())


@routes.post("/undo")
def undo(desk: AtDesk) -> Response:
    """Take back the last action."""
    return desk.done(title=desk.bench.store.facts.undo())


@routes.post("/redo")
def redo(desk: AtDesk) -> Response:
    """Repeat the action last taken back."""
    return desk.done(title=desk.bench.store.facts.redo())


@routes.post("/jobs/{lane}/stop")
def stop(desk: AtDesk, lane: Lane) -> Response:
    """Stop a job."""
    desk.jobs.stop(lane)
    return reply(desk.state())
