"""The base class of numeric and categorical concept hierarchies, which renders them as text or as a graph."""

from __future__ import annotations  # inspect.signature would evaluate the names imported only for type checking.

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from treelearn.model.formatting import format_row_count, format_single_line

if TYPE_CHECKING:
    import graphviz

DEFAULT_MAX_CHILDREN = 20


class Concept(NamedTuple):
    """A node of a concept hierarchy."""

    label: str
    n_rows: float
    children: list[Concept]


class ConceptHierarchy:
    """A tree of concepts, whose root is the most general."""

    _root: Concept

    def _iter_preorder(self, max_children: int) -> Iterator[tuple[int, str, str]]:
        """Yield each concept's depth, label and formatted row count. Children beyond ``max_children`` are merged."""
        stack = [(0, self._root)]
        while stack:
            depth, concept = stack.pop()
            yield depth, concept.label, format_row_count(concept.n_rows)
            children, omitted = concept.children[:max_children], concept.children[max_children:]
            if omitted:
                children.append(Concept(f"... {len(omitted):,} more", sum(child.n_rows for child in omitted), []))
            stack += [(depth + 1, child) for child in reversed(children)]

    def to_text(self, max_children: int = DEFAULT_MAX_CHILDREN) -> str:
        """Return the hierarchy as an indented tree.

        Parameters
        ----------
        max_children : int, default=20
            The maximum number of children listed per concept. The others are summarized in one line.
        """
        return "\n".join(
            format_single_line(f"{'|   ' * depth}{label} ({size})")
            for depth, label, size in self._iter_preorder(max_children)
        )

    def to_graphviz(self, max_children: int = DEFAULT_MAX_CHILDREN) -> graphviz.Digraph:
        """Return the hierarchy as a graph, which renders without a ``dot`` executable.

        Parameters
        ----------
        max_children : int, default=20
            The maximum number of children drawn per concept. The others are summarized in one node.
        """
        from treelearn.plots.graph import build_hierarchy_graph

        return build_hierarchy_graph(self._iter_preorder(max_children))

    def to_dot(self, max_children: int = DEFAULT_MAX_CHILDREN) -> str:
        """Return the DOT source of `to_graphviz`.

        Parameters
        ----------
        max_children : int, default=20
            The maximum number of children drawn per concept. The others are summarized in one node.
        """
        return self.to_graphviz(max_children).source

    def __repr__(self) -> str:
        return self.to_text()
