"""The step 3D."""

from functools import partial

from fastapi import APIRouter, Response

from picksort.workbench.clean.refinement import Picture
from picksort.workbench.server.session import Body, OpenSession, picture, reply

routes = APIRouter(prefix="/refine")


class _Refinement(Body):
    symmetry: str | None = None


@routes.get("")
def review(session: OpenSession) -> Response:
    """The number of kept particles, and the map's notes."""
    return reply(session.bench.refining.review())


@routes.get("/pictures/{name}")
def map_picture(session: OpenSession, name: Picture) -> Response:
    """The map, its FSC, or its viewing directions."""
    return picture(session.bench.refining.picture(name), "png")


@routes.post("")
def refine(session: OpenSession, body: _Refinement) -> Response:
    """Refine the kept particles."""
    symmetry = body.symmetry or session.bench.refining.symmetry
    work = partial(session.bench.refining.refine, symmetry)
    return session.start("refine", "3D refinement", work, {"symmetry": symmetry})


@routes.post("/settings")
def settings(session: OpenSession, body: _Refinement) -> Response:
    """Set the symmetry of the next refinement."""
    session.bench.refining.set_symmetry(body.symmetry)
    return session.done()


@routes.post("/unreference")
def unreference(session: OpenSession) -> Response:
    """Start from the particles alone."""
    session.bench.refining.set_reference(None)
    return session.done()
