"""The scikit-learn transformer for the discretization methods."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, Self, cast, overload

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import AutoRequestMixin

from treelearn.data.categories import ensure_list, to_category_groups
from treelearn.data.choices import BinEncoding, CutPlacement, MonotonicTrend, WeightType
from treelearn.data.containers import collect_inputs, collect_table
from treelearn.data.input_types import ClassLabel, ColumnKey, ColumnLike, ColumnSelection, TableLike
from treelearn.data.schema import ColumnType, Schema
from treelearn.data.table_adapter import TableAdapter, is_dask
from treelearn.discretizers.bins import ColumnBins
from treelearn.discretizers.config import DiscretizerConfig
from treelearn.discretizers.transform import get_output_names, transform_table
from treelearn.estimators.discretizer_mixins import BinExportMixin, BinTableMixin
from treelearn.estimators.pickling import PickleMixin, with_class_indices
from treelearn.estimators.sklearn_compat import (
    check_target,
    set_input_attributes,
    warn_column_notes,
)
from treelearn.evaluation.ranking import DiscretizerLike
from treelearn.runtime.files import FilePath
from treelearn.runtime.progress import PROGRESS_DELAY_SECONDS, show_progress

type PerColumn[Value] = Value | Mapping[Any, Value]  # The key ... applies to all unlisted columns.


class _ReadOnlyDict(dict):
    """A dict that is derived from the bins and rejects mutation. Its copies and pickles are plain dicts."""

    def _reject_mutation(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("This dict is read-only: modifying it would not change the bins. Use with_bins.")

    __setitem__ = __delitem__ = __ior__ = update = pop = popitem = clear = setdefault = _reject_mutation

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (dict(self),)


class Discretizer(BinTableMixin, BinExportMixin, PickleMixin, AutoRequestMixin, TransformerMixin, BaseEstimator):
    """Bin numeric columns into intervals, and pass the other columns through.

    A column's bin codes enumerate its intervals, then its special values, then one bin for missing values.
    ``method``, ``max_bins``, ``min_share``, ``monotonic`` and ``special_values`` also accept a dict by column, in
    which the key ``...`` applies to all unlisted columns.

    Parameters
    ----------
    method : str, callable, list of cut points or dict, default="auto"
        A name in `treelearn.discretizers.METHODS`, a method from that module, or a function
        ``(values, counts) -> cuts``. ``"auto"`` is MDLP or, with ``max_bins`` or ``min_share``, the best bins within
        those constraints. Explicit cut points, or lists of categories, are used regardless of the constraints.
    output : {"ordinal", "labels", "onehot", "woe", "mean"}, default="ordinal"
        The encoding: integer codes from 0; an ordered categorical with labels such as ``(1.5, 2.4]`` or ``13 to 24``;
        one indicator column per bin; the weight of evidence, ln(the bin's fraction of the other classes' rows / its
        fraction of the rows of ``target_class``); or the mean of the bin's training values, which cannot be exported.
    cut_placement : {"shortest", "midpoint"}, default="shortest"
        Where a cut point lies between two training values. ``"shortest"`` is the number with the fewest digits.
        ``"midpoint"`` is the method's unrounded result, as in textbooks: midway between the two values or, for
        ``"kmeans"``, between two centers; integer columns are then also labeled like ``(64.5, 66.5]``.
    max_bins : int or dict, default=None
        The maximum number of intervals or groups per column; the requested number for ``"equal_width"``,
        ``"equal_frequency"`` and ``"kmeans"``. If None, the method determines it.
    min_share : float or dict, default=0.0
        The minimum fraction of all rows in each interval or group, from 0 to 0.5.
    monotonic : {"auto", "increasing", "decreasing", 1, -1, "peak", "valley"} or dict, default=None
        The required trend of the rate of ``target_class`` across the intervals. ``"auto"`` selects either increasing
        or decreasing. If None, the trend is unconstrained.
    special_values : list or dict of lists, default=None
        Sentinel values, such as -999, that each get a separate bin.
    target_class : class label, default=None
        The event class of weights of evidence and trends. If None, the second of two classes in sorted order.
    group_categories : bool, default=None
        Whether to also merge the categories of categorical columns into groups with similar class rates. If None,
        they are grouped only for ``output="woe"``.
    categorical_features : list of str or int, or boolean mask, default=None
        Columns to treat as categorical even if they are numeric or look like identifiers. If None, types are inferred.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        Whether ``sample_weight`` holds counts of observations or sampling weights, as in `TreeClassifier`. For sampling
        weights, supervised methods use the effective sample size. ``"auto"`` infers the type.
    n_jobs : int, default=None
        The number of threads. If None, all available cores are used.

    Attributes
    ----------
    cuts_ : dict
        The cut points of each numeric column, by name (x0, x1, ... for an array). It is read-only; see `with_bins`.
    groups_ : dict
        The groups of each grouped column, as lists of categories.
    n_bins_ : dict
        The number of bins of each binned column, including the bin for missing values.

    Examples
    --------
    >>> import treelearn as tl
    >>> tl.Discretizer("equal_width", max_bins=3).fit([[64], [70], [85]]).cuts_
    {'x0': array([71., 78.])}
    """

    __module__ = "treelearn"  # Pickles reference the public name.
    _fitted_attributes = ("_state", "n_features_in_", "feature_names_in_")

    def __init__(
        self,
        method: DiscretizerLike = "auto",
        *,
        output: BinEncoding = "ordinal",
        cut_placement: CutPlacement = "shortest",
        max_bins: PerColumn[int | None] = None,
        min_share: PerColumn[float] = 0.0,
        monotonic: PerColumn[MonotonicTrend | None] = None,
        special_values: PerColumn[Sequence[object] | None] = None,
        target_class: ClassLabel | None = None,
        group_categories: bool | None = None,
        categorical_features: ColumnSelection | None = None,
        weight_type: WeightType = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.output = output
        self.cut_placement = cut_placement
        self.max_bins = max_bins
        self.min_share = min_share
        self.monotonic = monotonic
        self.special_values = special_values
        self.target_class = target_class
        self.group_categories = group_categories
        self.categorical_features = categorical_features
        self.weight_type = weight_type
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.sparse = True
        return tags

    def _set_fitted_state(self, schema: Schema, bins_by_column: dict[int, ColumnBins]) -> Self:
        self._state = schema, bins_by_column
        set_input_attributes(self, schema)
        return self

    @property
    def _fitted_state(self) -> tuple[Schema, dict[int, ColumnBins]]:
        """The training schema, and the bins by column index."""
        if "_state" not in vars(self):
            raise NotFittedError("This Discretizer is not fitted yet. Call fit first.")
        return self._state

    @property
    def _schema(self) -> Schema:
        return self._fitted_state[0]

    def _build_config(self) -> DiscretizerConfig:
        return DiscretizerConfig(**{name: getattr(self, name) for name in DiscretizerConfig.__dataclass_fields__})

    def _validate_output(self) -> str:
        """Return ``output``. Raise ValueError if ``set_params`` made it incompatible with the fitted bins."""
        schema, bins_by_column = self._fitted_state
        config = self._build_config()
        if config.output == "woe" and any(
            bins.event_class != config.get_event_class(schema) for bins in bins_by_column.values()
        ):
            raise ValueError("target_class has changed since the bins were fitted. Call fit again.")
        return config.output

    @property
    def cuts_(self) -> dict[str, np.ndarray | pd.DatetimeIndex]:
        """The cut points of each numeric column."""
        cuts_by_name = {
            bins.column.name: bins.decoded_cuts for bins in self._bins_by_column.values() if bins.column.is_numeric
        }
        for cuts in cuts_by_name.values():
            if isinstance(cuts, np.ndarray):
                cuts.flags.writeable = False
        return _ReadOnlyDict(cuts_by_name)

    @property
    def groups_(self) -> dict[str, list[list[object]]]:
        """The groups of each grouped column, as lists of categories."""
        return _ReadOnlyDict(
            (bins.column.name, [[bins.column.categories[code] for code in codes] for codes in bins.category_groups])
            for bins in self._bins_by_column.values()
            if bins.column.is_categorical
        )

    @property
    def n_bins_(self) -> dict[str, int]:
        """The number of bins of each binned column, including the bin for missing values."""
        return _ReadOnlyDict((bins.column.name, len(bins.counts)) for bins in self._bins_by_column.values())

    def _to_tree_discretizer(self, column_names: list[str]) -> dict[object, object]:
        """Return a classifier's ``discretizer`` argument that allows splits only at the fitted bin edges."""
        if "_state" not in vars(self):
            raise NotFittedError(
                "A tree's Discretizer must be fitted. In a parameter grid, wrap it in sklearn.frozen.FrozenEstimator."
            )
        bins_by_name: dict[object, object] = {
            bins.column.name: bins.to_discretizer_spec()
            for bins in self._bins_by_column.values()
            if bins.column.column_type is not ColumnType.IDENTIFIER and bins.column.name in column_names
        }
        if not bins_by_name:
            raise ValueError("The Discretizer has bins for none of these columns.")
        return bins_by_name | {...: []}  # The other numeric columns get no cut points.

    def fit(self, X: TableLike, y: ColumnLike | None = None, sample_weight: ColumnLike | None = None) -> Self:
        """Find the bins of every column.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            The features. Missing values are allowed.
        y : array-like of shape (n_rows,), default=None
            Class labels; required by supervised methods. Unsupervised methods use them only for `table`.
        sample_weight : array-like of shape (n_rows,), default=None
            Row weights, which are counts or sampling weights; see ``weight_type``. If None, every row has weight 1.

        Returns
        -------
        self
            The fitted transformer.
        """
        X, y, sample_weight, _ = collect_inputs(X, y, sample_weight)
        config = self._build_config()
        if config.requires_labels:
            check_target(self, y)
        with show_progress("Discretizing", PROGRESS_DELAY_SECONDS):
            if is_dask(X):
                if config.output == "mean":  # Quantile sketches do not determine the means.
                    raise ValueError("output='mean' cannot be fitted on a Dask DataFrame. Fit on a sample in memory.")
                from treelearn.distributed.scoring import fit_bins_distributed

                schema, bins_by_column = fit_bins_distributed(X, y, sample_weight, config)
            else:
                schema, bins_by_column = config.fit(X, y, sample_weight)
        # Notes about the bins are listed first, and take precedence over notes about the same column's type.
        all_bins = bins_by_column.values()
        notes = {bins.column.name: bins.note for bins in all_bins if bins.note}
        notes |= {bins.column.name: bins.column.note for bins in all_bins if bins.column.note and not bins.note}
        warn_column_notes(notes)
        return self._set_fitted_state(schema, bins_by_column)

    @overload
    def fit_transform(self, X: pd.DataFrame, y: ColumnLike | None = None, **fit_params: Any) -> pd.DataFrame: ...
    @overload
    def fit_transform(self, X: TableLike, y: ColumnLike | None = None, **fit_params: Any) -> Any: ...  # type: ignore[overload-cannot-match]
    def fit_transform(self, X: TableLike, y: ColumnLike | None = None, **fit_params: Any) -> Any:
        """Fit the bins and transform ``X``, which is collected once if it is lazy.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            The training rows.
        y : array-like of shape (n_rows,), default=None
            Class labels; required by supervised methods.
        **fit_params : dict
            Keyword arguments passed to `fit`.

        Returns
        -------
        DataFrame or ndarray
            The result of `transform`.
        """
        return super().fit_transform(collect_table(X), y, **fit_params)

    def with_bins(
        self,
        column: ColumnKey,
        X: TableLike,
        y: ColumnLike | None = None,
        sample_weight: ColumnLike | None = None,
        *,
        cuts: Iterable[object] | None = None,
        groups: Sequence[Any] | None = None,
    ) -> Self:
        """Return a copy with explicit bins for one column. They ignore the constraints, and refitting keeps them.

        Parameters
        ----------
        column : str or int
            The column's name or index.
        X : DataFrame or array of shape (n_rows, n_columns)
            The training features, on which the new bins are counted.
        y : array-like of shape (n_rows,), default=None
            The training labels; required if the Discretizer was fitted with labels.
        sample_weight : array-like of shape (n_rows,), default=None
            The training weights. If None, every row has weight 1.
        cuts : list of numbers or dates, default=None
            Ascending cut points, each the inclusive upper edge of a bin. Exactly one of ``cuts`` and ``groups`` is
            required.
        groups : list of lists, default=None
            The categories of each bin. Any other categories share one more bin.
        """
        X, y, sample_weight, _ = collect_inputs(X, y, sample_weight)
        if (cuts is None) == (groups is None):
            raise ValueError("Pass either cuts or groups.")
        schema, bins_by_column = self._fitted_state
        index = schema.get_column_index(column)
        specification = ensure_list(cuts) if groups is None else to_category_groups(groups)
        reference_bins = next(iter(bins_by_column.values()), None)
        new_bins = self._build_config().fit_manual_bins(
            schema, index, specification, reference_bins, X, y, sample_weight
        )
        methods = self.method if isinstance(self.method, Mapping) else {...: self.method}
        other_methods = {
            key: method for key, method in methods.items() if key is ... or schema.get_column_index(key) != index
        }
        clone = copy.copy(self).set_params(method=other_methods | {schema.names[index]: specification})
        return clone._set_fitted_state(schema, dict(sorted((bins_by_column | {index: new_bins}).items())))

    @overload
    def transform(self, X: pd.DataFrame) -> pd.DataFrame: ...
    @overload
    def transform(self, X: TableLike) -> Any: ...  # type: ignore[overload-cannot-match]
    def transform(self, X: TableLike) -> Any:
        """Replace values with their bins. A value outside the training range is assigned to the first or last bin.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            Rows with the training columns.

        Returns
        -------
        DataFrame or ndarray
            A table of the same type as ``X``, encoded as ``output`` specifies. For a polars LazyFrame, a polars
            DataFrame; for a DuckDB relation or a stream, a pyarrow Table.
        """
        output = self._validate_output()
        if is_dask(X):
            from treelearn.distributed.scoring import transform_lazily

            return transform_lazily(X, *self._fitted_state, output)
        return transform_table(TableAdapter(X), *self._fitted_state, output, self.n_jobs)

    def get_feature_names_out(self, input_features: Iterable[object] | None = None) -> np.ndarray:
        """Return the names of the columns that `transform` returns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The input column names, which must equal ``feature_names_in_`` if that is defined. If None, the training
            names are used, or x0, x1, ... for an array.
        """
        schema, bins_by_column = self._fitted_state
        names = schema.names if input_features is None else list(map(str, input_features))
        # If the training names are integers, scikit-learn passes x0, x1, ... instead.
        if schema.has_column_names and names != schema.names and not all(name.isdigit() for name in schema.names):
            raise ValueError("input_features is not equal to feature_names_in_.")
        if len(names) != len(schema.names):
            raise ValueError(f"input_features should have length equal to the {len(schema.names)} training columns.")
        return np.array(get_output_names(names, bins_by_column, self.output), object)

    def save(self, path: FilePath) -> None:
        """Write the bins as JSON, which `treelearn.load` reads.

        Parameters
        ----------
        path : str or Path
            The output file. An existing file is replaced atomically.
        """
        from treelearn.serialization.document import write_document
        from treelearn.serialization.save import serialize_discretizer

        write_document(path, serialize_discretizer(*self._fitted_state, self.get_params(deep=False)))

    def _serialize_fitted_state(self) -> dict[str, object] | None:
        from treelearn.serialization.save import serialize_discretizer

        if "_state" not in vars(self):
            return None
        return serialize_discretizer(with_class_indices(self._schema), self._bins_by_column, {})

    def _deserialize_fitted_state(self, content: dict[str, object], classes: np.ndarray) -> None:
        from treelearn.serialization.load import SavedDiscretizer, deserialize_content

        saved = cast(SavedDiscretizer, deserialize_content(content, "This pickle", classes))
        self._set_fitted_state(saved.schema, saved.bins)
