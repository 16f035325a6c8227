"""One-dimensional k-means.

A cluster is a contiguous range of the sorted values, so its mean and squared error follow from two prefix sums:
``weights`` of the sample weights, and ``sums`` of weight times value. A clustering is its ``edges``, as indices.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from treelearn.data.containers import collect_column
from treelearn.data.input_types import ColumnLike
from treelearn.data.preprocessing import build_training_dataset
from treelearn.data.validation import check_choice, check_integer
from treelearn.discretizers.equal import BinCountMethod, find_finite_range
from treelearn.histogram.contingency_table import build_contingency_table
from treelearn.histogram.reductions import sum_counts
from treelearn.histogram.thresholds import STYLE_MIDPOINT, choose_threshold, remove_rounding_error
from treelearn.runtime.jit import i64, jit_internal, jit_kernel

MAX_ITERATIONS = 10_000


@jit_internal
def _compute_mean(weights: np.ndarray, sums: np.ndarray, start: int, stop: int) -> float:
    return (sums[stop] - sums[start]) / (weights[stop] - weights[start])


@jit_kernel
def _find_optimal_edges(weights: np.ndarray, sums: np.ndarray, n_clusters: int) -> np.ndarray:
    """Maximize the total of sum² / weight over the clusters by dynamic programming, which minimizes squared error."""
    n_values = len(weights) - 1
    scores, next_scores = np.zeros(n_values + 1), np.zeros(n_values + 1)
    for stop in range(1, n_values + 1):
        scores[stop] = sums[stop] ** 2 / weights[stop]
    starts = np.zeros((n_clusters, n_values + 1), np.uint32)  # The optimal start of a cluster that ends at each stop.
    for cluster in range(1, n_clusters):
        # The optimal start is non-decreasing in stop, so the solutions at stop ± stride bound the search for stop.
        stride = 1
        while 2 * stride <= n_values:
            stride *= 2
        is_last = cluster == n_clusters - 1
        while stride:
            for stop in range(n_values if is_last else stride, n_values + 1, 2 * stride):
                low = max(cluster, starts[cluster - 1, stop], 0 if is_last else starts[cluster, stop - stride])
                high = min(stop - 1, starts[cluster, stop + stride] if stop + stride <= n_values else n_values)
                best_score, best_start = -np.inf, high
                for start in range(np.uint64(min(low, high)), np.uint64(high + 1)):
                    score = scores[start] + (sums[stop] - sums[start]) ** 2 / (weights[stop] - weights[start])
                    if score > best_score:
                        best_score, best_start = score, i64(start)
                next_scores[stop], starts[cluster, stop] = best_score, best_start
            stride = 0 if is_last else stride // 2
        scores, next_scores = next_scores, scores
    edges = np.full(n_clusters + 1, n_values)
    for cluster in range(n_clusters - 1, -1, -1):
        edges[cluster] = starts[cluster, edges[cluster + 1]]
    return edges


@jit_kernel
def _normalize_values(
    values: np.ndarray, counts: np.ndarray
) -> tuple[float, float, np.ndarray, np.ndarray, np.ndarray]:
    """Return ``origin``, ``scale``, the points ``(values - origin) / scale``, and their ``weights`` and ``sums``.

    Centering preserves the precision of the prefix sums, and scaling by a power of two prevents overflow.
    """
    origin = values[(len(values) - 1) // 2]
    scale = 2.0 ** max(np.floor(np.log2(values[-1] / 2 - values[0] / 2)), -1000.0)
    points = np.empty(len(values))
    weights, sums = np.zeros(len(values) + 1), np.zeros(len(values) + 1)
    for index in range(len(values)):
        points[index] = values[index] / scale - origin / scale
        weights[index + 1] = weights[index] + sum_counts(counts[index])
        sums[index + 1] = sums[index] + sum_counts(counts[index]) * points[index]
    return origin, scale, points, weights, sums


@jit_kernel
def _initialize_centers(points: np.ndarray, origin: float, scale: float, parameters: np.ndarray) -> np.ndarray:
    """Return the centers in ``parameters[2:]``, normalized like ``points``, or else a sorted sample of ``points``."""
    if len(parameters) > 2:
        centers = parameters[2:].copy()
        for index in range(len(centers)):
            centers[index] = centers[index] / scale - origin / scale
        return centers
    np.random.seed(int(parameters[1]))  # Seeds numba's thread-local generator, not NumPy's global one.
    n_clusters = min(int(parameters[0]), len(points))
    centers = np.empty(n_clusters)
    n_sampled = 0
    for index in range(len(points)):
        if np.random.random() * (len(points) - index) < n_clusters - n_sampled:
            centers[n_sampled] = points[index]
            n_sampled += 1
    return centers


@jit_kernel
def _run_lloyd(
    points: np.ndarray, weights: np.ndarray, sums: np.ndarray, centers: np.ndarray, max_iterations: int
) -> np.ndarray:
    """Return the edges that Lloyd's algorithm finds, and update ``centers`` in place. Empty clusters are dropped."""
    n_clusters = len(centers)
    edges = np.zeros(n_clusters + 1, np.int64)
    for _ in range(max_iterations):
        n_nonempty = 0
        has_converged = True
        for cluster in range(n_clusters):
            boundary = (centers[cluster] + centers[cluster + 1]) / 2 if cluster + 1 < n_clusters else np.inf
            stop = np.searchsorted(points, boundary, side="right")
            if stop > edges[n_nonempty]:
                n_nonempty += 1
                has_converged &= edges[n_nonempty] == stop
                edges[n_nonempty] = stop
        n_clusters = n_nonempty
        if has_converged:
            break
        for cluster in range(n_clusters):
            centers[cluster] = _compute_mean(weights, sums, edges[cluster], edges[cluster + 1])
    return edges[: n_clusters + 1]


@jit_kernel
def _find_kmeans_cuts(values: np.ndarray, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    first, last = find_finite_range(values)
    if first >= last:
        return np.empty(0)
    origin, scale, points, weights, sums = _normalize_values(values[first : last + 1], counts[first : last + 1])
    if parameters[1] < 0:  # A negative seed selects the exact algorithm.
        edges = _find_optimal_edges(weights, sums, min(int(parameters[0]), len(points)))
    else:
        centers = _initialize_centers(points, origin, scale, parameters)
        edges = _run_lloyd(points, weights, sums, centers, i64(MAX_ITERATIONS))
    cuts = np.empty(len(edges) - 2)
    for index in range(len(cuts)):
        left_mean = _compute_mean(weights, sums, edges[index], edges[index + 1])
        right_mean = _compute_mean(weights, sums, edges[index + 1], edges[index + 2])
        low, high = values[first + edges[index + 1] - 1], values[first + edges[index + 1]]
        cuts[index] = remove_rounding_error(origin + (left_mean + right_mean) / 2 * scale, max(abs(origin), scale))
        if not low <= cuts[index] < high:
            cuts[index] = choose_threshold(low, high, i64(STYLE_MIDPOINT))
    return cuts


@dataclass(frozen=True)
class KMeans(BinCountMethod):
    """Cuts at the midpoints between adjacent k-means cluster centers.

    Parameters
    ----------
    n_bins : int, default=5
        The number of clusters, at most 1000.
    algorithm : {"exact", "lloyd"}, default="exact"
        ``"exact"`` finds the clustering with the minimum squared error. ``"lloyd"`` runs Lloyd's algorithm,
        which finds a local optimum, and drops any cluster that becomes empty.
    random_state : int, default=0
        The seed for the initial centers of ``"lloyd"``.
    initial_centers : sequence of float, default=None
        The ``n_bins`` distinct centers from which ``"lloyd"`` starts. If None, they are random values of the feature.
    """

    algorithm: Literal["exact", "lloyd"] = "exact"
    random_state: int = 0
    initial_centers: Sequence[float] | None = None
    run_kernel = _find_kmeans_cuts

    def __post_init__(self) -> None:
        check_integer("n_bins", self.n_bins, 1, 1000)
        check_choice("algorithm", self.algorithm, ("exact", "lloyd"))
        check_integer("random_state", self.random_state, 0, 2**32 - 1)
        if self.initial_centers is None:
            return
        centers = np.array(self.initial_centers)
        is_valid = centers.ndim == 1 and centers.dtype.kind in "fiu" and np.isfinite(centers).all()
        if not is_valid or not 0 < len(centers) == len(np.unique(centers)):
            raise ValueError(f"initial_centers must be distinct, finite numbers, not {self.initial_centers!r:.120}.")
        if self.algorithm != "lloyd" or self.n_bins != len(centers):
            raise ValueError(f"These initial_centers require n_bins={len(centers)} and algorithm='lloyd'.")
        object.__setattr__(self, "initial_centers", tuple(sorted(centers.tolist())))

    def steps(self, x: ColumnLike, sample_weight: ColumnLike | None = None) -> pd.DataFrame:
        """Tabulate the iterations of Lloyd's algorithm. It requires ``algorithm="lloyd"``.

        Parameters
        ----------
        x : array-like of shape (n_rows,)
            A numeric feature. Rows with missing or infinite values are excluded.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row in the means. None gives every row weight 1.

        Returns
        -------
        DataFrame
            One row per ``iteration``, from 1, and non-empty cluster: its ``center``; the ``minimum`` and ``maximum``
            of the values nearest to that center, with ties going to the lower one; their number of ``rows``; and
            their ``mean``, which is the next center. In the last iteration, no center moves.
        """
        if self.algorithm != "lloyd":
            raise ValueError(f"algorithm={self.algorithm!r} has no iterations. Pass algorithm='lloyd'.")
        column = np.asarray(collect_column(x, "x"), np.float64).reshape(-1, 1)
        dataset = build_training_dataset(column, np.zeros(len(column), np.int8), sample_weight)
        values, counts, _ = build_contingency_table(dataset, 0)
        values, counts = values[np.isfinite(values)], counts[np.isfinite(values)]
        if len(values) < 2:
            raise ValueError("x must contain at least two distinct, finite values.")
        origin, scale, points, weights, sums = _normalize_values(values, counts)
        centers = _initialize_centers(points, origin, scale, np.array(self.get_kernel_parameters(1), np.float64))
        tables = []
        for iteration in range(1, MAX_ITERATIONS + 1):
            means = centers.copy()
            edges = _run_lloyd(points, weights, sums, means, 1)
            means = means[: len(edges) - 1]
            nonempty_clusters = np.searchsorted((centers[:-1] + centers[1:]) / 2, points[edges[:-1]])
            columns = {
                "iteration": iteration,
                "center": origin + centers[nonempty_clusters] * scale,
                "minimum": values[edges[:-1]],
                "maximum": values[edges[1:] - 1],
                "rows": np.diff(weights[edges]),
                "mean": origin + means * scale,
            }
            tables.append(pd.DataFrame(columns))
            if np.array_equal(means, centers):
                break
            centers = means
        return pd.concat(tables, ignore_index=True)

    def get_kernel_parameters(self, n_classes: int) -> Sequence[float]:
        return self.n_bins, -1 if self.algorithm == "exact" else self.random_state, *(self.initial_centers or ())
