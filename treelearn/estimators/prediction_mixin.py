"""The classifiers' methods that route rows through the tree."""

from __future__ import annotations  # inspect.signature would evaluate the names imported only for type checking.

from typing import TYPE_CHECKING, overload

import numpy as np

from treelearn.data.containers import collect_column
from treelearn.data.input_types import ClassLabel, ColumnLike, DaskCollection, TableLike
from treelearn.data.labels import encode_known_labels
from treelearn.data.table_adapter import TableAdapter, is_dask
from treelearn.estimators.classifier_state import ClassifierState
from treelearn.evaluation import tree_statistics

if TYPE_CHECKING:
    import dask.dataframe as dd
    import shap
    from scipy.sparse import csr_matrix


class PredictionMixin(ClassifierState):
    """Predictions, accuracy, decision paths and Shapley values of a fitted classifier."""

    n_jobs: int | None

    @overload
    def predict(self, X: DaskCollection) -> dd.Series: ...
    @overload
    def predict(self, X: TableLike) -> np.ndarray: ...
    def predict(self, X: TableLike) -> np.ndarray | dd.Series:
        """Predict each row's class: the most probable one or, with ``costs``, the one of minimum expected cost.

        Parameters
        ----------
        X : DataFrame, array, dict or list of dicts
            The rows to predict; a dict is one row. Columns are matched by name, and only those that the tree splits
            on are required.

        Returns
        -------
        ndarray of shape (n_rows,)
            The class labels. For a Dask DataFrame, a Dask Series.
        """
        model = self._model
        if is_dask(X):
            from treelearn.distributed.scoring import predict

            return predict(model, X)
        return model.schema.classes.take(model.predict(model.route_input(X, self.n_jobs)))

    @overload
    def predict_proba(self, X: DaskCollection) -> dd.DataFrame: ...
    @overload
    def predict_proba(self, X: TableLike) -> np.ndarray: ...
    def predict_proba(self, X: TableLike) -> np.ndarray | dd.DataFrame:
        """Predict each row's class probabilities.

        Parameters
        ----------
        X : DataFrame, array, dict or list of dicts
            The rows to predict; a dict is one row. Columns are matched by name, and only those that the tree splits
            on are required.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of ``classes_``. For a Dask DataFrame, a Dask DataFrame.
        """
        model = self._model
        if is_dask(X):
            from treelearn.distributed.scoring import predict_proba

            return predict_proba(model, X)
        return model.predict_proba(model.route_input(X, self.n_jobs))

    def predict_log_proba(self, X: TableLike) -> np.ndarray:
        """Return the natural logarithm of `predict_proba`.

        Parameters
        ----------
        X : DataFrame, array, dict or list of dicts
            The rows to predict; a dict is one row.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``; -inf where the probability is 0.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None) -> float:
        """Return the accuracy.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows to predict.
        y : array-like of shape (n_rows,)
            The true labels, of any type. 1 and "1" are the same label.
        sample_weight : array-like of shape (n_rows,), default=None
            Row weights. If None, every row has weight 1.

        Returns
        -------
        float
            The weighted fraction of rows that are classified correctly.
        """
        sample_weight = collect_column(sample_weight, "sample_weight")
        model = self._model
        table = TableAdapter(X, model.schema, model.used_features)
        is_correct = model.predict(model.route_table(table, self.n_jobs)) == encode_known_labels(
            y, model.schema, table.n_rows
        )
        return float(np.average(is_correct, weights=None if sample_weight is None else np.asarray(sample_weight)))

    def apply(self, X: TableLike) -> np.ndarray:
        """Return the index of each row's terminal node.

        Parameters
        ----------
        X : DataFrame, array, dict or list of dicts
            The rows to route; a dict is one row.

        Returns
        -------
        ndarray of shape (n_rows,)
            A leaf, or the internal node at which the row matches no branch or is distributed across all branches.
        """
        return self._model.route_input(X, self.n_jobs).terminal_nodes

    def decision_path(self, X: TableLike) -> csr_matrix:
        """Return the nodes that each row visits.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows to route.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_rows, n_nodes)
            1 where the row visits the node, and 0 elsewhere.
        """
        table = TableAdapter(X, self._model.schema, self._model.used_features)
        return tree_statistics.build_decision_path(self._model, self._model.route_table(table, self.n_jobs))

    def compute_shap_values(self, X: TableLike, target_class: ClassLabel | None = None) -> shap.Explanation:
        """Return exact Shapley values of one class's probability. It requires the ``shap`` package.

        A split on a column outside the coalition averages its branches by training weight, as `shap.TreeExplainer`
        does without background data. The value of an oblique feature is divided equally among its columns.

        Parameters
        ----------
        X : DataFrame, array, dict or list of dicts
            The rows to explain; a dict is one row.
        target_class : class label, default=None
            The class whose probability is explained. If None, the class of the model's decision threshold, or else
            the rarest class.

        Returns
        -------
        shap.Explanation
            The input of `shap.plots`. Its ``values`` have the shape of ``X``; those of a row, plus its
            ``base_values``, sum to the probability. A column that the tree does not read has the value 0.
        """
        from treelearn.plots.shap_explanation import build_shap_explanation

        return build_shap_explanation(self._model, X, target_class, self.n_jobs)
