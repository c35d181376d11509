"""Whether two maps that grew from independent starts show one structure.

Their plain FSC cannot tell. Particles in any wrong poses still give the right radial profile, and for a round
particle that alone holds the FSC up. So the maps are compared without it.
"""

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d

from picksort.volumes.methods.filters import masked, mirrored, soft_sphere
from picksort.volumes.methods.fsc import HALVES, REFERENCE, last_shell, shell_correlation
from picksort.volumes.methods.superposition import superpose
from picksort.volumes.methods.symmetry import Symmetry

_COARSE_CYCLES = (3, 8)
"""Across the diameter."""
_DEVIATIONS, _POOLED_SHELLS, _NEAR_NYQUIST = 3, 3, 0.7
_CLOSE, _CLOSE_CYCLES = 0.9, 6
"""The correlation that a smooth specimen's features must keep in every shell, and to how many cycles."""
_CORE_PX = 2
_SAME_AXES_DEG = 8
_FIXED_AXES = ("O", "I", "I1", "I2")
"""No turn but their own keeps these groups' axes in place."""


def in_frame_of(moving: torch.Tensor, fixed: torch.Tensor, symmetry: Symmetry) -> torch.Tensor:
    """A map in the hand and the place in which it best fits another, with its symmetry axes where they were."""
    if symmetry.name not in _FIXED_AXES:
        sign = fixed.pow(3).sum().sign()
        placement, members = superpose(sign * moving, sign * fixed), symmetry.matrices
        turned = placement.matrix @ members @ placement.matrix.T
        if symmetry.angles_between(turned, members).max() < _SAME_AXES_DEG:
            return placement.apply(moving)
    return max(moving, mirrored(moving), key=lambda each: float((each * fixed).sum()))


def shape_correlation(first: torch.Tensor, second: torch.Tensor, share: float) -> np.ndarray:
    """By shell, the FSC of two maps' features, within a sphere that spans a ``share`` of the box."""
    inside = masked(torch.stack([first, second]).cpu(), soft_sphere(len(first), share, torch.device("cpu")))
    return shell_correlation(*map(_features, inside))


def mean_agreement(curve: np.ndarray, share: float) -> float:
    """The mean of a ``shape_correlation`` over the coarse detail that sets one structure apart from another."""
    first, last = (round(cycles / share) for cycles in _COARSE_CYCLES)
    return float(curve[first : last + 1].mean())


def agreed_shell(curve: np.ndarray, share: float, symmetry: Symmetry) -> int:
    """The last shell to which a ``shape_correlation`` stays above both 0.143 and what chance can give.

    Symmetry and the mask leave fewer independent values in a shell, and so more to chance.
    """
    cycles = np.arange(len(curve)).clip(1) * share
    chance = np.sqrt(symmetry.order / (4 * np.pi * cycles**2))
    margin = uniform_filter1d(curve, _POOLED_SHELLS) - np.clip(_DEVIATIONS * chance, HALVES, REFERENCE)
    return last_shell(np.where(cycles < _COARSE_CYCLES[0], 1, margin), 0)


def is_one_structure(curve: np.ndarray, share: float, symmetry: Symmetry, start: float) -> bool:
    """Whether a ``shape_correlation`` is high, and reaches past the shell ``start``.

    The more symmetry, the fewer coarse shapes there are, and the further two wrong maps can match.
    """
    needed = min(start * symmetry.order ** (1 / 6), _NEAR_NYQUIST * (len(curve) - 1))
    return mean_agreement(curve, share) > REFERENCE and agreed_shell(curve, share, symmetry) > needed


def is_one_smooth_structure(curve: np.ndarray, fsc: np.ndarray, share: float, start: float) -> bool:
    """Whether a ``shape_correlation`` is nearly perfect past the shell ``start``, and lasts as long as the ``fsc``.

    A smooth specimen has no fine detail to agree on, however right its maps are. Wrong maps that match in their
    coarse shape match less closely, or part where the plain FSC shows that there is still signal.
    """
    first, last = round(_COARSE_CYCLES[0] / share), round(max(_CLOSE_CYCLES / share, start + 1))
    end = max(last, last_shell(fsc, REFERENCE) - 1)
    return bool(curve[first : last + 1].min() > _CLOSE and curve[first : end + 1].min() > REFERENCE)


def _features(volume: torch.Tensor) -> torch.Tensor:
    """A map less what any blob has: its spherical harmonics of degree 2 and under, each with a radial profile."""
    steps = torch.arange(len(volume)) - len(volume) // 2
    places = torch.cartesian_prod(steps, steps, steps)
    squares, layers = places.square().sum(1).unique(return_inverse=True)
    z, y, x = places.T / (squares[layers] + _CORE_PX**2).sqrt()
    # The profiles are smooth, since steps would put the same false detail into both maps.
    distances, rest = squares.double().sqrt(), volume.ravel().double()
    waves = torch.cos(torch.pi * torch.outer(distances / distances[-1], torch.arange(int(distances[-1]))))
    for harmonic in (
        torch.ones_like(x),
        x,
        y,
        z,
        x * y,
        y * z,
        z * x,
        x * x - y * y,
        2 * z * z - x * x - y * y,
    ):
        weights, sums = (torch.bincount(layers, harmonic.double() * each) for each in (harmonic, rest))
        amounts = torch.linalg.solve(
            (waves.T * weights) @ waves + 1e-6 * torch.eye(waves.shape[1]), waves.T @ sums
        )
        rest = rest - (waves @ amounts)[layers] * harmonic
    return rest.view_as(volume).float()
