"""Detection of test rows that were not held out from training."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtrc

from treelearn.data.dataset import Dataset, encode_labeled_dataset
from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.data.schema import ColumnType
from treelearn.model.predictor import TreeModel

MIN_EXCESS_OVERLAP = 0.1  # As a fraction of the test rows, beyond the expected fraction of duplicates.
OVERLAP_SIGNIFICANCE = 1e-6


def find_test_leakage(train: Dataset, X_test: TableLike, y_test: ColumnLike, model: TreeModel | None) -> str | None:
    """Return a phrase that says how the test rows influenced ``train`` or ``model``; None if none was detected."""
    schema = train.schema
    test = encode_labeled_dataset(X_test, y_test, None, schema, [])  # It also validates the labels.
    if model and np.array_equal(model.tree.counts[0], train.class_counts + test.class_counts):
        return "fitted on X_test"
    columns = [index for index, column in enumerate(schema.columns) if column.column_type is not ColumnType.IDENTIFIER]
    try:
        test = encode_labeled_dataset(X_test, y_test, None, schema, columns)
    except ValueError:  # X_test needs only the columns that the tree splits on. Without the others, no rows can match.
        return None
    ungrouped = replace(train, groups=test.groups)  # A row's hash includes its group key, which test rows lack.
    hashes, row_indices = np.unique(ungrouped.get_row_hashes(), return_inverse=True)
    match_count = np.isin(test.get_row_hashes(), hashes).sum()
    # A new row equals a training row about as often as a training row equals another one (Good, 1953).
    totals = np.bincount(row_indices, train.weights if len(train.weights) else None)
    expected_fraction = (totals[totals >= 2].sum() + 1) / (totals.sum() + 1)
    row_count = len(test.labels)
    is_large = match_count > (expected_fraction + MIN_EXCESS_OVERLAP) * row_count
    if is_large and bdtrc(match_count - 1, row_count, expected_fraction) < OVERLAP_SIGNIFICANCE:
        return "X_test overlaps X"
    return None
