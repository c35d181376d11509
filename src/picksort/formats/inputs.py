"""Turning what the user typed for IMAGES, and the names in their tables, into image files."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import IMAGE_SUFFIXES, NameIndex
from picksort.formats.star import read_star, star_numbers

PathLike = str | os.PathLike[str]


def absolute(path: PathLike) -> str:
    """The one spelling of a file's path. Folders are resolved; a link to a file keeps its own name."""
    folder, name = os.path.split(path)
    return str(Path(folder).resolve() / name)


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts ``a2`` before ``a10``."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", name))]


def find_images(inputs: Iterable[PathLike]) -> dict[str, float | None]:
    """The image files among files, folders, globs and RELION micrograph lists, each once, in a fixed order.

    Each maps to the pixel size in Å that a list gives it, or to None. A folder gives the images in it, or,
    when it has none, those in its sub-folders.
    """
    found: dict[str, float | None] = {}
    for item in map(os.fspath, inputs):
        path = Path(item).expanduser()
        if path.is_file() and path.suffix.lower() == ".star":
            images = _listed_in(path)
        elif path.is_file():
            images = {absolute(path): None}
        elif path.exists() or glob.has_magic(item):
            matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
            files = [absolute(file) for match in matches for file in _images_at(match)]
            images = dict.fromkeys(sorted(files, key=natural_order))
        else:
            raise PicksortError(f"There is no file or folder {item}.")
        if not images:
            raise PicksortError(f"There are no images ({', '.join(IMAGE_SUFFIXES)}) in {item}.")
        found |= {name: size or found.get(name) for name, size in images.items()}
    return found


def _images_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.suffix.lower() in IMAGE_SUFFIXES and not is_our_picture(path) else []
    entries = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
    here = [file for entry in entries if not entry.is_dir() for file in _images_at(entry)]
    return here or [
        file for entry in entries if entry.is_dir() and not entry.is_symlink() for file in _images_at(entry)
    ]


def is_our_picture(path: Path) -> bool:
    """Whether a file is one of picksort's own plots, which a rerun in the same folder must not take for data."""
    if path.suffix.lower() != ".png" or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return b"Software\0picksort" in file.read(128)


def _listed_in(path: Path) -> dict[str, float | None]:
    blocks = read_star(path)
    table = next((block for block in blocks.values() if "rlnMicrographName" in block), None)
    if table is None:
        raise PicksortError(f"{path} lists no micrographs: it has no column rlnMicrographName.")
    sizes: dict[str, float] = {}
    optics = blocks.get("optics", pd.DataFrame())
    if "rlnMicrographPixelSize" in optics and "rlnOpticsGroup" in optics:
        values = star_numbers(optics, ["rlnMicrographPixelSize"], path)["rlnMicrographPixelSize"]
        sizes = dict(zip(optics["rlnOpticsGroup"], values, strict=True))
    groups = table.get("rlnOpticsGroup", [""] * len(table))
    listed = dict(zip(table["rlnMicrographName"], groups, strict=True))
    return {locate(name, path) or absolute(name): sizes.get(group) for name, group in listed.items()}


def locate(name: str, table: Path) -> str | None:
    """The file that a table names: beside the table, or from the working folder.

    A STAR file's names start at its RELION project, so the folders above it are tried too.
    """
    folder = table.absolute().parent
    above = folder.parents[:3] if table.suffix.lower() == ".star" else ()
    for base in (folder, Path.cwd(), *above):
        for spelling in dict.fromkeys([name, name.replace("\\", "/")]):
            if os.path.isfile(base / spelling):  # noqa: PTH113 - Path.is_file raises on an over-long name.
                return absolute(base / spelling)
    return None


def resolve_names(
    names: Iterable[str], table: Path | None, known: Iterable[str] = ()
) -> dict[str, str | None]:
    """Map each name in a table to the image that it means, or to None.

    A name that leads to a file means that file, whether or not it is among the ``known`` images. Any other
    is matched to those by ``NameIndex``. ``table`` is None for a table that is not in a file.
    """
    images = dict.fromkeys(known)
    index = NameIndex(images)
    resolved: dict[str, str | None] = {}
    for name in dict.fromkeys(names):
        located = name if name in images else locate(name, table or Path("table"))
        twin = index.find(name) if located is None else _same_file_among(located, index, images)
        resolved[name] = twin or located
    return resolved


def _same_file_among(located: str, index: NameIndex, images: dict[str, None]) -> str | None:
    """The known image that is a link to this file, or the other way round."""
    if located in images:
        return located
    try:
        twin = index.find(located)
    except PicksortError:
        return None
    return twin if twin and Path(twin).resolve() == Path(located).resolve() else None
