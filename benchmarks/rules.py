"""find_rules against other rule learners, and surrogates against scikit-learn's tree, on held-out rows."""

import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from benchmarks.measurement import format_duration, measure_duration, print_header, print_row, time_call
from benchmarks.tables import (
    anonymize_columns,
    encode_one_hot_imputed,
    generate_table,
    get_minority_class,
    load_datasets,
    split_folds,
)
from benchmarks.weka import WEKA_JAR, write_arff

MIN_COVERAGE = 0.01
MIN_PRECISIONS = (0.8, 0.9)


class PeerRule(NamedTuple):
    n_conditions: int
    mask: np.ndarray  # Over all rows, training and test.


def to_code_strings(column):
    return column.cat.codes.map("v{}".format).astype(object)


# Each of the next four functions takes all rows, the training mask and the boolean training labels. It returns the
# fit time in seconds and a list of PeerRule.


def fit_jrip(X, is_train, y_train):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.arff")
        write_arff(path, X[is_train], y_train.astype("category"))
        command = ["java", "-cp", WEKA_JAR, "weka.classifiers.rules.JRip", "-t", path, "-T", path]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rules = []
    for antecedent in re.findall(r"^(.+) => class=c1", output, re.MULTILINE):
        conditions = re.findall(r"\(a(\d+) (\S+) (\S+)\)", antecedent)
        mask = np.ones(len(X), bool)
        for column_index, operator, value in conditions:
            column = X.iloc[:, int(column_index)]
            if operator == "=":
                mask &= column.cat.codes == int(value[1:])
            elif operator == "<=":
                mask &= column <= float(value)
            else:
                mask &= column >= float(value)
        rules.append(PeerRule(len(conditions), np.asarray(mask)))
    return float(re.search(r"build model: ([\d.]+)", output)[1]), rules


def fit_wittgenstein(X, is_train, y_train):
    from wittgenstein import RIPPER

    table = X.apply(
        lambda column: to_code_strings(column) if column.dtype == "category" else column.fillna(column.median())
    )
    start_time = time.perf_counter()
    model = RIPPER(random_state=0)
    model.fit(table[is_train], y_train, pos_class=True)
    duration = time.perf_counter() - start_time
    binned = model.bin_transformer_.transform(table.copy())
    return duration, [
        PeerRule(len(rule.conds), X.index.isin(rule.covers(binned).index)) for rule in model.ruleset_.rules
    ]


def fit_skope_rules(X, is_train, y_train):
    # This unused module of imodels 3.0.4 passes a parameter that scikit-learn 1.10 removed, and fails on import.
    sys.modules.setdefault("imodels.util.automl", mock.Mock())
    from imodels import SkopeRulesClassifier

    table = anonymize_columns(encode_one_hot_imputed(X))
    start_time = time.perf_counter()
    model = SkopeRulesClassifier(precision_min=0.5, random_state=0)
    model.fit(table[is_train].to_numpy(), y_train.to_numpy(int), list(table))
    duration = time.perf_counter() - start_time
    return duration, [PeerRule(text.count(" and ") + 1, table.eval(text).to_numpy()) for text in map(str, model.rules_)]


def fit_pysubgroup(X, is_train, y_train):
    import pysubgroup as ps

    table = X.apply(lambda column: to_code_strings(column) if column.dtype == "category" else column)
    training_table = table[is_train].assign(target_=y_train)
    start_time = time.perf_counter()
    selectors = ps.create_selectors(training_table, nbins=8, intervals_only=False, ignore=["target_"])
    task = ps.SubgroupDiscoveryTask(
        training_table, ps.BinaryTarget("target_", True), selectors, ps.StandardQF(0.3), result_set_size=20, depth=3
    )
    subgroups = [subgroup for _, subgroup in ps.BeamSearch().execute(task).to_descriptions()]
    duration = time.perf_counter() - start_time
    return duration, [
        PeerRule(max(len(subgroup.selectors), 1), np.asarray(subgroup.covers(table))) for subgroup in subgroups
    ]


PEERS = {
    "Weka JRip": fit_jrip,
    "wittgenstein": fit_wittgenstein,
    "SkopeRules": fit_skope_rules,
    "pysubgroup": fit_pysubgroup,
}


def select_covering_rules(rules, is_train, is_positive, min_precision):
    """Greedily select the rule that adds the most training true positives with at least `min_precision`.

    Return the total number of conditions, and the mask of the rows that the selected rules cover.
    """
    rules = [rule for rule in rules if rule.mask[is_train].mean() >= MIN_COVERAGE]
    min_new_rows = MIN_COVERAGE / 4 * is_train.sum()
    is_covered = np.zeros(len(is_train), bool)
    n_conditions = 0
    while True:
        candidates = []
        for rule in rules:
            new_labels = is_positive[is_train & rule.mask & ~is_covered]
            if len(new_labels) >= min_new_rows and new_labels.mean() >= min_precision:
                candidates.append((new_labels.sum(), rule))
        if not candidates:
            return n_conditions, is_covered
        _, best_rule = max(candidates, key=lambda candidate: candidate[0])
        is_covered |= best_rule.mask
        n_conditions += best_rule.n_conditions


def evaluate_rule_learners(X, y, folds, max_train_rows):
    """Yield the scores of each learner at each of MIN_PRECISIONS, on folds 0 and 1."""
    is_positive = (y == get_minority_class(y)).to_numpy()
    is_test = folds < 2
    is_train = np.zeros(len(y), bool)
    is_train[np.random.default_rng(0).permutation(np.flatnonzero(~is_test))[:max_train_rows]] = True
    y_train = pd.Series(is_positive, X.index, name="target_")[is_train]
    n_test_positives = is_positive[is_test].sum()
    peer_fits = {name: fit_peer(X, is_train, y_train) for name, fit_peer in PEERS.items()}
    for min_precision in MIN_PRECISIONS:
        duration, rules = time_call(
            partial(tl.find_rules, X[is_train], y_train, True, min_precision, MIN_COVERAGE), 0.05
        )
        results = {"treelearn": (duration, rules.n_conditions, rules.predict(X))}
        for name, (peer_duration, peer_rules) in peer_fits.items():
            results[name] = (peer_duration, *select_covering_rules(peer_rules, is_train, is_positive, min_precision))
        for name, (duration, n_conditions, is_covered) in results.items():
            yield {
                "min_precision": min_precision,
                "learner": name,
                "recall": (is_covered & is_positive)[is_test].sum() / n_test_positives,
                "covered_per_positive": is_covered[is_test].sum() / n_test_positives,
                "n_conditions": n_conditions,
                "duration": duration,
            }


def benchmark_rule_search(directory, max_train_rows=5000):
    """Compare the rules for the minority class of each binary data set."""
    records = []
    for _, X, y, folds in load_datasets(directory):
        if y.nunique() == 2:
            records.extend(evaluate_rule_learners(X, y, folds, int(max_train_rows)))
    print_header("Requested precision", "Learner", "Precision", "Recall", "Conditions", "Total time")
    for (min_precision, learner), scores in pd.DataFrame(records).groupby(["min_precision", "learner"], sort=False):
        precision = scores["recall"].sum() / scores["covered_per_positive"].sum()
        print_row(
            min_precision,
            learner,
            f"{precision:.1%}",
            f"{scores['recall'].mean():.1%}",
            f"{scores['n_conditions'].mean():.1f}",
            format_duration(scores["duration"].sum()),
        )
    X, y = generate_table(1_000_000)
    print(f"\n1,000,000 × 28: {format_duration(measure_duration(lambda: tl.find_rules(X, y, 1)))}")


def benchmark_surrogates(directory, n_folds=2):
    """Print the disagreement with LightGBM, on data sets of 300 to 11,000 rows, at most 6 classes and 70 columns."""
    import lightgbm

    disagreement_rates = []
    for _, X, y, folds in load_datasets(directory):
        if not (300 <= len(X) <= 11_000 and y.nunique() <= 6 and X.shape[1] <= 70):
            continue
        for X_train, y_train, X_test, _ in list(split_folds(anonymize_columns(X), y, folds))[: int(n_folds)]:
            black_box = lightgbm.LGBMClassifier(verbose=-1).fit(X_train, y_train)
            peer = DecisionTreeClassifier(max_leaf_nodes=16, random_state=0)
            peer.fit(pd.get_dummies(X_train), black_box.predict(X_train))
            predictions = [peer.predict(pd.get_dummies(X_test))]
            for max_terms in (1, 3):
                surrogate = tl.surrogate(black_box, X_train, max_leaf_nodes=16, max_terms=max_terms)
                predictions.append(surrogate.predict(X_test))
            expected = black_box.predict(X_test)
            disagreement_rates.append([np.mean(actual != expected) for actual in predictions])
    labels = ["scikit-learn, on predicted labels", "`surrogate`", "With `max_terms=3`"]
    mean_rates = np.mean(disagreement_rates, axis=0)
    print_header("16 leaves", "Disagreement with LightGBM", "Reduction from scikit-learn")
    for label, rate in zip(labels, mean_rates, strict=True):
        print_row(label, f"{rate:.2%}", f"{1 - rate / mean_rates[0]:.0%}")
