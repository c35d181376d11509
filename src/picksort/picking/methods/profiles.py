"""What the rings around the examples tell: the diameter, the contrast, and whether the clicks fit the image."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy.ndimage import gaussian_filter1d

from picksort.core.errors import PicksortError
from picksort.imaging.patches import cut_patches
from picksort.imaging.resample import to_shrunk
from picksort.picking.methods.picker import Contrast

_PER_OCTAVE = 12
_ANGLES = 48
_EDGE_WIDTHS = (2.0, 4.0)
"""In steps of radius."""
_CLEAR = 3.4
"""In standard errors."""
_MOST_EXAMPLES = 200


def ring_radii(smallest: float, largest: float) -> np.ndarray:
    """Radii in equal ratios."""
    return smallest * 2 ** (np.arange(_PER_OCTAVE * math.log2(largest / smallest) + 1) / _PER_OCTAVE)


def ring_means(image: torch.Tensor, centres_yx: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """The ``(n, c, radii)`` means of a ``(c, h, w)`` image on rising circles. Wide ones read a binned copy."""
    centres_yx = centres_yx[:: 1 + len(centres_yx) // _MOST_EXAMPLES]
    angles = np.arange(_ANGLES) * 2 * np.pi / _ANGLES
    circle = np.stack([np.sin(angles), np.cos(angles)], axis=1)
    means, factor = [], 1
    for radius in radii:
        while radius / factor > 12:
            image, factor = F.avg_pool2d(image, 2, ceil_mode=True), 2 * factor
        points = to_shrunk(centres_yx[:, None] + radius * circle, factor).reshape(-1, 2)
        means.append(
            cut_patches(image, torch.tensor(points), 1).view(len(centres_yx), _ANGLES, len(image)).mean(1)
        )
    return torch.stack(means, dim=-1).cpu().numpy().astype(float)


@dataclass(frozen=True)
class Rings:
    """Ring means, ``(n, c, radii)``, around the examples and around the same places with the rows reversed."""

    radii: np.ndarray
    given: np.ndarray
    mirrored: np.ndarray

    @staticmethod
    def around(image: torch.Tensor, examples_yx: np.ndarray, radii: np.ndarray) -> "Rings":
        """Measure one ``(c, h, w)`` image."""
        mirrored = examples_yx * [-1, 1] + [image.shape[1] - 1, 0]
        return Rings(radii, ring_means(image, examples_yx, radii), ring_means(image, mirrored, radii))

    @staticmethod
    def joined(parts: list["Rings"]) -> "Rings":
        """Several images' rings, as far out as all of them reach. Grey images count as equal channels."""
        count, channels = min(len(part.radii) for part in parts), max(part.given.shape[1] for part in parts)

        def stack(arrays: list[np.ndarray]) -> np.ndarray:
            return np.concatenate([a[:, np.arange(channels) % a.shape[1], :count] for a in arrays])

        return Rings(
            parts[0].radii[:count], stack([p.given for p in parts]), stack([p.mirrored for p in parts])
        )

    def check_row_order(self) -> None:
        """Refuse examples that fit their images far better upside down."""
        if len(self.given) < 5:
            return
        given, mirrored = (
            np.abs(mean / error).max() for mean, error in map(_slopes, (self.given, self.mirrored))
        )
        if mirrored > max(4.5 + 20 / len(self.given), 2 * given):
            raise PicksortError(
                "The examples fit their images far better when mirrored top to bottom. They probably come from "
                "a program that counts rows from the other edge: replace each y by height - 1 - y."
            )

    def contrast(self) -> Contrast:
        """Whether the examples get darker or brighter inwards across their strongest edge."""
        mean, error = _slopes(self.given)
        return "dark" if mean.flat[np.argmax(np.abs(mean) - error)] > 0 else "bright"

    def diameter(self) -> float:
        """Twice the radius at which the examples' clearest common edge has levelled out."""
        for width in _EDGE_WIDTHS:  # A faint outline shows only when it is looked for broadly.
            mean, error = _slopes(self.given, width)
            clarity = np.abs(mean) / error
            # Wider rings hold more of the evidence, so an outline wins over a small inner feature.
            strength = (np.abs(mean) - 2 * error) * np.sqrt(self.radii) * np.minimum(clarity, 12)
            strength[clarity < _CLEAR + 5 / len(self.given)] = 0
            if strength.max() > 0:
                channel, edge = np.unravel_index(strength.argmax(), strength.shape)
                slope = mean[channel, edge:] / mean[channel, edge] * self.radii[edge] / self.radii[edge:]
                # Defocus draws a fringe round a particle, whose crest is the outline. Other edges just fade.
                fringed = slope[:_PER_OCTAVE].min() < -0.08
                # An object that is flat inside ends near its steepest ring; a peaked one reaches well past it.
                inner = max(edge - _PER_OCTAVE, 0)
                flat = 2 * mean[channel, inner] / mean[channel, edge] < 0.9
                level = 0.15 if fringed else 0.7 if flat else 0.35
                return float(f"{2 * self.radii[edge + np.argmax(slope < level)]:.3g}")
        raise PicksortError("The examples are too few or too faint to show their size. Give `diameter`.")


def _slopes(means: np.ndarray, width: float = _EDGE_WIDTHS[0]) -> tuple[np.ndarray, np.ndarray]:
    """The mean change of brightness with log radius, ``(c, radii)``, and its standard error."""
    slopes = gaussian_filter1d(means, width, order=1, mode="nearest")
    mean = slopes.mean(axis=0)
    variance = gaussian_filter1d(slopes.var(axis=0), 3, mode="nearest") / max(len(slopes) - 1, 1)
    return mean, np.sqrt(variance) + 0.01 * np.abs(mean).max() + 1e-30
