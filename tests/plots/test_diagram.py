"""Tree diagrams."""

import re
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pygraphviz
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

import treelearn as tl
from tests.plots.explorer.helpers import read_page_data
from tests.plots.helpers import create_long_name_table, get_card_texts, get_label_text, get_svg_texts
from tests.tables import MARKUP, create_markup_table, generate_mixed_table, ignore_unseen, parametrize_estimators
from treelearn.data.dataset import encode_labeled_dataset
from treelearn.model.formatting import format_single_line
from treelearn.plots.distributions import compute_node_distributions


@pytest.mark.parametrize(
    ("extension", "signature"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")]
)
def test_formats_render_without_dot_executable(extension, signature, churn_tree, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    path = tmp_path / f"tree.{extension}"
    graph = churn_tree.draw(path)
    assert path.read_bytes().startswith(signature)
    assert "<svg" in graph._repr_mimebundle_()["image/svg+xml"]


def test_leaf_labels_and_edge_widths_match_counts(churn, churn_tree):
    X, y = churn
    X, y = X[:4000], y[:4000]  # Not the training table, so its own counts are displayed.
    graph = pygraphviz.AGraph(string=churn_tree.to_dot(X, y))
    is_positive = y == "yes"
    for leaf, leaf_targets in is_positive.groupby(churn_tree.apply(X)):
        label = graph.get_node(leaf).attr["label"]
        (edge,) = graph.in_edges(leaf)
        rate = churn_tree.predict_proba(X.loc[leaf_targets.index[:1]])[0, 1]
        assert f"observed {leaf_targets.sum():,} of {len(leaf_targets):,} rows" in label
        assert float(re.search(r"([\d.]+)% yes", label)[1]) == pytest.approx(100 * rate, abs=0.5)
        assert float(re.search(r"lift ([\d.]+)", label)[1]) == pytest.approx(rate / is_positive.mean(), abs=0.05)
        assert float(edge.attr["penwidth"]) == pytest.approx(max(46 * len(leaf_targets) / len(y), 1.2), abs=0.05)
    assert all(re.search("≤|&gt;|yes|no", edge.attr["headlabel"]) for edge in graph.edges())


def test_highlight_marks_decision_path(churn, churn_tree):
    X, _ = churn
    graph = pygraphviz.AGraph(string=churn_tree.to_dot(highlight=X.iloc[10]))
    highlighted_nodes = {int(node) for node in graph if 'BORDER="2"' in node.attr["label"]}
    assert highlighted_nodes == set(churn_tree.decision_path(X.iloc[[10]]).indices)


@pytest.mark.parametrize(("style", "direction"), [("analyst", "down"), ("textbook", "right"), ("publication", "down")])
def test_markup_is_escaped(style, direction):
    X, y = create_markup_table()
    graph = tl.ID3Classifier().fit(X, y).to_graphviz(X, y, style=style, direction=direction, title=y.name)
    texts = get_svg_texts(graph)
    assert all(any(name in text for text in texts) for name in [*map(format_single_line, MARKUP), y.name])
    elements = ET.fromstring(graph.pipe("svg")).iter()
    tooltips = " ".join(element.get("{http://www.w3.org/1999/xlink}title", "") for element in elements)
    assert all(format_single_line(name) in tooltips for name in MARKUP)


@ignore_unseen
@parametrize_estimators
def test_every_estimator_renders_without_graphviz_warnings(create_estimator, capfd):
    X, y = generate_mixed_table(6)
    graph = create_estimator().fit(X, y).to_graphviz(X, y, highlight=X.iloc[0])
    assert "target" in get_svg_texts(graph)
    assert not capfd.readouterr().err


def test_large_tree_is_collapsed_and_reports_hidden_leaves():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=15_000), "group": rng.integers(40, size=15_000).astype(str)}, dtype=object)
    multiway = {"categorical_split": "multiway", "categorical_features": ["group"], "first_split": "group"}
    for parameters in ({}, multiway):
        model = tl.TreeClassifier(pruning=None, **parameters).fit(X, rng.integers(26, size=len(X)))
        texts = get_svg_texts(model.to_graphviz())
        hidden_count = sum(int(text.split()[-3].replace(",", "")) for text in texts if text.endswith("leaves hidden"))
        assert any(f"{hidden_count:,} of {model.get_n_leaves():,} leaves" in text for text in texts)
        assert len(texts) < 250
        assert hidden_count > 5000


def test_branch_with_200_long_categories_renders():
    X = pd.DataFrame({"x": [f"{code} {'a long name ' * 12}" for code in range(400)] * 12})
    assert b"<svg" in tl.TreeClassifier().fit(X, X.index % 2).draw().pipe("svg")


def test_histogram_has_missing_value_bar_and_rare_class_strip():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.where(rng.random(20_000) < 0.5, np.nan, rng.random(20_000))})
    y = pd.Series(rng.random(20_000) < np.where(X["x"] > 0.8, 0.012, 0.001), name="BAD").astype(int)
    graph = tl.TreeClassifier(max_depth=1, pruning=None).fit(X, y).to_graphviz(X, y)
    root_source = next(line for line in graph.source.splitlines() if line.startswith("\t0 ["))
    texts = get_svg_texts(graph)
    assert 'WIDTH="10" HEIGHT="44"' in root_source  # The missing-value bar is the tallest.
    assert "?" in texts
    assert len(set(re.findall(r'HEIGHT="4" FIXEDSIZE="TRUE" BGCOLOR="(#\w+)"', root_source))) > 4
    assert any(text.endswith("% BAD = 1") for text in texts)


def test_histogram_labels_threshold_tallest_bar_and_limits():
    name = "number_customer_service_calls"
    X = pd.DataFrame({name: np.repeat(np.arange(10, 20), [31, 32, 33, 77, 35, 36, 37, 38, 39, 40])})
    y = np.where(X[name] > 14, "yes", "no")
    graph = tl.TreeClassifier().fit(X, y).to_graphviz(X, y)
    texts = get_svg_texts(graph)
    assert {name, "77", "0", "#1 · predicts no", "#2 · predicts yes"} <= set(texts)
    assert [text for text in texts if text in ("10", "14", "19")] == ["10", "14", "19"]
    assert not any("strip" in text for text in texts)  # Neither class is rare.
    banners = re.findall(r'<TD BGCOLOR="(#\w+)"[^/]*predicts (\w+)', graph.source)
    assert banners == [("#0072B2", "no"), ("#D55E00", "yes")]


def test_axis_limit_that_overlaps_threshold_is_omitted():
    X = pd.DataFrame({"x": np.arange(100_000, 101_000)})
    y = X["x"] > 100_030
    texts = get_svg_texts(tl.TreeClassifier().fit(X, y).to_graphviz(X, y))
    # The upper limit is 100994, the value of one row, rounded to the bars' resolution.
    assert [text for text in texts if re.fullmatch(r"(≥ )?10\d{4}", text)] == ["100030", "≥ 100990"]


def test_threshold_label_of_a_binary_column_is_a_number():
    X = pd.DataFrame({"flag": [0, 1] * 20})
    graph = pygraphviz.AGraph(string=tl.TreeClassifier().fit(X, X["flag"] > 0).to_dot(X, X["flag"] > 0))
    assert "<B>0</B>" in graph.get_node(0).attr["label"]


def test_histograms_count_the_rows_of_their_nodes(churn, churn_tree):
    X, y = churn
    model = churn_tree.model_
    dataset = encode_labeled_dataset(X, y, None, model.schema, model.used_features)
    distributions = compute_node_distributions(model, dataset, np.flatnonzero(~model.tree.is_leaf))
    expected = churn_tree.decision_path(X).T @ pd.get_dummies(y).to_numpy(int)
    assert len(distributions) == 9
    for node, distribution in distributions.items():
        assert np.vstack(distribution.branch_counts).sum(axis=0).tolist() == expected[node].tolist()


def test_long_names_keep_suffix_and_wrap_at_word_boundaries():
    text = " ".join(get_svg_texts(tl.ID3Classifier().fit(*create_long_name_table()).to_graphviz()))
    assert text.count("2025") >= 3
    assert text.count("2026") >= 3
    assert "canke r" not in text


def test_display_names_colors_and_font_are_applied(churn_tree):
    source = churn_tree.to_dot(
        class_names={"yes": "leaves"},
        column_names={"international_plan": "Abroad"},
        colours={"yes": "purple"},
        font="Georgia",
    )
    assert all(text in source for text in ("% leaves", "Abroad", "#800080", "Georgia"))
    assert "international_plan" not in source
    assert "#D55E00" not in source


def test_empty_leaf_is_drawn_and_custom_color_stays_distinct():
    X = pd.DataFrame({"a": np.arange(100.0)})
    y = np.where(X["a"] > 69, "yes", "no")
    model = tl.TreeClassifier().fit(X, y)
    assert "no rows" in model.to_graphviz(X[:50], y[:50]).pipe("svg").decode()
    assert len(set(re.findall(r'COLOR="(#\w+)">■', model.to_dot(colours={"yes": "#0072B2"})))) == 2


def get_caption(graph):
    return get_label_text(graph.graph_attr["label"][1:-1])


def test_caption_can_be_omitted_or_replaced(churn_tree):
    assert "training rows" in get_caption(churn_tree.draw())
    assert get_caption(churn_tree.draw(caption=False)) == "churn ■ no (86%) ■ yes (14%)"
    assert get_caption(churn_tree.draw(caption="<b>A & B</b>", title="")) == "■ no (86%) ■ yes (14%) <b>A & B</b>"


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (tl.TreeClassifier(max_depth=1, pruning=None), "are adjusted for the search over columns and cuts"),
        (tl.CHAIDClassifier(max_depth=1), "(Bonferroni), but not for the number of columns"),
        (tl.CHAIDClassifier(max_depth=1, bonferroni=False), "are not adjusted"),
    ],
)
def test_caption_states_adjustment_of_p_values(estimator, expected, churn, tmp_path):
    estimator.fit(*churn).save(tmp_path / "model.json")
    model = tl.load(tmp_path / "model.json")
    assert expected in get_caption(model.draw(p_values=True))
    assert expected in get_caption(model.draw(style="publication"))
    assert "P-values" not in get_caption(model.draw())


def test_size_and_dpi_set_physical_size(churn_tree, tmp_path):
    def get_svg_inches(**options):
        root = ET.fromstring(churn_tree.draw(max_depth=1, **options).pipe("svg"))
        return np.array([float(root.get(name).removesuffix("pt")) / 72 for name in ("width", "height")])

    natural_size = get_svg_inches()
    assert get_svg_inches(size=12, dpi=300) == pytest.approx(natural_size * 12 / natural_size[0], abs=0.05)
    assert get_svg_inches(size=(12, 2)) == pytest.approx(natural_size * 2 / natural_size[1], abs=0.05)
    churn_tree.draw(tmp_path / "tree.png", max_depth=1, size=3.5, dpi=300)
    with Image.open(tmp_path / "tree.png") as image:
        assert image.width == 1050
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        image.verify()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"style": "publicaton"}, "style must be one of .*'publication'"),
        ({"size": (800, 600)}, "size, in inches, must be"),
        ({"size": "7x9"}, "size, in inches, must be"),
        ({"size": (1, 2, 3)}, r"a \(width, height\) pair"),
        ({"dpi": 0}, "dpi must be"),
        ({"values": pd.Series([1.0])}, "values takes names"),
        ({"caption": None}, "caption must be"),
        ({"values": "total_day_charge"}, "Pass X too"),
    ],
)
def test_invalid_options_are_rejected(churn_tree, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        churn_tree.draw(**options)


@pytest.mark.parametrize("style", ["analyst", "publication", "textbook"])
def test_values_match_weighted_recount(churn, churn_tree, style):
    X, y = (data[:600] for data in churn)
    X = X.assign(revenue=X["total_day_charge"].mask(X.index % 7 == 0))
    weights = 1 + X.index.to_numpy() % 3
    model = churn_tree.prune(3)
    graph = pygraphviz.AGraph(string=model.to_dot(X, y, sample_weight=weights, values=["revenue"], style=style))
    for node, is_member in enumerate(model.decision_path(X).toarray().T.astype(bool) & X["revenue"].notna().to_numpy()):
        text = get_label_text(graph.get_node(node).attr["label"]).replace(",", "")
        total = X["revenue"][is_member] @ weights[is_member]
        displayed = [float(number) for number in re.search(r"revenue: sum (\S+) mean (\S+)", text).groups()]
        assert displayed == pytest.approx([total, total / weights[is_member].sum()], rel=1e-3)


def test_values_of_unlabeled_rows_accompany_the_training_counts(churn, churn_tree):
    X = churn[0][:3].assign(revenue=[100, 200, 600])
    graph = churn_tree.draw(None, X, values="revenue", caption=False)
    root_text = get_card_texts(graph.source)[0]
    assert root_text.endswith("5,000 rows · 14% yes revenue: sum 900, mean 300")
    assert "unlabeled rows" in get_caption(graph)


@pytest.mark.parametrize("dtype", [float, str])
def test_missing_branch_is_marked_where_no_training_value_was_missing(dtype, tmp_path):
    X = pd.DataFrame({"group": np.repeat(["a", "b"], 200), "x": np.tile(np.repeat([10, 20], [150, 50]), 2)})
    y = (X["group"] == "a") == (X["x"] == 20)
    X["x"] = X["x"].map(lambda x: x if dtype is float else f"v{x}").mask(X.index < 10)  # Missing only in group a.
    fitted = tl.TreeClassifier(first_split="group", max_depth=2).fit(X, y)
    fitted.save(tmp_path / "model.json")
    for model in (fitted, tl.load(tmp_path / "model.json"), fitted.prune(4), fitted.edit(X, y).model):
        graph = model.draw(caption=False)
        parsed = pygraphviz.AGraph(string=graph.source)
        labels = [get_label_text(edge.attr["headlabel"]) for edge in parsed.edges()]
        assert [label.split()[-1] for label in labels if "missing" in label] == ["missing", "missing†"]
        assert get_caption(graph).endswith("† No training row at this split had a missing value.")
    assert fitted.to_dot(X[10:], y[10:]).count("missing†") == 1  # These rows have no missing value in either group.
    assert "†" not in fitted.refresh(X, y).to_dot()
    fitted.draw(tmp_path / "tree.html")
    data = read_page_data(tmp_path / "tree.html")
    assert [node["parent"] for node in data["nodes"][1:] if "†" in node["branch"] and "†" in node["condition"]] == [2]
    assert data["caption"].startswith("† No training row")


def test_class_weighted_probability_has_no_lift(churn):
    source = tl.TreeClassifier(max_depth=1, pruning=None, class_weight="balanced").fit(*churn).to_dot()
    assert source.count("class-weighted probability") == 4  # In each leaf's label and tooltip.
    assert "lift" not in source.lower()


def test_footnotes_describe_the_counts_if_the_caption_is_omitted(churn, churn_tree):
    X, y = (part[:90] for part in churn)
    graph = churn_tree.draw(None, X, y, sample_weight=1 + X.index % 3, style="publication", caption=False)
    assert all(text in get_caption(graph) for text in ("sums of sample weights", "p-values of the training rows"))


def test_size_that_makes_text_illegible_warns(churn_tree):
    graph = churn_tree.draw(style="publication", size=2)
    with pytest.warns(UserWarning, match=r"text is about [12]\.\d points"):
        graph.pipe("svg")


def test_category_labels_are_complete_where_they_fit():
    names = ["Month-to-month", "Bank transfer (automatic)", "Electronic check", "Дальневосточный"]
    X = pd.DataFrame({"contract": names * 20})
    y = ["a", "b", "c", "d"] * 20
    graph = pygraphviz.AGraph(string=tl.ID3Classifier().fit(X, y).to_dot(X, y))
    text = get_label_text(graph.get_node(0).attr["label"]).replace("- ", "-")
    assert all(name in text for name in names)


def test_each_of_ten_long_categories_has_a_label():
    X = pd.DataFrame({"purpose": [f"{letter}entertainment" for letter in "ABCDEFGHIJ"] * 5})
    y = np.arange(50) % 2
    text = get_card_texts(tl.ID3Classifier().fit(X, y).to_dot(X, y))[0]
    assert all(name in text.replace(" ", "") for name in X["purpose"])


def iterate_text_colors(element, background="#FFFFFF"):
    """Yield the (text, background) colors of a parsed HTML-like label."""
    background = element.get("BGCOLOR", background)
    if element.tag == "FONT":
        yield element.get("COLOR"), background
    for child in element:
        yield from iterate_text_colors(child, background)


def compute_luminance(color):
    linear = [value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in to_rgb(color)]
    return np.dot(linear, [0.2126, 0.7152, 0.0722])


@pytest.mark.parametrize("style", ["analyst", "textbook"])
def test_text_has_wcag_contrast_on_any_color(churn, churn_tree, style):
    model = churn_tree.prune(8)
    pairs = set()
    for color in ("black", "navy", "red", "#777777", "#D55E00", "yellow", "white"):
        for highlight in (None, churn[0].iloc[0]):
            graph = pygraphviz.AGraph(string=model.to_dot(style=style, colours={"yes": color}, highlight=highlight))
            labels = [node.attr["label"] for node in graph] + [edge.attr["headlabel"] for edge in graph.edges()]
            pairs.update(pair for label in labels for pair in iterate_text_colors(ET.fromstring(label)))
    assert ("#FFFFFF", "#000080") in pairs
    for pair in pairs:
        darker, lighter = sorted(map(compute_luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair
