"""Accuracy, probability quality and tree size on a directory of real data sets."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from benchmarks.measurement import (
    compute_geometric_mean,
    format_duration,
    format_ratio,
    measure_duration,
    print_header,
    print_row,
)
from benchmarks.tables import encode_one_hot_imputed, load_datasets, load_training_sets, split_folds

warnings.simplefilter("ignore", tl.UnseenValueWarning)


def cross_validate_model(estimator, X, y, folds):
    """Return accuracy, macro recall, macro AUC, log loss (probabilities clipped at 0.001) and mean leaf count."""
    out_of_fold = pd.DataFrame(0.0, y.index, sorted(y.unique()))
    leaf_counts = []
    for X_train, y_train, X_test, _ in split_folds(X, y, folds):
        model = clone(estimator).fit(X_train, y_train)
        out_of_fold.loc[X_test.index, list(model.classes_)] = model.predict_proba(X_test)
        leaf_counts.append(model.get_n_leaves())
    probabilities = out_of_fold.to_numpy()
    y_one_hot = y.to_numpy()[:, None] == out_of_fold.columns.to_numpy()
    is_correct = y_one_hot[np.arange(len(y)), probabilities.argmax(axis=1)]
    return (
        100 * is_correct.mean(),
        100 * np.mean([is_correct[class_mask].mean() for class_mask in y_one_hot.T]),
        roc_auc_score(y_one_hot, probabilities),
        -np.log(probabilities[y_one_hot].clip(1e-3)).mean(),
        np.mean(leaf_counts),
    )


def print_mean_scores(label, estimator, datasets):
    scores = np.array([cross_validate_model(estimator, *dataset) for dataset in datasets])
    accuracy, recall, auc, log_loss, _ = scores.mean(axis=0)
    leaf_count = compute_geometric_mean(scores[:, -1])
    print_row(label, f"{accuracy:.2f}", f"{recall:.2f}", f"{auc:.3f}", f"{log_loss:.3f}", f"{leaf_count:.1f}")


def benchmark_model_quality(directory):
    """Print the mean scores over the data sets, and the geometric mean of the leaf count."""
    datasets = [(X, y, folds) for _, X, y, folds in load_datasets(directory)]
    print_header("", "Accuracy", "Recall", "AUC", "Log loss", "Leaves")
    for estimator in (
        tl.TreeClassifier(),
        tl.TreeClassifier(smoothing="hierarchical"),
        tl.TreeClassifier(max_leaf_nodes=16),
        tl.TreeClassifier(max_leaf_nodes=8),
        tl.TreeClassifier(max_terms=3),
        tl.TreeClassifier(max_terms=3, max_leaf_nodes=8),
        tl.TreeClassifier(pruning="significance"),
        tl.TreeClassifier(pruning="cost_complexity"),
        tl.TreeClassifier(pruning="pessimistic"),
        tl.C45Classifier(),
    ):
        print_mean_scores(f"`{estimator}`", estimator, datasets)
    one_hot_datasets = [(pd.get_dummies(X), y, folds) for X, y, folds in datasets]
    for max_leaf_nodes in (None, 16, 8):
        peer = DecisionTreeClassifier(max_leaf_nodes=max_leaf_nodes, random_state=0)
        print_mean_scores(f"scikit-learn, {max_leaf_nodes or 'unlimited'} leaves", peer, one_hot_datasets)


def benchmark_small_trees(directory):
    """Time the search for 8 and 16 leaves against ConTree's optimal tree of depth 3, with a 5 s timeout per fit."""
    from pycontree import ConTree

    def fit_contree(X, y):
        return ConTree(max_depth=3, time_limit=5).fit(X, y)

    durations = {8: 0, 16: 0}
    peer_duration = 0
    for X, y in load_training_sets(directory):
        for max_leaf_nodes in durations:
            model = tl.TreeClassifier(max_leaf_nodes=max_leaf_nodes)
            durations[max_leaf_nodes] += measure_duration(partial(model.fit, X, y), 0.05)
        X_encoded = encode_one_hot_imputed(X).to_numpy()
        peer_duration += measure_duration(partial(fit_contree, X_encoded, pd.factorize(y)[0]), 0.05)
    print_header("All data sets", "treelearn", "ConTree, depth 3", "Peer / treelearn")
    for max_leaf_nodes, duration in durations.items():
        speedup = format_ratio(peer_duration, duration)
        print_row(f"{max_leaf_nodes} leaves", format_duration(duration), format_duration(peer_duration), speedup)
