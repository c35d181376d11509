from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from picksort.sorting.features import features
from picksort.sorting.model import write_sorter
from picksort.sorting.sort import sort

STORED = {
    "8": lambda pixels: pixels,
    "8 in 16": lambda pixels: pixels.astype(np.uint16),
    "12 in 16": lambda pixels: pixels.astype(np.uint16) * 16,
    "14 in 16": lambda pixels: pixels.astype(np.uint16) * 64,
    "16": lambda pixels: pixels.astype(np.uint16) * 257,
    "float to 1": lambda pixels: pixels / np.float32(255),
    "float to 255": lambda pixels: pixels.astype(np.float32),
}


def spots(heights, background=20):
    """8-bit discs that differ in nothing but their height above one background."""
    rng, disc = np.random.default_rng(0), np.hypot(*np.ogrid[-15:16, -18:19]) < 9
    noisy = [
        background + disc * height * rng.uniform(0.9, 1.1) + rng.normal(0, 3, disc.shape)
        for height in heights
    ]
    return [pixels.clip(0, 255).astype(np.uint8) for pixels in noisy]


def levels(images):
    return features(images, features=np.mean).values.to_numpy().ravel()


@pytest.mark.parametrize(
    "kinds",
    [
        *(("8", kind) for kind in STORED),
        ("16", "12 in 16"),
        ("float to 1", "float to 255"),
        ("8", "12 in 16", "16"),
    ],
)
def test_copies_at_other_depths_are_measured_as_the_originals_are(kinds):
    images = spots([60, 60, 60, 200, 200, 200] * 2)
    ratios = levels([STORED[kinds[at % len(kinds)]](each) for at, each in enumerate(images)]) / levels(images)
    assert ratios == pytest.approx(ratios[0], rel=0.01)


@pytest.mark.parametrize("kind", ["12 in 16", "16", "float to 1"])
@pytest.mark.parametrize("heights", [(50, 200), (200, 50)])
def test_brightness_counts_where_each_class_has_its_own_depth(kind, heights):
    first, second = (spots([height] * 4) for height in heights)
    ratios = levels(first + [STORED[kind](each) for each in second]) / levels(first + second)
    assert ratios == pytest.approx(ratios[0], rel=0.01)


@pytest.mark.parametrize("background", [0, 100])
def test_a_stain_sixteen_times_as_bright_is_not_taken_for_a_depth(background):
    disc = np.hypot(*np.ogrid[-15:16, -18:19]) < 9
    images = [(background + disc * height).astype(np.uint16) for height in (3000, 3100, 48000, 49000)]
    assert levels(images) == pytest.approx([each.mean() for each in images])


@pytest.mark.parametrize(
    ("learnt", "new"), [("8", "16"), ("16", "8"), ("12 in 16", "16"), ("8", "float to 1")]
)
def test_a_saved_sorter_reads_one_class_at_another_depth(learnt, new, tmp_path):
    images, labels = spots([60, 200] * 8), pd.DataFrame({"image": range(16), "label": ["dim", "bright"] * 8})
    sort([STORED[learnt](each) for each in images], labels, features="kbi,basics", save_model=tmp_path / "m")
    for first, label in enumerate(["dim", "bright"]):
        result = sort([STORED[new](each) for each in images[first::2]], model=tmp_path / "m")
        assert set(result.classes["label"]) == {label}
        assert any("another bit depth" in note and "8 in all" in note for note in result.notes)


def test_a_sorter_with_no_record_of_its_scale_finds_it_in_its_features(tmp_path):
    images, labels = spots([60, 200] * 8), pd.DataFrame({"image": range(16), "label": ["dim", "bright"] * 8})
    model = sort([STORED["float to 1"](each) for each in images], labels, features="basics").model
    write_sorter(replace(model, recipe=replace(model.recipe, brightness=None)), tmp_path / "m")
    assert sort(images, model=tmp_path / "m").classes["label"].equals(labels["label"])


def test_the_cache_keeps_scaled_features_apart_from_plain_ones():
    images = spots([60, 200, 90])
    wide = STORED["16"](images[2])
    alone, mixed = (features(each, features="basics").values for each in ([wide], [*images[:2], wide]))
    assert alone["brightnessMean"][0] == pytest.approx(257 * mixed["brightnessMean"][2], rel=1e-4)


@pytest.mark.parametrize("method", ["kernel", "carta"])
def test_a_released_sorter_reads_sixteen_bit_copies_of_its_images(method):
    models = Path(__file__).parents[1] / "released" / "0.1.0" / "models"
    images = [np.asarray(Image.open(path)) for path in sorted((models / "cells").glob("*.png"))]
    model = models / f"sorter-{method}.safetensors"
    plain, wide = (sort([STORED[kind](each) for each in images], model=model) for kind in ("8", "16"))
    assert wide.classes["label"].equals(plain.classes["label"])
