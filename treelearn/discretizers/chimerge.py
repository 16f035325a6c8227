"""ChiMerge discretization (Kerber, 1992)."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from treelearn.data.containers import collect_column
from treelearn.data.input_types import ColumnLike
from treelearn.data.preprocessing import build_training_dataset
from treelearn.data.validation import check_integer, check_number
from treelearn.discretizers.merging import CHI_SQUARE, compute_merge_order, merge_pure_runs
from treelearn.discretizers.method import DiscretizationMethod, compute_midpoint_cuts
from treelearn.histogram.contingency_table import build_contingency_table
from treelearn.runtime.jit import i64, jit_kernel


@jit_kernel
def _find_chimerge_cuts(values: np.ndarray, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    min_intervals, max_intervals = int(parameters[0]), parameters[1]
    critical_value = parameters[1 + counts.shape[1]]
    run_starts, run_counts = merge_pure_runs(counts, min_intervals)
    merge_order, chi_squares = compute_merge_order(run_counts, i64(CHI_SQUARE))
    n_merges = 0
    while len(run_starts) - n_merges > min_intervals and (
        chi_squares[n_merges] <= critical_value or len(run_starts) - n_merges > max_intervals
    ):
        n_merges += 1
    starts_interval = np.zeros(len(values), np.bool_)
    for run in merge_order[n_merges:]:
        starts_interval[run_starts[run]] = True
    return compute_midpoint_cuts(values, starts_interval)


@dataclass(frozen=True)
class ChiMerge(DiscretizationMethod):
    """Merge the adjacent intervals with the lowest χ², until all adjacent pairs differ significantly (Kerber, 1992).

    Parameters
    ----------
    significance : float, default=0.1
        The significance level of the chi-square test, in (0, 0.5]. 0.1 corresponds to Kerber's level 0.90.
        Smaller values give fewer intervals.
    min_intervals : int, default=1
        Merging stops at this number of intervals.
    max_intervals : int or None, default=16
        Merging continues, regardless of significance, until at most this many intervals remain. With None, the
        number of spuriously significant intervals grows with the number of rows.
    """

    significance: float = 0.1
    min_intervals: int = 1
    max_intervals: int | None = 16
    run_kernel = _find_chimerge_cuts
    selects_feature_on_bins = True

    def __post_init__(self) -> None:
        check_number("significance", self.significance, 0, 0.5, exclude_minimum=True)
        check_integer("min_intervals", self.min_intervals, 1)
        check_integer("max_intervals", self.max_intervals, self.min_intervals, allow_none=True)

    def steps(self, x: ColumnLike, y: ColumnLike, sample_weight: ColumnLike | None = None) -> pd.DataFrame:
        """Tabulate the merges in order, starting after those of pure neighbors of the same class, whose χ² is 0.

        As in the algorithm itself, an expected count in a denominator is at least 0.5, so χ² may be below Pearson's.

        Parameters
        ----------
        x : array-like of shape (n_rows,)
            A numeric feature. Rows with missing values are excluded.
        y : array-like of shape (n_rows,)
            The class labels.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row in the class counts. None gives every row weight 1.

        Returns
        -------
        DataFrame
            One row per step: the number of ``intervals`` before it; the minimum and maximum of the ``left`` and
            ``right`` intervals with the lowest χ², and their class counts; their ``chi_square``; the ``critical``
            value; and whether they were ``merged``. The last row has the pair that stopped the merging, if any did.
        """
        x = collect_column(x, "x")
        dataset = build_training_dataset(np.asarray(x, np.float64).reshape(-1, 1), y, sample_weight)
        values, counts, _ = build_contingency_table(dataset, 0)
        if not len(values):
            raise ValueError("x contains only missing values.")
        labels = dataset.schema.classes.tolist()
        run_starts, run_counts = merge_pure_runs(counts, self.min_intervals)
        edges = [*run_starts.tolist(), len(values)]
        n_final_intervals = len(self(values, counts)) + 1
        critical_value = self.get_kernel_parameters(dataset.n_classes)[-1]
        rows = []
        for run, chi_square in zip(*compute_merge_order(run_counts, CHI_SQUARE), strict=True):
            index = bisect.bisect_left(edges, run_starts[run])
            n_intervals = len(edges) - 1
            sides = slice(edges[index - 1], edges[index]), slice(edges[index], edges[index + 1])
            ranges = [tuple(values[side][[0, -1]].tolist()) for side in sides]
            class_counts = [dict(zip(labels, counts[side].sum(axis=0).tolist(), strict=True)) for side in sides]
            is_merged = n_intervals > n_final_intervals
            rows.append((n_intervals, *ranges, *class_counts, chi_square, critical_value, is_merged))
            if not is_merged:
                break
            del edges[index]
        names = ["intervals", "left", "right", "left_counts", "right_counts", "chi_square", "critical", "merged"]
        return pd.DataFrame(rows, columns=names)

    def get_kernel_parameters(self, n_classes: int) -> Sequence[float]:
        from scipy.special import chdtri

        # A node may contain any number of classes up to n_classes, so there is one critical value for each number.
        critical_values = chdtri(np.arange(n_classes).clip(1), self.significance)
        return self.min_intervals, self.max_intervals or np.inf, *critical_values
