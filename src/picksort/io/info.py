"""The ``info`` job: how each image file is read, from its header alone."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from picksort.core.errors import BadImageError
from picksort.core.notes import Skipped, job_notes
from picksort.core.reference import Ref
from picksort.io.image_set import Images, open_images


@dataclass(frozen=True)
class ImageInfo:
    """What ``describe_images`` found.

    Attributes
    ----------
    table
        A row for each series of each file: ``image``, ``axes``, the counts ``series``, ``times``, ``planes`` and
        ``channels``, ``width`` and ``height`` in pixels, ``pixel_size`` in Å, ``advice``, and the fields of any
        pattern.
    notes
        Which files were left out or joined, and which cannot be read.
    skipped
        The files that cannot be read, each with its reason.

    Examples
    --------
    >>> import numpy as np, picksort
    >>> picksort.describe_images(np.ones((48, 64))).table[["width", "height"]].to_numpy().tolist()
    [[64, 48]]
    """

    table: pd.DataFrame
    notes: list[str]
    skipped: list[Skipped]

    def figures(self) -> dict[str, Any]:
        """The table's rows, as ``--json`` prints them."""
        return {"images": self.table.astype(object).where(self.table.notna(), None).to_dict("records")}


def describe_images(images: Images) -> ImageInfo:
    """Say how images would be read, without reading their pixels.

    Parameters
    ----------
    images
        Files, folders, globs, arrays, or the result of ``open_images``.

    Returns
    -------
    ImageInfo
        The axes, size and pixel size of each, and notes on what was left out.

    Examples
    --------
    >>> import numpy as np, picksort
    >>> info = picksort.describe_images({"field": np.ones((2, 48, 64))})
    >>> info.table[["image", "axes", "channels"]].to_numpy().tolist()
    [['field', 'CYX', 2]]
    """
    found, rows, skipped = open_images(images), [], []
    for name in map(str, found.names):
        try:
            files = found.joined.channels(name)
            layouts = found.layouts.get(name) or found.read_layouts(name)
        except BadImageError as error:
            skipped.append(Skipped(Ref(name), str(error)))
            continue
        rows += [
            {"image": name, "axes": layout.axes.replace("S", "C")}
            | {"series": layout.count("P"), "times": layout.count("T"), "planes": layout.count("Z")}
            | {"channels": len(files) if len(files) > 1 else layout.count("CS")}
            | {"width": layout.count("X"), "height": layout.count("Y")}
            | {"pixel_size": found.given_pixel_size(name) or layout.pixel_size}
            | {"advice": layout.advice if layout.count("Z") > 1 else ""}
            for layout in layouts
        ]
    table, fields = pd.DataFrame(rows), found.metadata
    if fields is not None and not table.empty:
        table = table.merge(fields, on="image", suffixes=("", "_name"))
    return ImageInfo(table, job_notes(found.notes(), skipped=skipped), skipped)
