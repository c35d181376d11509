"""The step Pick."""

from typing import Annotated, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from picksort.core.progress import Progress
from picksort.workbench.server.session import AtDesk, Body, reply

routes = APIRouter(prefix="/pick")

Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]
Radius = Annotated[float, Field(gt=0, le=1e6)]


class _Mark(Body):
    x: Coordinate
    y: Coordinate
    label: Literal["example", "junk"]


class _Deletion(Body):
    x: Coordinate
    y: Coordinate
    radius: Radius


class _Stroke(Body):
    points: list[tuple[Coordinate, Coordinate]] = Field(min_length=1, max_length=10_000)
    radius: Radius
    erase: bool = False


class _Switch(Body):
    on: bool


class _Diameter(Body):
    diameter: float | str | None


class _Threshold(Body):
    threshold: float = Field(ge=0, le=1)


class _Training(Body):
    method: str = "net"


@routes.get("")
def summary(desk: AtDesk) -> Response:
    """Counts and the histogram of scores."""
    return reply(desk.bench.picking.summary() | {"behind": desk.bench.training.is_behind()})


@routes.get("/curve")
def curve(desk: AtDesk) -> Response:
    """Precision and recall on the fully annotated images."""
    return reply(desk.bench.picking.curve_figures())


@routes.get("/images/{image}")
def overlay(desk: AtDesk, image: int) -> Response:
    """The picks, marks and paint of the image in view, which is also the next to be picked."""
    desk.bench.training.focus = image
    return reply(desk.bench.picking.overlay(desk.bench.library.entry(image).id))


@routes.post("/images/{image}/mark")
def mark(desk: AtDesk, image: int, body: _Mark) -> Response:
    """Mark an example or junk."""
    desk.bench.editing.mark(image, body.x, body.y, body.label)
    return desk.done()


@routes.post("/images/{image}/delete")
def delete(desk: AtDesk, image: int, body: _Deletion) -> Response:
    """Delete the nearest mark or pick."""
    desk.bench.editing.delete(image, body.x, body.y, body.radius)
    return desk.done()


@routes.post("/images/{image}/paint")
def paint(desk: AtDesk, image: int, body: _Stroke) -> Response:
    """Paint an area to leave out, or erase paint."""
    desk.bench.editing.paint(image, body.points, body.radius, body.erase)
    return desk.done()


@routes.post("/images/{image}/complete")
def complete(desk: AtDesk, image: int, body: _Switch) -> Response:
    """Say whether the image is fully annotated."""
    desk.bench.editing.set_complete(image, body.on)
    return desk.done()


@routes.post("/images/{image}/accept")
def accept(desk: AtDesk, image: int) -> Response:
    """Turn the image's picks into examples."""
    desk.bench.editing.accept(image)
    return desk.done()


@routes.post("/images/{image}/clear")
def clear(desk: AtDesk, image: int) -> Response:
    """Remove the image's marks and paint."""
    desk.bench.editing.clear(image)
    return desk.done()


@routes.post("/diameter")
def diameter(desk: AtDesk, body: _Diameter) -> Response:
    """Set the diameter, or leave it to be estimated."""
    desk.bench.editing.set_diameter(body.diameter)
    return desk.done()


@routes.post("/threshold")
def threshold(desk: AtDesk, body: _Threshold) -> Response:
    """Set the threshold."""
    desk.bench.editing.set_threshold(body.threshold)
    return desk.done()


@routes.post("/train")
def train(desk: AtDesk, body: _Training) -> Response:
    """Train, then pick every image."""

    def work(progress: Progress) -> None:
        desk.bench.training.train(body.method, progress)
        desk.bench.training.pick_rest(progress)

    return desk.start("pick", "Picker", work)


@routes.post("/resume")
def resume(desk: AtDesk) -> Response:
    """Pick the images that are left."""
    desk.bench.training.paused = False
    return desk.done()


@routes.post("/forget")
def forget(desk: AtDesk) -> Response:
    """Drop the examples that came from classes."""
    desk.bench.training.forget_taught()
    return desk.done()
