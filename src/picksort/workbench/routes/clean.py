"""The step Clean."""

from functools import partial

from fastapi import APIRouter, Response
from pydantic import Field

from picksort.plotting.display import figure_png
from picksort.workbench.server.session import AtDesk, Body, picture, reply

routes = APIRouter(prefix="/clean")


class _Optics(Body):
    pixel_size: float | None = Field(None, gt=0)
    voltage_kv: float | None = Field(None, ge=1, le=5000)
    cs_mm: float | None = Field(None, ge=-20, le=20)
    amplitude_contrast: float | None = Field(None, ge=0, le=1)


class _Exclusion(Body):
    images: list[int]
    excluded: bool


class _Round(Body):
    count: int = Field(ge=1, le=400)


class _FirstRound(_Round):
    size: int = Field(64, ge=16, le=512, multiple_of=2)


class _Verdict(Body):
    classes: list[int]
    keep: bool | None


@routes.post("/optics")
def optics(desk: AtDesk, body: _Optics) -> Response:
    """Set the optics that are named."""
    desk.bench.fitting.set_optics(body.model_dump(exclude_unset=True))
    return desk.done()


@routes.get("/ctf")
def fits(desk: AtDesk) -> Response:
    """The CTF of each image."""
    return reply(desk.bench.fitting.review())


@routes.get("/ctf/{image}")
def rings(desk: AtDesk, image: int) -> Response:
    """An image's rings against its fit."""
    return picture(figure_png(desk.bench.fitting.figure(image)), "png")


@routes.post("/ctf/fit")
def fit(desk: AtDesk) -> Response:
    """Fit the CTFs."""
    return desk.start("clean", "CTF", desk.bench.fitting.fit)


@routes.post("/ctf/drop")
def drop(desk: AtDesk) -> Response:
    """Go on without CTFs."""
    desk.bench.fitting.drop()
    return desk.done()


@routes.post("/ctf/exclude")
def exclude(desk: AtDesk, body: _Exclusion) -> Response:
    """Leave micrographs out, or use them again."""
    desk.bench.fitting.exclude(body.images, body.excluded)
    return desk.done()


@routes.get("/classes")
def classes(desk: AtDesk) -> Response:
    """The classes of the last round."""
    return reply(desk.bench.cleaning.review())


@routes.post("/classify")
def classify(desk: AtDesk, body: _FirstRound) -> Response:
    """Cut out the picks and classify them."""
    return desk.start("clean", "2D classes", partial(desk.bench.cleaning.classify, body.count, body.size))


@routes.post("/again")
def again(desk: AtDesk, body: _Round) -> Response:
    """Classify the kept particles."""
    return desk.start("clean", "2D classes", partial(desk.bench.cleaning.classify_kept, body.count))


@routes.post("/retrain")
def retrain(desk: AtDesk) -> Response:
    """Train the picker from the decision, and pick again."""
    return desk.start("pick", "Picker", desk.bench.cleaning.retrain)


@routes.post("/rounds/{run}/verdict")
def verdict(desk: AtDesk, run: str, body: _Verdict) -> Response:
    """Keep or reject classes."""
    desk.bench.cleaning.decide(run, body.classes, body.keep)
    return desk.done()


@routes.get("/rounds/{run}/averages/{number}")
def average(desk: AtDesk, run: str, number: int) -> Response:
    """A class average."""
    return picture(desk.bench.cleaning.round(run).average(number))


@routes.get("/rounds/{run}/members/{number}")
def members(desk: AtDesk, run: str, number: int) -> Response:
    """The particles of a class."""
    return reply(desk.bench.cleaning.round(run).members(number))


@routes.get("/rounds/{run}/particles/{row}")
def particle(desk: AtDesk, run: str, row: int) -> Response:
    """A particle."""
    return picture(desk.bench.cleaning.round(run).particle(row))
