import mrcfile
import numpy as np
import pytest
import torch

from picksort.io.outputs import Outputs
from picksort.io.volumes import read_angles
from picksort.particles.particles import open_particles
from picksort.simulate.volumes import make_specimen, true_map
from picksort.volumes.maps import MapResult
from picksort.volumes.methods.directions import cell_centres, cell_numbers, cone_shells, sampling_factor
from picksort.volumes.methods.filters import filtered, radii
from picksort.volumes.methods.poses import Poses, from_euler, random_rotations
from picksort.volumes.methods.postprocess import b_factor, sharpened, solvent_mask
from picksort.volumes.methods.symmetry import Symmetry
from picksort.volumes.reconstruct import reconstruct

EVEN = random_rotations(2000, np.random.default_rng(0))


def noise(count, box):
    return np.random.default_rng(1).standard_normal((count, box, box, box), np.float32)


def test_real_views_near_one_axis_are_one_sided_and_all_of_them_are_not(shared):
    particles = open_particles(shared("data/particles/bgal/reference_poses.star"))
    near = np.abs(from_euler(read_angles(particles))[:, 2, 2]) > np.cos(np.radians(25))
    every, some = (reconstruct(each, symmetry="D2") for each in (particles, particles.subset(near)))
    assert every.figures()["one_sided"] is False and every.figures()["worst_resolution"] < 8
    assert some.figures()["one_sided"] is True and some.figures()["best_resolution"] < 9
    assert some.directional_resolutions[-1].min() > 30 and some.directional_resolutions[0].max() < 12
    assert [any("one-sided" in note for note in each.notes) for each in (every, some)] == [False, True]


def test_side_views_have_the_sampling_factor_of_theory_and_a_few_even_ones_are_not_one_sided():
    angles = np.linspace(0, 2 * np.pi, 3000)
    assert sampling_factor(np.c_[np.cos(angles), np.sin(angles), 0 * angles]) == pytest.approx(
        8 / np.pi**2, abs=0.03
    )
    assert min(sampling_factor(views) for views in EVEN[:, 2].reshape(-1, 40, 3)) > 0.7


@pytest.mark.parametrize(("name", "one_sided"), [("C1", True), ("C4", True), ("O", False), ("I", False)])
def test_symmetry_mates_count_as_views(name, one_sided):
    near, halves = EVEN[EVEN[:, 2, 2] > np.cos(np.radians(40))], noise(2, 16)
    result = MapResult(halves[0], halves, 1.0, Symmetry.named(name), Poses(near, near[:, 0, :2]), True)
    assert result.one_sided == one_sided


def test_a_vector_and_its_opposite_lie_in_the_cell_with_that_centre():
    centres = cell_centres(5).reshape(-1, 3)
    assert (
        cell_numbers(*centres.T, 5).tolist() == cell_numbers(*-3 * centres.T, 5).tolist() == list(range(100))
    )


@pytest.mark.parametrize(("box", "axis"), [(41, 0), (48, 1), (48, 2)])
def test_cones_find_the_direction_in_which_detail_is_missing(box, axis):
    signal, *others = noise(3, box)
    along = np.abs(np.fft.fftfreq(box, 1 / box)).reshape(np.roll([-1, 1, 1], axis))
    signal = np.fft.ifftn(np.fft.fftn(signal) * (along <= 8)).real
    shells = cone_shells(3 * signal + others[0], 3 * signal + others[1], EVEN[:, 2])
    cosines = np.abs(cell_centres()[..., 2 - axis])
    assert 8 <= shells[cosines > 0.95].min() <= shells[cosines > 0.95].max() <= 12
    assert shells[cosines < 0.2].min() == box // 2


@pytest.mark.parametrize(("name", "box", "sign"), [("C1", 45, 1), ("O", 64, -1)])
def test_the_mask_holds_the_whole_particle_and_little_else(name, box, sign):
    truth = true_map(make_specimen(name, sigma=0.03), 0.55 * box, box)
    mask = solvent_mask(sign * (truth / truth.max() + 0.1 * noise(1, box)[0]) + 5)
    assert (truth * mask).sum() > 0.99 * truth.sum()
    assert mask[radii(box, torch.device("cpu")).numpy() > 0.47 * box].max() == 0
    assert np.abs(np.diff(mask)).max() < 0.45


def test_a_known_blur_is_found_and_undone():
    sharp, shells = noise(1, 49)[0], torch.arange(25.0)
    blurred = filtered(torch.from_numpy(sharp), torch.exp(-150 * (shells / 98) ** 2 / 4)).numpy()
    found = b_factor(blurred, np.ones(25), 98)
    assert found == pytest.approx(-150, abs=6)
    whole = filtered(torch.from_numpy(sharp), torch.ones(25)).numpy()
    assert np.abs(sharpened(blurred, np.ones(25), 98, found) - whole).std() < 0.05


def test_halves_that_share_nothing_claim_nothing_and_are_still_written(tmp_path):
    first = noise(1, 24)[0]
    poses = Poses(EVEN, EVEN[:, 0, :2])
    result = MapResult(first, np.stack([first, -first]), 4.0, Symmetry.named("C1"), poses, True)
    with Outputs(False) as outputs:
        result.write(tmp_path, outputs)
    figures = result.figures()
    assert [figures[f"{name}_resolution"] for name in ("masked", "best", "worst")] == [None] * 3
    assert figures["b_factor"] == 0 and np.isfinite(mrcfile.read(tmp_path / "sharpened.mrc")).all()
