"""``screen`` on a small simulated grid, with a saved picker. One whole run serves most of the tests."""

import html
import itertools
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import mrcfile
import numpy as np
import pandas as pd
import pytest
import starfile
import tifffile

import picksort
from picksort.core.errors import CancelledError, PicksortError
from picksort.core.notes import SkippedWarning
from picksort.io.images import write_mrc
from picksort.io.relion_job import NODES, SUCCESS
from picksort.io.star import write_star
from picksort.pipelines.screen.result import ScreenResult
from picksort.simulate.artefacts import with_random_phases

SCENE = picksort.Scene(
    size=(400, 561), shape="barrel", diameter=24, pixel_size=6, coverage=0.2, snr=0.8, defocus=30000.0
)
OPTICS = {"voltage_kv": 300, "cs_mm": 2.7}
GOOD = [f"m{seed}.mrc" for seed in range(4)]


@dataclass
class Grid:
    folder: Path
    truth: pd.DataFrame
    model: Path

    def screen(self, out, images=None, **options):
        return picksort.screen(images or self.folder, out, model=self.model, **OPTICS | options)

    def files(self, count):
        return [self.folder / name for name in GOOD[:count]]

    def f1(self, result):
        truth = self.truth[self.truth["image"].isin(result.micrographs["image"])]
        return picksort.evaluate(result.particles.picks(), truth, SCENE.diameter).figures()["f1"]


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """Four good micrographs and four bad files, taken a minute apart."""
    folder, tables = tmp_path_factory.mktemp("grid").resolve(), []
    for seed, name in enumerate(GOOD):
        made = picksort.simulate_micrograph(SCENE, seed)
        write_mrc(made.pixels, folder / name, SCENE.pixel_size)
        tables.append(pd.DataFrame(made.centres_xy, columns=["x", "y"]).assign(image=str(folder / name)))
    write_mrc(with_random_phases(made.pixels), folder / "noise<b>.mrc", SCENE.pixel_size)
    write_mrc(np.random.default_rng(0).normal(size=SCENE.size).astype("f4"), folder / "white.mrc", 6)
    write_mrc(made.pixels, folder / "coarse.mrc", 12)
    (folder / "cut.mrc").write_bytes((folder / GOOD[0]).read_bytes()[:5000])
    for minute, path in enumerate(sorted(folder.iterdir())):
        os.utime(path, (1e9 + 60 * minute,) * 2)
    model = tmp_path_factory.mktemp("model") / "blob.safetensors"
    picksort.pick(folder / GOOD[-1], made.centres_xy[:30], diameter=24, method="blob", save_model=model)
    return Grid(folder, pd.concat(tables, ignore_index=True), model)


@pytest.fixture(scope="module")
def screened(grid, tmp_path_factory) -> ScreenResult:
    with pytest.warns(SkippedWarning, match="cut.mrc"):
        return grid.screen(tmp_path_factory.mktemp("screened"), symmetry="D7")


@pytest.fixture
def no_map(monkeypatch):
    """The map takes most of a run, and ``screened`` tests it."""
    monkeypatch.setattr("picksort.pipelines.screen.collection.Collection.renew_map", lambda *_, **__: None)


def test_a_folder_gives_clean_particles_classes_a_map_and_a_reason_for_each_bad_file(grid, screened):
    table = pd.read_csv(screened.folder / "micrographs.csv")
    table.index = [Path(name).name for name in table["image"]]
    assert table.index[table["use"]].tolist() == GOOD
    assert table["reason"].dropna().str.split(" (", regex=False).str[0].to_dict() == {
        "coarse.mrc": "another pixel size",
        "cut.mrc": "skipped",
        "noise<b>.mrc": "empty",
        "white.mrc": "failed CTF fit",
    }
    assert grid.f1(screened) > 0.85 and len(screened.particles) == table["kept"].sum()
    assert len(picksort.read_picks(screened.folder / "picks.star")) == table["picks"].sum()
    assert picksort.load_picker(screened.folder / "picker.safetensors").diameter == 24
    assert len(picksort.keep(screened.folder / "classes").particles) == screened.kept
    assert screened.map["resolution"] < 30 and screened.map["one_sided"] is False
    assert mrcfile.read(screened.folder / "map/map.mrc").shape == (36, 36, 36)
    assert screened.per_hour == pytest.approx(screened.kept / 8 * 60, rel=0.05)


def test_the_report_opens_with_the_verdict_and_holds_every_note(screened):
    page = screened.report.read_text()
    assert f"{screened.kept} good particles in 4 of 8" in screened.verdict[0] and len(screened.verdict) == 3
    assert all(html.escape(sentence) in page[: page.index("<h2>")] for sentence in screened.verdict)
    assert all(html.escape(note) in page for note in screened.notes)
    assert page.count("<img") == 7 and "<b>" not in page and "refresh" not in page


def test_relion_refines_from_the_particles_as_they_stand(screened, relion, tmp_path):
    relion(
        f"relion_refine --i particles.star --o {tmp_path}/run --ref map/map.mrc --ini_high 30 --sym D7 --ctf "
        "--ctf_corrected_ref --firstiter_cc --flatten_solvent --zero_mask --iter 1 --particle_diameter 170 "
        "--healpix_order 1 --offset_range 1 --offset_step 2 --pad 1",
        screened.folder,
    )
    assert len(starfile.read(tmp_path / "run_it001_data.star")["particles"]) == screened.kept
    ours, theirs = map(
        mrcfile.read, (screened.folder / "map/filtered.mrc", tmp_path / "run_it001_class001.mrc")
    )
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.7


def test_the_command_run_again_redoes_nothing_and_names_the_bad_file(cli, grid, screened, tmp_path):
    out = shutil.copytree(screened.folder, tmp_path / "out", symlinks=True)
    before = {path: path.stat().st_mtime_ns for path in out.glob("*/*.mrc*")}
    options = [
        "--model",
        grid.model,
        "--voltage",
        300,
        "--cs",
        2.7,
        "--symmetry",
        "d7",
        "--out",
        out,
        "--json",
    ]
    done = cli("screen", grid.folder, *options)
    assert (done.status, done.json["resumed"], done.json["verdict"]) == (3, 7, screened.verdict)
    assert {path: path.stat().st_mtime_ns for path in out.glob("*/*.mrc*")} == before

    done = cli("screen", grid.folder, *options, "--min-kept", 1000, "--watch", "--idle", 0)
    assert done.json["verdict"][0] == "No good particles were found in 8 micrographs."
    assert not (out / "particles.star").exists() and not (out / "map").exists()


def test_a_stopped_run_goes_on_in_batches_and_newcomers_join_the_classes(grid, tmp_path, monkeypatch, no_map):
    monkeypatch.setattr("picksort.pipelines.screen.collection.BATCH", 2)
    monkeypatch.setattr("picksort.pipelines.screen.collection.SAMPLE", 150)
    monkeypatch.setattr("picksort.pipelines.screen.files._AT_ONCE", 2)
    begun = []

    def stop_at_the_second_batch(stage, done, total):
        if stage == "Picking" and total == 1:
            raise CancelledError

    with pytest.raises(CancelledError):
        grid.screen(tmp_path, grid.files(3), progress=stop_at_the_second_batch)
    assert len(pd.read_csv(tmp_path / "micrographs.csv")) == 2
    result = grid.screen(tmp_path, grid.files(3), progress=lambda *step: begun.append(step))
    assert {stage for stage, *_ in begun} == {"Picking", "Extracting", "Placing particles in classes"}
    assert ("Picking", 1, 1) in begun and grid.f1(result) > 0.85
    assert result.classes["particles"].sum() > len(picksort.keep(tmp_path / "classes").kept) + 50


def test_a_watch_follows_arrivals_and_changes_but_not_its_own_files(grid, tmp_path, monkeypatch, no_map):
    monkeypatch.setattr("picksort.execution.watch.SETTLE_SECONDS", 0.02)
    monkeypatch.setattr("picksort.execution.watch._WRITING_SHARE", 1)
    (live := tmp_path / "live" / "day1").mkdir(parents=True)
    out, whole = live.parent / "screen", [path.read_bytes() for path in grid.files(3)]

    waits = itertools.count()

    def used():
        table = out / "micrographs.csv"
        return pd.read_csv(table)["use"].tolist() if table.exists() else []

    def microscope(stage, *_):
        if stage != "Waiting for images":
            return
        if used() == [True] * 3 or next(waits) > 500:
            raise CancelledError
        if not (live / "a.mrc").exists():
            for name, content in (("a", whole[0]), ("b", whole[1]), ("c", whole[2][:9000])):
                (live / f"{name}.mrc").write_bytes(content)
        elif used() == [True, True, False] and (live / "c.mrc").stat().st_size == 9000:
            assert "refresh" in (out / "report.html").read_text()
            (live / "c.mrc").write_bytes(whole[2])

    result = grid.screen(out, live.parent, watch=True, progress=microscope)
    assert used() == [True] * 3 and len(result.particles) == result.kept
    assert "refresh" not in result.report.read_text()


def test_good_classes_of_a_second_group_are_not_kept(grid, tmp_path, monkeypatch, no_map):
    def with_a_second_group(*arguments, **options):
        found = picksort.classes(*arguments, **options)
        found.table.loc[0, "group"] = 2
        return found

    monkeypatch.setattr("picksort.pipelines.screen.collection.classes", with_a_second_group)
    result = grid.screen(tmp_path, grid.files(2))
    assert result.kept > 50 and 1 not in result.particles.numbers(["rlnClassNumber"]).to_numpy()
    assert any(note.startswith("Only group 1") for note in result.notes)


def test_noise_gives_no_particles_and_no_map(grid, tmp_path):
    noise = {str(seed): with_random_phases(mrcfile.read(grid.folder / GOOD[seed]), seed) for seed in range(3)}
    result = grid.screen(tmp_path, noise, pixel_size=6)
    assert result.verdict[0] == "No good particles were found in 3 micrographs." and result.map is None
    assert not (tmp_path / "map").exists() and not (tmp_path / "particles.star").exists()


def test_stain_needs_no_optics_and_no_clicks_and_may_be_tiff(tmp_path, monkeypatch, no_map):
    monkeypatch.setattr("picksort.picking.train.DEFAULT_METHOD", "blob")  # The quickest to train.
    scene, tables = replace(SCENE, stain=True, defocus=None, size=(300, 421)), []
    for seed in range(3):
        made, path = picksort.simulate_micrograph(scene, seed), tmp_path.resolve() / f"{seed}.tif"
        tifffile.imwrite(path, made.pixels)
        tables.append(pd.DataFrame(made.centres_xy, columns=["x", "y"]).assign(image=str(path)))
    with pytest.raises(PicksortError, match="Give `pixel_size`"):
        picksort.screen(tmp_path, tmp_path / "out")
    result = picksort.screen(tmp_path, tmp_path / "out", pixel_size=6)
    assert Grid(tmp_path, pd.concat(tables), tmp_path).f1(result) > 0.8
    assert any(note.startswith("No CTF was fitted") for note in result.notes)


def test_the_relion_job_takes_its_optics_from_the_list(cli, grid, tmp_path, monkeypatch, no_map):
    monkeypatch.chdir(tmp_path)
    Path("default_pipeline.star").write_text("# version 30001")
    Path("Movies").symlink_to(grid.folder)
    names, job = [f"Movies/{name}" for name in GOOD[:2]], Path("External/job005")
    optics = {"rlnOpticsGroup": [1], "rlnVoltage": 300.0, "rlnSphericalAberration": 2.7}
    rows = {"rlnMicrographName": names, "rlnOpticsGroup": 1}
    write_star({"optics": pd.DataFrame(optics), "micrographs": pd.DataFrame(rows)}, Path("mics.star"))
    done = cli("relion", "screen", "--o", f"{job}/", "--in_mics", "mics.star", "--model", grid.model)
    assert done.status == 0 and (job / SUCCESS).exists()
    assert starfile.read(job / NODES).to_numpy().tolist() == [[f"{job}/particles.star", 3]]
    particles = starfile.read(job / "particles.star")["particles"]
    assert particles["rlnMicrographName"].unique().tolist() == names and "rlnDefocusU" in particles
    assert all(Path(name.split("@")[1]).is_file() for name in particles["rlnImageName"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cs_mm": None}, "Give `cs_mm`"),
        ({"symmetry": "Q3"}, "Q3"),
        ({"idle": 5}, "ends a watch"),
        ({"diameter": "big"}, "not a size"),
    ],
)
def test_a_slip_is_refused_before_any_work(grid, tmp_path, options, message):
    with pytest.raises(PicksortError, match=message):
        grid.screen(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_users_own_files_are_not_replaced(grid, tmp_path):
    (tmp_path / "particles.star").write_text("mine")
    with pytest.raises(PicksortError, match="did not write it"):
        grid.screen(tmp_path)
