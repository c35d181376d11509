from pathlib import Path

import pytest

from picksort.core.errors import PicksortError
from picksort.io.inputs import find_images, resolve_names


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def found(root, *inputs):
    return [Path(name).relative_to(root).as_posix() for name in find_images(root / item for item in inputs)]


def test_files_folders_and_globs_give_each_image_once_in_natural_order(tmp_path):
    touch(tmp_path, "a10.mrc", "a2.MRC", "._a2.mrc", "notes.txt", "results/b.tif")
    assert found(tmp_path, ".", "a2.MRC") == ["a2.MRC", "a10.mrc"]
    assert found(tmp_path, "**/*.tif") == ["results/b.tif"]


def test_a_folder_of_folders_is_searched(tmp_path):
    touch(tmp_path, "day1/001.mrc", "day2/001.mrc")
    assert found(tmp_path, ".") == ["day1/001.mrc", "day2/001.mrc"]


@pytest.mark.parametrize(("item", "message"), [("absent", "no file or folder"), ("*.mrc", "no images")])
def test_nothing_found_is_an_error(tmp_path, item, message):
    with pytest.raises(PicksortError, match=message):
        find_images([tmp_path / item])


def test_a_relion_list_gives_images_from_its_project_with_their_pixel_size(shared, tmp_path):
    first = "MotionCorr/job002/Movies/20170629_00021_frameImage.mrc"
    touch(tmp_path, first)
    listing = tmp_path / "MotionCorr/job002/corrected_micrographs.star"
    listing.write_bytes(shared("formats/relion5/corrected_micrographs.star").read_bytes())
    images = find_images([listing])
    assert len(images) == 24
    assert images[str(tmp_path / first)] == 0.885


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
