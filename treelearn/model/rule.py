"""A single if-then rule."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from treelearn.data.encoding import encode_table
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.input_types import ClassLabel, TableLike
from treelearn.data.schema import Schema
from treelearn.data.table_adapter import TableAdapter
from treelearn.model.conditions import Condition
from treelearn.model.formatting import format_class_summary, format_conjunction, format_single_line


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """A conjunction of conditions, and the prediction for the rows that match it.

    Attributes
    ----------
    number : int
        For a tree's rule, the node number of its leaf, as ``apply`` returns it. Otherwise, its index in the list.
    counts : ndarray of shape (n_classes,)
        The class counts of the rows on which the rule was measured. NaN after joining two lists, until `measure`.
    probabilities : ndarray of shape (n_classes,)
        The predicted probability of each class.
    expected_rates : ndarray of shape (n_classes,) or None
        For a tree's rule, the rate of each class to expect on new rows, as in ``get_node_table``.
        Otherwise, None.
    name : str or None
        The name in the rule's text, or that of its leaf. Unlike an index, it is the same in every derived list.
    has_class_weights : bool
        Whether ``probabilities`` include class weights, which ``counts`` never do.
    """

    number: int
    conditions: tuple[Condition, ...]
    counts: np.ndarray
    probabilities: np.ndarray
    decision: int  # The index of the predicted class.
    schema: Schema = field(repr=False)
    expected_rates: np.ndarray | None = None
    name: str | None = None
    has_class_weights: bool = False

    @property
    def label(self) -> ClassLabel:
        """The predicted class label."""
        return self.schema.classes[self.decision]

    @property
    def text(self) -> str:
        """The conditions, formatted as a conjunction."""
        return format_conjunction(self.conditions, self.schema.features)

    @property
    def estimated_rates(self) -> np.ndarray:
        """The `expected_rates` or, if the rule has none, its `probabilities`."""
        return self.probabilities if self.expected_rates is None else self.expected_rates

    def format_summary(self) -> str:
        """Format the probability and the observed count of the predicted class, in parentheses."""
        counts = self.counts.tolist()  # Python floats are formatted several times as fast as NumPy's.
        probability = self.probabilities.item(self.decision)
        return f"({format_class_summary(probability, counts[self.decision], sum(counts), self.has_class_weights)})"

    def prefix_name(self, text: str) -> str:
        """Return `text`, preceded by the rule's name if it has one."""
        return f"{self.name}: {text}" if self.name else text

    def __repr__(self) -> str:
        label = self.schema.class_names[self.decision]
        return format_single_line(self.prefix_name(f"if {self.text} then {label} {self.format_summary()}"))

    def mask(self, X: TableLike) -> pd.Series:
        """Return a boolean mask of the rows that match the conditions.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows to match. It must have the columns that the conditions read.

        Returns
        -------
        Series of bool
            Aligned with the index of ``X``.
        """
        features = [condition.column for condition in self.conditions]
        frame = TableAdapter(X, self.schema, features)
        values = encode_table(frame, self.schema, features)
        return pd.Series(match_rule(self, values, np.arange(frame.n_rows)), frame.index)


def match_rule(rule: Rule, values: FeatureMatrix, rows: np.ndarray) -> np.ndarray:
    """Return a boolean mask, aligned with `rows`, of the encoded rows that satisfy every condition of `rule`."""
    matching = np.arange(len(rows))
    for condition in rule.conditions:
        feature = condition.column
        matching = matching[condition.match_values(values[feature][rows[matching]], rule.schema.features[feature])]
    mask = np.zeros(len(rows), np.bool_)
    mask[matching] = True
    return mask
