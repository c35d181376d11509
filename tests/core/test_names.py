import pytest

from picksort.core.errors import PicksortError
from picksort.core.names import NameIndex, some_of, strip_suffix


def test_a_cryosparc_name_finds_the_relion_micrograph():
    index = NameIndex(["/p/MotionCorr/job002/Movies/a.mrc", "/p/MotionCorr/job002/Movies/b.mrc"])
    assert index.find("J3/000000000000000000042_a.mrc") == "/p/MotionCorr/job002/Movies/a.mrc"
    assert index.find("J3/c.mrc") is None


@pytest.mark.parametrize(
    ("name", "image"),
    [("a.mrc", "a.mrc"), ("b", "b.mrc"), ("c.frames.v2", "c.frames.v2.mrc"), (r"D:\data\A.TIF", "a.mrc")],
)
def test_extension_case_and_folders_may_differ(name, image):
    assert NameIndex(["/d/a.mrc", "/d/b.mrc", "/d/c.frames.v2.mrc"]).find(name) == f"/d/{image}"


def test_equal_file_names_go_by_folder_and_a_tie_is_refused():
    index = NameIndex(["/d/day1/001.mrc", "/d/day2/001.mrc"])
    assert index.find("day2/001.mrc") == "/d/day2/001.mrc"
    with pytest.raises(PicksortError, match="could mean"):
        index.find("001.mrc")


def test_the_exact_spelling_wins_among_extensions():
    assert NameIndex(["/d/a.mrc", "/d/a.tif"]).find("a.tif") == "/d/a.tif"


def test_only_an_image_extension_is_stripped():
    assert [strip_suffix(name) for name in ("a.MRC", "c.frames.v2", "1.5")] == ["a", "c.frames.v2", "1.5"]


def test_long_lists_are_cut_short():
    assert some_of("abcde") == "a, b, c and 2 more"
