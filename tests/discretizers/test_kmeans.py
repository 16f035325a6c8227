"""One-dimensional k-means, against a brute-force search."""

import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from sklearn import cluster as sklearn_cluster

import treelearn as tl
from tests.discretizers.helpers import PLAY, TEMPERATURES, generate_contingency_table
from tests.tables import seeds
from treelearn.discretizers import KMeans


def split_clusters(points, cuts):
    return np.split(points, np.searchsorted(points, cuts, side="right"))


def compute_squared_error(points, cuts):
    return sum(cluster.var() * len(cluster) for cluster in split_clusters(points, cuts))


@given(seed=seeds)
def test_exact_kmeans_minimizes_squared_error_and_lloyd_converges(seed):
    values, counts = generate_contingency_table(seed)
    points = np.repeat(values, counts.sum(axis=1).astype(int))
    n_bins = min(2 + seed % 4, len(values))
    min_error = min(compute_squared_error(points, cuts) for cuts in itertools.combinations(values[:-1], n_bins - 1))
    assert compute_squared_error(points, KMeans(n_bins)(values, counts)) == pytest.approx(min_error)
    lloyd_cuts = KMeans(n_bins, "lloyd", seed)(values, counts)
    means = np.array([cluster.mean() for cluster in split_clusters(points, lloyd_cuts)])
    np.testing.assert_allclose(lloyd_cuts, (means[1:] + means[:-1]) / 2)
    assert compute_squared_error(points, lloyd_cuts) >= min_error - 1e-9


def test_steps_from_initial_centers_match_hand_computation():
    steps = KMeans(2, "lloyd", initial_centers=[70, 64]).steps([*TEMPERATURES["temperature"], np.nan, np.inf])
    means = [129 / 2, 901 / 12, 266 / 4, 764 / 10, 407 / 6, 623 / 8, 551 / 8, 479 / 6]
    assert steps["iteration"].tolist() == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert steps["center"].tolist() == pytest.approx([64, 70, *means])
    assert steps["mean"].tolist() == pytest.approx([*means, *means[-2:]])
    assert steps["rows"].tolist() == [2, 12, 4, 10, 6, 8, 8, 6, 8, 6]
    assert steps.loc[2:3, ["minimum", "maximum"]].to_numpy().tolist() == [[64, 69], [70, 85]]


def test_tie_goes_to_lower_center_and_empty_cluster_is_dropped():
    steps = KMeans(4, "lloyd", initial_centers=[-50, 1, 3, 90]).steps([1, 2, 3])
    assert steps[["center", "rows", "mean"]].to_numpy().tolist() == [[1, 2, 1.5], [3, 1, 3], [1.5, 2, 1.5], [3, 1, 3]]


@pytest.mark.parametrize("seed", range(3))
def test_weighted_steps_and_cuts_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(200, 1)), rng.integers(1, 4, 200)
    reference = sklearn_cluster.KMeans(3, init=X[:3], tol=0).fit(X, sample_weight=weights)
    centers = np.sort(reference.cluster_centers_[:, 0])
    method = KMeans(3, "lloyd", initial_centers=X[:3, 0])
    np.testing.assert_allclose(method.steps(X[:, 0], weights)["mean"][-3:], centers)
    discretizer = tl.Discretizer(method, cut_placement="midpoint").fit(X, sample_weight=weights)
    np.testing.assert_allclose(discretizer.cuts_["x0"], (centers[1:] + centers[:-1]) / 2)


def test_steps_from_random_centers_end_at_fitted_cuts():
    method = KMeans(3, "lloyd", random_state=4)
    means = method.steps(TEMPERATURES["temperature"])["mean"].to_numpy()[-3:]
    cuts = tl.Discretizer(method, cut_placement="midpoint").fit(TEMPERATURES).cuts_["temperature"]
    np.testing.assert_allclose(cuts, (means[1:] + means[:-1]) / 2)


def test_initial_centers_apply_in_tree_and_are_saved(tmp_path):
    method = KMeans(2, "lloyd", initial_centers=[64, 70])
    tl.ID3Classifier(discretizer=method, max_depth=1).fit(TEMPERATURES, PLAY).save(tmp_path / "tree.json")
    model = tl.load(tmp_path / "tree.json")
    assert model.discretizer == method
    assert np.bincount(model.apply(TEMPERATURES)).tolist() == [0, 8, 6]  # The optimal clusters have 10 and 4 rows.


def test_pickle_without_initial_centers_gets_default():
    method = KMeans(3)
    del vars(method)["initial_centers"]
    restored = pickle.loads(pickle.dumps(method))
    assert restored == KMeans(3)
    assert restored([0, 2, 10, 20], np.ones((4, 1))).tolist() == [5.5, 15]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KMeans(initial_centers=[1, 2]), "require n_bins=2 and algorithm='lloyd'"),
        (lambda: KMeans(2, "lloyd", initial_centers=[1, 1]), "distinct, finite numbers"),
        (lambda: KMeans(2, "lloyd", initial_centers=[1, np.nan]), "distinct, finite numbers"),
        (lambda: KMeans(2, "lloyd", initial_centers=["1", "2"]), "distinct, finite numbers"),
        (lambda: KMeans(2).steps([1, 2, 3]), "Pass algorithm='lloyd'"),
        (lambda: KMeans(2, "lloyd").steps([1, 1, np.nan]), "at least two distinct"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises(ValueError, match=message):
        call()
