"""The classifiers' diagrams. Each method imports its dependencies when it is called."""

from __future__ import annotations  # inspect.signature would evaluate the names imported only for type checking.

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from treelearn.data.input_types import (
    ClassLabel,
    ColumnLike,
    DisplayNames,
    Record,
    TableLike,
)
from treelearn.estimators.classifier_state import ClassifierState
from treelearn.estimators.pickling import get_public_class
from treelearn.estimators.sklearn_compat import should_display_fitted_state
from treelearn.runtime.files import FilePath

if TYPE_CHECKING:
    import graphviz

    from treelearn.plots.explorer.notebook import InteractiveDiagram


class DiagramMixin(ClassifierState):
    """The diagram of a fitted classifier: as a graph, in a file and in a notebook."""

    def to_graphviz(
        self,
        X: TableLike | None = None,
        y: ColumnLike | None = None,
        *,
        sample_weight: ColumnLike | None = None,
        target_class: ClassLabel | None = None,
        highlight: Record | ColumnLike | None = None,
        direction: Literal["down", "right"] = "down",
        max_depth: int | None = None,
        title: str | None = None,
        column_names: DisplayNames | None = None,
        class_names: DisplayNames | None = None,
        colours: Mapping[Any, str] | None = None,
        font: str | None = None,
        p_values: bool | None = None,
        style: Literal["analyst", "publication", "textbook"] | None = None,
        caption: bool | str = True,
        size: float | tuple[float, float] | None = None,
        dpi: int | None = None,
        values: str | Sequence[str] | None = None,
    ) -> graphviz.Digraph:
        """Return the tree's diagram. It displays inline in Jupyter, and renders without a ``dot`` executable.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns), default=None
            Rows from which all counts and rates are computed. Except in the publication style, each split then also
            shows its feature's distribution. If None, the training counts are shown.
        y : array-like of shape (n_rows,), default=None
            The labels of ``X``; required with it, unless ``X`` only supplies ``values``.
        sample_weight : array-like of shape (n_rows,), default=None
            The weights of the rows of ``X``. If None, every row has weight 1.
        target_class : class label, default=None
            The class whose probability and lift every leaf shows, and by whose probability it is shaded. If None,
            each leaf shows its predicted class.
        highlight : Series, dict or sequence, default=None
            A row whose decision path is highlighted.
        direction : {"down", "right"}, default="down"
            The direction from the root to the leaves.
        max_depth : int, default=None
            The maximum depth to draw; deeper subtrees are collapsed. If None, a tree of more than 64 leaves is
            collapsed to about 20.
        title : str, default=None
            A title to show above the legend. If None, the target's name; the publication style then has no title.
        column_names : dict or list of str, default=None
            Display names: a dict by column, including the target, or a list in the order of the training columns.
            Columns that a dict omits keep their names.
        class_names : dict or list of str, default=None
            Display names: a dict by class label, or a list in the order of ``classes_``. Classes that a dict omits
            show their labels.
        colours : dict, default=None
            matplotlib colors by class label. Unlisted classes get default colors.
        font : str, default=None
            The name of an installed font. If None, Helvetica, with Arial and sans-serif as fallbacks.
        p_values : bool, default=None
            If True, each split shows its statistic and p-value on the training rows, and the caption states what they
            are adjusted for. If None, only the publication style shows p-values, without the statistic.
        style : {"analyst", "publication", "textbook"}, default=None
            ``"analyst"`` shows probabilities and lift, with edges as wide as their fraction of the rows.
            ``"publication"`` is compact, black and gray, with counts, confidence intervals and p-values.
            ``"textbook"`` shows class counts, entropy and information gain. If None, ``"textbook"`` for
            `ID3Classifier` and `C45Classifier`, and otherwise ``"analyst"``.
        caption : bool or str, default=True
            Whether to add the sentences that explain the diagram. A string replaces them.
        size : float or (float, float), default=None
            The width in inches, or a (width, height) to fit within. The diagram is scaled with its text, and keeps its
            aspect ratio. If None, it is not scaled.
        dpi : int, default=None
            The resolution of a PNG file, in pixels per inch. If None, 144.
        values : str or list of str, default=None
            Numeric columns of ``X``, such as revenue, whose sum and mean each node shows, as in `get_node_table`.
        """
        from treelearn.plots.diagram import build_tree_diagram
        from treelearn.plots.display import DisplayOptions
        from treelearn.serialization.load import SavedModel

        display = DisplayOptions(
            column_names=column_names, class_names=class_names, colours=colours, font=font, p_values=p_values
        )
        fitted = SavedModel(
            model=self._model,
            metadata=self._metadata,
            estimator_name=get_public_class(type(self)).__name__,
            parameters=self._fitted_with,
        )
        return build_tree_diagram(
            fitted,
            X,
            y,
            display,
            sample_weight=sample_weight,
            target_class=target_class,
            highlight=highlight,
            direction=direction,
            max_depth=max_depth,
            title=title,
            style=style,
            caption=caption,
            size=size,
            dpi=dpi,
            values=values,
        )

    def to_dot(self, X: TableLike | None = None, y: ColumnLike | None = None, **options: Any) -> str:
        """Return the DOT source of the tree's diagram.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns), default=None
            Rows from which counts, rates and distributions are computed. If None, the training counts are shown.
        y : array-like of shape (n_rows,), default=None
            The labels of ``X``; required with it, unless ``X`` only supplies ``values``.
        **options : dict
            Keyword arguments passed to `to_graphviz`.
        """
        return self.to_graphviz(X, y, **options).source

    def draw(
        self, path: FilePath | None = None, X: TableLike | None = None, y: ColumnLike | None = None, **options: Any
    ) -> graphviz.Digraph | InteractiveDiagram:
        """Write the tree's diagram to a file, and return it for display in a notebook.

        Parameters
        ----------
        path : str or Path, default=None
            The output file, whose extension selects the format: .svg, .png, .pdf or .dot, or .html for the interactive
            diagram, which pans, zooms and folds. If None, no file is written.
        X : DataFrame or array of shape (n_rows, n_columns), default=None
            Rows from which counts, rates and distributions are computed. If None, the training counts are shown.
        y : array-like of shape (n_rows,), default=None
            The labels of ``X``; required with it, unless ``X`` only supplies ``values``.
        **options : dict
            The keyword arguments of `to_graphviz`. An HTML file has no ``size``, ``dpi`` or publication style, and its
            ``max_depth`` is the depth to which it is unfolded on opening.

        Returns
        -------
        graphviz.Digraph
            For an HTML file, instead an object that a notebook displays as the interactive diagram.
        """
        from treelearn.plots.explorer.notebook import InteractiveDiagram
        from treelearn.plots.explorer.page import is_html_path, write_explorer_page
        from treelearn.plots.graph import write_graph

        if path is not None and is_html_path(path):
            data = self._build_explorer_data(X, y, **options)
            write_explorer_page(data, path)
            return InteractiveDiagram(path, partial(self._render_diagram_html, X, y, data, **options))
        graph = self.to_graphviz(X, y, **options)
        if path is not None:
            write_graph(graph, path)
        return graph

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """In a notebook, a fitted classifier is displayed as its interactive diagram."""
        if should_display_fitted_state(self, "model_"):
            return self._render_diagram_html
        return super()._repr_html_  # type: ignore[misc]

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        if not should_display_fitted_state(self, "model_"):
            return super()._repr_mimebundle_(**options)  # type: ignore[misc]
        return {"text/plain": repr(self), "text/html": self._render_diagram_html()}

    def _build_explorer_data(
        self, X: TableLike | None, y: ColumnLike | None, sample_weight: ColumnLike | None = None, **keywords: Any
    ) -> dict[str, object]:
        from treelearn.plots.explorer.diagram_data import ExplorerOptions, build_explorer_data

        options = ExplorerOptions.from_keywords(get_public_class(type(self)).__name__, keywords)
        return build_explorer_data(self._model, self._metadata, X, y, sample_weight, options)

    def _render_diagram_html(
        self,
        X: TableLike | None = None,
        y: ColumnLike | None = None,
        data: dict[str, object] | None = None,
        **options: Any,
    ) -> str:
        from treelearn.plots.explorer.notebook import format_selection_code, render_notebook_output

        return render_notebook_output(
            self._model,
            build_data=lambda: data or self._build_explorer_data(X, y, **options),
            build_graph=partial(self.to_graphviz, X, y, **options),
            selection_code=format_selection_code(self, self._model.schema, X),
        )
