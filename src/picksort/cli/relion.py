"""The commands ``relion screen``, ``relion pick`` and ``relion classes``, which RELION's External job runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from picksort.cli.common import DeviceOption, SeedOption, progress_bar, report
from picksort.cli.screen import SymmetryOption, summary
from picksort.core.errors import PicksortError
from picksort.core.wording import counted

if TYPE_CHECKING:
    from picksort.pipelines.relion import RelionJob

commands = typer.Typer()
_jobs = typer.Typer(help="Run as a RELION External job.", no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(_jobs, name="relion")

_Folder = Annotated[Path, typer.Option("--o", metavar="DIR", help="The job's folder. RELION gives it.")]
_Threads = Annotated[int | None, typer.Option("--j", min=1, metavar="N", help="Threads. RELION gives it.")]
_Version = Annotated[
    int | None,
    typer.Option("--relion_version", min=3, max=5, metavar="N", help="3, 4 or 5. By default the project's."),
]
_Ignored = Annotated[str | None, typer.Option("--pipeline_control", hidden=True)]
_Size = Annotated[str | None, typer.Option(metavar="SIZE", help="Pixels, or ångströms as 180A.")]
_Examples = Annotated[
    list[Path] | None,
    typer.Option(
        "--in_coords",
        "--in_parts",
        "--examples",
        metavar="FILE",
        help="The examples: a Manual picking job's coordinates, selected particles, or any file of picks.",
    ),
]
_Model = Annotated[Path | None, typer.Option(metavar="FILE", help="A saved model, in place of examples.")]


class _JobCommand(TyperCommand):
    """Without a marker for a mistyped parameter, RELION would show the job as running for ever."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        folders = args[args.index("--o") + 1 :][:1] if "--o" in args else []
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if folders and not isinstance(error, typer.Exit):
                from picksort.io.relion_job import marked_job

                with marked_job(Path(folders[0])):
                    raise
            raise


@contextmanager
def _running(folder: Path, threads: int | None, version: int | None) -> Iterator["RelionJob"]:
    from picksort.io.relion_job import marked_job

    if threads:
        os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), str(threads)))
    with marked_job(folder), progress_bar() as progress:
        from picksort.pipelines.relion import RelionJob

        job = RelionJob(folder, version, progress)
        job.progress("Starting", 0, 1)
        yield job


def _one_file(examples: list[Path] | None) -> Path | None:
    if examples and len(examples) > 1:
        raise PicksortError("Give the examples as coordinates or as particles, not both.")
    return examples[0] if examples else None


@_jobs.command(cls=_JobCommand)
def screen(
    folder: _Folder,
    micrographs: Annotated[
        Path, typer.Option("--in_mics", metavar="STAR", help="The micrographs, with their optics.")
    ],
    examples: _Examples = None,
    model: _Model = None,
    diameter: _Size = None,
    symmetry: SymmetryOption = "C1",
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    threads: _Threads = None,
    version: _Version = None,
    _: _Ignored = None,
) -> None:
    """Go from micrographs to clean particles and a map, for RELION's 3D refinement."""
    with _running(folder, threads, version) as job:
        from picksort.pipelines.relion import hand_over_screen
        from picksort.pipelines.screen.screen import screen

        result = screen(
            micrographs,
            folder,
            examples=_one_file(examples),
            model=model,
            diameter=diameter,
            symmetry=symmetry,
            overwrite=True,
            device=device,
            seed=seed,
            progress=job.progress,
        )
        hand_over_screen(job, result)
    report(result, summary(result), as_json=False)


@_jobs.command(cls=_JobCommand)
def pick(
    folder: _Folder,
    micrographs: Annotated[Path, typer.Option("--in_mics", metavar="STAR", help="The micrographs to pick.")],
    examples: _Examples = None,
    model: _Model = None,
    diameter: _Size = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="As for picksort pick.")] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="T", help="The least score to keep, 0 to 1.")
    ] = None,
    margin: Annotated[
        float | None, typer.Option(metavar="DIAMETERS", help="Fade scores this near the edge.")
    ] = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    threads: _Threads = None,
    version: _Version = None,
    _: _Ignored = None,
) -> None:
    """Pick micrographs, for RELION's Particle extraction."""
    with _running(folder, threads, version) as job:
        from picksort.picking.pick import pick
        from picksort.pipelines.relion import hand_over_picks

        picks = pick(
            micrographs,
            _one_file(examples),
            model=model,
            diameter=diameter,
            method=method,
            threshold=threshold,
            margin=margin,
            out=folder / "picks.csv",
            save_model=folder / "picker.safetensors",
            overwrite=True,
            device=device,
            seed=seed,
            progress=job.progress,
        )
        hand_over_picks(job, micrographs, picks)
    lines = [
        f"Picked {counted(len(picks), 'particle')} in {counted(len(picks.images), 'micrograph')}, with a "
        f"diameter of {picks.model.diameter:.4g} px and the threshold {picks.model.threshold:g}.",
        f"Look at {folder / 'picks_preview.png'}",
    ]
    report(picks, lines, as_json=False)


@_jobs.command(cls=_JobCommand)
def classes(
    folder: _Folder,
    particles: Annotated[Path, typer.Option("--in_parts", metavar="STAR", help="Extracted particles.")],
    count: Annotated[int | None, typer.Option(min=1, metavar="K", help="As for picksort classes.")] = None,
    diameter: _Size = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    threads: _Threads = None,
    version: _Version = None,
    _: _Ignored = None,
) -> None:
    """Find 2D classes, and select the particles of the good ones."""
    with _running(folder, threads, version) as job:
        from picksort.particles.classes import classes
        from picksort.pipelines.relion import hand_over_classes

        found = classes(
            particles,
            count,
            folder,
            diameter=diameter,
            device=device,
            seed=seed,
            overwrite=True,
            progress=job.progress,
        )
        kept = hand_over_classes(job, found)
    lines = [
        f"Kept {kept.kept.sum():,} of {len(kept.kept):,} particles, in {len(kept.classes)} of "
        f"{len(found.table)} classes: {folder / 'selected.star'}",
        f"Look at {folder / 'classes.png'}",
    ]
    report(found, lines, as_json=False)
