"""Finding a CTF from its Thon rings.

The log of the power, less a smooth background, goes as ``-cos 2 phase``. Each sector of the spectrum is
correlated with that at every defocus; any astigmatism is then a sum of those curves, shifted, and a phase
plate turns the sum in the complex plane. So the search is exhaustive and cheap. Gauss-Newton steps on all
the samples finish it.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F

from picksort.core.errors import BadImageError
from picksort.particles.methods.ctf import Ctf, ctf_phase, wavelength
from picksort.particles.methods.ctf_search import Search
from picksort.particles.methods.spectrum import Spectrum

_SECTORS = 24
_STEP = 100.0
"""Of the defocus search, in Å."""
_ASTIGMATISM = 30
"""The largest half-difference of defocus searched, in steps."""
_RADIAL_TERMS = 8
_STEPS = 8
_SIGNIFICANT = 7.0
"""Noise alone scores about 5 at its best of all the CTFs searched."""
_FOLLOWED = 0.5
"""The correlation over a few rings down to which they count as fitted."""
_NEAR_END = 0.8
"""A fit that is followed over this share of its band is judged beyond it too."""


@dataclass(frozen=True)
class CtfFit:
    """A fitted CTF, how good it is, and what a picture of it needs."""

    ctf: Ctf
    score: float
    """The correlation of the rings with the fit, over the whole band: 0 to 1."""
    resolution: float
    """The spacing out to which the fit follows the rings, in Å. It may lie beyond the band."""
    failure: str
    """Why the fit is not to be trusted. Empty if it is."""
    profile: np.ndarray
    """``(3, bins)``: frequency in 1/Å, the rings averaged along the fit's ellipses, and the fit."""
    picture: np.ndarray
    """``(h, w)`` from -1 to 1: the rings, with the fit in the upper left quarter."""


class _Rings:
    """The samples in the band, with their background taken out and their swing evened out."""

    def __init__(self, spectrum: Spectrum, search: Search) -> None:
        self.high = min(1 / search.finest, 0.49 / spectrum.pixel_size)
        self.low = min(1 / search.coarsest, self.high / 3)
        ky, kx = torch.broadcast_tensors(spectrum.ky, spectrum.kx)
        radius = torch.hypot(ky, kx)
        self.inside = (radius > self.low) & (radius < self.high) & (kx > 0) & (ky != 0)
        self.ky, self.kx, self.radius = ky[self.inside], kx[self.inside], radius[self.inside]
        values = spectrum.power[self.inside]
        if len(values) < 1000 or not values.median() > 0:
            raise BadImageError("its spectrum is empty in the band of the fit; check the pixel size")
        self.spacing = float(
            max(spectrum.ky[1, 0] - spectrum.ky[0, 0], spectrum.kx[0, 1] - spectrum.kx[0, 0])
        )
        self.angle = torch.atan2(self.ky, self.kx)
        self.place = (self.radius - self.low) / (self.high - self.low)
        # The log of a power that was hardly averaged has a long lower tail, which the offset cuts short.
        self._smooth = self._background_terms()
        level = values.clamp_min(1e-6 * values.median()).log()
        rings = self.sharp((self.sharp(level).exp() + 0.3).log())
        swing = _smoothed(self.place, rings.square(), 0.08).sqrt().clamp_min(1e-6)
        self.values = (rings / swing).clamp(-4, 4)

    def _background_terms(self) -> torch.Tensor:
        """``(samples, terms)``, orthonormal: polynomials in the radius, and a few that follow drift."""
        # A coarse pixel leaves room for few rings, which a supple background would swallow.
        degrees = torch.arange(min(_RADIAL_TERMS, max(3, 2 + round(28 * self.high))))
        radial = torch.cos(torch.acos((2 * self.place - 1).clamp(-1, 1))[:, None] * degrees)
        twice = 2 * self.angle[:, None]
        terms = torch.cat([radial, radial[:, :3] * twice.cos(), radial[:, :3] * twice.sin()], dim=1)
        return terms @ torch.linalg.cholesky(terms.T @ terms).inverse().T

    def sharp(self, values: torch.Tensor) -> torch.Tensor:
        """Values at the samples, less all that the background could explain."""
        return values - self._smooth @ (self._smooth.T @ values)

    def weight(self, radius: torch.Tensor, defocus: torch.Tensor, length: float) -> torch.Tensor:
        """How strong rings are expected to be: they fade outwards, and blur where the samples are too few."""
        return torch.sinc((2 * length * defocus * radius * self.spacing).clamp_max(1)) / (
            1 + 4 * radius / self.high
        )


def _smoothed(place: torch.Tensor, values: torch.Tensor, width: float) -> torch.Tensor:
    """The Gaussian-weighted mean of values around each one's place, which runs from 0 to 1."""
    bins = (place * 63).round().long().clamp(0, 63)
    kernel = torch.exp(-0.5 * ((torch.arange(64.0)[:, None] - torch.arange(64.0)) / (63 * width)) ** 2)
    return (
        (kernel @ torch.bincount(bins, values, 64)) / (kernel @ torch.bincount(bins, minlength=64).float())
    )[bins]


def fit_ctf(spectrum: Spectrum, optics: Ctf, search: Search | None = None) -> CtfFit:
    """Fit defocus and astigmatism, and a phase shift if asked. The other fields of ``optics`` are kept."""
    search = search or Search()
    rings = _Rings(spectrum, search)
    length = float(wavelength(torch.tensor(optics.voltage_kv)))
    fixed = replace(optics, defocus_u=0.0, defocus_v=0.0, phase_shift=0.0).as_tensor()
    start, significance = _search(rings, fixed, length, search)
    defocus, cosine, sine, shift = _refine(rings, fixed, length, start, search.phase_plate).tolist()
    half = math.hypot(cosine, sine)
    angle = math.degrees(math.atan2(sine, cosine)) / 2 % 180
    ctf = replace(
        optics,
        defocus_u=defocus + half,
        defocus_v=defocus - half,
        defocus_angle=angle,
        phase_shift=(math.degrees(shift) + 10) % 180 - 10,
    )
    profile = _profile(rings, ctf)
    score, last = _score(profile, rings, ctf, length), _last_followed(profile)
    followed = float(profile[3, : last + 1].diff().abs().sum())
    if profile[0, last] > _NEAR_END * rings.high:
        profile = _extended(profile, spectrum, ctf, search)
        last = _last_followed(profile)
    failure = ""
    if significance < _SIGNIFICANT or followed < 2:
        failure = "no Thon rings were found"
    elif not search.least_defocus + _STEP < defocus < search.most_defocus - _STEP:
        failure = "the defocus is at the end of the range searched"
    elif half > 1.1 * _ASTIGMATISM * _STEP:
        failure = "the astigmatism is past the range searched"
    return CtfFit(
        ctf, score, 1 / float(profile[0, last]), failure, profile[:3].numpy(), _picture(spectrum, rings, ctf)
    )


def _search(rings: _Rings, fixed: torch.Tensor, length: float, search: Search) -> tuple[torch.Tensor, float]:
    """The best of the grid, as defocus, astigmatism's cosine and sine parts and phase; and its z-score."""
    bins = math.ceil(2 * (rings.high - rings.low) / rings.spacing)
    ring = (rings.place * bins).long().clamp_max(bins - 1)
    sector = ((rings.angle / math.pi + 0.5) * _SECTORS).long().clamp(0, _SECTORS - 1)
    sums = torch.bincount(sector * bins + ring, rings.values, _SECTORS * bins).view(_SECTORS, bins)
    radius = rings.low + (torch.arange(bins) + 0.5) * (rings.high - rings.low) / bins
    count = int((search.most_defocus - search.least_defocus) / _STEP) + 1
    defoci = search.least_defocus + _STEP * torch.arange(-_ASTIGMATISM, count + _ASTIGMATISM)
    twice = 2 * (ctf_phase(fixed, radius * 0, radius) + math.pi * length * defoci[:, None] * radius**2)
    weight = rings.weight(radius, defoci[:, None], length)
    weight = (
        weight
        / (weight.square() @ torch.bincount(ring, minlength=bins).float() / 2).sqrt().clamp_min(1e-6)[:, None]
    )

    steps = torch.arange(-_ASTIGMATISM, _ASTIGMATISM + 1.0, 2)
    astigmatism = torch.cartesian_prod(steps, steps)
    astigmatism = astigmatism[astigmatism.norm(dim=1) <= _ASTIGMATISM]
    turns = 2 * math.pi * ((torch.arange(_SECTORS) + 0.5) / _SECTORS - 0.5)
    moves = (astigmatism @ torch.stack([turns.cos(), turns.sin()])).round().long() + _ASTIGMATISM
    moves += torch.arange(_SECTORS) * (2 * _ASTIGMATISM + 1)

    def summed(wave: torch.Tensor) -> torch.Tensor:
        curves = (sums @ (weight * wave).T).unfold(1, count, 1).flatten(0, 1)
        return F.embedding_bag(moves, curves, mode="sum")

    scores, phases = summed(-twice.cos()), torch.zeros(len(moves), count)
    if search.phase_plate:
        other = summed(twice.sin())
        scores, phases = torch.hypot(scores, other), torch.atan2(other, scores) / 2
    # Of two fits that are nearly as good, the rounder is the likelier.
    row, column = divmod(int((scores * (1 - 0.003 * astigmatism.norm(dim=1))[:, None]).argmax()), count)
    best = [defoci[column + _ASTIGMATISM], *(astigmatism[row] * _STEP), phases[row, column]]
    return torch.stack(best), float(scores[row, column])


def _refine(
    rings: _Rings, fixed: torch.Tensor, length: float, start: torch.Tensor, plate: bool
) -> torch.Tensor:
    """Least squares, with the rings' strength at each radius measured from the fit so far."""
    ky, kx, free = rings.ky, rings.kx, 4 if plate else 3
    slopes = math.pi * length * torch.stack([ky**2 + kx**2, kx**2 - ky**2, 2 * kx * ky], dim=1)
    slopes = F.pad(slopes, (0, 1), value=1.0)
    base, found = ctf_phase(fixed, ky, kx), start.clone()
    for _ in range(_STEPS):
        twice = 2 * (base + slopes @ found)
        model = -twice.cos()
        strength = (2 * _smoothed(rings.place, rings.values * model, 0.08)).clamp_min(1e-3)
        jacobian = rings.sharp((2 * strength * twice.sin())[:, None] * slopes[:, :free]).double()
        residual = rings.sharp(rings.values - strength * model).double()
        found[:free] += torch.linalg.solve(jacobian.T @ jacobian, jacobian.T @ residual).float()
    return found


def _profile(rings: _Rings, ctf: Ctf) -> torch.Tensor:
    """``(4, bins)``, averaged along the fit's ellipses: frequency, the rings, the fit, and its count of zeros."""
    phase = ctf_phase(ctf.as_tensor(), rings.ky, rings.kx)
    local = ctf.defocus + (ctf.defocus_u - ctf.defocus_v) / 2 * torch.cos(
        2 * (rings.angle - math.radians(ctf.defocus_angle))
    )
    radius = rings.radius * (local / ctf.defocus).clamp(0.25, 4).sqrt()
    bins = math.ceil((rings.high - rings.low) / rings.spacing)
    ring = ((radius - rings.low) / (rings.high - rings.low) * bins).long().clamp(0, bins - 1)
    sizes = torch.bincount(ring, minlength=bins)
    columns = (radius, rings.values, rings.sharp(-torch.cos(2 * phase)), phase / math.pi)
    return torch.stack([torch.bincount(ring, column, bins) / sizes for column in columns])[:, sizes > 0]


def _extended(profile: torch.Tensor, spectrum: Spectrum, ctf: Ctf, search: Search) -> torch.Tensor:
    """The profile, continued past the band of the fit as far as the spectrum goes. The fit has not seen that."""
    finest = max(search.judged, 1 / float(spectrum.kx.max()))
    if finest >= search.finest:
        return profile
    try:
        beyond = _profile(_Rings(spectrum, replace(search, coarsest=search.finest, finest=finest)), ctf)
    except BadImageError:  # A filtered spectrum is empty out there.
        return profile
    return torch.cat([profile, beyond[:, beyond[0] > profile[0, -1]]], dim=1)


def _last_followed(profile: torch.Tensor) -> int:
    """The last bin out to which the fit follows the rings."""
    k, seen, model, zeros = profile
    apart = (torch.arange(len(k))[:, None] - torch.arange(len(k))).abs()
    near = (((zeros[:, None] - zeros).abs() <= 1.5) | (apart <= 10)).float()
    agreement = near @ (seen * model) / ((near @ seen**2) * (near @ model**2)).sqrt().clamp_min(1e-9)
    # The fit reaches as far as agreement outweighs its lack, so a gap such as an ice ring does not end it.
    balance = torch.cumsum(agreement - _FOLLOWED, 0)
    return int(balance.argmax()) if balance.max() > 0 else 0


def _score(profile: torch.Tensor, rings: _Rings, ctf: Ctf, length: float) -> float:
    k, seen, model, _ = profile
    weight = rings.weight(k, torch.tensor(ctf.defocus), length) * k.sqrt()
    return max(float(F.cosine_similarity(seen * weight, model * weight, dim=0)), 0.0)


def _picture(spectrum: Spectrum, rings: _Rings, ctf: Ctf, size: int = 320) -> np.ndarray:
    half = torch.zeros_like(spectrum.power).masked_scatter(rings.inside, rings.values)
    half = F.avg_pool2d(half[None, None], 3, 1, 1)
    length = float(wavelength(torch.tensor(ctf.voltage_kv)))
    edge = min(rings.high, math.sqrt(size / (16 * length * max(ctf.defocus, 1))))  # Four pixels to a ring.
    steps = torch.linspace(-edge, edge, size)
    ky, kx = torch.meshgrid(steps, steps, indexing="ij")
    places = [
        2 * (k * kx.sign() - axis.min()) / (axis.max() - axis.min()) - 1
        for k, axis in ((kx, spectrum.kx), (ky, spectrum.ky))
    ]
    seen = F.grid_sample(half, torch.stack(places, -1)[None], padding_mode="border", align_corners=True)[0, 0]
    seen = seen / (2 * seen.std().clamp_min(1e-9))
    model = -0.7 * torch.cos(2 * ctf_phase(ctf.as_tensor(), ky, kx))
    radius = torch.hypot(ky, kx)
    shown = torch.where((ky < 0) & (kx < 0), model, seen) * ((radius > rings.low) & (radius < edge))
    return shown.clamp(-1, 1).half().numpy()
