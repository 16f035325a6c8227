"""`import_tree`: the classifier for a tree that another library fitted."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from treelearn.data.choices import CriterionName
from treelearn.data.containers import collect_inputs
from treelearn.data.dataset import encode_labeled_dataset
from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.data.labels import encode_training_labels, extract_target
from treelearn.data.schema import Schema, format_values
from treelearn.data.table_adapter import TableAdapter
from treelearn.estimators.tree import TreeClassifier
from treelearn.importers.boosters import check_tree_index, predict_xgboost_leaves, read_lightgbm_tree, read_xgboost_tree
from treelearn.importers.conversion import TreeConverter
from treelearn.importers.raw_input import PipelineStep, RawInput, trace_raw_input, unwrap_estimator
from treelearn.importers.sklearn_trees import find_columns_with_missing_values, read_sklearn_tree, recover_counts
from treelearn.model.costs import CostConfig
from treelearn.model.predictor import SmoothingConfig, TreeModel
from treelearn.model.routing import sum_subtrees
from treelearn.training.metadata import TrainingMetadata

_FORESTS = (RandomForestClassifier, ExtraTreesClassifier)
MAX_VERIFIED_ROWS = 10_000


def import_tree(
    estimator: object, X: TableLike | None = None, y: ColumnLike | None = None, tree_index: int | None = None
) -> TreeClassifier:
    """Convert a tree that scikit-learn, LightGBM or XGBoost fitted to a classifier that reads the raw columns.

    Parameters
    ----------
    estimator : fitted estimator
        A ``DecisionTreeClassifier``, a random forest or extra-trees classifier, or a LightGBM or XGBoost classifier or
        ``Booster``; or a ``Pipeline`` or search that ends in one. Encoders, imputers and monotonic scalers are undone.
    X : DataFrame, Arrow table or array of shape (n_rows, n_columns), default=None
        Rows as ``estimator`` takes them, preferably the training rows; or, if it was fitted on the output of
        ``pandas.get_dummies``, the input of that call. They determine which columns are integers, booleans or float32,
        and which have missing values, and the result is verified on them. It is required for LightGBM and XGBoost.
    y : array-like of shape (n_rows,), default=None
        The labels of ``X``. LightGBM and XGBoost store no class counts, so they require it. For scikit-learn, they
        provide the target's name, and the class weights of a forest with ``class_weight="balanced"``.
    tree_index : int, default=None
        The index of the tree in an ensemble. None is valid only if there is one tree.

    Returns
    -------
    TreeClassifier
        A fitted classifier that routes every row as the original tree does. For scikit-learn, it has that tree's
        probabilities; for LightGBM and XGBoost, the class frequencies of ``X`` and ``y``.

    Raises
    ------
    TypeError
        If ``estimator`` does not end in a supported classifier.
    ValueError
        If a step of the pipeline cannot be undone. The message names the step. Also if the result would differ from
        the original on ``X``.

    Examples
    --------
    >>> import pandas as pd, treelearn as tl
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X = pd.DataFrame({"tenure": [1, 6, 12, 13, 30, 50]})
    >>> original = DecisionTreeClassifier().fit(X, ["left"] * 3 + ["stayed"] * 3)
    >>> print(tl.import_tree(original, X).to_text())
    tenure ≤ 12: left (100%, 3 of 3 rows) #1
    tenure > 12: stayed (100%, 3 of 3 rows) #2
    """
    if X is None and y is not None:
        raise ValueError("y requires X.")
    if X is not None:
        X, y, _, _ = collect_inputs(X, y)
    steps, final = unwrap_estimator(estimator, "estimator")
    is_sklearn = isinstance(final, (DecisionTreeClassifier, *_FORESTS))
    if not is_sklearn and not _get_booster_library(final):
        raise TypeError(
            f"import_tree takes a decision tree classifier, a forest, or a LightGBM or XGBoost classifier, not "
            f"{type(final).__name__}. To approximate another classifier by a tree, use surrogate."
        )
    if isinstance(final, BaseEstimator):
        check_is_fitted(final)
    # The threshold search evaluates the transformers on the entire range of floats, where they may overflow.
    with config_context(assume_finite=True), np.errstate(all="ignore"):
        if is_sklearn:
            return _import_sklearn_tree(steps, final, X, y, tree_index)
        if X is None or y is None:
            raise ValueError("LightGBM and XGBoost store no class counts. Pass X and y, to count them on those rows.")
        return _import_booster_tree(steps, final, X, y, tree_index)


def _get_booster_library(estimator: object) -> str | None:
    """Return "lightgbm" or "xgboost" for a classifier or Booster of that library, or of a subclass; else None."""
    for cls in type(estimator).__mro__:
        library = cls.__module__.partition(".")[0]
        if library in ("lightgbm", "xgboost") and cls.__name__ in ("LGBMClassifier", "XGBClassifier", "Booster"):
            return library
    return None


def _import_sklearn_tree(
    steps: list[PipelineStep], final: BaseEstimator, X: TableLike | None, y: ColumnLike | None, tree_index: int | None
) -> TreeClassifier:
    if final.n_outputs_ != 1:
        raise ValueError(f"The tree predicts {final.n_outputs_} targets, but import_tree supports one.")
    trees = final.estimators_ if isinstance(final, _FORESTS) else [final]
    tree = trees[check_tree_index(tree_index, len(trees))]
    raw = trace_raw_input(steps, list(getattr(final, "feature_names_in_", ())), final.n_features_in_, X)
    source = read_sklearn_tree(tree, final, raw.features)
    converter = TreeConverter(source, raw.table)
    classes = final.classes_.astype(object) if final.classes_.dtype.kind == "U" else final.classes_.copy()
    target, target_name = (None, None) if y is None or raw.table is None else extract_target(y, raw.table.n_rows)
    schema = Schema(
        columns=converter.convert_columns(raw.names, find_columns_with_missing_values(tree, source)),
        classes=classes,
        declared_order=tuple(range(len(classes))),
        target=target_name,
        has_column_names=raw.has_column_names,
    )
    label_counts = None
    if target is not None:
        rows_by_label = pd.Series(target).value_counts().loc[lambda row_counts: row_counts > 0]
        label_counts = np.bincount(list(map(schema.get_class_index, rows_by_label.index)), rows_by_label, len(classes))
    counts, class_weights = recover_counts(tree, final, label_counts)
    converted = converter.build_tree(counts)
    # With monotonic_cst, scikit-learn clips each node's probabilities, so only the sums of the leaves are consistent.
    converted = converted._replace(counts=sum_subtrees(converted.nodes, converted.counts * converted.is_leaf[:, None]))
    model = TreeModel(
        schema=schema, tree=converted, costs=CostConfig(class_weights), smoothing=SmoothingConfig(method=None)
    )
    _verify_routing(model, converter, raw, final.apply, tree_index)
    mean_weight = float(counts[0].sum() / tree.tree_.n_node_samples[0])
    is_weighted = tree is final and not np.isclose(mean_weight, 1)  # A forest's weights are bootstrap counts.
    metadata = TrainingMetadata(
        sample_weight_name="" if is_weighted else None,
        weight_per_observation=mean_weight if is_weighted else 1.0,
        is_imported=True,
    )
    return _build_classifier(model, metadata, "gini" if tree.criterion == "gini" else "entropy")


def _import_booster_tree(
    steps: list[PipelineStep], final: BaseEstimator, X: TableLike, y: ColumnLike, tree_index: int | None
) -> TreeClassifier:
    table = TableAdapter(X)
    if _get_booster_library(final) == "lightgbm":
        booster = getattr(final, "booster_", final)
        # LightGBM replaces spaces in column names with underscores, and names the columns of an array itself.
        names_by_key = {name.replace(" ", "_"): name for name in table.names}
        names = [names_by_key.get(key, key) for key in booster.feature_name()]
        is_named = names not in ([f"{prefix}{index}" for index in range(len(names))] for prefix in ("Column_", ""))
        raw = trace_raw_input(steps, names if is_named else None, len(names), X)
        source = read_lightgbm_tree(booster, tree_index, raw.features, raw.table or table)
        predict_leaves = partial(booster.predict, pred_leaf=True, num_iteration=-1)
    else:
        booster = final.get_booster() if hasattr(final, "get_booster") else final
        raw = trace_raw_input(steps, booster.feature_names, booster.num_features(), X)
        missing = getattr(final, "missing", np.nan)
        predict_leaves = partial(predict_xgboost_leaves, booster, missing)
        # XGBoost reads the entries that a sparse matrix omits as missing values.
        marker = 0.0 if issparse(raw.transform_rows(np.arange(1))) else missing
        source = read_xgboost_tree(booster, tree_index, raw.features, raw.table or table, marker)
    target, target_name = extract_target(y, table.n_rows)
    labels = encode_training_labels(target, use_declared_categories=False)
    converter = TreeConverter(source, raw.table)
    schema = Schema(
        columns=converter.convert_columns(raw.names, ()),
        classes=labels.classes,
        declared_order=labels.declared_order,
        target=target_name,
        has_column_names=raw.has_column_names,
    )
    tree = converter.build_tree(np.zeros((len(source.children), len(labels.classes))))
    costs = CostConfig(np.ones(len(labels.classes)))
    model = TreeModel(schema=schema, tree=tree, costs=costs, smoothing=SmoothingConfig(method=None))
    _verify_routing(model, converter, raw, predict_leaves, tree_index)
    model = model.recount_nodes(encode_labeled_dataset(X, y, None, schema, model.used_features))
    metadata = TrainingMetadata(weight_per_observation=1.0, is_imported=True)
    return _build_classifier(replace(model, rare_class=None), metadata, "entropy")


def _verify_routing(
    model: TreeModel,
    converter: TreeConverter,
    raw: RawInput,
    predict_leaves: Callable[[TableLike], np.ndarray],
    tree_index: int | None,
) -> None:
    """Raise ValueError unless ``model`` accepts the raw table, and routes a sample of its rows as the original does."""
    if raw.table is None:
        return
    rows = np.linspace(0, raw.table.n_rows - 1, min(raw.table.n_rows, MAX_VERIFIED_ROWS)).round().astype(np.int64)
    with warnings.catch_warnings(action="ignore"):
        nodes = model.route_table(raw.table).terminal_nodes[rows]
        expected = predict_leaves(raw.transform_rows(rows)).reshape(len(rows), -1)[:, tree_index or 0]
    if len(misrouted := rows[converter.source.leaf_ids[converter.order][nodes] != expected]):
        raise ValueError(
            f"The imported tree and the original route the rows of X at positions {format_values(misrouted)} to "
            "different leaves. Pass X with the training dtypes and NaN for every missing value, or import the final "
            "estimator alone, with its own input as X."
        )


def _build_classifier(model: TreeModel, metadata: TrainingMetadata, criterion: CriterionName) -> TreeClassifier:
    """Wrap ``model`` in a classifier with whose parameters the editor reads the same column types and class weights."""
    schema, class_weights = model.schema, model.costs.class_weights.tolist()
    keys = schema.names if schema.has_column_names else range(len(schema.columns))
    columns = list(zip(keys, schema.columns, strict=True))
    classifier = TreeClassifier(
        criterion=criterion,
        smoothing=None,
        categorical_features=[key for key, column in columns if column.is_categorical] or None,
        numeric_features=[key for key, column in columns if column.is_numeric] or None,
        class_weight=None
        if set(class_weights) == {1}
        else dict(zip(schema.classes.tolist(), class_weights, strict=True)),
    )
    return classifier._set_fitted_state(model, metadata, classifier._resolve_parameters())
