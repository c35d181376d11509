"""From picks to clean particles: the commands ``ctf``, ``transfer``, ``extract``, ``classes`` and ``keep``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from picksort.cli.common import (
    SIZE_HELP,
    SKIPPED_STATUS,
    AxesOption,
    ChannelsOption,
    DeviceOption,
    FormatOption,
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
from picksort.cli.particle_options import AmplitudeOption, CsOption, NoCtfOption, VoltageOption, class_numbers
from picksort.core.errors import PicksortError
from picksort.particles.methods.ctf_search import Search

commands = typer.Typer()

PicksArgument = Annotated[
    Path, typer.Argument(metavar="PICKS", help="A table of picks, or RELION's STAR files.")
]


@commands.command()
def ctf(
    images: ImagesArgument,
    out: Annotated[
        Path, typer.Option(metavar="TABLE", help=".csv, or .star for RELION. A picture goes beside it.")
    ],
    pixel_size: PixelSizeOption = None,
    voltage: VoltageOption = None,
    cs: CsOption = None,
    amplitude_contrast: AmplitudeOption = None,
    spectra: Annotated[
        bool, typer.Option("--spectra", help="The images are amplitude spectra already.")
    ] = False,
    phase_plate: Annotated[
        bool, typer.Option("--phase-plate", "--phase-shift", help="Fit a phase shift too.")
    ] = False,
    min_defocus: Annotated[
        float, typer.Option(metavar="A", help="The least defocus searched.")
    ] = Search.least_defocus,
    max_defocus: Annotated[
        float, typer.Option(metavar="A", help="The most defocus searched.")
    ] = Search.most_defocus,
    coarsest: Annotated[
        float, typer.Option(metavar="A", help="Where the band of the fit begins.")
    ] = Search.coarsest,
    finest: Annotated[float, typer.Option(metavar="A", help="Where it ends.")] = Search.finest,
    pictures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw every fit into this folder.")
    ] = None,
    z: ZOption = None,
    axes: AxesOption = None,
    channels: ChannelsOption = None,
    pattern: PatternOption = None,
    leave_out: LeaveOutOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Fit each micrograph's defocus and astigmatism."""
    from picksort.execution.cluster import cluster
    from picksort.io.image_set import open_images
    from picksort.particles.ctf import ctf

    with cluster(workers, scheduler), progress_bar() as progress:
        result = ctf(
            open_images(images, z=z, axes=axes, channels=channels, pattern=pattern, leave_out=leave_out),
            out,
            pixel_size=pixel_size,
            voltage_kv=voltage,
            cs_mm=cs,
            amplitude_contrast=amplitude_contrast,
            spectra=spectra,
            phase_plate=phase_plate,
            min_defocus=min_defocus,
            max_defocus=max_defocus,
            coarsest=coarsest,
            finest=finest,
            pictures=pictures,
            overwrite=overwrite,
            progress=progress,
        )
    table, good = result.table, result.table.drop(result.failed.index)
    lines = [f"Fitted {len(good)} of {len(table)} images: {out}, {out.with_suffix('.png')}"]
    if len(good):
        defocus, first = (good["defocus_u"] + good["defocus_v"]) / 2e4, good.iloc[0]
        lines += [
            f"Defocus {defocus.min():.2f} to {defocus.max():.2f} µm; "
            f"rings fitted to {good['fit_resolution'].median():.1f} Å (median).",
            f"Optics: {first['voltage_kv']:g} kV, Cs {first['cs_mm']:g} mm, "
            f"amplitude contrast {first['amplitude_contrast']:g}.",
        ]
    report(result, lines + _resumed(result.resumed), as_json)
    if good.empty:
        raise typer.Exit(SKIPPED_STATUS)


@commands.command()
def transfer(
    picks: PicksArgument,
    source: Annotated[
        list[str],
        typer.Option(
            "--from",
            metavar="IMAGES",
            help="The picked images: a folder, a quoted glob or a file. Repeatable.",
        ),
    ],
    target: Annotated[
        list[str], typer.Option("--to", metavar="IMAGES", help="Their partners, in the same order.")
    ],
    out: Annotated[Path, typer.Option(metavar="PICKS", help="The picks on the partners: .csv or .star.")],
    max_rotation: Annotated[
        float, typer.Option(metavar="DEGREES", help="The largest rotation searched.")
    ] = 5,
    format: FormatOption = None,
    box: Annotated[float | None, typer.Option(metavar="PX", help="For formats that need a box size.")] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Carry picks from one image of each focal pair to the other."""
    with progress_bar() as progress:
        from picksort.particles.transfer import transfer

        result = transfer(
            picks,
            source,
            target,
            out,
            max_rotation_deg=max_rotation,
            format=format,
            box=box,
            overwrite=overwrite,
            progress=progress,
        )
    pairs = result.pairs.to_dict("records")
    lines = [f"Carried {len(result.picks)} picks across {len(pairs)} pairs: {out}"]
    lines += [
        f"  {Path(pair['from']).name} to {Path(pair['to']).name}: "
        f"x {pair['shift_x']:+.1f}, y {pair['shift_y']:+.1f} px, {pair['rotation']:+.2f}°"
        for pair in pairs[:10]
    ]
    report(result, lines, as_json)


@commands.command()
def extract(
    picks: PicksArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for particles.star and the stacks.")],
    diameter: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help=f"{SIZE_HELP} By default the picks' own. It gives the box.",
        ),
    ] = None,
    box: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="The side of the box, as 280A. By default 1.5 diameters."),
    ] = None,
    ctf: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="CTFs: our table, RELION's STAR file, or CTFFIND's folder."),
    ] = None,
    rescale: Annotated[
        int | None, typer.Option(metavar="PX", help="Shrink the boxes to this even size.")
    ] = None,
    phase_flip: Annotated[
        bool, typer.Option("--phase-flip", help="Flip phases. RELION must then be told: --ctf_phase_flipped.")
    ] = False,
    contrast: Annotated[
        Literal["auto", "dark", "bright"],
        typer.Option(
            case_sensitive=False,
            help="In the micrographs. By default as the picks say.",
        ),
    ] = "auto",
    keep_hot_pixels: Annotated[
        bool, typer.Option("--keep-hot-pixels", help="Do not replace isolated, extreme pixels.")
    ] = False,
    images: Annotated[
        list[str] | None,
        typer.Option(
            "--images", metavar="IMAGES", help="The micrographs, if the picks' names do not lead to them."
        ),
    ] = None,
    pixel_size: PixelSizeOption = None,
    voltage: VoltageOption = None,
    cs: CsOption = None,
    amplitude_contrast: AmplitudeOption = None,
    min_defocus: Annotated[
        float | None, typer.Option(metavar="A", help="Leave out images closer to focus.")
    ] = None,
    max_defocus: Annotated[
        float | None, typer.Option(metavar="A", help="Leave out images further from it.")
    ] = None,
    max_fit_resolution: Annotated[
        float | None, typer.Option(metavar="A", help="Leave out images whose rings were not fitted this far.")
    ] = None,
    min_ctf_score: Annotated[
        float | None, typer.Option(metavar="S", help="Leave out images whose fit scores less.")
    ] = None,
    z: ZOption = None,
    axes: AxesOption = None,
    channels: ChannelsOption = None,
    pattern: PatternOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Cut picks into normalised particle stacks, as RELION does."""
    from picksort.execution.cluster import cluster
    from picksort.io.image_set import open_images
    from picksort.particles.extract import extract

    found = open_images(
        images or [], z=z, axes=axes, channels=channels, pattern=pattern, may_be_empty=not images
    )
    with cluster(workers, scheduler), progress_bar() as progress:
        result = extract(
            picks,
            box,
            out,
            diameter=diameter,
            images=found,
            ctf=ctf,
            rescale=rescale,
            phase_flip=phase_flip,
            contrast=contrast,
            keep_hot_pixels=keep_hot_pixels,
            pixel_size=pixel_size,
            voltage_kv=voltage,
            cs_mm=cs,
            amplitude_contrast=amplitude_contrast,
            min_defocus=min_defocus,
            max_defocus=max_defocus,
            max_fit_resolution=max_fit_resolution,
            min_ctf_score=min_ctf_score,
            overwrite=overwrite,
            progress=progress,
        )
    lines = [
        f"Extracted {len(result.particles)} particles from {result.images} images: {result.path}",
        f"Boxes of {result.box} px, written as {result.size} px at {result.pixel_size:.4g} Å. The particles are "
        + ("dark, so they were inverted." if result.inverted else "bright, so they were not inverted."),
    ]
    if phase_flip:
        lines.append("They are phase-flipped. picksort will know; RELION needs --ctf_phase_flipped.")
    report(result, lines + _resumed(result.resumed), as_json)


@commands.command()
def classes(
    particles: Annotated[
        Path, typer.Argument(metavar="PARTICLES", help="A RELION STAR file, or extract's folder.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the averages, poses and contact sheet.")
    ],
    count: Annotated[
        int | None,
        typer.Option(metavar="K", help="How many classes. By default one for 50 particles, from 4 to 50."),
    ] = None,
    diameter: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="Of the mask: the stack's pixels, or 180A. By default from the particles' diameter, or the box.",
        ),
    ] = None,
    method: Annotated[
        Literal["likelihood", "msa"],
        typer.Option(case_sensitive=False, help="msa aligns, finds eigenimages and clusters."),
    ] = "likelihood",
    no_ctf: NoCtfOption = False,
    pixel_size: PixelSizeOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Align particles and sort them into 2D classes, with no reference."""
    with progress_bar() as progress:
        from picksort.particles.classes import classes

        result = classes(
            particles,
            count,
            out,
            diameter=diameter,
            method=method,
            use_ctf=not no_ctf,
            pixel_size=pixel_size,
            device=device,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    table = result.table
    good, used = table[table["auto"] == 1], "CTFs were used." if result.used_ctf else "No CTF was used."
    lines = [
        f"Sorted {len(result.particles)} particles into {len(table)} classes: {out / 'classes.png'}",
        f"Mask {result.diameter_px:.0f} px ({result.diameter_px * result.pixel_size:.0f} Å). {used}",
    ]
    if len(good):
        choice = "--group 1" if table["group"].max() > 1 else "--auto"
        lines += [
            f"{len(good)} classes look good, with {good['particles'].sum()} particles; "
            f"the best reaches {good['resolution'].min():.1f} Å.",
            f"Next: picksort keep {out} {choice} --out kept.star",
        ]
    report(result, lines, as_json)


@commands.command()
def keep(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What classes wrote.")],
    out: Annotated[
        Path | None, typer.Option(metavar="PARTICLES", help="The STAR file of the kept particles.")
    ] = None,
    classes: Annotated[
        str | None, typer.Option(metavar="1,4,7-9", help="The classes to keep, whole.")
    ] = None,
    junk: Annotated[
        str | None,
        typer.Option(
            metavar="2,5", help="Classes to drop, and to make junk examples, however good they look."
        ),
    ] = None,
    auto: Annotated[
        bool, typer.Option("--auto", help="Keep the good classes, less members that fit poorly.")
    ] = False,
    group: Annotated[
        int | None,
        typer.Option(metavar="N", help="As --auto, but for one group of classes of like size and shape."),
    ] = None,
    examples: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write examples for pick: the kept recentred, and the --junk classes."
        ),
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Keep the particles of good classes."""
    if not auto and classes is None and group is None:
        raise PicksortError("Give --classes, --auto or both.")
    if out is None and examples is None:
        raise PicksortError("Give --out, --examples or both.")
    from picksort.particles.keep import keep

    result = keep(
        folder,
        None if classes is None else class_numbers(classes),
        out,
        auto=auto,
        group=group,
        examples=examples or False,
        junk=class_numbers(junk) if junk else (),
        overwrite=overwrite,
    )
    trimmed = f", less {result.trimmed} members that fit poorly" if result.trimmed else ""
    lines = [
        f"Kept {len(result.particles)} of {len(result.kept)} particles" + (f": {out}" if out else "."),
        f"Classes {','.join(map(str, result.classes))}{trimmed}.",
    ]
    if examples:
        also = f", with {result.figures()['junk']} as junk" if junk else ""
        lines.append(f"Wrote them as examples{also}: {examples}")
    report(result, lines, as_json)


def _resumed(count: int) -> list[str]:
    return [f"Resumed: an earlier run had done {count:,} of the images."] if count else []
