import pickle

import numpy as np
import pytest

from picksort.core.errors import PicksortError
from picksort.io import models
from picksort.io.models import read_model, write_model


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.safetensors"
    write_model("sorter", {"classes": ["1", "01", "None"]}, {"w": np.arange(6.0).reshape(2, 3).T}, path)
    return path


def test_settings_and_arrays_read_back(saved):
    settings, arrays = read_model("sorter", saved)
    assert settings == {"classes": ["1", "01", "None"]}
    np.testing.assert_array_equal(arrays["w"], np.arange(6.0).reshape(2, 3).T)


def test_another_kind_or_a_newer_version_is_named(saved, monkeypatch):
    with pytest.raises(PicksortError, match="holds a sorter model"):
        read_model("picker", saved)
    monkeypatch.setattr(models, "FORMAT_VERSION", 0)
    with pytest.raises(PicksortError, match="newer picksort"):
        read_model("sorter", saved)


def test_a_damaged_file_or_a_pickle_is_refused(saved):
    whole = saved.read_bytes()
    for content in (b"", whole[:-4], b"\xff" * 8 + whole[8:], pickle.dumps({"w": 1})):
        saved.write_bytes(content)
        with pytest.raises(PicksortError, match="not a picksort model"):
            read_model("sorter", saved)


def test_a_changed_weight_or_setting_is_noticed(saved):
    whole = saved.read_bytes()
    for content in (whole[:-8] + bytes(8), whole.replace(b"None", b"Nine")):
        saved.write_bytes(content)
        with pytest.raises(PicksortError, match=r"model\.safetensors is damaged"):
            read_model("sorter", saved)
        assert saved.read_bytes() == content
