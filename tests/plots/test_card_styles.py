"""The textbook and publication styles of the tree diagram."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.datasets import load_iris

import treelearn as tl
from tests.plots.helpers import get_card_texts
from tests.tables import create_weather_table
from treelearn.model.formatting import format_p_value


@pytest.mark.parametrize("learner", [tl.ID3Classifier, tl.C45Classifier])
def test_textbook_is_default_and_shows_published_values(learner):
    model = learner().fit(*create_weather_table())
    cards = get_card_texts(model.to_dot())
    assert cards[0] == "outlook #0 · 14 rows no: 5, yes: 9 entropy 0.940 · gain 0.247"
    assert cards[1] == "yes #1 · 4 rows no: 0, yes: 4 entropy 0.000 probability 83%"
    assert cards[3].endswith("entropy 0.971 · gain 0.971")
    assert get_card_texts(model.to_dot(target_class="no"))[1].endswith("P(no) = 17%")
    assert "lift" in model.to_dot(style="analyst")


def test_textbook_sums_classes_that_it_does_not_list():
    y = np.repeat(list("abcdef"), [5, 30, 10, 20, 4, 3])
    model = tl.ID3Classifier().fit(pd.DataFrame({"x": y}), y)
    assert "72 rows b: 30 d: 20 c: 10 others: 12 entropy" in get_card_texts(model.to_dot())[0]


def test_publication_intervals_on_new_rows_are_wilson_intervals(churn):
    X, y = churn
    model = tl.TreeClassifier(max_leaf_nodes=5).fit(X[:2000], y[:2000])
    X, y = X[2000:], y[2000:]
    cards = get_card_texts(model.to_dot(X, y, style="publication"))
    for leaf, is_positive in (y == "yes").groupby(model.apply(X)):
        interval = binomtest(is_positive.sum(), len(is_positive)).proportion_ci(method="wilson")
        pattern = rf"P\(yes\) = (.+)% {is_positive.sum()}/{len(is_positive):,} \((.+)%\) 95% CI (.+)–(.+)%"
        expected = [model.predict_proba(X.loc[is_positive.index[:1]])[0, 1], is_positive.mean(), *interval]
        percentages = list(map(float, re.search(pattern, cards[leaf]).groups()))
        assert percentages == pytest.approx(100 * np.array(expected), abs=0.5)


def test_publication_is_gray_and_agrees_with_node_table():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = tl.TreeClassifier(max_depth=3, pruning=None).fit(X, y)
    source = model.to_dot(style="publication", target_class=1)
    assert all(color[:2] * 3 == color for color in re.findall(r'"#(\w{6})"', source))
    cards = get_card_texts(source)
    for node, row in model.get_node_table(target_class=1).iterrows():
        if row.is_leaf:
            bounds = re.search(r"CI (.+)–(.+)%", cards[node]).groups()
            assert list(map(float, bounds)) == pytest.approx([100 * row.ci_low, 100 * row.ci_high], abs=0.5)
            assert cards[node].endswith(f"({row.count_0:.0f} / {row.count_1:.0f} / {row.count_2:.0f})")
        else:
            assert cards[node].endswith(f"n = {row.row_count:.0f} {format_p_value(row.p_value)}")
    assert "p &lt;" not in model.to_dot(style="publication", p_values=False)


@pytest.mark.parametrize("style", ["publication", "textbook"])
def test_model_without_p_values_draws_empty_and_folded_nodes(churn, churn_tree, style, capfd):
    X, y = churn
    graph = churn_tree.refresh(X[:3000], y[:3000]).draw(None, X[:5], y[:5], style=style, max_depth=3)
    svg = graph.pipe("svg").decode()
    assert "leaves hidden" in svg and re.search(r"\b(no|0) rows", svg)
    assert not re.search(r"\bnan\b|P&#45;values", svg)
    assert not capfd.readouterr().err
