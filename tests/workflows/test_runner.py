import numpy as np
import pytest
import torch

from picksort.core.errors import BadImageError, CancelledError, PicksortError
from picksort.workflows.images import open_images
from picksort.workflows.runner import Runner

IMAGES = open_images([np.full((3, 5), number) for number in range(40)])


@pytest.fixture(autouse=True)
def _several_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")


def number_unless_seven(ref, image):
    if image.pixels.max() == 7:
        raise BadImageError("it is seven")
    return int(image.pixels.max())


def test_results_keep_their_order_and_a_bad_image_is_named_once():
    runner, threads = Runner(IMAGES), torch.get_num_threads()
    for _ in range(2):
        assert [n for _, n in runner.map(number_unless_seven, "")] == [n for n in range(40) if n != 7]
    assert [str(item) for item in runner.skipped] == ["7: it is seven"]
    assert torch.get_num_threads() == threads


def test_only_a_few_images_are_read_ahead():
    seen = []
    for done, _ in enumerate(Runner(IMAGES).map(lambda ref, _: seen.append(ref), "")):
        assert len(seen) <= done + 7


def test_progress_can_cancel():
    seen = []

    def stop(stage, done, total):
        if done == 3:
            raise CancelledError

    with pytest.raises(CancelledError):
        list(Runner(IMAGES, stop).map(lambda ref, _: seen.append(ref), ""))
    assert len(seen) < 12


def test_no_usable_image_is_an_error():
    with pytest.raises(PicksortError, match="it is seven"):
        list(Runner(IMAGES).map(number_unless_seven, "", IMAGES.refs[7:8]))
