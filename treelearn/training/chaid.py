"""CHAID's training parameters, and the parts of the pipeline that they replace: the splitter and the split test."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from treelearn.data.choices import ChiSquareStatistic, DiscretizationScope, PruningMethod
from treelearn.data.validation import check_choice, check_integer, check_number
from treelearn.discretizers.category_merging import FLOATING, NOMINAL, ORDINAL, STATISTICS, compute_chaid_test
from treelearn.discretizers.equal import EqualFrequency
from treelearn.discretizers.method import DiscretizationMethod
from treelearn.histogram.binning import MAX_BINS
from treelearn.histogram.significance import ENTRY_CUTS
from treelearn.histogram.thresholds import STYLE_MIDPOINT, choose_thresholds
from treelearn.model.tree import CATEGORICAL_SPLIT, Tree
from treelearn.training.binned_rows import BinnedRows
from treelearn.training.config import TrainingConfig
from treelearn.training.grower.chaid_split import find_chaid_split
from treelearn.training.grower.config import MULTIWAY, SKIP, GrowerConfig
from treelearn.training.grower.splits import MULTIWAY_SPLIT_TYPE

if TYPE_CHECKING:
    from treelearn.training.backend import TrainingBackend

MAX_MOVED_FRACTION = 0.02  # Of the rows of an initial interval, when its edges are rounded.
MAX_CUT_DIGITS = 8


class _InitialIntervals(EqualFrequency):
    """Equal-frequency intervals or, if a column has at most ``n_bins`` distinct values, one interval for each.

    While ties leave fewer than ``n_bins`` intervals, the largest one with several values is cut at its median.
    """

    def __call__(self, values: ArrayLike, counts: ArrayLike) -> np.ndarray:
        values = np.array(values, np.float64)
        if len(values) <= self.n_bins:
            return choose_thresholds(values[:-1], values[1:], STYLE_MIDPOINT)
        counts = np.asarray(counts, np.float64)
        cuts = super().__call__(values, counts)
        for _ in range(self.n_bins - 1 - len(cuts)):
            intervals = np.searchsorted(cuts, values)
            weights = np.bincount(intervals, counts.sum(axis=1))
            is_selected = intervals == np.argmax(np.where(np.bincount(intervals) > 1, weights, -1))
            cuts = np.union1d(cuts, EqualFrequency(2)(values[is_selected], counts[is_selected]))
        return cuts

    def simplify_cuts(self, cuts: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Round all ``cuts`` to the fewest decimals at which each moves few rows of its two intervals."""
        cumulative_weights = np.append(0, weights.cumsum())
        ranks = cumulative_weights[np.searchsorted(values, cuts, side="right")]
        sizes = np.diff(ranks, prepend=0, append=cumulative_weights[-1])
        tolerances = MAX_MOVED_FRACTION * np.minimum(sizes[:-1], sizes[1:])
        min_decimals = -int(np.log10(np.abs(cuts).max().clip(1e-300, 1e300)))
        for decimals in range(min_decimals, min_decimals + MAX_CUT_DIGITS):
            rounded = np.array([round(cut, decimals) for cut in cuts.tolist()]) + 0.0
            moved_weights = cumulative_weights[np.searchsorted(values, rounded, side="right")] - ranks
            if (np.abs(moved_weights) <= tolerances).all():
                return rounded
        return cuts


@dataclass(frozen=True)
class CHAIDConfig(TrainingConfig):
    """The training parameters of CHAID, with SPSS's defaults. `treelearn.CHAIDClassifier` documents each one."""

    algorithm: str = "chaid"
    discretize: DiscretizationScope = "global"
    pruning: PruningMethod | None = None
    max_depth: int | None = 3
    min_samples_leaf: float = 50
    min_samples_split: float = 100
    merge_significance: float = 0.05
    statistic: ChiSquareStatistic = "pearson"
    bonferroni: bool = True
    n_intervals: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("merge_significance", self.merge_significance, 0, 1, exclude_minimum=True)
        check_choice("statistic", self.statistic, STATISTICS)
        check_choice("bonferroni", self.bonferroni, (True, False))
        check_integer("n_intervals", self.n_intervals, 2, MAX_BINS - 1)
        intervals = _InitialIntervals(self.n_intervals)
        if isinstance(self.discretizer, Mapping):
            object.__setattr__(self, "discretizer", {...: intervals, **self.discretizer})
        elif self.discretizer is None:
            object.__setattr__(self, "discretizer", intervals)

    @property
    def uses_effective_sample_size(self) -> bool:
        return True  # The weights are analyzed, so that their type is known.

    def get_local_methods(
        self, methods: dict[int, DiscretizationMethod], global_cuts: dict[int, np.ndarray]
    ) -> dict[int, DiscretizationMethod]:
        return {}

    @staticmethod
    def convert_size_to_weight(size: float, rows: BinnedRows) -> float:
        """Convert a minimum node size, a fraction or a row count. With sampling weights, a row has the mean weight."""
        total_weight = float(rows.total_class_counts.sum())
        if isinstance(size, float):
            return size * total_weight
        row_count = rows.duplicates.unweighted_row_count if rows.duplicates.weight_type == "sampling" else None
        return size * (total_weight / row_count if row_count else 1.0)

    def specialize_grower_config(self, grower_config: GrowerConfig, rows: BinnedRows) -> GrowerConfig:
        """Split every feature with `find_chaid_split`. Its parameters are stored twice: nominal, then ordered."""
        parameters = [STATISTICS[self.statistic], self.significance, self.merge_significance, self.bonferroni]
        features = grower_config.feature_configs.copy()
        features["search"][features["search"] != SKIP] = MULTIWAY
        features["search_space"] = ENTRY_CUTS
        features["n_parameters"] = 1 + len(parameters)
        features["first_parameter"] = features["n_parameters"] * (features["node_type"] != CATEGORICAL_SPLIT)
        # Duplicate rows are separate observations, as in other implementations. Only the design effects of groups and
        # of sampling weights apply.
        class_scales = rows.design.class_scales * rows.design.class_units
        if rows.duplicates.weight_type == "sampling":
            class_scales /= rows.design.kish_units
        return grower_config._replace(
            feature_configs=features,
            discretizer_parameters=np.array([False, *parameters, True, *parameters], np.float64),
            class_weights=class_scales,
        ).replace_settings(
            multiway_split_address=MULTIWAY_SPLIT_TYPE.get_address(find_chaid_split),
            min_child_weight=self.convert_size_to_weight(self.min_samples_leaf, rows),
        )

    def test_split(
        self, backend: TrainingBackend, tree: Tree, node: int, entries: np.ndarray
    ) -> tuple[float, float, float]:
        """Return the row of `TreeModel.evidence` for ``node``. A forced split is adjusted as if merging had found it.

        ``entries`` is the node's table in the layout of `EntryTables`. It is empty for a linear combination.
        """
        is_categorical = tree.nodes["split_type"][node] == CATEGORICAL_SPLIT
        is_present = entries.reshape(-1, tree.counts.shape[1] if is_categorical else 1).any(axis=1)
        n_categories = int(is_present.sum()) or self.n_intervals
        ordering = FLOATING if is_present[:1].any() else ORDINAL
        if is_categorical and not _has_ordered_branches(backend, tree, node):
            ordering = NOMINAL
        counts = tree.counts[tree.get_children(node)] * backend.params.class_weights
        statistic, degrees_of_freedom, log_p = compute_chaid_test(
            counts, STATISTICS[self.statistic], n_categories * self.bonferroni, ordering
        )
        return statistic, degrees_of_freedom, min(log_p, 0.0)


def _has_ordered_branches(backend: TrainingBackend, tree: Tree, node: int) -> bool:
    """Return whether the categorical split at ``node`` divides an ordered column into ranges, as a forced one can."""
    is_ordered = backend.params.feature_configs["node_type"][tree.nodes["column"][node]] != CATEGORICAL_SPLIT
    return bool(is_ordered and (np.diff(tree.branches[tree.get_split_value_slice(node)]) >= 0).all())
