import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from picksort.sorting.estimator import Sorter
from picksort.sorting.methods import classifier, kernel
from picksort.sorting.methods.calibration import calibrate, softmax
from picksort.sorting.methods.embedding import Embedding, Scaling
from picksort.sorting.methods.sampling import assign_folds, evenly
from picksort.sorting.methods.search import SearchSettings
from picksort.sorting.methods.selection import herd, likeness_to, of_one_kind

FLAT = kernel.Kernel(np.ones(12, np.float32))


def blobs(count, gap, seed=0, kinds=3):
    classes = np.arange(count) % kinds
    points = np.random.default_rng(seed).standard_normal((count, 12)) + gap * np.eye(12)[classes]
    return ((points - points.mean(axis=0)) / points.std() / 12**0.5).astype(np.float32), classes


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_sorter_passes_scikit_learns_checks():
    results = check_estimator(Sorter(), on_fail=None)
    assert [(item["check_name"], item["exception"]) for item in results if item["status"] == "failed"] == []


@pytest.mark.parametrize("method", ["kernel", "carta"])
def test_the_sorter_works_in_cross_validation(method):
    points, classes = blobs(60, 5)
    sorter = Sorter(method, SearchSettings(population=8, patience=2))
    assert (
        cross_val_score(sorter, pd.DataFrame(points).add_prefix("f"), np.array([*"abc"])[classes], cv=2).min()
        > 0.9
    )


def test_one_feature_can_hold_three_classes():
    values, classes = np.linspace(0, 3, 90, endpoint=False)[:, None], np.arange(90) // 30
    assert Sorter().fit(values[1::3], classes[1::3]).score(values, classes) > 0.92


def test_the_evidence_slope_is_the_gradient():
    points, classes = blobs(15, 2)
    products = np.stack([part @ part.T for part in np.split(points, 2, axis=1)])
    targets, logs = np.eye(3)[classes] - 1 / 3, np.array([0.3, -0.2, 0.5, 0.1])

    def evidence(logs):
        *weights, sharpness, noise = np.exp(logs) * [1, 1, kernel._SHARPNESS, kernel._NOISE]
        dots = np.tensordot(weights, products, 1) + kernel._LIFT
        matrix = np.exp(sharpness * (dots / np.outer(*[dots.diagonal() ** 0.5] * 2) - 1)) + noise * np.eye(15)
        fit = -15 * np.log((targets * np.linalg.solve(matrix, targets)).sum()) - np.linalg.slogdet(matrix)[1]
        return fit - 1.5 * np.log(1 + logs**2 / (2 * kernel._PRIOR_SD**2)).sum()

    numeric = [(evidence(logs + step) - evidence(logs - step)) / 2e-4 for step in 1e-4 * np.eye(4)]
    assert kernel._evidence_slope(logs, products, targets) == pytest.approx(numeric, rel=1e-2)


def test_the_block_that_holds_the_classes_gains_weight():
    points, classes = blobs(40, 3)
    weights = kernel.learn_kernel(points, np.arange(12) // 4, classes, np.random.default_rng(0)).weights
    assert weights[0] > 3 * weights[4:].max()


@pytest.mark.parametrize("gap", [0, 1.5, 3])
def test_confidence_matches_accuracy(gap):
    gaps = []
    for seed in range(3):
        points, truth = blobs(1500, gap, seed)
        model = classifier.fit_classifier(
            points, np.zeros(12, int), np.where(np.arange(1500) < 120, truth, -1)
        )
        probabilities = model.probabilities(points[120:])
        gaps.append(probabilities.max(axis=1).mean() - (probabilities.argmax(axis=1) == truth[120:]).mean())
    assert abs(np.mean(gaps)) < 0.05


def test_calibration_recovers_a_known_gain():
    rng = np.random.default_rng(0)
    scores = rng.standard_normal((4000, 3))
    classes = (softmax(2.5 * scores).cumsum(axis=1) < rng.random((4000, 1))).sum(axis=1)
    assert calibrate(scores, classes, 10) == pytest.approx(2.5, rel=0.1)


def test_groups_that_give_the_class_away_earn_no_confidence():
    groups = np.arange(120) % 12
    points = (np.eye(12)[groups] + 0.05 * np.random.default_rng(0).standard_normal((120, 12))).astype(
        np.float32
    )
    gains = [
        classifier.fit_classifier(points, np.zeros(12, int), groups % 2, each).gain for each in (None, groups)
    ]
    assert gains[1] < gains[0] / 10


def test_more_labels_than_anchors_are_all_used(monkeypatch):
    monkeypatch.setattr(classifier, "_MOST_ANCHORS", 45)
    points, truth = blobs(4000, 1.5)
    right = [
        (
            classifier.fit_classifier(points[:count], np.zeros(12, int), truth[:count])
            .scores(points)
            .argmax(1)
            == truth
        ).mean()
        for count in (45, 3000)
    ]
    assert right[1] > max(right[0] + 0.02, 0.73)


@given(
    arrays(
        np.float32,
        st.tuples(st.integers(1, 9), st.integers(1, 5)),
        elements=st.sampled_from([0, 1, -(2.0**100), 2.0**-100, np.nan]),
    )
)
def test_any_table_embeds_to_finite_points(features):
    assert np.isfinite(Embedding.fit(features, [""] * features.shape[1])(features[::-1] * 2)).all()


def test_scaling_ignores_units_and_keeps_order():
    values = np.sort(np.random.default_rng(0).lognormal(size=(200, 1)), axis=0)
    scaled = Scaling.fit(values)(values)
    assert (np.diff(scaled[:, 0]) >= 0).all()
    assert Scaling.fit(values * 1e4 + 50)(values * 1e4 + 50) == pytest.approx(scaled, abs=1e-3)


@given(
    st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 8)), min_size=1).filter(
        lambda rows: max(rows)[0] >= 0
    )
)
def test_folds_keep_groups_whole(rows):
    classes, groups = np.array(rows).T
    folds = assign_folds(classes, groups, 0)
    assert ((folds >= 0) == (classes >= 0)).all()
    assert all(len(set(folds[(groups == group) & (classes >= 0)])) <= 1 for group in groups)
    assert len(set(folds[folds >= 0])) == min(5, len(set(groups[classes >= 0])))


def test_an_even_sample_keeps_rare_classes():
    classes = np.array([0] * 50 + [1] * 2 + [-1] * 9)
    assert np.bincount(classes[evenly(classes, 10, np.random.default_rng(0))]).tolist() == [8, 2]


@pytest.mark.parametrize("count", [300, 4000])
def test_herding_visits_every_cluster_once(count):
    points, classes = blobs(count, 8, kinds=6)
    chosen = herd(points, FLAT, np.ones(count), np.array([0]), np.arange(1, count), 5)
    assert sorted(classes[chosen]) == [1, 2, 3, 4, 5]


def test_herding_goes_where_the_doubt_is_and_never_repeats():
    points, classes = blobs(90, 8)
    assert (classes[herd(points, FLAT, 1.0 * (classes == 2), np.arange(0), np.arange(90), 4)] == 2).all()
    assert sorted(herd(points * 0, FLAT, np.zeros(90), np.arange(3), np.arange(3, 90), 500)) == list(
        range(3, 90)
    )


def test_look_alikes_rank_first():
    points, classes = blobs(300, 6, kinds=6)
    assert (classes[np.argsort(-likeness_to(points, np.array([1, 7]), np.arange(0)))[:45]] == 1).all()
    assert of_one_kind(points, np.array([1, 7, 13])) and not of_one_kind(points, np.arange(4))
