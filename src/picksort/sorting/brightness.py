"""One scale of brightness for files of different bit depths.

A pixel type does not tell the value of white: a 16-bit file may hold 12 bits, and floats may run to 1 or to 255.
So files are multiplied in groups, and only by the ratio of two usual whites. No image is scaled to its own
brightness, which is often what tells the classes apart.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

FLOAT, UNKNOWN = 0, -1
"""The ``bits`` of floating-point pixels, and of those that a model has no record of."""

_USUAL_WHITES, _RARE_WHITES = (1, 255, 4095, 65535), (1023, 16383)
_OVERSHOOT = 1.25
"""Floats that were filtered or resampled go a little past their white."""
_UNUSUAL = 2.5
"""A white other than the least usual one that holds the pixels must fit this many times better."""
_ALIKE = 2.0
"""Two levels within this factor agree. The usual whites are at least 16 times apart."""
_SAMPLE_SIDE = 32


class Brightness(NamedTuple):
    """How an image, or a group of images, uses its pixel type."""

    bits: int
    peak: float
    mean: float
    background: float
    """The median pixel."""

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Brightness":
        """Of one object's ``(c, h, w)`` pixels."""
        step = 1 + min(pixels.shape[1:]) // _SAMPLE_SIDE
        sample = np.sort(np.abs(pixels[:, ::step, ::step].astype(np.float32)), axis=None)
        bits = FLOAT if pixels.dtype.kind == "f" else 8 * pixels.itemsize
        return cls(bits, float(pixels.max()), float(sample.mean()), float(sample[len(sample) // 2]))

    @classmethod
    def of_files(cls, files: pd.DataFrame) -> "Brightness":
        """Of a group, from a row for each file."""
        mean = float(np.exp(np.log(files["mean"]).mean()))
        return cls(
            int(files["bits"].iloc[0]), float(files["peak"].max()), mean, float(files["background"].median())
        )

    def whites(self) -> dict[int, float]:
        """The values of white that these pixels may have, likeliest first, each with how much it is doubted."""
        if self.bits == 8:
            return {255: 1.0}
        least = self.peak / _OVERSHOOT if self.bits in (FLOAT, UNKNOWN) else max(self.peak, 2)
        usual = [white for white in _USUAL_WHITES if white >= least] or [_USUAL_WHITES[-1]]
        others = [*usual[1:], *(white for white in _RARE_WHITES if white >= least)]
        return {usual[0]: 1.0} | dict.fromkeys(others, _UNUSUAL)

    @property
    def white(self) -> int:
        """The likeliest of those."""
        return next(iter(self.whites()))


def gain(own: Brightness, wanted: Brightness) -> float:
    """What to multiply pixels by, to bring them to the scale of others.

    Pixels of one type are on one scale, unless both their means and their backgrounds differ as their whites do.
    A brighter specimen does not raise the background sixteenfold.
    """
    if wanted.bits in (own.bits, UNKNOWN):
        ratio = wanted.white / own.white
        means = _misfit(ratio * own.mean, wanted.mean)
        backgrounds = 1 if wanted.bits == UNKNOWN else _misfit(ratio * own.background, wanted.background)
        return ratio if max(means, backgrounds) < _ALIKE else 1.0
    choices = [
        (_distance(own, to / white, wanted) * doubt * other_doubt, to / white)
        for white, doubt in own.whites().items()
        for to, other_doubt in wanted.whites().items()
    ]
    return min(choices)[1]


def common_scale(
    objects: pd.DataFrame, wanted: Brightness | None
) -> tuple[dict[str, float], Brightness | None]:
    """The gain of each image that needs one, and the scale that all are then on.

    ``objects`` has ``image`` and the fields of ``Brightness``. The scale is the one ``wanted``, or else that of
    most of the files.
    """
    files = objects.groupby("image").agg(
        {"bits": "first", "peak": "max", "mean": "mean", "background": "median"}
    )
    files = files[files["mean"] > 0]
    if files.empty:
        return {}, wanted
    gains = pd.Series(1.0, files.index)
    for _, of_type in files.groupby("bits"):
        whites = [Brightness(*row).white for row in of_type.itertuples(index=False)]
        groups = _largest_first(of_type, np.array(whites))
        for group in groups[1:]:
            gains[group.index] = gain(Brightness.of_files(group), Brightness.of_files(groups[0]))
    types = _largest_first(files.drop(columns="bits").mul(gains, axis=0).join(files["bits"]), files["bits"])
    wanted = wanted or Brightness.of_files(types[0])
    for group in types:
        gains[group.index] *= gain(Brightness.of_files(group), wanted)
    return gains[gains != 1].to_dict(), wanted


def _largest_first(files: pd.DataFrame, keys: np.ndarray | pd.Series) -> list[pd.DataFrame]:
    return sorted((group for _, group in files.groupby(keys)), key=len, reverse=True)


def _distance(own: Brightness, ratio: float, wanted: Brightness) -> float:
    """How badly a ratio fits: by the means, and by the backgrounds too where neither is black."""
    means, backgrounds = (
        _misfit(ratio * own.mean, wanted.mean),
        _misfit(ratio * own.background, wanted.background),
    )
    return means if np.isinf(backgrounds) else (means * backgrounds) ** 0.5


def _misfit(first: float, second: float) -> float:
    """How many times the greater of two levels is the lesser."""
    return max(first / second, second / first) if first > 0 and second > 0 else np.inf
