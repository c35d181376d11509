import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from picksort.simulate.shapes import Shape
from picksort.simulate.volumes import make_specimen, true_map
from picksort.volumes.methods.filters import low_pass, radii, rescaled
from picksort.volumes.methods.fsc import last_shell, masked_correlation, shell_correlation
from picksort.volumes.methods.poses import random_rotations
from picksort.volumes.methods.superposition import superpose
from picksort.volumes.methods.surface import shaded

CPU = torch.device("cpu")


def noise(seed, box=40):
    return torch.tensor(np.random.default_rng(seed).standard_normal((box,) * 3, np.float32))


@given(st.integers(8, 17), st.integers(0, 99), st.sampled_from([1e-20, 1.0, 1e20]))
def test_the_curve_is_that_of_the_definition_on_any_scale(box, seed, scale):
    first, second = noise(seed, box), noise(seed, box) + noise(seed + 1, box)
    a, b = (np.fft.fftshift(np.fft.fftn(each.double().numpy())) for each in (first, second))
    shells = radii(box, CPU).round().numpy()
    expected = [
        np.vdot(a[shells == i], b[shells == i]).real
        / np.linalg.norm(a[shells == i])
        / np.linalg.norm(b[shells == i])
        for i in range(1, (box + 1) // 2)
    ]
    assert shell_correlation(first * scale, second)[1 : (box + 1) // 2] == pytest.approx(expected, abs=1e-4)


def test_phase_randomisation_removes_what_a_mask_invents():
    signal, mask = 30 * low_pass(noise(0), 6), (radii(40, CPU) < 9).float()
    first, second = signal + 0.1 * noise(1), signal + 0.1 * noise(2)
    found = masked_correlation(first.numpy(), second.numpy(), mask.numpy())
    assert last_shell(shell_correlation(first, second)) <= 7
    assert found.masked[9:].mean() > 0.5
    assert np.abs(found.corrected[10:]).mean() < 0.2


@pytest.mark.parametrize(("box", "zoom"), [(32, 1.0), (25, 1.37), (48, 0.7)])
def test_rescaling_keeps_the_origin_and_the_size(box, zoom):
    shape = make_specimen(sigma=0.06)
    found = rescaled(torch.tensor(true_map(shape, 22, 33))[1:-1] + 5, box, zoom) - 5
    expected = true_map(shape, 22 / zoom, box) / zoom
    assert np.abs(found.numpy() - expected).max() < 0.02 * expected.max()


@settings(max_examples=3)
@given(st.integers(0, 999), st.booleans(), st.sampled_from([("C1", 32), ("D3", 33), ("I", 40)]))
def test_a_turned_moved_and_mirrored_map_is_laid_back(seed, flip, kind):
    rng, shape, box = np.random.default_rng(seed), make_specimen(kind[0], sigma=0.04), kind[1]
    beads = shape.beads @ random_rotations(1, rng)[0] * (-1 if flip else 1) + rng.uniform(-0.1, 0.1, 3)
    fixed, moving = (torch.tensor(true_map(each, 0.7 * box, box)) for each in (shape, Shape(beads, 0.04)))
    placement = superpose(7 * moving, fixed)
    assert placement.mirrored == flip
    assert shell_correlation(placement.apply(moving), fixed)[: box // 3].min() > 0.98


def test_a_surface_shows_what_is_nearest_in_the_maps_own_hand():
    """With x to the right and y down, a right-handed z points away."""
    near, far = (true_map(Shape(np.array([[0.2, -0.1, z]]), 0.1), 32, 32) for z in (-0.25, 0.25))
    both, alone = (shaded(torch.tensor(each), torch.eye(3), near.max() / 2) for each in (near + far, near))
    rows, columns = both.isfinite().nonzero().float().mean(0) / len(both) - 0.5
    assert (rows, columns) == pytest.approx((-0.1, 0.2), abs=0.02)
    assert (both - alone).abs().nanmean() < 0.01
