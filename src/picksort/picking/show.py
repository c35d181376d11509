"""``show``: images with any picks on them, to see at a glance that the two agree."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from picksort.core.notes import Skipped
from picksort.core.reference import PLANE_COLUMNS, Ref
from picksort.core.sizes import Size, to_pixels
from picksort.execution.runner import Runner
from picksort.io.image_set import Images, open_images
from picksort.io.images import Image
from picksort.io.images.planes import PROJECTIONS
from picksort.io.picks import Picks, read_picks, without_junk
from picksort.io.resolver import mismatch_notes
from picksort.picking.plots.picks import Panel, show_panel, thumbnail
from picksort.plotting.notebook import Drawn
from picksort.plotting.style import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ACROSS = 3


@dataclass(frozen=True)
class Shown(Drawn):
    """What ``show`` gives. A notebook draws it.

    Attributes
    ----------
    figure
        The Matplotlib figure, with a panel for each image.
    notes, skipped
        Sentences on how the images were read and on picks that name other images; and the unusable images.

    Examples
    --------
    >>> import picksort
    >>> micrograph = picksort.simulate_micrograph(picksort.Scene(size=(90, 120), diameter=20))
    >>> picksort.show(micrograph.pixels).figure.savefig("micrograph.png")
    """

    figure: "Figure"
    notes: list[str]
    skipped: list[Skipped]

    def figures(self) -> dict[str, Any]:
        """How many images are drawn."""
        return {"images": len(self.figure.axes)}

    def views(self) -> list["Figure | pd.DataFrame"]:
        """The figure."""
        return [self.figure]


def show(images: Images, picks: Picks | None = None, diameter: Size | None = None, most: int = 3) -> Shown:
    """Draw the first ``most`` images, those with picks first, with a circle round each pick that is not junk.

    Parameters
    ----------
    images
        As for ``pick``.
    picks
        A table with ``image``, ``x`` and ``y``, or a file in any format.
    diameter
        The circles' width in pixels, or in Å as ``"180A"``. By default it is the picks' own.
    most
        How many images to draw.

    Returns
    -------
    Shown
        The ``figure``, and the ``notes``.

    Examples
    --------
    >>> import pandas as pd, picksort
    >>> micrograph = picksort.simulate_micrograph(picksort.Scene(size=(90, 120), diameter=20))
    >>> picks = pd.DataFrame(micrograph.centres_xy, columns=["x", "y"]).assign(image="0")
    >>> picksort.show(micrograph.pixels, picks, diameter=20).figures()
    {'images': 1}
    """
    found = open_images(images)
    runner = Runner(found)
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
        size = to_pixels(diameter, image.pixel_size) if diameter else _own_size(rows, image)
        return Panel(str(ref), *thumbnail(image.pixels, size), rows[["x", "y"]].to_numpy(float), size)

    refs = sorted(found.refs, key=lambda ref: ref.image not in picked)[: max(1, most)]
    panels = [own for _, own in runner.run(panel, "Drawing", refs)]
    across, down = min(len(panels), _ACROSS), math.ceil(len(panels) / _ACROSS)
    tallest = min(1.5, max(own.picture.shape[0] / own.picture.shape[1] for own in panels))
    figure = new_figure(4.5 * across, (4.5 * tallest + 0.4) * down)
    for place, own in enumerate(panels, start=1):
        axes = figure.add_subplot(down, across, place)
        show_panel(axes, own)
        if picks is None:
            axes.set_title(axes.get_title().rpartition(":")[0], fontsize=10)
    return Shown(
        figure,
        runner.notes(mismatch_notes(table["image"], found.names, "the picks", covers=False)),
        runner.skipped,
    )


def _own_size(picks: pd.DataFrame, image: Image) -> float:
    """The size that some picks record, or else one that shows well."""
    for name in ("diameter", "box"):
        if name in picks and picks[name].notna().any():
            return float(picks[name].median())
    return max(image.pixels.shape) / 40
