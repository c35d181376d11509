"""The settings of a picking job."""

from dataclasses import dataclass

from picksort.core.errors import PicksortError
from picksort.core.sizes import Size, to_pixels
from picksort.io.ctf_tables import CtfSource
from picksort.io.picks import Picks
from picksort.picking.methods.catalogue import picker_class
from picksort.picking.methods.picker import Contrast


@dataclass(frozen=True, kw_only=True)
class PickOptions:
    """How to learn and pick. Whatever is None is inferred, or comes from the model."""

    diameter: Size | None = None
    """The particles' width: pixels, or Å as ``"180A"``."""
    method: str | None = None
    """``net`` unless given."""
    contrast: Contrast | None = None
    """Whether objects are ``dark`` or ``bright``."""
    threshold: float | None = None
    """The least score to keep, 0 to 1."""
    keep_all: bool = False
    """Keep the weak picks too, for a whole precision-recall curve."""
    margin: float | None = None
    """Scores fade within this many diameters of the edge."""
    spacing: float | None = None
    """The least distance between picks, in diameters."""
    ctf: CtfSource | None = None
    """A CTF table, by which images are phase-flipped first."""
    rounds: int = 1
    """How often to train. Each further round learns from the good 2D classes of the last one's picks."""
    tune: Picks | None = None
    """Every particle of a few images, on which the texton method chooses its windows."""
    pixel_size: float | None = None
    """In Å, in place of the files' own."""
    device: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        if self.diameter is not None:
            to_pixels(self.diameter, 1.0)
        if self.method is not None:
            picker_class(self.method)
        if self.contrast not in (None, "dark", "bright"):
            raise PicksortError(f"The contrast is dark or bright, not '{self.contrast}'.")
        if self.keep_all and self.threshold is not None:
            raise PicksortError("Give --threshold or --all, not both.")
        ranges = {"threshold": (0, 1), "margin": (0, 100), "spacing": (0.1, 10), "rounds": (1, 10)}
        for name, (low, high) in ranges.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise PicksortError(f"The {name} must be from {low} to {high}, not {value}.")
