"""The learners' parameters: their defaults and validation."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from treelearn.data.categories import with_listed_categories
from treelearn.data.choices import (
    CategoricalSplit,
    CriterionName,
    DiscretizationScope,
    MissingStrategy,
    PruningMethod,
    SmoothingMethod,
    SplitScore,
    WeightType,
)
from treelearn.data.dataset import Dataset
from treelearn.data.duplicates import DuplicateAnalysis
from treelearn.data.inference import ColumnOverrides
from treelearn.data.input_types import ClassLabel, ColumnKey, ColumnSelection
from treelearn.data.linear_combinations import MAX_TERM_CATEGORIES, MAX_TERMS
from treelearn.data.schema import ColumnType, Schema
from treelearn.data.validation import check_choice, check_integer, check_number
from treelearn.data.weights import MAX_SMALL_INTEGER_WEIGHT, WEIGHT_TYPES
from treelearn.discretizers.constraints import TREND_SIGNS
from treelearn.discretizers.method import Cuts, DiscretizationMethod
from treelearn.discretizers.registry import get_category_groups, get_column_keys
from treelearn.histogram.binning import MAX_BINS
from treelearn.histogram.criteria import CRITERIA
from treelearn.model.probabilities import compute_default_pseudocount
from treelearn.training.forced_splits.specification import ForcedSplitSpec, parse_forced_splits
from treelearn.training.forced_splits.stumps import iter_forced_groups
from treelearn.training.split_limits import SplitLimits


@dataclass(frozen=True)
class TrainingConfig:
    """The training parameters and their defaults. `treelearn.TreeClassifier` documents each parameter."""

    algorithm: str = "default"  # "default", "id3", "c45" or "chaid".
    criterion: CriterionName = "entropy"
    split_score: SplitScore = "auto"
    discretizer: object = "binary"
    discretize: DiscretizationScope = "local"
    categorical_split: CategoricalSplit = "subset"
    missing: MissingStrategy = "branch"
    pruning: PruningMethod | None = "auto"
    confidence: float = 0.25
    significance: float = 0.05
    subtree_raising: bool = False
    ccp_alpha: float | None = None
    smoothing: SmoothingMethod | None = "laplace"
    alpha: float | Literal["auto"] = "auto"
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_leaf: float = 1
    min_samples_split: float = 2
    min_impurity_decrease: float = 0.0
    max_terms: int = 1
    max_bins: int = MAX_BINS
    categorical_features: ColumnSelection | None = None
    numeric_features: ColumnSelection | None = None
    class_weight: Mapping[ClassLabel, float] | str | None = None
    weight_type: WeightType = "auto"
    costs: Mapping[tuple[ClassLabel, ClassLabel], float] | pd.DataFrame | ArrayLike | None = None
    first_split: ColumnKey | None = None
    steering: Mapping[str | int, object] | None = None
    monotonic: Mapping[ColumnKey, int | str] | None = None
    n_jobs: int | None = None
    random_state: int | np.random.Generator | np.random.RandomState | None = 0
    # The remaining fields are internal, and are not estimator parameters.
    small_tree_risk_weights: tuple[float, float] | None = None  # Overrides the weights of errors and log loss.
    excluded_columns: tuple[int, ...] = ()  # Indices of the columns that ``steering`` excludes from a branch.

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            if isinstance(value, np.generic):  # Grid searches pass NumPy scalars.
                object.__setattr__(self, name, value.item())
        check_choice("criterion", self.criterion, tuple(CRITERIA))
        check_choice("split_score", self.split_score, ("auto", "gain", "mdl", "smoothed"))
        check_choice("discretize", self.discretize, ("local", "global"))
        check_choice("categorical_split", self.categorical_split, ("subset", "multiway"))
        check_choice("missing", self.missing, ("branch", "fractional"))
        other_methods = ("auto", "significance", "cost_complexity") if self.algorithm == "default" else ()
        check_choice("pruning", self.pruning, (*other_methods, "pessimistic", None))
        check_choice("smoothing", self.smoothing, ("laplace", "hierarchical", None))
        check_choice("weight_type", self.weight_type, WEIGHT_TYPES)
        check_number("confidence", self.confidence, 0, 0.5, exclude_minimum=True)
        check_number("significance", self.significance, 0, 1, exclude_minimum=True)
        if isinstance(self.alpha, str):
            check_choice("alpha, unless it is a number,", self.alpha, ("auto",))
        else:
            check_number("alpha", self.alpha, 0)
        check_integer("max_depth", self.max_depth, 1, allow_none=True)
        check_integer("max_leaf_nodes", self.max_leaf_nodes, 1, allow_none=True)
        check_integer("max_terms", self.max_terms, 1, MAX_TERMS)
        check_integer("max_bins", self.max_bins, 2, MAX_BINS)
        if not (isinstance(self.min_samples_leaf, float) and 0 < self.min_samples_leaf < 1):
            check_integer("min_samples_leaf", self.min_samples_leaf, 1)
        if not (isinstance(self.min_samples_split, float) and 0 < self.min_samples_split <= 1):
            check_integer("min_samples_split, unless it is a fraction,", self.min_samples_split, 2)
        check_number("min_impurity_decrease", self.min_impurity_decrease, 0)
        if self.ccp_alpha is not None:
            check_number("ccp_alpha", self.ccp_alpha, 0)
            check_choice("With ccp_alpha, pruning", self.pruning, ("cost_complexity",))
        if self.pruning == "significance" and self.max_terms > 1:
            raise ValueError(
                "pruning='significance' cannot be combined with max_terms above 1, because its test is not calibrated "
                "for a search over linear combinations. Use pruning='auto', or max_terms=1."
            )
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise ValueError(f"n_jobs must be a nonzero integer or None, not {self.n_jobs!r}.")
        if self.first_split is not None and self.steering is not None:
            raise ValueError("Pass first_split or steering, not both. In steering, the first split is 'split'.")
        if self.discretize == "local" and (grouped_names := list(get_category_groups(self.discretizer))):
            raise ValueError(f"The discretizer's groups for column {grouped_names[0]!r} need discretize='global'.")
        self.forced_root_spec  # noqa: B018  # Parsing validates ``steering``.

    @cached_property
    def forced_root_spec(self) -> ForcedSplitSpec | None:
        """The root node's specification, parsed from ``steering`` or ``first_split``; None if neither is set."""
        if self.first_split is not None:
            return parse_forced_splits({"split": self.first_split})
        return None if self.steering is None else parse_forced_splits(self.steering)

    @property
    def forced_specs(self) -> list[ForcedSplitSpec]:
        """The specifications of all forced nodes, in preorder."""
        return list(self.forced_root_spec.iter_preorder()) if self.forced_root_spec else []

    @property
    def column_overrides(self) -> ColumnOverrides:
        """The constraints that these parameters put on schema inference."""
        referenced_columns = get_column_keys(self.discretizer) + get_column_keys(self.monotonic)
        referenced_columns += [spec.split for spec in self.forced_specs if spec.is_column_split]
        return ColumnOverrides(
            categorical=self.categorical_features,
            numeric=self.numeric_features,
            required=referenced_columns,
            use_declared_categories=self.algorithm != "default",
            keep_identifiers=self.algorithm == "c45",
        )

    def with_listed_categories(self, schema: Schema) -> Schema:
        """Return ``schema`` plus the categories that ``steering`` or ``discretizer`` lists but the data lacks."""
        listings = [*iter_forced_groups(self.forced_specs), *get_category_groups(self.discretizer).items()]
        return with_listed_categories(schema, listings)

    @property
    def resolved_split_score(self) -> str:
        """``split_score``, with "auto" replaced by the default for the pruning method."""
        if self.split_score != "auto":
            return self.split_score
        return {"auto": "smoothed", "significance": "smoothed", "pessimistic": "mdl"}.get(self.pruning or "", "gain")

    @property
    def uses_cross_validation(self) -> bool:
        """Whether ccp_alpha is selected by cross-validation."""
        return self.pruning in ("auto", "cost_complexity") and self.ccp_alpha is None

    @property
    def uses_effective_sample_size(self) -> bool:
        """Whether growth and pruning count independent observations. Otherwise every weight is a row count."""
        return self.uses_cross_validation or self.pruning == "significance" or self.weight_type == "sampling"

    def applies_sampling_unit(self, sampling_unit: float) -> bool:
        """Return whether growth and pruning count observations, if one has the sampling weight ``sampling_unit``.

        Pessimistic pruning counts weights as rows, as Weka does, unless they are so large that nothing would be pruned.
        """
        is_large = sampling_unit > MAX_SMALL_INTEGER_WEIGHT
        return self.uses_effective_sample_size or (self.pruning == "pessimistic" and is_large)

    def select_duplicate_analysis(self, dataset: Dataset) -> DuplicateAnalysis:
        """Return the analysis by which growth and pruning count the rows of ``dataset``."""
        return dataset.duplicates if self.applies_sampling_unit(dataset.sampling_unit) else DuplicateAnalysis()

    def resolve_pseudocount(self, n_classes: int) -> float:
        """Return ``alpha`` as a number. ID3 and C4.5 have no such parameter, and use classic Laplace smoothing."""
        if self.alpha != "auto":
            return float(self.alpha)
        return compute_default_pseudocount(n_classes) if self.algorithm == "default" else 1.0

    def get_local_methods(
        self, methods: dict[int, DiscretizationMethod], global_cuts: dict[int, np.ndarray]
    ) -> dict[int, DiscretizationMethod]:
        """Return the discretizers to run at each node. A globally discretized column is split as an ordinal one."""
        if self.discretize == "local":
            return methods
        if self.categorical_split != "multiway":
            return {}
        return {column_index: Cuts(np.arange(len(global_cuts[column_index]))) for column_index in methods}

    def compute_min_leaf_weight(self, total_weight: float) -> float:
        """Convert ``min_samples_leaf`` to a weight."""
        if self.min_samples_leaf < 1:
            return float(np.ceil(self.min_samples_leaf * total_weight))
        # A single row may form a leaf whatever its weight, except with fractional instances, which would create many.
        return 0.0 if self.min_samples_leaf == 1 and self.missing == "branch" else float(self.min_samples_leaf)

    def build_split_limits(self, schema: Schema, class_counts: np.ndarray) -> SplitLimits:
        """Convert ``min_samples_split`` and ``min_impurity_decrease`` to totals, for the dataset's ``class_counts``."""
        total_weight, size = class_counts.sum(), self.min_samples_split
        min_weight = np.ceil(size * total_weight) if size <= 1 else size
        return SplitLimits(
            min_weight=0.0 if size == 2 else float(min_weight),  # Two rows may be split whatever their weights.
            min_decrease=self.min_impurity_decrease * total_weight,
            class_weights=self.compute_class_weights(schema, class_counts),
            criterion=CRITERIA[self.criterion],
        )

    def compute_class_weights(self, schema: Schema, class_counts: np.ndarray) -> np.ndarray:
        """Return one weight per class, normalized so that the weighted total of ``class_counts`` is unchanged."""
        weights = np.ones(len(class_counts))
        if self.class_weight is None:
            return weights
        if isinstance(self.class_weight, Mapping):
            # With more keys than classes, an unknown label is taken to be a class that is absent from this fold.
            allow_unknown_labels = len(self.class_weight) > len(weights)
            for label, weight in self.class_weight.items():
                check_number(f"class_weight[{label!r}]", weight, 0)
                if label in schema.classes or str(label) in schema.class_names or not allow_unknown_labels:
                    weights[schema.get_class_index(label)] = weight
        else:
            check_choice("class_weight, unless it is a dict,", self.class_weight, ("balanced", None))
            weights /= np.where(class_counts > 0, class_counts, np.inf)
        if not weights @ class_counts:
            raise ValueError("class_weight is zero for every class.")
        return weights * (class_counts.sum() / (weights @ class_counts))

    def build_cost_matrix(self, schema: Schema) -> np.ndarray | None:
        """Return ``costs`` as a matrix indexed by true class and predicted class, or None if it is not set."""
        if self.costs is None:
            return None
        n_classes = len(schema.classes)
        costs = self.costs.stack().to_dict() if isinstance(self.costs, pd.DataFrame) else self.costs
        if isinstance(costs, Mapping):
            matrix = 1 - np.eye(n_classes)
            for pair, cost in costs.items():
                if not isinstance(pair, tuple) or len(pair) != 2:
                    raise ValueError(f"costs needs keys of the form (true class, predicted class), not {pair!r}.")
                matrix[schema.get_class_index(pair[0]), schema.get_class_index(pair[1])] = cost
        else:
            matrix = np.array(costs, np.float64)
        if matrix.shape != (n_classes, n_classes) or not np.isfinite(matrix).all():
            raise ValueError(f"costs must be {n_classes} x {n_classes} finite numbers: true class by predicted class.")
        return matrix

    def resolve_monotonic_constraints(self, schema: Schema) -> dict[int, int]:
        """Map the index of each column in ``monotonic`` to 1 (increasing) or -1 (decreasing)."""
        if not self.monotonic:
            return {}
        if not isinstance(self.monotonic, Mapping):
            raise ValueError(f"monotonic must be a dict such as {{'tenure': -1}}, not {self.monotonic!r}.")
        if len(schema.classes) > 2:
            raise ValueError(f"monotonic needs two classes, but y has {len(schema.classes)}.")
        if self.missing == "fractional":
            raise ValueError("monotonic cannot be guaranteed with missing='fractional'.")
        directions = {}
        for name, direction in self.monotonic.items():
            check_choice(f"monotonic[{name!r}]", direction, TREND_SIGNS)
            column_index = schema.get_column_index(name)
            if not schema.columns[column_index].is_numeric:
                raise ValueError(f"monotonic: column {name!r} holds categories, not numbers or dates.")
            directions[column_index] = TREND_SIGNS[direction]
        return directions

    def count_term_categories(self, schema: Schema) -> np.ndarray:
        """Return each column's number of categories, or -1 if it may not be a term of a linear combination.

        Dates and durations have no additive unit. A linear combination would bypass a column's monotonic constraint or
        its column-specific discretizer.
        """
        excluded_types = (ColumnType.DATE, ColumnType.DURATION, ColumnType.IDENTIFIER)
        category_counts = np.array(
            [-1 if column.column_type in excluded_types else len(column.categories) for column in schema.columns]
        )
        discretized_columns = map(schema.get_column_index, get_column_keys(self.discretizer))
        monotonic_columns = self.resolve_monotonic_constraints(schema)
        category_counts[[*self.excluded_columns, *monotonic_columns, *discretized_columns]] = -1
        return np.where(category_counts > MAX_TERM_CATEGORIES, -1, category_counts)

    def generate_seeds(self, n_seeds: int) -> list[int]:
        """Derive ``n_seeds`` seeds from ``random_state``, such as one for each repetition of k-fold."""
        if not n_seeds:
            return []
        state = self.random_state
        rng = np.random.default_rng(state.randint(2**31) if isinstance(state, np.random.RandomState) else state)
        return rng.integers(2**63, size=n_seeds).tolist()
