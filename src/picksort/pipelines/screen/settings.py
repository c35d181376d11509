"""What the user asked of a screen."""

from dataclasses import dataclass

from picksort.core.sizes import Size
from picksort.particles.ctf_lookup import Microscope
from picksort.picking.examples import Examples
from picksort.picking.methods.model import PickingModel
from picksort.pipelines.screen.limits import Limits


@dataclass(frozen=True, kw_only=True)
class ScreenSettings:
    """The arguments of ``screen``, once they have been checked."""

    examples: Examples | None
    model: PickingModel | None
    diameter: Size | None
    microscope: Microscope | None
    """None if the optics are not known, so that no CTF is fitted."""
    phase_plate: bool
    symmetry: str
    limits: Limits
    overwrite: bool
    device: str
    seed: int
