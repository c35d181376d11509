"""Choosing a file's reader, by its first bytes and then by its name."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from picksort.core.errors import BadImageError
from picksort.core.names import DM_SUFFIXES, MRC_SUFFIXES, PACKED_MRC_SUFFIXES
from picksort.io.images import spider
from picksort.io.images.layout import Series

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
    "mrc": MRC_SUFFIXES + PACKED_MRC_SUFFIXES,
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
