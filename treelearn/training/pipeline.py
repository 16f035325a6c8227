"""The stages of a fit, in the order in which they run. Each runs on either the in-memory or the Dask backend."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treelearn.data.dataset import Dataset
from treelearn.data.duplicates import DuplicateAnalysis
from treelearn.data.folds import N_FOLDS
from treelearn.data.schema import Column, LinearCombination, Schema
from treelearn.discretizers.registry import get_category_groups, get_column_keys
from treelearn.model.costs import CostConfig
from treelearn.model.formatting import create_oblique_column
from treelearn.model.predictor import SmoothingConfig, TreeModel
from treelearn.model.probabilities import DEFAULT_SHRINKAGE
from treelearn.model.tree import Tree, compact_tree_with_indices, create_single_leaf_tree
from treelearn.runtime.threads import ThreadPool, run_with_thread_pool
from treelearn.training.backend import TrainingBackend
from treelearn.training.binned_rows import BinnedRows, bin_dataset
from treelearn.training.config import TrainingConfig
from treelearn.training.constants import MAX_TRUTH_TABLE_ROWS
from treelearn.training.evidence import compute_tree_evidence
from treelearn.training.forced_splits.fitting import SubtreeTrainer, apply_forced_splits, select_global_pruning
from treelearn.training.grower.grow import load_grower
from treelearn.training.in_memory_backend import InMemoryBackend
from treelearn.training.lookahead import LookaheadSplitFinder
from treelearn.training.metadata import ValidationCurve
from treelearn.training.pruning.pruner import Pruner, PruningSelection
from treelearn.training.pruning.validation import compute_fold_count
from treelearn.training.revision import create_unsmoothed_backend, find_significant_stump, revise_tree

MAX_PRESELECTED_COMBINATIONS = 32


class FitResult(NamedTuple):
    """A model, and the cross-validation results that determined its pruning."""

    model: TreeModel
    curve: ValidationCurve | None
    weight_analysis: DuplicateAnalysis


class _GrowthResult(NamedTuple):
    pruner: Pruner
    tree: Tree  # Unpruned.
    selection: PruningSelection


def fit_model(dataset: Dataset, config: TrainingConfig) -> FitResult:
    """Fit a model to an in-memory dataset."""
    dataset = dataset.with_schema(config.with_listed_categories(dataset.schema))

    def run_fit(threads: ThreadPool) -> FitResult:
        load_grower()
        return fit_on_backend(InMemoryBackend(bin_training_rows(dataset, config, threads), config, threads))

    return run_with_thread_pool(config.n_jobs, estimate_fit_cost(dataset, config), run_fit)


def fit_on_backend(backend: TrainingBackend) -> FitResult:
    """Train a tree, below the forced splits if there are any, and return it as a model with smoothed probabilities."""
    if root_spec := backend.config.forced_root_spec:
        model, curve = apply_forced_splits(backend, root_spec, *prepare_forced_splits(backend)), None
    else:
        schema, tree, selection, evidence = _train_and_test_tree(backend, None)
        model, curve = _build_model(backend, schema, tree, selection.shrinkage), selection.curve
        model = replace(model, evidence=evidence)
    return FitResult(model, curve, get_weight_analysis(backend))


def train_tree(
    backend: TrainingBackend, global_selection: PruningSelection | None = None
) -> tuple[Schema, Tree, PruningSelection]:
    """Grow, validate, prune and decode one tree. A ``global_selection`` replaces the cross-validation."""
    return _train_and_test_tree(backend, global_selection)[:3]


def _train_and_test_tree(
    backend: TrainingBackend, global_selection: PruningSelection | None
) -> tuple[Schema, Tree, PruningSelection, np.ndarray]:
    """Return the result of `train_tree`, and the tree's `TreeModel.evidence`."""
    initial_tree = _find_lookahead_splits(backend)
    if global_selection:
        growth = _grow_with_fixed_alpha(backend, initial_tree, global_selection)
    else:
        growth = _grow_and_validate(backend, initial_tree)
    tree = _prune_or_search(growth, has_lookahead_splits=initial_tree is not None)
    tree, selection = revise_tree(growth.pruner, growth.selection, initial_tree, tree)
    backend = growth.pruner.backend  # It has an additional feature if oblique splits were selected.
    if tree.n_leaves == 1 and backend.config.max_leaf_nodes != 1:
        tree = find_significant_stump(growth.pruner, selection) or tree
    tree = backend.decode_thresholds(tree)
    evidence = compute_tree_evidence(backend, *_collect_linear_combinations(backend, tree))
    make_leaf = growth.pruner.find_nodes_to_prune_by_p_value(tree, evidence[:, 2], selection)
    tree, original_indices = compact_tree_with_indices(tree, make_leaf)
    evidence = np.where(tree.is_leaf[:, None], np.nan, evidence[original_indices])
    return *_collect_linear_combinations(backend, tree), selection, evidence


def estimate_fit_cost(dataset: Dataset, config: TrainingConfig) -> float:
    """Return the approximate number of values that a fit processes, which determines its number of threads."""
    n_trees = (1 + N_FOLDS if config.uses_cross_validation else 1) * config.max_terms
    return dataset.values.n_rows * len(dataset.values) * n_trees * max(dataset.n_classes / 10, 1)


def bin_training_rows(dataset: Dataset, config: TrainingConfig, threads: ThreadPool) -> BinnedRows:
    """Bin ``dataset``. Global discretization needs all features before growth, so it preselects the oblique ones."""
    combinations = fit_preliminary_tree(dataset, config)[0] if config.discretize == "global" else ()
    return bin_dataset(dataset, config, threads, combinations)


def fit_preliminary_tree(dataset: Dataset, config: TrainingConfig) -> tuple[tuple[Column, ...], Tree]:
    """Fit unconstrained binary splits before binning. Return the first linear combinations, and the tree."""
    if config.discretize == "global" and config.max_terms == 1:  # Binning then needs neither result.
        return (), create_single_leaf_tree(dataset.class_counts)
    category_groups = get_category_groups(config.discretizer)
    discretizer = {name: "binary" for name in get_column_keys(config.discretizer) if name not in category_groups}
    config = replace(
        config, discretizer=discretizer, discretize="local", first_split=None, steering=None, min_samples_leaf=1
    )
    model = fit_model(dataset, config).model
    return model.schema.oblique_features[:MAX_PRESELECTED_COMBINATIONS], model.tree


def prepare_forced_splits(backend: TrainingBackend) -> tuple[TreeModel, SubtreeTrainer]:
    """Return a single-leaf model to apply forced splits to, and the trainer of the subtrees below them."""
    selection = select_global_pruning(backend, train_tree)
    shrinkage = selection.shrinkage if selection else DEFAULT_SHRINKAGE * backend.duplicates.weight_per_observation
    schema, tree = _collect_linear_combinations(backend, create_single_leaf_tree(backend.class_counts))
    return _build_model(backend, schema, tree, shrinkage), SubtreeTrainer(train_tree, selection)


def _find_lookahead_splits(backend: TrainingBackend) -> Tree | None:
    """Return the tree's initial splits if the data has patterns that greedy growth would miss, and otherwise None."""
    config = backend.config
    if config.pruning != "auto" or config.missing == "fractional" or backend.params.settings.max_depth < 2:
        return None
    finder = LookaheadSplitFinder(
        data=backend.data,
        values=backend.dataset.values,
        params=backend.params,
        effective_sample_size=backend.effective_sample_size,
    )
    independent_rows = backend.independent_rows.astype(np.uint32)
    return finder.find_initial_splits(backend.create_local_root(), backend.rows.sample, independent_rows)


def _grow_and_validate(backend: TrainingBackend, initial_tree: Tree | None) -> _GrowthResult:
    """Grow a tree and cross-validate ccp_alpha. With oblique splits, the tree competes with an axis-aligned one."""
    n_folds = _select_fold_count(backend)

    def grow_fold_trees(candidate: TrainingBackend) -> _GrowthResult:
        pruner = Pruner(candidate)
        tree, fold_trees = candidate.grow_trees(initial_tree, n_folds)
        return _GrowthResult(pruner, tree, pruner.select_hyperparameters(tree, fold_trees))

    oblique_backend = backend.create_oblique_backend()
    if oblique_backend is None or not n_folds:
        return grow_fold_trees(oblique_backend or backend)
    oblique = grow_fold_trees(oblique_backend)  # Each fold selects its linear combinations on its training rows.
    axis_aligned = grow_fold_trees(backend)
    return oblique if oblique.pruner.is_oblique_better(oblique.selection, axis_aligned.selection) else axis_aligned


def _select_fold_count(backend: TrainingBackend) -> int:
    """Return the number of validation folds. Groups may be few and heterogeneous, so with groups all folds are run."""
    if not backend.config.uses_cross_validation:
        return 0
    if backend.has_single_group:
        raise ValueError("groups has the same value in every row, but cross-validation needs at least two groups.")
    if backend.config.pruning == "auto" and _is_small_truth_table(backend):
        return 0
    n_folds = compute_fold_count(backend.effective_sample_size)
    return max(n_folds, N_FOLDS) if n_folds and backend.has_groups else n_folds


def _is_small_truth_table(backend: TrainingBackend) -> bool:
    """Return whether there are few rows, which give one label to each combination of several features' values."""
    sample = backend.rows.sample
    if round(backend.effective_sample_size) > MAX_TRUTH_TABLE_ROWS or not sample.pattern_start_mask.all():
        return False
    codes = backend.data.codes[sample.rows]
    value_counts = [len(np.unique(column)) for column in codes.T]
    return max(value_counts) < math.prod(value_counts) == len(np.unique(codes, axis=0))


def _grow_with_fixed_alpha(
    backend: TrainingBackend, initial_tree: Tree | None, global_selection: PruningSelection
) -> _GrowthResult:
    """Grow a subtree without cross-validation, reusing the selection that was made on the full dataset."""
    if global_selection.has_oblique_splits:
        backend = backend.create_oblique_backend() or backend
    if global_selection.is_unsmoothed and isinstance(backend, InMemoryBackend):
        backend = create_unsmoothed_backend(backend)
    pruner = Pruner(backend)
    tree, _ = backend.grow_trees(initial_tree, 0)
    return _GrowthResult(pruner, tree, global_selection._replace(effective_alphas=pruner.compute_node_alphas(tree)))


def _prune_or_search(growth: _GrowthResult, has_lookahead_splits: bool) -> Tree:
    """Prune the grown tree or, under a small leaf budget, search for a better tree if the backend can."""
    pruner, tree, selection = growth
    if max_leaves := pruner.search_budget:
        lookahead_tree = tree if has_lookahead_splits else None
        if best := pruner.backend.search_small_tree(max_leaves, pruner.losses, selection.ccp_alpha, lookahead_tree):
            return pruner.prune_searched_tree(best, selection)
    return pruner.prune_tree(tree, selection)


def _collect_linear_combinations(backend: TrainingBackend, tree: Tree) -> tuple[Schema, Tree]:
    """Keep the linear combinations that ``tree`` splits on, and index them after the input columns in node order."""
    columns = tuple(column for column in backend.schema.columns if not column.linear_combination)
    oblique_nodes = np.flatnonzero(tree.nodes["column"] >= len(columns))
    if not len(oblique_nodes) and len(columns) == len(backend.schema.columns):
        return backend.schema, tree
    combinations = [backend.get_linear_combination(index) for index in tree.nodes["column"][oblique_nodes].tolist()]
    min_decimals: dict[LinearCombination, int] = {}  # Nodes that found the same combination may round it differently.
    for combination in combinations:
        key = combination._replace(decimals=0)
        min_decimals[key] = min(min_decimals.get(key, combination.decimals), combination.decimals)
    feature_indices = {key: index for index, key in enumerate(min_decimals, len(columns))}
    nodes = tree.nodes.copy()
    nodes["column"][oblique_nodes] = [feature_indices[combination._replace(decimals=0)] for combination in combinations]
    features = tuple(
        create_oblique_column(key._replace(decimals=decimals), columns) for key, decimals in min_decimals.items()
    )
    return replace(backend.schema, columns=columns, oblique_features=features), tree._replace(nodes=nodes)


def _build_model(backend: TrainingBackend, schema: Schema, tree: Tree, shrinkage: float) -> TreeModel:
    config = backend.config
    strength = shrinkage if config.smoothing == "hierarchical" else config.resolve_pseudocount(len(schema.classes))
    return TreeModel(
        schema=schema,
        tree=tree,
        costs=CostConfig(config.compute_class_weights(schema, backend.class_counts), config.build_cost_matrix(schema)),
        smoothing=SmoothingConfig(config.smoothing, strength),
        monotonic_directions=config.resolve_monotonic_constraints(schema),
    )


def get_weight_analysis(backend: TrainingBackend) -> DuplicateAnalysis:
    """Return the analysis that the model stores. The rows are analyzed even if the fit counted each of them."""
    if backend.config.uses_effective_sample_size:
        return backend.duplicates
    return backend.raw_dataset.duplicates
