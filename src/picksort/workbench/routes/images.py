"""The list of images and their pictures. Images go by number, so no request can name a path."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from picksort.workbench.images.viewer import View, ViewName
from picksort.workbench.server.session import Body, OpenSession, picture, reply

routes = APIRouter(prefix="/images")

Sigma = Annotated[float | None, Query(ge=0, le=256)]


class _Stacks(Body):
    z: str


@routes.post("/stacks")
def stacks(session: OpenSession, body: _Stacks) -> Response:
    """Say what to do with z-stacks."""
    session.bench.library.choose_reading(z=body.z)
    return session.done()


@routes.get("")
def listing(session: OpenSession) -> Response:
    """The images in order, and the names of those that have work on them but are gone."""
    return reply(session.bench.listing())


@routes.get("/{image}")
def describe(session: OpenSession, image: int, view: ViewName = "image", sigma: Sigma = None) -> Response:
    """An image's size, and the geometry of a view's tiles."""
    return reply(session.bench.viewing.describe(image, View(view, sigma)))


@routes.get("/{image}/thumbnail")
def thumbnail(session: OpenSession, image: int) -> Response:
    """A small picture."""
    return picture(session.bench.viewing.thumbnail(image))


@routes.get("/{image}/tiles/{level}/{column}/{row}")
def tile(
    session: OpenSession,
    image: int,
    level: int,
    column: int,
    row: int,
    view: ViewName = "image",
    sigma: Sigma = None,
) -> Response:
    """One tile of a view."""
    return picture(session.bench.viewing.pyramid(image, View(view, sigma)).tile(level, column, row))
