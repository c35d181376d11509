import pytest

from picksort.core.errors import PicksortError
from picksort.io.resolver import Resolver, mismatch_notes, resolve_names


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return [str(root / name) for name in names]


def test_names_lead_to_files_beside_the_table_or_match_known_images(tmp_path):
    touch(tmp_path, "tables/a.mrc", "raw/a.mrc", "raw/b.mrc")
    known = [str(tmp_path / "raw/a.mrc"), str(tmp_path / "raw/b.mrc")]
    names = ["a.mrc", r"..\raw\a.mrc", r"C:\Users\me\B.mrc", "c", "x" * 5000]
    resolved = resolve_names(names, tmp_path / "tables/t.csv", known)
    assert list(resolved.values()) == [str(tmp_path / "tables/a.mrc"), *known, None, None]


def test_a_link_and_its_file_are_one_image(tmp_path):
    touch(tmp_path, "raw/a.mrc")
    (tmp_path / "a.mrc").symlink_to(tmp_path / "raw/a.mrc")
    link = str(tmp_path / "a.mrc")
    assert resolve_names(["raw/a.mrc"], tmp_path / "t.csv", [link]) == {"raw/a.mrc": link}


def test_namesakes_behind_two_links_are_told_apart(tmp_path):
    touch(tmp_path, "A/1.mrc", "B/1.mrc")
    for link, folder in (("grid1", "B"), ("grid2", "A")):
        (tmp_path / link).symlink_to(tmp_path / folder)
    known = [str(tmp_path / "grid1/1.mrc"), str(tmp_path / "grid2/1.mrc")]
    assert list(resolve_names(["B/1.mrc", "A/1.mrc"], tmp_path / "t.csv", known).values()) == known


@pytest.mark.parametrize("name", ["sums/a.mrc", "sums/a_PS.mrc", "ctf/a_PS.mrc", "gone/a_noDW.mrc", "a"])
def test_another_sum_of_an_exposure_means_the_given_one(tmp_path, name):
    weighted, *_ = touch(tmp_path, "sums/a_DW.mrc", "sums/a.mrc", "sums/a_PS.mrc", "ctf/a_PS.mrc")
    assert Resolver([weighted], tmp_path / "t.star").find(name) == weighted


def test_a_namesake_in_another_folder_is_another_exposure(tmp_path):
    given, other = touch(tmp_path, "today/a_DW.mrc", "before/a_DW.mrc")
    assert Resolver([given], tmp_path / "t.csv").find("before/a_DW.mrc") == other


def test_a_file_of_picks_is_about_the_image_beside_it_unless_that_is_a_preview(tmp_path):
    given, beside, _ = touch(tmp_path, "raw/a.mrc", "one/a.mrc", "two/a.png")
    resolver = Resolver([given])
    found = [resolver.find_beside(tmp_path / folder / "a.box", "a") for folder in ("one", "two", "three")]
    assert found == [beside, given, given]


def test_a_mismatch_is_counted_both_ways():
    known = [f"/d/{name}.tif" for name in "abcde"]
    assert mismatch_notes(known * 2, known, "wells.csv") == []
    assert mismatch_notes(["/d/a.tif", "x.tif", "x.tif"], known, "wells.csv") == [
        "1 of the 2 names in wells.csv match none of the images: x.tif.",
        "4 of the 5 images are not in wells.csv: b.tif, c.tif, d.tif and 1 more.",
    ]
    assert mismatch_notes(known[:1], known, "examples.csv", covers=False) == []


def test_a_cryosparc_name_finds_the_relion_micrograph():
    resolver = Resolver(["/p/MotionCorr/job002/Movies/a.mrc", "/p/MotionCorr/job002/Movies/b.mrc"])
    assert resolver.find("J3/000000000000000000042_a.mrc") == "/p/MotionCorr/job002/Movies/a.mrc"
    assert resolver.find("J3/c.mrc") is None


@pytest.mark.parametrize(
    ("name", "image"),
    [("a.mrc", "a.mrc"), ("b", "b.mrc"), ("c.frames.v2", "c.frames.v2.mrc"), (r"D:\data\A.TIF", "a.mrc")],
)
def test_extension_case_and_folders_may_differ(name, image):
    assert Resolver(["/d/a.mrc", "/d/b.mrc", "/d/c.frames.v2.mrc"]).find(name) == f"/d/{image}"


def test_equal_file_names_go_by_folder_and_a_tie_is_refused():
    resolver = Resolver(["/d/day1/001.mrc", "/d/day2/001.mrc"])
    assert resolver.find("day2/001.mrc") == "/d/day2/001.mrc"
    with pytest.raises(PicksortError, match="could mean"):
        resolver.find("001.mrc")


def test_the_exact_spelling_wins_among_extensions():
    assert Resolver(["/d/a.mrc", "/d/a.tif"]).find("a.tif") == "/d/a.tif"
