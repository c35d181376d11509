import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, confusion_matrix

from picksort.sorting.methods.audit import accuracy, balanced_accuracy, confusion, corrected_counts


@pytest.mark.parametrize("hits", [0, 17, 40])
def test_the_accuracy_interval_is_wilsons(hits):
    found = accuracy(np.arange(40) < hits)
    assert (found.low, found.high) == pytest.approx(
        stats.binomtest(hits, 40).proportion_ci(method="wilson"), abs=1e-6
    )


def test_the_interval_covers_when_groups_differ():
    rng, groups = np.random.default_rng(0), np.arange(200) % 10
    samples = [rng.random(200) < rng.beta(4, 1, 10)[groups] for _ in range(400)]
    grouped, plain = ([accuracy(right, each) for right in samples] for each in (groups, None))
    assert np.mean([item.low <= 0.8 <= item.high for item in grouped]) > 0.92
    assert np.mean([item.low <= 0.8 <= item.high for item in plain]) < 0.85


def test_the_confusion_matrix_agrees_with_scikit_learn():
    truth, predicted = np.random.default_rng(0).integers(4, size=(2, 50))
    matrix = confusion(truth, predicted, 4)
    assert (matrix == confusion_matrix(truth, predicted)).all()
    assert balanced_accuracy(matrix) == pytest.approx(balanced_accuracy_score(truth, predicted))


@pytest.mark.parametrize(
    ("count", "size", "skill"), [(5000, 100, 0.7), (5000, 30, 0.97), (300, 150, 0.5), (2000, 60, 0)]
)
def test_count_intervals_cover_the_truth_at_their_rate(count, size, skill):
    rng = np.random.default_rng(0)
    truth = rng.choice(3, count, p=[0.75, 0.22, 0.03])
    predicted = np.where(rng.random(count) < skill, truth, rng.integers(3, size=count))
    covered, errors = [], []
    for _ in range(500):
        audit, rest = np.split(rng.permutation(count), [size])
        true = np.bincount(truth[rest], minlength=3)
        estimate, low, high = corrected_counts(
            np.bincount(predicted[rest]), confusion(truth[audit], predicted[audit], 3)
        )
        assert estimate.sum() == pytest.approx(len(rest))
        covered.append((low <= true) & (true <= high))
        errors.append((estimate - true) / len(rest))
    assert np.mean(covered, axis=0).min() > 0.925
    assert skill > 0.9 or np.mean(covered) < 0.98
    assert (
        np.abs(np.mean(errors, axis=0)).max() < 0.02
    )  # Counts cannot go below zero, which lifts the rare class a little.
