"""A direct implementation of CHAID with SciPy's tests and exact integer multipliers, for comparison."""

import itertools
import math

import numpy as np
import pandas as pd
from scipy import special, stats

MISSING = -1  # The category code of a missing value.


def compute_test(table, statistic):
    """Return the statistic, its degrees of freedom and its log p-value, for the classes that are present."""
    table = np.array(table)[:, np.any(table, axis=0)]
    expected = stats.contingency.expected_freq(table)
    terms = (table - expected) ** 2 / expected if statistic == "pearson" else 2 * special.rel_entr(table, expected)
    value, degrees_of_freedom = terms.sum(), (table.shape[0] - 1) * (table.shape[1] - 1)
    if value < 1e-9:
        return 0.0, degrees_of_freedom, 0.0
    lower_tail, upper_tail = special.chdtr(degrees_of_freedom, value), special.chdtrc(degrees_of_freedom, value)
    return value, degrees_of_freedom, math.log1p(-lower_tail) if lower_tail < 0.5 else math.log(upper_tail)


def count_groupings(n_categories, n_groups, is_ordered, has_missing):
    if not is_ordered:
        terms = [(-1) ** v * math.comb(n_groups, v) * (n_groups - v) ** n_categories for v in range(n_groups)]
        return sum(terms) // math.factorial(n_groups)
    if has_missing:
        return math.comb(n_categories - 2, n_groups - 2) + n_groups * math.comb(n_categories - 2, n_groups - 1)
    return math.comb(n_categories - 1, n_groups - 1)


def merge_groups(counts_by_code, is_ordered, statistic, merge_significance, min_size):
    """Return a dict of each group's class counts, keyed by the tuple of its codes."""
    groups = [((code,), counts) for code, counts in sorted(counts_by_code.items())]

    def merge_best_pair(min_log_p, required_index=None):
        log_p_values = {
            (i, j): compute_test([groups[i][1], groups[j][1]], statistic)[2]
            for i, j in itertools.combinations(range(len(groups)), 2)
            if (not is_ordered or j == i + 1 or groups[i][0] == (MISSING,)) and required_index in (None, i, j)
        }
        best = max(log_p_values.values())
        if best <= min_log_p:
            return False
        i, j = next(pair for pair, log_p in log_p_values.items() if log_p >= best * (1 + 1e-9))
        groups[j] = tuple(sorted(groups[i][0] + groups[j][0])), groups[i][1] + groups[j][1]
        del groups[i]
        return True

    while len(groups) > 2 and merge_best_pair(math.log(merge_significance)):
        pass
    while len(groups) > 1 and min(sizes := [counts.sum() for _, counts in groups]) < min_size:
        merge_best_pair(-math.inf, np.argmin(sizes))
    if len(groups) == 1:
        return find_binary_partition(counts_by_code, is_ordered, statistic, min_size) or dict(groups)
    return dict(groups)


def find_binary_partition(counts_by_code, is_ordered, statistic, min_size):
    """Return the best two groups of at least `min_size` in the form of `merge_groups`, or None."""
    codes = sorted(counts_by_code)
    if is_ordered:
        orders = [codes, [*codes[1:], MISSING]] if MISSING in codes else [codes]
    else:
        proportions = np.array([counts_by_code[code] / counts_by_code[code].sum() for code in codes])
        orders = [np.array(codes)[np.argsort(column, kind="stable")] for column in proportions.T]
    best_value, best_groups = 0, None
    for order, size in itertools.product(orders, range(1, len(codes))):
        parts = order[:size], order[size:]
        groups = {tuple(sorted(part)): sum(counts_by_code[code] for code in part) for part in parts}
        value = compute_test(list(groups.values()), statistic)[0]
        if min(counts.sum() for counts in groups.values()) >= min_size and value > best_value * (1 + 1e-9):
            best_value, best_groups = value, groups
    return best_groups


def grow_splits(X, y, weights, parameters, depth=0):
    """Return {a node's row labels: its split's column and test}, and the set of the leaves' row labels.

    The columns of `X` are pandas categoricals, and `y` holds class indices.
    """
    candidates = []
    can_split = depth < parameters["max_depth"] and weights.sum() >= parameters["min_samples_split"]
    for name, column in X.items() if can_split and y.nunique() > 1 else ():
        codes, is_ordered = column.cat.codes, column.cat.ordered
        table = {code: np.bincount(y[codes == code], weights[codes == code], y.max() + 1) for code in set(codes)}
        settings = parameters["statistic"], parameters["merge_significance"], parameters["min_samples_leaf"]
        groups = merge_groups(table, is_ordered, *settings)
        if len(groups) > 1:
            value, degrees_of_freedom, log_p = compute_test(list(groups.values()), parameters["statistic"])
            if parameters["bonferroni"]:
                log_p += math.log(count_groupings(len(table), len(groups), is_ordered, MISSING in table))
            candidates.append((name, value, degrees_of_freedom, log_p, groups))
    best = min(candidates, key=lambda candidate: round(candidate[3], 9), default=None)
    if best is None or best[3] >= math.log(parameters["significance"]):
        return {}, {frozenset(X.index)}
    splits, leaves = {frozenset(X.index): best[:4]}, set()
    for group in best[4]:
        rows = X[best[0]].cat.codes.isin(group)
        child_splits, child_leaves = grow_splits(X[rows], y[rows], weights[rows], parameters, depth + 1)
        splits, leaves = splits | child_splits, leaves | child_leaves
    return splits, leaves


def generate_categorical_table(seed, n_rows, missing_fraction):
    """Return two nominal and two ordered columns, and class indices that depend on them."""
    rng = np.random.default_rng(seed)
    n_classes = rng.integers(2, 5)
    columns, scores = {}, rng.gumbel(size=(n_rows, n_classes))
    for index, n_categories in enumerate(rng.integers(2, 9, 4)):
        codes = rng.integers(n_categories, size=n_rows)
        codes[rng.random(n_rows) < missing_fraction * rng.integers(2)] = MISSING
        scores += rng.normal(0, 0.6, (n_categories + 1, n_classes))[codes]
        categories = [f"c{code}" for code in range(n_categories)]
        columns[f"x{index}"] = pd.Categorical.from_codes(codes, categories, ordered=index >= 2)
    return pd.DataFrame(columns), pd.Series(scores.argmax(axis=1))
