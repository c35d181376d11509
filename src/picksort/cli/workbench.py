"""The commands ``open`` and ``correct``."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from picksort.cli.common import (
    AxesOption,
    ChannelsOption,
    ImagesArgument,
    JsonOption,
    LeaveOutOption,
    OverwriteOption,
    ZOption,
    report,
)

commands = typer.Typer()


@commands.command("open")
def open_workbench(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The images. They are only ever read.")],
    project: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where your work is kept, in place of FOLDER/picksort-project."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port. By default 8765, if free."),
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    examples: Annotated[Path | None, typer.Option(metavar="FILE", help="Bring in examples and junk.")] = None,
    picks: Annotated[Path | None, typer.Option(metavar="FILE", help="Bring in existing picks.")] = None,
    labels: Annotated[Path | None, typer.Option(metavar="FILE", help="Bring in labels of classes.")] = None,
    ctf: Annotated[Path | None, typer.Option(metavar="TABLE", help="Bring in CTF fits.")] = None,
    z: Annotated[
        str | None,
        typer.Option(
            "--z", metavar="CHOICE", help="For z-stacks: max, mean, middle, a plane's number, or each."
        ),
    ] = None,
    axes: Annotated[str | None, typer.Option(metavar="LETTERS", help="The stored axes, such as CYX.")] = None,
    channels: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="Join files whose names differ in these, as DAPI,GFP; or none."),
    ] = None,
) -> None:
    """Open the workbench in a browser: pick, sort and clean by clicking."""
    from picksort.workbench.server.address import has_browser, listen, shown_in_browser
    from picksort.workbench.store.store import open_store

    with ExitStack() as stack:
        address = listen(port)
        stack.enter_context(address.listener)
        store = stack.enter_context(closing(open_store(folder, project)))
        typer.echo(address.url)
        is_read_only = store.database.is_read_only
        if is_read_only:
            typer.echo(
                f"The project in {store.folder} is read-only: you can look, but not change it.", err=True
            )
        else:
            typer.echo(f"Your work is saved as you go, in {store.folder}. Stop with Ctrl-C.", err=True)
        if no_browser or not has_browser():
            tunnel = f"ssh -L {address.port}:127.0.0.1:{address.port} THIS_MACHINE"
            typer.echo(f"From another machine, run `{tunnel}` there, then open the address.", err=True)
        else:
            stack.enter_context(shown_in_browser(address.url, None if is_read_only else store.folder))

        from picksort.workbench.imports import Importable
        from picksort.workbench.project import Workbench
        from picksort.workbench.server.serve import serve

        bench = Workbench(folder, store)
        if z or axes or channels:
            bench.library.choose_reading(z=z, axes=axes, channels=False if channels == "none" else channels)
        files: dict[Importable, Path | None] = {
            "examples": examples,
            "picks": picks,
            "labels": labels,
            "ctf": ctf,
        }
        for kind, file in files.items():
            if file is not None:
                typer.echo(bench.importing.bring(kind, file), err=True)
        serve(bench, address)


@commands.command()
def correct(
    images: ImagesArgument,
    picks: Annotated[Path, typer.Option(metavar="FILE", help="What pick wrote.")],
    corrections: Annotated[Path, typer.Option(metavar="FILE", help="An export's corrections.json.")],
    out: Annotated[Path, typer.Option(metavar="PICKS", help="Where the corrected picks go.")],
    z: ZOption = None,
    axes: AxesOption = None,
    channels: ChannelsOption = None,
    leave_out: LeaveOutOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Apply the workbench's marks, deletions and paint to picks."""
    from picksort.io.image_set import open_images
    from picksort.workbench.pick.corrections import correct

    found = open_images(images, z=z, axes=axes, channels=channels, leave_out=leave_out)
    result = correct(found, picks, corrections, out, overwrite=overwrite)
    line = "Corrected {images:,} of the images. Of {before:,} picks there are now {picks:,}."
    report(result, [line.format(**result.figures()), f"Wrote {out}"], as_json, out=out)
