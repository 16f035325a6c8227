"""Tables that several test modules use."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies
from sklearn.datasets import load_iris

import treelearn as tl

ROOT = Path(__file__).parents[1]
CHURN = ROOT / "examples" / "mlc_churn.csv"
SHARED = ROOT.parent / "shared" / "data"
WEKA = Path("/usr/share/doc/weka/examples")
MARKUP = [
    "a<b>&c",
    "end\\",
    "C:\\new",
    "R&amp;D",
    "O'Hara",
    "x,y",
    "two\nlines",
    "{a|b}",
    "한국어",
    '"q"',
    "</script>",
    "$x^2$",
    "[1]",
]

seeds = strategies.integers(0, 10_000)
ignore_unseen = pytest.mark.filterwarnings("ignore::treelearn.UnseenValueWarning")

# Each learner, with no minimum split size.
UNPRUNED_LEARNERS = {
    "tree": lambda **parameters: tl.TreeClassifier(pruning=None, **parameters),
    "id3": lambda **parameters: tl.ID3Classifier(**parameters),
    "c45": lambda **parameters: tl.C45Classifier(pruning=None, min_samples_leaf=1, **parameters),
}
parametrize_learners = pytest.mark.parametrize("learner", UNPRUNED_LEARNERS.values(), ids=UNPRUNED_LEARNERS)

ESTIMATOR_FACTORIES = {
    "default": lambda: tl.TreeClassifier(),
    "unpruned": lambda: tl.TreeClassifier(pruning=None),
    "gini multiway": lambda: tl.TreeClassifier(criterion="gini", categorical_split="multiway", pruning="pessimistic"),
    "ratio fractional": lambda: tl.TreeClassifier(criterion="gain_ratio", missing="fractional", pruning="pessimistic"),
    "local intervals": lambda: tl.TreeClassifier(discretizer="entropy", pruning=None, min_samples_leaf=3),
    "global intervals": lambda: tl.TreeClassifier(discretizer="equal_width", discretize="global", pruning=None),
    "six leaves": lambda: tl.TreeClassifier(max_leaf_nodes=6, smoothing="hierarchical"),
    "oblique": lambda: tl.TreeClassifier(max_terms=3, pruning="pessimistic"),
    "id3": lambda: tl.ID3Classifier(),
    "c45": lambda: tl.C45Classifier(),
    "chaid": lambda: tl.CHAIDClassifier(
        significance=0.5, merge_significance=0.3, min_samples_split=2, min_samples_leaf=2, bonferroni=False
    ),
}
parametrize_estimators = pytest.mark.parametrize(
    "create_estimator", ESTIMATOR_FACTORIES.values(), ids=ESTIMATOR_FACTORIES
)


def require_path(path):
    if not path.exists():
        pytest.skip(f"{path.name} is not on this machine")
    return path


parametrize_backends = pytest.mark.parametrize("n_partitions", [0, 3], ids=["memory", "dask"])


def fit_on_backend(model, X, y, n_partitions, weights=None, groups=None):
    """Fit in memory or, given a number of partitions, on Dask."""
    if not n_partitions:
        return model.fit(X, y, weights, groups)
    import dask.dataframe as dd

    def to_dask(table):
        return None if table is None else dd.from_pandas(table.reset_index(drop=True), npartitions=n_partitions)

    return model.fit(*map(to_dask, (X, y, weights, groups)))


def load_suite_table(name):
    """A public table's training rows and labels, then those of its first fold."""
    frame = pd.read_csv(require_path(SHARED / "suite" / f"{name}.csv.gz"))
    is_test = frame.pop("fold") == 0
    return *split_target(frame[~is_test]), *split_target(frame[is_test])


def split_target(frame):
    return frame.iloc[:, :-1], frame.iloc[:, -1]


def load_churn():
    return split_target(pd.read_csv(CHURN))


def create_weather_table():
    rows = zip(
        "sunny sunny overcast rainy rainy rainy overcast sunny sunny rainy sunny overcast overcast rainy".split(),  # noqa: SIM905
        [{"h": "hot", "m": "mild", "c": "cool"}[letter] for letter in "hhhmcccmcmmmhm"],
        [{"h": "high", "n": "normal"}[letter] for letter in "hhhhnnnhnnnhnh"],
        [letter == "t" for letter in "ftfffttfffttft"],
        strict=True,
    )
    play = pd.Series([{"y": "yes", "n": "no"}[letter] for letter in "nnyyynynyyyyyn"], name="play")
    return pd.DataFrame(rows, columns=["outlook", "temperature", "humidity", "windy"]), play


def load_weka_iris():
    """Weka's copy, which differs from Fisher's paper in three values."""
    X, y = load_iris(return_X_y=True)
    X[34, 3], X[37, 1], X[37, 2] = 0.1, 3.1, 1.5
    return X, y


def generate_mixed_table(seed, n_rows=None, with_missing=True):
    """A random table with a column of every type, and a class that depends on several."""
    rng = np.random.default_rng(seed)
    n_rows = n_rows or int(rng.integers(20, 220))
    X = pd.DataFrame(
        {
            "real": rng.normal(size=n_rows) * 10.0 ** rng.integers(-6, 7),
            "integer": rng.integers(-3, 9, n_rows),
            "string": rng.choice(list("pqrstu")[: rng.integers(2, 7)], n_rows),
            "flag": rng.random(n_rows) < 0.4,
            "size": pd.Categorical.from_codes(rng.integers(0, 4, n_rows), ["S", "M", "L", "XL"], ordered=True),
            "day": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 60, n_rows), "D"),
        }
    )
    signal = np.sign(X["real"]) + (X["string"] < "r") + X["integer"] / 4 + X["flag"] * (X["day"].dt.month - 1.5) * 2
    y = pd.qcut(signal + rng.normal(size=n_rows) * 0.6, int(rng.integers(2, 5)), labels=False).map("class {}".format)
    for name in rng.choice(["real", "integer", "string", "size", "day"], 3 * with_missing, replace=False):
        X[name] = X[name].mask(rng.random(n_rows) < 0.15)
    return X, y.rename("target")


def generate_scoring_table(seed):
    """Rows to score with missing values in every column, and categories that no training table has."""
    X, _ = generate_mixed_table(seed + 1, 80)
    rng = np.random.default_rng(seed)
    X["real"] = generate_mixed_table(seed)[0]["real"].sample(len(X), replace=True, random_state=seed).to_numpy()
    X["string"] = X["string"].mask(rng.random(len(X)) < 0.1, "new")
    return X.astype({"flag": "boolean"}).mask(rng.random(X.shape) < 0.1)


def create_markup_table():
    """A table whose names, categories and classes are all markup."""
    codes = np.arange(len(MARKUP)).repeat(4)
    X = pd.DataFrame({name: np.where(codes == k, name, "other") for k, name in enumerate(MARKUP)})
    return X, pd.Series(np.array(MARKUP)[codes], name="<i>\\N")
