"""Opening a file, several files or an array as series. A file's first bytes, then its name, choose its reader."""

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
from picksort.io.limits import reading_image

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
_MOST_UNNAMED_CHANNELS = 16


def _reader(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        start = file.read(212)
    name = path.name.lower()
    if start[128:132] == b"DICM" and not name.endswith(MRC_SUFFIXES):
        return "extras.open_dicom"
    for reader, signatures in _SIGNATURES.items():
        if start.startswith(signatures):
            return reader
    for reader, suffixes in _BY_SUFFIX.items():
        if name.endswith(suffixes):
            return reader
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
    with reading_image():
        module, _, function = _reader(path).partition(".")
        # Loaded late, so that a job pays only for the formats that it meets.
        opener = getattr(importlib.import_module(f"{__package__}.{module}"), function or "open_series")
        with opener(path) as series:
            if not series:
                raise BadImageError("it holds no image")
            yield [each.relabelled(axes) for each in series]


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


def array_series(array: np.ndarray, axes: str | None) -> Series:
    """An array as a series. Without ``axes``, the shorter end of a 3D array is its channels."""
    described = f"{array.dtype} of shape {array.shape}"
    if array.dtype.kind not in "buif" or not array.size or array.ndim < 2:
        raise BadImageError(f"an image is a 2D or 3D array of real numbers, not {described}")
    if array.ndim == 2 and (axes is None or len(axes) > 2):
        axes = "YX"
    elif axes is None and array.ndim == 3 and min(array.shape[::2]) <= _MOST_UNNAMED_CHANNELS:
        axes = "YXC" if array.shape[-1] < array.shape[0] else "CYX"
    if axes is None or len(axes) != array.ndim:
        raise BadImageError(
            f"it is an array of {described}: give a list of images, or give open_images a letter for each "
            'axis, such as `axes="PYX"` for separate images or `axes="ZYX"`'
        )
    return series_of(axes, array.shape, lambda _: array, 0)
