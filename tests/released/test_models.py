"""A model that a release saved loads, and does at least as well as it did then."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import picksort

RELEASE = Path(__file__).parent / "0.1.0"
MODELS = RELEASE / "models"
EXPECTED = json.loads((RELEASE / "expected.json").read_text(encoding="utf-8"))["models"]
ROUNDING = 1e-4


def f1(picks, truth, reach):
    """Scored here, so that a change in picksort's own scoring cannot move the bar."""
    near = cdist(picks[["x", "y"]], truth[["x", "y"]]) <= reach
    return 2 * near[linear_sum_assignment(near, maximize=True)].sum() / (len(picks) + len(truth))


def accuracy(classes, truth):
    found = {Path(image).name: label for image, label in zip(classes["image"], classes["label"], strict=True)}
    return np.mean(
        [found[image] == label for image, label in zip(truth["image"], truth["label"], strict=True)]
    )


@pytest.mark.parametrize("name", EXPECTED["pickers"])
def test_a_saved_picker_picks_as_well_as_it_did(name):
    then = EXPECTED["pickers"][name]
    options = {"ctf": MODELS / then["ctf"]} if "ctf" in then else {}
    picks = picksort.pick(MODELS / then["input"], model=MODELS / then["model"], **options)
    assert picks.attrs["method"] == then["method"]
    assert f1(picks, pd.read_csv(MODELS / then["truth"]), then["reach"]) >= then["f1"] - ROUNDING


@pytest.mark.parametrize("name", EXPECTED["sorters"])
def test_a_saved_sorter_sorts_as_well_as_it_did(name):
    then = EXPECTED["sorters"][name]
    result = picksort.sort(MODELS / then["input"], model=MODELS / then["model"])
    assert result.model.method == then["method"]
    assert accuracy(result.classes, pd.read_csv(MODELS / then["truth"])) >= then["accuracy"] - ROUNDING
