"""Class averages at the particles' own size, and how well their two halves agree."""

import math

import numpy as np
import torch
import torch.nn.functional as F

from picksort.imaging.patches import offsets, rotations
from picksort.particles.methods.alignment import Matches
from picksort.particles.methods.ctf import frequencies
from picksort.particles.methods.fourier import power, shifted
from picksort.particles.methods.stack import Weighting

_AGREEMENT = 0.143
"""The ring correlation that marks a class's resolution."""


def soft_disc(box: int, diameter_px: float, device: torch.device) -> torch.Tensor:
    """``(box, box)``: one within the diameter, falling to zero over a tenth of it."""
    beyond = offsets(box, device).norm(dim=-1) / diameter_px - 0.5
    return torch.cos(math.pi / 2 * (beyond / 0.1).clamp(0, 1)).square()


def turned(images: torch.Tensor, turns: torch.Tensor) -> torch.Tensor:
    """``f(r, t + turn)`` of ``(n, box, box)`` images about index ``box // 2``, by bilinear interpolation."""
    count, box = len(images), images.shape[-1]
    places = offsets(box, images.device).view(-1, 2) @ rotations(turns).flip(1).transpose(1, 2)
    grid = places.add_(box // 2 + 0.5).mul_(2 / box).sub_(1).view(count, box, box, 2)
    return F.grid_sample(images[:, None], grid, padding_mode="reflection", align_corners=False)[:, 0]


class Averager:
    """Adds up aligned particles, a batch at a time, in two halves for each class."""

    def __init__(self, weighting: Weighting, count: int, diameter_px: float) -> None:
        self.weighting, self.box, device = weighting, weighting.stack.box, weighting.device
        self.diameter_px, self.mask = diameter_px, soft_disc(self.box, diameter_px, device)
        self.sizes = np.zeros(count, int)
        self._sums = torch.zeros(2 * count, self.box, self.box, device=device)
        self._weights = torch.zeros(2 * count, len(weighting.noise), device=device)

    def add(self, spectra: torch.Tensor, ctf_squares: torch.Tensor, matches: Matches) -> None:
        """Add particles as ``Weighting`` gives them, in their poses. Members go to the halves in turn."""
        labels, turns, offsets_yx = matches.reference[:, 0], matches.turn[:, 0], matches.offset_yx[:, 0]
        images = torch.fft.irfft2(shifted(spectra, offsets_yx), s=(self.box, self.box), norm="ortho")
        slots = []
        for label in labels.tolist():
            slots.append(2 * label + self.sizes[label] % 2)
            self.sizes[label] += 1
        index = torch.as_tensor(slots, device=labels.device)
        self._sums.index_add_(0, index, turned(images, turns))
        self._weights.index_add_(0, index, ctf_squares)

    def signal(self) -> torch.Tensor:
        """``(classes, shells)``: the share of all the particles' power in each ring that each class explains."""
        first, second = (torch.fft.rfft2(self._sums[half::2] * self.mask, norm="ortho") for half in (0, 1))
        shared = self.weighting.shells.mean((first * second.conj()).real).clamp_min(0)
        one, other = self._weights[::2], self._weights[1::2]
        return shared * (one + other) / (one * other).clamp_min(1e-6) / self.sizes.sum()

    def finish(self, most: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The averages, and the period in pixels down to which the halves of each agree.

        The averages are ``(classes, box, box)`` in the units of the stored images: corrected for the CTF, masked,
        and Wiener-filtered by their own ring correlation. ``most``, ``(classes, rings)``, is an upper limit on
        that correlation in the first rings.
        """
        shells, rings = self.weighting.shells, self.box // 2 + 1
        radius = torch.hypot(*frequencies(self.mask.shape, 1.0, self.mask.device))
        blur = torch.sinc(radius).square()  # That of bilinear interpolation.
        first, second = (
            torch.fft.rfft2(self._sums[half::2] * self.mask, norm="ortho") / blur for half in (0, 1)
        )
        correlation = shells.mean((first * second.conj()).real)
        correlation /= (shells.mean(power(first)) * shells.mean(power(second))).sqrt().clamp_min(1e-20)
        correlation[:, : most.shape[1]].clamp_(max=most)
        # Ring 0 is one value, so its correlation is 1 or -1 by chance. It must not be smoothed into ring 1.
        correlation[:, 0] = correlation[:, 1]
        correlation = F.avg_pool1d(correlation, 3, 1, 1, count_include_pad=False)
        reached = (correlation[:, 1:rings] >= _AGREEMENT).cumprod(dim=1).sum(dim=1)

        # Every class shows its outline, even one of a single particle.
        cycles = torch.arange(correlation.shape[1]).to(blur) * self.diameter_px / self.box
        trust = (2 * correlation.clamp_min(0) / (1 + correlation.abs())).maximum(
            torch.exp(-((cycles / 4) ** 2))
        )
        sizes = torch.as_tensor(self.sizes).to(blur).clamp_min(1)[:, None]
        gain = trust * self.weighting.noise / (self._weights[::2] + self._weights[1::2] + 0.02 * sizes)
        gain[:, rings:] = 0
        averages = torch.fft.irfft2((first + second) * gain[:, shells.index], s=self.mask.shape, norm="ortho")
        return averages * self.weighting.scale, self.box / reached.clamp_min(1)
