import shutil

import mrcfile
import numpy as np
import pandas as pd
import pytest

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.notes import SkippedWarning
from picksort.core.reference import Ref
from picksort.io.images import read_image, write_mrc
from picksort.io.particles import read_particles
from picksort.particles.ctf import ctf
from picksort.particles.ctf_lookup import CtfLookup

OPTICS = ("--voltage", 300, "--cs", 2.7)


def mean_defocus(table):
    return table[["defocus_u", "defocus_v"]].mean(axis=1).to_numpy()


def test_real_spectra(shared):
    truth = pd.read_csv(shared("data/spectra/truth.csv"))
    table = ctf(shared("data/spectra"), pixel_size=1.39955, voltage_kv=200, cs_mm=1.4, spectra=True).table
    assert (table["status"] == "ok").all() and table["pixel_size"].isna().all()
    np.testing.assert_allclose(mean_defocus(table), mean_defocus(truth), atol=200)
    np.testing.assert_allclose(table["defocus_angle"], truth["defocus_angle"], atol=15)


def test_a_star_file_round_trips_and_gives_the_optics(project, cli, tmp_path):
    assert (
        cli(
            "ctf",
            project.folder / "mics",
            *OPTICS,
            "--out",
            tmp_path / "a.star",
            "--pictures",
            tmp_path / "all",
        ).status
        == 0
    )
    assert len(list((tmp_path / "all").glob("*.png"))) == 3 and (tmp_path / "a.png").is_file()
    again = pd.DataFrame(cli("ctf", tmp_path / "a.star", "--out", tmp_path / "b.csv", "--json").json["fits"])
    np.testing.assert_allclose(mean_defocus(again), mean_defocus(project.ctfs), atol=150)
    lookup = CtfLookup(tmp_path / "a.star", again["image"])
    np.testing.assert_allclose(mean_defocus(lookup.table), mean_defocus(again))


def test_a_failed_fit_is_flagged_and_not_extracted(project, cli, tmp_path):
    shutil.copytree(project.folder, tmp_path, dirs_exist_ok=True)
    write_mrc(np.random.default_rng(0).normal(size=(500, 721)), tmp_path / "mics/001.mrc", 3.5)
    write_mrc(np.ones((500, 721)), tmp_path / "mics/002.mrc", 3.5)
    fitted = cli("ctf", tmp_path / "mics", *OPTICS, "--out", tmp_path / "fits.csv")
    assert (
        fitted.status == 3
        and "001.mrc failed: no Thon rings" in fitted.err
        and "002.mrc: it is blank" in fitted.err
    )
    cut = cli(
        "extract",
        tmp_path / "picks.csv",
        "--box",
        48,
        "--ctf",
        tmp_path / "fits.csv",
        "--out",
        tmp_path / "cut",
    )
    assert cut.status == 3 and "no Thon rings" in cut.err and "002.mrc" in cut.err
    assert set(read_particles(tmp_path / "cut").rows["rlnMicrographName"]) == {"../mics/000.mrc"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"voltage_kv": None}, "Give `voltage_kv`"),
        ({"voltage_kv": 300_000}, "it is in kV"),
        ({"amplitude_contrast": 10}, "from 0 to 1"),
        ({"pixel_size": None}, "Give `pixel_size`"),
        ({"out": "ctf.xlsx"}, ".csv or .star"),
    ],
)
def test_optics_are_never_guessed(options, message):
    with pytest.raises(PicksortError, match=message):
        ctf(
            np.random.default_rng(0).normal(size=(200, 200)),
            **{"pixel_size": 2, "voltage_kv": 300, "cs_mm": 2.7} | options,
        )


def test_a_header_of_one_angstrom_is_not_believed(project, cli, tmp_path):
    mrcfile.write(tmp_path / "a.mrc", mrcfile.read(project.ctfs["image"][0]), voxel_size=1.0)
    done = cli("ctf", tmp_path / "a.mrc", *OPTICS, "--out", tmp_path / "a.csv")
    assert done.status == 1 and "Give --pixel-size" in done.err and not (tmp_path / "a.csv").exists()


def test_a_bad_file_gives_a_warning_and_a_note(project, tmp_path):
    (tmp_path / "bad.mrc").write_bytes(b"nonsense")
    with pytest.warns(SkippedWarning, match="Skipped bad"):
        result = ctf([project.ctfs["image"][0], tmp_path / "bad.mrc"], voltage_kv=300, cs_mm=2.7)
    assert len(result.table) == len(result.notes) == 1 and result.notes[0].startswith("Skipped bad.mrc")


def test_flipping_twice_restores_an_image(project):
    names = project.ctfs["image"]
    lookup, image = CtfLookup(project.ctfs.head(2), names), read_image(names[0])
    once = lookup.flipped(Ref(names[0]), image)
    assert abs(once.pixels - image.pixels).mean() > 0.5
    np.testing.assert_allclose(lookup.flipped(Ref(names[0]), once).pixels, image.pixels, atol=1e-3)
    with pytest.raises(BadImageError, match="no CTF"):
        lookup.ctf(names[2])
    with pytest.raises(PicksortError, match="names none of the images"):
        CtfLookup(project.ctfs, ["other.mrc"])
