"""Choosing a file's reader, by its first bytes and then by its name."""

import importlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from picksort.core.errors import BadImageError
from picksort.core.names import DM_SUFFIXES, MRC_SUFFIXES
from picksort.io.file_names import on_disk
from picksort.io.images import spider
from picksort.io.images.layout import Series, series_of

_SIGNATURES = {
    "tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "pictures": (b"\x89PNG", b"\xff\xd8\xff"),
}
_BY_SUFFIX = {
    "extras.open_dm": DM_SUFFIXES,
    "extras.open_nd2": (".nd2",),
    "extras.open_czi": (".czi",),
    "extras.open_lif": (".lif",),
    "extras.open_nifti": (".nii", ".nii.gz"),
    "pictures": (".bmp",),
    "mrc": MRC_SUFFIXES,
}


def _reader(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        start = file.read(212)
    name = path.name.lower()
    if start[128:132] == b"DICM" and not name.endswith(_BY_SUFFIX["mrc"]):
        return "extras.open_dicom"
    found = [
        *(reader for reader, signatures in _SIGNATURES.items() if start.startswith(signatures)),
        *(reader for reader, suffixes in _BY_SUFFIX.items() if name.endswith(suffixes)),
    ]
    if found:
        return found[0]
    if spider.find_header(start) is not None:
        return "spider"
    if start[208:211] == b"MAP":
        return "mrc"
    raise BadImageError(
        "it is damaged, or in no image format that picksort reads" if start else "it is empty"
    )


@contextmanager
def open_file(path: Path, axes: str | None = None) -> Iterator[list[Series]]:
    """A file's series, with the user's ``axes`` if given. Any fault, then or in reading, is a ``BadImageError``."""
    path = Path(on_disk(path))
    if not path.is_file():
        raise BadImageError("there is no such file")
    try:
        module, _, function = _reader(path).partition(".")
        # Loaded late, so that a job pays only for the formats that it meets.
        opener = getattr(importlib.import_module(f"{__package__}.{module}"), function or "open_series")
        with opener(path) as series:
            if not series:
                raise BadImageError("it holds no image")
            yield [each.relabelled(axes) for each in series]
    except (BadImageError, MemoryError):
        raise
    except Exception as error:
        raise BadImageError(f"it cannot be read ({str(error)[:200] or type(error).__name__})") from error


def stack_series(files: Sequence[str], axes: str | None = None) -> Series:
    """A z-stack that was saved as one file a plane."""
    with open_file(Path(files[0]), axes) as found:
        first = found[0].layout
    if len(found) > 1 or first.count("PZ") > 1:
        raise BadImageError('it is named as one plane of a z-stack, but holds several: choose `z="each"`')

    def frame(index: tuple[int, ...]) -> np.ndarray:
        t, file = index[0], Path(files[index[1]])
        try:
            with open_file(file, axes) as series:
                if series[0].layout.shape != first.shape:
                    raise BadImageError("it differs in size from the first")
                return series[0].plane(0, t, 0)
        except BadImageError as error:
            raise BadImageError(f"its plane {file.name} cannot be used: {error}") from error

    letters = "TZSYX" if "S" in first.axes and "C" not in first.axes else "TZCYX"
    shape = (first.count("T"), len(files), first.count("CS"), first.count("Y"), first.count("X"))
    return series_of(letters, shape, frame, 2, first.pixel_size, is_ours=first.is_ours)
