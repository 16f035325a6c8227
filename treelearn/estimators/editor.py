"""The public editor: its edits, each of which creates a new immutable `EditableTree`, and their history."""

from __future__ import annotations  # inspect.signature would evaluate the names imported only for type checking.

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from treelearn.data.categories import ensure_list, to_category_groups
from treelearn.data.input_types import ClassLabel, ColumnKey, ColumnLike
from treelearn.estimators.editor_context import EditorContext
from treelearn.estimators.editor_scores import EditorScorer
from treelearn.estimators.parameter_types import Steering
from treelearn.export.text import export_text
from treelearn.model.predictor import TreeModel
from treelearn.runtime.files import FilePath
from treelearn.training.forced_splits.editable_tree import LEAF_SPEC, EditableTree, drop_none_values
from treelearn.training.forced_splits.history import EditCall, EditHistory, EditorSource, EditorState, to_builtin
from treelearn.training.forced_splits.kept_subtrees import reattach_subtrees
from treelearn.training.forced_splits.specification import ForcedSplitSpec, parse_forced_splits
from treelearn.training.forced_splits.steering_file import SavedEdits, SteeringFile
from treelearn.training.forced_splits.stumps import serialize_split
from treelearn.training.in_memory_backend import InMemoryBackend

if TYPE_CHECKING:
    from treelearn.estimators.base import BaseTreeClassifier
    from treelearn.plots.editor.widget import EditorWidget


class Editor:
    """An editable tree, returned by `TreeClassifier.edit`. It prints as text, and is a widget in a notebook.

    A node keeps its ID across edits, and new nodes get unused IDs. An edit that raises an error changes nothing.
    """

    def __init__(self, context: EditorContext, scorer: EditorScorer, source: EditorSource) -> None:
        self._context = context
        self._scorer = scorer
        self._source = source
        self._history: EditHistory = (EditorState(editable_tree=context.initial_tree),)
        self._undone_states: EditHistory = ()  # In the order in which `redo` restores them.
        self._file: SteeringFile | None = None
        self._opened_file: SteeringFile | None = None  # The file that the call of `edit` names.
        self._was_relearned = False  # Whether the steering of that file was applied instead of its history.
        self._widget: EditorWidget | None = None  # Created on first display; it requires anywidget.

    def candidates(self, node: int) -> pd.DataFrame:
        """Rank the columns by their best split of a node.

        Parameters
        ----------
        node : int
            The node ID, as the editor prints it.

        Returns
        -------
        DataFrame
            The table of `TreeClassifier.show_working`, sorted by the classifier's criterion, best first.
            ``chosen`` marks the column that the node currently splits on. Each split also has the ``statistic`` and
            the adjusted ``p_value`` that `TreeClassifier.get_node_table` would report for it.
        """
        return self._context.rank_splits(self._editable_tree, self._editable_tree.get_node_index(node))

    def split(
        self,
        node: int,
        column: ColumnKey,
        *,
        cuts: ColumnLike | None = None,
        groups: Sequence[Sequence[object]] | None = None,
        discretizer: str | Callable[..., object] | None = None,
        gaps: int | None = None,
        keep_subtrees: bool = False,
    ) -> list[int]:
        """Force a split at a node.

        At most one of ``cuts``, ``groups`` and ``discretizer`` may be passed. With none, the column's best split is
        used.

        Parameters
        ----------
        node : int
            The node ID, as the editor prints it.
        column : str or int
            The name or index of the column to split on.
        cuts : list of numbers or dates, default=None
            Ascending thresholds, each the inclusive upper bound of a branch. ``[]`` separates the missing values from
            all others.
        groups : list of lists, default=None
            The categories of each branch. Any other categories at the node share one more branch.
        discretizer : str or callable, default=None
            A discretization method, which finds the thresholds from the node's rows.
        gaps : int, default=None
            The branch, numbered from 1, that receives missing values. The number after the last interval gives them a
            separate branch. If None, the branch is learned.
        keep_subtrees : bool, default=False
            If True, the node's subtrees move to the new branches and are recounted, as is needed to move a cut. If the
            number of branches changes, each goes to the branch that shares most of its rows. If False, they are
            removed.

        Returns
        -------
        list of int
            The IDs of the node's children.
        """
        settings = drop_none_values(
            cuts=None if cuts is None else ensure_list(cuts),
            groups=None if groups is None else to_category_groups(groups),
            discretizer=discretizer,
            gaps=gaps,
        )
        index = self._editable_tree.get_node_index(node)
        if column is None:
            raise ValueError("split requires a column.")
        specification = ForcedSplitSpec(column, **settings)
        before = self._editable_tree

        def apply_split(backend: InMemoryBackend) -> EditableTree:
            after = before.with_split(backend, index, specification)
            leaf_ids = after.node_ids[after.tree.get_children(index)].tolist()
            after = replace(after, specs={**after.specs, **dict.fromkeys(leaf_ids, LEAF_SPEC)})
            return reattach_subtrees(backend, before, after, index) if keep_subtrees else after

        editable = self._context.run_on_backend(apply_split)
        if callable(discretizer):  # A callable has no literal form, so its cut points are recorded.
            settings |= {"cuts": serialize_split(editable.tree, editable.schema, index)["cuts"], "discretizer": None}
        self._commit_edit(editable, "split", node=node, column=column, **settings, keep_subtrees=keep_subtrees or None)
        return editable.node_ids[editable.tree.get_children(index)].tolist()

    def collapse(self, node: int) -> None:
        """Replace a node's subtree with a leaf, which remains a leaf when the model is refitted.

        Parameters
        ----------
        node : int
            The node ID, as the editor prints it.
        """
        index = self._editable_tree.get_node_index(node)
        previous = self._editable_tree.get_spec(index)
        specification = previous if previous and previous.is_leaf else LEAF_SPEC
        self._commit_edit(self._editable_tree.with_subtree(index, specification), "collapse", node=node)

    def grow(
        self,
        node: int,
        *,
        max_leaf_nodes: int | None = None,
        max_depth: int | None = None,
        min_samples_leaf: float | None = None,
        exclude: Sequence[ColumnKey] | None = None,
    ) -> None:
        """Replace a node's subtree with an automatically learned one, which may be a single leaf.

        Parameters
        ----------
        node : int
            The node ID, as the editor prints it.
        max_leaf_nodes : int, default=None
            The maximum number of leaves in the subtree. If None, the remainder of the classifier's limit.
        max_depth : int, default=None
            The maximum depth of the subtree, measured from ``node``. If None, the remainder of the classifier's limit.
        min_samples_leaf : int or float, default=None
            The minimum number of rows in a leaf; a float below 1 is a fraction of all rows. If None, it is inherited
            from the node's ancestors or the classifier.
        exclude : list of str, default=None
            Columns that the subtree must not split on, in addition to those that the node's ancestors exclude.
        """
        index = self._editable_tree.get_node_index(node)
        limits = drop_none_values(
            max_leaf_nodes=max_leaf_nodes, max_depth=max_depth, min_samples_leaf=min_samples_leaf, exclude=exclude
        )
        editable = self._context.grow_subtree(self._editable_tree, index, ForcedSplitSpec(**limits))
        self._commit_edit(editable, "grow", node=node, **limits)

    def label(self, node: int, name: str | None = None, decision: ClassLabel | None = None) -> None:
        """Set a leaf's name, its decision, or both. If both are None, both are removed.

        Parameters
        ----------
        node : int
            The leaf's ID, as the editor prints it.
        name : str, default=None
            A name to show in text, diagrams, the report, explanations and segments.
        decision : class label, default=None
            The class that the leaf predicts, regardless of its probabilities, the costs and the threshold.
        """
        editable = self._editable_tree
        index = editable.get_node_index(node)
        if not editable.tree.is_leaf[index]:
            raise ValueError(f"Node {node} is not a leaf. Collapse it first.")
        if decision is not None:
            decision = pd.Series(editable.schema.classes).tolist()[editable.schema.get_class_index(decision)]
        previous = editable.get_spec(index)
        settings = drop_none_values(name=name, decision=decision)
        specification = replace(previous if settings and previous and previous.is_leaf else LEAF_SPEC, **settings)
        self._commit_edit(editable.with_subtree(index, specification), "label", node=node, **settings)

    def apply_steering(self, steering: Steering) -> None:
        """Replace the whole tree with the one that a ``steering`` value describes. The nodes are renumbered.

        Parameters
        ----------
        steering : dict
            Forced splits and leaves, as in the classifier's ``steering`` parameter. The other nodes are learned.
        """
        root_spec = parse_forced_splits(steering)
        if any(callable(spec.discretizer) for spec in root_spec.iter_preorder()):
            raise ValueError("apply_steering cannot record a callable discretizer. Pass it to split instead.")
        self._commit_edit(self._context.fit_steering(root_spec), "apply_steering", steering=steering)

    def undo(self) -> None:
        """Revert the last edit."""
        if len(self._history) == 1:
            raise ValueError("There is no edit to undo.")
        self._set_history(self._history[:-1], (self._history[-1], *self._undone_states))

    def redo(self) -> None:
        """Restore the edit that `undo` reverted last. A new edit discards the reverted ones."""
        if not self._undone_states:
            raise ValueError("There is no edit to redo.")
        self._set_history((*self._history, self._undone_states[0]), self._undone_states[1:])

    def save_steering(self, path: FilePath) -> None:
        """Write the edits, and every later one, to a steering file. ``edit(steering_file=path)`` restores them.

        Parameters
        ----------
        path : str or Path
            A ``.toml`` file. One that holds other edits raises ValueError, and is not overwritten.
        """
        file = SteeringFile(path)
        if self._file and self._file.path == file.path:
            file = self._file
        self._write_file(file, self._history)
        self._file = file
        self._refresh_widget()

    @property
    def model(self) -> BaseTreeClassifier:
        """The tree as a fitted classifier, with nodes renumbered breadth-first. Its ``steering`` records the edits."""
        return self._context.build_estimator(self._history)

    @property
    def code(self) -> str:
        """Python source that repeats the call of ``edit``, without its file, and the edits; empty if there are none."""
        variable_name, expression = self._source
        lines = [state.call.format_source(variable_name) for state in self._history if state.call]
        return "\n".join([f"{variable_name} = {expression}", *lines]) if lines else ""

    def score(self) -> pd.DataFrame:
        """Compare this tree with one learned without forced splits, on rows that the edits were not based on.

        With ``X_test``, both trees are scored on it. Otherwise they are cross-validated, and a tree with a manual
        split, collapse or decision has no score: the editor showed the labels of every fold.

        Returns
        -------
        DataFrame
            The rows ``steered`` and ``automatic``, with the columns ``leaves``, ``accuracy``, ``auc``, ``log_loss``
            and ``basis``. The basis says how the score was obtained, or why it is NaN.
        """
        return self._scorer.compare_trees(self._history)

    def __repr__(self) -> str:
        return export_text(self._model, node_ids=self._editable_tree.node_ids)

    def _ipython_display_(self) -> None:
        if self._widget is None:
            try:
                from treelearn.plots.editor.widget import EditorWidget
            except ImportError:
                print(f"{self!r}\n\nFor the interactive editor: pip install anywidget")
                return
            self._widget = EditorWidget(self)
        self._widget.display_outputs()

    @property
    def _editable_tree(self) -> EditableTree:
        return self._history[-1].editable_tree

    @property
    def _model(self) -> TreeModel:
        return self._context.build_model(self._editable_tree)

    def _commit_edit(self, editable: EditableTree, method_name: str, **arguments: object) -> None:
        """Append the new state to the history, with the call that produced it."""
        call = EditCall(
            method=method_name,
            arguments={name: to_builtin(value) for name, value in arguments.items() if value is not None},
        )
        template = self._context.template_model
        is_rename = (
            method_name == "label"
            and editable.to_model(template).leaf_decisions == self._editable_tree.to_model(template).leaf_decisions
        )
        self._set_history((*self._history, EditorState(editable_tree=editable, call=call, is_rename=is_rename)), ())

    def _set_history(self, history: EditHistory, undone_states: EditHistory) -> None:
        if self._file:  # First, so that an edit that cannot be saved is not applied.
            self._write_file(self._file, history)
        self._history, self._undone_states, self._was_relearned = history, undone_states, False
        self._refresh_widget()

    def _build_file_steering(self, history: EditHistory) -> dict[str, object]:
        return self._context.build_steering(history) if len(history) > 1 else {}

    def _write_file(self, file: SteeringFile, history: EditHistory) -> None:
        file.write_edits(self._build_file_steering(history), [state.call for state in history if state.call])

    def _restore_edits(self, file: SteeringFile, saved: SavedEdits) -> None:
        """Restore the content of ``file``, and save later edits to it.

        Replaying the calls restores the exact tree and the undo history. They refer to node IDs, so they are valid only
        if they result in the steering; they do not if the file, the rows or the starting tree changed.
        """
        is_restored = False
        with suppress(ValueError, TypeError):
            for call in saved.calls:
                getattr(self, call.method)(**call.arguments)
            is_restored = to_builtin(self._build_file_steering(self._history)) == saved.steering
        if not is_restored:
            self._history = self._history[:1]
            try:
                self.apply_steering(saved.steering)
            except (ValueError, TypeError) as error:
                raise file.create_read_error(error) from None
            self._was_relearned = True
            file.request_backup()
        self._file = self._opened_file = file

    def _refresh_widget(self) -> None:
        if self._widget is not None:
            self._widget.refresh_view()
