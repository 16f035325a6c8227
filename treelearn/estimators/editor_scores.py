"""The scores of an edited tree, which come only from rows that influenced none of its splits."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.estimators.editor_context import EditorContext
from treelearn.evaluation.cross_validation import get_validation_config, has_forced_splits
from treelearn.evaluation.held_out import find_test_leakage
from treelearn.evaluation.metrics import score_rows
from treelearn.model.node_statistics import are_proportional
from treelearn.training.forced_splits.history import EditHistory, get_structural_states

if TYPE_CHECKING:
    from treelearn.estimators.base import BaseTreeClassifier


class EditorScorer:
    """Compares edited trees with the automatic one, and records which of them were scored on the test rows."""

    def __init__(self, context: EditorContext, X_test: TableLike | None, y_test: ColumnLike | None) -> None:
        if (X_test is None) != (y_test is None):
            raise ValueError("Pass both X_test and y_test.")
        dataset, fitted_model = context.dataset, context.fitted_model
        self._context = context
        self.test_data = None if X_test is None or y_test is None else (copy.copy(X_test), copy.copy(y_test))
        self._test_leakage = self.test_data and find_test_leakage(dataset, *self.test_data, fitted_model)
        self._is_fitted_on_other_rows = fitted_model and not are_proportional(
            fitted_model.tree.counts[0], dataset.class_counts
        )
        self._tested_edits: set[str] = set()  # The calls that built each tree that was scored on the test rows.

    def compare_trees(self, history: EditHistory) -> pd.DataFrame:
        """Return the table of `Editor.score` for the last tree of ``history``."""
        steered = self._compute_metrics(self._context.build_estimator(history))
        if self.test_data and not self._test_leakage:
            self._tested_edits.add(repr([state.call for state in get_structural_states(history)]))
            if len(self._tested_edits) > 1:
                steered["basis"] = "reused test rows: optimistic"
        return pd.DataFrame([steered, self._automatic_metrics], ["steered", "automatic"])

    def _compute_metrics(self, estimator: BaseTreeClassifier) -> dict[str, float | str]:
        metrics = dict.fromkeys(("accuracy", "auc", "log_loss"), np.nan)
        if self._test_leakage:
            basis = f"none: {self._test_leakage}"
        elif self.test_data:
            basis = "unverified test rows" if self._is_fitted_on_other_rows else "test rows"
            metrics = score_rows(estimator.model_, *self.test_data).compute_metrics().loc["tree"].to_dict()
        elif config := get_validation_config(estimator._build_fitted_config()):
            basis = "forced-split cross-validation" if has_forced_splits(config) else "cross-validation"
            metrics = estimator._cross_validate(*self._context.train_data).compute_metrics().loc["tree"].to_dict()
        else:
            basis = "none: edited; pass X_test"
        return {"leaves": estimator.get_n_leaves(), **metrics, "basis": basis}

    @cached_property
    def _automatic_metrics(self) -> dict[str, float | str]:
        """The metrics of the tree that is learned without forced splits, with the same decision rule."""
        estimator = copy.copy(self._context.estimator)
        if "model_" not in vars(estimator) or self._context.config.forced_root_spec:
            parameters = {
                name: None if name in ("steering", "first_split") else value
                for name, value in self._context.parameters.items()
            }
            estimator.set_params(**parameters).fit(*self._context.train_data)
            model = replace(estimator.model_, costs=self._context.template_model.costs)
            estimator = estimator._with_model(model, estimator._metadata)
        return self._compute_metrics(estimator)
