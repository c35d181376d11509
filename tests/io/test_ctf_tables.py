import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from picksort.core.errors import PicksortError
from picksort.io.ctf_checks import check_optics
from picksort.io.ctf_tables import ctf_notes, read_ctf_table, write_ctf_table
from picksort.io.optics import CTF_LABELS, read_optics_table
from picksort.io.star import write_star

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
    (tmp_path / "ctf.csv").write_text(f"{HEADER},pixel_size\na.frames_PS.mrc,11000,12000,30,1.4\n")
    row = read_ctf_table(tmp_path / "ctf.csv", ["/mics/a.frames.mrc"]).iloc[0]
    assert row["image"] == "/mics/a.frames.mrc" and pd.isna(row["pixel_size"])


def test_a_star_file_leaves_out_failed_fits(tmp_path):
    (tmp_path / "ctf.csv").write_text(
        f"{HEADER},status\na,11000,12000,30,OK\nb,11000,12000,30,failed\nc,11000,12000,30,\n"
    )
    write_ctf_table(read_ctf_table(tmp_path / "ctf.csv"), tmp_path / "ctf.star")
    assert read_ctf_table(tmp_path / "ctf.star")["image"].tolist() == ["a", "c"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", f"{HEADER}\na,11000,12000,30\na,14000,15000,60\n", "two CTFs"),
        ("a.csv", "image,defocus_u\na,1\n", "defocus_v"),
        ("a.star", "data_\nloop_\n_rlnMicrographName\na\n", "no column rlnDefocusU"),
        ("a.txt", "# Output from CTFFind version 4\n", "cut short"),
    ],
)
def test_faults(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(PicksortError, match=message):
        read_ctf_table(tmp_path / name)


def fits(**changes):
    columns = {
        "defocus_u": [22700, 15300, 9100],
        "defocus_v": [21800, 15000, 8800],
        "defocus_angle": [30, -71, 2],
    }
    optics = {"voltage_kv": 300, "cs_mm": 2.7, "amplitude_contrast": 0.1}
    return pd.DataFrame({"image": list("abc")} | columns | optics | changes)


def scaled(factor):
    return {name: fits()[name] * factor for name in ("defocus_u", "defocus_v")}


def read_as(kind, table, folder):
    if kind == "frame":
        return read_ctf_table(table)
    if kind == "csv":
        table.to_csv(folder / "a.csv", index=False)
        return read_ctf_table(folder / "a.csv")
    write_star({"": table.rename(columns=CTF_LABELS | {"image": "rlnMicrographName"})}, folder / "a.star")
    if kind == "star":
        return read_ctf_table(folder / "a.star")
    return read_optics_table(folder / "a.star", "rlnMicrographName", "rlnImagePixelSize").checked_ctfs()


@pytest.mark.parametrize("kind", ["frame", "csv", "star", "particles"])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (scaled(1e-4), "in µm"),
        (scaled(0.1), "in nm"),
        (scaled(-1), "change the sign"),
        (scaled(100), "Give it in Å"),
        (scaled(0), "defocus cannot be 0"),
        ({"voltage_kv": 300_000}, "in kV"),
        ({"voltage_kv": 0}, "in kV"),
        ({"cs_mm": 2700}, "in mm"),
        ({"amplitude_contrast": 7}, "a fraction"),
        ({"defocus_angle": [0.52, -1.24, 0.03]}, "radians"),
        ({"defocus_angle": -999}, "angle of astigmatism cannot be -999"),
        ({"phase_shift": [1.2, 1.57, 2.0]}, "radians"),
        ({"phase_shift": 5157}, "phase shift cannot be"),
    ],
)
def test_a_wrong_unit_is_refused(tmp_path, kind, changes, message):
    with pytest.raises(PicksortError, match=message):
        read_as(kind, fits(**changes), tmp_path)


@pytest.mark.parametrize("kind", ["frame", "csv", "star"])
@pytest.mark.parametrize("value", [0, -999, 2.27, float("nan"), float("inf")])
def test_a_placeholder_fails_one_micrograph_and_refuses_particles(tmp_path, kind, value):
    table = fits(defocus_u=[22700, value, 9100], defocus_v=[21800, value, 8800])
    assert (read_as(kind, table, tmp_path)["status"] == "ok").tolist() == [True, False, True]
    with pytest.raises(PicksortError, match="row 2"):
        read_as("particles", table, tmp_path)


def test_unusual_but_real_values_pass():
    for changes in (scaled(0.05) | {"phase_shift": 85}, {"cs_mm": 0.001, "voltage_kv": 80}, scaled(8)):
        assert set(read_ctf_table(fits(**changes))["status"]) == {"ok"}


def test_typed_optics_replace_the_tables_and_are_checked_too():
    assert set(
        read_ctf_table(fits(voltage_kv=0), optics={"voltage_kv": 200, "cs_mm": None})["voltage_kv"]
    ) == {200}
    with pytest.raises(PicksortError, match="`amplitude_contrast` cannot be 10"):
        check_optics({"amplitude_contrast": 10})


@pytest.mark.parametrize(
    ("figures", "usable"),
    [
        ({"score": 0.02, "fit_resolution": 3.4}, True),
        ({"score": 0.2, "fit_resolution": 16}, True),
        ({"score": 0.04, "fit_resolution": 11, "pixel_size": 4}, True),
        ({"score": 0, "fit_resolution": 0}, True),
        ({"score": 0.02, "fit_resolution": 9, "status": "ok"}, True),
        ({"score": 0.02, "fit_resolution": 9}, False),
        ({"score": 0.1, "fit_resolution": 999}, False),
        ({"fit_resolution": float("inf")}, False),
        ({"score": -0.01}, False),
        ({"defocus_u": 80000}, False),
    ],
)
def test_a_fit_is_judged_by_its_own_figures(figures, usable):
    assert set(read_ctf_table(fits(**figures))["status"] == "ok") == {usable}


def test_a_real_run_that_failed_is_not_used(shared):
    table = read_ctf_table(shared("formats/relion5/micrographs_ctf.star"))
    assert ctf_notes(table, table["image"])[0].startswith("24 of 24 CTF fits failed")


def test_a_table_that_does_not_fit_the_images_is_noted():
    assert ctf_notes(read_ctf_table(fits()), ["a", "/data/d.mrc"]) == [
        "2 of the 3 names in the CTF table match none of the images: b, c.",
        "1 of the 2 images are not in the CTF table: d.mrc.",
    ]


@pytest.mark.parametrize(("suffix", "angle"), [("mrc", 30), ("tif", -30), ("dm4", -30)])
def test_ctffind_reverses_the_rows_of_tiff_and_dm(tmp_path, suffix, angle):
    (tmp_path / "a.txt").write_text(
        f"# Output from CTFFind version 4\n# Input file: a.{suffix} ; Number of micrographs: 1\n"
        "# Pixel size: 2 ; voltage: 300 ; aberration: 2.7 ; amplitude contrast: 0.1\n1 16000 14000 30 0 0.1 4.5\n"
    )
    assert read_ctf_table(tmp_path / "a.txt")["defocus_angle"].tolist() == [angle]


def test_a_table_with_semicolons_has_decimal_commas(tmp_path):
    (tmp_path / "a.csv").write_text(f"{HEADER.replace(',', ';')};pixel_size\na;11000;12000;30;1,345\n")
    assert read_ctf_table(tmp_path / "a.csv")["pixel_size"].tolist() == [1.345]
