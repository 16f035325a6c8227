"""Tables and parsers for the diagram and chart tests."""

import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pygraphviz


def get_svg_texts(graph):
    return [element.text for element in ET.fromstring(graph.pipe("svg")).iter("{http://www.w3.org/2000/svg}text")]


def get_label_text(label):
    """Return the text of an HTML-like label, with a space between its lines."""
    return " ".join(" ".join(ET.fromstring(label).itertext()).split())


def get_card_texts(source):
    graph = pygraphviz.AGraph(string=source)  # A node is valid only while its graph is referenced.
    return {int(node): get_label_text(node.attr["label"]) for node in graph}


def create_long_name_table():
    """Return X and y whose long column names and class labels differ only in their suffix."""
    names = [f"{'average monthly spend ' * 8}in {year}" for year in (2025, 2026)]
    X = pd.DataFrame(np.indices((2, 2)).reshape(2, -1).T.repeat(9, axis=0), columns=names)
    labels = np.array(["diaporthe-stem-canker", *(f"{name}!" for name in names)])
    return X, labels[X.sum(axis=1)]
