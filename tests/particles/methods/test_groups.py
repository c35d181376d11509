import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from picksort.particles.methods.groups import like_views
from picksort.simulate.shapes import SHAPES, make_shape


def views(shape, diameter, box=47):
    rng = np.random.default_rng(0)
    turns = Rotation.from_quat(rng.normal(size=(6, 4))).as_matrix()
    return [make_shape(shape, 3).project(turn, diameter, box, rng.normal(0, 1, 2)) for turn in turns]


@pytest.mark.parametrize("shape", SHAPES)
def test_all_views_of_one_particle_are_one_group(shape):
    assert set(like_views(np.array(views(shape, 34)), 40)) == {1}


@pytest.mark.parametrize(("shape", "diameter"), [("octahedral", 25), ("asymmetric", 34)])
def test_another_size_or_shape_is_another_group(shape, diameter):
    groups = like_views(np.array(views("octahedral", 34) + views(shape, diameter)), 40)
    assert len(set(groups[:6])) == len(set(groups[6:])) == 1 and groups[0] != groups[6]
