import numpy as np
import pytest
import torch

from picksort.simulate.volumes import make_specimen, true_map
from picksort.volumes.methods.agreement import (
    agreed_shell,
    in_frame_of,
    is_one_smooth_structure,
    is_one_structure,
    shape_correlation,
)
from picksort.volumes.methods.filters import low_pass, mirrored, radii
from picksort.volumes.methods.fsc import last_shell, shell_correlation
from picksort.volumes.methods.poses import about
from picksort.volumes.methods.superposition import Placement
from picksort.volumes.methods.symmetry import Symmetry


def specimen(name, box, seed=0):
    volume = torch.tensor(true_map(make_specimen(name, seed, sigma=0.03), 0.7 * box, box))
    return volume / volume.max()


def noisy(*volumes):
    generator = torch.Generator().manual_seed(0)
    return [volume + 0.03 * torch.randn(volume.shape, generator=generator) for volume in volumes]


@pytest.mark.parametrize(("name", "box"), [("C1", 33), ("O", 40)])
def test_two_structures_on_one_round_shell_have_a_high_fsc_and_are_not_one(name, box):
    shell = 3 * ((radii(box, torch.device("cpu")) - 0.27 * box) / 0.8).square().neg().exp()
    first, again, other = noisy(*(shell + 0.5 * specimen(name, box, seed) for seed in (0, 0, 1)))
    assert last_shell(shell_correlation(first, other)) > 10
    assert not is_one_structure(shape_correlation(first, other, 0.8), 0.8, Symmetry.named(name), 6)
    assert is_one_structure(shape_correlation(first, again, 0.8), 0.8, Symmetry.named(name), 6)


@pytest.mark.parametrize(("name", "box"), [("D7", 37), ("O", 40)])
def test_smooth_maps_are_one_only_if_they_match_closely_and_share_all_their_detail(name, box):
    def are_one(*maps):
        first, second = noisy(*maps)
        curve, fsc = shape_correlation(first, second, 0.8), shell_correlation(first, second)
        return is_one_smooth_structure(curve, fsc, 0.8, 6)

    sharp, other = (3 * specimen(name, box, seed) for seed in (0, 1))
    smooth = low_pass(sharp, 10)
    assert are_one(smooth, smooth)
    assert not are_one(smooth, low_pass(other, 10))
    assert not are_one(low_pass(sharp, 5), low_pass(sharp, 5))
    shell = 10 * ((radii(box, torch.device("cpu")) - 0.27 * box) / 0.8).square().neg().exp()
    assert not are_one(shell + smooth, shell + smooth + other - low_pass(other, 10))


def test_agreement_ends_where_the_shared_detail_does():
    first, second = noisy(*[10 * low_pass(specimen("C1", 40), 12)] * 2)
    shell = agreed_shell(shape_correlation(first, second, 0.8), 0.8, Symmetry.named("C1"))
    assert shell in (11, 12, 13)  # The mask and the pooling each spread a shell into the next.


@pytest.mark.parametrize(
    ("name", "axis", "angle", "sign"),
    [
        ("C1", (1, 2, 3), 2.0, 1),
        ("C3", (0, 0, 1), 0.4, -1),
        ("D2", (1, 1, 1), 2 * np.pi / 3, 1),
        ("O", (0, 0, 1), 0, 1),
    ],
)
def test_a_map_in_another_frame_and_hand_is_brought_back(name, axis, angle, sign):
    fixed = sign * specimen(name, 32)
    moved = Placement(about(axis, angle), np.zeros(3), False, 1).apply(mirrored(fixed))
    assert shell_correlation(in_frame_of(moved, fixed, Symmetry.named(name)), fixed)[:14].min() > 0.97
