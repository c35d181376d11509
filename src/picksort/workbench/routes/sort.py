"""The step Sort. Objects go by their position in an edition, which is part of the path."""

from collections import Counter
from functools import partial
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import Field

from picksort.core.wording import counted, listed
from picksort.workbench.out_of_date import out_of_date
from picksort.workbench.server.session import Body, OpenSession, ask_first, picture, reply
from picksort.workbench.sort.labels import NOUNS, Source
from picksort.workbench.sort.objects import SortPlan
from picksort.workbench.sort.setup import suggested_plan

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
    name: str | None


class _Sample(Body):
    count: int = Field(ge=1, le=100_000)


class _Search(Body):
    mode: Literal["on", "stopped", "off"]


@routes.get("/setup")
def setup(session: OpenSession) -> Response:
    """What there is to sort, and what seems to suit."""
    bench = session.bench
    return reply(suggested_plan(bench.sorting, bench.picking, bench.viewing))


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
        in_view = sorting.plan and sorting.plan.source
        kinds = Counter(key.partition(":")[0] for _, key in members)
        unseen = [
            f"{counted(kinds[own], 'label')} on {own}" for own in NOUNS if kinds[own] and own != in_view
        ]
        if in_view and (answers := len(members.keys() & sorting.labels.sample(in_view).keys())):
            unseen.append(f"{counted(answers, 'answer')} in the audit, which must then be given again")
        if unseen:
            ask_first(confirmed, f"Deleting “{body.name}” also erases its {listed(unseen)}.", "Delete")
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
    results = session.bench.results(edition)
    return reply(results.assessment(is_audit_current=not out_of_date(session.bench, "audit")))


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
    measured = session.bench.sorting.measured(edition)
    return reply((measured.audit.queue() if audit else measured.classifier.suggestions())[:10])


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
    classifier = session.bench.sorting.measured(edition).classifier
    return session.done(message=classifier.label(body.objects, body.name))


@routes.post("/{edition}/skip")
def skip(session: OpenSession, edition: str, body: _Object) -> Response:
    """Pass over an object in a queue."""
    session.bench.sorting.measured(edition).classifier.skip(body.object)
    return session.done()


@routes.post("/{edition}/audit")
def draw_audit(session: OpenSession, edition: str, body: _Sample) -> Response:
    """Draw a random sample to audit."""
    measured = session.bench.sorting.measured(edition)
    drawn = counted(measured.audit.draw(body.count), NOUNS[measured.plan.source])
    return session.done(message=f"Drew {drawn} at random.")


@routes.post("/{edition}/audit/complete")
def complete_audit(session: OpenSession, edition: str) -> Response:
    """Draw from the objects that the sample does not cover, and lead to the missing answers."""
    if not (waiting := session.bench.sorting.measured(edition).audit.complete()):
        return session.done(message="The audit holds for the present objects, with no further answer.")
    message = f"The audit needs {counted(waiting, 'more answer')}."
    return session.done(message=message, place={"step": "sort", "view": "audit"})


@routes.post("/{edition}/audit/end")
def end_audit(session: OpenSession, edition: str, confirmed: bool = False) -> Response:
    """Give up the sample, so that a new one can be drawn."""
    measured, labels = session.bench.sorting.measured(edition), session.bench.sorting.labels
    with labels.lock:
        answers = counted(
            sum(bool(own.name) for own in labels.sample(measured.plan.source).values()), "answer"
        )
        ask_first(
            confirmed,
            f"The audit's figures will go, and the sorter will learn from its {answers}.",
            "Start again",
        )
        measured.audit.end()
    return session.done(message=f"Ended the audit, and kept its {answers} for training.")


@routes.get("/{edition}/answers")
def answers(session: OpenSession, edition: str) -> Response:
    """The audit's objects, by their answers."""
    return reply(session.bench.sorting.measured(edition).audit.answers())


@routes.post("/{edition}/answer")
def answer(session: OpenSession, edition: str, body: _Answer) -> Response:
    """Give or change an audit object's true class. No name means that it cannot be told."""
    session.bench.sorting.measured(edition).audit.answer(body.object, body.name)
    return session.done()


@routes.post("/{edition}/search")
def search(session: OpenSession, edition: str, body: _Search) -> Response:
    """Start the genetic search, stop it where it is, or go back to all features."""
    own = session.bench.sorting.measured(edition).search
    {"on": own.start, "stopped": own.stop, "off": own.use_all_features}[body.mode]()
    return session.done()
