"""``classes`` and ``keep``, from the command line."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import mrcfile
import numpy as np
import pandas as pd
import pytest
import starfile
from scipy.spatial import KDTree

from benchmarks.particles.classes import angle_within_classes, f1_of_kept
from picksort.core.errors import CancelledError, PicksortError
from picksort.io.images import write_mrc
from picksort.io.picks import read_picks
from picksort.particles.classes import classes
from picksort.particles.examples import examples_from_classes
from picksort.particles.extract import extract
from picksort.particles.keep import keep
from picksort.particles.particles import open_particles
from picksort.simulate.micrographs import Scene, simulate_micrograph


def rows_of(path):
    return starfile.read(path)["particles"]


def distance(picks, truth):
    """From each pick to the nearest true centre in its image."""
    places = [
        table[["x", "y"]].assign(z=1e4 * table["image"].str[-5].astype(int)) for table in (picks, truth)
    ]
    return KDTree(places[1]).query(places[0])[0]


@pytest.fixture(scope="module")
def sloppy(project):
    """The true picks a few pixels off, and some on empty ice."""
    rng, truth = np.random.default_rng(0), project.picks
    strays = truth.sample(3000, replace=True, random_state=0).assign(
        x=rng.uniform(30, 690, 3000), y=rng.uniform(30, 470, 3000)
    )
    picks = pd.concat([truth, strays[distance(strays, truth) > 30].head(70)], ignore_index=True)
    picks[["x", "y"]] += rng.normal(0, 2, (len(picks), 2))
    return picks


def test_real_particles(shared, tmp_path):
    data = shared("data/particles/bgal")
    classes(data / "particles.star", 20, tmp_path, diameter=56)
    keep(tmp_path, None, tmp_path / "kept.star")
    assert angle_within_classes(data, rows_of(tmp_path / "particles.star")) < 16
    assert f1_of_kept(data, rows_of(tmp_path / "kept.star")["rlnImageName"]) > 0.77


def test_the_chain_from_an_empty_folder_flipped_or_not(project, sloppy, cli, tmp_path, monkeypatch):
    sloppy.to_csv(tmp_path / "picks.csv", index=False)
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    kept, averages = [], []
    for name, flags in (("plain", []), ("flipped", ["--phase-flip"])):
        out = tmp_path / name
        for command in (
            [
                "extract",
                "../picks.csv",
                "--box",
                56,
                "--ctf",
                project.folder / "ctf.csv",
                "--out",
                out / "cut",
                *flags,
            ],
            [
                "classes",
                out / "cut/particles.star",
                "--count",
                6,
                "--diameter",
                "150A",
                "--out",
                out / "a/first",
            ],
            [
                "keep",
                out / "a/first",
                "--auto",
                "--out",
                out / "b/c/kept.star",
                "--examples",
                out / "examples.csv",
            ],
            ["classes", out / "b/c/kept.star", "--count", 1, "--diameter", 43, "--out", out / "second"],
        ):
            assert (done := cli(*command)).status == 0, done.err
        kept.append(set(rows_of(out / "second/particles.star")["rlnImageName"]))
        assert (
            kept[-1]
            == set(rows_of(out / "b/c/kept.star")["rlnImageName"])
            < set(rows_of(out / "cut/particles.star")["rlnImageName"])
        )
        radius = np.hypot(*np.mgrid[-28:28, -28:28]).astype(int).ravel()
        averages.append(
            np.bincount(radius, mrcfile.read(out / "second/classes.mrcs").ravel()) / np.bincount(radius)
        )
        examples = read_picks(out / "examples.csv")
        misses = distance(examples, project.picks)
        assert np.median(misses) < 1 and (misses < 9).mean() > 0.97 and len(examples) == len(kept[-1])
    plain, flipped = ({name.partition("_")[0] for name in names} for names in kept)
    assert len(plain & flipped) > 0.85 * len(plain | flipped)
    assert np.corrcoef(*averages)[0, 1] > 0.98
    assert not list((tmp_path / "empty").iterdir())


def test_examples_in_memory_need_no_pixel_size(project, sloppy):
    arrays = {name: mrcfile.read(name) for name in project.ctfs["image"]}
    examples = examples_from_classes(arrays, sloppy, 36)
    misses = distance(examples, project.picks)
    assert len(examples) > 0.8 * len(project.picks) and set(examples["label"]) == {""}
    assert np.median(misses) < 1 and (misses < 9).mean() > 0.97
    assert examples_from_classes(arrays, sloppy.head(10), 36).empty


def test_picks_of_noise_give_no_good_class_and_keep_says_so(cli, tmp_path):
    rng = np.random.default_rng(0)
    picks = pd.DataFrame({"image": "0", "x": rng.uniform(20, 880, 150), "y": rng.uniform(20, 680, 150)})
    extract(picks, out=tmp_path / "cut", diameter=22, images=rng.normal(size=(701, 903)), pixel_size=4)
    done = cli("classes", tmp_path / "cut", "--out", tmp_path / "classes")
    assert done.status == 0 and "No class is good" in done.out + done.err and "Next" not in done.out
    for flags in (["--auto"], ["--group", 1]):
        done = cli("keep", tmp_path / "classes", *flags, "--out", tmp_path / "kept.star")
        assert done.status == 1 and "No class is good" in done.err and not (tmp_path / "kept.star").exists()
    assert cli("keep", tmp_path / "classes", "--classes", 1, "--out", tmp_path / "kept.star").status == 0


def test_two_particles_are_told_apart_and_either_can_be_kept(cli, tmp_path):
    scene, images, picks = Scene(size=(600, 751), coverage=0.3, snr=0.8, contaminants=0, defocus=None), {}, []
    for name, diameter, count in (("icosahedral", 34, 140), ("dimeric", 26, 100)):
        made = simulate_micrograph(replace(scene, shape=name, diameter=diameter))
        images[name] = made.pixels
        picks.append(pd.DataFrame(made.centres_xy[:count], columns=["x", "y"]).assign(image=name))
    cut = extract(pd.concat(picks), diameter=34, images=images, pixel_size=5, rescale=40)
    found = classes(cut, 6, tmp_path / "classes")
    (note,) = (note for note in found.notes if "2 groups of different size or shape" in note)
    assert note in keep(tmp_path / "classes").notes
    for group, own in enumerate(picks, start=1):
        assert cli("keep", tmp_path / "classes", "--group", group, "--out", tmp_path / "k.star").status == 0
        names = rows_of(tmp_path / "k.star")["rlnMicrographName"]
        assert names.str.endswith(own["image"][0]).mean() > 0.97 and len(names) > 0.85 * len(own)
    with pytest.raises(PicksortError, match="no group 3"):
        keep(found, group=3)


def test_a_rerun_gives_the_same_files(extracted, classified, tmp_path):
    figure, table = classes(extracted, 4, tmp_path, diameter="150A").views()
    assert len(figure.axes[0].images) == len(table) == 4
    for name in ("classes.mrcs", "classes.csv", "classes.png"):
        assert (tmp_path / name).read_bytes() == (classified / name).read_bytes()
    pd.testing.assert_frame_equal(*(rows_of(folder / "particles.star") for folder in (tmp_path, classified)))


def test_classes_by_number_are_kept_whole(classified, cli, tmp_path):
    done = cli(
        "keep",
        classified,
        "--classes",
        "1, 3-4",
        "--junk",
        2,
        "--out",
        tmp_path / "k.star",
        "--examples",
        tmp_path / "e.csv",
        "--json",
    )
    rows = rows_of(classified / "particles.star")
    pd.testing.assert_frame_equal(
        rows_of(tmp_path / "k.star"), rows[rows["rlnClassNumber"] != 2].reset_index(drop=True)
    )
    assert done.json["classes"] == [1, 3, 4] and done.json["junk"] == (rows["rlnClassNumber"] == 2).sum()


def test_a_class_that_is_named_stays_whole_while_the_others_are_trimmed(classified):
    found = open_particles(classified)
    labels, fits = (
        found.numbers(["rlnClassNumber"]).to_numpy()[:, 0],
        np.where(np.arange(len(found)) % 5, 1, 0.1),
    )
    result = SimpleNamespace(
        particles=found.with_rows(found.rows.assign(rlnParticleFigureOfMerit=fits)),
        table=pd.DataFrame({"class": [1, 2, 3, 4], "quality": [0.9, 0.9, 0.9, 0.1]}),
    )
    kept = keep(result, [1], auto=True, junk=[3])
    assert kept.classes == [1, 2] and kept.trimmed == ((labels == 2) & (fits < 1)).sum() > 0
    np.testing.assert_array_equal(kept.kept, (labels == 1) | ((labels == 2) & (fits == 1)))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--classes", "0,9"], "no class 0, 9"),
        (["--classes", "x"], "such as"),
        ([], "--classes, --auto or both"),
    ],
)
def test_bad_choices(classified, cli, tmp_path, flags, message):
    done = cli("keep", classified, *flags, "--out", tmp_path / "k.star")
    assert done.status == 1 and message in done.err and not list(tmp_path.iterdir())


def second_stack(folder):
    return next(folder.glob("stacks/001_*.mrcs"))


def _without_defocus_v(folder):
    star = folder / "particles.star"
    star.write_text(star.read_text().replace("rlnDefocusV", "rlnOther"))


@pytest.mark.parametrize(
    ("damage", "count", "message"),
    [
        (lambda folder: second_stack(folder).unlink(), 2, "cannot be found: stacks/001_"),
        (
            lambda folder: write_mrc(np.ones((200, 32, 32)), second_stack(folder)),
            2,
            "32 x 32 in 001_",
        ),
        (
            lambda folder: write_mrc(np.ones((2, 40, 40)), second_stack(folder)),
            2,
            "holds images 1 to 2",
        ),
        (lambda folder: second_stack(folder).write_bytes(b"no"), 2, ".mrcs cannot be used"),
        (_without_defocus_v, 2, "no column rlnDefocusV"),
        (lambda folder: None, 5000, "more classes (5000) than particles"),
    ],
)
def test_bad_particles(extracted, cli, tmp_path, damage, count, message):
    damage(shutil.copytree(extracted.parent, tmp_path / "cut"))
    done = cli("classes", tmp_path / "cut", "--count", count, "--out", tmp_path / "out")
    assert done.status == 1 and message in done.err and not (tmp_path / "out").exists()


def test_inputs_are_not_replaced(extracted, classified, cli):
    assert "own input" in cli("classes", extracted, "--count", 2, "--out", extracted.parent).err
    assert "own input" in cli("keep", classified, "--auto", "--out", classified / "particles.star").err
    assert "Run that first" in cli("keep", extracted.parent, "--auto", "--out", classified / "k.star").err


def test_cancelling_writes_nothing(extracted, tmp_path):
    def stop(stage, done, total):
        if stage == "Learning classes":
            raise CancelledError

    with pytest.raises(CancelledError):
        classes(extracted, 2, tmp_path / "out", progress=stop)
    assert not list(tmp_path.iterdir())
