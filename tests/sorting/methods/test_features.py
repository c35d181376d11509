import mahotas
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage, stats

from picksort.simulate.cells import simulate_cells
from picksort.sorting.methods.features import CLASSIC, SETS, blocks_of, interpretable, names
from picksort.sorting.methods.features.planes import robust_range, square
from picksort.sorting.methods.features.regions import LEVELS, level_curves, region_sums
from picksort.sorting.methods.features.tas import adjacency

SHAPES = st.tuples(st.integers(1, 14), st.integers(1, 17))


def measured(name, image):
    image = np.asarray(image, np.float32).reshape(-1, *np.shape(image)[-2:])
    return dict(zip(SETS[name].columns(len(image)), SETS[name].load()(image).ravel(), strict=True))


@pytest.fixture(scope="module")
def cell():
    return simulate_cells(1, size=61)[0][0, :2, 4:-4].astype(np.float32)


def test_the_sets_have_the_published_sizes():
    assert [len(SETS[name].columns(1)) for name in ("kbi", "tas", "rings")] == [296, 27, 130]
    every = [column for each in SETS.values() for column in each.columns(5)]
    assert len(every) == len(set(every))


def test_kbi_has_the_authors_names(shared):
    assert list(names.KBI) == shared("papers/kbi296_names.txt").read_text().split()


def test_kbi_measures_known_shapes():
    image = np.full((51, 70), 10.0)
    image[5:15, 10:40] = image[30:36, 20:38] = 110
    found = measured("kbi", image)
    assert (found["otsuNum"], found["otsuArea"], found["otsuPeri"]) == (2, 408, 128)
    assert found["otsuAvgThin"] == pytest.approx(3)
    assert found["otsuTotalMajor"] == pytest.approx(48 * 4 / 12**0.5)
    assert found["otsuAngleParallel"] == pytest.approx(1)
    assert found["otsuIntMean"] == pytest.approx(110, abs=0.5)
    assert (found["origSgfNoc1Max"], found["origSgfNoc0Max"]) == (2, 1)
    assert found["origSgfTArea1Avg"] == pytest.approx(408 / image.size)


def test_kbi_areas_are_in_the_pixels_of_a_large_input():
    image = np.hypot(*(np.indices((401, 640)) - 200)) < 100
    assert measured("kbi", image)["otsuArea"] == pytest.approx(image.sum(), rel=0.03)


def test_kbi_statistics_agree_with_scipy(cell):
    plane, found = cell[0].astype(float), measured("kbi", cell[0])
    gradient = np.hypot(ndimage.sobel(plane, 0), ndimage.sobel(plane, 1))
    for prefix, values in (("origInt", plane.ravel()), ("sobelInt", gradient.ravel())):
        expected = [values.mean(), values.std(), stats.skew(values), stats.kurtosis(values)]
        assert [found[prefix + name] for name in ("Mean", "Sd", "Skew", "Kurt")] == pytest.approx(
            expected, rel=1e-4
        )
    assert found["otsuThr"] == pytest.approx(mahotas.otsu(plane.astype(np.uint8)), abs=7)


def test_kbi_autocorrelation_tells_stripes_from_noise():
    stripes = measured("kbi", np.sin(np.indices((40, 50))[1] * np.pi / 4))
    noise = measured("kbi", np.random.default_rng(0).random((40, 50)))
    assert (stripes["sics.2.4_2"], stripes["sics.2.4_3"]) == pytest.approx((-1, 1), abs=0.05)
    assert abs(noise["sics.2.4_0"]) < 0.02 < stripes["sics.2.4_7"]


@given(arrays(bool, SHAPES, fill=st.nothing()))
def test_regions_agree_with_scipy(mask):
    labels, count = ndimage.label(mask)
    expected = []
    for region in (labels == number for number in range(1, count + 1)):
        (y, x), framed = np.nonzero(region), np.pad(region, 1)
        edge = np.diff(framed, axis=0).sum() + np.diff(framed, axis=1).sum()
        expected.append([len(y), edge, y.sum(), x.sum(), y @ y, x @ x, x @ y])
    assert sorted(region_sums(mask).round(6).tolist()) == sorted(expected)


@given(arrays(np.uint8, SHAPES, elements=st.integers(0, LEVELS - 1), fill=st.nothing()))
def test_one_pass_over_the_levels_equals_a_labelling_at_each(levels):
    curves, radius = level_curves(levels), (levels.size / np.pi) ** 0.5
    for level in range(1, levels.max() + 1, 3):
        labels, count = ndimage.label(levels >= level)
        centres = ndimage.center_of_mass(labels > 0, labels, range(1, count + 1))
        away = np.linalg.norm(centres - (np.array(levels.shape) - 1) / 2, axis=1).mean() / radius
        assert curves[[0, 2, 4], level] == pytest.approx([count, away, (labels > 0).mean()])


def test_tas_agrees_with_mahotas(cell):
    plane = cell[1].astype(np.uint8)
    expected = mahotas.features.tas(plane)[27:].reshape(3, 9)[:, ::-1].ravel()
    assert adjacency(plane.astype(float)) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["rings", "texture"])
def test_quarter_turns_and_mirrors_change_nothing(name):
    image = simulate_cells(1, size=64)[0][0, :2]
    assert measured(name, np.rot90(image, axes=(1, 2))[:, ::-1]) == pytest.approx(
        measured(name, image), abs=2e-3
    )


def test_rings_hardly_change_at_any_angle():
    y, x = np.indices((65, 65)) - 32
    upright, turned = (
        np.exp(-((u / 20) ** 2) - (v / 6) ** 2) for u, v in ((x, y), (0.8 * x + 0.6 * y, 0.6 * x - 0.8 * y))
    )
    means = [
        [measured("rings", image)[f"ring{ring}Mean"] for ring in range(1, 14)] for image in (upright, turned)
    ]
    assert means[0] == pytest.approx(means[1], abs=0.02)
    assert means[0] == sorted(means[0], reverse=True)


def test_basics_measure_a_disc():
    found = measured("basics", 200 - 150 * (np.hypot(*(np.indices((90, 120)) - [[[45]], [[60]]])) < 20))
    assert (found["sizeObject"], found["sizeSpread"]) == pytest.approx((40, 40), rel=0.05)
    assert (found["brightnessCentre"], found["sizeLongSide"], found["sizeShortSide"]) == pytest.approx(
        (50, 120, 90), abs=1
    )


@given(
    arrays(
        np.float32,
        st.tuples(st.integers(1, 4), st.integers(1, 9), st.integers(1, 30)),
        elements=st.integers(-9, 9),
    ),
    st.sampled_from([1e-12, 1, 6e4, 1e20]),
)
def test_any_image_has_finite_features(image, gain):
    for name in CLASSIC:
        assert np.isfinite(list(measured(name, image * gain).values())).all()


def test_shapes_do_not_depend_on_the_intensity_scale(cell):
    for name in ("tas", "texture"):
        assert measured(name, cell * 256 + 1024) == pytest.approx(measured(name, cell), abs=1e-3)


def test_a_hot_pixel_sets_no_scale():
    plane = np.random.default_rng(0).random((64, 64))
    plane[3, 4] = 65535
    assert robust_range(plane)[1] < 1


def test_squares_keep_proportions():
    plane = np.zeros((10, 40))
    plane[3:7, 18:22] = 1
    ys, xs = np.nonzero(square(plane, 80) > 0.5)
    assert (ys.min(), ys.max(), xs.min(), xs.max()) == (36, 43, 36, 43)


def test_columns_are_known_by_name():
    columns = ["otsuArea_c12", "dinoZoomMean3", "my own"]
    assert [block for block, _ in blocks_of(columns)] == ["kbi", "dinoZoomMean", "own"]
    assert (interpretable(columns).tolist(), interpretable(columns[1:2]).tolist()) == ([0, 2], [0])
