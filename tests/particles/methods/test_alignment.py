import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from picksort.particles.methods.alignment import Matcher, Prepared, hexagon
from picksort.particles.methods.steerable import Basis, Samples
from picksort.simulate.shapes import make_shape

CPU = torch.device("cpu")


def prepared(samples, images):
    spectra = torch.fft.rfft2(torch.as_tensor(np.array(images), dtype=torch.float32), norm="ortho")
    return Prepared(samples.take(spectra), torch.ones(len(images), samples.box))


@pytest.fixture(scope="module", params=[48, 47, 75])
def basis(request):
    return Basis(Samples(request.param, 40, 12, CPU), 12)


def test_white_noise_keeps_unit_variance(basis):
    noise = prepared(basis.samples, np.random.default_rng(0).normal(size=(300, *[basis.samples.box] * 2)))
    coefficients = basis.turned(basis.project(noise.centred(basis, torch.zeros(300, 2))), torch.zeros(300))
    used = basis.freedom > 0
    assert float((coefficients.abs().square().mean(1)[used] / basis.freedom[used]).mean()) == pytest.approx(
        1, abs=0.05
    )


@given(st.floats(-3.1, 3.1), st.floats(-2.5, 2.5), st.floats(-2.5, 2.5), st.integers(0, 2))
def test_a_known_pose_is_found(basis, turn, y, x, view):
    shape, box, views = make_shape("asymmetric"), basis.samples.box, Rotation.from_euler("x", [[0], [1], [2]])
    references = prepared(
        basis.samples, [10 * shape.project(each, 32, box, np.zeros(2)) for each in views.as_matrix()]
    )
    coefficients = basis.turned(basis.project(references.centred(basis, torch.zeros(3, 2))), torch.zeros(3))
    matcher = Matcher(basis, coefficients.T.contiguous(), spread_px=10)
    rotation = (Rotation.from_euler("z", turn) * views[view]).as_matrix()
    particle = prepared(basis.samples, [10 * shape.project(rotation, 32, box, np.array([y, x]))])
    matches, _ = matcher.match(particle, torch.zeros(1, 2), hexagon(5, 0.9))
    matches = matcher.polished(particle, matches, 0.5)
    assert int(matches.reference) == view
    assert math.remainder(float(matches.turn) - turn, 2 * math.pi) == pytest.approx(0, abs=0.05)
    assert matches.offset_yx[0, 0].tolist() == pytest.approx([y, x], abs=0.3)
    assert float(matches.score / matcher.expected(particle, matches)) == pytest.approx(1, abs=0.06)
