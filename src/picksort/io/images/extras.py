"""Microscopes' and scanners' own formats. Each needs an optional library."""

import importlib
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from picksort.core.errors import BadImageError
from picksort.io.images.layout import MOVIE, Series, series_of, square_pixel_size
from picksort.io.limits import check_length

Index = tuple[int, ...]


def _library(module: str) -> ModuleType:
    """An optional reader. Each is installed by the name of its top module."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BadImageError(f"its format needs a reader: pip install {module.partition('.')[0]}") from error


def _letters(axes: Any) -> str:
    """Our letters for a library's. A wavelength is a channel, and any other axis numbers separate images."""
    return "".join(axis if axis in tuple("TZCSYX") else "C" if axis in ("λ", "Λ") else "P" for axis in axes)


@contextmanager
def open_dm(path: Path) -> Iterator[list[Series]]:
    """Gatan DigitalMicrograph 3 and 4."""
    with _library("ncempy.io.dm").fileDM(str(path), on_memory=False) as file:
        first = int(file.numObjects > 1)  # The thumbnail comes first.
        found = []
        for number in range(first, file.numObjects):
            shape = [int(sizes[number]) for sizes in (file.zSize2, file.zSize, file.ySize, file.xSize)]
            check_length(path.stat().st_size, int(file.dataOffset[number]) + math.prod(shape))
            stored = file.getMemmap(number - first).reshape(shape)
            at = sum(file.dataShape[:number])
            scales = zip(file.scale[at : at + 2], file.scaleUnit[at : at + 2], strict=False)
            sides = [square_pixel_size(scale, None, unit) for scale, unit in scales]
            size = square_pixel_size(sides[0], sides[1], "a") if len(sides) == 2 and all(sides) else None
            advice = MOVIE if min(shape[2:]) >= 3000 else ""
            found.append(series_of("PZYX", shape, partial(_copied, stored), 2, size, advice))
        yield found


def _copied(stored: np.ndarray, index: Index) -> np.ndarray:
    return np.array(stored[index])


@contextmanager
def open_nd2(path: Path) -> Iterator[list[Series]]:
    """Nikon NIS-Elements."""
    with _library("nd2").ND2File(path) as file:
        leading, voxel = sum(axis not in "CYXS" for axis in file.sizes), file.voxel_size()

        def frame(index: Index) -> np.ndarray:
            number = np.ravel_multi_index(index, file.shape[:leading]) if index else 0
            return np.array(file.read_frame(number))

        size = square_pixel_size(voxel.x, voxel.y, "um")
        yield [series_of(_letters(file.sizes), file.shape, frame, leading, size)]


@contextmanager
def open_lif(path: Path) -> Iterator[list[Series]]:
    """Leica LAS X."""
    with _library("liffile").LifFile(path) as file:
        pictures = [image for image in file.images if len(set(image.dims) - set("CSλΛ")) >= 2]
        yield [_lif_series(image, path) for image in pictures]


def _lif_series(image: Any, path: Path) -> Series:
    check_length(path.stat().st_size, image.nbytes)
    outer = image.dims[: -3 if image.dims[-1] == "S" else -2]
    # The two directions that were scanned fastest make the image: in an XZ scan, its rows are depths.
    *_, rows, columns = (axis for axis in image.dims if _letters([axis]) not in "CS")
    spare = [axis for axis in (rows, columns) if axis not in "XY"]
    roles = dict(zip((axis for axis in "YX" if axis not in (rows, columns)), spare, strict=True))
    roles |= {rows: "Y", columns: "X"}
    steps = [np.diff(image.coords.get(axis, [])[:2]).sum() for axis in (columns, rows) if axis in "XYZ"]

    def frame(index: Index) -> np.ndarray:
        return image.frame(**dict(zip(outer, index, strict=True)))

    size = square_pixel_size(steps[0], steps[1], "m") if len(steps) == 2 and all(steps) else None
    return series_of(
        _letters(roles.get(axis, axis) for axis in image.dims), image.shape, frame, len(outer), size
    )


@contextmanager
def open_czi(path: Path) -> Iterator[list[Series]]:
    """Zeiss ZEN. Each scene is a series, with its tiles put together."""
    with _library("pylibCZIrw.czi").open_czi(str(path)) as file:
        ranges = {axis: span for axis, span in file.total_bounding_box.items() if axis not in "XY"}
        colours = 3 if file.pixel_types[min(file.pixel_types)].startswith("Bgr") else 1
        scaling = (file.metadata["ImageDocument"]["Metadata"].get("Scaling") or {}).get("Items") or {}
        distances = scaling["Distance"] if isinstance(scaling.get("Distance"), list) else []
        sides = {item["@Id"]: float(item.get("Value") or 0) for item in distances}
        size = square_pixel_size(sides.get("X"), sides.get("Y"), "m")
        scenes = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}

        def frame(scene: int | None, index: Index) -> np.ndarray:
            plane = {axis: low + step for (axis, (low, _)), step in zip(ranges.items(), index, strict=True)}
            return file.read(roi=scenes[scene], plane=plane, scene=scene)[..., ::-1]

        axes, outer = f"{_letters(ranges)}YXS", [high - low for low, high in ranges.values()]
        yield [
            series_of(axes, (*outer, box.h, box.w, colours), partial(frame, scene), len(outer), size)
            for scene, box in scenes.items()
        ]


@contextmanager
def open_dicom(path: Path) -> Iterator[list[Series]]:
    """DICOM, in the modality's own units where the file gives a slope and an intercept."""
    pydicom = _library("pydicom")
    with warnings.catch_warnings(action="ignore"):  # About text fields that break the standard.
        header = pydicom.dcmread(path, defer_size=4096)
        if "Rows" not in header:
            raise BadImageError("it holds no pixels")
        is_palette = header.get("PhotometricInterpretation") == "PALETTE COLOR"
        colours = 3 if is_palette else header.get("SamplesPerPixel", 1)
        shape = (int(header.get("NumberOfFrames") or 1), header.Rows, header.Columns, colours)
        syntax = header.file_meta.TransferSyntaxUID
        if not (syntax.is_compressed or syntax.is_deflated):
            check_length(path.stat().st_size, math.prod(shape[:3]) * header.BitsAllocated // 8)
        height, width = header.get("PixelSpacing") or (None, None)

        def frame(index: Index) -> np.ndarray:
            pixels = pydicom.pixels.pixel_array(path if shape[0] > 1 else header, index=index[0])
            lookup = pydicom.pixels.apply_color_lut if is_palette else pydicom.pixels.apply_modality_lut
            return lookup(pixels, header)

        axes = "TYXS" if "FrameTime" in header or "FrameTimeVector" in header else "ZYXS"
        yield [series_of(axes, shape, frame, 1, square_pixel_size(width, height, "mm"))]


@contextmanager
def open_nifti(path: Path) -> Iterator[list[Series]]:
    """NIfTI, as stored: its i is x, j is y and k is z. The orientation in the header is not applied."""
    image = _library("nibabel").load(path)
    stored = image.get_data_dtype().itemsize * math.prod(map(int, image.shape))
    check_length(path.stat().st_size, stored // (1100 if path.suffix.lower() == ".gz" else 1))
    unit = image.header.get_xyzt_units()[0]

    def frame(index: Index) -> np.ndarray:
        return np.asarray(image.dataobj[:, :, *index[::-1]]).T

    axes, (width, height) = "XYZTCPP"[: image.ndim][::-1], image.header.get_zooms()[:2]
    yield [series_of(axes, image.shape[::-1], frame, image.ndim - 2, square_pixel_size(width, height, unit))]
