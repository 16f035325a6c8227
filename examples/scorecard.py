"""A points scorecard: bins, manual cut points, a logistic regression, held-out metrics, and the SQL.

python examples/scorecard.py                    # the churn table in this directory
python examples/scorecard.py loans.csv BAD 1    # any table, its target column, and the event
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import treelearn as tl

BASE_POINTS = 600
BASE_ODDS = 50  # A score of BASE_POINTS means odds of 50 to 1 against the event.
POINTS_TO_DOUBLE_ODDS = 20
MIN_INFORMATION_VALUE = 0.02
DEFAULT_PATH = Path(__file__).with_name("mlc_churn.csv")


def fit_bins(X, y, event):
    return tl.Discretizer(max_bins=6, min_share=0.05, monotonic="auto", output="woe", target_class=event).fit(X, y)


def quote_identifier(name):
    return '"' + name.replace('"', '""') + '"'


def main(path=DEFAULT_PATH, target="churn", event="yes"):
    X = tl.read_table(path)
    y = X.pop(target).astype(str)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    discretizer = fit_bins(X_train, y_train, event)

    # Round the cut points of the numeric column with the highest information value to two significant digits.
    column = next(
        name for name in discretizer.summary().index if name in discretizer.cuts_ and X[name].dtype.kind in "fi"
    )
    rounded_cuts = sorted({float(f"{cut:.2g}") for cut in discretizer.cuts_[column]})
    discretizer = discretizer.with_bins(column, X_train, y_train, cuts=rounded_cuts)
    summary = discretizer.summary(X_test, y_test)
    print(summary.round(3), discretizer.table(column).round(3).to_string(), sep="\n\n")

    features = summary.index[summary["iv"] >= MIN_INFORMATION_VALUE].tolist()
    regression = LogisticRegression(max_iter=1000).fit(discretizer.transform(X_train)[features], y_train == event)
    points_per_logit = POINTS_TO_DOUBLE_ODDS / np.log(2)
    offset = round(BASE_POINTS - points_per_logit * (np.log(BASE_ODDS) + regression.intercept_[0]))
    slopes = pd.Series(-points_per_logit * regression.coef_[0], features)
    points = pd.concat({name: discretizer.table(name).set_index("bin")["woe"] * slopes[name] for name in features})
    print(f"\nPoints, to add to {offset}:\n{points.round().astype(int).rename(lambda text: text[:50]).to_string()}")

    def compute_scores(table):
        return offset + (discretizer.transform(table)[features] * slopes).round().sum(axis=1)

    train_scores = compute_scores(X_train)
    test_scores = compute_scores(X_test)
    is_event = y_test == event
    auc = roc_auc_score(is_event, -test_scores)
    ks = ks_2samp(test_scores[is_event], test_scores[~is_event]).statistic
    deciles = tl.Discretizer("equal_frequency", max_bins=10).fit(train_scores.to_frame("score"))
    psi = deciles.summary(test_scores.to_frame("score"))["psi"].sum()
    print(f"\nHeld out: AUC {auc:.3f}, KS {ks:.3f}, PSI of the score {psi:.4f}")

    terms = "".join(f"\n  + ROUND({slope!r} * {quote_identifier(name)})" for name, slope in slopes.items())
    sql = f"SELECT {offset}{terms} AS score\nFROM (\n{discretizer.to_sql()}\n) AS bins\n"
    Path("scorecard.sql").write_text(sql, "utf-8")
    print("Wrote scorecard.sql, which scores a table named data.")


if __name__ == "__main__":
    main(*sys.argv[1:])
