import shutil
from dataclasses import replace

import mrcfile
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from picksort.core.errors import CancelledError, PicksortError
from picksort.io.images import write_mrc
from picksort.io.outputs import Outputs
from picksort.io.particles import read_particles, write_particles
from picksort.io.volumes import read_angles
from picksort.particles.particles import open_particles
from picksort.simulate.volumes import posed_particles
from picksort.volumes.methods.poses import from_euler
from picksort.volumes.reconstruct import reconstruct
from picksort.volumes.refine import NO_HAND, NO_MAP, refine


def changed(barrel, path, change, name="posed.star"):
    source = read_particles(barrel.folder / name)
    write_particles(source.with_rows(change(source.rows)), path)
    return path


def no_work(stage, done, total):
    raise AssertionError(f"Work began: {stage}")


def test_a_reference_of_another_size_leads_to_the_true_poses(barrel, refined):
    written = read_particles(barrel.folder / "refined")
    errors = refined.symmetry.angles_between(from_euler(read_angles(written)), barrel.truth.matrices)
    assert (errors < 10).mean() > 0.93
    assert np.median(np.abs(written.origins_yx() / 6 + barrel.truth.offsets_yx)) < 0.2
    assert written.rows["rlnImageName"].equals(read_particles(barrel.folder).rows["rlnImageName"])
    assert refined.informative and refined.resolution < 16 and NO_HAND not in refined.notes


def test_every_file_is_written_and_our_star_file_gives_our_map_from_anywhere(
    barrel, refined, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    folder = barrel.folder / "refined"
    again = reconstruct(folder / "particles.star", symmetry="D3")
    assert np.allclose(reconstruct(refined, symmetry="D3").map, again.map, atol=1e-4 * again.map.max())
    for name, volume in zip(("map.mrc", "half1.mrc", "half2.mrc"), (again.map, *again.halves), strict=True):
        with mrcfile.open(folder / name) as file:
            assert np.allclose(file.data, volume, atol=2e-3 * volume.max()) and file.voxel_size.x == 6
    assert pd.read_csv(folder / "fsc.csv")["resolution"].iloc[[0, -1]].tolist() == [192, 12]
    for name in ("map.png", "fsc.png", "views.png"):
        with Image.open(folder / name) as picture:
            assert np.asarray(picture.convert("L")).std() > 10


def test_pure_noise_is_reported_as_no_better_than_the_starting_filter(barrel, tmp_path):
    write_mrc(np.random.default_rng(0).standard_normal((100, 32, 32)), tmp_path / "0.mrcs", 6.0)
    shutil.copyfile(barrel.folder / "particles.star", tmp_path / "particles.star")
    result = refine(tmp_path, start_resolution=35, **barrel.options)
    assert result.resolution >= 35 and not result.informative
    assert "no better than the starting filter of 35 Å" in result.notes[0]


def test_with_no_reference_noise_round_a_common_ring_gives_no_map(tmp_path, monkeypatch):
    monkeypatch.setattr("picksort.volumes.methods.starting._BATCH", 20)
    particles = posed_particles("O", 80)
    ring = np.abs(np.hypot(*np.mgrid[-12:12, -12:12]) - 6) < 1.5
    images = np.random.default_rng(0).standard_normal((80, 24, 24), np.float32) + ring
    result = refine(replace(particles, arrays={"simulated.mrcs": images}), tmp_path, symmetry="O")
    claims = [
        value for name, value in result.figures().items() if "resolution" in name and "start" not in name
    ]
    assert claims == [None] * 5 and not result.informative
    assert result.notes[0] == NO_MAP


def test_shifts_in_the_input_are_kept_and_improved(barrel, tmp_path):
    refine(barrel.folder / "posed.star", tmp_path, **barrel.options)
    written = read_particles(tmp_path)
    assert np.median(np.abs(written.origins_yx() / 6 + barrel.truth.offsets_yx)) < 0.2
    assert written.rows["rlnRandomSubset"].tolist() == ["1", "2"] * 50


def test_a_stopped_run_writes_nothing_and_resumes_to_the_same_map(barrel, refined, tmp_path):
    def stop(stage, done, total):
        if stage.startswith("Iteration 3"):
            raise CancelledError

    with pytest.raises(CancelledError):
        refine(barrel.folder, tmp_path / "out", progress=stop, **barrel.options)
    assert not (tmp_path / "out").exists()
    resumed = refine(barrel.folder, **barrel.options)
    assert (resumed.resumed, refined.resumed) == (2, 0)
    assert np.array_equal(resumed.map, refined.map)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"symmetry": "Q4"}, "no symmetry 'Q4'"),
        ({"symmetry": "D2"}, "does not have D2 symmetry"),
        ({"diameter": 156}, "written as 180A"),
        ({"start_resolution": 3}, "must be from 12.0 to"),
        ({"reference": "absent.mrc"}, "no map file"),
    ],
)
def test_bad_settings_are_refused_before_any_work(barrel, options, message):
    with pytest.raises(PicksortError, match=message):
        refine(barrel.folder, progress=no_work, **barrel.options | options)


@pytest.mark.parametrize(
    ("voxels", "pixel_size", "message"),
    [
        (np.ones((32, 32, 32)), 6, "blank"),
        (np.ones((1, 32, 32)), 6, "not a 3D map"),
        (np.eye(20) * np.ones((20, 1, 1)), None, "no pixel size to rescale"),
        (np.eye(32) * np.ones((32, 1, 1)), 1, "32 Å wide"),
    ],
)
def test_an_unusable_reference_is_refused(barrel, tmp_path, voxels, pixel_size, message):
    write_mrc(voxels, tmp_path / "bad.mrc", pixel_size)
    with pytest.raises(PicksortError, match=message):
        refine(barrel.folder, reference=tmp_path / "bad.mrc", progress=no_work)


@pytest.mark.parametrize("job", [refine, reconstruct])
def test_a_box_too_large_for_memory_is_refused_with_one_that_fits(barrel, job, monkeypatch):
    monkeypatch.setattr("picksort.volumes.reconstruct.free_memory", lambda: 5_000_000)
    with pytest.raises(PicksortError, match=r"box of 32 px needs .* `rescale=2\d` or less"):
        job(barrel.folder / "posed.star", progress=no_work)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="rlnAngleTilt"), "no 3D poses: it lacks rlnAngleTilt"),
        (lambda rows: rows.assign(rlnAngleRot=0, rlnAngleTilt=0), "every rot and tilt is 0"),
        (lambda rows: rows.assign(rlnRandomSubset=np.arange(100) % 3), "not 1 or 2"),
        (lambda rows: rows[:1], "too few particles"),
    ],
)
def test_missing_poses_and_halves_are_explained(barrel, tmp_path, change, message):
    with pytest.raises(PicksortError, match=message):
        reconstruct(changed(barrel, tmp_path / "bad.star", change), progress=no_work)


def test_particles_in_memory_refine_as_they_do_from_disk_and_keep_their_columns(tmp_path):
    particles = posed_particles("O", 40)
    particles = particles.with_rows(particles.rows.assign(rlnGroupName="a", labNote="007", rlnBeamTiltX=0.2))
    options = {"reference": reconstruct(particles, symmetry="O").map, "symmetry": "O"}
    with Outputs(False) as outputs:
        particles.write(tmp_path / "in.star", outputs)
    held, read = refine(particles, tmp_path / "out", **options), refine(tmp_path / "in.star", **options)
    assert np.corrcoef(held.map.ravel(), read.map.ravel())[0, 1] > 0.999
    assert held.notes == read.notes and any("beam tilt" in note for note in held.notes)
    written = open_particles(tmp_path / "out")
    assert set(written.rows["labNote"]) == {"007"} and np.array_equal(written.images(), particles.images())


@pytest.mark.parametrize("name", ["premultiplied", "pixel_origins"])
def test_other_ways_of_storing_particles_refine_to_the_true_map(shared, name):
    folder = shared("faults/neighbours/maps")
    particles = open_particles(folder / f"{name}.star").subset(np.arange(120))
    result = refine(particles, reference=folder / "truth.mrc")
    assert np.corrcoef(result.map.ravel(), mrcfile.read(folder / "truth.mrc").ravel())[0, 1] > 0.95
    assert np.corrcoef(result.map.ravel(), reconstruct(result).map.ravel())[0, 1] > 0.9999
    assert "rlnOriginX" not in result.particles


def test_inputs_and_edited_outputs_are_never_replaced(barrel, refined, tmp_path):
    with pytest.raises(PicksortError, match="replace its own input"):
        refine(barrel.folder, barrel.folder, progress=no_work)
    shutil.copyfile(barrel.folder / "reference.mrc", tmp_path / "map.mrc")
    with pytest.raises(PicksortError, match="`overwrite=True`"):
        refine(barrel.folder, tmp_path, progress=no_work)
