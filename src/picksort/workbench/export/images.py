"""The export's list of images: what each gave, and which were left out and why."""

from collections import Counter
from pathlib import Path

import pandas as pd

from picksort.core.names import some_of
from picksort.core.reference import refs_to_table
from picksort.core.wording import counted
from picksort.io.ctf_tables import OK
from picksort.io.file_names import as_text
from picksort.io.tables import write_table
from picksort.plotting.html import Page
from picksort.workbench.clean.ctfs import LEFT_OUT
from picksort.workbench.export.draft import Draft
from picksort.workbench.export.script import LEFT_OUT_FILE
from picksort.workbench.pick.marks import Label
from picksort.workbench.project import Workbench

_MARK_COLUMNS: dict[str, Label] = {"examples": "example", "junk": "junk", "deleted": "removed"}
_MOST_REPORTED = 50


def add_images(draft: Draft) -> None:
    """Write a row for each image, and for each file that was not taken as one."""
    bench, entries = draft.bench, draft.bench.library.entries
    reasons = _reasons(bench)
    table = bench.library.table(entries).assign(
        name=[entry.title for entry in entries.values()],
        use=[int(image not in reasons) for image in entries],
        reason=[reasons.get(image, "") for image in entries],
    )
    for name, counts in _counts(draft).items():
        table[name] = pd.array([counts.get(image) for image in entries], "Int64")
    table = pd.concat([table, _other_files(bench)], ignore_index=True)
    write_table(table, draft.stage("images.csv", "A row for each image: its counts, or why it is not used."))
    if left_out := bench.picking.left_out():
        about = f"The {counted(len(left_out), 'image')} that you left out, for --leave-out."
        write_table(refs_to_table(map(draft.portable, left_out)), draft.stage(LEFT_OUT_FILE, about))
    draft.notes += bench.fitting.notes()
    if failed := [entries[image].title for image in bench.picking.summary()["problems"]]:
        draft.notes.append(f"Could not pick {some_of(failed)}. The reasons are in images.csv.")
    _report_images(draft.page, table)


def _reasons(bench: Workbench) -> dict[int, str]:
    """Why each image that some step does not use is not used."""
    fits, reasons = bench.fitting.rows(), {}
    for image in bench.library.entries if bench.fitting.run else ():
        if (status := fits.get(image, {}).get("status", "missing")) != OK:
            reasons[image] = f"CTF {status}"
    reasons |= {image: f"not picked: {why}" for image, why in bench.picking.summary()["problems"].items()}
    return reasons | dict.fromkeys(bench.picking.left_out(), LEFT_OUT)


def _counts(draft: Draft) -> dict[str, dict[int, int]]:
    """The columns of counts for the steps that were taken. An image that a step did not see has none."""
    picking, columns = draft.bench.picking, {}
    if "picks.csv" in draft.files:
        columns["picks"] = picking.summary()["counts"]
        markings = {image: picking.marking(image) for image in picking.edited() & columns["picks"].keys()}
        for name, label in _MARK_COLUMNS.items():
            counts = {image: len(own.keys(label)) for image, own in markings.items()}
            columns[name] = dict.fromkeys(columns["picks"], 0) | counts
        complete = {image: int(own.complete) for image, own in markings.items()}
        columns["fully_annotated"] = dict.fromkeys(columns["picks"], 0) | complete
    if "particles.star" in draft.files:
        decision, library = draft.bench.cleaning.decision(), draft.bench.library
        names = decision.round.micrographs(library.images().names)[decision.kept]
        kept = Counter(library.numbers(names.to_frame("image")))
        columns["particles"] = dict.fromkeys(draft.bench.fitting.usable(), 0) | kept
    return columns


def _other_files(bench: Workbench) -> pd.DataFrame:
    """The files that the folder's listing left out, and those with the user's work on them that are gone."""
    folder, listing = bench.library.folder, bench.library.images([]).listing
    reasons = {as_text(file): f"among the {kind}" for file, kind in listing.left_out.items()}
    reasons |= {as_text(str(folder / name)): "the file is missing" for name in bench.listing()["missing"]}
    names = [Path(file).relative_to(as_text(str(folder))).as_posix() for file in reasons]
    table = pd.DataFrame({"image": reasons.keys(), "name": names, "use": 0, "reason": reasons.values()})
    return table.astype({"image": str, "name": str, "reason": str})


def _report_images(page: Page, table: pd.DataFrame) -> None:
    counts = [name for name in ("picks", "particles") if name in table]
    parts = {
        "Counts for each image": table.loc[table["use"] == 1, ["name", *counts]] if counts else table[:0],
        "Not used": table.loc[table["use"] == 0, ["name", "reason"]],
    }
    for title, rows in parts.items():
        if len(rows):
            page.heading(title)
            page.table(rows[:_MOST_REPORTED].rename(columns=str.capitalize))
        if len(rows) > _MOST_REPORTED:
            page.text(f"These are the first {_MOST_REPORTED} of {len(rows):,}. All are in images.csv.")
