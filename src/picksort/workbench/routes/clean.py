"""The step Clean."""

from functools import partial

from fastapi import APIRouter, Response
from pydantic import Field

from picksort.core.wording import counted
from picksort.plotting.display import figure_png
from picksort.workbench.routes.pick import ask_before_training
from picksort.workbench.server.session import Body, OpenSession, ask_first, picture, reply

routes = APIRouter(prefix="/clean")


class _Optics(Body):
    pixel_size: float | None = Field(None, gt=0)
    voltage_kv: float | None = None
    cs_mm: float | None = None
    amplitude_contrast: float | None = None


class _Exclusion(Body):
    images: list[int]
    excluded: bool


class _Limit(Body):
    limit: float = Field(gt=0)


class _Round(Body):
    count: int | None = Field(None, ge=1, le=400)


class _FirstRound(_Round):
    size: int | None = Field(None, ge=16, le=512, multiple_of=2)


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
def fit(session: OpenSession, confirmed: bool = False) -> Response:
    """Fit the CTFs."""
    fitting = session.bench.fitting
    if not fitting.is_ours and (imported := len(fitting.rows())):
        ask_first(
            confirmed, f"This replaces the imported CTF of {counted(imported, 'micrograph')}.", "Fit CTFs"
        )
    return session.start("clean", "CTF fitting", fitting.fit, fitting.optics)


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


@routes.post("/ctf/limit")
def limit(session: OpenSession, body: _Limit) -> Response:
    """Leave out the micrographs whose fit is worse than a limit in Å."""
    return session.done(message=session.bench.fitting.exclude_worse_than(body.limit))


@routes.post("/ctf/use-all")
def use_all(session: OpenSession) -> Response:
    """Use again all the micrographs that were left out."""
    return session.done(message=session.bench.fitting.use_all())


@routes.get("/next")
def next_round(session: OpenSession) -> Response:
    """The picks that new classes would be made of."""
    return reply(session.bench.cleaning.next_round.review())


@routes.post("/settings")
def settings(session: OpenSession, body: _FirstRound) -> Response:
    """Set the number of classes or the particle size, for the rounds to come."""
    return session.done(message=session.bench.cleaning.next_round.set(body.model_dump(exclude_unset=True)))


@routes.get("/classes")
def classes(session: OpenSession) -> Response:
    """The classes of the last round."""
    return reply(session.bench.cleaning.review())


@routes.post("/classify")
def classify(session: OpenSession, body: _FirstRound) -> Response:
    """Cut out the picks and classify them."""
    cleaning = session.bench.cleaning
    asked = cleaning.next_round.settings(body.model_dump(exclude_unset=True))
    return session.start(
        "clean", "2D classes", partial(cleaning.classify, asked["count"], asked["size"]), asked
    )


@routes.post("/again")
def again(session: OpenSession, body: _Round) -> Response:
    """Classify the kept particles."""
    cleaning = session.bench.cleaning
    count = cleaning.next_round.settings(body.model_dump(exclude_unset=True))["count"]
    return session.start("clean", "2D classes", partial(cleaning.classify_kept, count), {"count": count})


@routes.post("/retrain")
def retrain(session: OpenSession, confirmed: bool = False) -> Response:
    """Train the picker from the decision, and pick again."""
    ask_before_training(session, confirmed)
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
    return reply(session.bench.cleaning.decision(run).members_of(number))


@routes.get("/rounds/{run}/particles/{row}")
def particle(session: OpenSession, run: str, row: int) -> Response:
    """A particle."""
    return picture(session.bench.cleaning.round(run).particle(row))
