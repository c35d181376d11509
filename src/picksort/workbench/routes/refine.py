"""The step 3D."""

from functools import partial

from fastapi import APIRouter, Response

from picksort.workbench.clean.refinement import Picture
from picksort.workbench.server.session import AtDesk, Body, picture, reply

routes = APIRouter(prefix="/refine")


class _Refinement(Body):
    symmetry: str = "C1"


@routes.get("")
def review(desk: AtDesk) -> Response:
    """The number of kept particles, and whether the map is of those."""
    return reply(desk.bench.refining.review())


@routes.get("/pictures/{name}")
def map_picture(desk: AtDesk, name: Picture) -> Response:
    """The map, its FSC, or its viewing directions."""
    return picture(desk.bench.refining.picture(name), "png")


@routes.post("")
def refine(desk: AtDesk, body: _Refinement) -> Response:
    """Refine the kept particles."""
    return desk.start("refine", "3D refinement", partial(desk.bench.refining.refine, body.symmetry))


@routes.post("/unreference")
def unreference(desk: AtDesk) -> Response:
    """Start from the particles alone."""
    desk.bench.refining.set_reference(None)
    return desk.done()
