"""The tree editor, compared with counts computed in pandas."""

import pickle
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import treelearn as tl
from tests.engines import assert_agrees, parametrize_engines
from tests.tables import (
    generate_mixed_table,
    generate_scoring_table,
    ignore_unseen,
    parametrize_estimators,
    parametrize_learners,
    seeds,
)

pytestmark = [ignore_unseen, pytest.mark.filterwarnings("ignore::treelearn.ColumnWarning")]
CALLS = "number_customer_service_calls"
PLAN = "international_plan"


def build_edited_model(estimator, X, y):
    editor = estimator.edit(X, y)
    domestic_node, international_node = editor.split(0, PLAN, groups=[["no"], ["yes"]])
    few_calls_node, *_ = editor.split(domestic_node, CALLS, cuts=[1, 3, 50])
    editor.label(international_node, "Abroad", "yes")
    editor.grow(few_calls_node, max_leaf_nodes=3, exclude=["total_day_minutes", "total_day_charge"])
    return editor.model


def apply_random_edits(editor, X, seed):
    rng = np.random.default_rng(seed)
    for _ in range(6):
        node = int(rng.choice(editor._editable_tree.node_ids))
        column = rng.choice(X.columns)
        values = sorted(X[column].dropna().sample(2, random_state=seed).unique())
        split_arguments = {"groups": [values[:1]]} if column in ("string", "flag", "size") else {"cuts": values}
        edits = [
            partial(editor.split, node, column),
            partial(editor.split, node, column, **split_arguments),
            partial(editor.grow, node, max_leaf_nodes=4, exclude=[column]),
            partial(editor.grow, node, max_depth=2),
            partial(editor.label, node, "<b>", "class 1"),
            partial(editor.split, 0, column, **split_arguments, keep_subtrees=True),
        ]
        text_before = repr(editor)
        try:
            edits[rng.choice(6, p=[0.15, 0.2, 0.15, 0.15, 0.2, 0.15])]()
        except ValueError:
            assert repr(editor) == text_before


def get_named_leaves(model):
    return [
        (rule.text, rule.label, rule.counts.round(6).tolist())
        for rule in model.rules()
        if rule.number in model.model_.leaf_names
    ]


@parametrize_learners
def test_forced_split_counts_match_pandas_and_empty_branches_are_kept(learner, churn):
    X, y = churn
    model = build_edited_model(learner(), X, y)
    is_domestic = X[PLAN] == "no"
    expected_counts = pd.crosstab(pd.cut(X[CALLS][is_domestic], [-1, 1, 3, 50]), y[is_domestic])
    assert model.model_.tree.counts[3:7].tolist() == [*expected_counts.to_numpy().tolist(), [0, 0]]
    assert f"{CALLS} > 50: no" in model.to_text()
    assert "total_day" not in model.to_text()
    assert (model.predict(X[~is_domestic]) == "yes").all()
    assert model.predict_proba(X[~is_domestic])[0, 1] < 0.5
    assert model.explain(X[~is_domestic])["reason"].iloc[0].startswith("Abroad: ")
    assert "Abroad" in model.to_dot()
    assert model.evaluate(X, y).accuracy == np.mean(model.predict(X) == y)


@parametrize_estimators
@settings(max_examples=8)
@given(seed=seeds)
def test_random_edits_have_correct_counts_and_round_trip(create_estimator, seed, tmp_path_factory):
    X, y = generate_mixed_table(seed, 200)
    estimator = create_estimator().fit(X, y) if seed % 2 else create_estimator()
    editor = estimator.edit(X, y)
    apply_random_edits(editor, X, seed)
    model = editor.model
    np.testing.assert_allclose(model.refresh(X, y).model_.tree.counts, model.model_.tree.counts, atol=1e-6)

    path = tmp_path_factory.mktemp("edited") / "model.json"
    model.save(path)
    for restored in (tl.load(path), pickle.loads(pickle.dumps(model))):
        assert restored.to_text() == model.to_text()
        assert restored.steering == model.steering

    namespace = {"estimator": estimator, "X": X, "y": y}
    exec(editor.code, namespace)
    assert not editor.code or repr(namespace["editor"]) == repr(editor)
    assert get_named_leaves(clone(model).fit(X, y)) == get_named_leaves(model)


@parametrize_estimators
def test_refit_on_same_rows_reproduces_edited_tree(create_estimator, churn):
    estimator = create_estimator()
    if estimator.get_params().get("max_leaf_nodes"):
        estimator.set_params(max_leaf_nodes=9)
    model = build_edited_model(estimator, *churn)
    assert clone(model).fit(*churn).to_text() == model.to_text()


@parametrize_engines
@pytest.mark.parametrize(("create_estimator", "missing_branch"), [(tl.TreeClassifier, 3), (tl.C45Classifier, None)])
def test_exports_apply_leaf_decisions(run, create_estimator, missing_branch):
    X, y = generate_mixed_table(4, 200)
    editor = create_estimator().edit(X, y)
    low_node, middle_node, _ = editor.split(0, "integer", cuts=[2, 100])
    listed_node, unlisted_node = editor.split(middle_node, "string", groups=[["p"]])
    editor.label(listed_node, decision="class 0")
    editor.label(low_node, decision="class 1")
    editor.split(unlisted_node, "day", cuts=["2026-02-01"], gaps=missing_branch)
    assert_agrees(run, editor.model, pd.concat([X, generate_scoring_table(4)], ignore_index=True))


def test_node_ids_are_stable_and_undo_reverts_edit(churn, churn_tree):
    editor = churn_tree.edit(*churn)
    assert repr(editor) == churn_tree.to_text() == editor.model.to_text()
    last_line = repr(editor).splitlines()[-1]
    child_ids = editor.split(1, CALLS, discretizer="equal_frequency")
    assert min(child_ids) == 19
    assert repr(editor).endswith(last_line)
    with pytest.raises(ValueError, match="An edit above it removed it"):
        editor.collapse(3)
    editor.undo()
    assert repr(editor) == churn_tree.to_text()
    assert churn_tree.steering is None


def test_refit_preserves_path_to_edit_and_retrains_other_nodes(churn, churn_tree):
    X, y = churn
    editor = churn_tree.edit(X, y)
    editor.split(2, "account_length", cuts=[100])
    refitted = clone(editor.model).fit(X[2500:], y[2500:])
    assert refitted.to_text().split(" #")[0] == churn_tree.to_text().split(" #")[0]
    assert "account_length ≤ 100" in refitted.to_text()
    assert 5 < refitted.get_n_leaves() <= editor.model.get_n_leaves()
    assert refitted.edit(X, y).model.steering == refitted.steering
    expected_accuracy = cross_val_score(churn_tree, X, y, cv=3).mean()
    assert editor.score()["accuracy"]["automatic"] == pytest.approx(expected_accuracy, abs=0.015)


def test_candidate_gains_match_applied_splits(churn):
    X, y = churn
    editor = tl.TreeClassifier().edit(X, y)
    candidates = editor.candidates(0)
    assert candidates["charged_gain"].dropna().is_monotonic_decreasing
    for candidate in candidates.itertuples():
        editor.split(0, candidate.attribute)
        assert tl.information_gain(editor.model.apply(X).astype(str), y) == pytest.approx(candidate.gain)


@pytest.mark.parametrize(
    ("cuts", "missing_branch", "expected_leaf"), [([4], None, 2), ([4], 1, 1), ([], None, 2), ([4], 3, 3)]
)
def test_missing_branch_is_learned_or_assigned(cuts, missing_branch, expected_leaf):
    X = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, np.nan, np.nan]})
    editor = tl.TreeClassifier().edit(X, list("aaaabbbb"))
    editor.split(0, "x", cuts=cuts, gaps=missing_branch)
    assert editor.model.apply(X)[-1] == expected_leaf


def test_new_rows_are_encoded_with_model_categories(churn):
    X, y = churn
    is_training = X["state"] > "C"
    is_edited = X["state"] < "W"
    model = tl.TreeClassifier(first_split="state", max_leaf_nodes=3).fit(X[is_training], y[is_training])
    edited = model.edit(X[is_edited], y[is_edited]).model
    common_rows = X[is_training & is_edited]
    assert (edited.apply(common_rows) == model.apply(common_rows)).all()
    assert edited.model_.tree.counts[0].sum() == is_edited.sum()


@pytest.fixture(scope="module")
def unedited_editor(churn):
    return tl.TreeClassifier().edit(*churn)


@pytest.mark.parametrize(
    ("apply_edit", "message"),
    [
        (lambda editor: editor.split(7, PLAN), "no node 7"),
        (lambda editor: editor.split(0, "international_pan"), "Did you mean"),
        (lambda editor: editor.split(0, PLAN, cuts=[1]), "pass groups"),
        (lambda editor: editor.split(0, CALLS, groups=[[1]]), "Pass cuts"),
        (lambda editor: editor.split(0, CALLS, cuts=[3, 1]), "strictly increasing"),
        (lambda editor: editor.split(0, CALLS, cuts=[3], gaps=4), "2 branches"),
        (lambda editor: editor.split(0, PLAN, groups=[["yes"], ["No"]]), "Did you mean 'no'"),
        (lambda editor: editor.split(0, PLAN, groups=[["yes"], ["yes", "no"]]), "twice"),
        (lambda editor: editor.split(0, PLAN, groups=[["yes", "no"]]), "every category"),
        (lambda editor: editor.grow(0, exclude=["sate"]), "Did you mean 'state'"),
        (lambda editor: editor.label(0, decision="maybe"), "no class"),
        (lambda editor: editor.undo(), "no edit"),
    ],
)
def test_invalid_edit_raises_and_leaves_tree_unchanged(apply_edit, message, unedited_editor):
    with pytest.raises(ValueError, match=message):
        apply_edit(unedited_editor)
    assert unedited_editor.code == ""
    assert unedited_editor.model.get_n_leaves() == 1


@pytest.mark.parametrize("parameters", [{}, {"costs": {("yes", "no"): 4}}, {"pruning": "cost_complexity"}])
def test_leaf_name_does_not_change_refit(parameters, churn):
    model = tl.TreeClassifier(**parameters).fit(*churn)
    editor = model.edit(*churn)
    editor.label(model.rules()[5].number, "Named")
    assert clone(editor.model).fit(*churn).to_text().replace(" Named", "") == model.to_text()


def test_grow_overrides_limit_of_earlier_grow(churn):
    editor = tl.TreeClassifier().edit(*churn)
    editor.grow(0, max_depth=1)
    editor.grow(1)
    assert clone(editor.model).fit(*churn).to_text() == editor.model.to_text()


def test_grow_respects_estimator_max_leaf_nodes(churn):
    editor = tl.TreeClassifier(max_leaf_nodes=9).edit(*churn)
    editor.split(0, PLAN)
    editor = editor.model.edit(*churn)
    editor.grow(1)
    assert editor.model.get_n_leaves() == 9


def test_refit_accepts_added_and_removed_categories():
    X = pd.DataFrame({"shop": [f"store_10{i}" for i in (1, 2, 3, 4)] * 5})
    y = list("xxyy") * 5
    editor = tl.TreeClassifier(max_leaf_nodes=2).fit(X, y).edit(X, y)
    editor.label(1, "First")
    assert clone(editor.model).fit(X.replace("store_102", "store_105"), y).get_n_leaves() == 3


def test_leaf_decisions_apply_to_fractional_instances(churn):
    X, y = churn
    editor = tl.C45Classifier().edit(X, y)
    for leaf in editor.split(0, CALLS, cuts=[1]):
        editor.label(leaf, decision="yes")
    assert set(editor.model.predict(X.assign(**{CALLS: np.nan}))) == {"yes"}


def test_leaf_decisions_apply_to_simplified_rules(churn):
    X, y = churn
    rules = build_edited_model(tl.TreeClassifier(), X, y).rules().simplify(X, y)
    assert set(rules.predict(X[X[PLAN] == "yes"])) == {"yes"}


def test_prune_keeps_forced_splits_that_fit_in_leaf_budget(churn):
    editor = tl.TreeClassifier().edit(*churn)
    editor.split(0, PLAN)
    editor.split(1, "total_day_minutes", cuts=[100, 200, 250])
    assert [editor.model.prune(max_leaves).get_n_leaves() for max_leaves in range(1, 6)] == [1, 2, 2, 2, 5]


def test_unfitted_estimator_with_sampling_weights_prints_rates_of_edited_model(churn):
    X, y = (table[:300] for table in churn)
    weights = np.random.default_rng(0).uniform(500, 1500, len(y))
    editor = tl.TreeClassifier(weight_type="sampling").edit(X, y, weights)
    editor.split(0, PLAN)
    expected = re.findall(r"probability \S+%", editor.model.to_text())
    assert len(expected) == 2
    assert re.findall(r"probability \S+%", str(editor)) == expected
