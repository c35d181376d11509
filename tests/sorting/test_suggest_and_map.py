import numpy as np
import pandas as pd
import pytest

from picksort.core.errors import PicksortError
from picksort.core.notes import SkippedWarning
from picksort.io.images import read_layouts
from picksort.pipelines.demo import sorting as demo
from picksort.sorting.collection import open_collection
from picksort.sorting.labels import Labelling
from picksort.sorting.map import map_images
from picksort.sorting.suggest import suggest

QUICK = {"features": "rings,basics"}


def test_from_no_labels_every_class_is_found(cells, tmp_path):
    result = suggest(cells.folder, count=4, out=tmp_path / "next.csv", picture=tmp_path / "next.png", **QUICK)
    assert result.table[["image"]].merge(cells.truth)["label"].nunique() == 3
    assert (
        pd.read_csv(tmp_path / "next.csv")["label"].isna().all()
        and read_layouts(tmp_path / "next.png")[0].count("X") > 300
    )


def test_a_filled_in_table_is_never_overwritten(cells, tmp_path):
    suggest(cells.folder, count=2, out=tmp_path / "next.csv", **QUICK)
    filled = (tmp_path / "next.csv").read_text().replace(",\n", ",a\n")
    (tmp_path / "next.csv").write_text(filled)
    with pytest.raises(PicksortError, match="`overwrite=True`"):
        suggest(cells.folder, tmp_path / "next.csv", out=tmp_path / "next.csv", **QUICK)
    assert (tmp_path / "next.csv").read_text() == filled


@pytest.mark.parametrize("audit", [False, True])
def test_labelled_and_audit_images_are_never_asked_for(cells, audit):
    labels = [
        cells.truth[:10],
        cells.truth[10:20].assign(label="", role="audit"),
        cells.truth[20:].assign(label=""),
    ]
    table = suggest(cells.folder, labels, count=500, audit=audit, **QUICK).table
    assert sorted(table["image"]) == cells.truth["image"][20:].tolist() and ("role" in table) == audit


def test_the_audit_is_uniform():
    collection = open_collection([np.eye(3)] * 10, features=np.sum)
    labelling, drawn = Labelling.of(10, {0: "a"}), []
    for collection.seed in range(900):
        drawn += collection.draw_audit(labelling, 3).tolist()
    assert np.bincount(drawn) == pytest.approx([0] + [300] * 9, abs=45)


@pytest.mark.parametrize("method", ["kernel", "carta"])
def test_examples_of_one_kind_bring_their_look_alikes(cells, method):
    result = suggest(
        cells.folder, cells.labels(4).query("label == 'metaphase'"), count=10, method=method, **QUICK
    )
    assert result.like == "metaphase" and cells.right(result.table.assign(label="metaphase")) >= 0.9


def test_asking_for_one_at_a_time_finds_every_class(cells):
    labels = cells.truth[:0]
    for _ in range(5):
        labels = pd.concat(
            [labels, suggest(cells.folder, labels, count=1, **QUICK).table[["image"]].merge(cells.truth)]
        )
    assert labels["label"].nunique() == 3


def test_varied_examples_of_one_class_bring_new_kinds(cells):
    assert suggest(cells.folder, cells.labels(1).assign(label="normal"), **QUICK).kind == "useful"
    assert (
        cells.right(
            suggest(cells.folder, cells.labels(), count=9, like="apoptotic", **QUICK).table.assign(
                label="apoptotic"
            )
        )
        == 1
    )
    with pytest.raises(PicksortError, match="No image is labelled 'x'"):
        suggest(cells.folder, cells.labels(), like="x", **QUICK)


@pytest.mark.parametrize(("each", "method"), [(0, "kernel"), (3, "kernel"), (3, "carta")])
def test_nodes_hold_one_class(cells, each, method, tmp_path):
    result = map_images(
        cells.folder, cells.labels(each), method=method, size=5, table=tmp_path / "t.csv", **QUICK
    )
    nodes = result.table.merge(cells.truth).groupby(["row", "column"])
    assert nodes["label"].agg(lambda labels: labels.value_counts().max()).sum() > 80
    assert (nodes["shown"].sum() == 1).all() and bool(result.chosen) == (method == "carta")
    assert len(result.figure.axes) == 1 + (each > 0) + (method == "carta")


@pytest.mark.parametrize(
    ("values", "legend"),
    [(["$a^", "_b", ""] * 30, 3), (np.arange(90) / 7, 6), ([f"well{index // 3}" for index in range(90)], 16)],
)
def test_any_column_colours_the_pies(cells, values, legend, tmp_path):
    metadata = cells.truth.assign(thing=values)
    result = map_images(
        cells.folder, metadata=metadata, colour="thing", kind="pies", out=tmp_path / "m.png", **QUICK
    )
    assert len(result.figure.axes[0].get_legend().get_texts()) == legend


def test_one_image_can_be_mapped_and_suggested():
    assert len(map_images([np.eye(5)], **QUICK).table) == len(suggest([np.eye(5)], **QUICK).table) == 1


def test_the_demo_sorts_its_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_CELLS", 50)
    figures = demo.demo_sorting(tmp_path).figures
    assert figures["true_accuracy"] > 0.9 and figures["audit"]["count"] == 60
    assert {"map.png", "counts.csv", "classes.csv", "labels.csv"} < {path.name for path in tmp_path.iterdir()}


def test_an_audit_outlives_a_last_batch_that_is_all_unreadable():
    images = {f"bad{number}": np.full((4, 5), np.nan) for number in range(70)}
    with pytest.raises(PicksortError, match="No image could be used"):
        suggest(images, audit=True, count=3)
    with pytest.warns(SkippedWarning):
        drawn = suggest(images | {"good": np.eye(4)}, audit=True, count=3)
    assert drawn.table["image"].tolist() == ["good"] and len(drawn.skipped) == 70
