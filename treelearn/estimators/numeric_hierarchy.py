"""Concept hierarchies of nested intervals over a numeric column."""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd

from treelearn.data.containers import collect_column
from treelearn.data.encoding import encode_column
from treelearn.data.inference import ColumnOverrides
from treelearn.data.input_types import ColumnLike
from treelearn.data.preprocessing import build_training_dataset
from treelearn.data.table_adapter import to_column_data
from treelearn.data.validation import check_integer
from treelearn.discretizers import MDLP, ChiMerge, Entropy, Natural
from treelearn.discretizers.bins import format_interval_labels
from treelearn.discretizers.columns import find_cuts
from treelearn.discretizers.method import DiscretizationMethod
from treelearn.discretizers.registry import resolve_method
from treelearn.estimators.hierarchy_base import Concept, ConceptHierarchy
from treelearn.histogram.bin_lookup import compute_interval_codes
from treelearn.histogram.contingency_table import ContingencyTable, build_contingency_table


class NumericHierarchy(ConceptHierarchy):
    """Nested intervals over one column. Each level contains the cut points of the previous, coarser level.

    Parameters
    ----------
    values : array-like of shape (n_rows,)
        Numbers or dates.
    y : array-like of shape (n_rows,), default=None
        Class labels; required by supervised methods.
    method : str or callable, default="natural"
        The discretizer. ``"natural"`` partitions by the 3-4-5 rule. ``"entropy"`` and ``"mdlp"`` add one level of
        recursive splits per level. ``"chimerge"`` stops merging at 2, 4, 8, ... intervals. Any other discretizer is
        applied recursively within each interval.
    levels : int, default=2
        The number of levels, from 1 to 8.
    sample_weight : array-like of shape (n_rows,), default=None
        Row weights. If None, every row has weight 1.

    Attributes
    ----------
    cuts : list of ndarray
        The cut points of each level, from the coarsest to the finest.
    """

    def __init__(
        self,
        values: ColumnLike,
        y: ColumnLike | None = None,
        method: str | DiscretizationMethod | Callable[..., object] = "natural",
        levels: int = 2,
        sample_weight: ColumnLike | None = None,
    ) -> None:
        check_integer("levels", levels, 1, 8)
        discretizer = resolve_method(method)
        series = pd.Series(collect_column(values, "values"))
        if y is None and discretizer.supervised and isinstance(method, str | DiscretizationMethod):
            raise ValueError(f"The method {method!r} is supervised, so it requires y.")
        frame = series.to_frame(name="value" if series.name is None else series.name)
        labels = np.zeros(len(frame)) if y is None else y
        dataset = build_training_dataset(
            frame, labels, sample_weight, ColumnOverrides(use_declared_categories=True, keep_identifiers=True)
        )
        self._schema = dataset.schema
        self._column = dataset.schema.columns[0]
        if not self._column.is_numeric:
            raise ValueError(f"Column {self._column.name!r} is categorical. Use CategoryHierarchy for it.")
        table = build_contingency_table(dataset, 0)
        self.cuts: list[np.ndarray] = []
        for level in range(1, levels + 1):
            self.cuts.append(self._find_level_cuts(discretizer, table, level))
        self._root = self._build_concept_tree(table)

    def _find_level_cuts(self, method: DiscretizationMethod, table: ContingencyTable, level: int) -> np.ndarray:
        """Return the cut points of ``level``, given those of the coarser levels in ``self.cuts``."""
        if isinstance(method, Natural):
            method = Natural(level)
        elif isinstance(method, Entropy | MDLP):
            method = dataclasses.replace(method, max_depth=level, max_intervals=None)
        elif isinstance(method, ChiMerge):
            method = dataclasses.replace(method, min_intervals=1, max_intervals=2**level)
        elif self.cuts:
            boundaries = np.searchsorted(table.values, self.cuts[-1], side="right")
            intervals = zip(np.split(table.values, boundaries), np.split(table.counts, boundaries), strict=True)
            new_cuts = [
                find_cuts(method, ContingencyTable(*interval, table.missing_counts), self._schema, 0)
                for interval in intervals
            ]
            return np.unique(np.concatenate([self.cuts[-1], *new_cuts]))
        return find_cuts(method, table, self._schema, 0)

    def _build_concept_tree(self, table: ContingencyTable) -> Concept:
        """Link the intervals from the finest level up, and return the root."""
        children: list[Concept] = []
        child_cuts = np.empty(0)
        for cuts in [*self.cuts[::-1], np.empty(0)]:
            labels = format_interval_labels(cuts, self._column)
            sizes = table.sum_intervals(cuts).sum(axis=1)
            concepts = [Concept(label, size, []) for label, size in zip(labels, sizes, strict=True)]
            parent_indices = np.searchsorted(cuts, np.append(child_cuts, np.inf))
            for parent_index, child in zip(parent_indices, children, strict=False):
                concepts[parent_index].children.append(child)
            # A single child is the same interval as its parent, so it is replaced by its children.
            children = [
                concept._replace(children=concept.children[0].children) if len(concept.children) == 1 else concept
                for concept in concepts
            ]
            child_cuts = cuts
        return children[0]._replace(label=self._column.name)

    def transform(self, values: ColumnLike, level: int = 1) -> pd.Series:
        """Map values to their intervals at a level.

        Parameters
        ----------
        values : array-like of shape (n_rows,)
            Numbers or dates.
        level : int, default=1
            The level whose intervals are returned; 1 is the coarsest.

        Returns
        -------
        Series
            An ordered categorical with labels such as ``(0, 1000]``. Missing values remain missing.
        """
        check_integer("level", level, 1, len(self.cuts))
        series = pd.Series(collect_column(values, "values"))
        cuts = self.cuts[level - 1]
        codes = compute_interval_codes(encode_column(to_column_data(series), self._column), cuts, -1).astype(np.int32)
        labels = pd.Index(format_interval_labels(cuts, self._column))
        return pd.Series(pd.Categorical.from_codes(codes, labels, ordered=True), series.index, name=series.name)
