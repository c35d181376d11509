import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from picksort.particles.methods.stack import Stack
from picksort.simulate.particles import Specimen, simulate_particles
from picksort.simulate.shapes import Shape
from picksort.simulate.volumes import make_specimen, true_map
from picksort.volumes.methods.filters import mirrored, rescaled
from picksort.volumes.methods.fsc import HALVES, last_shell, shell_correlation
from picksort.volumes.methods.reconstruction import reconstruct_halves
from picksort.volumes.methods.refinement import DONE, GLOBAL, LOCAL, Refinement
from picksort.volumes.methods.search import Viewer
from picksort.volumes.methods.starting import density_sign, independent_starts
from picksort.volumes.methods.superposition import superpose
from picksort.volumes.methods.symmetry import Symmetry

CPU = torch.device("cpu")


def simulated(name, count, box=32, snr=0.6):
    specimen = Specimen(make_specimen(name, sigma=0.03), box, 22, 6.0, snr, shift=1.2)
    return simulate_particles(specimen, count), torch.tensor(true_map(specimen.shape, 22, box))


def job_for(images, ctfs, name):
    viewer = Viewer(Stack.of(images, 6.0, ctfs), 26, CPU)
    return Refinement(viewer, Symmetry.named(name), np.arange(len(images)) % 2, 5 / viewer.share)


def finished(job, reference):
    state = job.begin(reference)
    while state.search != DONE:
        state = job.advance(state)
    return state


@pytest.mark.parametrize(("name", "box", "sign"), [("C1", 33, 1), ("D3", 48, -1)])
def test_poses_are_found_for_either_contrast_and_a_reference_on_any_scale(name, box, sign):
    found, truth = simulated(name, 160, box)
    job = job_for(sign * found.images, found.ctfs, name)
    state = finished(job, 1e4 * truth + 50)
    poses = job.in_hand_of(truth, state)
    errors = job.symmetry.angles_between(poses.matrices, found.rotations)
    assert (errors < 10).mean() > 0.93
    assert np.median(np.linalg.norm(poses.offsets_yx - found.offsets_yx, axis=1)) < 0.35
    assert (state.history[0].search, state.history[-1].search) == (GLOBAL, LOCAL)
    assert state.history[-1].limit > 1.5 * job.start
    assert len(state.history) < 15


@pytest.mark.parametrize("name", ["C1", "O"])
def test_pure_noise_gives_no_resolution_beyond_the_starting_filter(name):
    found, truth = simulated(name, 160)
    job = job_for(np.random.default_rng(0).standard_normal(found.images.shape, np.float32), found.ctfs, name)
    state = finished(job, truth)
    whole, halves = reconstruct_halves(job.viewer.stack, state.poses, job.halves, job.symmetry, CPU)
    beyond = np.arange(math.ceil(job.start), 17)
    curve = shell_correlation(*halves)[beyond]
    # Symmetry leaves 1/order of a shell's values independent, so in O chance alone passes 0.143 in these shells.
    chance = np.sqrt(job.symmetry.order / (4 * np.pi * beyond**2))
    assert (curve < np.maximum(HALVES, 3 * chance)).all()
    assert {line.limit for line in state.history} == {job.start}
    assert abs(curve.mean()) < 0.1
    assert abs(shell_correlation(whole, truth)[beyond].mean()) < 0.1


def test_a_half_is_aligned_only_to_its_own_map():
    found, truth = simulated("O", 40)
    job = job_for(found.images, found.ctfs, "O")
    state = job.begin(truth)
    spoilt = replace(state, references=state.references * np.float32([1, -1])[:, None, None, None])
    first, second = (job.advance(each).poses.offsets_yx for each in (state, spoilt))
    assert np.array_equal(first[::2], second[::2])
    assert not np.allclose(first[1::2], second[1::2], atol=0.5)


def test_halves_of_opposite_hands_are_brought_together():
    found, truth = simulated("O", 60)
    job = job_for(found.images, found.ctfs, "O")
    state = finished(job, truth)
    first, second = state.references
    state = replace(
        state, references=np.stack([first, mirrored(torch.tensor(second)).numpy()]), search=GLOBAL
    )
    poses = job.in_hand_of(truth, job.advance(state))
    assert (job.symmetry.angles_between(poses.matrices, found.rotations) < 10).mean() > 0.9


def test_a_large_set_starts_on_a_sample_and_ends_on_all(monkeypatch):
    monkeypatch.setattr("picksort.volumes.methods.refinement._SAMPLE", 40)
    found, truth = simulated("O", 100)
    job = job_for(found.images, found.ctfs, "O")
    state = finished(job, truth)
    assert (state.history[0].particles, state.history[-1].particles) == (40, 100)
    assert (
        job.symmetry.angles_between(job.in_hand_of(truth, state).matrices, found.rotations) < 10
    ).mean() > 0.9


def test_each_halfs_start_on_dark_particles_is_the_specimen_and_they_lie_alike(monkeypatch):
    monkeypatch.setattr("picksort.volumes.methods.starting._BATCH", 30)
    found, truth = simulated("T", 160)
    job = job_for(-found.images, found.ctfs, "T")
    models = [
        rescaled(-each, 32, len(each) / 32)
        for each in independent_starts(job.viewer, job.symmetry, job.halves)
    ]
    placement = superpose(models[0], truth)
    assert all(last_shell(shell_correlation(placement.apply(model), truth), 0.7) >= 10 for model in models)


def test_independent_halves_take_nothing_from_each_other():
    found, truth = simulated("O", 40)
    job = job_for(found.images * np.float32([1, 0] * 20)[:, None, None], found.ctfs, "O")
    first, second = job.advance(job.begin_apart(torch.stack([truth, truth]))).references
    assert first.any() and not second.any()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("box", "diameter"), [(48, 16), (47, 16), (48, 26)])
def test_the_fringes_inside_a_hollow_particle_do_not_turn_its_contrast(sign, box, diameter):
    shell = Shape(Rotation.random(200, 0).apply([0.45, 0, 0]), 0.05)
    found = simulate_particles(Specimen(shell, box, diameter, 5.0, 1, (25_000, 40_000), shift=0.3), 60)
    viewer = Viewer(Stack.of(sign * found.images, 5.0, found.ctfs), 34, CPU)
    spectra, squares = viewer.weighting(np.arange(60))
    assert density_sign(viewer.weighting, spectra.mean(0), squares.mean(0)) == sign
