import io
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from picksort.core.errors import PicksortError
from picksort.sorting.methods.som import Layout
from picksort.workbench.images.pyramid import Pyramid, binned
from picksort.workbench.memo import Memo
from picksort.workbench.pick.marks import painted
from picksort.workbench.sort.map import turned_like

POINTS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=4)
STROKES = st.fixed_dictionaries({"points": POINTS, "radius": st.floats(0.5, 9), "erase": st.booleans()})


@given(st.integers(1, 23), st.integers(1, 23), st.integers(1, 9))
def test_binning_agrees_with_pillow(height, width, size):
    pixels = np.random.default_rng(0).integers(0, 60000, (1, height, width), np.uint16)
    expected = np.asarray(Image.fromarray(pixels[0].astype("f4")).reduce(size))
    np.testing.assert_allclose(binned(pixels, size)[0], expected, rtol=1e-5)


def test_a_spot_is_at_its_place_in_every_level():
    pixels = np.zeros((1, 1101, 2503), np.float32)
    pixels[0, 1040:1080, 2200:2400] = 1
    pyramid = Pyramid(pixels)
    assert pyramid.finest == 2
    for level, column, row, shape, corner in (
        (0, 0, 0, (276, 626), (260, 550)),
        (2, 2, 1, (77, 455), (16, 152)),
    ):
        tile = np.asarray(Image.open(io.BytesIO(pyramid.tile(level, column, row))))
        assert (tile.shape, tuple(np.argwhere(tile > 128)[0])) == (shape, corner)
    for outside in ((3, 0, 0), (0, 1, 0), (2, -2, 0)):
        with pytest.raises(PicksortError, match="outside"):
            pyramid.tile(*outside)


def test_a_stain_keeps_its_colours():
    pixels = np.broadcast_to(np.array([200, 120, 180], np.uint8)[:, None, None], (3, 9, 11))
    tile = np.asarray(Image.open(io.BytesIO(Pyramid(pixels).tile(0, 0, 0))))
    np.testing.assert_allclose(tile[4, 4], [200, 120, 180], atol=3)


@given(st.lists(STROKES, max_size=3))
def test_paint_covers_what_a_dense_row_of_dabs_would(strokes):
    xy = np.random.default_rng(0).uniform(-5, 35, (200, 2))
    expected, clear = np.zeros(200, bool), np.ones(200, bool)
    for stroke in strokes:
        path = np.array(stroke["points"], float)
        dabs = np.linspace(path, np.concatenate([path[1:], path[-1:]]), 400).reshape(-1, 2)
        distance = np.linalg.norm(xy[:, None] - dabs, axis=2).min(axis=1)
        expected[distance <= stroke["radius"]] = not stroke["erase"]
        clear &= abs(distance - stroke["radius"]) > 0.06
    assert (painted(xy, strokes) == expected)[clear].all()


def test_a_new_map_is_turned_to_match_the_last():
    nodes = np.random.default_rng(0).integers(0, 25, 60)
    rows, columns = np.divmod(nodes, 5)
    before, turned = (Layout((5, 5), own, np.zeros(60)) for own in (nodes, (4 - columns) * 5 + rows))
    assert (turned_like(turned, before).nodes == nodes).all()


def test_the_cache_computes_once_forgets_the_oldest_and_keeps_no_failure():
    memo, calls, go = Memo(5), [], threading.Event()

    def get(key):
        return memo.get(key, lambda: (calls.append(key), go.wait(), key)[2], len)

    with ThreadPoolExecutor(3) as pool:
        answers = pool.map(get, ["aa"] * 3)
        go.set()
        assert list(answers) == ["aa"] * 3
    assert [get(key) for key in ("bb", "aa", "cc", "aa", "bb")] == ["bb", "aa", "cc", "aa", "bb"]
    assert calls == ["aa", "bb", "cc", "bb"]
    with pytest.raises(ZeroDivisionError):
        memo.get("d", lambda: 1 / 0, len)
    assert get("d") == "d"
