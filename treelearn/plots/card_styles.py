"""The text and colors of the cards in each style of diagram. `CardBuilder` itself is the analyst style."""

from functools import cached_property

import numpy as np

from treelearn.histogram.information import compute_entropy
from treelearn.model.expected_rates import compute_split_gains
from treelearn.model.formatting import format_count, format_p_value, format_percent, format_row_count
from treelearn.plots.cards import CardBuilder, NodeCard
from treelearn.plots.colors import BLACK, MUTED_COLOR, WHITE, tint_color

MAX_LISTED_CLASSES = 4
MAX_COUNT_LINE_LENGTH = 28  # In characters. A longer list of class counts has one line per class.
RATE_BAR_COLOR, REMAINDER_BAR_COLOR = "#595959", "#D9D9D9"


class TextbookCardBuilder(CardBuilder):
    """Cards with the quantities of a worked example: class counts, entropy and information gain."""

    edge_shape = "line"

    @cached_property
    def _gains(self) -> np.ndarray:
        return compute_split_gains(self.model.tree, self.statistics.counts)

    def format_caption(self, row_description: str) -> str:
        """Return the sentences that explain the cards."""
        return (
            f"Counts are of the {row_description}. Entropy and information gain are in bits, and are computed from "
            "these counts. A leaf shows its predicted class and the model's probability."
        )

    def _describe_split(self, node: int) -> list[str]:
        lines = self._format_counts(node)
        if not np.isnan(gain := self._gains[node]):
            lines.append(f"{self._format_entropy(node)} · gain {gain:.3f}")
        return lines

    def _describe_terminal(self, node: int, card: NodeCard) -> NodeCard:
        class_index = self.model.decisions[node] if self.has_default_target else self.get_displayed_class(node)
        probability = format_percent(self.rates[node, class_index])
        class_name = self.model.schema.class_names[class_index]
        is_class_in_banner = self.has_default_target and self.leaf_counts[node] == 1
        lines = self._format_counts(node)
        if self.statistics.weights[node]:
            lines.append(self._format_entropy(node))
        lines.append(f"probability {probability}" if is_class_in_banner else f"P({class_name}) = {probability}")
        banner = self.class_colors[self.model.decisions[node]], self._format_outcome(node, prefix="")
        return card._replace(detail_lines=lines, banner=banner)

    def _select_colors(self, node: int) -> tuple[str, str]:
        return tint_color(self.class_colors[self.model.decisions[node]], 0.1), MUTED_COLOR

    def _format_entropy(self, node: int) -> str:
        return f"entropy {abs(compute_entropy(self.statistics.counts[node])):.3f}"

    def _format_counts(self, node: int) -> list[str]:
        """Return lines with the row count and each class's count or, of many classes, the largest and the remainder."""
        counts, class_names = self.statistics.counts[node], self.model.schema.class_names
        indices = np.arange(len(counts))
        if len(counts) > MAX_LISTED_CLASSES:
            indices = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MAX_LISTED_CLASSES - 1)]
        entries = [(class_names[index], counts[index]) for index in indices]
        if remainder := np.delete(counts, indices).sum():
            entries.append(("others", remainder))
        lines = [", ".join(f"{name}: {format_count(count)}" for name, count in entries)]
        if len(lines[0]) > MAX_COUNT_LINE_LENGTH or not counts.any():
            lines = [f"{name}: {format_count(count)}" for name, count in entries if count]
        return [f"#{node} · {format_row_count(counts.sum())}", *lines]


class PublicationCardBuilder(CardBuilder):
    """Compact black and gray cards with counts, confidence intervals and p-values."""

    edge_shape = "elbow"
    is_compact = True

    @cached_property
    def _intervals(self) -> np.ndarray:
        return np.stack(self.statistics.compute_intervals(), axis=-1)

    @property
    def footnotes(self) -> list[str]:
        """The order of the class counts that the leaves list. With two classes, their fraction implies both counts."""
        class_names = self.model.schema.class_names
        return (
            [f"Counts in parentheses: {' / '.join(class_names)}."] if 2 < len(class_names) <= MAX_LISTED_CLASSES else []
        )

    def build_legend(self) -> list[tuple[str, str]]:
        """Return (color, label) pairs for the two segments of a leaf's bar."""
        class_names = self.model.schema.class_names
        if self.target_index is None:
            return [(RATE_BAR_COLOR, "predicted class"), (REMAINDER_BAR_COLOR, "other classes")]
        others = class_names[1 - self.target_index] if len(class_names) == 2 else "other classes"
        return [(self._get_bar_color(self.target_index), self.target_label), (REMAINDER_BAR_COLOR, others)]

    def format_caption(self, row_description: str) -> str:
        """Return the sentences that explain the cards."""
        subject = "that class" if self.target_index is None else self.target_label
        caption = (
            f"Counts are of the {row_description}. Each leaf shows its predicted class, the model's probability of "
            f"{subject} (P), and the observed fraction (bar) with its confidence interval (CI, line)."
        )
        if self.has_class_weights:
            caption += " P includes the class weights."
        if self.has_training_counts and not np.allclose(self.statistics.rates, self.statistics.expected_rates):
            caption += " The intervals are widened for the selection of the splits."
        return caption

    def _format_split_tests(self, p_values: bool | None) -> list[str] | None:
        if p_values is None and self.model.evidence is not None:
            return [format_p_value(p_value) for p_value in np.exp(self.model.evidence[:, 2])]
        return super()._format_split_tests(p_values)

    def _describe_split(self, node: int) -> list[str]:
        return [f"#{node} · n = {format_count(self.statistics.weights[node])}"]

    def _describe_terminal(self, node: int, card: NodeCard) -> NodeCard:
        class_index = self.get_displayed_class(node)
        count, weight = self.statistics.counts[node, class_index], self.statistics.weights[node]
        # Without a target class, the heading already names the predicted class.
        has_outcome = self.target_index is not None or self.leaf_counts[node] > 1 or node in self.model.leaf_decisions
        probability = format_percent(self.rates[node, class_index])
        card = card._replace(
            heading=f"P({self.model.schema.class_names[class_index]}) = {probability}",
            banner=(WHITE, f"#{node} · {self._format_outcome(node)}" if has_outcome else f"#{node}"),
        )
        if not weight:
            return card._replace(detail_lines=["no rows"])
        class_counts = " / ".join(map(format_count, self.statistics.counts[node]))
        low, high = self._intervals[node, class_index].tolist()
        return card._replace(
            detail_lines=[
                f"{format_count(count)}/{format_count(weight)} ({format_percent(count / weight)})",
                f"95% CI {format_percent(low).removesuffix('%')}–{format_percent(high)}",
                *([f"({class_counts})"] if self.footnotes else []),
            ],
            bar_segments=[
                (self._get_bar_color(class_index), count / weight),
                (REMAINDER_BAR_COLOR, 1 - count / weight),
            ],
            interval=(low, high),
        )

    def _get_bar_color(self, class_index: int) -> str:
        return self._user_colors.get(class_index, RATE_BAR_COLOR)

    def _build_bar_segments(self, class_counts: np.ndarray) -> list[tuple[str, float]]:
        return []

    def _select_colors(self, node: int) -> tuple[str, str]:
        return WHITE, BLACK


CARD_BUILDERS = {"analyst": CardBuilder, "publication": PublicationCardBuilder, "textbook": TextbookCardBuilder}


def get_default_style(estimator_name: str) -> str:
    """Return the style of a diagram for which the user selected none."""
    return "textbook" if estimator_name in ("ID3Classifier", "C45Classifier") else "analyst"
