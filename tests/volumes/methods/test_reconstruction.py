from dataclasses import replace

import numpy as np
import pytest
import torch

from picksort.core.errors import PicksortError
from picksort.particles.methods.ctf import ctf_values, frequencies
from picksort.particles.methods.stack import Stack
from picksort.simulate.particles import Specimen, simulate_particles
from picksort.simulate.volumes import make_specimen, true_map
from picksort.volumes.methods.filters import mirrored
from picksort.volumes.methods.fsc import shell_correlation
from picksort.volumes.methods.grid import slice_points
from picksort.volumes.methods.poses import Poses, random_rotations
from picksort.volumes.methods.projection import Projector
from picksort.volumes.methods.reconstruction import HalfPlane, reconstruct_halves
from picksort.volumes.methods.symmetry import Symmetry

CPU = torch.device("cpu")


def built(stack, poses, symmetry="C1"):
    maps = reconstruct_halves(stack, poses, np.arange(stack.count) % 2, Symmetry.named(symmetry), CPU)
    return tuple(map(torch.from_numpy, maps))


def simulated(box=28, count=200, snr=50.0):
    specimen = Specimen(make_specimen(sigma=0.04), box, 18, 6.0, snr, shift=1)
    found = simulate_particles(specimen, count)
    truth = torch.tensor(true_map(specimen.shape, 18, box))
    return Stack.of(found.images, 6.0, found.ctfs), Poses(found.rotations, found.offsets_yx), truth


@pytest.mark.parametrize("box", [32, 33])
def test_slices_are_the_transforms_of_projections(box):
    shape, matrices = make_specimen(sigma=0.05), random_rotations(4, np.random.default_rng(0))
    images = torch.tensor(np.array([shape.project(each, 20, box, (1.5, -2)) for each in matrices])).float()
    plane = HalfPlane(box, 12, CPU)
    expected = plane.take(torch.fft.rfft2(images), torch.tensor([[1.5, -2]]))
    points = slice_points(torch.tensor(matrices).float(), plane.k_yx)
    found = torch.complex(*Projector(torch.tensor(true_map(shape, 20, box)), 12).values(points))
    assert (found - expected).abs().max() < 0.025 * expected.abs().max()


def test_slopes_are_the_derivatives_of_values_on_both_sides():
    projector = Projector(torch.tensor(true_map(make_specimen(), 16, 24)), 8)
    points = torch.tensor([[1.2, -2.3], [-0.7, 3.1], [2.2, 0.3]])
    values, slopes = projector.with_slopes(points)
    for axis, step in enumerate(0.01 * torch.eye(3)):
        rise = (projector.values(points + step[:, None]) - values) / 0.01
        assert torch.allclose(rise, slopes[axis], atol=0.05)


@pytest.mark.parametrize("box", [28, 29])
def test_the_true_map_comes_back_through_shifts_and_ctfs(box):
    stack, poses, truth = simulated(box)
    whole, halves = built(stack, poses)
    assert shell_correlation(whole, truth)[:10].min() > 0.98
    assert shell_correlation(*halves)[:9].min() > 0.95


@pytest.mark.parametrize("name", ["C1", "C4", "D3", "T", "I"])
def test_a_maps_projections_have_the_scale_of_the_images(name):
    shape, matrices = make_specimen(name, sigma=0.05), random_rotations(150, np.random.default_rng(1))
    images = np.array([shape.project(each, 18, 28, (0, 0)) for each in matrices], np.float32)
    whole, truth = (
        built(Stack.of(images), Poses(matrices, np.zeros((150, 2))), name)[0],
        true_map(shape, 18, 28),
    )
    assert np.polyfit(truth.ravel(), whole.ravel(), 1)[0] == pytest.approx(1, abs=0.05)
    assert np.corrcoef(truth.ravel(), whole.ravel())[0, 1] > 0.995


def test_phase_flipped_images_give_the_same_map():
    stack, poses, _ = simulated(count=60)
    signs = ctf_values(torch.tensor(stack.ctfs), *frequencies((28, 28), 6.0)).sign()
    images = torch.fft.irfft2(torch.fft.rfft2(torch.tensor(stack.read(np.arange(60)))) * signs).numpy()
    flipped = replace(stack, read=images.__getitem__, flipped=np.ones(60, bool))
    assert (signs < 0).any()
    assert torch.allclose(built(flipped, poses)[0], built(stack, poses)[0], atol=0.01)


def test_mirrored_poses_give_the_other_hand():
    stack, poses, _ = simulated(box=29, count=60)
    other = built(stack, poses.mirrored(np.ones(60, bool)))[0]
    assert torch.allclose(other, mirrored(built(stack, poses)[0]), atol=0.01)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "Particle 3 has pixels"), (0, "blank")])
def test_bad_images_are_named(value, message):
    images = np.zeros((4, 16, 16), np.float32)
    images[2, 5, 5] = value
    with pytest.raises(PicksortError, match=message):
        built(Stack.of(images), Poses(np.array([np.eye(3)] * 4), np.zeros((4, 2))))
