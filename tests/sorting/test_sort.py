import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from picksort.core.errors import CancelledError, PicksortError
from picksort.core.notes import SkippedWarning
from picksort.io.models import write_model
from picksort.sorting.audit import assess
from picksort.sorting.collection import open_collection
from picksort.sorting.labels import Labelling
from picksort.sorting.methods.search import SearchSettings
from picksort.sorting.sort import sort
from picksort.sorting.suggest import suggest

QUICK = {"features": "rings,basics"}


def test_a_few_labels_sort_the_rest(cells, tmp_path):
    result = sort(cells.folder, cells.labels(), features="classic", out=tmp_path / "classes.csv")
    written = pd.read_csv(tmp_path / "classes.csv")
    assert cells.right(result.classes) > 0.95
    assert list(written) == [
        "image",
        "label",
        "confidence",
        "p_apoptotic",
        "p_interphase",
        "p_metaphase",
        "given",
    ]
    assert written.filter(like="p_").sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-5)
    assert (tmp_path / written["image"][0]).resolve() == cells.folder / "000.png"
    assert (
        result.assessment.source == "cross-validation"
        and "interval" not in result.figures()["cross_validation"]
    )
    assert result.classes.equals(sort(cells.folder, cells.labels(), features="classic").classes)


@pytest.mark.parametrize("method", ["kernel", "carta"])
def test_a_saved_model_gives_the_same_classes(cells, tmp_path, method, monkeypatch):
    monkeypatch.setattr(
        "picksort.sorting.methods.search.SearchSettings", lambda: SearchSettings(population=8, patience=2)
    )
    first = sort(cells.folder, cells.labels(), method=method, save_model=tmp_path / "m.safetensors", **QUICK)
    again = sort(cells.truth["image"][40:], model=tmp_path / "m.safetensors")
    assert cells.right(again.classes) > 0.85 and again.notes == []
    assert again.classes["confidence"].to_numpy() == pytest.approx(first.classes["confidence"][40:], abs=1e-3)
    if method == "carta":
        assert set(first.search["features"]) < set(first.model.recipe.columns)


def discs(rng, count, brightness=1.0, radius=1.0):
    y, x = np.indices((36, 41))
    images = []
    for _ in range(count):
        at = (x - rng.normal(20, 1.5) + 1j * (y - rng.normal(18, 1.5))) * np.exp(1j * rng.uniform(0, np.pi))
        shape = np.hypot(
            at.real * (stretch := rng.uniform(1, 1.3)), at.imag / stretch
        ) < radius * rng.uniform(7.5, 8.5)
        noise = rng.normal(0, rng.uniform(0.03, 0.2), shape.shape)
        images.append((1000 * brightness * rng.uniform(0.92, 1.08) * (0.8 + shape + noise)).astype(np.uint16))
    return images


@pytest.mark.parametrize("difference", [{"brightness": 1.4}, {"radius": 1.3}])
def test_brightness_alone_or_size_alone_is_learnt(difference):
    rng = np.random.default_rng(0)
    images, truth = discs(rng, 30) + discs(rng, 30, **difference), np.repeat(["a", "b"], 30)
    labels = pd.DataFrame({"image": range(60), "label": truth})[::6]
    assert (sort(images, labels, features="classic").classes["label"] == truth).mean() > 0.95


def test_a_class_in_the_last_of_five_channels_and_mixed_sizes():
    rng, truth = np.random.default_rng(0), np.arange(40) % 2
    images = [rng.poisson(50, (5, *rng.integers(20, 30, 2))) for _ in truth]
    for image in images[1::2]:
        image[4, 7:15, 7:15] += 60
    result = sort(images, pd.DataFrame({"image": range(10), "label": truth[:10]}), features="classic")
    assert (result.classes["label"] == truth.astype(str)).mean() > 0.95


def test_pixel_types_give_the_same_classes(cells):
    images = [np.asarray(Image.open(path)) for path in cells.truth["image"]]
    labels = cells.labels().assign(image=cells.labels().index)
    results = [
        sort([convert(each) for each in images], labels, **QUICK).classes
        for convert in (np.uint8, np.float32)
    ]
    wider = sort([each.astype(np.uint16) * 16 for each in images], labels, **QUICK).classes
    assert results[0].equals(results[1]) and wider["label"].equals(results[0]["label"])


def test_a_model_warns_of_images_unlike_its_own(cells):
    model = sort(cells.folder, cells.labels(), **QUICK).model
    images = [255 - np.asarray(Image.open(path)) for path in cells.truth["image"][:9]]
    assert "unlike" in sort(images, model=model).notes[0]


def test_audit_rows_never_train(cells):
    audit = cells.truth[50:].assign(role="audit")
    honest, wrong = (pd.concat([cells.labels(), rows]) for rows in (audit, audit.assign(label="metaphase")))
    results = [sort(cells.folder, labels, **QUICK) for labels in (cells.labels(), honest, wrong)]
    assert all(each.classes["confidence"].equals(results[0].classes["confidence"]) for each in results)
    assert results[1].assessment.accuracy.value == cells.right(results[1].classes[50:])
    assert results[2].assessment.accuracy.value == (results[2].classes["label"][50:] == "metaphase").mean()
    assert (
        sort(cells.folder, audit, model=results[0].model).figures()["audit"] == results[1].figures()["audit"]
    )


def test_an_audit_row_that_cannot_be_told_may_be_of_any_class(cells):
    labels = cells.truth.assign(role=[""] * 15 + ["audit"] * 72 + ["Cannot tell"] * 3)
    labels.loc[87:, "label"] = ""
    result = sort(cells.folder, labels, **QUICK)
    counts = result.counts[result.counts["by"] == "all"].set_index("label")
    assert counts["corrected_low"].to_dict() == labels["label"][:87].value_counts().to_dict()
    assert (counts["corrected_high"] - counts["corrected_low"] == 3).all() and counts["corrected"].sum() == 90
    assert (result.assessment.count, result.assessment.unsure) == (72, 3)
    assert [note[:45] for note in result.notes] == ["3 of the 75 audit objects could not be judged"]


def test_an_audit_of_only_the_first_images_is_doubted(cells):
    labels = cells.truth[:45].assign(role=[""] * 15 + ["audit"] * 30)
    assert "passes over a stretch of 45 objects" in sort(cells.folder, labels, **QUICK).notes[0]


def test_a_full_audit_gives_the_true_counts_in_each_condition(cells, tmp_path):
    labels = cells.truth.assign(label=np.random.default_rng(0).permutation(cells.truth["label"].tolist()))
    labels["role"] = np.where(labels.index < 15, "", "audit")
    metadata = pd.DataFrame({"image": [f"{index:03}" for index in range(90)], "Dose": ["01", "=1"] * 45})
    counts = sort(cells.folder, labels, metadata=metadata, counts=tmp_path / "n.csv", **QUICK).counts
    by_dose = counts[counts["by"] == "Dose"].set_index(["value", "label"])
    true = labels.groupby([metadata["Dose"], "label"]).size()
    assert by_dose["corrected_low"].to_dict() == by_dose["corrected_high"].to_dict() == true.to_dict()
    assert by_dose["count"].sum() == 90 and "Dose,'=1,apoptotic" in (tmp_path / "n.csv").read_text()


def test_shuffled_labels_give_chance_in_every_figure(cells):
    collection, figures = open_collection(cells.folder, **QUICK), []
    for seed in range(8):
        names = np.random.default_rng(seed).permutation([*"abc"] * 30)
        taught, audit = dict(enumerate(names[:45])), dict(enumerate(names[45:], start=45))
        row = []
        for labelling in (Labelling.of(90, taught), Labelling.of(90, taught, audit)):
            trained = collection.train(labelling)
            for groups in (None, np.arange(90) % 9):
                found = assess(collection, replace(labelling, groups=groups), trained)
                row += [found.accuracy.value, found.balanced_accuracy]
        figures.append([*row, trained.probabilities[45:].max(axis=1).mean()])
    assert np.mean(figures, axis=0) == pytest.approx([1 / 3] * 9, abs=0.08)


@pytest.mark.parametrize("role", ["", "audit"])
def test_groups_stay_on_one_side(role):
    """Each well has its own look and one class, so only a leak can predict the class."""
    rng, wells = np.random.default_rng(0), np.arange(200) % 20
    values = pd.DataFrame(np.eye(20)[wells] + rng.normal(0, 0.05, (200, 20))).assign(image=range(200))
    labels = pd.DataFrame(
        {"image": range(200), "label": wells % 2, "well": wells, "role": [""] * 100 + [role] * 100}
    )
    images = [np.zeros((2, 2))] * 200
    assert sort(images, labels, features=values).assessment.accuracy.value > 0.95
    assert sort(images, labels, features=values, group="Well").assessment.accuracy.value < 0.7


def test_folders_of_classes_with_a_class_of_one_and_an_empty_one(cells, tmp_path):
    names = {"interphase": "01", "metaphase": "1", "apoptotic": "None"}
    for name in (*names.values(), "rare"):
        (tmp_path / "labels" / name).mkdir(parents=True)
    for row in cells.labels(1).itertuples():
        shutil.copy(row.image, tmp_path / "labels" / names[row.label])
    result = sort(cells.folder, tmp_path / "labels", save_model=tmp_path / "m", **QUICK)
    again = sort(cells.folder, model=tmp_path / "m")
    assert len(result.classes) == 90 and result.assessment is None
    assert (again.classes["label"] == cells.truth["label"].map(names)).mean() > 0.8
    assert again.model.classes == ["01", "1", "None", "rare"] and "'rare'" in again.notes[0]


def test_spellings_of_a_word_are_one_class_but_short_codes_are_not(cells):
    written = ["Gémelle.", "gémelle", "gémelle", "ge\u0301melle", "GÉMELLE", "AA", "Aa"]
    result = sort(cells.folder, cells.truth[:7].assign(label=written), **QUICK)
    assert result.model.classes == ["AA", "Aa", "gémelle"] and "letter case" in result.notes[0]


def test_bad_images_are_named_and_change_nothing(cells, tmp_path):
    (tmp_path / "cut.png").write_bytes((cells.folder / "000.png").read_bytes()[:300])
    tifffile.imwrite(tmp_path / "nan.tif", np.full((9, 9), np.nan, np.float32))
    tifffile.imwrite(
        tmp_path / "two.tif",
        np.arange(162, dtype=np.uint8).reshape(2, 9, 9),
        imagej=True,
        metadata={"axes": "CYX"},
    )
    Image.new("L", (9, 9), 7).save(tmp_path / "flat.png")
    with pytest.warns(SkippedWarning):
        result = sort([tmp_path, cells.folder], cells.labels(), **QUICK)
    assert sorted(str(item.ref) for item in result.skipped) == ["cut.png", "flat.png", "nan.tif", "two.tif"]
    assert result.classes.equals(sort(cells.folder, cells.labels(), **QUICK).classes)


def test_grey_images_go_with_colour_ones(cells, tmp_path):
    Image.open(cells.folder / "000.png").convert("L").save(tmp_path / "grey.png")
    result = sort([cells.folder, tmp_path], cells.labels(), **QUICK)
    assert len(result.classes) == 91 and len(sort(tmp_path, model=result.model).classes) == 1


def test_clear_errors(cells, tmp_path):
    labels, model = cells.labels(), sort(cells.folder, cells.labels(), **QUICK).model
    write_model("sorter", {"method": "kernel"}, {}, tmp_path / "broken")
    twice = pd.concat([labels, labels[:1].assign(label="other")])
    cases = {
        "at least two classes, but all are 'a'": {"labels": labels.assign(label="a")},
        "audit rows are never trained on": {"labels": labels.assign(role="Audit")},
        "must be 'audit' or empty": {"labels": labels.assign(role="adit")},
        "has the labels .* and 'other'": {"labels": twice},
        "lead to no file": {"labels": labels.assign(image="nowhere.png")},
        "neither a feature set": {"labels": labels, "features": "kbi,tsa"},
        "no method 'svm'": {"labels": labels, "method": "svm"},
        "no column 'well'": {"labels": labels, "group": "well"},
        "no value for the group": {
            "labels": labels,
            "group": "well",
            "metadata": labels[:2].assign(well="A"),
        },
        "so say what to sort": {"labels": labels.assign(x=3, y=4)},
        "written as .csv or": {"labels": labels, "out": tmp_path / "a.doc"},
        '`features="classic"`': {"labels": labels, "weights": tmp_path},
        "not both": {"labels": labels, "model": model},
        "Leave out `features`": {"model": model, "features": "kbi"},
        "damaged": {"model": tmp_path / "broken"},
        "Give `labels`": {},
    }
    for message, arguments in cases.items():
        with pytest.raises(PicksortError, match=message):
            sort(cells.folder, **arguments)
    for channels in (1, 2):
        with pytest.raises(PicksortError, match=f"3 channel.*have {channels}"):
            sort([np.arange(channels * 81).reshape(-1, 9, 9)], model=model)


def test_a_damaged_model_is_named_and_left_as_it_is(cells, tmp_path):
    sort(cells.folder, cells.labels(), save_model=tmp_path / "m", **QUICK)
    whole = (tmp_path / "m").read_bytes()
    for damaged in (b"", whole[:-9], whole[:-99] + bytes([whole[-99] ^ 1]) + whole[-98:]):
        (tmp_path / "m").write_bytes(damaged)
        with pytest.raises(PicksortError, match=r"/m is .*damaged"):
            sort(cells.folder, model=tmp_path / "m")
        assert (tmp_path / "m").read_bytes() == damaged


def test_cancelling_writes_nothing(cells, tmp_path):
    def stop(stage, done, total):
        if stage == "Validating":
            raise CancelledError

    with pytest.raises(CancelledError):
        sort(cells.folder, cells.labels(), out=tmp_path / "a.csv", progress=stop, **QUICK)
    assert list(tmp_path.iterdir()) == []


def test_real_mitotic_phases_from_forty_suggested_labels(shared):
    folder = shared("data/sorting/mitosis")
    truth = pd.read_csv(folder / "truth_pool.csv")
    truth["image"] = [str(folder / name) for name in truth["image"]]
    asked = suggest(folder / "pool", count=40, features="rings,texture").table[["image"]].merge(truth)
    classes = sort(folder / "pool", asked, features="rings,texture").classes.merge(truth, on="image")
    assert (classes["label_x"] == classes["label_y"]).mean() > 0.82


def test_counting_by_image_takes_any_letter_case(cells):
    counts = sort(cells.folder, cells.labels(), features="basics", by=["Image"]).counts
    assert counts.loc[counts["by"] == "image", "value"].nunique() == 90


def test_a_file_in_place_of_the_pictures_folder_is_refused_before_the_work(cells, tmp_path):
    (tmp_path / "taken").write_text("mine")
    stages = []
    with pytest.raises(PicksortError, match="not a writable folder"):
        sort(
            cells.folder,
            cells.labels(),
            pictures=tmp_path / "taken",
            progress=lambda *step: stages.append(step),
        )
    assert not stages
