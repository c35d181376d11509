import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref, by_plane, refs_to_table, table_to_refs
from picksort.core.sizes import to_pixels

index, length = st.none() | st.integers(0, 99), st.none() | st.floats(0, 1e4)
refs = st.builds(Ref, st.sampled_from(["001", "NA", "/a/b.tif"]), index, index, index, length, length, length)


@given(st.lists(refs, max_size=5))
def test_references_survive_a_table(references):
    assert table_to_refs(refs_to_table(references)) == references


def test_rows_are_grouped_by_plane():
    table = pd.DataFrame({"image": ["a", "a", "a", "b"], "t": [0, 1, 0, None], "x": [1.0, 2, 3, 4]})
    groups = {ref: rows["x"].tolist() for ref, rows in by_plane(table).items()}
    assert groups == {Ref("a", t=0): [1, 3], Ref("a", t=1): [2], Ref("b"): [4]}


@pytest.mark.parametrize(("size", "pixels"), [(56, 56), ("56.5px", 56.5), ("180A", 90), (" 180 Å", 90)])
def test_sizes(size, pixels):
    assert to_pixels(size, 2.0) == pixels


@pytest.mark.parametrize("size", ["big", "0", -3, float("nan"), "18nm", "180A"])
def test_bad_sizes_and_angstroms_without_a_pixel_size_are_refused(size):
    with pytest.raises(PicksortError, match="diameter"):
        to_pixels(size)
