"""Calls on a small table that together reach every kernel. A kernel's signature does not depend on the table."""

import numpy as np
import pandas as pd

import treelearn as tl
from treelearn.data.preprocessing import build_training_dataset
from treelearn.discretizers import METHODS, Cuts
from treelearn.evaluation.ranking import discretize_columns
from treelearn.evaluation.shapley import compute_shapley_values
from treelearn.model.tree import compact_tree
from treelearn.runtime.threads import SINGLE_THREAD_POOL
from treelearn.training.certain_rules.candidates import collect_root_bins
from treelearn.training.certain_rules.feature_pairs import propose_feature_pair_rules
from treelearn.training.certain_rules.residuals import Residuals
from treelearn.training.config import TrainingConfig
from treelearn.training.evidence import compute_tree_evidence
from treelearn.training.forced_splits.stumps import build_interval_stump
from treelearn.training.grower.grow import load_grower
from treelearn.training.in_memory_backend import InMemoryBackend
from treelearn.training.pipeline import bin_training_rows
from treelearn.training.pruning.cost_complexity import compute_effective_alphas

_rng = np.random.default_rng(0)
X = pd.DataFrame({"a": _rng.normal(size=600), "b": _rng.normal(size=600), "c": _rng.choice(list("pqrst"), 600)})
y = X["a"] + X["b"] + X["c"].isin(["p", "s"]) + _rng.normal(0, 0.3, 600) > 0.4
X.loc[::9, "b"] = np.nan


def compile_grower() -> None:
    """Compile the growth loop."""
    load_grower()


def compile_other_fit_kernels() -> None:
    """Compile the other kernels of a default fit and of its validation, in the order in which a fit needs them."""
    config = TrainingConfig(pruning=None)
    dataset = build_training_dataset(X, y)
    rows = bin_training_rows(dataset, config, SINGLE_THREAD_POOL)
    backend = InMemoryBackend(rows, config, SINGLE_THREAD_POOL)
    stump = backend.recount_tree(compact_tree(build_interval_stump(1, np.zeros(1), 0, 2)))
    compute_effective_alphas(stump, np.ones(len(stump.nodes)))
    propose_feature_pair_rules(Residuals(backend, stump, stump.counts.argmax(axis=1)), collect_root_bins(backend))
    compute_tree_evidence(backend, backend.schema, stump)
    discretize_columns(dataset, "mdlp", None)


def compile_discretizers() -> None:
    """Compile the discretizers, as transformers."""
    for method in METHODS:
        tl.Discretizer(method).fit(X, y).transform(X)
    tl.Discretizer("naive", cut_placement="midpoint").fit(X[:20], y[:20])
    tl.Discretizer(monotonic="auto").fit(X, y)
    tl.Discretizer("equal_width").fit(X)
    tl.rank_attributes(X, y)


def compile_learners() -> None:
    """Compile the other learners and pruning methods, and the methods of a fitted tree."""
    model = tl.TreeClassifier(max_leaf_nodes=4).fit(X, y)
    model.predict(X.iloc[0].to_dict())
    model.prune(2)
    tl.TreeClassifier(max_depth=3, pruning=None).fit(X, y).rules().simplify(X, y)
    compute_shapley_values(model.model_, build_training_dataset(X, y).values, 0, 1)
    tl.find_rules(X, y, True)
    tl.TreeClassifier(pruning="significance").fit(X, y)
    tl.C45Classifier().fit(X, y).predict(X)
    tl.CHAIDClassifier().fit(X, y)
    for method in (Cuts([0]), lambda values, counts: [0]):
        tl.TreeClassifier(discretizer={"a": method}, pruning=None, max_depth=1).fit(X, y)


def compile_oblique_splits() -> None:
    """Compile the search for linear combinations."""
    tl.TreeClassifier(max_terms=2).fit(X, y).predict(X)
    tl.TreeClassifier(max_terms=2, discretizer="mdlp", discretize="global").fit(X, y)
