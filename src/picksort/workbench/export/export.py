"""Writing a project's results, its report and the commands that repeat it, into a new folder."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import count
from typing import Any

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.io.outputs import Outputs
from picksort.io.picks import write_picks
from picksort.io.picks.catalogue import WRITTEN, named
from picksort.io.tables import write_table
from picksort.workbench.export import report as reporting
from picksort.workbench.export.ctfs import add_ctfs
from picksort.workbench.export.draft import Draft
from picksort.workbench.export.map import add_map
from picksort.workbench.export.particles import add_particles
from picksort.workbench.export.sorting import add_classes, add_labels
from picksort.workbench.out_of_date import out_of_date_notes
from picksort.workbench.project import Workbench
from picksort.workbench.wording import with_fields


def export(bench: Workbench, progress: Progress = silent, format: str | None = None) -> dict[str, Any]:
    """Finish any picking and measuring, and write everything. An earlier export is never touched.

    ``format`` names one more format for the picks. Gives the new folder and its ``name``, each file with what
    it holds, the ``commands``, and ``notes``.
    """
    progress("Starting", 0, 1)
    bench.training.pick_rest(progress)
    name = next(name for name in _names() if not bench.store.path("exports", name).exists())
    with bench.store.making("exports", name) as folder, Outputs() as outputs:
        job = Draft(bench, folder, outputs, reporting.start_report(bench), progress, format)
        for step in (add_ctfs, _picks, add_labels, add_classes, add_particles, add_map):
            progress("Writing", 0, 1)
            step(job)
        notes = [*out_of_date_notes(bench), *bench.notes(), *map(with_fields, job.notes)]
        job.notes = list(dict.fromkeys(notes))
        if not job.files:
            raise PicksortError(
                "There is nothing to export yet. Mark examples in Pick, or label objects in Sort."
            )
        if job.commands:
            job.commands[:0] = [
                f"cd {shlex.quote(str(folder))}",
                f"IMAGES={shlex.quote(str(bench.library.folder))}",
                "OUT=repeat",
            ]
            script = "\n".join(["#!/bin/sh", "set -e", *job.commands, ""])
            job.stage("repeat.sh", "The commands below. Set IMAGES to the whole data set.").write_bytes(
                os.fsencode(script)
            )
        reporting.end_report(job.page, job.notes, job.commands)
        job.page.write(job.stage("report.html", "Figures and pictures, in one file to share."))
    files = list(job.files.items())
    return {"name": name, "folder": str(folder), "files": files, "commands": job.commands, "notes": job.notes}


def _names() -> Iterator[str]:
    now = datetime.now().strftime("%Y-%m-%d_%H%M")
    return (now if number == 1 else f"{now}_{number}" for number in count(1))


def _picks(job: Draft) -> None:
    picking, library = job.bench.picking, job.bench.library
    if len(examples := job.bench.training.examples()):
        write_table(examples, job.stage("examples.csv", "The examples and junk that training uses."))
    picked = list(picking.histograms())
    if not (picking.run or len(examples)):
        return
    picks, names = picking.table(), library.images(picked).names
    write_picks(
        picks, job.listed("picks.csv", f"{len(picks):,} picks, with your corrections."), job.outputs, names
    )
    if set(picks) == {"image", "x", "y", "score"}:  # RELION cannot name a plane of a stack.
        write_picks(
            picks,
            job.listed("picks.star", "The same for RELION, with the folder picks/."),
            job.outputs,
            names,
        )
    if job.format:
        target = job.listed(f"picks_{named(job.format, WRITTEN)}", f"The picks in the format {job.format}.")
        write_picks(picks, target, job.outputs, names, format=job.format, box=picking.diameter)
    if picking.has_model:
        from picksort.picking.models import write_picker

        model = replace(picking.model(), threshold=picking.threshold)
        write_picker(model, job.stage("picker.safetensors", "The trained picker, with your threshold."))
        fitting, flags = job.bench.fitting, list[object]()
        if "pixel_size" in fitting.optics:
            flags = ["--pixel-size", fitting.optics["pixel_size"]]
        if model.phase_flipped:
            flags += ["--ctf", "$OUT/ctf.csv" if fitting.is_ours else "ctf.csv"]
        job.command("pick", "$IMAGES", "--model", "picker.safetensors", *flags, "--out", job.picks)
    problems = picking.summary()["problems"]
    job.notes += [
        f"{library.entry(image).title} has no picks: {reason}."
        for image, reason in list(problems.items())[:20]
    ]
    reporting.report_picks(job.page, job.bench, picks)
