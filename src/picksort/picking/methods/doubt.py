"""How far a model can be trusted, and whether an image holds anything but noise.

The null is the image with its contrast reversed. Noise, empty ice and a copy with randomised phases are as likely
as their own negatives, so they give as many peaks either way. Particles are not.
"""

from dataclasses import dataclass

import numpy as np

LEVELS = (0.3, 0.5, 0.7, 0.85)
"""The scores at which peaks are counted."""
_DEFAULT = LEVELS.index(0.5)
_OWN_REACH = 0.85
"""In diameters: no peak of noise survives this near a particle."""
CLEAR = 4.0
"""In standard errors: a difference between two counts that chance does not give."""
NOISE_AT_MOST = 3.3
"""In standard errors: the most that an image of noise is expected to differ from its negative."""


def counts(scores: np.ndarray) -> np.ndarray:
    """How many scores reach each of ``LEVELS``."""
    return (scores[:, None] >= LEVELS).sum(axis=0)


def significance(real: np.ndarray, inverted: np.ndarray) -> float:
    """The greatest difference between an image's ``counts`` and its negative's, in standard errors."""
    return float((np.abs(real - inverted) / np.sqrt(np.maximum(real + inverted, 1))).max())


def noise_share(real: np.ndarray, inverted: np.ndarray, area: float) -> np.ndarray:
    """For counts of peaks on images and on their negatives, about what share of the first is noise.

    Noise has only the room that the true peaks leave it, in an ``area`` of squared diameters.
    """
    as_many, covered = np.minimum(inverted / np.maximum(real, 1), 1), np.pi * _OWN_REACH**2 * real / area
    share = np.zeros(len(real))
    for _ in range(50):
        share = as_many * np.exp(-(1 - share) * covered)
    return share


@dataclass(frozen=True)
class Reliability:
    """What the training images showed of a model."""

    found: float | None
    """The share of the examples that were found by pickers that had not seen them; None with no examples."""
    stands_out: bool
    """Whether what was learnt differs from noise at all. If not, no score comes near the threshold."""
    real: list[int]
    inverted: list[int]
    """These two are the ``counts`` of the training images and of their negatives."""
    area: float
    """That of the training images, in squared diameters."""

    @property
    def as_many_inverted(self) -> float:
        """The picks on the negatives, at the default threshold, as a share of those on the images."""
        return min(self.inverted[_DEFAULT] / max(self.real[_DEFAULT], 1), 1.0)

    @property
    def false(self) -> float:
        """About what share of the picks is noise.

        The negative of a textured ground can hold far more than noise. But noise thins out with height, so a gap
        in the scores at the threshold also limits it.
        """
        false = float(noise_share(np.array(self.real), np.array(self.inverted), self.area)[_DEFAULT])
        beside = -np.diff(self.real[_DEFAULT - 1 : _DEFAULT + 2])
        return min(false, 1.5 * float(beside.min()) / max(self.real[_DEFAULT], 1))

    def usual_picks(self, area: float) -> float:
        """How many picks an image like the training images has in this area, in squared diameters."""
        return self.real[_DEFAULT] * area / self.area

    def noise_limit(self, real: np.ndarray, area: float) -> float:
        """The ``significance`` below which an image with these ``counts`` is noise, not a specimen like theirs.

        It is 0 if the particles are too faint or too few for one image to tell the two apart.
        """
        total = np.add(self.real, self.inverted) + 1
        lead = (np.subtract(self.real, self.inverted) - 2 * np.sqrt(total)) / total
        peaks = np.maximum(real, np.multiply(self.real, area / self.area))
        if_specimen = float((lead * np.sqrt(peaks)).max())
        return min(NOISE_AT_MOST, if_specimen / 2) if if_specimen > CLEAR else 0.0
