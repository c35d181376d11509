import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import center_of_mass

import picksort
from picksort.core.errors import PicksortError
from picksort.imaging.resample import shrink
from picksort.io.images import read_image, write_mrc
from picksort.picking.denoise import denoise, texton_views
from picksort.simulate.micrographs import Scene, simulate_micrograph

SCENE = Scene(size=(301, 362), diameter=40, snr=0.1, contaminants=0)


@pytest.fixture(scope="module")
def micrograph():
    return simulate_micrograph(SCENE)


def likeness(first, second):
    return np.corrcoef(np.ravel(first), np.ravel(second))[0, 1]


@pytest.mark.parametrize("with_examples", [False, True])
def test_denoising_raises_the_correlation_with_the_noise_free_image(micrograph, with_examples):
    examples = micrograph.centres_xy[:10] if with_examples else None
    (denoised,) = denoise(micrograph.pixels, examples, diameter=40).values()
    assert denoised.shape == SCENE.size
    assert likeness(denoised, micrograph.clean) > 2 * likeness(micrograph.pixels, micrograph.clean)


def test_the_textons_add_to_what_shrinking_and_normalising_achieve(micrograph):
    views, factor = texton_views(micrograph.pixels[None], 40)
    clean = shrink(micrograph.clean[None], factor).numpy()
    assert factor == 2
    assert likeness(views["denoised"], clean) > 1.15 * likeness(views["normalised"], clean)
    assert views["textons"].shape == (1, 151, 181) and len(np.unique(views["textons"])) > 900


def test_objects_stay_where_they_are():
    rows, columns = np.indices((151, 200))
    spot = np.exp(-((rows - 60.3) ** 2 + (columns - 131.6) ** 2) / 300)
    (denoised,) = denoise(spot, diameter=47).values()
    np.testing.assert_allclose(
        center_of_mass((denoised - denoised.max() / 2).clip(0)), (60.3, 131.6), atol=0.3
    )


def test_a_texton_model_supplies_the_textons_and_the_diameter(micrograph, tmp_path):
    examples, file = micrograph.centres_xy[:10], tmp_path / "model.safetensors"
    picksort.pick(micrograph.pixels, examples, diameter=40, method="texton", save_model=file)
    (from_model,) = denoise(micrograph.pixels, model=file, shrunk=True).values()
    (from_examples,) = denoise(micrograph.pixels, examples, diameter=40, shrunk=True).values()
    np.testing.assert_array_equal(from_model, from_examples)
    views, _ = texton_views(micrograph.pixels[None], 40, picksort.load_picker(file))
    np.testing.assert_array_equal(views["denoised"][0], from_model)


def test_other_models_have_no_textons(micrograph, tmp_path):
    file = tmp_path / "model.safetensors"
    picksort.pick(micrograph.pixels, diameter=40, method="blob", save_model=file)
    with pytest.raises(PicksortError, match="has no textons"):
        denoise(micrograph.pixels, model=file)
    assert "denoised" in texton_views(micrograph.pixels[None], 40, picksort.load_picker(file))[0]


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
