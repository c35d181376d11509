import mrcfile
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile

import picksort

SCENE = picksort.Scene(size=(201, 290), shape="barrel", diameter=20, snr=2, defocus=None, contaminants=0)
ORDER = np.random.default_rng(0).permutation(256).astype(np.uint8)


def palette_png(path, values):
    picture = PIL.Image.fromarray(ORDER[values.astype(np.uint8)])
    picture.putpalette(np.repeat(np.argsort(ORDER), 3).astype(np.uint8).tobytes())
    picture.save(path)


KINDS = {
    "half floats.mrc": (
        lambda values: values / 16 + 92,
        lambda path, own: mrcfile.write(path, own.astype("f2")),
    ),
    "unsigned.mrc": (
        lambda values: values,
        lambda path, own: mrcfile.write(path, own.astype("u1").view("i1")),
    ),
    "signed.mrc": (lambda values: values - 128, lambda path, own: mrcfile.write(path, own.astype("i1"))),
    "12 bits.tif": (lambda values: values * 16, lambda path, own: tifffile.imwrite(path, own.astype("u2"))),
    "palette.png": (lambda values: values, palette_png),
}


@pytest.mark.parametrize("name", KINDS)
def test_every_pixel_type_gives_the_picks_of_a_float32_copy(tmp_path, name):
    pixels = picksort.simulate_micrograph(SCENE).pixels
    scaled, write = KINDS[name]
    values = scaled(np.clip(128 + 30 * (pixels - pixels.mean()) / pixels.std(), 0, 255).round())
    write(tmp_path / name, values)
    found, expected = (
        picksort.pick(images, diameter=20, method="blob").drop(columns="image")
        for images in (tmp_path / name, values.astype(np.float32))
    )
    assert len(expected) > 10
    pd.testing.assert_frame_equal(found, expected, atol=0.02)
