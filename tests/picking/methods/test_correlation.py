import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter, rotate

from picksort.picking.methods.correlation import CorrelationPicker, Matching
from picksort.picking.methods.picker import Lesson, Marked
from picksort.picking.methods.scan import in_tiles, map_peaks, score_image
from picksort.simulate.micrographs import Scene, simulate_micrograph

NONE = np.empty((0, 2))


def fitted(image, examples, diameter=12, junk=NONE, **matching):
    picker = CorrelationPicker(diameter, torch.device("cpu"))
    picker.matching = Matching(**matching)
    picker.fit(Lesson([Marked(torch.tensor(image, dtype=torch.float32), np.array(examples, float), junk)]))
    return picker


def scores_of(picker, image):
    return score_image(picker, torch.tensor(image, dtype=torch.float32)).numpy()


def direct_sums(image, examples, radius):
    """``(examples, rows, columns)``: Pearson's r under the mask, at each example's best angle and stride 2."""
    reach = int(radius)
    mask = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1]) <= radius

    def standardised(squares):
        pixels = squares[..., mask]
        pixels = (pixels - pixels.mean(axis=-1, keepdims=True)).reshape(*pixels.shape[:-2], -1)
        return pixels / np.linalg.norm(pixels, axis=-1, keepdims=True)

    padded = np.pad(image, ((0, 0), (reach, reach), (reach, reach)), "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, mask.shape, axis=(1, 2))
    windows = standardised(np.moveaxis(windows, 0, 2)[::2, ::2])
    best = []
    for y, x in examples:
        cut = image[:, y - reach - 2 : y + reach + 3, x - reach - 2 : x + reach + 3]
        turned = [rotate(cut, angle, (1, 2), reshape=False, order=1) for angle in range(0, 360, 15)]
        best.append((windows @ standardised(np.array(turned)[..., 2:-2, 2:-2]).T).max(axis=-1))
    return np.array(best)


@pytest.mark.parametrize("channels", [1, 2])
def test_a_full_basis_gives_the_direct_sum(channels):
    image = np.random.default_rng(0).normal(size=(channels, 37, 46))
    examples = [(12, 14), (25, 31), (20, 11)]
    direct = direct_sums(image, examples, 7.8)
    best = scores_of(fitted(image, examples, rank=72, best_only=True), image)
    np.testing.assert_allclose(best, direct.max(axis=0), atol=1e-4)
    assert best[6, 7] == pytest.approx(1, abs=1e-4)
    mean = scores_of(fitted(image, examples, rank=72), image)
    np.testing.assert_allclose(mean, (direct.clip(0) ** 4).mean(axis=0) ** 0.25, atol=1e-4)


def test_the_compressed_basis_is_close_to_the_direct_sum():
    micrograph = simulate_micrograph(Scene(size=(151, 180), diameter=20, snr=10, margin=1, contaminants=0))
    image, examples = micrograph.pixels[None] - 100, micrograph.centres_xy[:10, ::-1].round().astype(int)
    direct = (direct_sums(image, examples, 13).clip(0) ** 4).mean(axis=0) ** 0.25
    compressed = scores_of(fitted(image, examples, 20), image)
    assert np.corrcoef(direct.ravel(), compressed.ravel())[0, 1] > 0.99
    assert np.abs(direct - compressed).mean() < 0.02


def test_a_copy_is_found_at_any_angle_gain_and_level():
    rng = np.random.default_rng(0)
    motif = gaussian_filter(rng.normal(size=(31, 31)), 1.3)
    image = np.concatenate([motif, 3 * rotate(motif, 135, reshape=False) + 2, 0 * motif], axis=1)[None]
    picker = fitted(image, [(15, 15)], 18)
    positions, heights = map_peaks(picker, torch.tensor(scores_of(picker, image)), 1.2)
    np.testing.assert_allclose(positions[:2][positions[:2, 1].argsort()], [[15, 15], [15, 46]], atol=0.6)
    assert heights[1] > 0.8 > heights[2]


def test_flat_ground_scores_nothing_and_tiles_leave_no_seam():
    image = np.zeros((1, 61, 83))
    image[:, 10:20, 12:19] = 1
    picker = fitted(image, [(15, 15), (50, 70)])
    whole = scores_of(picker, image)
    assert np.abs(whole[20:, 25:]).max() < 1e-3 < whole.max() <= 1
    tiled = in_tiles(picker.score_map, torch.tensor(image).float(), picker.halo, picker.stride, 24)
    np.testing.assert_allclose(tiled, whole, atol=1e-4)


def test_only_so_many_examples_become_templates():
    rng = np.random.default_rng(0)
    picker = fitted(rng.normal(size=(1, 40, 50)), rng.uniform(0, 39, (30, 2)), most_templates=7)
    assert picker.examples.shape == (24, 7, 32)


def test_junk_lowers_the_score_only_where_it_matches_better():
    motif, other = gaussian_filter(np.random.default_rng(0).normal(size=(2, 31, 32)), (0, 1.3, 1.3))
    image = np.concatenate([motif, motif + other], axis=1)[None]
    plain = scores_of(fitted(image, [(16, 16)], rank=48), image)
    warned = scores_of(fitted(image, [(16, 16)], junk=np.array([[16.0, 48.0]]), rank=48), image)
    assert warned[8, 8] == pytest.approx(plain[8, 8], abs=1e-4)
    assert warned[8, 24] == pytest.approx(plain[8, 24] - (1 - plain[8, 24]) / 2, abs=1e-4)
    assert warned[8, 24] < plain[8, 24] - 0.05
