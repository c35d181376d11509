"""ImageJ's ROIs, and the files of its Cell Counter."""

import html
import re
import zipfile
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.io.limits import MAX_UNPACKED_BYTES, check_file, open_archive, parsing
from picksort.io.picks.base import (
    Columns,
    Format,
    PickedImage,
    by_label_and_plane,
    from_rows,
    outline_centre,
    placed_axes,
    plane_numbers,
)
from picksort.io.picks.junk import JUNK, means_junk
from picksort.io.tables import read_text

_AUTOMATIC_NAME = re.compile(r"(\d{4,6}-){1,2}\d{4,6}(-\d+)?|")
_LABEL = re.compile(r"^label: (.*)$", re.MULTILINE)
_FEWEST_TYPES = 8


def _read_rois(path: Path, image: PickedImage) -> Columns:
    from roifile import ImagejRoi

    check_file(path, MAX_UNPACKED_BYTES)
    if path.suffix.lower() == ".zip":
        with open_archive(path, "a set of ImageJ ROIs") as archive:
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
            contents = [archive.read(name) for name in names if name.lower().endswith(".roi")]
        if names and not contents:
            raise PicksortError(f"{path} holds no ImageJ ROIs.")
    else:
        contents = [path.read_bytes()]
    with parsing(path, "an ImageJ ROI"), np.errstate(all="ignore"):
        rows = [row for content in contents for row in _roi_rows(ImagejRoi.frombytes(content), path, image)]
    columns = from_rows(rows, ("x", "y", "diameter", "label", "t", "z"))
    planes = image.planes(t=columns.pop("t"), z=columns.pop("z"))
    # On a single plane, such as a projection, ImageJ shows them all.
    if image.layout and image.count("TZ") == 1:
        return columns
    return columns | {name: values for name, values in planes.items() if np.isfinite(values).any()}


def _label_of(roi: Any, path: Path) -> str:
    """The ROI Manager makes a repeated name unique, as ``junk-1``. A name wins over the label that we recorded."""
    if means_junk(re.sub(r"(-\d+)+$", "", roi.name)):
        return JUNK
    if (ours := _LABEL.search(roi.props)) and roi.name in (ours[1], "picks"):
        return ours[1]
    return "" if roi.name == path.stem or _AUTOMATIC_NAME.fullmatch(roi.name) else roi.name


def _roi_rows(roi: Any, path: Path, image: PickedImage) -> list[tuple[Any, ...]]:
    label = _label_of(roi, path)
    if roi.subtype.name in ("TEXT", "ARROW", "IMAGE"):
        return []
    if roi.roitype.name != "POINT":
        return [(*_shape_centre(roi), label, *_plane(roi, 0, image))]
    points = roi.coordinates().tolist()
    counters = set() if roi.counters is None else set(roi.counters.tolist())
    # Counters tell classes apart within one ROI, but never overrule a name that the user gave to all its points.
    counted = not means_junk(label) and (len(counters) > 1 or (any(counters) and not label))
    labels = [str(counter) for counter in roi.counters] if counted else [label] * len(points)
    stack = [0] * len(points) if roi.counter_positions is None else roi.counter_positions.tolist()
    planes = {index: _plane(roi, index, image) for index in set(stack)}
    return [
        (x, y, np.nan, own, *planes[index]) for (x, y), own, index in zip(points, labels, stack, strict=True)
    ]


def _shape_centre(roi: Any) -> tuple[float, float, float]:
    """Whole numbers are pixel centres for lines, but pixel corners for areas."""
    if roi.roitype.name in ("RECT", "OVAL") and not roi.composite:
        bounds = (roi.left, roi.top, roi.right - roi.left, roi.bottom - roi.top)
        left, top, width, height = (roi.xd, roi.yd, roi.widthd, roi.heightd) if roi.subpixelrect else bounds
        return left + (width - 1) / 2, top + (height - 1) / 2, (width + height) / 2
    corners = roi.coordinates()
    if roi.roitype.name in ("LINE", "POLYLINE", "FREELINE", "ANGLE"):
        (x, y), length = corners.mean(axis=0), np.hypot(*(corners[-1] - corners[0]))
        return x, y, length
    x, y, diameter = outline_centre([corners])
    return x - 0.5, y - 0.5, diameter


def _plane(roi: Any, index: int, image: PickedImage) -> tuple[float, float]:
    """``(t, z)``, or NaN for a ROI that is shown on every plane."""
    if not index and (roi.t_position or roi.z_position):
        return max(roi.t_position - 1, 0), max(roi.z_position - 1, 0)
    if (index or roi.position) < 1:
        return np.nan, np.nan
    found = image.unflatten([(index or roi.position) - 1])
    return found.get("t", [0])[0], found.get("z", [0])[0]


def _points(picks: pd.DataFrame, name: str) -> Any:
    from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

    points = picks[["x", "y"]].to_numpy(float)
    roi = ImagejRoi.frompoints(points, name=name) if len(points) else ImagejRoi(name=name)
    roi.roitype, roi.options = ROI_TYPE.POINT, roi.options & ROI_OPTIONS.SUB_PIXEL_RESOLUTION
    return roi


def _write_roi(picks: pd.DataFrame, path: Path, _: PickedImage) -> None:
    roi = _points(picks, "picks")
    roi.props = "label: \n"
    path.write_bytes(roi.tobytes())


def _write_roi_set(picks: pd.DataFrame, path: Path, image: PickedImage) -> None:
    """A multi-point ROI for each label and plane."""
    placed = placed_axes(picks)
    with zipfile.ZipFile(path, "w") as archive:
        for number, ((label, t, z), rows) in enumerate(by_label_and_plane(picks), start=1):
            roi = _points(rows, label or "picks")
            roi.props = f"label: {label}\n"
            if placed and image.layout and sum(axis in image.layout.axes for axis in "CZT") < 2:
                roi.position = int(t + z) + 1
            elif placed:
                roi.t_position, roi.z_position = int(t) + 1, int(z) + 1
            # The ROI Manager lists the member's name. A fixed date lets a rerun give the same bytes.
            member = f"{number}-{re.sub(r'[^A-Za-z0-9_ -]', '_', roi.name)}.roi"
            archive.writestr(zipfile.ZipInfo(member), roi.tobytes(), zipfile.ZIP_DEFLATED)


class _Elements(HTMLParser):
    """Each element's name and text, as it closes. Cell Counter does not escape names, so XML parsers refuse it."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.closed: list[tuple[str, str]] = []
        self._text = ""
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._text = ""

    def handle_data(self, data: str) -> None:
        self._text += data

    def handle_endtag(self, tag: str) -> None:
        self.closed.append((tag, self._text.strip()))


def counted_image(path: Path) -> str | None:
    """The image's title, as a Cell Counter file records it."""
    check_file(path, MAX_UNPACKED_BYTES)
    with parsing(path, "a Cell Counter file"):
        title = dict(_Elements(read_text(path)[:4096]).closed).get("image_filename")
    return title and title.removeprefix("Counter Window - ")


def _read_markers(path: Path, image: PickedImage) -> Columns:
    rows, label, marker = [], "", dict[str, float]()
    with parsing(path, "a Cell Counter file"):
        elements = _Elements(read_text(path)).closed
        if "cellcounter_marker_file" not in dict(elements):
            raise PicksortError(f"{path} is not a Cell Counter file, or it is cut short.")
        for tag, text in elements:
            if tag == "marker":
                x, y, index = marker.pop("markerx"), marker.pop("markery"), marker.pop("markerz", 1)
                rows.append((x, y, index - 1, label))
            elif tag in ("markerx", "markery", "markerz"):
                marker[tag] = float(text)
            elif tag == "type" or (tag == "name" and not re.fullmatch(r"(Type \d+)?", text)):
                label = text
    columns = from_rows(rows, ("x", "y", "index", "label"))
    with np.errstate(invalid="ignore"):
        return image.unflatten(np.maximum(columns.pop("index"), 0)) | columns


def _write_markers(picks: pd.DataFrame, path: Path, image: PickedImage) -> None:
    index = image.flatten(plane_numbers(picks, "t"), plane_numbers(picks, "z")) + 1
    markers = picks[["x", "y"]].round().astype(int).assign(index=index)
    names = picks.attrs["classes"]
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', "<CellCounter_Marker_File>", " <Image_Properties>"]
    lines += [
        f"  <Image_Filename>{html.escape(Path(image.name).name)}</Image_Filename>",
        " </Image_Properties>",
    ]
    lines += [" <Marker_Data>", "  <Current_Type>0</Current_Type>"]
    for number in range(max(len(names), _FEWEST_TYPES)):
        name = (names[number] if number < len(names) else "") or f"Type {number + 1}"
        lines += ["  <Marker_Type>", f"   <Type>{number + 1}</Type>", f"   <Name>{html.escape(name)}</Name>"]
        lines += [
            f"   <Marker><MarkerX>{x}</MarkerX><MarkerY>{y}</MarkerY><MarkerZ>{z}</MarkerZ></Marker>"
            for x, y, z in markers[picks["class"] == number].to_numpy().tolist()
        ]
        lines.append("  </Marker_Type>")
    path.write_text("\n".join([*lines, " </Marker_Data>", "</CellCounter_Marker_File>", ""]), "utf-8")


ROI = Format((".roi",), _read_rois, _write_roi)
ROI_SET = Format((".zip",), _read_rois, _write_roi_set, ("label", "t", "z"))
CELL_COUNTER = Format((".xml",), _read_markers, _write_markers, ("label", "t", "z"))
