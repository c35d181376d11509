import shutil

import mrcfile
import numpy as np
import pandas as pd
import pytest
import starfile

from picksort.core.errors import PicksortError
from picksort.core.notes import SkippedWarning
from picksort.io.images import write_mrc
from picksort.io.outputs import Outputs
from picksort.io.particles import read_particles
from picksort.io.picks import read_picks, write_picks
from picksort.particles.classes import classes
from picksort.particles.extract import extract
from picksort.particles.keep import keep
from picksort.simulate.micrographs import Scene, simulate_micrograph


def test_pixel_size_and_places_are_recorded(project, extracted):
    particles = read_particles(extracted)
    assert particles.numbers(["rlnImagePixelSize"]).iloc[0, 0] == pytest.approx(3.5 * 56 / 40)
    (first,) = extracted.parent.glob("stacks/000_*.mrcs")
    assert mrcfile.validate(first)
    with mrcfile.open(first) as stack:
        assert stack.voxel_size.x == pytest.approx(4.9) and stack.is_image_stack()
    pd.testing.assert_frame_equal(
        read_picks(extracted)[["image", "x", "y"]], project.picks, check_dtype=False
    )


@pytest.mark.parametrize("stain", [False, True])
@pytest.mark.parametrize("shape", ["asymmetric", "icosahedral"])
def test_particles_come_out_bright(images_of, tmp_path, stain, shape):
    micrograph = simulate_micrograph(Scene(size=(400, 500), shape=shape, stain=stain))
    picks = pd.DataFrame(micrograph.centres_xy, columns=["x", "y"]).assign(image="a")
    result = extract(picks, "300A", tmp_path, images={"a": micrograph.pixels}, pixel_size=5)
    assert (result.inverted, result.box) == (not stain, 60)
    assert images_of(result.path)[:, 18:42, 18:42].mean() > 0.05


def test_equal_file_names_keep_their_own_particles(project, images_of, tmp_path):
    tables = []
    for day, (source, count) in enumerate(zip(project.ctfs["image"], (3, 5), strict=False)):
        (tmp_path / f"day {day}").mkdir()
        tables.append(project.picks[project.picks["image"] == source].head(count))
        shutil.copy(source, tmp_path / f"day {day}/a b@.mrc")
    picks = pd.concat(
        table.assign(image=str(tmp_path / f"day {day}/a b@.mrc")) for day, table in enumerate(tables)
    )
    ours, expected = (
        extract(table, 47, tmp_path / name).path for name, table in (("a", picks), ("b", pd.concat(tables)))
    )
    assert images_of(ours).shape == (8, 48, 48)
    np.testing.assert_array_equal(images_of(ours), images_of(expected))


def test_junk_strays_and_bad_images_are_left_out(project, tmp_path):
    write_mrc(np.full((500, 721), 7.0), tmp_path / "blank.mrc", 3.5)
    picks = project.picks.head(10).assign(label=["junk", "Junk", *[""] * 8])
    picks.loc[2, "x"] = 900
    picks.loc[[3, 4], "image"] = [str(tmp_path / "blank.mrc"), "gone.mrc"]
    with pytest.warns(SkippedWarning):
        result = extract(picks, 48, tmp_path / "out")
    assert "Dropped 1 pick lying outside the image." in result.notes
    assert (len(result.particles), result.outside) == (5, 1)
    assert [item.reason for item in result.skipped] == ["it is blank", "there is no such file"]


@pytest.mark.parametrize("on_disk", [False, True])
def test_only_particles_that_the_edge_cuts_are_left_out(tmp_path, on_disk):
    images = dict(zip("ab", np.random.default_rng(0).normal(size=(2, 101, 151)), strict=True))
    places = [("a", 3, 3), ("b", 19.5, 50), ("b", 19, 50), ("b", 130.5, 80.5), ("b", 75, 81), ("b", 75, -9)]
    picks, out = pd.DataFrame(places, columns=["image", "x", "y"]), tmp_path if on_disk else None
    result = extract(picks, 96, out, diameter=40, images=images, pixel_size=2)
    assert result.particles.rows.index.tolist() == [1, 3] and result.particles.images().shape == (2, 96, 96)
    assert (result.on_edge, result.outside, result.images, result.skipped) == (3, 1, 1, [])
    assert "Left out 3 particles that the edge of the image cuts." in result.notes
    with pytest.raises(PicksortError, match="cuts every particle"):
        extract(picks, None, out, diameter=90, images=images, pixel_size=2)


@pytest.mark.parametrize("name", ["picks.csv", "picks.star"])
def test_size_and_contrast_come_with_the_picks(project, tmp_path, name):
    with Outputs() as outputs:
        write_picks(project.picks.head(9).assign(diameter=36.0, contrast="bright"), tmp_path / name, outputs)
    cut = extract(tmp_path / name, rescale=36)
    assert (cut.box, cut.inverted) == (54, False)  # These particles are dark, and would have been inverted.
    assert cut.particles.mask_px(cut.particles.stack()) == pytest.approx(1.15 * 24)
    told = extract(tmp_path / name, out=tmp_path / "cut", diameter=40, contrast="dark", rescale=30)
    again = extract(told.path)
    assert (told.box, told.inverted) == (again.box, again.inverted) == (60, True)
    with pytest.raises(PicksortError, match="do not record their size"):
        extract(project.picks)


def test_limits_on_the_ctf(project, tmp_path):
    ctfs = project.ctfs.assign(fit_resolution=[7, 9, 7], defocus_u=[1e4, 2e4, 3e4], defocus_v=[1e4, 2e4, 3e4])
    result = extract(project.picks, 48, tmp_path, ctf=ctfs, max_defocus=25000, max_fit_resolution=8)
    assert result.left_out == ctfs["image"][1:].tolist() and result.images == 1 and not result.skipped


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"phase_flip": True}, "Give `ctf`"),
        ({"rescale": 33}, "even"),
        ({"rescale": 128}, "cannot give"),
        ({"box": 4000}, "smaller than the box"),
        ({"ctf": pd.DataFrame({"image": ["000"], "defocus_u": 1e4})}, "no column defocus_v"),
        (
            {"ctf": pd.DataFrame({"image": ["000"], "defocus_u": 1e4, "defocus_v": 1e4, "defocus_angle": 0})},
            "`voltage_kv`",
        ),
    ],
)
def test_bad_requests_write_nothing(project, tmp_path, options, message):
    with pytest.raises(PicksortError, match=message):
        extract(project.picks, **{"box": 48, "out": tmp_path / "out"} | options)
    assert not list(tmp_path.iterdir())


def test_an_unknown_pixel_size_is_asked_for(tmp_path):
    picks = pd.DataFrame({"image": ["0"], "x": 30, "y": 30})
    with pytest.raises(PicksortError, match="`pixel_size`"):
        extract(picks, 16, tmp_path, images=np.eye(64))


def test_pixel_sizes_that_disagree_are_not_guessed_between(project, tmp_path):
    unbinned = project.ctfs.assign(pixel_size=1.75)
    with pytest.raises(PicksortError, match=r"3.5 Å, but its CTF was fitted at 1.75"):
        extract(project.picks, 48, tmp_path, ctf=unbinned)
    assert extract(project.picks, 48, tmp_path, ctf=unbinned, pixel_size=3.5).pixel_size == 3.5
    picks, arrays = project.picks.head(3).assign(image="000"), {"000": mrcfile.read(project.ctfs["image"][0])}
    assert (
        extract(picks, 48, tmp_path, images=arrays, ctf=unbinned.head(1).assign(image="000")).pixel_size
        == 1.75
    )


def test_a_ctf_table_that_lacks_images_is_counted(project):
    with pytest.warns(SkippedWarning):
        result = extract(project.picks, 48, ctf=project.ctfs.head(1))
    assert result.images == 1 and any("2 of the 3 images" in note for note in result.notes)


def test_hot_pixels_are_replaced_and_counted(project):
    clean, picks = mrcfile.read(project.ctfs["image"][0]), project.picks.head(20).assign(image="0")
    spoilt = clean.copy()
    spoilt[picks["y"].astype(int) + 3, picks["x"].astype(int)] += 100 * clean.std()
    expected, mended, left = (
        extract(picks, 48, images=pixels, pixel_size=3.5, keep_hot_pixels=keeps, contrast="dark")
        for pixels, keeps in ((clean, False), (spoilt, False), (spoilt, True))
    )
    assert [each.hot_pixels for each in (expected, mended, left)] == [0, 20, 0] and not expected.notes
    assert mended.notes == ["Replaced 20 hot pixels in the micrographs before cutting."]
    assert np.corrcoef(mended.particles.images().ravel(), expected.particles.images().ravel())[0, 1] > 0.99
    assert left.particles.images().min() < -50


def test_a_box_that_cannot_fit_in_memory_is_refused(project, tmp_path, monkeypatch):
    monkeypatch.setattr("picksort.core.memory.free_memory", lambda: 100 << 20)
    with pytest.raises(PicksortError, match="Cutting boxes of 700 px needs about"):
        extract(project.picks, 700, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_columns_that_are_not_used_pass_through_to_the_kept(project, tmp_path):
    picks = project.picks.head(12).assign(rlnHelicalTubeID=np.arange(12) // 4 + 1, label=["junk", *[""] * 11])
    picks.assign(**{"grid square": "007"}).to_csv(tmp_path / "picks.csv", index=False)
    found = classes(extract(tmp_path / "picks.csv", 48, rescale=24), 1)
    keep(found, [1], tmp_path / "kept.star")
    rows = read_particles(tmp_path / "kept.star").rows
    assert rows["rlnHelicalTubeID"].tolist() == list("11122223333") and set(rows["grid_square"]) == {"007"}
    assert "picksortLabel" not in rows


def test_particles_that_are_extracted_again_keep_their_optics_and_lose_their_old_flags(project, tmp_path):
    first = extract(project.picks.head(9), 48, tmp_path / "first", ctf=project.ctfs, phase_flip=True)
    blocks = starfile.read(first.path)
    blocks["optics"] = blocks["optics"].assign(rlnOpticsGroupName="day1", rlnBeamTiltX=0.25)
    blocks["particles"] = blocks["particles"].assign(
        rlnDefocusU=25000.0 + np.arange(9), rlnAnglePsiPrior=33.5
    )
    starfile.write(blocks, tmp_path / "first/edited.star")
    again = read_particles(extract(tmp_path / "first/edited.star", 56, tmp_path / "again", rescale=28).path)
    np.testing.assert_array_equal(again.ctfs(), read_particles(tmp_path / "first/edited.star").ctfs())
    labels = ["rlnBeamTiltX", "rlnAnglePsiPrior", "rlnImageSize", "rlnImagePixelSize"]
    assert again.numbers(labels).drop_duplicates().to_numpy().tolist() == [[0.25, 33.5, 28, 7]]
    assert again.optics["rlnOpticsGroupName"].tolist() == ["day1"] and not again.flipped().any()
