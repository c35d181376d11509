"""The command ``screen``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from picksort.cli.common import (
    SIZE_HELP,
    AxesOption,
    ChannelsOption,
    DeviceOption,
    ImagesArgument,
    JsonOption,
    LeaveOutOption,
    OverwriteOption,
    PatternOption,
    PixelSizeOption,
    SchedulerOption,
    SeedOption,
    WorkersOption,
    ZOption,
    progress_bar,
    report,
)
from picksort.cli.particle_options import AmplitudeOption, CsOption, VoltageOption

if TYPE_CHECKING:
    from picksort.pipelines.screen.result import ScreenResult

commands = typer.Typer()

SymmetryOption = Annotated[str, typer.Option(metavar="GROUP", help="Of the map: Cn, Dn, T, O, I or I1.")]


@commands.command()
def screen(
    images: ImagesArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for report.html and all the results.")],
    voltage: VoltageOption = None,
    cs: CsOption = None,
    symmetry: SymmetryOption = "C1",
    examples: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="About 20 clicks. Without any, the particles are searched for."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A saved picker, in place of examples.")
    ] = None,
    diameter: Annotated[
        str | None, typer.Option(metavar="SIZE", help=f"{SIZE_HELP} Estimated if not given.")
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Go on as micrographs arrive, until Ctrl-C.")
    ] = False,
    idle: Annotated[
        float | None,
        typer.Option(min=0, metavar="SECONDS", help="End --watch after this long with no new micrograph."),
    ] = None,
    max_fit_resolution: Annotated[
        float | None,
        typer.Option(
            metavar="A", help="Use no micrograph with a worse CTF fit. Limits default to the data's."
        ),
    ] = None,
    max_astigmatism: Annotated[
        float | None, typer.Option(metavar="A", help="Nor one more astigmatic.")
    ] = None,
    max_ice: Annotated[
        float | None, typer.Option(metavar="RATIO", help="Nor one with a stronger ring of ice; 1 is no ring.")
    ] = None,
    max_masked: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Nor one with more of it masked, 0 to 1.")
    ] = None,
    min_kept: Annotated[
        int | None, typer.Option(metavar="N", help="Nor one with fewer good particles.")
    ] = None,
    amplitude_contrast: AmplitudeOption = None,
    phase_plate: Annotated[bool, typer.Option("--phase-plate", help="Fit a phase shift too.")] = False,
    pixel_size: PixelSizeOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    z: ZOption = None,
    axes: AxesOption = None,
    channels: ChannelsOption = None,
    pattern: PatternOption = None,
    leave_out: LeaveOutOption = None,
) -> None:
    """From micrographs to clean particles, classes, a map and a verdict on the grid."""
    from picksort.execution.cluster import cluster
    from picksort.io.image_set import open_images
    from picksort.pipelines.screen.screen import screen

    with cluster(workers, scheduler), progress_bar() as progress:
        result = screen(
            open_images(
                images,
                z=z,
                axes=axes,
                channels=channels,
                pattern=pattern,
                leave_out=leave_out,
                may_be_empty=watch,
            ),
            out,
            examples=examples,
            model=model,
            diameter=diameter,
            voltage_kv=voltage,
            cs_mm=cs,
            amplitude_contrast=amplitude_contrast,
            phase_plate=phase_plate,
            symmetry=symmetry,
            max_fit_resolution=max_fit_resolution,
            max_astigmatism=max_astigmatism,
            max_ice=max_ice,
            max_masked=max_masked,
            min_kept=min_kept,
            watch=watch,
            idle=idle,
            pixel_size=pixel_size,
            overwrite=overwrite,
            device=device,
            seed=seed,
            progress=progress,
        )
    report(result, summary(result), as_json, out=out, report=result.report)


def summary(result: "ScreenResult") -> list[str]:
    """The verdict, and where to look."""
    resumed = [f"Resumed: an earlier run had begun on {result.resumed:,} of the micrographs."]
    return [*result.verdict, *(resumed if result.resumed else []), f"Look at {result.report}"]
