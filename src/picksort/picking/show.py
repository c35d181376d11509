"""The ``show`` workflow: images with any picks on them, to see at a glance that the two agree."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from picksort.core.reference import PLANE_COLUMNS, Ref
from picksort.core.sizes import Size, to_pixels
from picksort.execution.runner import Runner
from picksort.io.image_set import Images, open_images
from picksort.io.images import Image
from picksort.io.images.planes import PROJECTIONS
from picksort.io.picks import Picks, read_picks, without_junk
from picksort.picking.plots.picks import Panel, show_panel, thumbnail
from picksort.plotting.notebook import Drawn
from picksort.plotting.style import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ACROSS = 3


@dataclass(frozen=True)
class Shown(Drawn):
    """What ``show`` gives."""

    figure: "Figure"

    def views(self) -> list["Figure | pd.DataFrame"]:
        """The figure."""
        return [self.figure]


def show(images: Images, picks: Picks | None = None, diameter: Size | None = None, most: int = 3) -> Shown:
    """Draw the first ``most`` images, those with picks first, with a circle round each pick that is not junk.

    ``picks`` is a table or a file in any format. The circles' ``diameter`` is by default the picks' own.
    """
    found = open_images(images)
    table = pd.DataFrame(columns=["image", "x", "y"]) if picks is None else picks
    diameter = diameter or getattr(picks, "attrs", {}).get("diameter")
    table = without_junk(read_picks(table, found.names, must_match=False))
    picked = set(table["image"])

    def panel(ref: Ref, image: Image) -> Panel:
        rows = table[table["image"] == ref.image]
        for name in table.columns.intersection(PLANE_COLUMNS):
            if name != "z" or found.reading.z not in PROJECTIONS:
                number = getattr(ref, name) or 0
                rows = rows[rows[name].fillna(number) == number]
        sizes = [
            rows[name].median() for name in ("diameter", "box") if name in rows and rows[name].notna().any()
        ]
        size = (
            to_pixels(diameter, image.pixel_size) if diameter else [*sizes, max(image.pixels.shape) / 40][0]
        )
        return Panel(str(ref), *thumbnail(image.pixels, size), rows[["x", "y"]].to_numpy(float), size)

    refs = sorted(found.refs, key=lambda ref: ref.image not in picked)[: max(1, most)]
    panels = [own for _, own in Runner(found).map(panel, "Drawing", refs)]
    across, down = min(len(panels), _ACROSS), math.ceil(len(panels) / _ACROSS)
    tallest = min(1.5, max(own.picture.shape[0] / own.picture.shape[1] for own in panels))
    figure = new_figure(4.5 * across, (4.5 * tallest + 0.4) * down)
    for place, own in enumerate(panels, start=1):
        axes = figure.add_subplot(down, across, place)
        show_panel(axes, own)
        if picks is None:
            axes.set_title(axes.get_title().rpartition(":")[0], fontsize=10)
    return Shown(figure)
