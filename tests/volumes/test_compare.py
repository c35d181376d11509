from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from picksort.core.errors import PicksortError
from picksort.io.images import write_mrc
from picksort.simulate.micrographs import Scene, simulate_micrograph
from picksort.simulate.volumes import make_specimen, true_map
from picksort.volumes.compare import compare
from picksort.volumes.methods.union import equal_draws, merge_picks, object_ranks, object_table, overlap
from picksort.volumes.refine import NO_HAND

points = st.lists(
    st.tuples(st.sampled_from("ab"), st.integers(0, 60), st.integers(0, 60)), min_size=1, max_size=12
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """``good`` has most of the particles; ``<b>poor`` has fewer, and as many empty places."""
    folder, shape, rng = (
        tmp_path_factory.mktemp("study"),
        make_specimen("O", sigma=0.03),
        np.random.default_rng(0),
    )
    scene = Scene((400, 520), shape, 20, 7.0, coverage=0.09, spacing=1.6, snr=1.5, contaminants=0, gradient=0)
    truth, empty, ctfs = [], [], []
    for seed in range(2):
        micrograph, image = simulate_micrograph(scene, seed), str(folder / f"{seed}.mrc")
        write_mrc(micrograph.pixels, folder / f"{seed}.mrc", 7.0)
        places = np.mgrid[20:500:22, 20:380:22].reshape(2, -1).T
        places = places[np.linalg.norm(places[:, None] - micrograph.centres_xy, axis=2).min(axis=1) > 24][:40]
        truth.append(pd.DataFrame(micrograph.centres_xy, columns=["x", "y"]).assign(image=image))
        empty.append(pd.DataFrame(places, columns=["x", "y"]).assign(image=image))
        ctfs.append({"image": image, **asdict(micrograph.ctf)})
    truth = pd.concat(truth).sample(frac=1, random_state=0)
    good = truth[:100].assign(score=rng.uniform(0.5, 1, 100))
    poor = pd.concat([truth[60:].assign(x=truth["x"][60:] + 1), *empty])
    write_mrc(true_map(shape, 20, 30), folder / "reference.mrc", 7.0)
    options = {
        "ctf": pd.DataFrame(ctfs),
        "symmetry": "O",
        "reference": folder / "reference.mrc",
        "count": 6,
        "particles": 40,
    }
    return SimpleNamespace(folder=folder, truth=truth, sets={"good": good, "<b>poor": poor}, options=options)


@pytest.fixture(scope="module")
def compared(study):
    return compare(study.sets, "140A", study.folder / "auto", **study.options)


def pooled(**sets):
    tables = [pd.DataFrame(each, columns=["image", "x", "y"]).assign(set=name) for name, each in sets.items()]
    picks = pd.concat(tables, ignore_index=True).assign(diameter=20)
    return picks.assign(object=merge_picks(picks))


@given(points, points)
def test_the_union_is_blind_to_the_order_of_the_sets(first, second):
    one, other = pooled(a=first, b=second), pooled(b=second, a=first)
    union, again, place = object_table(one), object_table(other), ["image", "x", "y"]
    assert union[place].equals(again[place])
    assert np.array_equal(one.loc[union["pick"], place], other.loc[again["pick"], place])
    objects = union.iloc[one["object"]]
    assert objects["image"].tolist() == one["image"].tolist()
    assert np.abs(objects[["x", "y"]].to_numpy() - one[["x", "y"]].to_numpy()).max() <= 20
    assert overlap(one, np.ones(len(union), bool))["objects"].sum() == len(union)


def test_each_image_merges_picks_by_its_own_diameter():
    picks = pd.DataFrame({"image": list("aabb"), "x": [0, 15, 0, 15], "y": 0, "diameter": [20, 20, 40, 40]})
    assert merge_picks(picks).tolist() == [0, 1, 2, 2]


def test_draws_are_equal_and_an_object_has_one_half_in_every_set():
    places = [("a", 30 * number, 0) for number in range(90)]
    picks, kept = pooled(a=places[:70], b=places[20:], few=places[:6]), np.arange(90) % 3 > 0
    draws = equal_draws(picks, object_ranks(picks, np.arange(len(picks)), 0), kept, 5, 12)
    assert {name for name, _ in draws} == {"a", "b"}
    assert all(np.bincount(halves).tolist() == [12, 12] for halves in draws.values())
    assert kept[picks["object"][draws["a", "edited"].index]].all()
    assert not kept[picks["object"][draws["a", "unedited"].index]].all()
    every = pd.concat(draws.values())
    assert (every.groupby(picks["object"][every.index].to_numpy()).nunique() == 1).all()


def test_objects_whose_picks_overlap_have_one_half():
    picks = pooled(a=[("a", 30 * number, 0) for number in range(60)])
    halves = object_ranks(picks, np.arange(60) % 30, 0) % 2
    assert np.array_equal(halves[:30], halves[30:]) and halves.sum() == 30


def test_the_edited_union_stands_in_for_the_truth(study, compared):
    good, poor = compared.sets.to_dict("records")
    true_share = (len(study.truth) - 60) / len(study.sets["<b>poor"])
    assert good["precision"] > 0.9 and poor["precision"] == pytest.approx(true_share, abs=0.1)
    assert good["recall"] == pytest.approx(100 / len(study.truth), abs=0.07)
    assert np.isnan(poor["average_precision"])
    found = compared.overlap.set_index("found_by")["objects"]
    assert (found["good"], found["good + <b>poor"]) == (60, 40)


def test_editing_mends_the_poor_sets_map_at_equal_counts(compared):
    poor = compared.sets.iloc[1]
    assert {len(each.poses) for each in compared.maps.values()} == {40}
    assert poor["mean_fsc_edited"] > poor["mean_fsc_unedited"] + 0.05
    edited = compared.between.set_index("stage").loc["edited"]
    assert edited["mean_fsc"] == pytest.approx(compared.sets["mean_fsc_edited"].mean(), abs=0.07)


def test_with_no_reference_every_map_comes_from_independent_starts(study, monkeypatch):
    monkeypatch.setattr("picksort.volumes.methods.starting._BATCH", 25)
    result = compare(study.sets, "140A", **study.options | {"reference": None})
    assert all(each.independent for each in result.maps.values())
    assert result.maps["good", "edited"].resolution < 20 and NO_HAND in result.notes


def test_the_report_is_one_page_with_names_as_text(study, compared):
    page = (study.folder / "auto" / "report.html").read_text()
    assert page.count("data:image/png") == 5 and "&lt;b&gt;poor" in page and "<b>" not in page
    assert len(pd.read_csv(study.folder / "auto" / "reference.csv")) == compared.union["kept"].sum()
    assert (study.folder / "auto" / "maps" / "2_bpoor_edited" / "half2.mrc").is_file()


def test_a_review_is_blind_and_its_choice_is_used(study, tmp_path):
    options = study.options | {"particles": 20}
    with pytest.raises(PicksortError, match="`review=True` first"):
        compare(study.sets, 20, tmp_path, keep=[1], **options)
    shown = compare(study.sets, 20, tmp_path, review=True, **options).union
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["classes.png", "union.csv"]
    assert list(pd.read_csv(tmp_path / "union.csv")) == ["image", "x", "y", "class"]
    with pytest.raises(PicksortError, match="no class 9"):
        compare(study.sets, 20, tmp_path, keep=[1, 9], **options)
    with pytest.raises(PicksortError, match="other picks"):
        compare(study.sets | {"good": study.truth[:30]}, 20, tmp_path, keep=[1], **options)
    chosen = shown["class"].unique()
    result = compare(study.sets, 20, tmp_path, keep=chosen, truth=study.truth, threshold=0, **options)
    assert result.union["kept"].all() and result.sets["precision"][0] == 1
    assert "by hand" in (tmp_path / "report.html").read_text()


def test_sets_that_cannot_be_compared_are_refused(study):
    good = study.sets["good"]
    apart = dict(zip("ab", (rows for _, rows in good.groupby("image")), strict=True))
    for sets, options, message in [
        ({"good": good}, {}, "two or more"),
        (apart, {}, "no image in common"),
        ({"good": good, "none": good[:0]}, {}, "none holds no picks"),
        (study.sets, {"threshold": 1.1}, "reaches the `threshold`"),
        (study.sets, {"symmetry": "Z"}, "no symmetry"),
    ]:
        with pytest.raises(PicksortError, match=message):
            compare(sets, 20, **options)
