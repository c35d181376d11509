"""The step Sort. Objects go by their position in an edition, which is part of the path."""

from functools import partial
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import Field

from picksort.workbench.server.session import Body, OpenSession, ask_first, picture, reply
from picksort.workbench.sort.labels import Source
from picksort.workbench.sort.objects import SortPlan
from picksort.workbench.wording import counted

routes = APIRouter(prefix="/sort")

_ALIKE = 48


class _Plan(Body):
    source: Source
    box: int | None = Field(None, ge=4, le=100_000)
    features: Literal["default", "classic"] = "default"


class _Class(Body):
    name: str


class _Renaming(_Class):
    to: str


class _Objects(Body):
    objects: list[int]


class _Labelling(_Objects):
    name: str | None


class _Lasso(Body):
    layout: int
    nodes: list[int]


class _Object(Body):
    object: int


class _Answer(_Object):
    name: str


class _Sample(Body):
    count: int = Field(ge=1, le=100_000)


class _Search(Body):
    mode: Literal["on", "stopped", "off"]


@routes.post("/measure")
def measure(session: OpenSession, body: _Plan) -> Response:
    """Measure the objects of a plan."""
    session.jobs.stop("search")
    work = partial(session.bench.sorting.measure, SortPlan(**body.model_dump()))
    return session.start("sort", "Measuring objects", work, body.model_dump())


@routes.post("/classes/add")
def add_class(session: OpenSession, body: _Class) -> Response:
    """Add a class."""
    session.bench.sorting.labels.add(body.name)
    return session.done()


@routes.post("/classes/rename")
def rename_class(session: OpenSession, body: _Renaming, confirmed: bool = False) -> Response:
    """Rename a class, or merge it into another."""
    labels, message = session.bench.sorting.labels, None
    with labels.lock:
        if target := labels.merge_target(body.name, body.to):
            moved = counted(len(labels.members(body.name)), "label")
            ask_first(confirmed, f"“{body.name}”, with its {moved}, will become part of “{target}”.", "Merge")
            message = f"Merged “{body.name}” into “{target}”."
        labels.rename(body.name, body.to)
    return session.done(message=message)


@routes.post("/classes/delete")
def delete_class(session: OpenSession, body: _Class, confirmed: bool = False) -> Response:
    """Delete a class and its labels."""
    sorting = session.bench.sorting
    with sorting.labels.lock:
        members = sorting.labels.members(body.name)
        in_view = sorting.labels.of(sorting.plan.source) if sorting.plan else {}
        if unseen := members.keys() - in_view.keys():
            others = counted(len(unseen), "label")
            ask_first(
                confirmed, f"This also erases {others} of “{body.name}” on other kinds of object.", "Delete"
            )
        sorting.labels.delete(body.name)
    erased = counted(len(members), "label")
    return session.done(message=f"Deleted “{body.name}” and its {erased}. Undo brings it back.")


@routes.get("/{edition}/summary")
def summary(session: OpenSession, edition: str) -> Response:
    """The classes with their counts, after training on the latest labels."""
    return reply(session.bench.results(edition).summary())


@routes.get("/{edition}/assessment")
def assessment(session: OpenSession, edition: str) -> Response:
    """Accuracy, confusion and corrected counts."""
    return reply(session.bench.results(edition).assessment())


@routes.get("/{edition}/layout")
def arrange(session: OpenSession, edition: str) -> Response:
    """The number of the layout for the latest labels, which may take a moment to make."""
    return reply(session.bench.sorting.measured(edition).map.arrange())


@routes.get("/{edition}/map/{layout}")
def nodes(session: OpenSession, edition: str, layout: int) -> Response:
    """The latest predictions on a layout."""
    return reply(session.bench.sorting.measured(edition).map.view(layout))


@routes.post("/{edition}/inside")
def inside(session: OpenSession, edition: str, body: _Lasso) -> Response:
    """The objects of some nodes. Changes nothing."""
    return reply(session.bench.sorting.measured(edition).map.inside(body.layout, body.nodes).tolist())


@routes.post("/{edition}/describe")
def describe(session: OpenSession, edition: str, body: _Objects) -> Response:
    """Some objects' places, labels and predictions. Changes nothing."""
    return reply(session.bench.sorting.measured(edition).classifier.describe(body.objects))


@routes.get("/{edition}/like")
def like(session: OpenSession, edition: str, name: str) -> Response:
    """Unlabelled objects like those of a class."""
    classifier = session.bench.sorting.measured(edition).classifier
    return reply(classifier.collection.more_like(classifier.labelling(), name, _ALIKE).tolist())


@routes.get("/{edition}/members")
def members(session: OpenSession, edition: str, name: str, labelled: bool) -> Response:
    """The objects labelled with a class, or predicted so."""
    return reply(session.bench.sorting.measured(edition).classifier.members(name, labelled).tolist())


@routes.get("/{edition}/queue")
def queue(session: OpenSession, edition: str, audit: bool = False) -> Response:
    """The next objects to label, or to audit."""
    classifier = session.bench.sorting.measured(edition).classifier
    return reply((classifier.audit_queue() if audit else classifier.suggestions())[:10])


@routes.get("/{edition}/fields/{image}")
def field(session: OpenSession, edition: str, image: int) -> Response:
    """The objects of an image, with their classes."""
    return reply(session.bench.results(edition).field(image))


@routes.get("/{edition}/objects/{position}")
def object_picture(session: OpenSession, edition: str, position: int, large: bool = False) -> Response:
    """An object's picture."""
    return picture(session.bench.results(edition).picture(position, large))


@routes.post("/{edition}/label")
def label(session: OpenSession, edition: str, body: _Labelling) -> Response:
    """Label objects, or take their labels away."""
    session.bench.sorting.measured(edition).classifier.label(body.objects, body.name)
    return session.done()


@routes.post("/{edition}/skip")
def skip(session: OpenSession, edition: str, body: _Object) -> Response:
    """Pass over an object in a queue."""
    session.bench.sorting.measured(edition).classifier.skip(body.object)
    return session.done()


@routes.post("/{edition}/audit")
def draw_audit(session: OpenSession, edition: str, body: _Sample) -> Response:
    """Draw a random sample to audit."""
    session.bench.sorting.measured(edition).classifier.draw_audit(body.count)
    return session.done()


@routes.post("/{edition}/answer")
def answer(session: OpenSession, edition: str, body: _Answer) -> Response:
    """Give an audit object's true class."""
    session.bench.sorting.measured(edition).classifier.answer(body.object, body.name)
    return session.done()


@routes.post("/{edition}/search")
def search(session: OpenSession, edition: str, body: _Search) -> Response:
    """Start the genetic search, stop it where it is, or go back to all features."""
    sorting_map = session.bench.sorting.measured(edition).map
    sorting_map.searching = body.mode == "on"
    if body.mode == "off":
        sorting_map.use_all_features()
    return session.done()
