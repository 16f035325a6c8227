"""Concept hierarchies of categorical columns, such as country, province, city and street."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import pandas as pd

from treelearn.data.containers import collect_container, to_pandas_series
from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.data.schema import format_unknown_name_error, format_values
from treelearn.estimators.hierarchy_base import DEFAULT_MAX_CHILDREN, Concept, ConceptHierarchy
from treelearn.model.formatting import format_single_line


class CategoryHierarchy(ConceptHierarchy):
    """A concept hierarchy whose levels are categorical columns.

    Parameters
    ----------
    table : DataFrame or Series
        One column per level.
    order : sequence of str, default=None
        The columns to use, from the most general to the most specific. If None, all columns are used, in ascending
        order of cardinality. That heuristic fails if a general level has more values: 20 years, but 12 months.
    groups : dict, default=None
        More general levels to add, as ``{level: {group: [members]}}``. The first entry groups the values of the most
        general column, and each later entry groups those of the previous one. An unlisted value is its own group.

    Attributes
    ----------
    levels : list of str
        The level names, from the most general to the most specific.
    conflicts : DataFrame
        The values that have more than one parent: the ``level``, the ``value``, the parent level (``above``) and
        the list of ``parents``.
    """

    def __init__(
        self,
        table: TableLike | ColumnLike,
        order: Sequence[Hashable] | None = None,
        groups: Mapping[str, Mapping[Any, Sequence[Hashable]]] | None = None,
    ) -> None:
        frame = pd.DataFrame(_to_pandas(table))
        for name in order or ():
            if name not in frame:
                raise ValueError(format_unknown_name_error("column", name, list(map(str, frame.columns))))
        self.levels = list(order or frame.nunique().sort_values(kind="stable").index)
        if not self.levels or not len(frame):
            raise ValueError("A hierarchy requires at least one column and one row.")
        frame = frame[self.levels].astype(object)
        for new_level, grouping in (groups or {}).items():
            members = pd.Series({group: list(values) for group, values in grouping.items()}, dtype=object).explode()
            if members.duplicated().any():
                raise ValueError(
                    f"In level {new_level!r}, {format_values(members[members.duplicated()])} is in more than one group."
                )
            child_values = frame[self.levels[0]]
            group_by_member = dict(zip(members, members.index, strict=True))
            frame.insert(0, new_level, child_values.map(group_by_member).astype(object).fillna(child_values))
            self.levels.insert(0, new_level)
        self._paths = frame.groupby(self.levels, dropna=False).size()  # The row count of each distinct path.

        paths = self._paths.index.to_frame(index=False)
        conflicts = []
        for parent_level, level in pairwise(self.levels):
            edges = paths[[level, parent_level]].dropna().drop_duplicates()
            parents_by_value = edges[edges[level].duplicated(keep=False)].groupby(level)[parent_level].agg(list)
            conflicts += [(level, value, parent_level, parents) for value, parents in parents_by_value.items()]
        self.conflicts = pd.DataFrame(conflicts, columns=["level", "value", "above", "parents"])

        self._root = Concept(" > ".join(map(str, self.levels)), len(frame), [])
        concepts: dict[tuple[str, ...], Concept] = {(): self._root}
        for depth in range(1, len(self.levels) + 1):
            for key, n_rows in self._paths.groupby(level=self.levels[:depth], dropna=False).sum().items():
                values = key if isinstance(key, tuple) else (key,)
                path = tuple("missing" if pd.isna(value) else str(value) for value in values)
                concepts[path] = Concept(path[-1], n_rows, [])
                concepts[path[:-1]].children.append(concepts[path])

    def to_text(self, max_children: int = DEFAULT_MAX_CHILDREN) -> str:
        """Return the hierarchy as an indented tree, followed by a summary of its `conflicts`.

        Parameters
        ----------
        max_children : int, default=20
            The maximum number of children listed per concept. The others are summarized in one line.
        """
        notes = [
            format_single_line(
                f"{level} does not determine {parent_level}: {len(conflicts):,} value(s), "
                f"such as {conflicts['value'].iloc[0]!r} in {format_values(conflicts['parents'].iloc[0])}."
            )
            for (level, parent_level), conflicts in self.conflicts.groupby(["level", "above"], sort=False)
        ]
        return "\n".join([super().to_text(max_children), *notes])

    def transform(self, table: TableLike | ColumnLike, level: Hashable) -> pd.Series:
        """Map each row to its ancestor at a level (roll-up).

        Parameters
        ----------
        table : DataFrame or Series
            Rows with a column for ``level`` or for any more specific level. A Series whose name is not such a level
            is treated as the most specific one.
        level : str
            The level to return; one of `levels`.

        Returns
        -------
        Series
            Missing where the row's values are unseen, or have more than one ancestor at ``level``.
        """
        if level not in self.levels:
            raise ValueError(format_unknown_name_error("level", level, list(map(str, self.levels))))
        table = _to_pandas(table)
        frame = pd.DataFrame(table)
        if level in frame:
            return frame[level]
        lower_levels = self.levels[self.levels.index(level) + 1 :]
        if isinstance(table, pd.Series) and table.name not in lower_levels:
            frame = table.to_frame(self.levels[-1])
        if not (input_levels := [name for name in lower_levels if name in frame]):
            raise ValueError(
                f"To find {level!r}, table requires one of the columns {format_values([level, *lower_levels])}."
            )
        paths = self._paths.index.to_frame(index=False).astype(object)
        ancestors = pd.Series(None, frame.index, object, level)
        for n_keys in range(1, len(input_levels) + 1):  # Each more specific column resolves further ambiguous rows.
            keys = input_levels[:n_keys]
            unambiguous_paths = paths[[*keys, level]].drop_duplicates().drop_duplicates(keys, keep=False)
            matches = frame[keys].astype(object).merge(unambiguous_paths, "left", keys)[level].to_numpy()
            ancestors = ancestors.where(ancestors.notna(), matches)
        return ancestors.infer_objects()


def _to_pandas[T](table: T) -> T | pd.DataFrame | pd.Series:
    """Convert another library's table or column to pandas; return other input unchanged."""
    if (container := collect_container(table)) is None:
        return table
    if hasattr(container, "iter_columns"):
        return pd.concat(map(to_pandas_series, container.iter_columns()), axis=1)
    return to_pandas_series(container)
