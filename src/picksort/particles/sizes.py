"""The sizes that follow from the particles' diameter and their number, for every job that chooses one."""

import math

BOX = 1.5
"""The side of a box, in particle diameters."""
MASK = 1.15
"""The width of the round mask, in particle diameters."""
MASK_OF_BOX = 0.85
"""The width of the mask as a share of the box, where the diameter is not known."""
LEAST_OF_BOX = 0.5
"""The share of its box that a particle is taken to fill at the least, where the diameter is not known."""
WORKING_SIZE = 64
"""The side, in pixels, to which boxes are shrunk for class editing."""

_PER_CLASS, _FEWEST_CLASSES, _MOST_CLASSES = 50, 4, 50
_SMALLEST_BOX = 16


def box_for(diameter_px: float) -> int:
    """The even side of the box for particles of this diameter, in the same pixels."""
    return max(_SMALLEST_BOX, 2 * round(BOX * diameter_px / 2))


def even_box(box_px: float) -> int:
    """A box as RELION needs it: an odd side gains a pixel."""
    return 2 * math.ceil(round(box_px) / 2)


def class_count(particles: int) -> int:
    """How many 2D classes to make of so many particles."""
    return min(max(particles // _PER_CLASS, _FEWEST_CLASSES), _MOST_CLASSES, particles)
