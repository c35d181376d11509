"""Hot pixels, stripes and drawings go, and objects stay."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from picksort.imaging.defects import remove_stripes, without_drawings, without_spikes
from picksort.simulate.artefacts import with_artefact

NOISE = np.random.default_rng(0).normal(100, 2, (1, 201, 311)).astype(np.float32)


def with_object(brightness):
    disc = np.hypot(*(np.indices(NOISE.shape[1:]) - [[[100]], [[200]]])) < 12
    return NOISE + brightness * ndimage.gaussian_filter(disc.astype(np.float32), 2)


def test_spikes_are_replaced_in_a_copy_and_a_bright_object_is_kept():
    clean = with_object(500)
    spiked = clean.copy()
    spiked[0, [0, 50, 200], [0, 70, 310]] = 5000
    spiked[0, 30] = 0
    repaired = without_spikes(spiked, 2)
    assert np.abs(repaired - clean).max() < 12 and spiked.max() == 5000
    assert without_spikes(clean, 2) is clean


def test_the_counts_of_a_thin_frame_are_no_spikes():
    frame = np.random.default_rng(0).poisson(0.05, (1, 201, 311)).astype(np.uint8)
    assert without_spikes(frame, 2).sum() == frame.sum()


def test_stripes_are_levelled_and_nothing_else_is_touched():
    image = torch.tensor(with_object(30))
    striped = image.clone()
    striped[0, :, 40] += 5
    striped[0, 150] -= 5
    remove_stripes(striped)
    assert (striped - image).abs().max() < 1.5
    assert torch.equal(striped[:, :140, 50:], image[:, :140, 50:])


@pytest.mark.parametrize("kind", ["scale bar", "text", "zero border"])
def test_drawings_are_painted_over(kind):
    clean = with_object(300)
    drawn, spoilt = with_artefact(clean[0], kind)
    errors = np.abs(without_drawings(drawn[None], 24) - clean)[0]
    assert (errors[spoilt] > 20).mean() < 0.05
    assert errors[80:120, 180:220].max() == 0


def test_a_saturated_object_is_no_drawing():
    saturated = with_object(3000).clip(0, 255).astype(np.uint8)
    assert without_drawings(saturated, 24) is saturated
