"""The step 3D."""

from functools import partial

from fastapi import APIRouter, Response

from picksort.workbench.clean.refinement import Picture
from picksort.workbench.server.session import Body, OpenSession, picture, reply

routes = APIRouter(prefix="/refine")


class _Refinement(Body):
    symmetry: str = "C1"


@routes.get("")
def review(session: OpenSession) -> Response:
    """The number of kept particles."""
    return reply(session.bench.refining.review())


@routes.get("/pictures/{name}")
def map_picture(session: OpenSession, name: Picture) -> Response:
    """The map, its FSC, or its viewing directions."""
    return picture(session.bench.refining.picture(name), "png")


@routes.post("")
def refine(session: OpenSession, body: _Refinement) -> Response:
    """Refine the kept particles."""
    work = partial(session.bench.refining.refine, body.symmetry)
    return session.start("refine", "3D refinement", work, body.model_dump())


@routes.post("/unreference")
def unreference(session: OpenSession) -> Response:
    """Start from the particles alone."""
    session.bench.refining.set_reference(None)
    return session.done()
