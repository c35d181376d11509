"""RELION's picks: lists of coordinate files, those files, and tables of particles."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from picksort.core.errors import PicksortError
from picksort.core.names import TIFF_SUFFIXES, strip_suffix
from picksort.core.stems import short_names
from picksort.io.file_names import absolute
from picksort.io.outputs import Outputs
from picksort.io.picks.base import NUMERIC, XY, Columns, check_flat, joined
from picksort.io.picks.junk import is_junk
from picksort.io.resolver import locator
from picksort.io.star import as_words, hidden, joined_lines, loop_header, read_blocks, write_star
from picksort.io.star_names import star_root
from picksort.io.tables import as_floats, read_text, relative_names

MIRRORS = TIFF_SUFFIXES
NAME, FILES = "rlnMicrographName", "rlnMicrographCoordinates"
PICK_DIAMETER, PICK_CONTRAST = "picksortDiameter", "picksortContrast"
LIST_NAME = "autopick.star"
OLD_LIST = "coords_suffix"
"""How RELION 3's lists begin. Such a file holds only the path of the micrograph list."""

_LABELS = {"x": "rlnCoordinateX", "y": "rlnCoordinateY", "score": "rlnAutopickFigureOfMerit"}
_LABELS |= {name: f"picksort{name.title()}" for name in ("label", "series", "t", "z", "box")}
_LABELS |= {"diameter": PICK_DIAMETER, "contrast": PICK_CONTRAST}
_COLUMNS = {label: name for name, label in _LABELS.items()} | {NAME: "image"}
_JUNK_BLOCK = "junk"
_UNSET = -999
_JOB = re.compile(r"^(?:.*?/)?job\d+/")


def read_coordinates(path: Path, extras: bool = False) -> Columns | None:
    """One file's picks, or None if it has no such table. ``extras`` adds its other columns, as ``_label``."""
    blocks = read_blocks(path, None if extras else {*_COLUMNS, "rlnCoordinateZ"})
    found = [name for name, block in blocks.items() if _LABELS["x"] in block.column_names]
    if not found:
        is_blank = not any(block.num_columns for block in read_blocks(path).values())
        return {"x": [], "y": []} if is_blank else None  # What RELION writes for an image with no picks.
    chosen = [blocks[name] for name in found if name in (found[0], _JUNK_BLOCK)]
    block = pa.concat_tables(chosen, promote_options="default") if len(chosen) > 1 else chosen[0]
    if _LABELS["y"] not in block.column_names:
        raise PicksortError(f"{path} has no column {_LABELS['y']}.")
    columns: Columns = {}
    for label, text in zip(block.column_names, block.columns, strict=True):
        name, where = _COLUMNS.get(label, ""), f"{path}, row"
        if label == "rlnCoordinateZ":
            check_flat(as_floats(text, label, where, required=False) > 1, path)
        if name in XY:
            columns[name] = as_floats(text, label, where)
        elif name in ("image", "label", "contrast"):
            columns[name] = text
        elif name in NUMERIC and (values := _set_values(text, label, where)) is not None:
            columns[name] = values
        elif extras:
            columns[f"_{label}"] = text
    return columns


def _set_values(text: pa.ChunkedArray, label: str, where: str) -> np.ndarray | None:
    """A column with NaN for RELION's placeholders, or None if it has nothing else."""
    values = as_floats(text, label, where, required=False)
    values = np.where(np.isin(values, (_UNSET, -9999)), np.nan, values)
    return None if len(values) and np.isnan(values).all() else values


def listed_files(path: Path) -> list[tuple[str, Path]] | None:
    """Each micrograph's name and coordinate file, if this is a list of them."""
    find = locator(path)
    if path.name.startswith(OLD_LIST):
        listing = find(read_text(path).strip()[:4096])
        if listing is None:
            raise PicksortError(f"{path} names a micrograph list that cannot be found.")
        ending = path.name.removeprefix(OLD_LIST)
        files = ((name, path.parent / (_in_job(name) + ending)) for name in micrograph_names(Path(listing)))
        return [(name, file) for name, file in files if os.path.isfile(file)]  # noqa: PTH113 - Never raises.
    with path.open("rb") as file:
        if FILES.encode() not in file.read(1 << 16):
            return None
    blocks = [block for block in read_blocks(path, (NAME, FILES)).values() if block.num_columns == 2]
    if not blocks:
        return None
    listed = []
    for name, own in zip(blocks[0][NAME].to_pylist(), blocks[0][FILES].to_pylist(), strict=True):
        parts = own.split("/")  # The job's folder may have been moved or renamed, with the list in it.
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        if (found := next(filter(None, map(find, tails)), None)) is None:
            raise PicksortError(f"{path} lists the coordinate file {own}, which cannot be found.")
        listed.append((name, Path(found)))
    return listed


def micrograph_names(path: Path) -> list[str]:
    """The names in a micrograph list, each once, exactly as it spells them."""
    for block in read_blocks(path, [NAME]).values():
        if block.num_columns:
            return block[NAME].unique().to_pylist()
    raise PicksortError(f"{path} lists no micrographs: it has no column {NAME}.")


def read_listed(listed: Sequence[tuple[str, Path]], extras: bool) -> pd.DataFrame:
    """The picks of a list's files."""
    files = []
    for _, file in listed:
        if (columns := read_coordinates(file, extras)) is None:
            raise PicksortError(f"{file} holds no picks: it has no column {_LABELS['x']}.")
        files.append({name: own for name, own in columns.items() if name != "image"})
    return joined([name for name, _ in listed], files)


def _in_job(name: str) -> str:
    """Where RELION looks for a micrograph's files within a job's folder, less the ending."""
    return strip_suffix(_JOB.sub("", name)).lstrip("/")


def list_files(target: Path, names: Sequence[str]) -> list[Path]:
    """The list, then each micrograph's file where RELION 3 would look for it too, if that can be."""
    is_folder = target.suffix.lower() != ".star" or target.is_dir()
    folder = target if is_folder else target.with_suffix("")
    stems = [_in_job(name) for name in names]
    escapes = any(re.search(r"(^|/)\.\./|[\\:]", stem) for stem in stems)
    if escapes or len({*map(str.casefold, stems)}) < len(stems):
        stems = short_names(names)
    return [
        folder / LIST_NAME if is_folder else target,
        *(folder / f"{stem}_autopick.star" for stem in stems),
    ]


def as_block(picks: pd.DataFrame) -> pd.DataFrame:
    """Picks under their STAR labels. Columns named with an underscore are kept, without it."""
    ours = {label: picks[name] for name, label in _LABELS.items() if name in picks}
    block = {
        label: own.astype(float).fillna(_UNSET) if _COLUMNS[label] in NUMERIC else own.fillna("")
        for label, own in ours.items()
    }
    others = {name[1:]: own.fillna(str(_UNSET)) for name, own in picks.items() if str(name).startswith("_")}
    return pd.DataFrame(block | {label: own for label, own in others.items() if label not in block})


def write_list(
    tables: Iterable[pd.DataFrame], target: Path, names: Mapping[str, str], outputs: Outputs
) -> None:
    """Write a coordinate file for each image, and their list.

    Each table holds whole images, with y as RELION counts it. ``names`` are RELION's for all the images.
    """
    listing, *files = list_files(target, list(names.values()))
    unwritten, labels = dict(zip(names, files, strict=True)), list(_LABELS.values())[:2]
    for picks in tables:
        labels = list(as_block(picks.head(0)))
        for image, content in _coordinate_files(picks):
            outputs.stage(unwritten.pop(image)).write_bytes(content)
    outputs.replace_folder(listing.parent if listing != target else target.with_suffix(""), "*_autopick.star")
    for file in unwritten.values():
        outputs.stage(file).write_bytes(loop_header("", labels))
    paths = relative_names(pd.Series([absolute(file) for file in files], dtype=str), star_root(listing))
    listed = {NAME: pd.Series(list(names.values()), dtype=str), FILES: paths}
    write_star({"coordinate_files": pd.DataFrame(listed)}, outputs.stage(listing))


def _coordinate_files(picks: pd.DataFrame) -> Iterator[tuple[str, bytes]]:
    """Each image's file. Counter-examples are hidden from RELION, which would extract them."""
    codes, images = picks["image"].factorize()
    group = 2 * codes + is_junk(picks).to_numpy()
    order = np.argsort(group, kind="stable")
    block = as_block(picks.drop(columns="image").iloc[order])
    words, header = [as_words(column) for _, column in block.items()], loop_header("", block)
    starts = np.searchsorted(group[order], np.arange(2 * len(images) + 1)).tolist()
    for number, image in enumerate(images):
        first, middle, last = starts[2 * number : 2 * number + 3]
        content = header + joined_lines([own[first:middle] for own in words], " ")
        if last > middle:
            junk = joined_lines([own[middle:last] for own in words], " ")
            content += hidden(loop_header(_JUNK_BLOCK, block, None) + junk)
        yield image, content + b"\n"


def write_one_table(picks: pd.DataFrame, path: Path, names: Mapping[str, str]) -> None:
    """Write all picks as one table with no optics, in the form of RELION 3.0, which cryoSPARC imports."""
    block = as_block(picks)
    block.insert(0, NAME, picks["image"].map(names).astype(str))
    write_star({"": block}, path, version=None)
