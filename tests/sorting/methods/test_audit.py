import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, confusion_matrix

from picksort.sorting.methods.audit import (
    accuracy,
    accuracy_with_unsure,
    balanced_accuracy,
    confusion,
    corrected_counts,
    even_out,
    likely_chances,
)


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


def test_intervals_cover_when_the_mistakes_are_what_cannot_be_judged():
    rng = np.random.default_rng(0)
    truth = rng.choice(2, 1001, p=[0.7, 0.3])
    is_hard = (truth == 1) & (rng.random(len(truth)) < 0.5)
    predicted, honest, hopeful = np.where(is_hard, 0, truth), [], []
    for _ in range(100):
        audit, rest = np.split(rng.permutation(len(truth)), [101])
        judged, unsure = audit[~is_hard[audit]], audit[is_hard[audit]]
        matrix, true = confusion(truth[judged], predicted[judged], 2), truth[rest].sum() + len(unsure)
        found = corrected_counts(np.bincount(predicted[rest]), matrix, np.array([len(unsure), 0]))
        assert found[0].sum() == pytest.approx(len(rest) + len(unsure))
        share = accuracy_with_unsure((truth == predicted)[audit], is_hard[audit])
        honest.append([found[1, 1] <= true <= found[2, 1], share.low <= 1 - is_hard.mean() <= share.high])
        hopeful.append(true <= corrected_counts(np.bincount(predicted[rest]), matrix)[2, 1])
    assert np.mean(honest, axis=0).min() >= 0.93 and np.mean(hopeful) < 0.1


def test_evening_out_gives_every_object_the_same_chance():
    rng, chances = np.random.default_rng(0), np.array([0.4] * 5 + [0.25] * 4 + [0.0])
    samples = rng.random((3000, len(chances))) < chances
    for drawn in samples:
        added = even_out(chances, drawn, rng)
        assert not drawn[added].any() and (added >= 5).all()
        drawn[added] = True
    assert samples.mean(axis=0) == pytest.approx([0.4] * 10, abs=0.03)


def test_a_stretch_that_a_sample_never_reached_had_no_chance():
    rng = np.random.default_rng(0)
    samples = [rng.permutation(301) < 30 for _ in range(200)]
    assert all(likely_chances(drawn) == pytest.approx(30 / 301) for drawn in samples)
    later = likely_chances(np.append(samples[0], np.zeros(200, bool)))
    assert later[:250] == pytest.approx(0.1, abs=0.01) and not later[301:].any()
