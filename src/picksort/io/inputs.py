"""Turning what the user typed for IMAGES, and the names in their tables, into image files."""

import glob
import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from itertools import product
from pathlib import Path

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import IMAGE_SUFFIXES, PROJECT_FOLDER, strip_suffix
from picksort.io.star import read_star, star_numbers

PathLike = str | os.PathLike[str]

MASK_ENDINGS = ("_cp_masks", "_masks", "_mask", "_labels", "_seg")

_THUMBNAIL = re.compile(r"_thumb[\dA-F-]{36}\.", re.IGNORECASE)


def absolute(path: PathLike) -> str:
    """The one spelling of a file's path. Folders are resolved; a link to a file keeps its own name."""
    folder, name = os.path.split(path)
    return str(Path(folder).resolve() / name)


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts ``a2`` before ``a10``."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"([0-9]+)", name))]


def find_images(inputs: Iterable[PathLike], may_be_empty: bool = False) -> dict[str, float | None]:
    """The image files among files, folders, globs and RELION micrograph lists, each once, in a fixed order.

    Each maps to the pixel size in Å that a list gives it, or to None. A folder gives the images in it, or,
    when it has none, those in its sub-folders.
    """
    found: dict[str, float | None] = {}
    for item in (os.fspath(given) for given in inputs):
        path = Path(item).expanduser()
        if path.is_file() and path.suffix.lower() == ".star":
            images = _listed_in(path)
        elif path.is_file():
            images = {absolute(path): None}
        elif path.exists() or glob.has_magic(item):
            files = _images_in(path.resolve()) if path.exists() else _images_matching(str(path))
            images = dict.fromkeys(sorted(files, key=natural_order))
        else:
            raise PicksortError(f"There is no file or folder {item}.")
        if not (images or may_be_empty):
            raise PicksortError(
                f"There are no images (MRC, TIFF, PNG, JPEG or a microscope's own) in {item}."
            )
        found |= {name: size or found.get(name) for name, size in images.items()}
    return found


def _images_matching(pattern: str) -> list[str]:
    found = []
    for match in map(Path, glob.glob(pattern, recursive=True)):  # noqa: PTH207
        if PROJECT_FOLDER not in match.parts or PROJECT_FOLDER in pattern:
            found += (
                _images_in(match.resolve()) if match.is_dir() else [absolute(match)] * _is_image(str(match))
            )
    return found


def _images_in(folder: Path) -> list[str]:
    """A resolved folder's images, less masks and thumbnails of them; or else those of its sub-folders."""
    if not folder.is_dir():
        return []
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not entry.name.startswith(".")]
    here = {
        entry.path: strip_suffix(entry.name)
        for entry in entries
        if not entry.is_dir() and _is_image(entry.path)
    }
    masks = {stem + ending for stem in here.values() for ending in MASK_ENDINGS[:3]}
    files = [file for file, stem in here.items() if stem not in masks and not _THUMBNAIL.search(file)]
    inner = (
        entry for entry in entries if entry.is_dir(follow_symlinks=False) and entry.name != PROJECT_FOLDER
    )
    return files or [file for entry in inner for file in _images_in(Path(entry.path))]


def _is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES) and not is_our_picture(name)


def is_our_picture(path: PathLike) -> bool:
    """Whether a file is one of picksort's own plots, which a rerun in the same folder must not take for data."""
    if not os.fspath(path).lower().endswith(".png") or not os.access(path, os.R_OK):
        return False
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - A Path for each of many files is slow.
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
    find = locator(path)
    return {find(name) or absolute(name): sizes.get(group) for name, group in listed.items()}


def name_roots(table: Path) -> list[Path]:
    """The folders at which a table's names may start, in order: its own, then the working folder.

    The names in a STAR or ``.cs`` file start at its project, so the folders above it follow. A table that is
    reached through a link has these folders at both ends of the link.
    """
    folder, *others = dict.fromkeys([Path(absolute(table)).parent, table.resolve().parent])
    levels = 3 if table.suffix.lower() in (".star", ".cs") else 0
    above = [parent for start in (folder, *others) for parent in start.parents[:levels]]
    return list(dict.fromkeys([folder, *others, Path.cwd(), *above]))


def locator(table: Path) -> Callable[[str], str | None]:
    """A function from a name in a table to the file that it leads to, or to None."""
    bases = list(map(str, name_roots(table)))
    resolved = cache(os.path.realpath)

    def find(name: str) -> str | None:
        spellings = [name, name.replace("\\", "/")]
        if not name.isascii():  # macOS stores accents as separate characters.
            spellings += [unicodedata.normalize(form, spellings[1]) for form in ("NFC", "NFD")]
        for base, spelling in product(bases, dict.fromkeys(spellings)):
            if os.path.isfile(path := os.path.join(base, spelling)):  # noqa: PTH113, PTH118 - Path's is slow and raises.
                parent, file = os.path.split(path)
                return os.path.join(resolved(parent), file)  # noqa: PTH118
        return None

    return find
