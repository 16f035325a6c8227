"""Graphs that render with the Graphviz library bundled in PyGraphviz, so that no ``dot`` executable is needed."""

import ctypes
import functools
import os
import struct
import warnings
import zlib
from collections.abc import Iterable
from pathlib import Path

import graphviz
import numpy as np

from treelearn.data.validation import check_choice
from treelearn.model.unseen import PACKAGE_PREFIX
from treelearn.plots.colors import BORDER_COLOR, MUTED_COLOR
from treelearn.plots.display import DEFAULT_FONT_FAMILY
from treelearn.plots.layout import POINTS_PER_INCH, apply_tree_layout
from treelearn.plots.markup import COMPACT_FONT_SIZE, render_text, wrap_text
from treelearn.runtime.files import FilePath, write_atomically

PNG_DPI = 144
MIN_FONT_SIZE = 5  # In points.
PNG_HEADER_LENGTH = 33  # In bytes: the signature and the IHDR chunk.
FILE_EXTENSIONS = (".svg", ".png", ".pdf", ".dot", ".gv")


class InProcessDigraph(graphviz.Digraph):
    """A `graphviz.Digraph` whose `pipe`, `render` and notebook display start no subprocess."""

    def pipe(
        self, format: str | None = None, *args: object, encoding: str | None = None, **kwargs: object
    ) -> bytes | str:
        """Return the rendered image as bytes, or as a string if `encoding` is given."""
        import pygraphviz

        _configure_fontconfig(Path(pygraphviz.__file__).parents[1] / "pygraphviz.libs")
        graph = pygraphviz.AGraph(string=self.source)
        format = format or self.format
        dpi = graph.graph_attr.get("dpi") or PNG_DPI
        graph.graph_attr["dpi"] = dpi if format == "png" else ""  # It would rescale a vector image.
        tree_size = apply_tree_layout(graph) if self.engine == "dot" else None
        if tree_size and (size := graph.graph_attr.get("size")):
            _warn_of_small_text(tree_size, size)
        graph.has_layout = bool(tree_size)
        image = graph.draw(format=format, prog=None if tree_size else self.engine)
        if format == "png":
            image = _add_png_resolution(image, float(dpi))
        return image.decode(encoding) if encoding else image

    def render(
        self,
        filename: FilePath | None = None,
        directory: FilePath | None = None,
        *,
        format: str | None = None,
        outfile: FilePath | None = None,
        **kwargs: object,
    ) -> str:
        """Write the rendered image to a file, and return its path."""
        path = Path(outfile or Path(directory or "", f"{filename or self.filename}.{format or self.format}"))
        write_graph(self, path)
        if kwargs.get("view"):
            graphviz.view(path)
        return os.fspath(path)


def _warn_of_small_text(tree_size: tuple[float, float], size: str) -> None:
    """Warn if scaling a tree of `tree_size` points to Graphviz's attribute `size` makes its text illegible."""
    scale = (POINTS_PER_INCH * np.array(size.rstrip("!").split(","), float) / tree_size).min()
    if (font_size := COMPACT_FONT_SIZE * scale) < MIN_FONT_SIZE:
        warnings.warn(
            f"At this size, the diagram's text is about {font_size:.1f} points. "
            "Increase size, set max_depth, or change direction.",
            skip_file_prefixes=(PACKAGE_PREFIX,),
        )


def _add_png_resolution(image: bytes, dpi: float) -> bytes:
    """Insert a pHYs chunk, from which a word processor or LaTeX computes the printed size. Graphviz writes none."""
    pixels_per_meter = round(dpi / 0.0254)
    chunk = b"pHYs" + struct.pack(">IIB", pixels_per_meter, pixels_per_meter, 1)
    framed_chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return image[:PNG_HEADER_LENGTH] + framed_chunk + image[PNG_HEADER_LENGTH:]


@functools.cache
def _configure_fontconfig(library_directory: Path) -> None:
    """Load the system's configuration into the Fontconfig library of PyGraphviz's Linux wheel.

    By default that library also parses the system's unused templates, and warns about those from a newer version.
    """
    for path in library_directory.glob("libfontconfig*"):
        fontconfig = ctypes.CDLL(os.fspath(path))
        fontconfig.FcConfigCreate.restype = ctypes.c_void_p
        config = ctypes.c_void_p(fontconfig.FcConfigCreate())
        if fontconfig.FcConfigParseAndLoad(config, None, 0):
            fontconfig.FcConfigSetCurrent(config)


def write_graph(graph: graphviz.Digraph, path: FilePath) -> None:
    """Write an image or the DOT source, depending on the file extension of `path`."""
    extension = Path(path).suffix.lower()
    check_choice("The diagram's file extension", extension, FILE_EXTENSIONS)
    content = graph.source.encode() if extension in (".dot", ".gv") else graph.pipe(extension[1:])
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def build_hierarchy_graph(outline: Iterable[tuple[int, str, str]]) -> InProcessDigraph:
    """Build the graph of a concept hierarchy from (depth, label, formatted row count) tuples in pre-order."""
    graph = InProcessDigraph("hierarchy", graph_attr={"rankdir": "LR", "nodesep": "0.1", "pad": "0.2"})
    graph.attr("node", shape="box", style="rounded", color=BORDER_COLOR, fontname=DEFAULT_FONT_FAMILY, height="0.3")
    graph.attr("edge", color=MUTED_COLOR, arrowhead="none", tailport="e", headport="w")
    path: list[str] = []
    for index, (depth, label, size_text) in enumerate(outline):
        heading = render_text(wrap_text(label, 40), 12)
        graph.node(str(index), f"<{heading}<BR/>{render_text([size_text], 9, MUTED_COLOR)}>")
        path[depth:] = [str(index)]
        if depth:
            graph.edge(*path[-2:])
    return graph
