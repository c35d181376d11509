from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.ndimage import maximum_filter
from scipy.signal import correlate
from scipy.spatial.transform import Rotation
from sklearn.metrics import adjusted_rand_score

from picksort.core.errors import PicksortError
from picksort.particles.methods import classify as module
from picksort.particles.methods.classify import ClassSettings, classify
from picksort.particles.methods.ctf import Ctf, phase_flip
from picksort.particles.methods.quality import GOOD, worth_keeping
from picksort.particles.methods.stack import Stack
from picksort.simulate.particles import Specimen, simulate_particles
from picksort.simulate.shapes import make_shape

VIEWS = Specimen(box=48, diameter=36, pixel_size=5, snr=0.8, views=3)


def stack_of(simulated):
    return Stack.of(simulated.images, 5, simulated.ctfs)


def views_of(simulated):
    return np.unique(simulated.rotations[:, 2].round(4), axis=0, return_inverse=True)[1].ravel()


@pytest.mark.parametrize(
    ("method", "box", "sample"), [("likelihood", 48, 400), ("likelihood", 61, 200), ("msa", 47, 250)]
)
def test_views_angles_and_shifts_are_recovered(method, box, sample, monkeypatch):
    monkeypatch.setattr(module, "_SAMPLE", sample)
    monkeypatch.setattr(module, "_SAMPLE_PER_CLASS", 1)
    simulated = simulate_particles(replace(VIEWS, box=box), 400)
    found, views = classify(stack_of(simulated), ClassSettings(3, 40, method)), views_of(simulated)
    assert adjusted_rand_score(views, found.labels) > 0.9
    assert np.median(np.hypot(*(found.offsets_yx - simulated.offsets_yx).T)) < 1.2  # From 2.4.
    # RELION's psi turns the image the other way from a right-handed rotation about z.
    turns = np.arctan2(simulated.rotations[:, 1, 2], simulated.rotations[:, 0, 2]) + np.radians(found.psi_deg)
    assert min(abs(np.exp(1j * turns[views == view]).mean()) for view in range(3)) > 0.85


def test_the_ctf_is_undone_flipped_or_not():
    far = replace(VIEWS, shape="barrel", views=1, defocus=(40000, 80000))
    simulated = simulate_particles(far, 200)
    plain = classify(stack_of(simulated), ClassSettings(1, 42))
    images = [
        phase_flip(torch.from_numpy(image), Ctf(*ctf.tolist()), 5)
        for image, ctf in zip(simulated.images, simulated.ctfs, strict=True)
    ]
    stack = replace(Stack.of(np.array(images), 5, simulated.ctfs), flipped=np.ones(200, bool))
    flipped = classify(stack, ClassSettings(1, 42))
    assert np.corrcoef(plain.averages.ravel(), flipped.averages.ravel())[0, 1] > 0.99
    # Turned back and added up, the noise-free projections are what the average should show.
    offsets, turns = (
        simulated.offsets_yx - plain.offsets_yx,
        Rotation.from_euler("z", plain.psi_deg[:, None], True),
    )
    poses = zip(
        turns.as_matrix() @ simulated.rotations,
        turns.apply(np.c_[offsets[:, ::-1], np.zeros(200)]),
        strict=True,
    )
    truth = sum(make_shape("barrel").project(rotation, 36, 48, offset[1::-1]) for rotation, offset in poses)
    assert np.corrcoef(plain.averages.ravel(), truth.ravel())[0, 1] > 0.9


@pytest.mark.parametrize(("shape", "defocus", "sign"), [("barrel", (1e4, 3e4), 1), ("asymmetric", None, -1)])
def test_planted_junk_is_dropped(shape, defocus, sign):
    simulated = simulate_particles(
        replace(VIEWS, shape=shape, defocus=defocus, views=None, snr=0.3, junk=0.3), 700
    )
    found = classify(Stack.of(sign * simulated.images, 5, simulated.ctfs), ClassSettings(12, 40))
    real, quality = simulated.kinds == "particle", found.quality[found.labels]
    kept = worth_keeping(quality, found.fits)
    assert real[kept].mean() > 0.9 and kept[real].mean() > 0.8


def test_a_clean_set_is_kept():
    found = classify(
        stack_of(simulate_particles(replace(VIEWS, views=None, snr=0.3), 400)), ClassSettings(6, 40)
    )
    assert worth_keeping(found.quality[found.labels], found.fits).mean() > 0.95
    assert found.groups.max() == 1


def test_pure_noise_has_no_resolution_and_is_not_kept():
    found = classify(Stack.of(np.random.default_rng(0).normal(size=(500, 40, 40))), ClassSettings(5, 34))
    assert np.median(found.resolution_px) >= 20 and found.quality.max() < GOOD and not found.groups.any()


def found_in_noise(template, count):
    """The boxes of white noise that are most like a template, at any quarter turn."""
    noise, box = np.random.default_rng(0).normal(size=(1500, 1700)).astype("f4"), len(template)
    likeness = np.max([correlate(noise, np.rot90(template, turn), "valid") for turn in range(4)], axis=0)
    peaks = np.argwhere(likeness == maximum_filter(likeness, box))
    best = peaks[np.argsort(-likeness[tuple(peaks.T)])[:count]]
    return np.array([noise[top : top + box, left : left + box] for top, left in best])


@pytest.mark.parametrize("shape", ["asymmetric", "barrel"])
def test_a_template_found_in_noise_is_not_good_however_clear_its_average(shape):
    template = make_shape(shape).project(np.eye(3), 30, 40, np.zeros(2))
    found = classify(Stack.of(found_in_noise(template, 300)), ClassSettings(4, 34))
    assert found.resolution_px.min() < 10 and found.quality.max() < GOOD


def test_particles_are_found_among_more_picks_of_noise():
    real = simulate_particles(Specimen("barrel", box=40, diameter=30, snr=0.4, defocus=None), 150).images
    false = found_in_noise(make_shape("barrel").project(np.eye(3), 30, 40, np.zeros(2)), 400)
    found = classify(Stack.of(np.concatenate([real, false])), ClassSettings(10, 34))
    kept = worth_keeping(found.quality[found.labels], found.fits)
    assert kept[:150].mean() > 0.85 and kept[150:].mean() < 0.03


@pytest.mark.parametrize("method", ["likelihood", "msa"])
@pytest.mark.parametrize(("particles", "count"), [(1, 1), (5, 5), (20, 3)])
def test_tiny_and_degenerate_sets(method, particles, count):
    images = np.repeat(simulate_particles(Specimen(box=16, diameter=11), 1).images, particles, axis=0)
    images[1:2] = 0
    found = classify(Stack.of(images), ClassSettings(count, 13, method))
    assert found.sizes.tolist() == np.bincount(found.labels, minlength=count).tolist()
    assert all(np.isfinite(values).all() for values in vars(found).values())


@pytest.mark.parametrize(
    ("value", "diameter", "message"), [(np.nan, 14, "Particle 3 has"), (0, 14, "blank"), (1, 40, "box of 16")]
)
def test_unusable_stacks(value, diameter, message):
    images = np.zeros((6, 16, 16))
    images[2, 8, 8] = value
    with pytest.raises(PicksortError, match=message):
        classify(Stack.of(images), ClassSettings(2, diameter))
