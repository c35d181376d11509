import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import center_of_mass

import picksort
from benchmarks.picking.denoising import best_blur, likeness
from picksort.core.errors import PicksortError
from picksort.io.images import read_image, write_mrc
from picksort.picking.denoise import denoise
from picksort.simulate.micrographs import Scene, simulate_micrograph

SCENE = Scene(size=(301, 362), diameter=40, snr=0.1, contaminants=0)


@pytest.fixture(scope="module")
def micrograph():
    return simulate_micrograph(SCENE)


@pytest.mark.parametrize("with_examples", [False, True])
def test_denoising_raises_the_correlation_with_the_noise_free_image(micrograph, with_examples):
    examples = micrograph.centres_xy[:10] if with_examples else None
    (denoised,) = denoise(micrograph.pixels, examples, diameter=40).values()
    assert denoised.shape == SCENE.size
    assert likeness(denoised, micrograph.clean) > 2 * likeness(micrograph.pixels, micrograph.clean)


@pytest.mark.parametrize(("shape", "snr"), [("dimeric", 0.03), ("octahedral", 0.1), ("barrel", 0.3)])
def test_denoising_beats_the_best_blur(shape, snr):
    noisy = simulate_micrograph(Scene(size=(481, 602), shape=shape, snr=snr, contaminants=0), seed=7)
    (denoised,) = denoise(noisy.pixels, diameter=40).values()
    assert likeness(denoised, noisy.clean) > best_blur(noisy, 40)


def test_noise_alone_loses_nearly_all_its_variance():
    (denoised,) = denoise(np.random.default_rng(0).normal(size=(301, 400)), diameter=20).values()
    assert denoised.var() < 0.005


def test_objects_stay_where_they_are():
    rows, columns = np.indices((151, 200))
    spot = np.exp(-((rows - 60.3) ** 2 + (columns - 131.6) ** 2) / 300)
    (denoised,) = denoise(spot, diameter=47).values()
    np.testing.assert_allclose(
        center_of_mass((denoised - denoised.max() / 2).clip(0)), (60.3, 131.6), atol=0.3
    )


def test_a_model_supplies_the_diameter_which_follows_each_pixel_size(micrograph, tmp_path):
    write_mrc(micrograph.pixels, tmp_path / "a.mrc", 5.0)
    write_mrc(np.kron(micrograph.pixels, np.ones((2, 2), "f4")), tmp_path / "b.mrc", 2.5)
    model = picksort.pick(tmp_path / "a.mrc", diameter=40, method="blob").model
    first, second = denoise(tmp_path, model=model, shrunk=True).values()
    assert first.shape == second.shape == (151, 181) and likeness(first, second) > 0.95


def test_the_command_keeps_names_and_pixel_sizes_and_skips_bad_images(micrograph, tmp_path, cli):
    for day in ("one", "two"):
        (tmp_path / "in" / day).mkdir(parents=True)
        write_mrc(micrograph.pixels, tmp_path / "in" / day / "001.mrc", 5.0)
    (tmp_path / "in/two/002.mrc").write_bytes(b"no image")
    for flags, shape, pixel_size in (([], (301, 362), 5), (["--shrunk"], (151, 181), 10)):
        run = cli(
            "denoise", tmp_path / "in", "--diameter", "200A", "--out", tmp_path / "out", "--json", *flags
        )
        assert (run.status, run.json["images"], len(run.json["skipped"])) == (3, 2, 1)
        for day in ("one", "two"):
            image = read_image(tmp_path / "out" / day / "001.mrc")
            assert (image.pixels.shape[1:], image.pixel_size) == (shape, pytest.approx(pixel_size))


def test_a_colour_picture_keeps_its_channels(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (61, 80, 3), "u1")
    Image.fromarray(pixels).save(tmp_path / "a.png")
    (file,) = denoise(tmp_path / "a.png", diameter=14, out=tmp_path / "out").values()
    (array,) = denoise(pixels, diameter=14).values()
    assert file == tmp_path / "out/a.tif" and array.shape == (3, 61, 80)
    np.testing.assert_allclose(read_image(file).pixels, array)


def test_the_originals_are_never_replaced(micrograph, tmp_path, cli):
    write_mrc(micrograph.pixels, tmp_path / "a.mrc")
    before = (tmp_path / "a.mrc").read_bytes()
    run = cli("denoise", tmp_path, "--diameter", 40, "--out", tmp_path, "--overwrite")
    assert run.status == 1 and "holds the images themselves" in run.err
    assert (tmp_path / "a.mrc").read_bytes() == before


def test_the_size_must_come_from_somewhere(micrograph):
    with pytest.raises(PicksortError, match="`diameter`"):
        denoise(micrograph.pixels)
