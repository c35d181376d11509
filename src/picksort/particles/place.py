"""Placing further particles in 2D classes that exist."""

from picksort.imaging.device import choose_device
from picksort.io.particles import CLASS
from picksort.particles.classes import with_classes
from picksort.particles.methods.fixed_classes import FixedClasses
from picksort.particles.particles import Particles


class ClassPlacer:
    """Gives other particles the class, pose and fit that ``classes`` gave the ``classified`` ones."""

    def __init__(self, classified: Particles, device: str = "auto") -> None:
        stack, (numbers, psi_deg) = (
            classified.stack(),
            classified.numbers([CLASS, "rlnAnglePsi"]).to_numpy().T,
        )
        labels, mask_px = numbers.astype(int) - 1, classified.mask_px(stack)
        self._classes = FixedClasses(stack, labels, psi_deg, mask_px, choose_device(device))

    def place(self, particles: Particles) -> Particles:
        """The same particles with those columns. They must have the box and pixel size of the others."""
        stack = particles.stack()
        return with_classes(particles, self._classes.place(stack), stack)
