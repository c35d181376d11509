"""Particles in memory and on disk are one thing, and a file that names stacks never comes to read others."""

import shutil

import mrcfile
import numpy as np
import pandas as pd
import pytest
import tifffile

from picksort.core.errors import PicksortError
from picksort.io.picks import read_picks
from picksort.particles.classes import classes
from picksort.particles.extract import extract
from picksort.particles.keep import keep
from picksort.particles.particles import open_particles
from picksort.particles.sizes import box_for, class_count


def test_memory_and_disk_give_the_same_classes_and_choice(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"diameter": "126A", "ctf": project.ctfs, "rescale": 32}
    held = classes(extract(project.picks, **options))
    chosen = keep(held, examples=True)
    assert not list(tmp_path.iterdir())

    extract(project.picks, out="cut", **options)
    stored = classes("cut", out="classes")
    kept = keep("classes", out="kept.star", examples=True)
    pd.testing.assert_frame_equal(held.table, stored.table)
    assert len(held.table) == class_count(len(project.picks)) and held.diameter_px == 24.5
    np.testing.assert_array_equal(chosen.kept, kept.kept)
    pd.testing.assert_frame_equal(chosen.examples, kept.examples, atol=0.011)

    keep(held, out="from memory/kept.star")
    for path in ("kept.star", "from memory/kept.star"):
        np.testing.assert_array_equal(open_particles(path).images(), chosen.particles.images())


def test_rows_know_their_picks(project):
    picks = project.picks.sample(20, random_state=0).reset_index(drop=True)
    picks.loc[3, "x"] = -50
    particles = extract(picks, 48).particles
    assert sorted(particles.rows.index) == [*range(3), *range(4, 20)]
    pd.testing.assert_frame_equal(particles.picks(), picks.loc[particles.rows.index].reset_index(drop=True))


@pytest.mark.parametrize("out", [None, "cut"])
def test_a_shift_moves_a_pick_on_a_tiff_along_its_stored_rows(tmp_path, out):
    pixels = np.random.default_rng(0).normal(size=(61, 90)).astype("f4")
    pixels[23, 44] = 7
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    picks = pd.DataFrame({"image": [str(tmp_path / "a.tif")], "x": 40.7, "y": 30.4})
    cut = extract(picks, 32, out and tmp_path / out, pixel_size=2, contrast="bright")
    particles = open_particles(cut.path or cut)
    y, x = 2.0 * (16 - np.array(np.unravel_index(particles.images().argmax(), (32, 32))))
    shifted = particles.with_rows(particles.rows.assign(rlnOriginXAngst=x, rlnOriginYAngst=y))
    assert shifted.picks(True)[["x", "y"]].to_numpy().tolist() == [[44, 23]]


def test_the_planes_of_one_file_can_be_held_in_memory(project, tmp_path):
    frames = np.stack([mrcfile.read(name) for name in project.ctfs["image"][:2]])
    tifffile.imwrite(tmp_path / "film.tif", frames, imagej=True, metadata={"axes": "TYX"})
    picks = pd.DataFrame({"image": str(tmp_path / "film.tif"), "t": [1, 0], "x": 100.0, "y": 200.0})
    particles = extract(picks, 48, pixel_size=3.5).particles
    assert particles.picks()["t"].tolist() == [1, 0] and not np.array_equal(*particles.images())


def test_a_second_extraction_leaves_earlier_results_their_particles(project, tmp_path):
    out, picks = tmp_path / "cut", project.picks.groupby("image").head(15)
    classes(extract(picks, 48, out, rescale=24), 1, tmp_path / "classes")
    before = keep(tmp_path / "classes", [1], tmp_path / "kept.star").particles.images()
    shutil.copy(tmp_path / "kept.star", tmp_path / "copy.star")
    for shift in (5, 9):
        extract(picks.assign(x=picks["x"] + shift), 48, out, rescale=24)
    for name in ("kept.star", "classes"):
        np.testing.assert_array_equal(open_particles(tmp_path / name).images(), before)
    assert len(list(out.rglob("*.mrcs"))) == 6

    shutil.rmtree(tmp_path / "classes")
    (tmp_path / "kept.star").unlink()
    extract(picks.assign(x=picks["x"] + 9), 48, out, rescale=24)
    assert len(list(out.rglob("*.mrcs"))) == 3
    with pytest.raises(PicksortError, match="extract those particles again"):
        open_particles(tmp_path / "copy.star").images()
    extract(picks, 48, out, rescale=24)
    np.testing.assert_array_equal(open_particles(tmp_path / "copy.star").images(), before)


def test_kept_particles_still_lead_to_their_micrographs(project, classified, tmp_path):
    keep(classified, range(1, 5), tmp_path / "far/away/kept.star")
    for picks in (
        open_particles(tmp_path / "far/away/kept.star").picks(),
        read_picks(tmp_path / "far/away/kept.star"),
    ):
        pd.testing.assert_frame_equal(picks[["image", "x", "y"]], project.picks, check_dtype=False)


def test_the_rules_for_sizes():
    assert [box_for(diameter) for diameter in (5, 36, 41.5)] == [16, 54, 62]
    assert [class_count(count) for count in (2, 100, 1000, 10**6)] == [2, 4, 20, 50]
