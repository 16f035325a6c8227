"""The editor's score comes from rows that influenced no split, or is absent."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import treelearn as tl

METRICS = ["accuracy", "auc", "log_loss"]


def generate_noise(row_count, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(row_count, 10))).add_prefix("x"), rng.choice(["a", "b"], row_count)


def split_on_top_candidates(editor, node=0, depth=4):
    candidates = editor.candidates(node)
    if depth and len(candidates) and candidates["gain"][0] > 0:
        for child in editor.split(node, candidates["attribute"][0]):
            split_on_top_candidates(editor, child, depth - 1)


@pytest.mark.parametrize(
    "apply_edit",
    [
        split_on_top_candidates,
        lambda editor: editor.split(0, "x0", cuts=[0.3]),
        lambda editor: editor.collapse(1),
        lambda editor: editor.grow(1),
        lambda editor: editor.label(3, decision="a"),
    ],
    ids=["candidates", "typed_cut", "collapse", "grow", "decision"],
)
def test_edited_tree_is_not_cross_validated(apply_edit, tmp_path):
    X, y = generate_noise(300)
    editor = tl.TreeClassifier(pruning=None, max_depth=2).fit(X, y).edit(X, y)
    original_scores = editor.score()
    apply_edit(editor)
    scores = editor.score()
    assert scores.loc["steered", METRICS].isna().all() and "pass X_test" in scores["basis"]["steered"]
    assert scores.loc["automatic"].equals(original_scores.loc["automatic"])

    editor.model.save(tmp_path / "model.json")
    for model in (tl.load(tmp_path / "model.json"), clone(editor.model).fit(X, y)):
        reopened = model.edit(X, y)
        reopened.label(int(model.apply(X)[0]), "name")
        assert np.isnan(reopened.score()["accuracy"]["steered"])
    while editor.code:
        editor.undo()
    pd.testing.assert_frame_equal(editor.score(), original_scores)


@pytest.mark.parametrize("start", ["fitted", "pruned", "first_split", "grown", "test_rows"])
def test_naming_leaves_does_not_change_score(start):
    X, y = generate_noise(300)
    model = tl.TreeClassifier(pruning=None, max_depth=4, first_split="x1" if start == "first_split" else None)
    if start == "grown":
        editor = model.edit(X, y)
        editor.grow(0)
    else:
        model = model.fit(X, y).prune(5) if start == "pruned" else model.fit(X, y)
        test_data = dict(zip(["X_test", "y_test"], generate_noise(300, 1), strict=True)) if start == "test_rows" else {}
        editor = model.edit(X, y, **test_data)
    expected = editor.score()
    assert expected["auc"]["steered"] < 0.6
    for leaf in np.unique(editor.model.apply(X)):
        editor.label(leaf, f"leaf {leaf}")
    pd.testing.assert_frame_equal(editor.score(), expected)


def test_test_rows_score_noise_as_noise_and_reuse_is_reported():
    X_test, y_test = generate_noise(2000, 1)
    editor = tl.TreeClassifier().edit(*generate_noise(300), X_test=X_test, y_test=y_test)
    split_on_top_candidates(editor)
    for _ in range(2):
        scores = editor.score().loc["steered"]
        assert scores["accuracy"] == np.mean(editor.model.predict(X_test) == y_test) == pytest.approx(0.5, abs=0.04)
        assert scores["basis"] == "test rows"
    editor.undo()
    assert editor.score()["basis"].tolist() == ["reused test rows: optimistic", "test rows"]


def test_test_rows_that_were_trained_on_give_no_score(churn, churn_tree):
    X, y = churn
    test_data = {"X_test": X[4000:], "y_test": y[4000:]}
    for editor, cause in [
        (tl.TreeClassifier().edit(X, y, **test_data), "overlaps X"),
        (tl.TreeClassifier().edit(X, y, groups=np.arange(5000) // 2, **test_data), "overlaps X"),
        (churn_tree.edit(X[:4000], y[:4000], **test_data), "fitted on X_test"),
    ]:
        scores = editor.score()
        assert scores[METRICS].isna().all(axis=None) and cause in scores["basis"]["steered"]


@pytest.mark.parametrize("value_count", [2, 6, 12])
def test_independent_duplicates_in_test_rows_are_scored(value_count):
    rng = np.random.default_rng(0)
    X, y = rng.integers(value_count, size=(2000, 3)), rng.integers(2, size=2000)
    editor = tl.TreeClassifier().edit(X[:500], y[:500], X_test=X[500:], y_test=y[500:])
    assert editor.score()["basis"]["steered"] == "test rows"


def test_test_rows_are_unverified_if_the_tree_was_fitted_on_other_rows(churn, churn_tree):
    X, y = churn
    scores = churn_tree.edit(X[:3000], y[:3000], X_test=X[4000:], y_test=y[4000:]).score()
    assert scores["basis"].tolist() == ["unverified test rows"] * 2
