"""The export's kept particles and class averages."""

import os
import shutil
from pathlib import Path

from picksort.core.wording import counted
from picksort.io.stack_folder import STACKS
from picksort.particles.plots.class_averages import averages_figure
from picksort.workbench.export.draft import Draft
from picksort.workbench.export.script import command_line, flags

KEPT = "$OUT/kept.star"


def add_particles(draft: Draft) -> None:
    """Write the kept particles, their stacks and the last averages."""
    cleaning, caveat = draft.bench.cleaning, draft.caveat("classes")
    if not cleaning.about:
        return
    if kept := cleaning.kept_count():
        about = (
            f"{counted(kept, 'kept particle')} for RELION or cryoSPARC, with the folder {STACKS}/.{caveat}"
        )
        cleaning.write_kept(draft.listed("particles.star", about))
        _add_stacks(draft)
        _add_commands(draft)
    else:
        draft.notes.append("There is no particles.star, since no particle is kept.")
    averages = draft.stage("averages.mrcs", f"The class averages of the last round.{caveat}")
    shutil.copyfile(cleaning.round().folder / "classes.mrcs", averages)
    draft.notes += cleaning.notes()
    _report_averages(draft)


def _add_stacks(draft: Draft) -> None:
    """Stacks are large and never change, so an export shares them where the file system can."""
    cleaning = draft.bench.cleaning
    source, target = (
        draft.bench.store.path("stacks", cleaning.about["stacks"]) / STACKS,
        draft.folder / STACKS,
    )
    target.mkdir()
    for name in (Path(stack).name for stack in cleaning.kept_particles().members["stack"].unique()):
        try:
            os.link(source / name, target / name)
        except OSError:
            shutil.copyfile(source / name, target / name)


def _add_commands(draft: Draft) -> None:
    bench, about = draft.bench, draft.bench.cleaning.about
    options = {
        "diameter": bench.picking.size,
        "rescale": about["size"],
        "ctf": draft.ctfs,
        **bench.fitting.optics,
    }
    particles = "$OUT/particles"
    draft.command("extract", draft.picks, "--images", "$IMAGES", *flags(options), "--out", particles)
    for number, run in enumerate(about["rounds"], start=1):
        folder, count = f"$OUT/classes{number}", len(bench.cleaning.round(run).table)
        draft.command("classes", particles, "--count", count, "--out", folder)
        particles = KEPT if run == about["rounds"][-1] else f"$OUT/kept{number}.star"
        _add_keep(draft, run, number, folder, particles)


def _add_keep(draft: Draft, run: str, number: int, folder: str, out: str) -> None:
    """Verdicts go by the classes' numbers, so they hold only where the same classes come out again."""
    decision, automatic = (
        draft.bench.cleaning.decision(run),
        command_line("keep", folder, "--auto", "--out", out),
    )
    if not (decision.whole or decision.junk):
        draft.commands.append(automatic)
        return
    judged = f"round{number}.csv"
    shutil.copyfile(draft.bench.cleaning.round(run).folder / "classes.csv", draft.stage_for_script(judged))
    lists = {"classes": decision.whole, "junk": decision.junk}
    verdicts = flags({name: ",".join(map(str, numbers)) for name, numbers in lists.items() if numbers})
    draft.commands += [
        f'if cmp -s {judged} "{folder}/classes.csv"; then',
        "    "
        + command_line("keep", folder, *verdicts, *(["--auto"] if decision.trims else []), "--out", out),
        "else",
        f'    echo "Round {number} gave other classes than you judged, so they are chosen automatically." >&2',
        "    " + automatic,
        "fi",
    ]


def _report_averages(draft: Draft) -> None:
    """The last round's averages, with those kept marked."""
    cleaning, page = draft.bench.cleaning, draft.section("2D classes", "classes")
    last, decision = cleaning.round(), cleaning.decision()
    sizes = decision.sizes
    page.text(
        f"Round {len(cleaning.about['rounds'])}: kept {cleaning.kept_count():,} of "
        f"{counted(int(sizes.sum()), 'particle')}, in {len(decision.classes)} of "
        f"{counted(int((sizes > 0).sum()), 'class', 'classes')}."
    )
    page.picture(
        averages_figure(last.averages, sizes.to_numpy(), sizes.index.isin(decision.classes)),
        "Kept classes are framed, and rejected ones are faded.",
    )
