import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from picksort.core.errors import PicksortError
from picksort.io.content import stamp
from picksort.io.image_set import open_images
from picksort.io.images import write_mrc
from picksort.io.inputs import list_images
from picksort.io.picks import read_picks
from picksort.io.tables import write_table


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def found(root, *inputs):
    return [
        Path(name).relative_to(root).as_posix() for name in list_images(root / item for item in inputs).images
    ]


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
        list_images([tmp_path / item])


def test_a_relion_list_gives_images_from_its_project_with_their_pixel_size(shared, tmp_path):
    first = "MotionCorr/job002/Movies/20170629_00021_frameImage.mrc"
    touch(tmp_path, first)
    listing = tmp_path / "MotionCorr/job002/corrected_micrographs.star"
    listing.write_bytes(shared("formats/relion5/corrected_micrographs.star").read_bytes())
    images = list_images([listing]).images
    assert len(images) == 24
    assert images[str(tmp_path / first)] == 0.885


def test_names_keep_the_links_by_which_they_were_given(tmp_path):
    touch(tmp_path, "data/one/a.mrc", "data/two/a.mrc", "project/Micrographs/.keep")
    (tmp_path / "project/Micrographs/grid1").symlink_to(tmp_path / "data/one")
    (tmp_path / "data/one/loop").symlink_to(tmp_path / "data/one")
    spelt = "project/Micrographs/grid1/a.mrc"
    assert found(tmp_path, "project", "data/one") == found(tmp_path, "project/*/*/*.mrc") == [spelt]
    assert found(tmp_path, "project/Micrographs/grid1/../two") == ["data/two/a.mrc"]
    (tmp_path / "project/m.star").write_text("data_\nloop_\n_rlnMicrographName\n./Micrographs/grid1/a.mrc\n")
    (name,) = open_images(tmp_path / "project/m.star").names
    assert name == str(tmp_path / spelt) and name.listed_as == "./Micrographs/grid1/a.mrc"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_latin_1_name_is_read_and_survives_a_table(tmp_path):
    folder = tmp_path / "é" / os.fsdecode(b"gr\xfcn")
    folder.mkdir(parents=True)
    write_mrc(np.ones((5, 7)), folder / os.fsdecode(b"5\xb5m.mrc"))
    images = open_images(tmp_path)
    assert images.names == [str(tmp_path / "é/grün/5µm.mrc")] and "5µm.mrc for Latin-1" in images.notes()[0]
    assert images.read(images.refs[0]).pixels.shape == (1, 5, 7) and stamp(images.names[0])
    write_table(pd.DataFrame({"image": images.names, "x": 1, "y": 2}), tmp_path / "picks.csv")
    assert open_images(read_picks(tmp_path / "picks.csv")["image"]).refs == images.refs
