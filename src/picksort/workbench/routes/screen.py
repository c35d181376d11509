"""The step Screen."""

from functools import partial

from fastapi import APIRouter, Response

from picksort.workbench.server.session import Body, OpenSession

routes = APIRouter(prefix="/screen")

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
"""The report runs nothing, and only the workbench's own page may show it in a frame."""


class _Screen(Body):
    watch: bool = False


@routes.post("")
def screen(session: OpenSession, body: _Screen) -> Response:
    """Screen the micrographs, and with ``watch`` those that arrive until the job is stopped."""
    return session.start(
        "screen", "Screen", partial(session.bench.screening.screen, body.watch), body.model_dump()
    )


@routes.get("/report")
def report(session: OpenSession) -> Response:
    """The report, as it stands."""
    page = session.bench.screening.report()
    return Response(page, media_type="text/html", headers={"Content-Security-Policy": _POLICY})
