import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from picksort.core.scoring import match_points, score_picks


def table(rows, columns=("image", "x", "y", "score")):
    return pd.DataFrame(rows, columns=list(columns[: len(rows[0])]))


def test_worked_example():
    truth = table([("a", 0, 0), ("a", 50, 0), ("b", 0, 0), ("b", 90, 90)])
    picks = table([("a", 1, 0, 0.9), ("a", 0, 1, 0.8), ("b", 3, 4, 0.7), ("b", 50, 0, 0.6)])
    curve = score_picks(picks, truth, diameter=10)
    assert curve.hits.tolist() == [True, False, True, False]
    assert curve.average_precision == pytest.approx((1 + 2 / 3) / 4)
    assert curve.at(0.7) == pytest.approx({"precision": 2 / 3, "recall": 0.5, "f1": 4 / 7})


def test_a_pick_takes_the_nearest_particle_that_is_still_free():
    truth = np.array([[0.0, 0], [4, 0]])
    assert match_points(np.array([[1.0, 0], [0.5, 0], [2, 0]]), truth, 5).tolist() == [0, 1, -1]


def test_a_pick_cannot_take_a_particle_of_another_time():
    truth = table([("a", 0, 0)]).assign(t=1.0)
    picks = table([("a", 0, 0, 0.9), ("a", 0, 0, 0.8)]).assign(t=pd.array([0, 1], "Int64"))
    assert score_picks(picks, truth, 10).hits.tolist() == [False, True]


def test_picks_without_scores_are_one_point():
    curve = score_picks(table([("a", 0, 0), ("a", 99, 0)]), table([("a", 0, 0)]), 10)
    assert curve.average_precision is None
    assert curve.table()[["precision", "recall"]].to_numpy().tolist() == [[0.5, 1.0]]


@given(st.lists(st.booleans(), min_size=1, max_size=40).filter(any))
def test_average_precision_equals_scikit_learns(hits):
    scores = np.linspace(1, 0, len(hits))
    picks = pd.DataFrame({"image": "a", "x": 100.0 * np.arange(len(hits)), "y": 0.0, "score": scores})
    curve = score_picks(picks.sample(frac=1, random_state=0), picks[hits], 10)
    assert curve.average_precision == pytest.approx(average_precision_score(hits, scores))
