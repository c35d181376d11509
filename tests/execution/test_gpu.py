"""The CUDA path against the CPU's: on a GPU if there is one, and otherwise on a stand-in."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

import picksort
from benchmarks.volumes.stacks import write_simulated
from picksort.io.images import write_mrc
from picksort.picking.methods import net
from picksort.simulate.particles import Specimen
from picksort.simulate.volumes import make_specimen, true_map
from tests.scenes import figures, simulated
from tests.stand_in_gpu import stand_in_gpu

IMAGES, TRUTH = simulated(count=2)
CLICKS = TRUTH.head(16).assign(label=[""] * 15 + ["junk"])
CLICKS.loc[15, ["x", "y"]] = 3.0
gpu = nullcontext if torch.cuda.is_available() else stand_in_gpu


def on_both(job):
    with gpu():
        there = job("cuda")
    return job("cpu"), there


def test_the_stand_in_refuses_what_cuda_would():
    with stand_in_gpu():
        here, there = torch.ones(3), torch.ones(3, device="cuda")
        assert (there[1:] * here[0]).device.type == here.to(there).device.type == "cuda"
        assert here.device.type == there.cpu().device.type == "cpu"
        for slip in (
            lambda: here + there,
            lambda: here[there.long()],
            there.numpy,
            lambda: np.asarray(there),
        ):
            with pytest.raises((RuntimeError, TypeError), match="GPU"):
                slip()


@pytest.mark.parametrize("method", ["net", "texton", "correlation", "blob"])
def test_a_picker_trains_there_and_picks_alike_on_both(method, tmp_path, monkeypatch):
    for name in ("_FIRST_STEPS", "_REHEARSAL_STEPS", "_MOST_STEPS"):
        monkeypatch.setattr(net, name, 100)
    with gpu():
        picks = picksort.pick(
            IMAGES, CLICKS, diameter=30, method=method, save_model=tmp_path / "m", maps=tmp_path / "maps"
        )
    assert figures(picks, TRUTH)["f1"] > 0.8
    here, there = on_both(lambda device: picksort.pick(IMAGES, model=tmp_path / "m", device=device))
    assert figures(there, here, diameter=4)["f1"] > 0.98


def test_cells_are_learnt_there_with_no_examples(monkeypatch):
    monkeypatch.setattr(net, "_FIRST_STEPS", 40)
    monkeypatch.setattr(net, "_MOST_STEPS", 40)
    y, x = np.indices((150, 211))
    spots = np.exp(-((y % 50 - 25) ** 2 + (x % 53 - 26) ** 2) / 60)
    field = spots + np.random.default_rng(0).normal(0, 0.02, (3, 150, 211))
    with gpu():
        picks = picksort.pick(field, diameter=20, keep_all=True).head(12)
    assert (spots[picks["y"].round().astype(int), picks["x"].round().astype(int)] > 0.7).all()


def test_denoising():
    here, there = on_both(
        lambda device: picksort.denoise(IMAGES["m0"], diameter=30, device=device).popitem()[1]
    )
    assert np.corrcoef(here.ravel(), there.ravel())[0, 1] > 0.9


@pytest.mark.usefixtures("dinov2_weights")
def test_features_are_batched_there_and_do_not_depend_on_the_batch():
    cells = list(picksort.simulate_cells(5)[0])

    def measure(device, cells=cells):
        return picksort.features(cells, features="dinov2", device=device, cache=False).values.to_numpy()

    here, there = on_both(measure)
    assert np.linalg.norm(here - there) < 0.05 * np.linalg.norm(here - here.mean(axis=0))
    with gpu():
        assert np.array_equal(measure("cuda", cells[3:4]), there[3:4])


@pytest.fixture(scope="module")
def particles(tmp_path_factory):
    folder, shape = tmp_path_factory.mktemp("particles"), make_specimen("D3", sigma=0.03)
    truth = write_simulated(folder, Specimen(shape, 32, 22, 6.0, 0.6, shift=1.2), 100)
    write_mrc(true_map(shape, 22, 32), folder / "reference.mrc", 6.0)
    return folder, truth


@pytest.mark.parametrize("method", ["likelihood", "msa"])
def test_classes(particles, method, monkeypatch):
    monkeypatch.setattr(
        "picksort.particles.methods.classify._SAMPLE", 60
    )  # So that the rest are placed afterwards.
    monkeypatch.setattr("picksort.particles.methods.classify._SAMPLE_PER_CLASS", 1)
    monkeypatch.setattr("picksort.particles.methods.checkpoints._SECONDS", 0)
    here, there = on_both(
        lambda device: picksort.classes(particles[0] / "posed.star", 3, method=method, device=device).classes
    )
    assert there.sizes.sum() == 100
    assert there.resolution_px.min() == pytest.approx(here.resolution_px.min(), rel=0.3)
    assert np.median(np.linalg.norm(there.offsets_yx - particles[1].offsets_yx, axis=1)) < 1.5


def test_reconstruction(particles):
    star = particles[0] / "posed.star"
    here, there = on_both(lambda device: picksort.reconstruct(star, symmetry="D3", device=device))
    assert np.allclose(here.halves, there.halves, atol=1e-3 * np.abs(here.halves).max())


def test_refinement_from_a_reference(particles):
    folder, truth = particles
    with gpu():
        found = picksort.refine(folder, reference=folder / "reference.mrc", symmetry="D3", diameter=26)
    assert (found.symmetry.angles_between(found.poses.matrices, truth.matrices) < 10).mean() > 0.9


def test_refinement_from_nothing(particles):
    with gpu():
        found = picksort.refine(particles[0], symmetry="D3", diameter=26)
    assert found.informative and found.resolution < 20
