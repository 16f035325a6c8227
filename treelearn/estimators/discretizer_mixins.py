"""The outputs of a fitted `Discretizer`: its binning tables, and its exports."""

from collections.abc import Callable, Sequence

import pandas as pd

from treelearn.data.choices import BinEncoding, DialectName
from treelearn.data.input_types import ColumnKey, ColumnLike, TableLike
from treelearn.data.schema import Schema
from treelearn.discretizers.bins import ColumnBins
from treelearn.estimators.sklearn_compat import should_display_fitted_state

MAX_DISPLAYED_COLUMNS = 30


class _FittedBins:
    """The state that the mixins read."""

    @property
    def _fitted_state(self) -> tuple[Schema, dict[int, ColumnBins]]:
        raise NotImplementedError

    @property
    def _bins_by_column(self) -> dict[int, ColumnBins]:
        return self._fitted_state[1]


class BinTableMixin(_FittedBins):
    """Adds the binning tables, which are also the display in a notebook."""

    def table(
        self,
        column: ColumnKey,
        X: TableLike | None = None,
        y: ColumnLike | None = None,
        sample_weight: ColumnLike | None = None,
    ) -> pd.DataFrame:
        """Return the binning table of one column, optionally compared with new data.

        Parameters
        ----------
        column : str or int
            The column's name or index.
        X : DataFrame or array of shape (n_rows, n_columns), default=None
            New rows to compare with the training counts. If None, only the training counts are reported.
        y : array-like of shape (n_rows,), default=None
            The labels of ``X``. If None, no new class rates are reported.
        sample_weight : array-like of shape (n_rows,), default=None
            The weights of the rows of ``X``. If None, every row has weight 1.

        Returns
        -------
        DataFrame
            One row per bin code: ``bin``, ``rows``, their fraction (``share``), and a ``count_`` and a ``rate_`` column
            per class. With an event class, also ``woe`` and ``iv``, whose sum is the column's information value. With
            ``X``, also ``new_rows``, ``new_share``, the bin's term of the ``psi`` and, with ``y``, a ``new_rate_``
            column per class. A numeric column also has the edges of each interval (``lower``, ``upper``]. The outer
            edges are infinite, or NaT for dates; both edges of a special value equal that value.
        """
        from treelearn.evaluation.bin_tables import build_bin_table, count_rows_by_bin

        schema, bins_by_column = self._fitted_state
        index = schema.get_column_index(column)
        if index not in bins_by_column:
            raise ValueError(
                f"Column {column!r} is passed through, not binned. For categories, set group_categories=True."
            )
        counts_by_column = count_rows_by_bin(schema, {index: bins_by_column[index]}, X, y, sample_weight)
        return build_bin_table(bins_by_column[index], schema.class_names, counts_by_column.get(index))

    def summary(
        self, X: TableLike | None = None, y: ColumnLike | None = None, sample_weight: ColumnLike | None = None
    ) -> pd.DataFrame:
        """Summarize the binned columns, in descending order of information value.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns), default=None
            New rows to compare with the training counts. If None, only training statistics are reported.
        y : array-like of shape (n_rows,), default=None
            The labels of ``X``. If None, ``new_iv`` is omitted.
        sample_weight : array-like of shape (n_rows,), default=None
            The weights of the rows of ``X``. If None, every row has weight 1.

        Returns
        -------
        DataFrame
            One row per column: the number of ``bins``, the information value ``iv``, and the ``trend`` of the event
            rate. With ``X``, also the population stability index ``psi`` and, with ``y``, ``new_iv``.
        """
        from treelearn.evaluation.bin_tables import count_rows_by_bin, summarize_bins

        return summarize_bins(self._bins_by_column, count_rows_by_bin(*self._fitted_state, X, y, sample_weight))

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """In a notebook, a fitted Discretizer is displayed as its binning tables."""
        return self._render_bins_html if should_display_fitted_state(self, "_state") else super()._repr_html_  # type: ignore[misc]

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        if not should_display_fitted_state(self, "_state"):
            return super()._repr_mimebundle_(**options)  # type: ignore[misc]
        return {"text/plain": repr(self), "text/html": self._render_bins_html()}

    def _render_bins_html(self) -> str:
        names = [bins.column.name for bins in self._bins_by_column.values()]
        if not names:
            return "<p>No column was binned.</p>"
        table = pd.concat({name: self.table(name).set_index("bin") for name in names[:MAX_DISPLAYED_COLUMNS]})
        table = table.drop(columns=["lower", "upper"], errors="ignore")  # The labels show the edges.
        with pd.option_context("display.max_colwidth", None):
            markup = table.to_html(max_rows=200, float_format=_format_float, classes="tex2jax_ignore mathjax_ignore")
        if len(names) > MAX_DISPLAYED_COLUMNS:
            markup += f"<p>table() has the other {len(names) - MAX_DISPLAYED_COLUMNS:,} columns.</p>"
        return markup


class BinExportMixin(_FittedBins):
    """Adds the exports. Each imports its dependencies only when it is called."""

    output: BinEncoding

    def _validate_output(self) -> str:
        raise NotImplementedError

    def _validate_export_output(self) -> str:
        if self.output == "mean":
            raise ValueError("output='mean' cannot be exported. Select another with set_params(output=...).")
        return self._validate_output()

    def to_sql(
        self, table: str = "data", dialect: DialectName = "duckdb", keep: Sequence[str] = (), exact_names: bool = False
    ) -> str:
        """Return a SELECT statement that is equivalent to `transform`.

        Parameters
        ----------
        table : str, default="data"
            The table or view to select from. Dots separate the parts of a qualified name.
        dialect : str, default="duckdb"
            The SQL dialect: ``duckdb``, ``sqlite``, ``postgres``, ``mysql`` (also for MariaDB), ``bigquery``,
            ``snowflake``, ``spark`` or ``tsql``.
        keep : sequence of str, default=()
            Columns to select first, unchanged, such as an identifier.
        exact_names : bool, default=False
            For Snowflake: if True, the table was created with quoted identifiers, so names are not upper-cased.
        """
        from treelearn.export.sql import export_bins_sql

        return export_bins_sql(*self._fitted_state, self._validate_export_output(), table, dialect, keep, exact_names)

    def to_python(self) -> str:
        """Return the source of a function ``transform(row)``, without imports, that maps a dict of values to bins."""
        from treelearn.export.python import export_bins_python

        return export_bins_python(*self._fitted_state, self._validate_export_output())

    def to_pmml(self) -> str:
        """Return a PMML 4.4 document with one output field per binned column, named as in ``woe(age)``."""
        from treelearn.export.pmml import export_bins_pmml

        return export_bins_pmml(*self._fitted_state, self._validate_export_output())


def _format_float(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
