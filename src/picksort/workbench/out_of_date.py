"""Whether each result still follows from the project, and why not. The page, the report and the export ask here."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from picksort.core.wording import counted, listed
from picksort.workbench.inputs import WORDS, Fingerprints, Inputs, changed, fingerprints
from picksort.workbench.project import Workbench
from picksort.workbench.sort.objects import SortPlan


@dataclass(frozen=True)
class Update:
    """The button that brings a result up to date: the request that it sends, and the kind of job that follows."""

    button: str
    job: str
    path: str
    body: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    """What a step declares about a result that it has made."""

    subject: str
    """How a sentence about it starts, such as ``The map is``."""
    saved: Fingerprints | None
    """None if it was made by a release that saved none."""
    inputs: Callable[[], Inputs]
    update: Update
    setting: str | None = None
    """The setting that points to its files, which may be damaged."""
    made_from: str | None = None
    """The result that must be brought up to date first."""
    lacking: str = ""
    """What it does not cover yet, as a clause."""


@dataclass(frozen=True)
class OutOfDate:
    """Why a result no longer holds, and what to do about it."""

    text: str
    changed: list[str]
    """The names of the inputs that have changed."""
    update: Update


def out_of_date(bench: Workbench, name: str) -> OutOfDate | None:
    """None if the result of that name is current, or has not been made."""
    if (result := RESULTS[name](bench)) is None:
        return None
    if result.made_from and (earlier := out_of_date(bench, result.made_from)):
        return OutOfDate(f"{result.subject} out of date. {earlier.text}", earlier.changed, earlier.update)
    if result.setting and (damage := bench.store.damage(result.setting)):
        return OutOfDate(" ".join(damage), [], result.update)
    if result.saved is None:
        text = f"{result.subject} from an earlier release, which did not record all inputs, and may be out of date."
        return OutOfDate(text, [], result.update)
    names = changed(result.saved, result.inputs())
    if reason := f"{listed([WORDS[own] for own in names])} changed" if names else result.lacking:
        return OutOfDate(f"{result.subject} out of date, because {reason}.", names, result.update)
    return None


def out_of_date_notes(bench: Workbench) -> list[str]:
    """A sentence for each result that is out of date."""
    return [found.text for name in RESULTS if (found := out_of_date(bench, name))]


def _picker(bench: Workbench) -> Result | None:
    if not bench.picking.is_trained_here:
        return None
    picker = bench.picking.picker
    update = Update("Train again", "pick", "pick/train", {"method": picker["method"]})
    return Result("The picker is", picker.get("inputs"), bench.training.inputs, update, "picker")


def _picks(bench: Workbench) -> Result | None:
    picking = bench.picking
    if not picking.has_model:
        return None
    waiting = len(picking.waiting())
    return Result(
        "The picks are",
        picking.picker.get("applied", {}),
        lambda: picking.inputs(picking.picker),
        Update("Update the picks", "pick", "pick/resume"),
        lacking=f"the picker has yet to see {counted(waiting, 'image')}" if waiting else "",
    )


def _ctf(bench: Workbench) -> Result | None:
    fitting = bench.fitting
    if not fitting.is_ours:
        return None
    waiting = len(bench.library.entries.keys() - bench.store.results.images("ctf", fitting.run))
    return Result(
        "The CTF fits are",
        fingerprints(fitting.inputs(fitting.optics_of_fits)),
        lambda: fitting.inputs(fitting.optics),
        Update("Update the fits", "clean", "clean/ctf/fit"),
        lacking=f"they lack {counted(waiting, 'micrograph')}" if waiting else "",
    )


def _classes(bench: Workbench) -> Result | None:
    cleaning = bench.cleaning
    if not (about := cleaning.about):
        return None
    update = Update("Make classes again", "clean", "clean/classify")
    return Result(
        "The 2D classes are", about.get("inputs"), cleaning.inputs, update, "clean", made_from="picks"
    )


def _map(bench: Workbench) -> Result | None:
    if not (about := bench.refining.about):
        return None
    update = Update("Refine again", "refine", "refine")
    return Result(
        "The map is", about.get("inputs"), bench.refining.inputs, update, "map", made_from="classes"
    )


def _features(bench: Workbench) -> Result | None:
    if (measured := bench.sorting.current) is None:
        return None
    return Result(
        "The measurements are",
        measured.inputs,
        lambda: bench.sorting.inputs(measured.plan),
        _measuring(measured.plan),
        lacking=bench.sorting.lacking(measured),
    )


def _measuring(plan: SortPlan) -> Update:
    return Update("Measure again", "sort", "sort/measure", asdict(plan))


def _audit(bench: Workbench) -> Result | None:
    sorting, plan, measured = bench.sorting, bench.sorting.plan, bench.sorting.current
    if plan is None or not (sample := sorting.labels.sample(plan.source)):
        return None
    if measured is None:
        waiting = sum(not (given.name or given.unsure) for given in sample.values())
        update, lacking = _measuring(plan), f"it lacks {counted(waiting, 'answer')}" if waiting else ""
    elif measured.audit.figures()["drawn"]:
        update = Update("Complete the audit", "sort", f"sort/{measured.edition}/audit/complete")
        lacking = measured.audit.lacking()
    else:
        return None
    saved = bench.store.facts.setting("audit", {}).get(plan.source, {}).get("inputs", {})
    return Result(
        "The audit is", saved, lambda: sorting.inputs(plan), update, made_from="features", lacking=lacking
    )


def _search(bench: Workbench) -> Result | None:
    sorting, plan, measured = bench.sorting, bench.sorting.plan, bench.sorting.current
    if plan is None or "inputs" not in (about := bench.store.facts.setting("search", {})):
        return None
    update = _measuring(plan)
    if measured:
        update = Update("Search again", "search", f"sort/{measured.edition}/search", {"mode": "on"})
    return Result(
        "The feature search is",
        about["inputs"],
        lambda: {**sorting.inputs(plan), **sorting.search_inputs(plan)},
        update,
        made_from="features",
    )


RESULTS: dict[str, Callable[[Workbench], Result | None]] = {
    "picker": _picker,
    "picks": _picks,
    "ctf": _ctf,
    "classes": _classes,
    "map": _map,
    "features": _features,
    "audit": _audit,
    "search": _search,
}
"""How to ask for each result's declaration."""
