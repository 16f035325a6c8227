"""The text and colors of each node's card in a tree diagram. `card_styles` has the variants for other styles."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from treelearn.data.input_types import ClassLabel
from treelearn.model.conditions import Condition
from treelearn.model.formatting import (
    format_class_count,
    format_condition,
    format_percent,
    format_row_count,
    format_split_tests,
    format_terms,
    get_probability_label,
)
from treelearn.model.node_statistics import NodeStatistics, are_training_counts
from treelearn.model.predictor import TreeModel
from treelearn.model.routing import sum_subtrees
from treelearn.plots.colors import (
    OTHER_CLASS_COLOR,
    PALETTE,
    VERMILLION,
    WHITE,
    assign_class_colors,
    compute_contrast,
    tint_color,
)
from treelearn.plots.display import DisplayOptions, has_numeric_labels

MAX_FILL_OPACITY = 0.55
MIN_EDGE_CONTRAST = 1.15  # With the white page. An edge in a paler class color is drawn in gray.
MAX_RARE_CLASS_RATE = 0.05  # Below this base rate, a class's segments of a histogram are too thin to see.
NEUTRAL_EDGE_COLOR = tint_color(OTHER_CLASS_COLOR, 0.6)
MAX_BRANCH_CATEGORIES = 6


class NodeCard(NamedTuple):
    """The text and colors of one diagram node."""

    heading: str
    detail_lines: list[str]
    bar_segments: list[tuple[str, float]]  # The (color, fraction of rows) pairs of the stacked class bar.
    fill_color: str
    edge_color: str  # Of the edge from the parent.
    heading_terms: Sequence[str] = ()  # For an oblique split: the heading, with one line per term.
    banner: tuple[str, str] | None = None  # For a terminal node: the predicted class's color, and the outcome.
    interval: tuple[float, float] | None = None  # The confidence interval of the first bar segment's fraction.


def format_branch_footnotes(labels: Iterable[str]) -> list[str]:
    """Return the explanation of the mark that `CardBuilder.mark_missing_branch` adds, if one of `labels` has it."""
    has_mark = any(label.endswith(" or missing†") for label in labels)
    return ["† No training row at this split had a missing value."] if has_mark else []


class CardBuilder:
    """Builds a model's node cards, legend and caption.

    The `statistics` are by default those of the training rows. `is_terminal` marks
    the nodes that are displayed without children, by default the leaves; they determine the colors and their scale.
    """

    edge_shape = "curve"  # See `apply_tree_layout`. Only a curve's width shows its fraction of the rows.
    is_compact = False

    def __init__(
        self,
        model: TreeModel,
        target_class: ClassLabel | None = None,
        is_terminal: np.ndarray | None = None,
        statistics: NodeStatistics | None = None,
        display: DisplayOptions | None = None,
    ) -> None:
        display = display or DisplayOptions()
        tree = model.tree
        is_terminal = tree.is_leaf if is_terminal is None else is_terminal
        statistics = statistics or model.statistics
        is_observed = ~is_terminal & (statistics.weights > 0)
        # The displayed rates: observed at a split, and the model's probabilities at a terminal node.
        self.rates = np.where(is_observed[:, None], statistics.rates, model.probabilities)
        self.statistics = statistics
        self.model = display.apply_names(model)
        self.target_index = model.resolve_optional_target_class(target_class)
        self.leaf_counts = sum_subtrees(tree.nodes, tree.is_leaf)
        self.split_tests = self._format_split_tests(display.p_values)
        self.has_default_target = target_class is None and not model.costs.threshold
        self._labels_include_target_name = has_numeric_labels(model.schema) and display.class_names is None
        self.has_class_weights = bool(np.ptp(model.costs.class_weights))
        self.has_training_counts = are_training_counts(statistics.counts, tree.counts)

        n_classes = len(model.schema.classes)
        predicted_counts = np.bincount(model.decisions[is_terminal], statistics.weights[is_terminal], n_classes)
        default_colors = assign_class_colors(predicted_counts + statistics.rates[0], self.target_index)
        self._user_colors = user_colors = display.resolve_colors(model)
        # A class whose default color the user assigned to another class gets an unused palette color.
        unused_colors = (color for color in PALETTE if color not in [*default_colors, *user_colors.values()])
        self.class_colors = [
            user_colors.get(index)
            or (next(unused_colors, OTHER_CLASS_COLOR) if color in user_colors.values() else color)
            for index, color in enumerate(default_colors)
        ]
        if self.target_index is None:
            self.target_color = VERMILLION
            self._max_target_rate = 1.0
        else:
            self.target_color = self.class_colors[self.target_index]
            self._max_target_rate = max(self.rates[is_terminal, self.target_index].max(), 1e-12)

    @property
    def has_rare_target(self) -> bool:
        """Whether histograms need a strip that shows the rate of the target class."""
        return self.target_index is not None and self.statistics.rates[0, self.target_index] < MAX_RARE_CLASS_RATE

    @property
    def target_label(self) -> str:
        """The target class with the target's name, as in "churn = yes"; empty if there is no target class."""
        if self.target_index is None:
            return ""
        schema = self.model.schema
        label = schema.class_names[self.target_index]
        return label if self._labels_include_target_name else f"{schema.target or 'class'} = {label}"

    @property
    def footnotes(self) -> list[str]:
        """The notes without which the cards cannot be read. They are shown even without the caption."""
        return []

    def get_displayed_class(self, node: int) -> int:
        """Return the index of the class whose probability a terminal node shows."""
        return int(self.model.decisions[node]) if self.target_index is None else self.target_index

    def has_colored_edge(self, node: int, class_index: int) -> bool:
        """Return whether the class is more common at `node` than overall or, without a target class, a majority."""
        observed_rates = self.statistics.rates[:, class_index]
        return bool(observed_rates[node] > (0.5 if self.target_index is None else observed_rates[0]))

    def format_branch(self, parent: int, condition: Condition, fits: Callable[[str], bool]) -> str:
        """Return an edge's label. It lists as many categories as fit, at least one, and counts the remaining ones."""
        feature = self.model.schema.features[condition.column]
        for max_categories in range(MAX_BRANCH_CATEGORIES, 0, -1):
            label = format_condition(condition, feature, include_name=False, max_categories=max_categories)
            if fits(label):
                break
        return self.mark_missing_branch(parent, condition, label)

    def mark_missing_branch(self, parent: int, condition: Condition, text: str) -> str:
        """Mark "or missing" in the `text` of `condition` if no training row at `parent` had a missing value."""
        evidence = self.model.evidence
        is_default = evidence is not None and evidence[parent, 3] and condition.includes_missing
        return f"{text}†" if is_default and text.endswith(" or missing") else text

    def build_split_card(self, node: int) -> NodeCard:
        """Return the card of an internal node whose children are displayed."""
        schema = self.model.schema
        feature = schema.features[self.model.tree.nodes["column"][node]]
        test_lines = [self.split_tests[node]] if self.split_tests else []
        return NodeCard(
            heading=feature.name,
            detail_lines=[*self._get_name_lines(node), *self._describe_split(node), *test_lines],
            bar_segments=self._build_bar_segments(self.statistics.counts[node]),
            fill_color=WHITE,
            edge_color=self._select_colors(node)[1],
            heading_terms=format_terms(feature.linear_combination, schema.columns)
            if feature.linear_combination
            else [],
        )

    def build_terminal_card(self, node: int) -> NodeCard:
        """Return the card of a leaf or of a folded subtree."""
        fill_color, edge_color = self._select_colors(node)
        bar_segments = self._build_bar_segments(self.statistics.counts[node])
        card = NodeCard(
            heading="", detail_lines=[], bar_segments=bar_segments, fill_color=fill_color, edge_color=edge_color
        )
        card = self._describe_terminal(node, card)
        return card._replace(detail_lines=[*self._get_name_lines(node), *card.detail_lines])

    def build_summary_card(self, nodes: list[int]) -> NodeCard:
        """Return one card for the sibling `nodes`, which are hidden."""
        class_counts = self.statistics.counts[nodes].sum(axis=0)
        return NodeCard(
            heading=f"{len(nodes):,} branches",
            detail_lines=[format_row_count(class_counts.sum()), f"{self.leaf_counts[nodes].sum():,.0f} leaves hidden"],
            bar_segments=self._build_bar_segments(class_counts),
            fill_color=WHITE,
            edge_color=NEUTRAL_EDGE_COLOR if self.edge_shape == "curve" else self._select_colors(nodes[0])[1],
        )

    def build_legend(self) -> list[tuple[str, str]]:
        """Return (color, label) pairs. The classes without a distinct color have one combined entry."""
        class_names = self.model.schema.class_names
        base_rates = self.rates[0]
        entries = [
            (color, f"{class_names[index]} ({format_percent(base_rates[index])})")
            for index, color in enumerate(self.class_colors)
            if color != OTHER_CLASS_COLOR
        ]
        if other_indices := [index for index, color in enumerate(self.class_colors) if color == OTHER_CLASS_COLOR]:
            noun = "classes" if len(other_indices) > 1 else "class"
            label = f"{len(other_indices)} other {noun} ({format_percent(base_rates[other_indices].sum())})"
            entries.append((OTHER_CLASS_COLOR, label))
        return entries

    def format_caption(self, row_description: str) -> str:
        """Return the sentences that explain the diagram's counts, edge widths and fill colors."""
        count_note = f"All counts are of the {row_description}. A branch is as wide as its share of them."
        count_note += " A leaf's percentage is the model's probability."
        if self.has_class_weights:
            return f"{count_note} It includes the class weights, so it differs from the observed rate."
        if self.target_index is None:
            return f"{count_note} It is of the predicted class, and lift is its ratio to that class's overall rate."
        base_rate = self.statistics.rates[0, self.target_index]
        lift_note = f"Lift is its ratio to the overall {format_percent(base_rate)}."
        return f"{count_note} {lift_note} The darker a leaf, the more of its rows have {self.target_label}."

    def sum_by_color(self, class_counts: np.ndarray) -> list[tuple[str, float]]:
        """Return the nonzero (color, total count) pairs, with the target class first and `OTHER_CLASS_COLOR` last."""
        totals = {} if self.target_index is None else {self.target_color: 0.0}
        for index in np.flatnonzero(class_counts).tolist():
            color = self.class_colors[index]
            totals[color] = totals.get(color, 0.0) + class_counts[index]
        segments = [(color, total) for color, total in totals.items() if total]
        return sorted(segments, key=lambda segment: segment[0] == OTHER_CLASS_COLOR)

    def _format_split_tests(self, p_values: bool | None) -> list[str] | None:
        return format_split_tests(self.model.evidence) if p_values else None

    def _get_name_lines(self, node: int) -> list[str]:
        return [name] if (name := self.model.leaf_names.get(node)) else []

    def _describe_split(self, node: int) -> list[str]:
        rates, weight = self.rates[node], self.statistics.weights[node]
        class_index = int(rates.argmax()) if self.target_index is None else self.target_index
        line = f"#{node} · {format_row_count(weight)}"
        if weight:
            line += f" · {format_percent(rates[class_index])} {self.model.schema.class_names[class_index]}"
        return [line]

    def _describe_terminal(self, node: int, card: NodeCard) -> NodeCard:
        """Return `card` with its text."""
        class_index = self.get_displayed_class(node)
        rate = self.rates[node, class_index]
        lift = rate / (self.rates[0, class_index] or np.inf)
        label = f"probability · lift {lift:.{1 if lift >= 0.1 else 2}f}×"
        return card._replace(
            heading=f"{format_percent(rate)} {self.model.schema.class_names[class_index]}",
            detail_lines=[
                get_probability_label(True) if self.has_class_weights else label,  # It has no lift.
                format_class_count(self.statistics.counts[node, class_index], self.statistics.weights[node]),
            ],
            banner=(self.class_colors[self.model.decisions[node]], f"#{node} · {self._format_outcome(node)}"),
        )

    def _format_outcome(self, node: int, prefix: str = "predicts ") -> str:
        class_name = self.model.schema.class_names[self.model.decisions[node]]
        if node in self.model.leaf_decisions:
            return f"set by hand to {class_name}"
        return f"{self.leaf_counts[node]:,.0f} leaves hidden" if self.leaf_counts[node] > 1 else prefix + class_name

    def _build_bar_segments(self, class_counts: np.ndarray) -> list[tuple[str, float]]:
        return self.sum_by_color(class_counts / (class_counts.sum() or 1))

    def _select_colors(self, node: int) -> tuple[str, str]:
        """Return the fill color of a terminal node, and the color of the edge into any node."""
        class_index = self.get_displayed_class(node)
        color, rate = self.class_colors[class_index], self.rates[node, class_index]
        fill_opacity = 0.3 * rate
        if self.target_index is not None:
            fill_opacity = MAX_FILL_OPACITY * min(rate / self._max_target_rate, 1)
        edge_color = tint_color(color, 0.4)
        if not self.has_colored_edge(node, class_index) or compute_contrast(edge_color, WHITE) < MIN_EDGE_CONTRAST:
            edge_color = NEUTRAL_EDGE_COLOR
        return tint_color(color, fill_opacity), edge_color
