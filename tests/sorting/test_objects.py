import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from picksort.core.errors import PicksortError
from picksort.core.notes import SkippedWarning
from picksort.io.image_set import open_images
from picksort.io.images import write_mrc
from picksort.simulate.cells import simulate_cells
from picksort.sorting.objects import cut_box, open_objects, with_labels
from picksort.sorting.sort import sort
from picksort.sorting.suggest import suggest

QUICK = {"features": "rings,basics"}


@pytest.fixture
def picks(tmp_path):
    """Two fields of 3 x 5 cells, with the same name in different folders, and one with no picks."""
    tables = []
    for seed, name in enumerate(["day1/a.png", "day2/a.png", "day2/empty.png"]):
        images, labels = simulate_cells(15, size=32, shares=(0.5, 0, 0.5, 0, 0), seed=seed)
        path = tmp_path.resolve() / "fields" / name
        path.parent.mkdir(exist_ok=True, parents=True)
        Image.fromarray(images.reshape(3, 5, 3, 32, 32).transpose(0, 3, 1, 4, 2).reshape(96, 160, 3)).save(
            path
        )
        y, x = np.indices((3, 5)).reshape(2, -1) * 32 + 15.5
        tables.append(pd.DataFrame({"image": str(path), "x": x, "y": y, "label": labels}))
    return pd.concat(tables[:2], ignore_index=True)


@given(st.integers(0, 12), st.integers(0, 6), st.integers(2, 13))
def test_boxes_are_centred_and_mirrored_at_edges(x, y, side):
    pixels = np.arange(2 * 7 * 13).reshape(2, 7, 13)
    padded = np.pad(pixels, ((0, 0), (13, 13), (13, 13)), mode="symmetric")
    top, left = (centre + 13 - (side - 1) // 2 for centre in (y, x))
    assert np.array_equal(cut_box(pixels, x, y, side), padded[:, top : top + side, left : left + side])


@given(st.integers(1, 40), st.integers(1, 50), st.integers(2, 20))
def test_windows_cover_every_pixel_once_at_least(height, width, side):
    covered = np.zeros((height, width), bool)
    refs = open_objects([np.zeros((height, width))], window=side).refs
    for ref in refs:
        covered |= np.outer(
            np.abs(np.arange(height) - ref.y) < side / 2, np.abs(np.arange(width) - ref.x) < side / 2
        )
    assert covered.all() and len(set(refs)) == len(refs)


def test_picks_are_sorted_counted_and_drawn(picks, tmp_path):
    labels = picks.groupby("label").head(3).assign(x=lambda rows: rows["x"] + 2)
    result = sort(tmp_path / "fields", labels, picks=picks, box=32, pictures=tmp_path / "out", **QUICK)
    assert (
        result.classes[["image", "x", "y", "label"]].equals(picks)
        and (result.classes["given"] != "").sum() == 6
    )
    by_image = result.counts[result.counts["by"] == "image"]
    assert by_image["count"].tolist() == [*picks.groupby(["image", "label"]).size(), 0, 0]
    drawn = sorted(
        path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.png")
    )
    assert drawn == [
        "confusion.png",
        "examples.png",
        "fields/day1/a_classes.png",
        "fields/day2/a_classes.png",
    ]


def test_the_fields_that_an_earlier_run_drew_are_cleared(tmp_path):
    for name in ("one", "two"):
        images, rows = (
            {name: np.eye(20, 31)},
            pd.DataFrame({"image": name, "x": [5, 25], "y": 5, "label": [*"ab"]}),
        )
        sort(images, rows, picks=rows, box=8, pictures=tmp_path / "out", features=np.sum)
    assert [path.name for path in (tmp_path / "out" / "fields").glob("*.png")] == ["two_classes.png"]


def test_a_table_of_picks_stands_for_its_images_and_a_model_knows_its_box(picks, tmp_path):
    picks[15:].to_csv(tmp_path / "picks.csv", index=False)
    first = sort(tmp_path / "picks.csv", picks[:15], box=32, **QUICK)
    assert first.classes["label"].tolist() == picks["label"][15:].tolist()
    assert sort(tmp_path / "picks.csv", model=first.model).classes["label"].equals(first.classes["label"])
    with pytest.raises(PicksortError, match="boxes of 32 pixels, not 20"):
        sort(tmp_path / "picks.csv", model=first.model, box=20)
    with pytest.raises(PicksortError, match="`picks` or `window`"):
        sort(tmp_path / "fields", model=first.model)


def test_windows_can_be_suggested_then_sorted(picks, tmp_path):
    (tmp_path / "fields" / "day1" / "bad.png").write_text("?")
    images, cutting = tmp_path / "fields" / "day1", {"window": 32, "stride": 32, **QUICK}
    with pytest.warns(SkippedWarning, match="bad.png"):
        asked = suggest(images, count=5, **cutting).table.drop(columns="label").merge(picks)
        result = sort(images, asked, **cutting)
    assert result.classes[["image", "x", "y", "label"]].equals(picks[:15])
    assert [str(item.ref) for item in result.skipped] == ["bad.png"]


def test_sizes_in_angstroms_follow_each_image(tmp_path):
    write_mrc(np.eye(15), tmp_path / "a.mrc", 2.0)
    write_mrc(np.eye(10), tmp_path / "b.mrc", 3.0)
    assert [ref.box for ref in open_objects(tmp_path, window="30A").refs] == [15, 10]
    picks = pd.DataFrame({"image": ["a.mrc", "b.mrc"], "x": 1, "y": 1})
    objects = with_labels(open_objects(tmp_path, picks, "30A"), picks.assign(x=8, label="elsewhere"))
    assert [ref.box for ref in objects.refs] == [15, 10, 15, 10]


def test_what_does_not_fit_is_refused(picks, tmp_path):
    cases = {
        "Picks need `box`": {"picks": picks},
        "needs `picks`": {"box": 9},
        "needs `window`": {"stride": 9},
        "not both": {"picks": picks, "window": 9},
        "no picks in these images": {"picks": picks.assign(image="other.png"), "box": 9},
        "does not suit": {"picks": picks, "box": 1e9},
    }
    for message, cutting in cases.items():
        with pytest.raises(PicksortError, match=message):
            sort(tmp_path / "fields", picks, **cutting, **QUICK)
    with pytest.raises(PicksortError, match="need x and y"):
        sort(tmp_path / "fields", picks[["image", "label"]], picks=picks, box=32, **QUICK)


def test_times_are_objects_and_file_names_give_conditions(tmp_path):
    rng = np.random.default_rng(0)
    for name, level in {"dim_1": 20, "bright_1": 90, "dim_2": 20, "bright_2": 90}.items():
        movie = rng.poisson(level, (3, 12, 15)).astype(np.uint8)
        tifffile.imwrite(tmp_path / f"{name}.tif", movie, imagej=True, metadata={"axes": "TYX"})
    labels = pd.DataFrame({"image": ["dim_1", "bright_1"], "label": ["low", "high"]})
    result = sort(
        open_images(tmp_path, pattern="{light}_*"), labels, out=tmp_path / "out.xlsx", features="basics"
    )
    assert result.classes["t"].tolist() == [0, 1, 2] * 4 and (result.classes["given"] != "").sum() == 6
    counts = result.counts.set_index(["by", "value", "label"])["count"]
    assert (counts["light", "dim", "low"], counts["light", "dim", "high"], counts["t", "2", "high"]) == (
        6,
        0,
        2,
    )
    assert "<table" in result._repr_html_()


def test_cellprofilers_measurements_serve_as_features(picks, tmp_path):
    picks = picks[:15]
    table = {
        "ImageNumber": 1,
        "ObjectNumber": range(1, 16),
        "FileName_DNA": "a.png",
        "AreaShape_Area": picks["label"].str.len(),
    }
    pd.DataFrame(table).assign(Location_Center_X=picks["x"], Location_Center_Y=picks["y"])[::-1].to_csv(
        tmp_path / "Cells.csv", index=False
    )
    result = sort(
        picks["image"][0],
        picks.groupby("label").head(2),
        picks=picks.assign(diameter=16),
        features=tmp_path / "Cells.csv",
    )
    assert result.model.recipe.columns == ["AreaShape_Area"] and result.model.recipe.box == 32
    assert result.classes["label"].tolist() == picks["label"].tolist()


@pytest.mark.parametrize("named", ["a_w1.tif", "a_w2.tif"])
def test_a_table_of_picks_brings_in_the_other_channels_files(tmp_path, named):
    for channel in (1, 2):
        tifffile.imwrite(tmp_path / f"a_w{channel}.tif", np.full((20, 30), channel, np.uint8))
    (tmp_path / "picks.tsv").write_text(f"image\tx\ty\n{named}\t9\t8\n")
    objects = open_objects(tmp_path / "picks.tsv", box=6)
    assert [objects.read(ref).pixels[:, 0, 0].tolist() for ref in objects.refs] == [[1, 2]]
