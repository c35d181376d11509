import pandas as pd
import pytest
import starfile
from hypothesis import given
from hypothesis import strategies as st

from picksort.core.errors import PicksortError
from picksort.io.star import read_star, star_numbers, write_star

LOOP = "data_\nloop_\n_rlnA #1\n_rlnB #2\n"
WORDS = st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Zl", "Zp"], exclude_characters='"'))


def read(tmp_path, text):
    (tmp_path / "a.star").write_bytes(text.encode())
    return read_star(tmp_path / "a.star")


@pytest.mark.parametrize(
    "name", ["postprocess", "relion5", "sample_particles_relion30", "sample_particles_relion31"]
)
def test_relions_files_read_as_starfile_reads_them_and_survive_a_round_trip(shared, tmp_path, name):
    path = shared(f"formats/relion/{name}.star")
    ours, theirs = read_star(path), starfile.read(path, always_dict=True)
    assert list(ours) == list(theirs)
    for block, table in ours.items():
        expected = pd.DataFrame([theirs[block]]) if isinstance(theirs[block], dict) else theirs[block]
        assert list(table) == list(expected)
        for label, column in expected.items():
            if column.dtype.kind in "if":
                assert star_numbers(table, [label], path)[label].tolist() == pytest.approx(column.tolist())
            else:
                assert table[label].tolist() == column.tolist()
    write_star(ours, tmp_path / "again.star")
    for block, table in read_star(tmp_path / "again.star").items():
        assert table.to_numpy().tolist() == ours[block].to_numpy().tolist()


@given(rows=st.lists(st.tuples(WORDS, WORDS), max_size=5))
def test_any_text_reads_back(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("star") / "a.star"
    write_star({"things": pd.DataFrame(rows, columns=["a", "b"], dtype=str)}, path)
    assert list(read_star(path)["things"].itertuples(index=False, name=None)) == rows


def test_names_that_look_like_numbers_stay_text(tmp_path):
    table = read(tmp_path, LOOP + "00255 1e3\nNA None\n")[""]
    assert table.to_numpy().tolist() == [["00255", "1e3"], ["NA", "None"]]


def test_comments_quotes_tabs_and_windows_line_ends(tmp_path):
    text = LOOP + "# a note\n'a b'\t \"c #d\"  \n\n  it's 2 # why\n"
    table = read(tmp_path, text.replace("\n", "\r\n"))[""]
    assert table.to_numpy().tolist() == [["a b", "c #d"], ["it's", "2"]]


def test_a_loop_with_no_rows_is_empty(tmp_path):
    table = read(tmp_path, LOOP)[""]
    assert table.empty and list(table) == ["rlnA", "rlnB"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,x,y\n", "not a STAR file"),
        ("", "not a STAR file"),
        (LOOP + "1 2\n3\n", "cut short"),
        (LOOP + "1 2\n3 4 5\n", "cut short"),
        (LOOP + "1 2 3\n", "cut short"),
        (LOOP + '1 ""\n3\n', "cut short"),
        (LOOP + "_rlnA #3\n1 2 3\n", "twice"),
    ],
)
def test_damage_is_refused(tmp_path, text, message):
    with pytest.raises(PicksortError, match=message):
        read(tmp_path, text)


def test_text_that_star_cannot_hold_is_refused(tmp_path):
    with pytest.raises(PicksortError, match="cannot hold"):
        write_star({"": pd.DataFrame({"a": ["two\nlines"]})}, tmp_path / "a.star")
