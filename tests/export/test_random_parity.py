"""On random tables and options, exports and printed rules give the model's result, or an error that names the cause.

Set TREELEARN_TEST_PARITY_EXAMPLES to run more examples.
"""

import contextlib
import os

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.engines import SQL_ENGINES, assert_agrees, run_in_python, run_in_records
from tests.export.column_types import COLUMN_FACTORIES, UNSUPPORTED_TYPES, convert_to_database_types
from tests.export.interchange_engines import INTERCHANGE_ENGINES, PMML_ENGINES, run_in_onnx
from tests.tables import ESTIMATOR_FACTORIES, MARKUP, ignore_unseen

pytestmark = [ignore_unseen, pytest.mark.filterwarnings("ignore::treelearn.ColumnWarning")]
N_EXAMPLES = int(os.environ.get("TREELEARN_TEST_PARITY_EXAMPLES", "12"))
N_ROWS = 120  # The first two thirds are the training rows.
NAMES = [*MARKUP, "x", "two words", "a.b", "select", "and", "label", "prediction", "node", "Größe", "2026", "50%", "`"]
CLASS_LABELS = [
    ["no", "yes", "maybe", "No"],
    [False, True],
    [-1, 0, 1, 10],
    [1.0, 2.0, 3.0],
    ["1", "01", "1.5"],
    MARKUP[:4],
    MARKUP[4:8],
    ["клиент с высоким риском оттока: да", "клиент с высоким риском оттока: нет", "≤50€"],
]
STRING_TYPES = ("strings", "markup", "zero-padded codes")
DATE_TYPES = ("days", "milliseconds", "nanoseconds", "time zone", "dates as text", "periods")
# PMML and ONNX take doubles. Each function returns the numbers that the `COLUMN_FACTORIES` entry represents.
NUMBER_FACTORIES = {
    "numbers as text": lambda n: n + 0.5,
    "currency": lambda n: n * 700.25,
    "accounting": lambda n: (n * 300.0).mask(n < 5, n - 5.5),
    "decimal commas": lambda n: (n + 1) * 1000 + 250.5,
    "units": lambda n: n * 700.0,
    "times of day": lambda n: 2 * n + 300 * n / 3600,
    "uint64": lambda n: n * 2.0**50 + 2.0**63,
    "durations": lambda n: n * 7 / 24,
}
# The column types for which an export may raise.
REJECTED_TYPES = {
    run_in_onnx: (*DATE_TYPES, "durations"),
    **dict.fromkeys(PMML_ENGINES, ("decimal commas",)),
}


def choose(rng, options):
    return options[rng.integers(len(options))]


def generate_table(rng):
    """Return a table, its copy with numbers in place of formatted ones, the labels, and the type of each column."""
    names = rng.choice(NAMES, rng.integers(1, 5), replace=False).tolist()
    column_types = {name: choose(rng, [*COLUMN_FACTORIES, *["floats", "strings"] * 3]) for name in names}
    integers = pd.DataFrame(rng.integers(12, size=(N_ROWS, len(names))), columns=names)
    labels = choose(rng, CLASS_LABELS)
    signal = integers @ rng.uniform(0.5, 1, len(names)) + rng.normal(size=N_ROWS) * choose(rng, [0, 1, 3])
    y = pd.Series(np.array(labels)[pd.qcut(signal.rank(method="first"), len(labels), labels=False)])
    X, X_numeric = pd.DataFrame(), pd.DataFrame()
    is_new = integers.index >= N_ROWS * 2 // 3
    for name, column_type in column_types.items():
        missing_rate = np.where(is_new, 0.15, choose(rng, [0, 0.15])) * (column_type != "uint64")
        is_missing = rng.random(N_ROWS) < missing_rate
        values = COLUMN_FACTORIES[column_type](integers[name])
        if column_type in STRING_TYPES:
            values = values.mask(is_new & (rng.random(N_ROWS) < 0.15), "unseen")
        X[name] = X_numeric[name] = values.mask(is_missing)
        if column_type in NUMBER_FACTORIES:
            X_numeric[name] = NUMBER_FACTORIES[column_type](integers[name]).mask(is_missing)
    return X, X_numeric, y.rename(choose(rng, [None, "target", "<i>"])), column_types


def generate_model(rng, X, y, column_types):
    """Fit a learner with random options."""
    classes = y.unique().tolist()
    options = {"discretizer": choose(rng, ["binary"] * 12 + list(tl.discretizers.METHODS))}
    if options["discretizer"] != "binary":
        options["discretize"] = choose(rng, ["local", "global"])
    if rng.random() < 0.3:
        options["costs"] = {(classes[0], classes[1]): 4.5}
    if rng.random() < 0.3 and options["discretizer"] == "binary":  # Other discretizers may allow no split.
        name = choose(rng, list(X))
        options["steering"] = {"split": name, "1": choose(rng, [{}, {"decision": classes[0]}])}
        if column_types[name] == "floats":
            options["steering"]["cuts"] = [0.1, 0.11, 5]  # The second and fourth branches have no rows.
    learner = choose(rng, [tl.TreeClassifier] * 3 + [tl.C45Classifier, tl.ID3Classifier])
    if learner is tl.TreeClassifier:
        options |= {
            "missing": choose(rng, ["branch", "fractional"]),
            "pruning": choose(rng, ["auto", "pessimistic", None]),
            "categorical_split": choose(rng, ["subset", "multiway"]),
            "smoothing": choose(rng, ["laplace", "hierarchical", None]),
        }
        if options["discretizer"] == "binary":
            options["max_terms"] = choose(rng, [1, 3])
    model = learner(**options).fit(X, y)
    return model.with_threshold(0.3, classes[0]) if rng.random() < 0.3 else model


def assert_agrees_or_refuses(run, model, X, column_types):
    """Assert that ``run`` gives the model's result, or that the export names a column that it cannot express."""
    rejected = [name for name, column_type in column_types.items() if column_type in REJECTED_TYPES.get(run, ())]
    rejected += ["label"] if run is run_in_onnx else []
    try:
        with contextlib.suppress(pytest.skip.Exception):  # The engine is not available.
            assert_agrees(run, model, X)
    except ValueError as error:
        if not any(repr(name) in str(error) for name in rejected):
            raise
        with pytest.raises(ValueError, match="before fitting|fit again"):
            model.to_onnx() if run is run_in_onnx else model.to_pmml()


def generate_chaid_model(rng, X, y, column_types):
    """Fit CHAID with lenient tests, so that it has many multiway splits."""
    return ESTIMATOR_FACTORIES["chaid"]().set_params(n_intervals=choose(rng, [3, 10])).fit(X, y)


@pytest.mark.parametrize(
    ("fit_model", "seed"),
    [(generate_model, seed) for seed in range(N_EXAMPLES)]
    + [(generate_chaid_model, seed) for seed in range(N_EXAMPLES // 4)],
)
def test_exports_and_printed_rules_agree_with_model(fit_model, seed):
    rng = np.random.default_rng(seed)
    X, X_numeric, y, column_types = generate_table(rng)
    X_train, y_train = X[: N_ROWS * 2 // 3], y[: N_ROWS * 2 // 3]
    model = fit_model(rng, X_train, y_train, column_types)
    rules = model.rules()
    if rng.random() < 0.25:
        model = rules = rules.simplify(X_train, y_train)

    assert_agrees(run_in_python, model, X)
    for run in SQL_ENGINES:
        if not set(column_types.values()) & set(UNSUPPORTED_TYPES[run]):
            assert_agrees_or_refuses(run, model, convert_to_database_types(X), column_types)
    X_numeric = convert_to_database_types(X_numeric)
    np.testing.assert_array_equal(model.predict_proba(X_numeric), model.predict_proba(X))
    assert_agrees(run_in_records, model, X_numeric[-3:])
    for run in INTERCHANGE_ENGINES:
        assert_agrees_or_refuses(run, model, X_numeric[N_ROWS // 2 :], column_types)

    assert tl.read_rules(str(rules), X_train, y_train).predict(X).tolist() == rules.predict(X).tolist()
