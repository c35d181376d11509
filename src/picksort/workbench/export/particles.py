"""The export's kept particles and class averages."""

import os
import shutil
from typing import TYPE_CHECKING

from picksort.particles.plots.class_averages import averages_figure
from picksort.plotting.html import Page
from picksort.workbench.export.draft import Draft

if TYPE_CHECKING:
    from picksort.workbench.clean.rounds import Round


def add_particles(draft: Draft) -> None:
    """Write the kept particles, their stacks and the last averages."""
    cleaning, fitting = draft.bench.cleaning, draft.bench.fitting
    if not (about := cleaning.about) or not cleaning.kept():
        return
    last = cleaning.round()
    cleaning.write_kept(
        draft.listed("particles.star", "The kept particles for RELION or cryoSPARC, with the folder stacks/.")
    )
    shutil.copytree(
        draft.bench.store.path("stacks", about["stacks"]) / "stacks",
        draft.folder / "stacks",
        copy_function=_link,
    )
    shutil.copyfile(
        last.folder / "classes.mrcs", draft.stage("averages.mrcs", "The class averages of the last round.")
    )
    ctf = ["--ctf", "$OUT/ctf.csv" if fitting.is_ours else "ctf.csv"] if fitting.run else []
    scale = ["--pixel-size", fitting.optics["pixel_size"]] if "pixel_size" in fitting.optics else []
    draft.command(
        "extract",
        draft.picks,
        "--box",
        about["box"],
        "--rescale",
        about["size"],
        *ctf,
        *scale,
        "--out",
        "$OUT/particles",
    )
    draft.command(
        "classes",
        "$OUT/particles/particles.star",
        "--count",
        len(last.table),
        "--diameter",
        about["mask"],
        "--out",
        "$OUT/classes2d",
    )
    draft.command("keep", "$OUT/classes2d", "--auto", "--out", "$OUT/kept.star")
    _report_averages(draft.page, last, cleaning.kept(), len(about["rounds"]))


def _link(source: str, target: str) -> None:
    """Stacks are large and never change, so an export shares them where the file system can."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _report_averages(page: Page, last: "Round", kept: list[int], rounds: int) -> None:
    """The last round's averages, with those kept marked."""
    sizes = last.table.set_index("class")["particles"]
    page.heading("2D classes")
    page.text(
        f"Round {rounds}: kept {sizes[kept].sum():,} of {sizes.sum():,} particles, "
        f"in {len(kept)} of {(sizes > 0).sum()} classes."
    )
    page.picture(
        averages_figure(last.averages, sizes.to_numpy(), sizes.index.isin(kept)),
        "Kept classes are framed, and rejected ones are faded.",
    )
