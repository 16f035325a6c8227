"""The discretizers: speed, effect on classifier accuracy, and scorecard bins against optbinning's."""

import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import KBinsDiscretizer

import treelearn as tl
from benchmarks.measurement import (
    compute_geometric_mean,
    format_duration,
    format_ratio,
    measure_duration,
    print_header,
    print_row,
    time_call,
)
from benchmarks.tables import generate_table, get_minority_class, load_datasets, split_folds
from benchmarks.weka import run_weka
from examples.discretizers import cross_validate_methods
from examples.scorecard import fit_bins

warnings.simplefilter("ignore", (UserWarning, FutureWarning))
KBINS_STRATEGIES = {"equal_width": "uniform", "equal_frequency": "quantile", "kmeans": "kmeans"}
OPTBINNING_LIMITS = {"max_n_bins": 6, "min_bin_size": 0.05}
WEKA_ROWS = 100_000


def measure_transformer(transformer, X, y=None):
    """Return the durations of fit and transform."""
    fit_duration = measure_duration(lambda: transformer.fit(X, y))
    return fit_duration, measure_duration(lambda: transformer.transform(X), 0.5)


def measure_optbinning(X, y):
    """Return the durations of fit and transform, with one OptimalBinning per column."""
    from optbinning import OptimalBinning

    def fit_columns():
        return [OptimalBinning(monotonic_trend="auto_asc_desc", **OPTBINNING_LIMITS).fit(column, y) for column in X.T]

    def transform_columns():
        return [binning.transform(column, "indices") for binning, column in zip(binnings, X.T, strict=True)]

    fit_duration, binnings = time_call(fit_columns)
    return fit_duration, measure_duration(transform_columns, 0.5)


def format_peer_columns(peer_name, peer_durations, durations):
    ratios = map(format_ratio, peer_durations, durations, strict=True)
    return [peer_name, *map(format_duration, peer_durations), ", ".join(ratios)]


def benchmark_discretizer_speed():
    """Time each method on 1,000,000 × 8 floats. KBinsDiscretizer's default subsampling is disabled."""
    X, y = generate_table(1_000_000, 8)
    sort_duration = measure_duration(lambda: [np.sort(column) for column in X.T])
    print_header(
        "Method", "Fit", "Fit / NumPy sort", "Transform", "Peer", "Peer fit", "Peer transform", "Peer / treelearn"
    )
    for name in [*tl.discretizers.METHODS, "scorecard"]:
        if name == "scorecard":
            discretizer = tl.Discretizer(max_bins=6, min_share=0.05, monotonic="auto")
            is_supervised = True
        else:
            discretizer = tl.Discretizer(name)
            is_supervised = tl.discretizers.METHODS[name].supervised
        discretizer.fit_transform(X[:500], y[:500])  # Loads the compiled kernels.
        durations = measure_transformer(discretizer, X, y if is_supervised else None)
        if name in KBINS_STRATEGIES:
            peer = KBinsDiscretizer(5, encode="ordinal", strategy=KBINS_STRATEGIES[name], subsample=None)
            peer_columns = format_peer_columns("KBinsDiscretizer", measure_transformer(peer, X), durations)
        elif name == "scorecard":
            peer_columns = format_peer_columns("optbinning", measure_optbinning(X, y), durations)
        else:
            peer_columns = ["", "", "", ""]
        fit_duration, transform_duration = durations
        relative_duration = f"{fit_duration / sort_duration:.1f}"
        print_row(
            name, format_duration(fit_duration), relative_duration, format_duration(transform_duration), *peer_columns
        )

    X = X[:WEKA_ROWS]
    y = y[:WEKA_ROWS]
    weka_duration = float(run_weka(pd.DataFrame(X), pd.Series(y, dtype="category"), "mdlp-seconds"))
    duration = measure_duration(lambda: tl.Discretizer("mdlp").fit_transform(X, y))
    print(
        f"\nMDLP, fit and transform of {WEKA_ROWS:,} rows: {format_duration(duration)}; "
        f"Weka {format_duration(weka_duration)} ({format_ratio(weka_duration, duration)})."
    )


def benchmark_discretizer_accuracy(directory):
    """Print the accuracy on numeric columns only, over the data sets that have at least four."""
    results = []
    for _, X, y, folds in load_datasets(directory):
        if X.select_dtypes("number").dropna(axis=1, how="all").shape[1] >= 4:
            splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
            results.append(cross_validate_methods(X, y, splits))
    by_method = pd.concat(results).groupby("method", sort=False)
    summary = by_method.mean()
    for name in ("bins", "leaves, local"):
        summary[name] = by_method[name].agg(compute_geometric_mean)
    print_header(f"{len(results)} data sets", *summary.columns)
    for name, scores in summary.iterrows():
        print_row(name, *("" if np.isnan(score) else f"{score:.1f}" for score in scores))


def benchmark_information_value(path, target="Churn"):
    """Print each column's information value with at most 6 bins of at least 5%; if numeric, also when monotonic."""
    from optbinning import OptimalBinning

    X = tl.read_table(path)
    y = X.pop(target)
    events = (y == y.max()).astype(int)
    print_header("Column", "treelearn", "optbinning", "treelearn / optbinning")
    for name in X.columns[X.nunique().between(3, 0.95 * len(X))]:
        is_numeric = X[name].dtype.kind in "fi"
        variants = [(name, None, None)]
        if is_numeric:
            variants.append((f"{name}, monotonic", "auto", "auto_asc_desc"))
        for label, monotonic, peer_trend in variants:
            discretizer = tl.Discretizer(max_bins=6, min_share=0.05, monotonic=monotonic, group_categories=True)
            bin_table = discretizer.fit(X[[name]], y).table(name)
            # optbinning assigns zero to a bin that lacks a class, so such bins are excluded here too.
            value = bin_table["iv"][bin_table.filter(like="count_").all(axis=1)].sum()
            dtype = "numerical" if is_numeric else "categorical"
            peer = OptimalBinning(dtype=dtype, monotonic_trend=peer_trend, **OPTBINNING_LIMITS)
            peer_value = peer.fit(X[name].to_numpy(), events).binning_table.build()["IV"]["Totals"]
            print_row(label, f"{value:.4f}", f"{peer_value:.4f}", f"{value / peer_value:.1%}")


def fit_treelearn_encoder(X, y):
    """Return a function that maps a table to weights of evidence."""
    return fit_bins(X, y, True).transform


def fit_optbinning_encoder(X, y):
    """Return a function that maps a table to weights of evidence."""
    from optbinning import BinningProcess

    categorical_columns = list(X.select_dtypes(exclude="number"))
    dtypes = dict.fromkeys(categorical_columns, object)
    fit_parameters = {name: {"monotonic_trend": "auto_asc_desc"} for name in X if name not in categorical_columns}
    process = BinningProcess(
        list(X), categorical_variables=categorical_columns, binning_fit_params=fit_parameters, **OPTBINNING_LIMITS
    )
    process.fit(X.astype(dtypes), y)
    return lambda table: process.transform(table.astype(dtypes), metric_missing="empirical")


def cross_validate_auc(fit_encoder, X, y, folds):
    """Return the mean held-out AUC of a logistic regression on the encoded columns."""
    scores = []
    for X_train, y_train, X_test, y_test in split_folds(X, y, folds):
        encode_table = fit_encoder(X_train, y_train)
        regression = LogisticRegression(max_iter=1000).fit(encode_table(X_train), y_train)
        scores.append(roc_auc_score(y_test, regression.decision_function(encode_table(X_test))))
    return np.mean(scores)


def benchmark_credit_scoring(directory):
    """Print the held-out AUC of a logistic regression on weights of evidence, on the credit data sets."""
    print_header("Data set", "treelearn", "optbinning")
    dataset_scores = []
    for name, X, y, folds in load_datasets(directory):
        if not name.startswith(("credit", "hmeq", "lending")):
            continue
        is_event = y == get_minority_class(y)
        scores = [
            cross_validate_auc(fit, X, is_event, folds) for fit in (fit_treelearn_encoder, fit_optbinning_encoder)
        ]
        dataset_scores.append(scores)
        print_row(name, *(f"{score:.4f}" for score in scores))
    print_row("Mean", *(f"{score:.4f}" for score in np.mean(dataset_scores, axis=0)))
