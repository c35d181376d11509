"""The step Clean."""

from functools import partial

from fastapi import APIRouter, Response
from pydantic import Field

from picksort.particles.sizes import WORKING_SIZE
from picksort.plotting.display import figure_png
from picksort.workbench.server.session import Body, OpenSession, picture, reply

routes = APIRouter(prefix="/clean")


class _Optics(Body):
    pixel_size: float | None = Field(None, gt=0)
    voltage_kv: float | None = None
    cs_mm: float | None = None
    amplitude_contrast: float | None = None


class _Exclusion(Body):
    images: list[int]
    excluded: bool


class _Round(Body):
    count: int | None = Field(None, ge=1, le=400)


class _FirstRound(_Round):
    size: int = Field(WORKING_SIZE, ge=16, le=512, multiple_of=2)


class _Verdict(Body):
    classes: list[int]
    keep: bool | None


@routes.post("/optics")
def optics(session: OpenSession, body: _Optics) -> Response:
    """Set the optics that are named."""
    session.bench.fitting.set_optics(body.model_dump(exclude_unset=True))
    return session.done()


@routes.get("/ctf")
def fits(session: OpenSession) -> Response:
    """The CTF of each image."""
    return reply(session.bench.fitting.review())


@routes.get("/ctf/{image}")
def rings(session: OpenSession, image: int) -> Response:
    """An image's rings against its fit."""
    return picture(figure_png(session.bench.fitting.figure(image)), "png")


@routes.post("/ctf/fit")
def fit(session: OpenSession) -> Response:
    """Fit the CTFs."""
    return session.start("clean", "CTF fitting", session.bench.fitting.fit, session.bench.fitting.optics)


@routes.post("/ctf/drop")
def drop(session: OpenSession) -> Response:
    """Go on without CTFs."""
    session.bench.fitting.drop()
    return session.done()


@routes.post("/ctf/exclude")
def exclude(session: OpenSession, body: _Exclusion) -> Response:
    """Leave micrographs out, or use them again."""
    session.bench.fitting.exclude(body.images, body.excluded)
    return session.done()


@routes.get("/classes")
def classes(session: OpenSession) -> Response:
    """The classes of the last round."""
    return reply(session.bench.cleaning.review())


@routes.post("/classify")
def classify(session: OpenSession, body: _FirstRound) -> Response:
    """Cut out the picks and classify them."""
    work = partial(session.bench.cleaning.classify, body.count, body.size)
    return session.start("clean", "2D classes", work, body.model_dump())


@routes.post("/again")
def again(session: OpenSession, body: _Round) -> Response:
    """Classify the kept particles."""
    work = partial(session.bench.cleaning.classify_kept, body.count)
    return session.start("clean", "2D classes", work, body.model_dump())


@routes.post("/retrain")
def retrain(session: OpenSession) -> Response:
    """Train the picker from the decision, and pick again."""
    return session.start("pick", "Picker", session.bench.cleaning.retrain)


@routes.post("/rounds/{run}/verdict")
def verdict(session: OpenSession, run: str, body: _Verdict) -> Response:
    """Keep or reject classes."""
    session.bench.cleaning.decide(run, body.classes, body.keep)
    return session.done()


@routes.get("/rounds/{run}/averages/{number}")
def average(session: OpenSession, run: str, number: int) -> Response:
    """A class average."""
    return picture(session.bench.cleaning.round(run).average(number))


@routes.get("/rounds/{run}/members/{number}")
def members(session: OpenSession, run: str, number: int) -> Response:
    """The particles of a class."""
    return reply(session.bench.cleaning.round(run).members_of(number))


@routes.get("/rounds/{run}/particles/{row}")
def particle(session: OpenSession, run: str, row: int) -> Response:
    """A particle."""
    return picture(session.bench.cleaning.round(run).particle(row))
