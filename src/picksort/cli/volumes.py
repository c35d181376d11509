"""Judging particles in 3D: the commands ``reconstruct``, ``refine``, ``fsc`` and ``compare``."""

from pathlib import Path
from typing import Annotated

import typer

from picksort.cli.common import (
    AxesOption,
    ChannelsOption,
    DeviceOption,
    JsonOption,
    OverwriteOption,
    PatternOption,
    PixelSizeOption,
    SeedOption,
    ZOption,
    progress_bar,
    report,
)
from picksort.cli.particle_options import AmplitudeOption, CsOption, NoCtfOption, VoltageOption, class_numbers

commands = typer.Typer()

ParticlesArgument = Annotated[
    Path, typer.Argument(metavar="PARTICLES", help="A RELION STAR file, or a folder with particles.star.")
]
MapFolderOption = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder for the maps, FSC and pictures.")
]
SymmetryOption = Annotated[str, typer.Option(metavar="G", help="Cn, Dn, T, O, I or I1, with RELION's axes.")]
ReferenceOption = Annotated[
    Path | None,
    typer.Option(metavar="MAP", help="A map of any box and pixel size. By default each half builds its own."),
]


@commands.command()
def reconstruct(
    particles: ParticlesArgument,
    out: MapFolderOption,
    symmetry: SymmetryOption = "C1",
    no_ctf: NoCtfOption = False,
    no_pictures: Annotated[
        bool, typer.Option("--no-pictures", help="Write only the maps and the FSC table.")
    ] = False,
    pixel_size: PixelSizeOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Build a 3D map and its half maps from particles with known poses."""
    with progress_bar() as progress:
        from picksort.volumes.reconstruct import reconstruct

        result = reconstruct(
            particles,
            out,
            symmetry=symmetry,
            use_ctf=not no_ctf,
            pixel_size=pixel_size,
            pictures=not no_pictures,
            device=device,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    first = f"Reconstructed {len(result.poses)} particles in {result.symmetry.name}: {out / 'map.mrc'}"
    report(result, [first, result.summary(), result.views_summary()], as_json)


@commands.command()
def refine(
    particles: ParticlesArgument,
    out: MapFolderOption,
    reference: ReferenceOption = None,
    symmetry: SymmetryOption = "C1",
    diameter: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE", help="Of the mask: the stack's pixels, or 180A. By default as in classes."
        ),
    ] = None,
    start_resolution: Annotated[
        float | None,
        typer.Option(
            metavar="A", help="The filter on the reference, in Å. By default a fifth of the diameter."
        ),
    ] = None,
    no_ctf: NoCtfOption = False,
    pixel_size: PixelSizeOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find the particles' 3D poses and their map, with or without a reference."""
    with progress_bar() as progress:
        from picksort.volumes.refine import refine

        result = refine(
            particles,
            out,
            reference=reference,
            symmetry=symmetry,
            diameter=diameter,
            start_resolution=start_resolution,
            use_ctf=not no_ctf,
            pixel_size=pixel_size,
            device=device,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    start = "two independent starts" if result.independent else f"a filter of {result.start_resolution:.0f} Å"
    lines = [
        f"Refined {len(result.poses)} particles in {result.symmetry.name}: {out / 'map.mrc'}",
        f"{len(result.iterations)} iterations from {start}"
        + (f", of which an interrupted run had done {result.resumed}." if result.resumed else "."),
    ]
    report(result, [*lines, result.summary(), result.views_summary(), f"Look at {out / 'map.png'}"], as_json)


@commands.command()
def fsc(
    first: Annotated[Path, typer.Argument(metavar="MAP", help="An MRC map.")],
    second: Annotated[
        Path, typer.Argument(metavar="MAP", help="Another, which is rescaled to match the first.")
    ],
    mask: Annotated[
        Path | None,
        typer.Option(metavar="MAP", help="A soft mask. Its effect is corrected by phase randomisation."),
    ] = None,
    align: Annotated[
        bool, typer.Option("--align", help="First lay the second map on the first, in either hand.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="TABLE", help="Write the curve as CSV.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="PICTURE", help="Draw the curve.")] = None,
    aligned: Annotated[
        Path | None, typer.Option(metavar="MAP", help="Align, and write the moved map.")
    ] = None,
    pixel_size: PixelSizeOption = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Measure the Fourier shell correlation of two maps, and their resolution."""
    from picksort.volumes.fsc import fsc

    result = fsc(
        first,
        second,
        mask=mask,
        align=align,
        out=out,
        plot=plot,
        aligned=aligned,
        pixel_size=pixel_size,
        seed=seed,
        overwrite=overwrite,
    )
    table = [] if out else [result.table.to_string(index=False, float_format="%.3f")]
    report(result, [*table, result.summary()], as_json)


@commands.command()
def compare(
    picks: Annotated[
        list[Path], typer.Argument(metavar="PICKS PICKS...", help="Sets of picks on the same images.")
    ],
    diameter: Annotated[
        str, typer.Option(metavar="SIZE", help="Of the particle: the images' pixels, or 180A.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the report, its tables and the maps.")
    ],
    truth: Annotated[
        Path | None,
        typer.Option(metavar="PICKS", help="The true positions. By default the class-edited union."),
    ] = None,
    ctf: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="What ctf wrote, or RELION's CTFs.")
    ] = None,
    symmetry: SymmetryOption = "C1",
    reference: ReferenceOption = None,
    review: Annotated[
        bool, typer.Option("--review", help="Stop at the union's classes, which do not show who picked what.")
    ] = False,
    keep: Annotated[
        str | None,
        typer.Option(metavar="1,4,7-9", help="The classes to keep, after --review. By default automatic."),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(min=1, metavar="K", help="How many classes. By default as in classes."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="T", help="Use weaker picks only in the curves: for files from pick --all."),
    ] = None,
    particles: Annotated[int, typer.Option(metavar="N", help="The most particles in each map.")] = 2000,
    rescale: Annotated[int, typer.Option(metavar="PX", help="The largest box of the maps.")] = 64,
    images: Annotated[
        list[str] | None,
        typer.Option(
            "--images", metavar="IMAGES", help="Where the images are, if the picks' names do not say."
        ),
    ] = None,
    pixel_size: PixelSizeOption = None,
    voltage: VoltageOption = None,
    cs: CsOption = None,
    amplitude_contrast: AmplitudeOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    z: ZOption = None,
    axes: AxesOption = None,
    channels: ChannelsOption = None,
    pattern: PatternOption = None,
) -> None:
    """Compare sets of picks by their overlap, precision and recall, and 3D maps."""
    with progress_bar() as progress:
        from picksort.io.image_set import open_images
        from picksort.volumes.compare import compare

        result = compare(
            picks,
            diameter,
            out,
            truth=truth,
            review=review,
            keep=None if keep is None else class_numbers(keep),
            overwrite=overwrite,
            progress=progress,
            symmetry=symmetry,
            reference=reference,
            ctf=ctf,
            voltage_kv=voltage,
            cs_mm=cs,
            amplitude_contrast=amplitude_contrast,
            images=open_images(
                images or [], z=z, axes=axes, channels=channels, pattern=pattern, may_be_empty=not images
            ),
            pixel_size=pixel_size,
            threshold=threshold,
            count=count,
            particles=particles,
            rescale=rescale,
            device=device,
            seed=seed,
        )
    if review:
        lines = [
            f"Sorted the {len(result.union)} objects of all the sets into classes: {out / 'classes.png'}",
            "Next: the same command, with the good classes as --keep 1,4,7-9 in place of --review.",
        ]
    else:
        lines = [result.sets.to_string(index=False, na_rep="-"), f"Report: {out / 'report.html'}"]
    report(result, lines, as_json)
