"""Files in and out."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import quote
from zipfile import ZipFile

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import Base64Bytes, Field

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress
from picksort.core.wording import counted
from picksort.io.stack_folder import STACKS
from picksort.workbench.imports import Importable
from picksort.workbench.server.session import Body, OpenSession, Session, ask_first

routes = APIRouter()

_WITH_STACKS = ("particles.star", "refined.star")


class _File(Body):
    name: str
    content: Base64Bytes


class _Files(Body):
    files: list[_File] = Field(min_length=1)


class _Export(Body):
    format: str | None = None


@routes.post("/import/{kind}")
def bring(session: OpenSession, kind: Importable, body: _Files, confirmed: bool = False) -> Response:
    """Import the files sent."""
    if kind in ("picks", "picker") and session.bench.picking.run:
        ask_first(confirmed, f"This replaces {session.bench.picking.described()}. Your marks stay.", "Import")
    if kind == "ctf" and (fits := len(session.bench.fitting.rows())):
        ask_first(confirmed, f"This replaces the CTF of {counted(fits, 'micrograph')}.", "Import")
    files = {file.name: file.content for file in body.files}
    return session.done(message=session.bench.importing.bring_uploaded(kind, files))


@routes.post("/exports")
def export(session: OpenSession, body: _Export) -> Response:
    """Write a new export."""

    def work(progress: Progress) -> dict[str, Any]:
        from picksort.workbench.export.export import export

        session.bench.training.resume()
        session.tend()
        session.jobs.wait_for("pick", progress)
        return export(session.bench, progress, body.format)

    return session.start("export", "Export", work, body.model_dump())


@routes.get("/exports/{name}")
def download_all(session: OpenSession, name: str) -> Response:
    """An export as a ZIP file."""
    return _zipped(session, name, _files(session, name))


@routes.get("/exports/{name}/{file}")
def download(session: OpenSession, name: str, file: str) -> Response:
    """One file of an export. A folder, and a STAR file with the stacks that it names, come as a ZIP file."""
    files = _files(session, name)
    if file in files and file in _WITH_STACKS:
        needed = {path: own for path, own in files.items() if path == file or path.startswith(f"{STACKS}/")}
        return _zipped(session, file.removesuffix(".star"), needed)
    if file in files:
        return FileResponse(files[file], filename=file, content_disposition_type="inline")
    if not (inside := {path.split("/", 1)[1]: files[path] for path in files if path.startswith(f"{file}/")}):
        raise PicksortError("That export has no such file.")
    return _zipped(session, file, inside)


def _files(session: Session, name: str) -> dict[str, Path]:
    """The files that really lie in an export's folder. Links are not followed out of it."""
    folder = session.bench.store.path("exports", name)
    found = [
        path for path in folder.rglob("[!.]*") if path.is_file() and path.resolve().is_relative_to(folder)
    ]
    if not found or folder.name != name:
        raise PicksortError("There is no such export.")
    return {path.relative_to(folder).as_posix(): path for path in found}


def _zipped(session: Session, name: str, files: dict[str, Path]) -> Response:
    store = session.bench.store
    folder = None if store.database.is_read_only else store.folder
    archive = TemporaryFile(dir=folder)  # noqa: SIM115 - closed once sent.
    with ZipFile(archive, "w") as zipped:
        for inside, path in files.items():
            zipped.write(path, f"{name}/{inside}")
    headers = {"Content-Disposition": f'attachment; filename="{quote(name)}.zip"'}
    return StreamingResponse(_chunks(archive), media_type="application/zip", headers=headers)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(1 << 20), b"")
