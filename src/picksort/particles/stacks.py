"""Opening extracted particles for 2D or 3D work."""

from picksort.core.errors import PicksortError
from picksort.core.sizes import Size, check_pixel_size, to_pixels
from picksort.io.particle_labels import (
    CORRECTED,
    PREMULTIPLIED,
    check_box,
    check_particle_labels,
    envelopes,
    flagged,
    shifts_yx,
)
from picksort.io.particles import ParticleTable, Stacks
from picksort.particles.methods.stack import Stack

_MASK = 0.85
"""The default diameter, as a share of the box."""


def open_stack(
    particles: ParticleTable,
    use_ctf: bool = True,
    pixel_size: float | None = None,
    stacks: Stacks | None = None,
) -> Stack:
    """A table's particles as the methods take them, starting from the shifts that it has."""
    check_particle_labels(particles)
    use_ctf = use_ctf and not flagged(particles, CORRECTED).any()
    ctfs, stacks = particles.ctfs() if use_ctf else None, stacks or Stacks(particles)
    check_box(particles, stacks.box)
    check_pixel_size(pixel_size)
    if not (pixel_size := pixel_size or stacks.pixel_size):
        raise PicksortError(
            f"Neither {particles.path} nor its stacks record a pixel size. Give --pixel-size."
        )
    known = {
        "flipped": particles.flipped(),
        "premultiplied": flagged(particles, PREMULTIPLIED),
        "offsets_yx": -shifts_yx(particles, pixel_size),
    }
    given = {name: values for name, values in known.items() if values.any()}
    count = len(particles.rows)
    return Stack(stacks.read, count, stacks.box, pixel_size, ctfs, envelopes=envelopes(particles), **given)


def mask_px(stack: Stack, diameter: Size | None) -> float:
    """The diameter of the circular mask, in the stack's pixels."""
    return _MASK * stack.box if diameter is None else to_pixels(diameter, stack.pixel_size)
