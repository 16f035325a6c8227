"""The data of the interactive diagram: node statistics, formatted for display. It contains only aggregates of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import msgspec
import numpy as np

from treelearn.data.input_types import ClassLabel, ColumnLike, Record, TableLike
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.validation import check_choice, check_integer
from treelearn.evaluation.metrics import format_row_total
from treelearn.histogram.information import compute_entropy
from treelearn.model.conditions import NodeVisit, traverse_tree
from treelearn.model.expected_rates import compute_split_gains
from treelearn.model.formatting import (
    format_class_count,
    format_condition,
    format_count,
    format_p_value,
    format_percent,
    format_row_count,
)
from treelearn.model.predictor import TreeModel
from treelearn.plots.card_styles import get_default_style
from treelearn.plots.cards import CardBuilder, format_branch_footnotes
from treelearn.plots.colors import OTHER_CLASS_COLOR
from treelearn.plots.diagram_rows import DiagramRows, aggregate_rows, format_aggregate
from treelearn.plots.display import DisplayOptions
from treelearn.plots.distributions import NodeDistribution, compute_node_distributions
from treelearn.training.metadata import TrainingMetadata

MAX_HISTOGRAMS = 256  # Only the largest splits have one, which limits the file's size.
MIN_HISTOGRAM_ROWS = 20  # A histogram of fewer rows would show their individual values.
MAX_LISTED_CLASSES = 8
MAX_BRANCH_LENGTH = 42  # The characters that fit in the two lines of a branch label.
MAX_RULE_CATEGORIES = 200

type Segments = list[tuple[str, float]]  # The (color, size) pairs of a stacked bar.


@dataclass(frozen=True, kw_only=True)
class ExplorerOptions:
    """The content of an interactive diagram. `TreeClassifier.draw` and `to_graphviz` document the fields."""

    target_class: ClassLabel | None = None
    highlight: Record | ColumnLike | None = None
    direction: str = "down"
    max_depth: int | None = None
    title: str | None = None
    values: str | Sequence[str] | None = None
    style: str = "analyst"
    caption: bool | str = True
    display: DisplayOptions = field(default_factory=DisplayOptions)

    def __post_init__(self) -> None:
        check_choice("direction", self.direction, ("down", "right"))
        check_choice("The style of an HTML diagram", self.style, ("analyst", "textbook"))
        check_integer("max_depth", self.max_depth, 0, allow_none=True)

    @classmethod
    def from_keywords(cls, estimator_name: str, keywords: Mapping[str, Any]) -> Self:
        """Convert the keyword arguments of `TreeClassifier.draw`. A value of None selects the default."""
        arguments = {name: value for name, value in keywords.items() if value is not None}
        if image_options := arguments.keys() & {"size", "dpi"}:
            raise ValueError(f"An HTML diagram has no {min(image_options)}. Omit it, or write a .png or .pdf file.")
        arguments.setdefault("style", get_default_style(estimator_name))
        display = {
            option.name: arguments.pop(option.name) for option in fields(DisplayOptions) if option.name in arguments
        }
        return cls(display=DisplayOptions(**display), **arguments)


class HistogramData(msgspec.Struct, rename="camel"):
    """A `NodeDistribution` whose bars are segments, with sizes in percent of the tallest bar."""

    branches: list[list[Segments]]
    missing: Segments
    range_labels: tuple[str, str] | None
    threshold_labels: list[str]
    category_labels: list[str]


class NodeData(msgspec.Struct, rename="camel", omit_defaults=True):
    """One node's card, incoming branch and details."""

    parent: int
    weight: float
    rate: float  # The percentage on the card: the probability of a leaf, or the observed rate at a split.
    color: str  # Of the class to which `rate` refers.
    heading: str
    lines: list[str]
    segments: Segments
    classes: list[tuple[str, str, str, str]]  # Color, name, count and percentage.
    facts: list[tuple[str, str]]
    has_colored_edge: bool = False
    outcome: tuple[str, str] | None = None  # A leaf's predicted class: color and text.
    branch: str | None = None
    feature: int | None = None  # Of the parent's split.
    condition: str | None = None  # All conditions of the path on `feature`, merged.
    histogram: HistogramData | None = None


def build_explorer_data(
    model: TreeModel,
    metadata: TrainingMetadata,
    X: TableLike | None,
    y: ColumnLike | None,
    sample_weight: ColumnLike | None,
    options: ExplorerOptions,
) -> dict[str, object]:
    """Return the JSON-serializable argument of the script's `mountExplorer`."""
    tree = model.tree
    rows = aggregate_rows(model, metadata, X, y, sample_weight, options.values, options.display)
    distributions = {}
    if rows.dataset is not None:
        splits = np.flatnonzero(~tree.is_leaf)
        largest_splits = splits[np.argsort(-rows.statistics.weights[splits], kind="stable")[:MAX_HISTOGRAMS]]
        distributions = compute_node_distributions(model, rows.dataset, largest_splits, MIN_HISTOGRAM_ROWS)
    cards = CardBuilder(model, options.target_class, statistics=rows.statistics, display=options.display)
    schema = cards.model.schema
    target_index = None if options.style == "textbook" and cards.has_default_target else cards.target_index
    formatter = _NodeFormatter(cards, target_index, rows, distributions, options)
    visits = sorted(traverse_tree(tree, schema.features), key=lambda visit: visit.node)
    nodes = [formatter.format_node(visit) for visit in visits]
    notes = [options.caption] if isinstance(options.caption, str) else []
    notes += [*rows.footnotes, *format_branch_footnotes(node.branch or "" for node in nodes)]
    if cards.has_class_weights:
        notes.append("A leaf's probability includes the class weights, so it differs from the observed rate.")
    if tree.uses_fractional_instances and any(schema.features[j].has_missing_values for j in model.used_features):
        notes.append("A row whose value is missing at a split is divided among its branches.")
    highlighted_nodes = []
    if options.highlight is not None:
        highlighted_nodes = model.route_table(TableAdapter.from_row(options.highlight)).terminal_nodes.tolist()
    row_noun = "training rows" if cards.has_training_counts else "given rows"
    target_name = "the predicted class" if target_index is None else schema.class_names[target_index]
    return {
        "title": (schema.target or "") if options.title is None else options.title,
        "summary": format_row_total(rows.statistics.weights[0], rows.unweighted_row_count, row_noun),
        "legend": cards.build_legend(),
        "targetName": target_name,
        "hasTarget": target_index is not None,
        "caption": "\n".join(notes),
        "font": options.display.font,
        "direction": options.direction,
        "maxDepth": None if options.max_depth is None else int(options.max_depth),
        "highlightedNodes": highlighted_nodes,
        "nodes": msgspec.to_builtins(nodes),
    }


class _NodeFormatter:
    """Formats the nodes with the names and colors of `cards`."""

    def __init__(
        self,
        cards: CardBuilder,
        target_index: int | None,
        rows: DiagramRows,
        distributions: Mapping[int, NodeDistribution],
        options: ExplorerOptions,
    ) -> None:
        self._cards = cards
        self._target_index = target_index
        self._distributions = distributions
        self._rows = rows
        self._options = options
        self._is_leaf = cards.model.tree.is_leaf.tolist()
        self._gains = compute_split_gains(cards.model.tree, cards.statistics.counts)
        self._parents = cards.model.tree.parents.tolist()
        self._intervals = cards.statistics.compute_intervals()

    def format_node(self, visit: NodeVisit) -> NodeData:
        cards, node = self._cards, visit.node
        model, statistics, is_leaf = cards.model, cards.statistics, self._is_leaf[node]
        class_names, features = model.schema.class_names, model.schema.features
        counts, weight = statistics.counts[node], statistics.weights[node]
        predicted_index = model.decisions[node]
        class_index = self._target_index
        if class_index is None:
            class_index = predicted_index if is_leaf else cards.rates[node].argmax()
        rate = cards.rates[node, class_index]
        rate_text = f"{format_percent(rate)} {class_names[class_index]}"
        data = NodeData(
            parent=self._parents[node],
            weight=float(weight),
            rate=float(rate),
            color=cards.class_colors[class_index],
            heading=rate_text,
            lines=[format_class_count(counts[class_index], weight)],
            has_colored_edge=cards.has_colored_edge(node, class_index),
            segments=self._scale_segments(counts, weight),
            classes=self._list_classes(counts),
            facts=self._list_rate_facts(node, class_index) + self._list_split_facts(node),
        )
        if is_leaf:
            verb = "set by hand to" if node in model.leaf_decisions else "predicts"
            data.outcome = cards.class_colors[predicted_index], f"{verb} {class_names[predicted_index]}"
        else:
            data.heading = features[model.tree.nodes["column"][node]].name
            data.lines = [f"{format_row_count(weight)} · {rate_text}" if weight else "no rows"]
            if node in self._distributions:
                data.histogram = self._format_histogram(self._distributions[node])
        if self._options.style == "textbook" and weight:
            gain_text = "" if np.isnan(gain := self._gains[node]) else f" · gain {gain:.3f}"
            data.lines = [
                ", ".join(f"{name}: {count}" for _, name, count, _ in data.classes),
                f"entropy {abs(compute_entropy(counts)):.3f}{gain_text}",
            ]
        if self._options.display.p_values and not is_leaf:
            data.lines.append(self._format_p_value(node))
        if node in model.leaf_names:
            data.lines.insert(0, model.leaf_names[node])
        for label, table in self._rows.node_values.items():
            total, mean = map(format_aggregate, table[node])
            data.lines.append(f"mean {mean} {label}")
            data.facts += [(f"Mean of {label}", mean), (f"Sum of {label}", total)]
        if condition := visit.branch_condition:
            data.feature = condition.column
            data.branch = cards.format_branch(data.parent, condition, lambda label: len(label) <= MAX_BRANCH_LENGTH)
            merged = visit.path[condition.column]
            text = format_condition(merged, features[condition.column], max_categories=MAX_RULE_CATEGORIES)
            data.condition = cards.mark_missing_branch(data.parent, merged, text)
        return data

    def _list_rate_facts(self, node: int, class_index: int) -> list[tuple[str, str]]:
        model, statistics = self._cards.model, self._cards.statistics
        weight, name = statistics.weights[node], model.schema.class_names[class_index]
        label = "Rows" if self._rows.unweighted_row_count is None else "Sum of weights"
        facts = [(label, f"{format_count(weight)} ({format_percent(weight / statistics.weights[0])} of all)")]
        if self._is_leaf[node]:
            facts.append((f"Probability of {name}", format_percent(model.probabilities[node, class_index])))
        if weight:
            low, high = (format_percent(bounds[node, class_index]) for bounds in self._intervals)
            facts += [
                (f"Observed rate of {name}", format_percent(statistics.rates[node, class_index])),
                ("Expected on new rows", format_percent(statistics.expected_rates[node, class_index])),
                ("95% interval", f"{low} to {high}"),
            ]
        return facts

    def _list_split_facts(self, node: int) -> list[tuple[str, str]]:
        """Describe the node's split or, for a leaf, the split that created it."""
        is_leaf = self._is_leaf[node]
        split, subject = (max(self._parents[node], 0), "parent split") if is_leaf else (node, "split")
        facts = [(f"Gain of {subject}", f"{gain:.3g} bits")] if np.isfinite(gain := self._gains[split]) else []
        if p_value := self._format_p_value(split):
            facts.append((f"Test of {subject}, on training rows", p_value))
        return facts

    def _format_p_value(self, node: int) -> str:
        evidence = self._cards.model.evidence
        return "" if evidence is None or self._is_leaf[node] else format_p_value(np.exp(evidence[node, 2]))

    def _list_classes(self, counts: np.ndarray) -> list[tuple[str, str, str, str]]:
        """List the most frequent classes in class order, and combine the others."""
        names, colors = self._cards.model.schema.class_names, self._cards.class_colors
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        listed_count = len(order) if len(order) <= MAX_LISTED_CLASSES else MAX_LISTED_CLASSES - 1
        entries = [(colors[index], names[index], counts[index]) for index in np.sort(order[:listed_count])]
        if len(others := order[listed_count:]):
            entries.append((OTHER_CLASS_COLOR, f"{len(others):,} other classes", counts[others].sum()))
        total = counts.sum()
        return [(color, name, format_count(count), format_percent(count / total)) for color, name, count in entries]

    def _format_histogram(self, distribution: NodeDistribution) -> HistogramData:
        missing_counts = np.zeros(1) if distribution.missing_counts is None else distribution.missing_counts
        max_count = max([missing_counts.sum(), *(bars.sum(axis=1).max() for bars in distribution.branch_counts)])
        return HistogramData(
            branches=[[self._scale_segments(bar, max_count) for bar in bars] for bars in distribution.branch_counts],
            missing=self._scale_segments(missing_counts, max_count),
            range_labels=distribution.range_labels,
            threshold_labels=distribution.threshold_labels,
            category_labels=distribution.category_labels,
        )

    def _scale_segments(self, class_counts: np.ndarray, total: float) -> Segments:
        return [(color, round(float(100 * size / total), 1)) for color, size in self._cards.sum_by_color(class_counts)]
