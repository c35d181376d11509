"""Picks into any format, in that program's coordinates."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.reference import PLANE_COLUMNS
from picksort.core.stems import short_names
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.picks import relion
from picksort.io.picks.base import NUMERIC, PickedImage, between_row_orders
from picksort.io.picks.boxes import YOLO_CLASSES
from picksort.io.picks.catalogue import PER_IMAGE, format_for, format_of
from picksort.io.picks.junk import without_junk
from picksort.io.star import as_words, joined_lines
from picksort.io.star_names import star_names
from picksort.io.tables import read_table, write_table

_ALL = ("score", "label", *PLANE_COLUMNS)
_HOLDS = {"csv": _ALL, "star": _ALL, "particles": ("score", *PLANE_COLUMNS), "topaz": ("score",)}
_HOLDS |= {name: kind.holds for name, kind in PER_IMAGE.items()}


def holds(format: str, column: str) -> bool:
    """Whether a format keeps ``score``, ``label``, ``series``, ``t`` or ``z``."""
    return column in _HOLDS[format]


def picks_files(target: PathLike, images: Sequence[str] = (), format: str | None = None) -> list[Path]:
    """The files that ``write_picks`` would write for these images. Refuses an unknown format."""
    target, images = Path(target), list(dict.fromkeys(images))
    name = format_for(target, format)
    if name == "star":
        return relion.list_files(target, list(_star_names(target, images).values()))
    if name not in PER_IMAGE:
        return [target]
    suffixes = PER_IMAGE[name].suffixes
    if len(images) == 1 and target.suffix.lower() in suffixes and not target.is_dir():
        return [target]
    suffix = target.suffix.lower() if target.suffix.lower() in suffixes else suffixes[0]
    return [target / f"{stem}{suffix}" for stem in short_names(images)]


def _star_names(target: Path, images: Sequence[str]) -> dict[str, str]:
    listing = target if target.suffix.lower() == ".star" else target / relion.LIST_NAME
    return star_names(images, listing)


def write_picks(
    picks: pd.DataFrame | Iterable[pd.DataFrame],
    target: PathLike,
    outputs: Outputs,
    images: Sequence[str] = (),
    *,
    format: str | None = None,
    box: float | None = None,
) -> None:
    """Write picks in the ``format`` named, or else in that of the target's extension.

    ``picks.star`` is RELION's list of coordinate files, with those in ``picks/`` beside it. Any other format with
    one file an image makes the target a folder, unless there is one image. ``images`` get a file even if they
    have no picks. ``box`` is the side in pixels for formats that need one; by default it is each pick's own
    ``box`` or ``diameter``. A format without labels leaves out the counter-examples.

    ``picks`` may come as a stream of tables, in which an image's rows follow one another and every image is
    among ``images``. CSV and STAR are then written in constant memory.
    """
    target, name = Path(target), format_for(Path(target), format)
    picked = {image: PickedImage(str(image), getattr(image, "axes", None)) for image in images}
    if isinstance(picks, pd.DataFrame):
        picked |= {image: PickedImage(image) for image in picks["image"].unique() if image not in picked}
    tables = [picks] if isinstance(picks, pd.DataFrame) else _whole_images(picks)
    if name == "csv":
        is_workbook = target.suffix.lower() == ".xlsx"
        _write_csv([pd.concat(tables)] if is_workbook else tables, outputs.stage(target))
    elif name == "star":
        relion.write_list(map(between_row_orders, tables), target, _star_names(target, list(picked)), outputs)
    else:
        _write_at_once(pd.concat(tables, ignore_index=True), target, name, picked, box, outputs)


def _whole_images(tables: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """The same rows, with the planes of one file never split between two tables."""
    held = pd.DataFrame({"image": pd.Series(dtype=str), "x": 0.0, "y": 0.0})
    for table in tables:
        table = pd.concat([held, table], ignore_index=True) if len(held) else table
        last = table["image"].isin(table["image"].iloc[-1:])
        yield table[~last]
        held = table[last]
    yield held


def _write_csv(tables: Iterable[pd.DataFrame], path: Path) -> None:
    columns: list[str] = []
    for table in tables:
        own = [name for name in table if not str(name).startswith("_")]
        if columns and not set(own) <= set(columns):  # Such as the first file with times among plain ones.
            columns = list(dict.fromkeys([*own, *columns]))
            write_table(read_table(path, []).reindex(columns=columns), path)
        write_table(table.reindex(columns=columns or own), path, append=bool(columns))
        columns = columns or own


def _write_at_once(
    picks: pd.DataFrame,
    target: Path,
    name: str,
    picked: dict[str, PickedImage],
    box: float | None,
    outputs: Outputs,
) -> None:
    _check_planes(picks, name)
    picks = picks if holds(name, "label") else without_junk(picks)
    if name == "topaz":
        _write_topaz(picks, list(picked), outputs.stage(target))
    elif name == "particles":
        names = _star_names(target.with_suffix(".star"), list(picked))
        relion.write_one_table(between_row_orders(picks), outputs.stage(target), names)
    else:
        _write_per_image(_sized(picks, name, box), target, name, picked, outputs)


def _replace_earlier(folder: Path, name: str, outputs: Outputs) -> None:
    """Make this run the folder's only result in the format. Other tables may share its extension, and stay."""

    def is_part(file: Path) -> bool:
        return format_of(file) == name or file.name == YOLO_CLASSES

    for suffix in set(PER_IMAGE[name].suffixes) - {".json"}:
        outputs.replace_folder(folder, f"*{suffix}", is_part)


def _check_planes(picks: pd.DataFrame, name: str) -> None:
    for column in PLANE_COLUMNS:
        if column in picks and not holds(name, column):
            mixed = picks.groupby("image")[column].nunique() > 1
            if mixed.any():
                raise PicksortError(
                    f"The picks on {mixed.idxmax()} differ in {column}, which the format {name} cannot record. "
                    "Write .csv, or save each as an image of its own."
                )


def _write_topaz(picks: pd.DataFrame, images: list[str], path: Path) -> None:
    codes, names = pd.Index(images).get_indexer(picks["image"]), short_names(images)
    if len({Path(name).name for name in names}) == len(names):
        names = [Path(name).name for name in names]
    columns = {"image_name": pd.Series(pd.array(names, "str").take(codes))}
    columns |= {f"{axis}_coord": picks[axis].round().astype(int) for axis in "xy"}
    if "score" in picks and picks["score"].notna().all():
        score = picks["score"].clip(1e-12, 1 - 1e-12)
        columns["score"] = np.log(score / (1 - score))
    header = "\t".join(columns) + "\n"
    path.write_bytes(header.encode() + joined_lines([as_words(own) for own in columns.values()], "\t"))


def _sized(picks: pd.DataFrame, name: str, box: float | None) -> pd.DataFrame:
    picks = picks.astype({own: float for own in NUMERIC if own in picks})
    if not PER_IMAGE[name].needs_size:
        return picks
    if box is not None:
        # YOLO has one size, in which a diameter would come before the box.
        sized = picks.assign(box=float(box))
        return sized.assign(diameter=np.nan) if name == "yolo" else sized
    sizes = picks.reindex(columns=["box", "diameter"]).bfill(axis=1)["box"].astype(float)
    if sizes.isna().any():
        raise PicksortError(f"The format {name} gives each pick a size, and these have none. Give `box`.")
    return picks.assign(box=sizes)


def _classes(picks: pd.DataFrame, name: str) -> list[str]:
    """The labels in the order in which a format numbers them. Labels that are small numbers keep theirs."""
    labels = sorted(picks["label"].unique()) if "label" in picks else [""]
    numbers = [str(number) for number in range(int(name == "cellcounter"), 100)]
    if labels and set(labels) <= set(numbers):
        return numbers[: max(map(numbers.index, labels)) + 1]
    if holds(name, "label") and any("\n" in label for label in labels):
        raise PicksortError("A label with a line break can only be written as .csv.")
    return labels


def _write_per_image(
    picks: pd.DataFrame, target: Path, name: str, picked: dict[str, PickedImage], outputs: Outputs
) -> None:
    kind, classes, files = PER_IMAGE[name], _classes(picks, name), picks_files(target, list(picked), name)
    assert kind.write is not None
    numbers = pd.Index(classes).get_indexer(picks["label"]) if "label" in picks else 0
    picks = between_row_orders(picks, kind.mirrors).assign(**{"class": numbers})
    rows = picks.groupby("image", sort=False).indices
    for file, image in zip(files, picked.values(), strict=True):
        own = picks.iloc[rows.get(image.name, [])].reset_index(drop=True)
        own.attrs["classes"] = classes
        kind.write(own, outputs.stage(file), image)
    if files != [target]:
        _replace_earlier(target, name, outputs)
    if name == "yolo" and any(classes):
        folder = target.parent if files == [target] else target
        outputs.stage(folder / YOLO_CLASSES).write_text("".join(f"{own}\n" for own in classes), "utf-8")
