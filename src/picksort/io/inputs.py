"""Turning what the user typed for IMAGES into image files."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import IMAGE_SUFFIXES, PICTURE_SUFFIXES, PROJECT_FOLDER, some_of, strip_suffix
from picksort.io.companions import (
    REFERENCES,
    by_name,
    companions,
    is_our_picture,
    is_stack,
    micrograph_folders,
)
from picksort.io.file_names import absolute, as_text, on_disk
from picksort.io.resolver import locator
from picksort.io.star import read_star, star_numbers

PathLike = str | os.PathLike[str]

MASK_ENDINGS = ("_cp_masks", "_masks", "_mask", "_labels", "_seg")

_DIGITS = re.compile("([0-9]+)")
_MOST_STRAY_PICTURES = 3
_FOLDERS_GLANCED_AT = 8


def natural_order(name: PathLike) -> list[str | int]:
    """A sort key that puts ``a2`` before ``a10``."""
    pieces: list[Any] = _DIGITS.split(os.fspath(name))
    pieces[1::2] = map(int, pieces[1::2])
    return pieces


@dataclass
class Listing:
    """What some inputs hold."""

    images: dict[str, float | None] = field(default_factory=dict)
    """Each image, in a fixed order, with the pixel size in Å that a micrograph list gives it, or None."""
    listed_as: dict[str, str] = field(default_factory=dict)
    """How a micrograph list spells each of its images."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The files in folders and globs that are not the specimen, each with its kind."""
    unsearched: list[str] = field(default_factory=list)
    """Sub-folders with images, of folders that have their own."""
    doubted: dict[str, str] = field(default_factory=dict)
    """The files that were named, and so are read, but that their folder would not give."""
    respelt: list[str] = field(default_factory=list)
    """The images whose paths are not UTF-8, as we spell them."""

    def notes(self) -> list[str]:
        """What was left out, and what was taken with some doubt."""
        notes = []
        if self.left_out:
            notes.append(f"Left out {_by_kind(self.left_out)}. A file that you name is always read.")
        if self.unsearched:
            folders = some_of(_file_name(folder) for folder in self.unsearched)
            notes.append(f"Did not search the sub-folders {folders}, as there are images above them.")
        if self.doubted:
            notes.append(
                f"Read every file named, even {_by_kind(self.doubted)}. Give their folder to leave those out."
            )
        if self.respelt:
            notes.append(
                f"Took the path of {some_of(map(_file_name, self.respelt))} for Latin-1, as it is not UTF-8. "
                "Other programs will not find such a file from picksort's tables until it is renamed."
            )
        return notes


def _by_kind(files: dict[str, str]) -> str:
    kinds = defaultdict(list)
    for file in sorted(files, key=natural_order):
        kinds[files[file]].append(_file_name(file))
    return ", ".join(f"{kind} ({some_of(names, 1)})" for kind, names in kinds.items())


def _file_name(path: str) -> str:
    return as_text(os.path.split(path)[1])


def list_images(inputs: Iterable[PathLike], may_be_empty: bool = False) -> Listing:
    """The images among files, folders, globs and RELION micrograph lists, each once.

    A folder or a glob gives each exposure or field once. A file that is named or listed is always taken.
    """
    found, named = Listing(), []
    first: dict[tuple[str, str], str] = {}
    resolved = cache(os.path.realpath)
    for item in inputs:
        path = Path(on_disk(Path(item).expanduser()))
        if path.is_file() and path.suffix.lower() == ".star":
            images = _listed_in(path, found)
        elif path.is_file():
            named.append(absolute(path))
            images = {named[-1]: None}
        elif path.exists() or glob.has_magic(os.fspath(item)):
            files = _in_folder(absolute(path), found) if path.exists() else _matching(str(path), found)
            images = dict.fromkeys(sorted(files, key=natural_order))
        else:
            raise PicksortError(f"There is no file or folder {item}.")
        if not (images or may_be_empty):
            problem = f"There are no images (MRC, TIFF, PNG, JPEG or a microscope's own) in {item}."
            raise PicksortError(" ".join([problem, *found.notes()]))
        for file, size in images.items():
            folder, name = os.path.split(file)
            if (text := as_text(file)) != file:
                if os.path.lexists(text):
                    raise PicksortError(f"Two files are named {text}, one in Latin-1. Rename one of them.")
                found.respelt.append(text)
            image = first.setdefault((resolved(folder), name), text)
            found.images[image] = size or found.images.get(image)
    found.left_out = {file: kind for file, kind in found.left_out.items() if file not in found.images}
    searched = {parent for folder in {key[0] for key in first} for parent in Path(folder, "_").parents}
    found.unsearched = [own for own in dict.fromkeys(found.unsearched) if Path(own).resolve() not in searched]
    found.doubted = companions(named) if len(named) > 1 else {}
    return found


def _matching(pattern: str, found: Listing) -> list[str]:
    matches = [
        absolute(match)
        for match in glob.glob(pattern, recursive=True)  # noqa: PTH207
        if PROJECT_FOLDER not in Path(match).parts or PROJECT_FOLDER in pattern
    ]
    files: dict[str, None] = {}
    for match in matches:
        own = _search(match, found, set()) if Path(match).is_dir() else filter(_is_image, [match])
        files |= dict.fromkeys(own)
    return _specimens(list(files), found) or list(files)


def _in_folder(folder: str, found: Listing) -> list[str]:
    if not Path(folder).is_dir():
        return []
    files = _search(folder, found, set())
    if specimens := _specimens(files, found):
        return specimens
    # Someone who opens a folder with nothing in it but overviews, say, means those.
    return [] if _entries(folder)[1] else [file for file in files if found.left_out[file] != REFERENCES]


def _specimens(files: list[str], found: Listing) -> list[str]:
    """The files less their companions, which go into ``found``."""
    others = companions(files)
    found.left_out |= others
    return [file for file in files if file not in others]


def _search(folder: str, found: Listing, visited: set[str]) -> list[str]:
    """A folder's image files, and those of its sub-folders unless it holds the specimen itself."""
    visited.add(os.path.realpath(folder))
    files, folders = _entries(folder)
    closed = [inner for inner in folders if not os.access(inner, os.R_OK)]
    found.left_out |= dict.fromkeys(closed, "folders that cannot be opened")
    if not (folders := [inner for inner in folders if inner not in closed]):
        return files

    def below() -> list[str]:
        fresh = (inner for inner in folders if os.path.realpath(inner) not in visited)
        return [file for inner in fresh for file in _search(inner, found, visited)]

    others = by_name(files)
    own = sorted(file for file in files if file not in others)
    if not own:
        return files + below()
    if len(own) <= _MOST_STRAY_PICTURES and all(map(_is_picture, own)):  # Such as a plate's map.
        inner = below()
        if sum(not _is_picture(file) and not _is_from(file, own) for file in inner) > len(own):
            found.left_out |= dict.fromkeys(own, "pictures above the images")
            return [*others, *inner]
    elif is_stack(own[0]) or own[0].lower().endswith(".eer"):  # Movies, with their sums below them.
        inner = below()
        if micrograph_folders(inner):
            return files + inner
    found.unsearched += filter(_holds_images, folders)
    return files


def _entries(folder: str) -> tuple[list[str], list[str]]:
    """A folder's image files and sub-folders. Links come last, so that a folder goes by its own name."""
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not entry.name.startswith(".")]
    folders = [entry for entry in entries if entry.is_dir() and entry.name != PROJECT_FOLDER]
    folders.sort(key=lambda entry: (entry.is_symlink(), entry.name))
    files = [entry.path for entry in entries if not entry.is_dir() and _is_image(entry.path)]
    return files, [entry.path for entry in folders]


def _holds_images(folder: str) -> bool:
    glance = islice(os.walk(folder), _FOLDERS_GLANCED_AT)
    return any(_is_image(f"{parent}/{name}") for parent, _, names in glance for name in names)


def _is_from(file: str, sources: list[str]) -> bool:
    return _file_name(file).startswith(tuple(strip_suffix(_file_name(source)) for source in sources))


def _is_picture(name: str) -> bool:
    return name.lower().endswith(PICTURE_SUFFIXES)


def _is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES) and not is_our_picture(name)


def _listed_in(path: Path, found: Listing) -> dict[str, float | None]:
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
    find = locator(path)
    names = {find(name) or absolute(name): name for name in listed}
    found.listed_as |= {as_text(file): name for file, name in names.items()}
    return {file: sizes.get(listed[name]) for file, name in names.items()}
