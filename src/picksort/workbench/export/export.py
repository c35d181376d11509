"""Writing a project's results, its report and the commands that repeat it, into a new folder."""

import os
from collections.abc import Iterator
from datetime import date, datetime
from importlib.metadata import version
from itertools import count
from typing import Any

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.core.wording import counted
from picksort.io.file_names import as_text
from picksort.io.outputs import Outputs
from picksort.plotting.html import Page
from picksort.workbench.export import script
from picksort.workbench.export.ctfs import add_ctfs
from picksort.workbench.export.draft import Draft
from picksort.workbench.export.images import add_images
from picksort.workbench.export.map import add_map
from picksort.workbench.export.particles import add_particles
from picksort.workbench.export.picks import add_marks, add_picks
from picksort.workbench.export.sorting import add_classes, add_labels
from picksort.workbench.out_of_date import out_of_date_notes
from picksort.workbench.project import Workbench
from picksort.workbench.wording import with_fields

_STEPS = add_ctfs, add_marks, add_picks, add_labels, add_classes, add_particles, add_map
_ATTEMPTS = 3


class _ProjectChangedError(PicksortError):
    """Some of an export's files would be from before a change, and some from after."""


def export(bench: Workbench, progress: Progress = silent, format: str | None = None) -> dict[str, Any]:
    """Finish any picking and measuring, and write everything. An earlier export is never touched.

    If the project changes meanwhile, in another tab or as a job ends, it starts again.

    ``format`` names one more format for the picks. Gives the new folder and its ``name``, each file with what
    it holds, the ``commands``, and ``notes``.
    """
    progress("Starting", 0, 1)
    for _ in range(_ATTEMPTS - 1):
        try:
            return _export(bench, progress, format)
        except _ProjectChangedError:
            continue
    return _export(bench, progress, format)


def _export(bench: Workbench, progress: Progress, format: str | None) -> dict[str, Any]:
    bench.training.pick_rest(progress)
    name = next(name for name in _names() if not bench.store.path("exports", name).exists())
    with bench.store.making("exports", name) as folder, Outputs() as outputs:
        draft, before = Draft(bench, folder, outputs, _new_report(bench), progress, format), _revisions(bench)
        for done, step in enumerate(_STEPS):
            progress("Writing", done, len(_STEPS))
            step(draft)
        if not draft.files:
            raise PicksortError(
                "There is nothing to export yet. Mark examples in Pick, or label objects in Sort."
            )
        add_images(draft)
        stale = out_of_date_notes(bench)
        commands = _add_script(draft, is_current=not stale)
        notes = list(dict.fromkeys([*stale, *bench.notes(), *map(with_fields, draft.notes)]))
        _add_report(draft, notes, commands)
        if _revisions(bench) != before:
            raise _ProjectChangedError(
                "The project kept changing during the export. Export again when no job is running."
            )
    files = list(draft.files.items())
    return {"name": name, "folder": str(folder), "files": files, "commands": commands, "notes": notes}


def _names() -> Iterator[str]:
    now = datetime.now().strftime("%Y-%m-%d_%H%M")
    return (now if number == 1 else f"{now}_{number}" for number in count(1))


def _revisions(bench: Workbench) -> object:
    """What changes when the project does. A running feature search changes no other file than its own."""
    facts = bench.store.facts
    with facts.lock:
        changes = {**facts.revisions, "setting": facts.on_image("setting", 0) | {"search": None}}
        return changes, dict(bench.store.results.revisions), bench.library.entries


def _new_report(bench: Workbench) -> Page:
    """It names no path, so that it can be shared."""
    page = Page(as_text(bench.library.folder.name))
    images = counted(len(bench.library.entries), "image")
    page.text(f"{images}. Made with picksort {version('picksort')} on {date.today()}.")
    return page


def _add_script(draft: Draft, is_current: bool) -> list[str]:
    """Write repeat.sh, if there is anything to repeat, and give its commands."""
    if not draft.commands:
        return []
    bench = draft.bench
    commands = [*script.variable_lines(bench), *draft.commands]
    script.write_script(
        commands, draft.stage("repeat.sh", "Repeats your steps. Run it among the other files.")
    )
    where = draft.stage_for_script(script.IMAGES_FILE)
    where.write_bytes(os.fsencode(f"{bench.library.folder}/\n"))
    if not is_current:
        draft.notes.append(
            "repeat.sh uses the present settings, so it may not give what is out of date here."
        )
    if script.has_planes_apart(bench) and bench.library.images([]).stacks:
        draft.notes.append("repeat.sh takes each plane of a z-stack as an image, which the page does not.")
    return commands


def _add_report(draft: Draft, notes: list[str], commands: list[str]) -> None:
    page = draft.page
    if notes:
        page.heading("Notes")
        for note in notes:
            page.text(note)
    if commands:
        page.heading("To repeat this")
        page.text(
            "Run these lines in the export's folder, or run repeat.sh. For other images, change IMAGES."
        )
        page.code(commands)
    page.write(draft.stage("report.html", "Figures and pictures, in one file to share."))
