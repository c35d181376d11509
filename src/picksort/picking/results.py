"""What a picking job gives, and the files that it writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from picksort.core.notes import Skipped
from picksort.core.reference import Ref
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.picks import picks_files, write_picks
from picksort.picking.applying import BINS, Harvest, picks_table
from picksort.picking.methods.model import PickingModel
from picksort.picking.models import write_picker
from picksort.picking.obtaining import Obtained
from picksort.picking.plots.picks import picks_figure
from picksort.plotting.style import save_figure


@dataclass(frozen=True)
class PickResult:
    """The picks of a job, and how they came about."""

    harvest: Harvest
    obtained: Obtained
    skipped: list[Skipped]
    resumed: int = 0
    """How many images an interrupted run had done already."""

    @property
    def model(self) -> PickingModel:
        """The model that picked."""
        return self.obtained.model

    @property
    def images(self) -> list[Ref]:
        """Those that were picked."""
        return list(self.harvest.found)

    @cached_property
    def picks(self) -> pd.DataFrame:
        """``image``, ``x``, ``y`` and ``score``."""
        return picks_table(self.harvest.found)

    def figure(self) -> Figure:
        """The picks on a few images, and the histogram of scores."""
        counts = sum(self.harvest.histograms.values(), 0 * BINS[1:])
        return picks_figure(list(self.harvest.panels.values()), BINS, counts, self.harvest.threshold)

    def figures(self) -> dict[str, Any]:
        """The counts, and the settings that were used."""
        settings = ("method", "diameter", "contrast", "threshold", "margin", "spacing")
        return {
            "picks": self.harvest.count,
            "images": len(self.images),
            **{name: getattr(self.model, name) for name in settings},
            "rounds": self.obtained.rounds,
            "resumed": self.resumed,
            **(self.obtained.tuning.figures() if self.obtained.tuning else {}),
        }


@dataclass(frozen=True, kw_only=True)
class PickFiles:
    """What a picking job writes."""

    out: PathLike | None = None
    """The picks, in the format of the extension. A picture goes beside them."""
    format: str | None = None
    """Where the extension does not settle it."""
    save_model: PathLike | None = None
    maps: PathLike | None = None
    """A folder for each image's confidence map and the method's own stages."""
    overwrite: bool = False

    def picture(self, what: str = "preview") -> Path | None:
        """Where a picture goes."""
        return None if self.out is None else Path(self.out).with_name(f"{Path(self.out).stem}_{what}.png")

    def check(self, names: Sequence[str], outputs: Outputs) -> None:
        """Refuse, before the work, what could not be written after it."""
        picks = [] if self.out is None else picks_files(self.out, names, self.format)
        outputs.check(self.save_model, self.picture(), *picks)

    def write(self, result: PickResult, outputs: Outputs) -> None:
        """Stage the picks, the model and the pictures."""
        harvest = result.harvest
        if self.save_model is not None:
            write_picker(result.model, outputs.stage(self.save_model))
        if self.out is not None:
            names = [ref.image for ref in result.images]
            write_picks(
                harvest.tables(), self.out, outputs, names, format=self.format, box=result.model.diameter
            )
        if picture := self.picture():
            save_figure(result.figure(), outputs.stage(picture))
        if result.obtained.tuning and (picture := self.picture("tuning")):
            result.obtained.tuning.draw(outputs.stage(picture))
