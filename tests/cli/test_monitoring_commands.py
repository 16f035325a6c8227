"""The ``evaluate``, ``segments``, ``threshold``, ``refresh`` and ``stability`` commands."""

import json

import numpy as np
import pandas as pd
import pytest

import treelearn as tl


@pytest.fixture
def subset(working_directory, churn):
    """Write the last 2,000 rows as unlabeled.csv and labeled.csv, and return their features and labels."""
    X, y = (data[3000:] for data in churn)
    X.to_csv("unlabeled.csv", index=False)
    X.assign(churn=y).to_csv("labeled.csv", index=False)
    return X, y


def test_evaluate_matches_library(run_cli, churn_tree, subset):
    scores = json.loads(run_cli("evaluate model.json labeled.csv --json"))
    assert scores["accuracy"] == churn_tree.score(*subset)
    assert scores["ks"] == pytest.approx(churn_tree.evaluate(*subset).ks)
    assert "Confusion matrix" in run_cli("evaluate model.json labeled.csv")


def test_segments_match_library(capture_cli, churn_tree, subset):
    assert "only row fractions" in capture_cli("segments model.json unlabeled.csv").err
    segments = pd.DataFrame(json.loads(capture_cli("segments model.json labeled.csv --json").out))
    np.testing.assert_allclose(segments["rate"], churn_tree.segments(*subset)["rate"])


def test_threshold_and_refresh_match_library(run_cli, churn_tree, subset):
    X, y = subset
    run_cli("threshold model.json unlabeled.csv --share 0.2 -o thresholded.json")
    assert tl.load("thresholded.json").threshold_ == churn_tree.with_threshold(share=0.2, X=X).threshold_
    run_cli("refresh thresholded.json labeled.csv -o refreshed.json")
    assert tl.load("refreshed.json").to_text() == tl.load("thresholded.json").refresh(X, y).to_text()


def test_stability_fits_requested_number_of_trees(run_cli):
    assert len(json.loads(run_cli("stability model.json churn.csv --resamples 3 --json"))["leaves"]) == 3


def test_segments_print_two_significant_digits_of_small_rates(run_cli):
    rows = np.arange(4000)
    table = pd.DataFrame({"channel": np.where(rows < 2000, "web", "store"), "fraud": (rows < 200) | (rows >= 3995)})
    table.to_csv("fraud.csv", index=False)
    tl.TreeClassifier(first_split="channel").fit(table[["channel"]], table["fraud"]).save("fraud.json")
    assert {"0.0025", "0.1000", "0.500"} <= set(run_cli("segments fraud.json fraud.csv").split())
