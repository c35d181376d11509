import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from picksort.core.errors import PicksortError
from picksort.io.ctf_tables import read_ctf_table, write_ctf_table

HEADER = "image,defocus_u,defocus_v,defocus_angle"


def test_ctffind(shared):
    for source in ("formats/ctffind", "formats/ctffind/diagnostic_output.txt"):
        row = read_ctf_table(shared(source), ["/data/test_img.mrc"]).iloc[0]
        assert (row["image"], row["status"]) == ("/data/test_img.mrc", "ok")
        numbers = row[
            ["defocus_u", "phase_shift", "voltage_kv", "cs_mm", "amplitude_contrast", "fit_resolution"]
        ]
        assert numbers.tolist() == pytest.approx([9982.503, 2.02002, 200, 2.26, 0.07, 1.980663], rel=1e-4)


def test_relion(shared):
    row = read_ctf_table(
        shared("formats/relion5/micrographs_ctf.star"), ["/a/20170629_00021_frameImage.mrc"]
    ).iloc[0]
    assert row["image"] == "/a/20170629_00021_frameImage.mrc"
    assert row[["defocus_angle", "voltage_kv", "pixel_size", "score"]].tolist() == [
        -14.84966,
        200,
        0.885,
        0.017465,
    ]


@given(st.sampled_from(["csv", "star"]), st.sampled_from(["a b.mrc", "001.tif"]), st.integers(-180, 180))
def test_round_trip(tmp_path_factory, suffix, name, angle):
    folder = tmp_path_factory.mktemp("ctf").resolve()
    (folder / name).touch()
    fields = {
        "defocus_u": 12000.5,
        "defocus_v": 11000,
        "defocus_angle": angle,
        "voltage_kv": 200,
        "pixel_size": 0.885,
    }
    table = read_ctf_table(pd.DataFrame([{"image": str(folder / name), **fields}]))
    write_ctf_table(table, folder / f"ctf.{suffix}")
    pd.testing.assert_frame_equal(read_ctf_table(folder / f"ctf.{suffix}"), table)


def test_a_spectrum_stands_for_its_micrograph_but_not_its_pixel_size(tmp_path):
    (tmp_path / "ctf.csv").write_text(f"{HEADER},pixel_size\na.frames_PS.mrc,1,2,3,1.4\n")
    row = read_ctf_table(tmp_path / "ctf.csv", ["/mics/a.frames.mrc"]).iloc[0]
    assert row["image"] == "/mics/a.frames.mrc" and pd.isna(row["pixel_size"])


def test_a_star_file_leaves_out_failed_fits(tmp_path):
    (tmp_path / "ctf.csv").write_text(f"{HEADER},status\na,1,2,3,OK\nb,1,2,3,failed\nc,1,2,3,\n")
    write_ctf_table(read_ctf_table(tmp_path / "ctf.csv"), tmp_path / "ctf.star")
    assert read_ctf_table(tmp_path / "ctf.star")["image"].tolist() == ["a", "c"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", f"{HEADER}\na,1,2,3\na,4,5,6\n", "two CTFs"),
        ("a.csv", "image,defocus_u\na,1\n", "defocus_v"),
        ("a.star", "data_\nloop_\n_rlnMicrographName\na\n", "no column rlnDefocusU"),
        ("a.txt", "# Output from CTFFind version 4\n", "cut short"),
    ],
)
def test_faults(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(PicksortError, match=message):
        read_ctf_table(tmp_path / name)
