"""An immutable tree with edit operations. Each edit returns a copy in which the unaffected nodes keep their IDs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from treelearn.data.schema import Column, ColumnType, Schema
from treelearn.discretizers.columns import find_cuts, round_up_to_float32
from treelearn.discretizers.registry import encode_cuts, resolve_method
from treelearn.histogram import information
from treelearn.model.predictor import TreeModel
from treelearn.model.routing import sum_subtrees
from treelearn.model.tree import (
    CATEGORICAL_SPLIT,
    FRACTIONAL,
    STOP,
    Tree,
    attach_subtrees,
    compact_tree_with_indices,
    create_single_leaf_tree,
    map_node_indices,
)
from treelearn.training.backend import TrainingBackend
from treelearn.training.evidence import compute_tree_evidence
from treelearn.training.forced_splits.specification import ForcedSplitSpec
from treelearn.training.forced_splits.stumps import (
    build_category_stump,
    build_interval_stump,
    parse_linear_combination,
    serialize_split,
)

LEAF_SPEC = ForcedSplitSpec(leaf=True)


@dataclass(frozen=True)
class EditableTree:
    """A breadth-first tree with decoded thresholds, and the specification of each forced node.

    Users refer to nodes by stable IDs. A ``node`` parameter is an index into ``tree``, which edits may change.
    """

    schema: Schema
    tree: Tree
    node_ids: np.ndarray  # Each node's ID. IDs are never reused.
    next_node_id: int
    specs: Mapping[int, ForcedSplitSpec] = field(default_factory=dict)  # Keyed by node ID.

    @classmethod
    def from_tree(cls, schema: Schema, tree: Tree, root_spec: ForcedSplitSpec | None = None) -> EditableTree:
        """Wrap ``tree``, which was fitted with the forced splits in ``root_spec``."""
        specs = {}
        queue = [(0, root_spec)] if root_spec else []
        for node, spec in queue:
            was_pruned = spec.split is not None and tree.is_leaf[node]
            specs[node] = LEAF_SPEC if was_pruned else spec
            children = tree.get_children(node)
            queue += [(children[n - 1], child_spec) for n, child_spec in spec.branches.items() if n <= len(children)]
        n_nodes = len(tree.nodes)
        return cls(schema=schema, tree=tree, node_ids=np.arange(n_nodes), next_node_id=n_nodes, specs=specs)

    def get_node_index(self, node_id: object) -> int:
        """Return the index in ``tree`` of the node with ``node_id``."""
        message = f"There is no node {node_id!r}."
        if not isinstance(node_id, int | np.integer) or isinstance(node_id, bool):
            raise ValueError(message)
        if not (self.node_ids == node_id).any():
            was_removed = 0 <= node_id < self.next_node_id
            raise ValueError(f"{message} An edit above it removed it." if was_removed else message)
        return int((self.node_ids == node_id).argmax())

    def get_spec(self, node: int) -> ForcedSplitSpec | None:
        """Return the specification of ``node``, or None if it was not forced."""
        return self.specs.get(int(self.node_ids[node]))

    def with_subtree(
        self, node: int, spec: ForcedSplitSpec, subtree: Tree | None = None, combinations: tuple[Column, ...] = ()
    ) -> EditableTree:
        """Return a copy with ``subtree``, or a leaf, at ``node``. The subtree may split on linear ``combinations``."""
        subtree = subtree or create_single_leaf_tree(self.tree.counts[node])
        schema = self.schema
        nodes = subtree.nodes.copy()
        if combinations:
            schema = self._with_oblique_features(combinations).schema
            n_columns = len(schema.columns)
            oblique_indices = [n_columns + schema.oblique_features.index(feature) for feature in combinations]
            nodes["column"] = np.take([*range(n_columns), *oblique_indices], nodes["column"])
        tree, original_indices = compact_tree_with_indices(
            attach_subtrees([self.tree, subtree._replace(nodes=nodes)], [node])
        )
        node_ids = np.append(self.node_ids, self.next_node_id - 1 + np.arange(len(nodes)))[original_indices]
        forced_ids = np.intersect1d(node_ids, list(self.specs)).astype(int).tolist()
        specs = {node_id: self.specs[node_id] for node_id in forced_ids} | {int(self.node_ids[node]): spec}
        next_node_id = self.next_node_id + len(nodes) - 1
        return EditableTree(schema=schema, tree=tree, node_ids=node_ids, next_node_id=next_node_id, specs=specs)

    def _with_oblique_features(self, features: tuple[Column, ...]) -> EditableTree:
        unique_features = tuple(dict.fromkeys(self.schema.oblique_features + features))
        return replace(self, schema=replace(self.schema, oblique_features=unique_features))

    def with_pruned_tree(self, pruned_tree: Tree) -> EditableTree:
        """Return a copy with ``pruned_tree``, which must be a pruned version of ``tree``."""
        return replace(self, tree=pruned_tree, node_ids=self.node_ids[map_node_indices(self.tree, pruned_tree)])

    def with_split(self, backend: TrainingBackend, node: int, spec: ForcedSplitSpec) -> EditableTree:
        """Return a copy with the split of ``spec`` at ``node``. Its children are leaves."""
        editable = self
        if isinstance(spec.split, Mapping):
            feature = parse_linear_combination(spec.split, self.schema)
            editable = self._with_oblique_features((feature,))
            feature_index = editable.schema.features.index(feature)
        else:
            feature_index = self.schema.get_column_index(spec.split)
        stump = editable._build_forced_stump(backend, node, spec, feature_index)
        # Keep the branch for missing values that the split search selected together with the threshold.
        resolved_spec = spec
        if (missing_branch := int(stump.nodes["missing_branch"][0])) >= 0 and not spec.gaps:
            resolved_spec = replace(spec, gaps=missing_branch + 1)
        stump.nodes["missing_branch"][0] = STOP  # Rows with a missing value are then counted separately, at ``node``.
        routing_tree = editable.with_subtree(node, spec, stump).tree
        children = routing_tree.get_children(node)
        counts = backend.count_terminal_classes(
            routing_tree.restrict_to_path(children[0]), editable.schema.oblique_features
        )[[node, *children]]
        feature = editable.schema.features[feature_index]
        return editable.with_subtree(
            node, spec, _assign_default_branches(stump._replace(counts=counts), resolved_spec, feature, backend)
        )

    def _build_forced_stump(
        self, backend: TrainingBackend, node: int, spec: ForcedSplitSpec, feature_index: int
    ) -> Tree:
        """Return the split that ``spec`` describes, as a stump whose counts are still to be computed."""
        feature = self.schema.features[feature_index]
        n_classes = len(self.schema.classes)
        if feature.column_type is ColumnType.IDENTIFIER:
            remedy = "To use it, list it in categorical_features or numeric_features."
            raise ValueError(f"Column {feature.name!r} is excluded: it {feature.note}. {remedy}")
        if spec.groups is not None:
            return build_category_stump(feature_index, spec, feature, n_classes)
        if spec.cuts is not None or feature.linear_combination:
            cuts = encode_cuts(spec.cuts, feature)
            if feature_index in backend.rows.float32_columns:
                cuts = round_up_to_float32(cuts)
            return build_interval_stump(feature_index, cuts, spec.gaps, n_classes)
        open_node = backend.collect_node_rows(self.tree, self.schema.oblique_features, node)
        if spec.discretizer is None:
            stump = backend.find_best_split(open_node, feature_index)
            if stump.n_leaves > 1:
                return stump
            raise ValueError(
                f"Column {feature.name!r} has no valid split at this node. It may be constant, the rows may be of one "
                "class, or the discretizer, monotonic or min_samples_leaf may allow no threshold."
            )
        if not feature.is_numeric:
            raise ValueError(f"A discretizer needs a column of numbers or dates, not {feature.name!r}.")
        table = backend.build_node_table(open_node, feature_index)
        cuts = find_cuts(
            resolve_method(spec.discretizer, feature),
            table,
            self.schema,
            feature_index,
            shortest=False,
            sampling_unit=backend.duplicates.sampling_unit,
        )
        if not len(cuts):
            raise ValueError(f"The discretizer finds no cut point in column {feature.name!r} at this node.")
        return build_interval_stump(feature_index, cuts, spec.gaps, n_classes)

    def get_inherited_limits(self, node: int) -> ForcedSplitSpec:
        """Return the union of ``exclude``, and the nearest ``min_samples_leaf``, over ``node`` and its ancestors."""
        specs = [spec for ancestor in self.tree.get_path(node) if (spec := self.get_spec(ancestor))]
        leaf_sizes = [spec.min_samples_leaf for spec in specs if spec.min_samples_leaf is not None]
        excluded = dict.fromkeys(
            self.schema.names[self.schema.get_column_index(key)] for spec in specs for key in spec.exclude
        )
        return ForcedSplitSpec(exclude=list(excluded), min_samples_leaf=leaf_sizes[-1] if leaf_sizes else None)

    @property
    def protected_splits(self) -> np.ndarray:
        """Mask of the splits that a refit preserves: the forced splits, and the ancestors of all forced nodes."""
        has_spec = np.isin(self.node_ids, list(self.specs))
        forced_split_ids = [node_id for node_id, spec in self.specs.items() if spec.split is not None]
        has_forced_descendant = sum_subtrees(self.tree.nodes, has_spec) > has_spec
        return (np.isin(self.node_ids, forced_split_ids) | has_forced_descendant) & ~self.tree.is_leaf

    def to_steering(self, keep_sizes: bool) -> dict[str, object]:
        """Return a ``steering`` value that preserves the protected splits and forced leaves, and retrains the rest.

        With ``keep_sizes``, each retrained subtree is limited to its current number of leaves.
        """
        is_protected = self.protected_splits
        leaf_counts = sum_subtrees(self.tree.nodes, self.tree.is_leaf)

        def serialize_node(node: int, keep_size: bool, max_depth: int | None) -> dict[str, object]:
            spec = self.get_spec(node) or ForcedSplitSpec()
            if spec.is_leaf:
                return drop_none_values(leaf=True, name=spec.name, decision=spec.decision)
            if self.get_spec(node) and spec.split is None:  # The subtree was trained with its own limits.
                keep_size = bool(spec.max_leaf_nodes) or (keep_size and not node)
                max_depth = spec.max_depth
            if is_protected[node]:  # The limits of a subtree that was edited later are passed on to its children.
                settings = serialize_split(self.tree, self.schema, node)
                child_depth = max_depth - 1 if max_depth else max_depth
                for branch_number, child in enumerate(self.tree.get_children(node), 1):
                    if child_settings := serialize_node(child, keep_size, child_depth):
                        settings[str(branch_number)] = child_settings
            elif max_depth == 0:
                return {"leaf": True}
            else:
                max_leaves = spec.max_leaf_nodes or (int(leaf_counts[node]) if keep_size else None)
                settings = drop_none_values(max_leaf_nodes=max_leaves, max_depth=max_depth)
            return drop_none_values(exclude=spec.exclude or None, min_samples_leaf=spec.min_samples_leaf) | settings

        return serialize_node(0, keep_sizes, None)

    def to_model(self, template: TreeModel, backend: TrainingBackend | None = None) -> TreeModel:
        """Return a model with this tree, its leaf names and decisions, and the costs and smoothing of ``template``.

        If ``backend`` is given, the splits are tested on its rows.
        """
        n_columns = len(self.schema.columns)
        nodes = self.tree.nodes.copy()
        is_oblique = nodes["column"] >= n_columns
        used_features, nodes["column"][is_oblique] = np.unique(nodes["column"][is_oblique], return_inverse=True)
        nodes["column"][is_oblique] += n_columns
        schema = replace(self.schema, oblique_features=tuple(self.schema.features[j] for j in used_features))
        tree, is_forced = self.tree._replace(nodes=nodes), np.isin(self.node_ids, list(self.specs))
        specs = {node: spec for node in np.flatnonzero(is_forced).tolist() if (spec := self.get_spec(node))}
        return replace(
            template,
            schema=schema,
            tree=tree,
            evidence=compute_tree_evidence(backend, schema, tree, is_forced) if backend else None,
            surrogate_counts=None,
            leaf_names={node: spec.name for node, spec in specs.items() if spec.name is not None},
            leaf_decisions={
                node: schema.get_class_index(spec.decision) for node, spec in specs.items() if spec.decision is not None
            },
        )


def drop_none_values(**settings: object) -> dict[str, Any]:
    """Return the ``settings`` whose values are not None."""
    return {key: value for key, value in settings.items() if value is not None}


def _assign_default_branches(stump: Tree, spec: ForcedSplitSpec, feature: Column, backend: TrainingBackend) -> Tree:
    """Select the branches for unlisted categories and for missing values, whose counts are in ``stump.counts[0]``."""
    root = stump.nodes[0]
    missing_counts, branch_counts = stump.counts[0], stump.counts[1:]
    if spec.groups is not None and not branch_counts[-1].any() and len(branch_counts) > 2:
        branch_counts = branch_counts[:-1]  # No row has an unlisted category, so that branch is dropped.
        root["n_children"] = len(branch_counts)
        root["other_branch"] = (
            STOP if backend.params.settings.stop_at_unseen_category else branch_counts.sum(axis=1).argmax()
        )
    if (
        root["split_type"] == CATEGORICAL_SPLIT
        and root["n_split_values"] == len(feature.categories)
        and not stump.branches.any()
        and not spec.gaps
    ):
        raise ValueError(f"One group holds every category of {feature.name!r}.")
    branch_weights = branch_counts.sum(axis=1)
    n_branches = len(branch_counts)
    if backend.params.settings.use_fractional_instances:
        if spec.gaps or not root["n_split_values"]:
            raise ValueError(
                "This estimator distributes a row with a missing value fractionally over every branch, "
                "so missing values cannot be assigned to one branch with gaps or with empty cuts."
            )
        if branch_weights.any():
            fractions = branch_weights / branch_weights.sum()
        else:
            fractions = np.full(n_branches, 1 / n_branches)
        root["missing_branch"] = FRACTIONAL
        branch_counts = branch_counts + fractions[:, None] * missing_counts
    else:
        if (spec.gaps or 0) > n_branches:
            raise ValueError(f"gaps is {spec.gaps}, but the split has {n_branches} branches.")
        if spec.gaps or not root["n_split_values"]:
            root["missing_branch"] = (spec.gaps or 2) - 1
        elif missing_counts.any():  # Select the branch whose weighted entropy increases least.
            tables = [table * backend.params.class_weights for table in (branch_counts, branch_counts + missing_counts)]
            entropy_before, entropy_after = (information.compute_entropy(table) * table.sum(axis=1) for table in tables)
            root["missing_branch"] = (entropy_after - entropy_before).argmin()
        elif feature.has_missing_values:
            root["missing_branch"] = branch_weights.argmax()
        branch_counts[root["missing_branch"]] += missing_counts
    counts = np.vstack([branch_counts.sum(axis=0), branch_counts])
    return stump._replace(nodes=stump.nodes[: 1 + n_branches], counts=counts)
