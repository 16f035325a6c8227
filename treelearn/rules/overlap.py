"""Overlap between the rules of a list: on the rows of a table, and in logic."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np
import pandas as pd

from treelearn.data.encoding import encode_table
from treelearn.data.feature_matrix import UNSEEN
from treelearn.data.input_types import ColumnLike
from treelearn.data.schema import Column
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.weights import are_integer_weights, check_weights
from treelearn.model.conditions import Condition
from treelearn.model.decision_list import DecisionList, RuleCoverage
from treelearn.model.rule import Rule

MAX_SEARCH_OPERATIONS = 100_000  # Per rule. The search in `_match_every_row` is exponential in the worst case.


class _Domain(NamedTuple):
    """The values of one feature, each given as the bit mask of the rules that accept it."""

    masks: set[int]
    common_mask: int  # The rules that accept every value.

    @classmethod
    def from_masks(cls, masks: set[int]) -> _Domain:
        """Keep only the value that no rule outside `common_mask` accepts, if there is one."""
        common_mask = reduce(and_, masks, -1)
        return cls(masks={common_mask} if common_mask in masks else masks, common_mask=common_mask)


def build_overlap_table(model: DecisionList, table: TableAdapter, sample_weight: ColumnLike | None) -> pd.DataFrame:
    """Implement `RuleList.compute_overlap`."""
    from scipy.sparse import csr_array

    rules = [rule for rule in model.rules if rule.conditions]
    values = encode_table(table, model.schema, model.used_features)
    weights = check_weights(sample_weight, table.n_rows)
    coverage = RuleCoverage.from_values(rules, values, np.zeros(table.n_rows, np.int64), 1, weights)
    pattern_weights = coverage.counts[:, 0]
    if are_integer_weights(pattern_weights):
        pattern_weights = pattern_weights.astype(np.int64)
    matches = csr_array(
        (np.ones(len(coverage.rule_indices), np.int64), (coverage.rule_indices, coverage.pattern_indices)),
        shape=(len(rules), len(pattern_weights)),
    )
    index = pd.Index([rule.number for rule in rules], np.int64, name=model.index_name)
    shared_weights = (matches.multiply(pattern_weights) @ matches.T).tolil()
    shared_weights.setdiag(0)
    decided_weights = coverage.count_first_matches(len(rules))[:-1, 0].astype(pattern_weights.dtype)
    unused_indices = [] if model.has_leaf_rules else np.flatnonzero(decided_weights == 0).tolist()
    columns = {
        **({"name": [rule.name for rule in rules]} if model.names else {}),
        "rule": [rule.text for rule in rules],
        "class": model.schema.classes[[rule.decision for rule in rules]],
        "matched_rows": matches @ pattern_weights,
        "decided_rows": decided_weights,
        "exclusive_rows": matches @ (pattern_weights * (matches.sum(axis=0) == 1)),
        "can_fire": ~index.isin(index[find_shadowed_rules(rules, unused_indices)]),
        "overlaps": [
            dict(zip(index[others].tolist(), row, strict=True))
            for others, row in zip(shared_weights.rows, shared_weights.data, strict=True)
        ],
    }
    return pd.DataFrame(columns, index)


def find_shadowed_rules(rules: Sequence[Rule], indices: Sequence[int]) -> list[int]:
    """Return those of `indices` whose rule matches no possible row that the rules before it do not match.

    Features count as independent, and the search is limited to `MAX_SEARCH_OPERATIONS`, so a rule may be missed.
    """
    if not indices:
        return []
    conditions_by_feature: dict[int, list[tuple[int, Condition]]] = defaultdict(list)
    for index, rule in enumerate(rules):
        for condition in rule.conditions:
            conditions_by_feature[condition.column].append((index, condition))
    domains = {}
    for feature, conditions in conditions_by_feature.items():
        column = rules[0].schema.features[feature]
        values = _list_representative_values(column, (condition for _, condition in conditions))
        matches = np.ones((len(values), len(rules)), np.bool_)
        for index, condition in conditions:
            matches[:, index] &= condition.match_values(values, column)
        domains[feature] = {int.from_bytes(row, "little") for row in np.packbits(matches, axis=1, bitorder="little")}
    full_domains = {feature: _Domain.from_masks(masks) for feature, masks in domains.items()}

    def is_shadowed(index: int) -> bool:
        restricted_domains = {
            condition.column: _Domain.from_masks({mask for mask in domains[condition.column] if mask >> index & 1})
            for condition in rules[index].conditions
        }
        return _match_every_row((1 << index) - 1, list((full_domains | restricted_domains).values()))

    return list(filter(is_shadowed, indices))


def _match_every_row(rule_mask: int, domains: list[_Domain]) -> bool:
    """Return whether a depth-first search proves that some rule in `rule_mask` matches each row from `domains`."""
    rule_mask = reduce(and_, (domain.common_mask for domain in domains if len(domain.masks) == 1), rule_mask)
    stack = [(rule_mask, [domain for domain in domains if len(domain.masks) > 1])]
    operation_count = 0
    while stack:
        rule_mask, domains = stack.pop()  # The rules that match the values chosen so far, and the other features.
        if not rule_mask or operation_count > MAX_SEARCH_OPERATIONS:
            return False
        operation_count += len(domains)
        if not reduce(and_, (domain.common_mask for domain in domains), rule_mask):
            # Branch on the feature that can exclude the most rules, and try its most excluding value first.
            branching, *domains = sorted(domains, key=lambda domain: (rule_mask & domain.common_mask).bit_count())
            masks = _Domain.from_masks({rule_mask & mask for mask in branching.masks}).masks
            stack += [(mask, domains) for mask in sorted(masks, key=int.bit_count, reverse=True)]
            operation_count += len(branching.masks)
    return True


def _list_representative_values(column: Column, conditions: Iterable[Condition]) -> np.ndarray:
    """Return an encoded value from each set of values that `conditions` cannot distinguish."""
    if column.is_categorical:
        return np.array([*range(len(column.categories)), UNSEEN, math.nan])
    bounds = {bound for condition in conditions for bound in (condition.low, condition.high) if bound is not None}
    return np.array([*bounds, math.inf, math.nan])
