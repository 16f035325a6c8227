"""The classifiers' methods that change the structure of a tree: manual editing and pruning."""

from __future__ import annotations  # inspect.signature would evaluate the names imported only for type checking.

import sys
from typing import TYPE_CHECKING, Self, cast

from treelearn.data.containers import collect_inputs
from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.data.validation import check_integer
from treelearn.estimators.classifier_state import ClassifierState
from treelearn.estimators.sklearn_compat import check_target
from treelearn.evaluation import tree_statistics
from treelearn.runtime.files import FilePath

if TYPE_CHECKING:
    from treelearn.estimators.base import BaseTreeClassifier
    from treelearn.estimators.editor import Editor


class EditingMixin(ClassifierState):
    """Manual editing and pruning, which leave the classifier unmodified."""

    def edit(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike | None = None,
        groups: ColumnLike | None = None,
        *,
        X_test: TableLike | None = None,
        y_test: ColumnLike | None = None,
        steering_file: FilePath | None = None,
    ) -> Editor:
        """Return an interactive editor for this tree. For an unfitted classifier, it starts from a single leaf.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            The training features.
        y : array-like of shape (n_rows,)
            The training labels.
        sample_weight : array-like of shape (n_rows,), default=None
            The training weights. If None, every row has weight 1.
        groups : array-like of shape (n_rows,) or str, default=None
            Each row's group, or the name of its column; a group stays in one fold. If None, it is detected from ``X``.
        X_test : DataFrame or array of shape (n_test_rows, n_columns), default=None
            Held-out features for the editor's ``score``. If None, a manually edited tree has no score.
        y_test : array-like of shape (n_test_rows,), default=None
            The labels of ``X_test``; required with it.
        steering_file : str or Path, default=None
            A ``.toml`` file that keeps the edits: they are restored from it if it exists, and each edit is written to
            it. If None, edits last only as long as the editor.

        Returns
        -------
        Editor
            Its ``model`` is the edited classifier. This classifier is not modified.
        """
        from treelearn.estimators.editor import Editor
        from treelearn.estimators.editor_context import EditorContext
        from treelearn.estimators.editor_scores import EditorScorer
        from treelearn.training.forced_splits.history import read_editor_source
        from treelearn.training.forced_splits.steering_file import SteeringFile

        X, y, sample_weight, groups = collect_inputs(X, y, sample_weight, groups)
        X_test, y_test, _, _ = collect_inputs(X_test, y_test)
        estimator = cast("BaseTreeClassifier", self)
        check_target(estimator, y)
        file = None if steering_file is None else SteeringFile(steering_file)
        saved_edits = file.read_edits() if file else None
        context = EditorContext(estimator, X, y, sample_weight, groups, saved_edits.root_spec if saved_edits else None)
        editor = Editor(context, EditorScorer(context, X_test, y_test), read_editor_source(sys._getframe(1)))
        if file and saved_edits:
            editor._restore_edits(file, saved_edits)
        return editor

    def prune(self, max_leaf_nodes: int) -> Self:
        """Return a copy that is pruned, without refitting, to the subtree of minimum training loss within a size limit.

        Parameters
        ----------
        max_leaf_nodes : int
            The maximum number of leaves; at least 1.
        """
        check_integer("max_leaf_nodes", max_leaf_nodes, 1)
        model = tree_statistics.prune_model(
            self._model, int(max_leaf_nodes), self._build_fitted_config().forced_root_spec
        )
        metadata = self._metadata._replace(
            pruned_leaf_counts=(*self._metadata.pruned_leaf_counts, int(max_leaf_nodes)), fidelity=None
        )
        return self._with_model(model, metadata)
