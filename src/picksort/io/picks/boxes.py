"""Picks as rows of numbers: EMAN's ``.box``, crYOLO's ``.cbox``, SPIDER documents and YOLO."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import DM_SUFFIXES, PICTURE_SUFFIXES, TIFF_SUFFIXES
from picksort.io.picks.base import (
    Columns,
    Format,
    PickedImage,
    check_flat,
    from_rows,
    outline_centre,
    without_unset,
)
from picksort.io.star import as_words, joined_lines, loop_header, read_blocks, split_rows
from picksort.io.tables import as_floats, read_text, read_utf8

CRYOLO_THRESHOLD = 0.3
"""crYOLO's default. Its ``.cbox`` files also hold the picks below it."""
YOLO_CLASSES = "classes.txt"

_OURS = b"# written by picksort\n"
_CBOX = ("CoordinateX", "CoordinateY", "Width", "Height", "Confidence", "EstWidth", "EstHeight")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)


def _rows_of_numbers(content: bytes, path: Path, fewest: int) -> tuple[np.ndarray, np.ndarray]:
    """All the numbers of a file, and where each row starts among them, with the end last."""
    rows = split_rows(content)
    starts = rows.offsets.to_numpy()
    if (short := np.diff(starts) < fewest).any():
        raise PicksortError(f"{path}, row {short.argmax() + 1}: it needs at least {fewest} numbers.")
    return as_floats(rows.values, "it", f"{path}, number"), starts


def _write_rows(columns: list[pd.Series], path: Path, separator: str, header: bytes = b"") -> None:
    path.write_bytes(header + joined_lines([as_words(column) for column in columns], separator))


def _box_columns(content: bytes, path: Path) -> dict[str, np.ndarray]:
    """A box's corner and sides, under crYOLO's names. Before 1.8, it added a confidence, sizes or both."""
    values, starts = _rows_of_numbers(content, path, 4)
    count = int(np.diff(starts).min(initial=7))
    names = (*_CBOX[:4], *_CBOX[5:]) if count == 6 else _CBOX[:count]
    return {name: values[starts[:-1] + index] for index, name in enumerate(names)}


def _read_box(path: Path, _: PickedImage) -> Columns:
    left, low, width, height, *_others = _box_columns(read_utf8(path), path).values()
    sizes = {"box": np.maximum(width, height)} if (width > 0).all() else {}
    return {"x": left + width // 2, "y": low + height // 2, **sizes}


def _write_box(picks: pd.DataFrame, path: Path, _: PickedImage) -> None:
    side = picks["box"].round().astype(int)
    _write_rows([*(picks[axis].round().astype(int) - side // 2 for axis in "xy"), side, side], path, "\t")


def _read_cbox(path: Path, _: PickedImage) -> Columns:
    content = read_utf8(path)
    found = _cbox_block(path) if b"data_" in content else _box_columns(content, path)
    x, y, width, height = (found[name] for name in _CBOX[:4])
    columns = {"x": x + width / 2, "y": y + height / 2, "score": found.get("Confidence", [])}
    if (width > 0).all():
        columns["box"] = np.maximum(width, height)
    if "EstWidth" in found and "EstHeight" in found:
        columns["diameter"] = (found["EstWidth"] + found["EstHeight"]) / 2
    return without_unset(columns)


def _cbox_block(path: Path) -> dict[str, np.ndarray]:
    block = read_blocks(path).get("cryolo")
    if block is None or not set(_CBOX[:4]) <= set(block.column_names):
        raise PicksortError(
            f"{path} is not a crYOLO file: it has no block data_cryolo with corners and sizes."
        )
    found = {
        name: as_floats(block[name], name, f"{path}, row", name in _CBOX[:4])
        for name in (*_CBOX, "CoordinateZ")
        if name in block.column_names
    }
    check_flat(found.get("CoordinateZ", np.zeros(0)) > 0, path)
    return found


def holds_weak_picks(path: Path) -> bool:
    """Whether a ``.cbox`` file is crYOLO's own, to which no threshold has been applied."""
    with path.open("rb") as file:
        return file.read(len(_OURS)) != _OURS


def _write_cbox(picks: pd.DataFrame, path: Path, _: PickedImage) -> None:
    side, unused = picks["box"], pd.Series("<NA>", picks.index)
    size = picks["diameter"].fillna(side) if "diameter" in picks else side
    score = picks["score"].fillna(1.0) if "score" in picks else pd.Series(1.0, picks.index)
    columns = {
        "CoordinateX": picks["x"] - side / 2,
        "CoordinateY": picks["y"] - side / 2,
        "CoordinateZ": unused,
    }
    columns |= {"Width": side, "Height": side, "Depth": unused, "EstWidth": size, "EstHeight": size}
    columns |= {"Confidence": score, "NumBoxes": unused, "Angle": unused}
    header = _OURS + b"\ndata_global\n\n_cbox_format_version 1.0\n" + loop_header("cryolo", columns, None)
    _write_rows(list(columns.values()), path, " ", header)


def _read_spider(path: Path, _: PickedImage) -> Columns:
    rows, heading = list[list[float]](), ""
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        data, is_comment, comment = line.partition(";")
        heading = comment if is_comment and not rows and not data.strip() else heading
        if not data.strip():
            continue
        values = [float(word) for word in _NUMBER.findall(data)]  # Fixed-width fields can touch.
        if len(values) < 4 or values[1] != len(values) - 2 or _NUMBER.sub("", data).strip():
            raise PicksortError(f"{path}, line {number}: it is not a key, a count and two or more numbers.")
        rows.append([*values[2:5], np.nan][:3])
    table = np.array(rows).reshape(-1, 3)
    # The format does not fix the columns. WEB and its followers put the particle's number first.
    counts_up = (np.diff(table[:, 0]) == 1).all() and (len(table) > 1 or (table[:, 0] == 1).all())
    is_numbered = counts_up and np.isfinite(table).all() and not re.match(r"[\s/]*x", heading, re.IGNORECASE)
    first = 1 if is_numbered else 0
    return {"x": table[:, first] - 1, "y": table[:, first + 1] - 1}


def _write_spider(picks: pd.DataFrame, path: Path, _: PickedImage) -> None:
    rows = enumerate(zip(picks["x"] + 1, picks["y"] + 1, strict=True), start=1)
    lines = [f"{key:5d} 2 {x:13.4f} {y:13.4f}\n" for key, (x, y) in rows]
    path.write_text(
        "".join([" ;spi/dat written by picksort\n ; /          X             Y\n", *lines]), "ascii"
    )


def _read_yolo(path: Path, image: PickedImage) -> Columns:
    values, starts = _rows_of_numbers(read_utf8(path), path, 5)
    if not len(values):
        return {"x": [], "y": []}
    height, width = image.shape("YOLO's picks are fractions of the image")
    names, rows = _yolo_classes(path), list[tuple[object, ...]]()
    for kind, *numbers in np.split(values, starts[1:-1]):
        score = numbers.pop() if len(numbers) % 2 else np.nan
        if kind % 1 or kind < 0 or not all(-1 <= number <= 2 for number in numbers):
            raise PicksortError(f"{path}, row {len(rows) + 1}: it is not a class and fractions of the image.")
        pairs = np.reshape(numbers, (-1, 2)) * (width, height)
        x, y, size = (*pairs[0], pairs[1].max()) if len(pairs) == 2 else outline_centre([pairs])
        rows.append((x - 0.5, y - 0.5, size, score, names[int(kind)] if kind < len(names) else f"{kind:.0f}"))
    return from_rows(rows, ("x", "y", "diameter", "score", "label"))


def _yolo_classes(path: Path) -> list[str]:
    listings = (folder / YOLO_CLASSES for folder in path.absolute().parents[:3])
    listing = next((file for file in listings if file.is_file()), None)
    return [] if listing is None else [line.strip() for line in read_text(listing).splitlines()]


def _write_yolo(picks: pd.DataFrame, path: Path, image: PickedImage) -> None:
    height, width = image.shape("YOLO's picks are fractions of the image")
    side = picks["diameter"].fillna(picks["box"]) if "diameter" in picks else picks["box"]
    columns = [(picks["x"] + 0.5) / width, (picks["y"] + 0.5) / height, side / width, side / height]
    _write_rows([picks["class"], *columns], path, " ")


_MIRRORS = TIFF_SUFFIXES + PICTURE_SUFFIXES
BOX = Format((".box",), _read_box, _write_box, mirrors=_MIRRORS + DM_SUFFIXES, needs_size=True)
CBOX = Format((".cbox",), _read_cbox, _write_cbox, ("score",), mirrors=_MIRRORS, needs_size=True)
SPIDER = Format((".spi", ".dat", ".doc"), _read_spider, _write_spider)
YOLO = Format((".txt",), _read_yolo, _write_yolo, ("label",), needs_size=True)
