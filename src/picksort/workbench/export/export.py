"""Writing a project's results, its report and the commands that repeat it, into a new folder."""

import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.io.outputs import Outputs
from picksort.io.picks import write_picks
from picksort.io.picks.catalogue import WRITTEN, named
from picksort.io.tables import write_table
from picksort.plotting.html import Page
from picksort.workbench.export import report as reporting
from picksort.workbench.inputs import changed
from picksort.workbench.out_of_date import out_of_date, out_of_date_notes
from picksort.workbench.project import Workbench
from picksort.workbench.wording import with_fields

_MAP_FILES = {
    "filtered.mrc": "The 3D map, filtered to its resolution.",
    "half1.mrc": "One half map, unmasked and unfiltered.",
    "half2.mrc": "The other.",
    "fsc.csv": "Their Fourier shell correlation.",
}


@dataclass
class _Export:
    """What the steps add to."""

    bench: Workbench
    folder: Path
    outputs: Outputs
    page: Page
    progress: Progress
    format: str | None
    files: dict[str, str] = field(default_factory=dict)
    commands: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def listed(self, name: str, about: str) -> Path:
        self.files[name] = about
        return self.folder / name

    def stage(self, name: str, about: str) -> Path:
        return self.outputs.stage(self.listed(name, about))

    def command(self, *words: object) -> None:
        """``$IMAGES`` and ``$OUT`` are the shell's variables, and need quotes that let them expand."""
        for name, choice in (
            self.bench.store.facts.setting("reading", {}).items() if "$IMAGES" in words else ()
        ):
            words += f"--{name}", "none" if choice is False else choice
        quoted = (f'"{word}"' if str(word).startswith("$") else shlex.quote(str(word)) for word in words)
        self.commands.append(" ".join(["picksort", *quoted]))

    @property
    def picks(self) -> str:
        """The picks that the later commands start from."""
        return "$OUT/picks.csv" if self.bench.picking.has_model else "picks.csv"


def export(bench: Workbench, progress: Progress = silent, format: str | None = None) -> dict[str, Any]:
    """Finish any picking and measuring, and write everything. An earlier export is never touched.

    ``format`` names one more format for the picks. Gives the new folder and its ``name``, each file with what
    it holds, the ``commands``, and ``notes``.
    """
    progress("Starting", 0, 1)
    bench.training.pick_rest(progress)
    name = next(name for name in _names() if not bench.store.path("exports", name).exists())
    with bench.store.making("exports", name) as folder, Outputs() as outputs:
        job = _Export(bench, folder, outputs, reporting.start_report(bench), progress, format)
        for step in (_ctfs, _picks, _labels, _classes, _particles, _map):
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


def _picks(job: _Export) -> None:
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
        fitting, size, flags = job.bench.fitting, picking.picker.get("size"), list[object]()
        if "pixel_size" in fitting.optics:  # The model may record the files' pixel size, or the user's.
            size, flags = size or model.diameter, ["--pixel-size", fitting.optics["pixel_size"]]
        if size:
            flags += ["--diameter", size]
        if model.phase_flipped:
            flags += ["--ctf", "$OUT/ctf.csv" if fitting.is_ours else "ctf.csv"]
        job.command("pick", "$IMAGES", "--model", "picker.safetensors", *flags, "--out", job.picks)
    problems = picking.summary()["problems"]
    job.notes += [
        f"{library.entry(image).title} has no picks: {reason}."
        for image, reason in list(problems.items())[:20]
    ]
    reporting.report_picks(job.page, job.bench, picks)


def _labels(job: _Export) -> None:
    sorting, plan = job.bench.sorting, job.bench.sorting.plan
    for source in ("images", "picks", "windows"):
        labels = sorting.labels.of(source)
        if len(table := sorting.labels.references(list(labels))):
            given = pd.Series(list(labels.values()))[table.index]
            table = table.assign(
                label=[own.name for own in given], role=["audit" if own.audit else "" for own in given]
            )
            is_main = plan.source == source if plan else "labels.csv" not in job.files
            write_table(
                table,
                job.stage("labels.csv" if is_main else f"labels_{source}.csv", f"Your labels of {source}."),
            )


def _classes(job: _Export) -> None:
    sorting = job.bench.sorting
    if (plan := sorting.plan) is None or "labels.csv" not in job.files:
        return
    from picksort.sorting.model import write_sorter
    from picksort.sorting.sort import summarise
    from picksort.sorting.statistics import write_counts

    if sorting.current is None or out_of_date(job.bench, "features"):
        sorting.measure(plan, job.progress)
    classifier = sorting.measured().classifier
    taught, collection = classifier.taught(), classifier.collection
    if taught.trained is None:
        job.notes.append("Nothing is sorted yet, since that needs labels of two classes.")
        return
    result = summarise(collection, taught.labelling, taught.trained, progress=job.progress)
    classes, counts = result.classes, result.counts
    write_table(
        classes, job.stage("classes.csv", f"The class and confidence of each of {len(classes):,} objects.")
    )
    write_counts(counts, job.stage("counts.csv", "The count of each class, overall and in each field."))
    write_sorter(taught.trained.model, job.stage("sorter.safetensors", "The trained classifier."))
    cutting = {
        "images": [],
        "picks": ["--picks", job.picks, "--box", plan.box],
        "windows": ["--window", plan.box],
    }
    outs = "--out", "$OUT/classes.csv", "--counts", "$OUT/counts.csv"
    job.command("sort", "$IMAGES", *cutting[plan.source], "--model", "sorter.safetensors", *outs)
    job.notes += [f"{item.ref} was not sorted: {item.reason}." for item in collection.skipped[:20]]
    reporting.report_classes(job.page, classifier, result)


def _ctfs(job: _Export) -> None:
    fitting = job.bench.fitting
    if not fitting.rows():
        return
    from picksort.io.ctf_tables import COLUMNS, write_ctf_table

    table = fitting.table().reindex(columns=COLUMNS)
    write_ctf_table(table, job.stage("ctf.csv", "The CTF of each micrograph."))
    if fitting.is_ours:
        flags = {
            "pixel_size": "--pixel-size",
            "voltage_kv": "--voltage",
            "cs_mm": "--cs",
            "amplitude_contrast": "--amplitude-contrast",
        }
        optics = job.bench.store.facts.setting("ctf")["optics"]
        job.command(
            "ctf",
            "$IMAGES",
            *(word for name, value in optics.items() for word in (flags[name], value)),
            "--out",
            "$OUT/ctf.csv",
        )
    reporting.report_ctfs(job.page, table, len(fitting.usable()))


def _particles(job: _Export) -> None:
    cleaning, fitting = job.bench.cleaning, job.bench.fitting
    if not (about := cleaning.about) or not cleaning.kept():
        return
    last = cleaning.round()
    cleaning.write_kept(
        job.listed("particles.star", "The kept particles for RELION or cryoSPARC, with the folder stacks/.")
    )
    shutil.copytree(
        job.bench.store.path("stacks", about["stacks"]) / "stacks", job.folder / "stacks", copy_function=_link
    )
    shutil.copyfile(
        last.folder / "classes.mrcs", job.stage("averages.mrcs", "The class averages of the last round.")
    )
    ctf = ["--ctf", "$OUT/ctf.csv" if fitting.is_ours else "ctf.csv"] if fitting.run else []
    scale = ["--pixel-size", fitting.optics["pixel_size"]] if "pixel_size" in fitting.optics else []
    job.command(
        "extract",
        job.picks,
        "--box",
        about["box"],
        "--rescale",
        about["size"],
        *ctf,
        *scale,
        "--out",
        "$OUT/particles",
    )
    job.command(
        "classes",
        "$OUT/particles/particles.star",
        "--count",
        len(last.table),
        "--diameter",
        about["mask"],
        "--out",
        "$OUT/classes2d",
    )
    job.command("keep", "$OUT/classes2d", "--auto", "--out", "$OUT/kept.star")
    reporting.report_averages(job.page, last, cleaning.kept(), len(about["rounds"]))


def _link(source: str, target: str) -> None:
    """Stacks are large and never change, so an export shares them where the file system can."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _map(job: _Export) -> None:
    refining = job.bench.refining
    if not (about := refining.about):
        return
    for name, text in _MAP_FILES.items():
        shutil.copyfile(refining.folder / name, job.stage(name, text))
    reporting.report_map(job.page, about, refining.folder)
    if "inputs" not in about or changed(about["inputs"], refining.inputs()):
        job.notes.append(
            "The map's poses were left out, since they may be of other particles than those kept."
        )
        return
    shutil.copyfile(
        refining.folder / "particles.star", job.stage("refined.star", "The particles with their 3D poses.")
    )
    start = []
    if reference := refining.reference_file(about["reference"]):
        shutil.copyfile(reference, job.stage("reference.mrc", "The map that the refinement started from."))
        start = ["--reference", "reference.mrc"]
    shape = "--symmetry", about["symmetry"], "--diameter", job.bench.cleaning.about["mask"]
    job.command("refine", "$OUT/kept.star", *shape, *start, "--out", "$OUT/refined")
