import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import starfile
import tifffile

from picksort.io.images import write_mrc


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "raw").mkdir()
    write_mrc(np.zeros((64, 96)), tmp_path / "raw/a.mrc", 2.0)
    tifffile.imwrite(tmp_path / "raw/b.tif", np.zeros((64, 96), "u1"))
    (tmp_path / "in.csv").write_text(
        "image,x,y,score,label\nraw/a.mrc,70,20,0.9,\nraw/b.tif,70,20,0.4,\nraw/a.mrc,5,5,1,junk\n"
    )
    return tmp_path


def test_several_images_get_a_folder_which_reads_back(cli, folder):
    assert (
        "Give --box" in cli("convert", "in.csv", "boxes", "--format", "box").err
        and not (folder / "boxes").exists()
    )
    done = cli("convert", "in.csv", "boxes", "--format", "eman", "--box", "20A")
    assert done.status == 0 and "Left out 1 marked as junk" in done.err
    assert [(folder / f"boxes/{name}.box").read_text() for name in "ab"] == [
        "65\t15\t10\t10\n",
        "65\t38\t10\t10\n",
    ]
    done = cli("convert", "boxes", "back.csv", "--images", "raw/a.mrc", "raw/b.tif", "--json")
    assert done.json["picks"] == 2 and done.json["unmatched_images"] == 0
    assert (folder / "back.csv").read_text() == "image,x,y,box\nraw/a.mrc,70,20,10\nraw/b.tif,70,20,10\n"


def test_threshold_scale_and_flip(cli, folder):
    done = cli(
        "convert", "in.csv", "out.csv", "--threshold", 0.5, "--scale", 2, "--flip-y", "--images", "raw"
    )
    assert pd.read_csv("out.csv")[["x", "y"]].to_numpy().tolist() == [[140, 23], [10, 53]]
    assert "1 lie outside their image" in done.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["in.csv", "out.txt"], "give --format"),
        (["in.csv", "out", "--format", "coco"], "not one of"),
        (["in.csv", "in.csv", "--overwrite"], "is the input too"),
        (["absent.csv", "out.csv"], "no file"),
        (["in.csv", "out.csv", "--images", "other.tif"], "None of the picks"),
        (["in.csv", "out.csv", "--scale", "0"], "above zero"),
    ],
)
def test_bad_requests_write_nothing(cli, folder, arguments, message):
    (folder / "other.tif").touch()
    before = sorted(folder.iterdir())
    done = cli("convert", *arguments)
    assert done.status == 1 and message in done.err and sorted(folder.iterdir()) == before


@pytest.mark.parametrize("name", ["relion5", "sample_particles_relion30", "sample_particles_relion31"])
def test_particles_keep_every_block_and_column(cli, shared, tmp_path, name):
    source = shared(f"formats/relion/{name}.star")
    assert cli("convert", source, tmp_path / "out.star").status == 0
    before, after = (starfile.read(path, always_dict=True) for path in (source, tmp_path / "out.star"))
    assert list(before) == list(after) and all(before[block].equals(after[block]) for block in before)
    assert ("version" in (tmp_path / "out.star").read_text()) == ("optics" in before)


@pytest.mark.parametrize("kind", ["autopick", "manualpick"])
def test_coordinate_files_keep_their_columns(cli, shared, tmp_path, kind):
    source = shared(f"formats/relion5/20170629_00021_frameImage_{kind}.star")
    assert cli("convert", source, tmp_path / "out.star").status == 0
    before, after = (
        starfile.read(source),
        starfile.read(tmp_path / "out/20170629_00021_frameImage_autopick.star"),
    )
    pd.testing.assert_frame_equal(after[list(before)], before)


def test_cryosparcs_particles_become_a_star_file(cli, shared, tmp_path):
    done = cli(
        "convert", shared("formats/cryosparc/cryosparc_J2_particles_exported.cs"), tmp_path / "out.star"
    )
    assert "22 particles" in done.out and len(starfile.read(tmp_path / "out.star")["particles"]) == 22


def test_weak_picks_of_a_cbox_go_only_where_their_scores_do(cli, shared, tmp_path):
    source = shared("formats/cryolo/TcdA1-0018_frames_sum.cbox")
    scores = starfile.read(source)["cryolo"]["Confidence"]
    assert cli("convert", source, tmp_path / "a.csv", "--json").json["picks"] == len(scores)
    assert cli("convert", source, tmp_path / "a.box", "--json").json["picks"] == (scores >= 0.3).sum()


def test_info_and_the_reading_flags(cli, folder):
    tifffile.imwrite(folder / "raw/c_1.tif", np.zeros((3, 8, 9), "u1"), imagej=True, metadata={"axes": "ZYX"})
    (folder / "raw/d.mrc").touch()
    done = cli("info", "raw")
    assert done.status == 3 and "Skipped" in done.err
    assert done.out.splitlines()[::2] == [
        "a.mrc: YX, 96 x 64 px, 2 Å a pixel",
        "c_1.tif: ZYX, 9 x 8 px, 3 planes, pixel size unknown",
    ]
    for name in "efgh":
        (folder / f"raw/{name}.mrc").hardlink_to(folder / "raw/a.mrc")
    assert cli("info", "raw").out.startswith("a.mrc, e.mrc, f.mrc and 2 more: YX, 96 x 64 px, 2 Å a pixel\n")
    done = cli("info", "raw/c_1.tif", "--axes", "CYX", "--pattern", "{well}_*", "--json")
    assert done.json["images"][0]["channels"] == 3 and done.json["images"][0]["well"] == "c"
    done = cli("convert", "in.csv", "out.csv", "--images", "raw", "--z", "max")
    assert "Read c_1.tif as ZYX (3 planes, 9 x 8 px), taking the max over z.\n" in done.err
    assert "--z is" in cli("info", "raw", "--z", "top").err


def test_convert_loads_no_heavy_library(folder):
    script = (
        "import sys\nfrom picksort.io.convert import convert\nconvert('in.csv', 'out.star')\n"
        "assert not {'torch', 'scipy', 'matplotlib', 'openpyxl'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_markers_of_a_whole_movie_are_not_put_on_its_first_frame(cli, shared, tmp_path):
    folder = shared("formats/cellcounter_xml")
    markers = next(folder.glob("*.xml"))
    done = cli("convert", markers, tmp_path / "a.csv", "--images", folder)
    planes = pd.read_csv(tmp_path / "a.csv")["z"]
    assert len(planes) == 617 and f"{(planes > 0).sum()} lie on a plane" in done.err
    assert "differ in z" in cli("convert", markers, tmp_path / "a.spi", "--images", folder).err


@pytest.mark.parametrize(
    ("name", "content"),
    [("b.box", "8 3 4 4\n"), ("b.star", "data_\nloop_\n_rlnCoordinateX\n_rlnCoordinateY\n10 5\n")],
)
def test_binned_picks_are_scaled_before_a_tiffs_rows_are_mirrored(cli, folder, name, content):
    (folder / name).write_text(content)
    assert cli("convert", name, "out.csv", "--scale", 4, "--images", "raw/b.tif").status == 0
    assert pd.read_csv(folder / "out.csv")[["x", "y"]].to_numpy().tolist() == [[40, 63 - 20]]
