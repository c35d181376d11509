"""The ranges within which a CTF is fitted. Reading their defaults loads no torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Search:
    """What is searched. Defoci and the band of the fit are in Å."""

    least_defocus: float = 2000.0
    most_defocus: float = 100_000.0
    coarsest: float = 30.0
    finest: float = 4.0
    phase_plate: bool = False

    @property
    def judged(self) -> float:
        """The finest spacing, in Å, at which a fit is compared with the rings."""
        return min(self.finest, 2.0)
