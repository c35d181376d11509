import itertools
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from picksort.core.errors import PicksortError
from picksort.volumes.methods.poses import about, from_euler, random_rotations, to_euler
from picksort.volumes.methods.symmetry import Symmetry, on_grid

GOLDEN = (1 + 5**0.5) / 2
ORDERS = {"C1": 1, "C2": 2, "C7": 7, "D1": 2, "D2": 4, "D6": 12, "T": 12, "O": 24, "I": 60, "I1": 60}
angles = st.floats(-360, 360) | st.sampled_from([0.0, 90.0, 180.0])


@given(angles, angles, angles)
def test_euler_angles_are_scipys_transposed_and_come_back(rot, tilt, psi):
    matrices = from_euler(np.array([[rot, tilt, psi]]))
    assert np.allclose(matrices[0].T, Rotation.from_euler("ZYZ", [rot, tilt, psi], degrees=True).as_matrix())
    assert np.allclose(from_euler(to_euler(matrices.astype(np.float32))), matrices, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "fold", "axis"),
    [
        ("C5", 5, (0, 0, 1)),
        ("D3", 2, (1, 0, 0)),
        ("T", 2, (0, 2**0.5, 1)),
        ("O", 4, (0, 1, 0)),
        (" i ", 5, (1, 0, GOLDEN)),
        ("I1", 5, (0, 1, GOLDEN)),
    ],
)
def test_axes_are_relions(name, fold, axis):
    assert Symmetry.named(name).angles_between(about(axis, 2 * np.pi / fold)[None], np.eye(3)[None]) < 1e-3


@pytest.mark.parametrize("name", ORDERS)
def test_the_factors_multiply_to_each_member_once(name):
    group = Symmetry.named(name)
    products = np.array([reduce(np.matmul, each, np.eye(3)) for each in itertools.product(*group.factors)])
    same = np.isclose(products.reshape(-1, 9) @ group.matrices.reshape(-1, 9).T, 3)
    assert len(products) == group.order == ORDERS[name]
    assert (same.sum(axis=0) == 1).all()
    assert all(map(on_grid, group.factors[:-1]))


@pytest.mark.parametrize("name", ORDERS)
def test_directions_cover_the_sphere_about_once(name):
    group, rng = Symmetry.named(name), np.random.default_rng(0)
    views = group.directions(0.13, random_rotations(1, rng)[0])[:, 2]
    nearest = (random_rotations(500, rng)[:, 2] @ (views @ group.matrices).reshape(-1, 3).T).max(axis=1)
    assert np.arccos(nearest.min()) < 0.16
    assert len(views) < 1.3 * 4 * np.pi / 0.13**2 / group.order


@pytest.mark.parametrize("name", ["", "C0", "C", "D100", "X2", "I3", "C2v", "C٢"])
def test_an_unknown_symmetry_is_refused(name):
    with pytest.raises(PicksortError, match=r"no symmetry .* Choose from"):
        Symmetry.named(name)
