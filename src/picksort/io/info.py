"""The ``info`` workflow: how each image file is read, from its header alone."""

import pandas as pd

from picksort.core.errors import BadImageError
from picksort.core.notes import Skipped
from picksort.core.reference import Ref
from picksort.io.image_set import Images, open_images


def describe_images(images: Images) -> tuple[pd.DataFrame, list[Skipped]]:
    """A row for each series of each file, and the files that cannot be read.

    The columns are ``image``, ``axes``, the counts ``series``, ``times``, ``planes`` and ``channels``, ``width``,
    ``height``, ``pixel_size`` in Å, ``advice``, and the fields of any pattern.
    """
    found, rows, skipped = open_images(images), [], []
    for name in map(str, found.names):
        try:
            files = found.joined.files(name)
            layouts = found.layouts.get(name) or found.read_layouts(name)
        except BadImageError as error:
            skipped.append(Skipped(Ref(name), str(error)))
            continue
        rows += [
            {"image": name, "axes": layout.axes.replace("S", "C")}
            | {"series": layout.count("P"), "times": layout.count("T"), "planes": layout.count("Z")}
            | {"channels": len(files) if len(files) > 1 else layout.count("CS")}
            | {"width": layout.count("X"), "height": layout.count("Y")}
            | {"pixel_size": found.pixel_size or found.pixel_sizes.get(name) or layout.pixel_size}
            | {"advice": layout.advice if layout.count("Z") > 1 else ""}
            for layout in layouts
        ]
    table, fields = pd.DataFrame(rows), found.metadata
    if fields is not None and not table.empty:
        table = table.merge(fields, on="image", suffixes=("", "_name"))
    return table, skipped
