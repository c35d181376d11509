import numpy as np
import pytest
import torch
from scipy.ndimage import rotate

from picksort.picking.methods.picker import Lesson, Marked
from picksort.picking.methods.scan import in_tiles, score_image
from picksort.picking.methods.texton.picker import TextonPicker
from picksort.simulate.micrographs import Scene, simulate_micrograph

CPU = torch.device("cpu")
NONE = np.empty((0, 2))
SCENE = Scene(size=(251, 302), diameter=20, snr=1.5, contaminants=0)


@pytest.fixture(scope="module")
def lesson():
    micrograph = simulate_micrograph(SCENE)
    image = TextonPicker(20, CPU).prepare(torch.tensor(micrograph.pixels)[None])
    return Lesson([Marked(image, micrograph.centres_xy[:20, ::-1].copy(), NONE)])


@pytest.fixture(scope="module")
def picker(lesson):
    picker = TextonPicker(20, CPU)
    picker.fit(lesson)
    return picker


def test_the_codebook_has_the_papers_sizes(picker):
    assert picker.codebook.textons.shape == (1000, 1, 5, 5)
    assert len(set(picker.codebook.bins[:, 0])) == 100


@pytest.fixture(scope="module")
def cuts(picker):
    """Squares around the particles of another image."""
    micrograph = simulate_micrograph(SCENE, seed=1)
    image = np.pad(picker.prepare(torch.tensor(micrograph.pixels)[None])[0].numpy(), 30, "reflect")
    return np.array([image[y : y + 61, x : x + 61] for x, y in micrograph.centres_xy.round().astype(int)])


def features(picker, cuts, place=(30, 30)):
    textures = (picker.texture(torch.tensor(cut.copy())[None]) for cut in cuts)
    return np.array([own.histograms(np.array([place]), picker.zones).ravel() for own in textures])


def test_a_quarter_turn_leaves_the_features_as_they_are(picker, cuts):
    np.testing.assert_allclose(features(picker, np.rot90(cuts, 1, (1, 2))), features(picker, cuts), atol=0.01)


@pytest.mark.parametrize("angle", [37, 200])
def test_the_features_survive_any_rotation(picker, cuts, angle):
    turned = rotate(cuts, angle, (1, 2), reshape=False, order=5, mode="reflect")
    upright = features(picker, cuts).mean(axis=0)
    by_turning = np.abs(features(picker, turned).mean(axis=0) - upright).sum()
    by_moving = np.abs(features(picker, cuts, (30, 40)).mean(axis=0) - upright).sum()
    assert by_turning < 0.25 * by_moving
    before, after = (
        score_image(picker, torch.tensor(own[0])[None])[10:21, 10:21].numpy() for own in (cuts, turned)
    )
    assert after[5, 5] == pytest.approx(before[5, 5], abs=0.25 * float(np.ptp(before)))


def test_tiles_give_the_map_of_the_whole(picker, lesson):
    image = lesson.images[0].image[:, :101, :133]
    whole = score_image(picker, image)
    assert whole.shape == (51, 67)
    assert torch.allclose(in_tiles(picker.score_map, image, picker.halo, picker.stride, 40), whole, atol=1e-5)


def test_the_model_does_not_grow_with_the_examples(picker, lesson):
    before = picker.table.copy()
    fewer = picker.rehearse(lesson.only(np.arange(20) < 3))
    assert {k: v.shape for k, v in fewer.state().items()} == {k: v.shape for k, v in picker.state().items()}
    assert fewer.codebook is picker.codebook
    assert (picker.table == before).all() and (fewer.table != before).any()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("bins", lambda bins: bins + 500),
        ("bins", lambda bins: bins - 500),
        ("bins", np.zeros_like),
        ("bins", lambda bins: bins[:10]),
        ("zones", lambda zones: zones + 1),
        ("zones", lambda zones: np.pad(zones, ((0, 2), (0, 0)), constant_values=-1)),
        ("table", lambda table: table[..., :9]),
    ],
)
def test_a_damaged_state_never_reaches_the_compiled_loop(picker, name, damage):
    state = picker.state()
    with pytest.raises(ValueError, match="do not agree"):
        TextonPicker.from_state(state | {name: damage(state[name])}, 20, CPU)
