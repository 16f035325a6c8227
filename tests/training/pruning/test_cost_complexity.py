"""Cost-complexity pruning, compared with exhaustive enumeration and with scikit-learn."""

import functools
import itertools

import numpy as np
import pytest
from hypothesis import given
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from tests.tables import generate_mixed_table, seeds
from treelearn.model.tree import compact_tree
from treelearn.training.pruning.cost_complexity import compute_effective_alphas, prune_to_leaf_count
from treelearn.training.pruning.losses import NodeLosses


def enumerate_subtrees(tree, node=0):
    """Return the leaves of every pruned subtree that is rooted at ``node``."""
    if tree.is_leaf[node]:
        return [[node]]
    combinations = itertools.product(*(enumerate_subtrees(tree, child) for child in tree.get_children(node)))
    return [[node], *(list(itertools.chain(*combination)) for combination in combinations)]


@given(seed=seeds)
def test_pruning_by_alpha_or_leaf_count_finds_optimal_subtree(seed):
    categorical_split = "subset" if seed % 2 else "multiway"
    estimator = tl.TreeClassifier(pruning=None, max_depth=2 + seed % 2, categorical_split=categorical_split)
    model = estimator.fit(*generate_mixed_table(seed)).model_
    tree = model.tree
    compute_risks = functools.partial(NodeLosses(*model.costs).compute_risks, risk_weights=(0.6, 0.24))
    risks = compute_risks(tree.counts)
    subtrees = [(len(leaves), risks[leaves].sum()) for leaves in enumerate_subtrees(tree)]
    for ccp_alpha in (0.1, 1, 3):
        pruned = compact_tree(tree, compute_effective_alphas(tree, risks) <= ccp_alpha)
        expected = min(risk + ccp_alpha * leaf_count for leaf_count, risk in subtrees)
        assert (compute_risks(pruned.counts) + ccp_alpha)[pruned.is_leaf].sum() == pytest.approx(expected)
    for max_leaves in (2, 3, 5):
        pruned, _ = prune_to_leaf_count(tree, risks, max_leaves)
        expected = min(risk for leaf_count, risk in subtrees if leaf_count <= max_leaves)
        assert pruned.n_leaves <= max_leaves
        assert compute_risks(pruned.counts)[pruned.is_leaf].sum() == pytest.approx(expected)


@pytest.mark.parametrize("ccp_alpha", [0.01, 0.02, 0.04])
def test_ccp_alpha_matches_scikit_learn(ccp_alpha):
    X, y = make_classification(250, 6, n_informative=6, n_redundant=0, flip_y=0.3, random_state=3)
    parameters = {"criterion": "entropy", "ccp_alpha": ccp_alpha, "min_samples_leaf": 15}
    model = tl.TreeClassifier(pruning="cost_complexity", smoothing=None, **parameters).fit(X, y)
    reference = DecisionTreeClassifier(random_state=0, **parameters).fit(X, y)
    # The probabilities are sorted, because tied features can assign the same counts to different rows.
    np.testing.assert_allclose(np.sort(model.predict_proba(X)[:, 0]), np.sort(reference.predict_proba(X)[:, 0]))


def test_pruning_path_matches_model_and_prune_returns_copy(churn):
    model = tl.TreeClassifier().fit(*churn)
    path = model.pruning_path().set_index("leaves")
    leaf_count = model.get_n_leaves()
    # The significance tests can give the model a size between two sizes of the path, and other splits.
    smaller, larger = path.loc[:leaf_count].iloc[-1], path.loc[leaf_count:].iloc[0]
    training_error = 1 - model.score(*churn)
    assert larger["training_error"] - 1e-3 <= training_error <= smaller["training_error"] + 3e-3
    assert larger["held_out_error"] < path.loc[1, "held_out_error"] / 2
    assert model.prune(5).get_n_leaves() == 5
    assert model.get_n_leaves() == leaf_count


@pytest.mark.parametrize("n_copies", [1, 3])
def test_pruning_path_standard_errors_match_those_of_a_single_leaf(churn, n_copies):
    X, y = (part.iloc[:1000] for part in churn)
    path = tl.TreeClassifier().fit(X.loc[X.index.repeat(n_copies)], y.repeat(n_copies)).pruning_path()
    is_rare = y == "yes"
    rate = is_rare.mean()
    losses = {"error": is_rare, "brier": 2 * (is_rare - rate) ** 2, "log_loss": -np.log(abs(1 - is_rare - rate))}
    for name, row_losses in losses.items():
        assert path[f"held_out_{name}_se"][0] == pytest.approx(row_losses.sem(), rel=0.02)
    assert path.notna().all(axis=None)


def test_pruning_path_without_cross_validation_has_no_held_out_columns(churn):
    path = tl.TreeClassifier(pruning="significance").fit(*churn).pruning_path()
    assert list(path) == ["leaves", "training_error", "training_log_loss"]
