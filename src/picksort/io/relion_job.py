"""The files by which RELION follows an External job: its markers, and its list of outputs."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from picksort.core.errors import CancelledError

NODES = "RELION_OUTPUT_NODES.star"
SUCCESS, FAILURE, ABORTED = (f"RELION_JOB_EXIT_{how}" for how in ("SUCCESS", "FAILURE", "ABORTED"))
ABORT_NOW = "RELION_JOB_ABORT_NOW"

_NODE_TYPES = {
    "coordinates": {3: "2", 4: "MicrographsCoords.star.relion", 5: "MicrographCoordsGroup.star.relion"},
    "particles": {3: "3", 4: "ParticlesData.star.relion", 5: "ParticleGroupMetadata.star.relion"},
    "averages": {3: "5", 4: "ImagesData.star.relion", 5: "Image2DGroupMetadata.star.relion"},
    "map": {3: "6", 4: "DensityMap.mrc", 5: "DensityMap.mrc"},
}


@contextmanager
def marked_job(folder: Path) -> Iterator[None]:
    """Run a job, and leave the marker that tells RELION how it ended, after everything else."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (SUCCESS, FAILURE, ABORTED, NODES):
        (folder / name).unlink(missing_ok=True)
    marker = FAILURE
    try:
        yield
        marker = SUCCESS
    except (CancelledError, KeyboardInterrupt):
        marker = ABORTED
        raise
    finally:
        (folder / marker).touch()
        (folder / ABORT_NOW).unlink(missing_ok=True)


def check_abort(folder: Path) -> None:
    """Stop the job if RELION asks for that."""
    if (folder / ABORT_NOW).exists():
        raise CancelledError("Aborted from RELION.")


def project_version(project: Path) -> int:
    """3, 4 or 5, from the pipeline file that RELION writes before it starts a job. Without one, 5."""
    pipeline = project / "default_pipeline.star"
    text = pipeline.read_bytes() if pipeline.is_file() else b"# version 50001"
    if re.search(rb"# version [5-9]\d{4}", text):
        return 5
    return 4 if b"TypeLabel" in text else 3


def node_columns(outputs: Mapping[Path, str], version: int) -> dict[str, list[str]]:
    """The table of ``NODES`` for files that are ``coordinates``, ``particles``, ``averages`` or a ``map``."""
    label = "rlnPipeLineNodeType" if version == 3 else "rlnPipeLineNodeTypeLabel"
    types = [_NODE_TYPES[kind][version] for kind in outputs.values()]
    return {"rlnPipeLineNodeName": [path.as_posix() for path in outputs], label: types}
