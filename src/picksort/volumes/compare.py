"""Comparing sets of picks by their overlap, their precision and recall, and the maps that they give.

It is the study of Arbeláez et al., J Struct Biol 175:319 (2011), sections 2.5 and 3.
"""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.core.sizes import Size
from picksort.imaging.device import choose_device
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs, check_not_inputs
from picksort.io.picks import Picks
from picksort.io.tables import write_table
from picksort.io.volumes import open_map
from picksort.volumes.comparison import Comparison
from picksort.volumes.judging import CompareOptions, Judging
from picksort.volumes.memory import check_memory
from picksort.volumes.refine import LEAST_IN_HALF
from picksort.volumes.results import map_files, write_map
from picksort.volumes.study import STAGES
from picksort.volumes.union import reviewed_classes

_SHEET, _UNION = "classes.png", "union.csv"
_TABLES = ("sets.csv", "overlap.csv", "fsc.csv", "reference.csv")
_REPORT = "report.html"


def compare(
    picks: Sequence[PathLike] | Mapping[str, Picks],
    diameter: Size,
    out: PathLike | None = None,
    *,
    truth: Picks | None = None,
    review: bool = False,
    keep: Iterable[int] | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Comparison:
    """Compare two or more sets of picks on the same micrographs.

    Parameters
    ----------
    picks
        Files, or a mapping from the sets' names to files or tables.
    diameter
        Of the particle, in the micrographs' pixels or as ``"180A"``.
    out
        The folder for ``report.html``, its tables and the maps.
    truth
        The true positions. Without them, the sets are scored against their class-edited union.
    review, keep
        To edit by hand, run with ``review``, which stops at ``classes.png``; then again with the numbers of the
        classes to ``keep``. By default the classes are judged automatically.
    **options
        The fields of ``CompareOptions``.
    """
    settings = CompareOptions(**options)
    _check(settings, out, review, keep)
    job = Judging(_named(picks), truth, diameter, settings, progress)
    folder = None if out is None else Path(out)
    files = _files(folder, job.sets, review, keep is not None)
    sources = picks.values() if isinstance(picks, Mapping) else picks
    check_not_inputs(
        files, *(each for each in (*sources, truth, settings.reference) if isinstance(each, str | Path))
    )
    edited = None if folder is None or keep is None else reviewed_classes(folder / _UNION, job.union, keep)
    with Outputs(overwrite) as outputs, tempfile.TemporaryDirectory(prefix="picksort-") as scratch:
        outputs.check(*files)
        job.extract(Path(scratch))
        labels, kept = edited or job.classify(Path(scratch))
        sheet = folder / _SHEET if folder and edited else Path(scratch, "classes", _SHEET)
        result = Comparison(job.union.table.assign(**{"class": labels, "kept": kept}), job.skipped, job.notes)
        if not review:
            job.judge(result, "by hand" if edited else "automatic")
        if folder and not edited:
            shutil.copyfile(sheet, outputs.stage(folder / _SHEET))
            write_table(result.union.drop(columns="kept"), outputs.stage(folder / _UNION))
        if folder and not review:
            _write(result, folder, sheet, outputs)
    return result


def _check(options: CompareOptions, out: PathLike | None, review: bool, keep: object) -> None:
    if review and keep is not None:
        raise PicksortError(
            "Give --review to see the classes, and then --keep in a second run; not both at once."
        )
    if out is None and (review or keep is not None):
        raise PicksortError("Editing by hand needs a folder in which to keep the classes.")
    if options.particles < 2 * LEAST_IN_HALF:
        raise PicksortError(f"A map needs at least {2 * LEAST_IN_HALF} particles, not {options.particles}.")
    if options.reference is not None:
        open_map(options.reference)
    check_memory(options.rescale, choose_device(options.device), remedy="Give a --rescale of")


def _named(picks: Sequence[PathLike] | Mapping[str, Picks]) -> Mapping[str, Picks]:
    if not isinstance(picks, Mapping):
        paths = (
            []
            if isinstance(picks, str | Path)
            else list(dict.fromkeys(Path(path).resolve() for path in picks))
        )
        picks = {path.stem: path for path in paths}
        if len(picks) < len(paths):
            picks = {path.relative_to(os.path.commonpath(paths)).as_posix(): path for path in paths}
    if len(picks) < 2:
        raise PicksortError("Give two or more different sets of picks.")
    return picks


def _map_files(folder: Path, names: Iterable[str]) -> dict[tuple[str, str], dict[str, Path]]:
    """A set's name is the user's text, so its folder is named by its number and its plain characters."""
    return {
        (name, stage): map_files(
            folder / "maps" / f"{number}_{''.join(filter(str.isalnum, name))[:40]}_{stage}", False
        )
        for number, name in enumerate(names, 1)
        for stage in STAGES
    }


def _files(folder: Path | None, names: Iterable[str], review: bool, edited: bool) -> list[Path]:
    if folder is None:
        return []
    maps = [path for files in _map_files(folder, names).values() for path in files.values()]
    final = [*maps, *(folder / name for name in (*_TABLES, _REPORT))]
    return [folder / _SHEET, folder / _UNION] * (not edited) + final * (not review)


def _write(result: Comparison, folder: Path, sheet: Path, outputs: Outputs) -> None:
    reference = result.union.loc[result.union["kept"], ["image", "x", "y"]]
    for name, table in zip(_TABLES, (result.sets, result.overlap, result.fsc, reference), strict=True):
        write_table(table, outputs.stage(folder / name))
    files = _map_files(folder, result.scores)
    for key, each in result.maps.items():
        each.files.update(files[key])
        write_map(each, outputs)
    result.page(sheet).write(outputs.stage(folder / _REPORT))
