"""napari's points, and QuPath's GeoJSON."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.io.cellprofiler import BIO_FORMATS_MIRRORS
from picksort.io.limits import MAX_UNPACKED_BYTES, check_file, parsing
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
from picksort.io.tables import read_table, read_text, write_table

NAPARI_AXES = [f"axis-{number}" for number in range(7)]
_COLUMN_OF = {"P": "series", "T": "t", "Z": "z"}


def _leading_axes(image: PickedImage, count: int, path: Path) -> str:
    """The letters of a point's axes before y and x. napari leaves out the channels if it shows them as layers."""
    stored = "TZ"[-count:] if image.layout is None else image.layout.axes.partition("Y")[0]
    for axes in ("", stored, stored.replace("C", "").replace("S", "")):
        if len(axes) == count:
            return axes
    raise PicksortError(f"{path} has points with {count + 2} axes, which do not fit the image {image.name}.")


def _read_napari(path: Path, image: PickedImage) -> Columns:
    table = read_table(path, NAPARI_AXES[:2], [*NAPARI_AXES, "score"], ["label", "shape-type"])
    if "shape-type" in table:
        raise PicksortError(
            f"{path} is a napari shapes layer. Save a points layer, or a labels layer as TIFF."
        )
    *leading, y, x = (table[name].to_numpy() for name in NAPARI_AXES if name in table)
    letters = _leading_axes(image, len(leading), path)
    columns: Columns = {"x": x, "y": y}
    for axis, values in zip(letters, leading, strict=True):
        if axis in _COLUMN_OF:
            columns[_COLUMN_OF[axis]] = values.round()
    return columns | {name: table[name].tolist() for name in ("score", "label") if name in table}


def _write_napari(picks: pd.DataFrame, path: Path, image: PickedImage) -> None:
    stored = placed_axes(picks)
    if stored and image.layout:
        stored = image.layout.axes.partition("Y")[0]
    elif stored == "T":
        stored = "TZ"
    axes = [*(plane_numbers(picks, _COLUMN_OF.get(axis, "")) for axis in stored), picks["y"], picks["x"]]
    table = pd.DataFrame({"index": np.arange(len(picks)), **dict(zip(NAPARI_AXES, axes, strict=False))})
    write_table(table.join(picks.filter(["score", "label"])), path)


def _read_geojson(path: Path, image: PickedImage) -> Columns:
    check_file(path, MAX_UNPACKED_BYTES)
    with parsing(path, "a GeoJSON file of objects"), np.errstate(all="ignore"):
        content = json.loads(read_text(path))
        features = content if isinstance(content, list) else content.get("features", [content])
        has_cells = any(_kind(feature) in ("cell", "detection") for feature in features)
        rows = [
            (float(x) - 0.5, float(y) - 0.5, diameter, _class_of(feature), *_plane_of(geometry))
            for feature in features
            if (geometry := feature["geometry"] if feature["type"] == "Feature" else feature)
            # Beside detections, an annotated area is the region in which they were looked for.
            if not (has_cells and _kind(feature) == "annotation" and "Point" not in geometry["type"])
            for x, y, diameter in _centres(geometry)
        ]
        columns = from_rows(rows, ("x", "y", "diameter", "label", "t", "z"))
        return image.planes(t=columns.pop("t"), z=columns.pop("z")) | columns


def _kind(feature: dict[str, Any]) -> str | None:
    properties = feature.get("properties") or {}
    return properties.get("objectType") or properties.get("object_type")


def _class_of(feature: dict[str, Any]) -> str:
    found = (feature.get("properties") or {}).get("classification") or {}
    name = found if isinstance(found, str) else str(found.get("name") or ": ".join(found.get("names", [])))
    return name.encode(errors="replace").decode()


def _plane_of(geometry: dict[str, Any]) -> tuple[float, float]:
    plane = geometry.get("plane") or {}
    return float(plane.get("t", 0)), float(plane.get("z", 0))


def _centres(geometry: dict[str, Any]) -> Iterator[tuple[float, float, float]]:
    kind, places = geometry["type"], geometry["coordinates"]
    parts = places if kind.startswith("Multi") else [places]
    if kind.endswith("Point"):
        yield from ((point[0], point[1], np.nan) for point in parts)
    elif kind.endswith("Polygon"):
        yield outline_centre([rings[0] for rings in parts])
    else:
        for line in (np.asarray(part, float)[:, :2] for part in parts):
            x, y = (line[0] + line[-1]) / 2
            yield x, y, np.hypot(*(line[-1] - line[0]))


def _write_geojson(picks: pd.DataFrame, path: Path, _: PickedImage) -> None:
    """A points annotation for each label and plane, as QuPath's counting tool makes them."""
    features = []
    for (label, t, z), rows in by_label_and_plane(picks):
        points = (rows[["x", "y"]].to_numpy() + 0.5).round(4).tolist()
        geometry = {"type": "MultiPoint", "coordinates": points}
        geometry |= {"plane": {"c": -1, "z": int(z), "t": int(t)}} if t or z else {}
        properties = {"objectType": "annotation"} | ({"classification": {"name": label}} if label else {})
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}) + "\n", "ascii")


NAPARI = Format((".csv",), _read_napari, _write_napari, ("score", "label", "t", "z"))
GEOJSON = Format(
    (".geojson", ".json"), _read_geojson, _write_geojson, ("label", "t", "z"), BIO_FORMATS_MIRRORS
)
