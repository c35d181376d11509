"""Screening, picking and classes as RELION External jobs. They run in the project's folder, where names start."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.progress import Progress, silent
from picksort.io.inputs import list_images
from picksort.io.outputs import Outputs
from picksort.io.picks import between_row_orders, relion
from picksort.io.relion_job import NODES, check_abort, node_columns, project_version
from picksort.io.star import write_star
from picksort.particles.classes import ClassesResult
from picksort.particles.keep import KeepResult, keep
from picksort.picking.result import PickResult
from picksort.pipelines.screen.records import MAP, PARTICLES

if TYPE_CHECKING:
    from picksort.pipelines.screen.result import ScreenResult


@dataclass(frozen=True)
class RelionJob:
    """A job's folder, and how it reports. Its files are replaced when RELION runs it again."""

    folder: Path
    version: int | None = None
    """RELION's: 3, 4 or 5. By default the project's."""
    shown: Progress = silent

    def progress(self, stage: str, done: int, total: int) -> None:
        """Show progress, and stop if RELION asks."""
        check_abort(self.folder)
        self.shown(stage, done, total)

    @property
    def relion(self) -> int:
        """The version to write for."""
        return self.version or project_version(Path.cwd())

    def name(self, file: str) -> Path:
        """One of the job's files, from the project's folder."""
        return Path(os.path.relpath(self.folder / file))

    def declare(self, kinds: dict[str, str], outputs: Outputs) -> None:
        """List the job's files of each kind as the outputs that later jobs can take."""
        columns = node_columns({self.name(file): kind for file, kind in kinds.items()}, self.relion)
        write_star({"output_nodes": pd.DataFrame(columns)}, outputs.stage(self.folder / NODES), None)


def hand_over_screen(job: RelionJob, result: "ScreenResult") -> None:
    """Declare the kept particles and the map, as far as there are any."""
    kinds = {PARTICLES: "particles"} if result.kept else {}
    kinds |= {f"{MAP}/map.mrc": "map"} if result.map else {}
    if kinds:
        with Outputs(overwrite=True) as outputs:
            job.declare(kinds, outputs)


def hand_over_picks(job: RelionJob, micrographs: Path, picks: PickResult) -> None:
    """Write the picks of a list's micrographs as the job's coordinates, with their list."""
    listed = list_images([micrographs]).listed_as
    names = {ref.image: listed[ref.image] for ref in picks.images}
    old_list = f"{relion.OLD_LIST}_{relion.LIST_NAME}"
    with Outputs(overwrite=True) as outputs:
        relion.write_list([between_row_orders(picks)], job.folder, names, outputs)
        outputs.stage(job.folder / old_list).write_text(f"{micrographs.as_posix()}\n", "utf-8")
        job.declare({old_list if job.relion == 3 else relion.LIST_NAME: "coordinates"}, outputs)


def hand_over_classes(job: RelionJob, found: ClassesResult) -> KeepResult:
    """Keep the good classes, and declare ``selected.star``, ``particles.star`` and the averages."""
    try:
        kept = keep(job.folder, None, job.folder / "selected.star", overwrite=True)
    except PicksortError as error:
        raise PicksortError(f"{error} The classes are in {job.folder}, for: picksort keep") from error
    table, stack = found.table, job.name("classes.mrcs").as_posix()
    averages = {
        "rlnReferenceImage": [f"{number:06d}@{stack}" for number in table["class"]],
        "rlnClassNumber": table["class"],
        "rlnClassDistribution": table["particles"] / table["particles"].sum(),
        "rlnEstimatedResolution": np.nan_to_num(table["resolution"], nan=999, posinf=999),
    }
    with Outputs(overwrite=True) as outputs:
        good = pd.DataFrame(averages)[table["class"].isin(kept.classes)]
        write_star({"": good}, outputs.stage(job.folder / "class_averages.star"))
        kinds = {
            "selected.star": "particles",
            "particles.star": "particles",
            "class_averages.star": "averages",
        }
        job.declare(kinds, outputs)
    return kept
