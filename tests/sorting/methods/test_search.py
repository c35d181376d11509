import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.svm import SVC

from picksort.core.errors import CancelledError, PicksortError
from picksort.sorting.methods.carta import fit_carta, fit_svm
from picksort.sorting.methods.search import FeatureSearch, SearchSettings, map_fitness, tree_lengths
from picksort.sorting.methods.som import grid_distances

SMALL = SearchSettings(population=24, most_features=4, patience=8, grid=(5, 6))


def planted(count=45, width=40, gap=3.0, seed=0):
    """Three classes that differ in columns 3 and 17 only."""
    features, classes = (
        np.random.default_rng(seed).standard_normal((count, width), np.float32),
        np.arange(count) % 3,
    )
    features[:, 3] += gap * (classes == 1)
    features[:, 17] += gap * (classes == 2)
    return features, classes


@given(arrays(bool, (3, 20), fill=st.nothing()))
def test_tree_lengths_agree_with_scipy(marked):
    distances = grid_distances((4, 5))
    expected = [
        minimum_spanning_tree(distances[np.ix_(row, row)]).sum() if row.any() else 0 for row in marked
    ]
    assert tree_lengths(marked, distances) == pytest.approx(expected, rel=1e-5)


def test_fitness_is_occupancy_over_tree_length():
    assert map_fitness(np.array([[0, 3, 5, 5, 11]]), np.array([0, 0, 1, 1, -1]), (3, 4)) == pytest.approx(
        4 / 12 / 4
    )


def test_only_the_separation_term_minds_classes_on_one_node():
    nodes, classes = (
        np.array([[0, 0, 11, 11, 5], [0, 0, 0, 0, 5], [0, 0, 0, 0, 11]]),
        np.array([0, 0, 1, 1, -1]),
    )
    paper, ours = map_fitness(nodes, classes, (3, 4)), map_fitness(nodes, classes, (3, 4), 2)
    assert paper[0] / paper[1] == pytest.approx(1.5)
    assert ours[0] / ours[1] > 10


def test_the_search_finds_planted_features_within_its_limit():
    search = FeatureSearch(*planted(), SMALL).run()
    assert {3, 17} <= set(search.best) and len(search.best) <= 4
    assert search.history == sorted(search.history) and search.history[-1] > search.history[0]
    assert search.history[-1] == search.history[-1 - SMALL.patience] > search.history[-2 - SMALL.patience]


def test_a_stopped_search_resumes_to_the_same_end():
    def stop(stage, done, total):
        if done == 3:
            raise CancelledError

    search = FeatureSearch(*planted(), SMALL)
    with pytest.raises(CancelledError):
        search.run(stop)
    assert len(search.history) == 3
    assert search.run().history == FeatureSearch(*planted(), SMALL).run().history


def test_new_labels_reset_the_fitness():
    features, classes = planted()
    features[:, 30] += 6 * (np.arange(45) % 2)
    search = FeatureSearch(features, classes, SMALL).run()
    search.relabel(features, np.arange(45) % 2)
    assert search.history == [] and not search.finished
    assert 30 in search.run().best
    with pytest.raises(PicksortError, match="at least one"):
        search.relabel(features, np.full(45, -1))


def test_constant_features_are_never_chosen():
    features, classes = planted()
    features[:, 20:] = 0
    assert FeatureSearch(features, np.where(classes == 1, 0, -1), SMALL).run().best.max() < 20


@pytest.mark.parametrize("count", [2, 3])
def test_the_svm_agrees_with_scikit_learn(count):
    (features, classes), new = planted(), planted(seed=1)[0]
    classes %= count
    svm = fit_svm(features, classes, np.arange(40), count + 1)
    reference = SVC(C=10, gamma=0.5 / 40, class_weight="balanced").fit(features, classes)
    assert (svm.scores(new).argmax(axis=1) == reference.predict(new)).all()


def test_chosen_features_win_among_much_noise():
    features, classes = planted(60, 100)
    found = fit_carta(features.__getitem__, classes, np.arange(100), settings=SMALL)
    new, truth = planted(300, 100, seed=1)
    assert found.uses_chosen and found.accuracy_chosen > found.accuracy_all
    assert (found.svm.probabilities(new).argmax(axis=1) == truth).mean() > 0.8


def test_the_choice_does_not_leak_on_pure_noise():
    figures = []
    for seed in range(4):
        features, classes = planted(36, 200, 0, seed)
        found = fit_carta(features.__getitem__, classes, np.arange(200), settings=SMALL, seed=seed)
        confidence = found.svm.probabilities(planted(99, 200, 0, 9)[0]).max(axis=1).mean()
        figures.append(
            [found.accuracy_chosen, found.accuracy_all, (found.held_out == classes).mean(), confidence]
        )
    assert np.mean(figures, axis=0) == pytest.approx([1 / 3] * 4, abs=0.11)
