"""The editor never loses an edit: undo and redo, generated code, kept subtrees and steering files."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.estimators.test_editor import apply_random_edits
from tests.tables import generate_mixed_table, ignore_unseen, parametrize_estimators

pytestmark = [ignore_unseen, pytest.mark.filterwarnings("ignore::treelearn.ColumnWarning")]
MINUTES = "total_day_minutes"


@pytest.fixture(scope="module")
def rows(churn):
    return tuple(table[:1000] for table in churn)


@pytest.fixture(scope="module")
def model(rows):
    return tl.TreeClassifier(max_leaf_nodes=8, first_split=MINUTES).fit(*rows)


@pytest.fixture
def path(model, rows, tmp_path):
    """A steering file in which node 1 is a leaf named "Light"."""
    editor = model.edit(*rows, steering_file=tmp_path / "edits.toml")
    editor.collapse(1)
    editor.label(1, "Light")
    return tmp_path / "edits.toml"


def test_redo_restores_edits_until_next_edit_and_file_follows(model, rows, path):
    editor = model.edit(*rows, steering_file=path)
    expected_text, expected_content = repr(editor), path.read_bytes()
    editor.undo()
    editor.undo()
    assert repr(model.edit(*rows, steering_file=path)) == repr(editor) == model.to_text()
    editor.redo()
    editor.redo()
    assert (repr(editor), path.read_bytes()) == (expected_text, expected_content)
    editor.undo()
    editor.collapse(2)
    with pytest.raises(ValueError, match="no edit to redo"):
        editor.redo()
    assert list(path.parent.iterdir()) == [path]


def test_code_creates_own_editor_without_steering_file(model, churn, path):
    X, y = churn
    live_editor = model.edit(
        X[:1000],
        y[:1000],
        steering_file=path,
    )
    low_node, _ = live_editor.split(2, "account_length", cuts=[-np.inf, 100, np.inf])
    live_editor.grow(low_node)
    expected_text, expected_content = repr(live_editor), path.read_bytes()
    for namespace in ({}, {"live_editor": live_editor}):
        namespace |= {"model": model, "X": X, "y": y}
        exec(live_editor.code, namespace)
        assert repr(namespace["live_editor"]) == expected_text
        namespace["live_editor"].collapse(0)
    assert (repr(live_editor), path.read_bytes()) == (expected_text, expected_content)


def test_code_of_unassigned_editor_does_not_overwrite_variable(model, rows, path, monkeypatch):
    monkeypatch.setitem(globals(), "editor", None)
    code = model.edit(*rows, steering_file=path).code
    assert code.startswith("editor2 = model.edit(*rows)\neditor2.collapse(1)")


def test_code_has_placeholder_if_call_of_edit_cannot_be_repeated(model, rows, path):
    options = {"steering_file": path}
    for editor in (model.edit(*rows, **options), eval("model.edit(*rows, steering_file=path)")):
        assert editor.code.startswith("editor = model.edit(X, y)  # Replace")


@parametrize_estimators
def test_steering_file_restores_exact_tree_and_history(create_estimator, tmp_path):
    X, y = generate_mixed_table(3, 200)
    estimator = create_estimator().fit(X, y)
    editor = estimator.edit(X, y, steering_file=tmp_path / "edits.toml")
    apply_random_edits(editor, X, 3)
    restored = estimator.edit(X, y, steering_file=tmp_path / "edits.toml")
    assert (repr(restored), restored.code.replace("restored", "editor")) == (repr(editor), editor.code)
    assert restored.model.steering == editor.model.steering is not None


@pytest.mark.parametrize("cuts", [[220], [100, 200]], ids=["moved", "added"])
def test_fit_with_steering_file_reproduces_kept_subtrees(model, rows, tmp_path, cuts):
    editor = model.edit(*rows, steering_file=tmp_path / "edits.toml")
    editor.split(0, MINUTES, cuts=cuts, keep_subtrees=True)
    steering = tomllib.loads((tmp_path / "edits.toml").read_text())
    assert tl.TreeClassifier(steering=steering).fit(*rows).to_text() == editor.model.to_text()


def test_subtree_follows_its_rows_if_cut_replaces_missing_value_branch(rows):
    X, y = rows
    editor = tl.TreeClassifier().edit(X.assign(**{MINUTES: X[MINUTES].mask(X.index < 20)}), y)
    _, high_node, _ = editor.split(0, MINUTES, cuts=[200], gaps=3)
    assert editor.split(0, MINUTES, cuts=[100, 200], keep_subtrees=True)[2] == high_node


def test_manual_change_is_applied_and_backed_up_before_next_write(model, rows, path):
    content = "# Agreed on Monday.\n" + path.read_text().replace("Light", "Quiet", 1)
    path.write_text(content)
    editor = model.edit(*rows, steering_file=path)
    assert "#1 Quiet" in repr(editor) and path.read_text() == content
    editor.collapse(2)
    assert path.with_suffix(".backup1.toml").read_text() == content
    assert repr(model.edit(*rows, steering_file=path)) == repr(editor)


def test_edits_keep_their_conditions_if_starting_tree_changes(model, rows, churn, path):
    expected_condition = repr(model.edit(*rows, steering_file=path)).split(":")[0]
    X, y = (table[1000:2000] for table in churn)
    other_model = tl.TreeClassifier(max_leaf_nodes=2, first_split="international_plan").fit(X, y)
    first_line = repr(other_model.edit(X, y, steering_file=path)).splitlines()[0]
    assert first_line.startswith(f"{expected_condition}:") and first_line.endswith("Light")


def test_category_that_new_rows_lack_keeps_its_branch(rows, tmp_path):
    X, y = rows
    editor = tl.TreeClassifier().edit(X, y, steering_file=tmp_path / "edits.toml")
    editor.split(0, "state", groups=[["CA", "TX"], ["NY"]])
    is_kept = X["state"] != "NY"
    assert "state = NY" in repr(tl.TreeClassifier().edit(X[is_kept], y[is_kept], steering_file=tmp_path / "edits.toml"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("split = ", "split ", "line 1"), ("cuts", "cutz", "Did you mean 'cuts'"), (MINUTES, "removed", "'removed'")],
)
def test_unusable_file_raises_and_is_unchanged(model, rows, path, old, new, message):
    path.write_text(content := path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"edits.toml.*{message}"):
        model.edit(*rows, steering_file=path)
    assert path.read_text() == content


def test_editor_does_not_overwrite_edits_of_another_editor(model, rows, path):
    first, second = (model.edit(*rows, steering_file=path) for _ in range(2))
    expected_text = repr(second)
    first.collapse(2)
    for write in (second.undo, lambda: second.collapse(0), lambda: second.save_steering(path)):
        with pytest.raises(ValueError, match="changed by another editor"):
            write()
    with pytest.raises(ValueError, match="already holds other edits"):
        model.edit(*rows).save_steering(path)
    assert repr(second) == expected_text
    second.save_steering(path.with_name("second.toml"))
    second.label(1, "Renamed")
    for editor, name in ((first, path.name), (second, "second.toml")):
        assert repr(model.edit(*rows, steering_file=path.with_name(name))) == repr(editor)


def test_interrupted_write_changes_neither_file_nor_tree(model, rows, path, monkeypatch):
    editor = model.edit(*rows, steering_file=path)
    expected = repr(editor), path.read_bytes()

    def write_partially(self, content):
        self.write_text(content.decode()[:10])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "write_bytes", write_partially)
        editor.collapse(0)
    assert (repr(editor), path.read_bytes()) == expected
    editor.collapse(0)
    assert model.edit(*rows, steering_file=path).model.get_n_leaves() == 1


@pytest.mark.parametrize("learner", [tl.TreeClassifier, tl.C45Classifier])
@pytest.mark.parametrize(("cuts", "kept_branch"), [([250], 1), ([100, 200], 2)], ids=["moved", "added"])
def test_kept_subtree_equals_subtree_built_under_new_cuts(learner, rows, cuts, kept_branch):
    X, y = rows
    X = X.mask(pd.DataFrame(np.random.default_rng(0).random(X.shape) < 0.2, X.index, X.columns))

    def build_subtree(editor, node):
        _, long_node = editor.split(node, "account_length", cuts=[100])
        editor.label(editor.split(long_node, "international_plan", groups=[["no"], ["yes"]], gaps=gaps)[1], "Abroad")

    gaps = None if learner is tl.C45Classifier else 1
    editor, expected = learner().edit(X, y), learner().edit(X, y)
    _, high_node = editor.split(0, MINUTES, cuts=[200], gaps=gaps)
    build_subtree(editor, high_node)
    assert editor.split(0, MINUTES, cuts=cuts, gaps=gaps, keep_subtrees=True)[kept_branch] == high_node
    build_subtree(expected, expected.split(0, MINUTES, cuts=cuts, gaps=gaps)[kept_branch])
    np.testing.assert_allclose(editor.model.model_.tree.counts, expected.model.model_.tree.counts)
    assert editor.model.to_text() == expected.model.to_text()
