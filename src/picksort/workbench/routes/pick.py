"""The step Pick."""

from typing import Annotated, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from picksort.core.progress import Progress
from picksort.core.wording import counted
from picksort.workbench.server.session import Body, OpenSession, ask_first, reply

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


class _Margin(Body):
    margin: float | None = Field(ge=0, le=100)


class _Threshold(Body):
    threshold: float = Field(ge=0, le=1)


class _Training(Body):
    method: str = "net"


@routes.get("")
def summary(session: OpenSession) -> Response:
    """Counts and the histogram of scores."""
    return reply(session.bench.picking.summary())


@routes.get("/curve")
def curve(session: OpenSession) -> Response:
    """Precision and recall on the fully annotated images."""
    return reply(session.bench.picking.curve_figures())


@routes.get("/images/{image}")
def overlay(session: OpenSession, image: int) -> Response:
    """The picks, marks and paint of the image in view, which is also the next to be picked."""
    session.bench.training.focus = image
    return reply(session.bench.picking.overlay(session.bench.library.entry(image).id))


@routes.post("/images/{image}/mark")
def mark(session: OpenSession, image: int, body: _Mark) -> Response:
    """Mark an example or junk."""
    session.bench.editing.mark(image, body.x, body.y, body.label)
    return session.done()


@routes.post("/images/{image}/delete")
def delete(session: OpenSession, image: int, body: _Deletion) -> Response:
    """Delete the nearest mark or pick."""
    session.bench.editing.delete(image, body.x, body.y, body.radius)
    return session.done()


@routes.post("/images/{image}/paint")
def paint(session: OpenSession, image: int, body: _Stroke) -> Response:
    """Paint an area to leave out, or erase paint."""
    session.bench.editing.paint(image, body.points, body.radius, body.erase)
    return session.done()


@routes.post("/images/{image}/complete")
def complete(session: OpenSession, image: int, body: _Switch) -> Response:
    """Say whether the image is fully annotated."""
    session.bench.editing.set_complete(image, body.on)
    return session.done()


@routes.post("/images/{image}/accept")
def accept(session: OpenSession, image: int) -> Response:
    """Turn the image's picks into examples."""
    return session.done(
        message=f"Made {counted(session.bench.editing.accept(image), 'example')} of the picks."
    )


@routes.post("/images/{image}/restore")
def restore(session: OpenSession, image: int) -> Response:
    """Bring back the image's deleted picks."""
    return session.done(message=f"Restored {counted(session.bench.editing.restore(image), 'pick')}.")


@routes.post("/images/{image}/clear")
def clear(session: OpenSession, image: int) -> Response:
    """Remove the image's marks and paint."""
    marks = counted(session.bench.editing.clear(image), "mark")
    return session.done(message=f"Cleared {marks} and any paint from this image. Undo brings them back.")


@routes.post("/diameter")
def diameter(session: OpenSession, body: _Diameter, image: int | None = None) -> Response:
    """Set the diameter, whose pixels are those of the ``image`` in view, or leave it to be estimated."""
    session.bench.editing.set_diameter(body.diameter, image)
    return session.done()


@routes.post("/margin")
def margin(session: OpenSession, body: _Margin) -> Response:
    """Set the edge margin, or leave it to be inferred."""
    session.bench.editing.set_margin(body.margin)
    return session.done()


@routes.post("/threshold")
def threshold(session: OpenSession, body: _Threshold) -> Response:
    """Set the threshold."""
    session.bench.editing.set_threshold(body.threshold)
    return session.done()


def ask_before_training(session: OpenSession, confirmed: bool) -> None:
    """Training takes the place of imported picks, or of an imported picker."""
    picking = session.bench.picking
    if picking.run and not picking.is_trained_here:
        ask_first(confirmed, f"Training replaces {picking.described()}. Your marks stay.", "Train")


@routes.post("/train")
def train(session: OpenSession, body: _Training, confirmed: bool = False) -> Response:
    """Train, then pick every image."""
    ask_before_training(session, confirmed)

    def work(progress: Progress) -> None:
        session.bench.training.train(body.method, progress)
        session.bench.training.pick_rest(progress)

    return session.start("pick", "Picker", work, body.model_dump())


@routes.post("/resume")
def resume(session: OpenSession) -> Response:
    """Pick the images that are left, or all of them if their picks are out of date."""
    session.bench.training.resume()
    return session.done()


@routes.post("/forget")
def forget(session: OpenSession, confirmed: bool = False) -> Response:
    """Drop the examples that came from classes."""
    marks = counted(sum(session.bench.picking.summary()["taught"].values()), "particle")
    ask_first(confirmed, f"The next training will no longer learn from the {marks} from Clean.", "Forget")
    session.bench.training.forget_taught()
    return session.done(message=f"Forgot {marks} from Clean.")
