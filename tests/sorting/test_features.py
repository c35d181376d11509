import os
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from picksort.core.errors import CancelledError, PicksortError
from picksort.core.notes import SkippedWarning
from picksort.execution.cluster import cluster
from picksort.io.images import write_mrc
from picksort.io.labels import read_features
from picksort.io.weights import HUB_MODEL, HUB_REVISION, read_weights
from picksort.sorting.estimator import Sorter
from picksort.sorting.features import features
from picksort.sorting.sort import sort


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PICKSORT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "features.sqlite"


def measured_count(images, **options):
    counts = [0]
    result = features(
        images,
        progress=lambda stage, _, total: stage == "Measuring features" and counts.append(total),
        **options,
    )
    return counts[-1], result.values


def test_the_cache_goes_by_content(cells, cache, tmp_path):
    folder = shutil.copytree(cells.folder, tmp_path / "moved")
    count, first = measured_count(cells.folder, features="tas")
    assert count == 90 and measured_count(folder, features="tas")[0] == 0
    assert measured_count(folder, features="tas,rings")[1][first.columns].equals(first)
    assert measured_count(folder, features="tas", cache=False)[0] == 90
    shutil.copy(folder / "001.png", folder / "000.png")
    assert measured_count(folder, features="tas")[1].iloc[0].tolist() == first.iloc[1].tolist()


def test_untouched_files_are_not_read_again_but_any_change_is_noticed(cache, tmp_path, monkeypatch):
    def run():
        reads = {}
        with pytest.warns(SkippedWarning, match="bad.mrc"):
            result = features(
                tmp_path, features="basics", progress=lambda stage, _, total: reads.update({stage: total})
            )
        return reads["Reading images"], result.values["brightnessHigh"].round().tolist()

    def write(name, level):
        write_mrc(np.pad(np.full((20, 20), level), 5), tmp_path / name)
        os.utime(tmp_path / name, (0, 0))

    write("a.mrc", 5), write("b.mrc", 7), (tmp_path / "bad.mrc").write_text("?")
    assert run() == run() == (3, [5, 7])
    monkeypatch.setattr("picksort.sorting.survey.SETTLED_SECONDS", -1)
    assert (run(), run()) == ((3, [5, 7]), (1, [5, 7]))
    write("b.mrc", 9)
    assert run() == (2, [5, 9])


def test_a_store_on_disk_changes_nothing(cells, monkeypatch):
    first = features(cells.folder, features="tas").values
    monkeypatch.setattr("picksort.sorting.cache._IN_MEMORY_BYTES", 0)
    assert features(cells.folder, features="tas").values.equals(first)


@pytest.mark.parametrize("damage", ["replaced", "cut short", "one value"])
def test_a_damaged_cache_is_named_and_left_as_it_is(cells, cache, damage, monkeypatch):
    monkeypatch.setattr("picksort.sorting.survey.SETTLED_SECONDS", -1)
    first = features(cells.folder, features="tas")
    assert first.notes == [] and cache.stat().st_mode & 0o077 == 0
    whole, vector = cache.read_bytes(), first.values.to_numpy()[7].tobytes()
    damaged = {
        "replaced": b"not a database" * 999,
        "cut short": whole[: len(whole) // 2],
        "one value": whole.replace(vector, bytes(len(vector))),
    }[damage]
    cache.write_bytes(damaged)
    again = features(cells.folder, features="tas")
    assert again.values.equals(first.values) and cache.read_bytes() == damaged != whole
    assert len(again.notes) == 1 and f"{cache} is damaged" in again.notes[0]


def test_a_cache_that_cannot_be_made_is_named(cells, cache):
    cache.parent.write_text("a file in the folder's place")
    assert "cannot be written" in features(cells.folder, features="tas").notes[0]


def test_a_file_that_changes_during_a_job_leaves_nothing_wrong_in_the_cache(cache, tmp_path):
    def swap(stage, *_):
        if stage == "Fetching features":
            write_mrc(np.eye(20, 25) * 9, tmp_path / "a.mrc")

    write_mrc(np.eye(20, 25), tmp_path / "a.mrc")
    with pytest.raises(PicksortError, match="Images changed"):
        features(tmp_path / "a.mrc", features="kbi", progress=swap)
    write_mrc(np.eye(20, 25), tmp_path / "a.mrc")
    assert features(tmp_path / "a.mrc", features="kbi").values["origIntMax"][0] == 1


def test_the_cache_and_a_model_go_by_the_weights_content(cells, cache, dinov2_weights, tmp_path):
    images, name = cells.labels(1), "embeddings.patch_embeddings.projection.bias"
    model = sort(images["image"], images, features="dinov2").model
    file = tmp_path / "model.safetensors"
    shutil.copy(huggingface_hub.try_to_load_from_cache(HUB_MODEL, file.name, revision=HUB_REVISION), file)
    assert measured_count(images["image"], features="dinov2", weights=tmp_path)[0] == 0
    safetensors.numpy.save_file(dinov2_weights | {name: dinov2_weights[name] + 1}, file)
    assert measured_count(images["image"], features="dinov2", weights=tmp_path)[0] == 3
    with pytest.raises(PicksortError, match="other DINOv2 weights"):
        sort(images["image"], model=model, weights=tmp_path)


def test_a_damaged_download_is_named(tmp_path, monkeypatch):
    (tmp_path / "blob").write_bytes(b"half a model")
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: str(tmp_path / "blob"))
    with pytest.raises(PicksortError, match="blob is a damaged copy"):
        read_weights(None)


def test_a_full_cache_drops_its_oldest(cells, cache, monkeypatch):
    monkeypatch.setattr("picksort.sorting.survey.SETTLED_SECONDS", np.inf)
    features(cells.folder, features="tas")
    monkeypatch.setattr("picksort.sorting.cache.MOST_BYTES", 1)
    assert 15 < measured_count(cells.folder, features="tas")[0] < 30


def test_a_written_table_serves_as_features(cells, tmp_path):
    result = features(cells.folder, features="rings,basics", out=tmp_path / "f.csv")
    assert np.array_equal(pd.read_csv(tmp_path / "f.csv").iloc[:, 1:].astype(np.float32), result.values)
    direct = sort(cells.folder, cells.labels(), features="rings,basics")
    assert sort(cells.folder, cells.labels(), features=tmp_path / "f.csv").classes.equals(direct.classes)
    rest = result.values.drop(cells.labels().index)
    sorter = Sorter().fit(result.values.loc[cells.labels().index], cells.labels()["label"], unlabelled=rest)
    assert (sorter.predict(rest) == direct.classes["label"][rest.index]).mean() > 0.97


def test_a_table_as_a_spreadsheet_saves_it(cells, tmp_path):
    value = cells.truth["label"].map({"interphase": "1,5", "metaphase": "20,25", "apoptotic": "40"})
    rows = [f"{index:03}.PNG;note;{value[index]};{'' if index % 2 else 3};{index % 2}" for index in range(89)]
    (tmp_path / "f.csv").write_text("\n".join(["Results", "Image;Kind;Area;Gaps;Label", *rows]), "utf-8-sig")
    with pytest.warns(SkippedWarning, match="089.png"):
        result = sort(cells.folder, cells.labels(), features=tmp_path / "f.csv")
    assert result.model.recipe.columns == ["Area", "Gaps"] and cells.right(result.classes) == 1
    assert "no row" in result.skipped[0].reason


def test_own_functions_join_the_sets_and_a_model_asks_for_them(cells, tmp_path):
    def dna(image):
        return {"area": (image[0] > 60).sum(), "peak": image[0].max(), "none": np.nan}

    asked = ["tas", dna, lambda image: image.mean(axis=(1, 2))]
    result = sort(cells.folder, cells.labels(), features=asked)
    assert result.model.recipe.columns[-5:] == ["peak", "none", "own2_0", "own2_1", "own2_2"]
    assert sort(cells.folder, model=result.model, features=asked[1:]).classes[60:].equals(result.classes[60:])
    with pytest.raises(PicksortError, match="area"):
        sort(cells.folder, model=result.model)
    features({'a,"\nb': np.eye(3), "nan": np.eye(4)}, features=dna, out=tmp_path / "f.csv")
    assert (tmp_path / "f.csv").read_text() == 'image,area,peak,none\n"a,""\nb",0,1,\nnan,0,1,\n'


def test_without_the_model_the_error_names_the_way_round(cells, cache, tmp_path, monkeypatch):
    def unreachable(*_, **__):
        raise OSError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    monkeypatch.setattr("picksort.io.weights.HUB_DIGEST", "not loaded yet")
    with pytest.raises(PicksortError, match=r"could not be downloaded.*features=.classic"):
        features(cells.folder)
    safetensors.numpy.save_file({"other": np.zeros(2)}, tmp_path / "model.safetensors")
    with pytest.raises(PicksortError, match="does not hold the model"):
        features(cells.folder, weights=tmp_path)


def test_the_default_joins_all_sets_and_takes_a_folder_of_weights(cells):
    images = cells.truth["image"][:3]
    try:
        default = features(images)
    except PicksortError as error:
        pytest.skip(str(error))
    folder = huggingface_hub.try_to_load_from_cache(HUB_MODEL, "model.safetensors", revision=HUB_REVISION)
    folder = Path(folder).parent
    alone = features(images[2:], features="dinov2", weights=folder).values
    assert default.values.shape == (3, 5217) and np.allclose(
        default.values.iloc[2:, -3072:], alone, atol=0.05
    )


def test_workers_give_the_same_features(cells):
    pytest.importorskip("distributed")
    options = {"features": ["rings,texture", np.std], "window": 24, "cache": False}
    with cluster(workers=2):
        remote = features(cells.truth["image"][:4], **options).table
    assert remote.equals(features(cells.truth["image"][:4], **options).table)


def test_a_stopped_job_goes_on_from_the_cache(cells, cache):
    def stop(stage, done, total):
        if stage == "Measuring features" and done == 80:
            raise CancelledError

    with pytest.raises(CancelledError):
        features(cells.folder, features="tas", progress=stop)
    assert measured_count(cells.folder, features="tas")[0] == 26


def test_a_table_of_features_has_one_decimal_mark(tmp_path):
    (tmp_path / "f.csv").write_text("image;area;kind;length;none\na;1,234;x;7;\nb;inf;y;2,5;\n")
    numbers = read_features(tmp_path / "f.csv", ["a", "b"])[1]
    assert numbers.fillna(-1).to_dict("list") == {"area": [1.234, -1], "length": [7, 2.5]}


def test_a_frame_of_features_keeps_the_order_of_its_numbers():
    frame = pd.DataFrame({"image": ["a", "b"], "c": [0.5, np.inf], "kind": "x", "b": [1, 2], "Group": 7})
    numbers = read_features(frame.assign(a=np.float32(3)), ["a", "b"])[1]
    assert list(numbers) == ["c", "b", "a"] and numbers.fillna(-1).to_numpy().tolist() == [
        [0.5, 1, 3],
        [-1, 2, 3],
    ]
