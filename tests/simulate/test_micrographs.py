from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import pdist

from picksort.simulate.micrographs import Scene, simulate_micrograph
from picksort.simulate.shapes import SHAPES, make_shape

SCENE = Scene(size=(201, 310), diameter=24, contaminants=0)


@pytest.mark.parametrize("name", SHAPES)
def test_a_projection_is_centred_and_fits_its_diameter(name):
    projection = make_shape(name).project(np.eye(3), 30, 51, np.array([0.3, -0.4]))
    assert ndimage.center_of_mass(projection) == pytest.approx((25.3, 24.6), abs=0.01)
    assert projection[8:43, 8:43].sum() == pytest.approx(900, rel=0.01)


def test_a_seed_gives_one_image():
    first, again, other = (simulate_micrograph(SCENE, seed) for seed in (1, 1, 2))
    assert np.array_equal(first.pixels, again.pixels)
    assert not np.array_equal(first.pixels, other.pixels)
    assert pdist(first.centres_xy).min() >= 1.1 * 24


@pytest.mark.parametrize(("stain", "sign"), [(False, -1), (True, 1)])
def test_particles_are_dark_in_ice_and_bright_in_stain(stain, sign):
    micrograph = simulate_micrograph(replace(SCENE, shape="sphere", stain=stain))
    x, y = micrograph.centres_xy.round().astype(int).T
    assert (sign * ndimage.gaussian_filter(micrograph.clean, 3)[y, x] > 0.2).all()


def test_the_noise_has_the_stated_level():
    micrograph = simulate_micrograph(replace(SCENE, snr=0.04, gradient=0))
    assert (micrograph.pixels - micrograph.clean).std() == pytest.approx(5, rel=0.03)


def test_lumps_are_dark_where_they_are_said_to_be():
    micrograph = simulate_micrograph(Scene(size=(301, 410), diameter=24, contaminants=0.2, defocus=None))
    x, y = micrograph.contaminants_xy.round().astype(int).T
    assert len(x) > 3 and (micrograph.clean[y, x] < -1).all()
