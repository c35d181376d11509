from itertools import chain, islice
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from picksort.core.errors import BadImageError, CancelledError, PicksortError
from picksort.execution import tasks
from picksort.execution.pool import ThreadPool
from picksort.execution.runner import Runner
from picksort.io.image_set import open_images
from picksort.io.journal import Journal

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
        assert [n for _, n in runner.run(number_unless_seven, "")] == [n for n in range(40) if n != 7]
    assert [str(item) for item in runner.skipped] == ["7: it is seven"]
    assert torch.get_num_threads() == threads


@pytest.mark.usefixtures("slow_images")
def test_only_a_few_images_are_read_ahead():
    seen = []
    for done, _ in enumerate(Runner(IMAGES).run(lambda ref, _: seen.append(ref), "")):
        assert len(seen) <= done + 7


@pytest.mark.usefixtures("slow_images")
def test_progress_can_cancel():
    seen = []

    def stop(stage, done, total):
        if done == 3:
            raise CancelledError

    with pytest.raises(CancelledError):
        list(Runner(IMAGES, stop).run(lambda ref, _: seen.append(ref), ""))
    assert len(seen) < 12


@given(st.integers(1, 40), st.sampled_from([0, 1e9]), st.sets(st.integers(0, 39)))
def test_any_grouping_and_any_journal_give_the_same_results(tmp_path_factory, count, seconds, kept):
    folder = tmp_path_factory.mktemp("images")
    for number in range(count):
        Image.new("L", (5, 3), number).save(folder / f"{number}.png")
    runner, journal, groups = Runner(open_images(folder)), Journal("job", parent=folder), []
    kept = {number for number in kept if number < count and number != 7}
    for number in kept:
        journal.save(runner.images.identity(runner.images.refs[number]), -number)

    def negated(numbers):
        groups.append(numbers)
        return [-number for number in numbers]

    with mock.patch.object(ThreadPool, "task_seconds", seconds):
        found = [n for _, n in runner.run(number_unless_seven, "", together=negated, journal=journal)]
    assert found == [-number for number in range(count) if number != 7]
    assert sorted(chain(*groups)) == sorted(set(range(count)) - kept - {7})
    assert runner.resumed == len(kept)


def test_quick_images_share_a_task_and_slow_ones_do_not():
    def next_size(count, seconds, pixels=9):
        return tasks.next_size(tasks.Done([None] * count, seconds, pixels), 0.25)

    assert [next_size(1, 1e-3), next_size(40, 1e-3), next_size(10, 0.5), next_size(3, 60)] == [4, 64, 5, 1]
    assert next_size(8, 1e-3, pixels=0) == 1


def test_an_error_comes_only_after_the_images_before_it(monkeypatch):
    def refuse_six(ref, image):
        if ref.image == "6":
            raise PicksortError("six")

    monkeypatch.setattr(ThreadPool, "task_seconds", 1e9)
    results = Runner(IMAGES).run(refuse_six, "")
    assert len(list(islice(results, 6))) == 6
    with pytest.raises(PicksortError, match="six"):
        next(results)


def test_no_usable_image_is_an_error():
    with pytest.raises(PicksortError, match="it is seven"):
        list(Runner(IMAGES).run(number_unless_seven, "", IMAGES.refs[7:8]))
