from pathlib import Path

import pytest

from picksort.core.errors import PicksortError
from picksort.io.inputs import find_images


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
