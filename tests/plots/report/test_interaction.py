"""The report's layout, links, views and printing, in headless Chromium and Firefox."""

import io
import json
import re
import shutil

import numpy as np
import pandas as pd
import pypdf
import pytest

import treelearn as tl
from tests.plots.report.firefox import launch_firefox
from tests.plots.report.helpers import get_node_numbers, is_in_viewport

parametrize_viewports = pytest.mark.parametrize("width", [1280, 390], ids=["desktop", "phone"])

IS_FOCUSED_ELEMENT_VISIBLE = """(() => {
  const { left, right, top, bottom } = document.activeElement.getBoundingClientRect();
  return document.elementFromPoint((left + right) / 2, (top + bottom) / 2) === document.activeElement;
})()"""


@pytest.fixture(scope="module")
def default_churn_tree(churn):
    return tl.TreeClassifier().fit(*churn)


@pytest.fixture(scope="module")
def two_page_tree(default_churn_tree):
    """A tree whose printed rule table spans at least two pages."""
    return default_churn_tree.prune(20)


def extract_page_texts(pdf):
    return [re.sub(r"\s+", " ", page.extract_text()) for page in pypdf.PdfReader(io.BytesIO(pdf)).pages]


def assert_rule_headings_repeat(page_texts):
    """Check each page with a row of the rule table, which alone has ranges such as "5.0% to 9.1%"."""
    rule_pages = [text for text in page_texts if re.search(r"% to [\d>]", text)]
    assert len(rule_pages) > 1
    assert all("Answer" in text and "Lift" in text for text in rule_pages)


@parametrize_viewports
def test_layout_fits_viewport_with_legible_text(width, open_report, multiclass_fit):
    model, X, y = multiclass_fit
    page = open_report(model, X, y, held_out=True, rules=model.rules()[:3], values="x", value=9, contact_cost=1)
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("#tree .node, #rules .link").evaluate_all(
        "elements => elements.every(element => parseFloat(getComputedStyle(element).fontSize) >= 14"
        " && element.scrollWidth <= element.clientWidth + 1)"
    )
    assert is_in_viewport(page.locator("#top-segments li > b").first)


@parametrize_viewports
def test_leaves_and_rules_link_to_each_other(width, open_report, churn, default_churn_tree):
    page = open_report(default_churn_tree, *churn, held_out=True)
    page.set_viewport_size({"width": width, "height": 800})
    page.click("#rules th button:text-is('Rows')")
    leaves = get_node_numbers(page, "#rules tbody tr")
    assert len(leaves) > 30
    assert default_churn_tree.rules().to_frame()["rows"][leaves].is_monotonic_decreasing
    for leaf in leaves[:: 1 - len(leaves)]:
        tree_node = page.locator(f'#tree [data-node="{leaf}"] .node')
        rule_link = page.locator(f'#rules [data-node="{leaf}"] .link')
        page.click("#expand-all")
        tree_node.click()
        assert is_in_viewport(rule_link)
        page.click("#collapse-all")
        rule_link.click()
        assert is_in_viewport(tree_node)


def test_keyboard_navigates_and_collapses_nodes(open_report, churn, churn_tree):
    page = open_report(churn_tree, *churn)

    def press_key(key):
        """Return the focused node and the number of visible nodes after the key press."""
        page.keyboard.press(key)
        focused_node = page.evaluate("document.activeElement.closest('[data-node]')?.dataset.node")
        return focused_node, page.locator("#tree li").count()

    page.focus('#tree [data-node="0"] .node')
    assert press_key("ArrowLeft") == ("0", 1)
    assert press_key("ArrowRight") == ("0", 19)
    assert press_key("ArrowDown") == ("1", 19)
    assert press_key("ArrowUp") == ("0", 19)
    assert press_key("Enter") == ("0", 1)
    page.focus("#rules .link >> nth=0")
    assert press_key("Tab")[0] == page.locator("#rules tbody tr").nth(1).get_attribute("data-node")

    # dispatchEvent returns false if a handler cancels the event, which would disable the browser's print shortcut.
    dispatch_print_shortcut = (
        "element => element.dispatchEvent(new KeyboardEvent('keydown',"
        " {key: 'p', ctrlKey: true, bubbles: true, cancelable: true}))"
    )
    for selector in ("#rules .link", "#tree .node"):
        assert page.locator(selector).first.evaluate(dispatch_print_shortcut)


def test_printing_expands_collapsed_content(open_report, multiclass_fit):
    model, X, y = multiclass_fit
    page = open_report(model, X, y, held_out=True)
    page.click("#collapse-all")
    pdf = pypdf.PdfReader(io.BytesIO(page.pdf()))
    text = re.sub(r"\s+", " ", " ".join(pdf_page.extract_text() for pdf_page in pdf.pages))
    for rule in model.rules():
        assert len(re.findall(f"#{rule.number}\\b", text)) >= 3  # In the tree, the segments and the rules.
    assert not re.search(r"and \d+ more", text)
    assert page.locator("#tree li").count() == 3


def test_form_accepts_date_without_time_and_survives_back_navigation(open_report):
    X = pd.DataFrame({"day": pd.date_range("2026-01-01", periods=100)})
    y = np.where(X.index < 70, "early", "late")
    page = open_report(tl.TreeClassifier().fit(X, y), X, y)
    page.fill("[name=column-0]", "2026-04-01")
    assert page.inner_text("#prediction-output b") == "Predicts late"
    page.wait_for_timeout(50)
    page.goto("about:blank")
    page.go_back()
    page.wait_for_timeout(100)
    assert page.input_value("[name=column-0]") == "2026-04-01"
    assert page.inner_text("#prediction-output b") == "Predicts late"


def test_back_returns_to_the_followed_link(open_report, churn, churn_tree):
    page = open_report(churn_tree, *churn, held_out=True)
    page.click("#collapse-all")  # Following the link expands the tree, which moves the rule table down.
    link = page.locator("#rules .link").nth(0)
    link.focus()
    expected_top = link.bounding_box()["y"]
    page.keyboard.press("Enter")
    tree_node = page.locator(f"{link.get_attribute('href')} .node")
    assert is_in_viewport(tree_node)
    page.go_back()
    assert page.url.endswith("report.html")
    assert link.bounding_box()["y"] == pytest.approx(expected_top, abs=1)
    assert link.evaluate("link => link === document.activeElement")
    page.go_forward()
    assert is_in_viewport(tree_node)
    page.reload()
    assert is_in_viewport(tree_node)


def test_diagram_shows_the_followed_rule_and_the_scored_case(open_report, churn, two_page_tree):
    X, y = churn
    model = two_page_tree
    page = open_report(model, X, y, view=None, held_out=True, values="total_day_charge")
    assert page.is_visible("#diagram") and not page.is_visible("#tree")
    nodes = model.get_node_table()
    row = X.iloc[[nodes["depth"][model.apply(X)].argmax()]]
    leaf = model.apply(row)[0]

    for column_index in model.model_.input_columns:
        field, value = page.locator(f"[name=column-{column_index}]"), str(row.iloc[0, column_index])
        if model.model_.schema.columns[column_index].is_categorical:
            field.select_option(label=value)
        else:
            field.fill(value)
    path = sorted(model.decision_path(row).indices)
    assert page.locator("#prediction-paths li").all_inner_texts() == nodes["condition"][path[1:]].tolist()
    page.wait_for_selector(f"#diagram #node-{leaf}.is-on-path")
    card_ids = page.locator("#diagram .is-on-path").evaluate_all("cards => cards.map(card => card.id)")
    assert set(card_ids) <= {f"node-{node}" for node in path}
    page.click("#prediction-paths >> text=its rule")
    assert is_in_viewport(page.locator(f"#rule-{leaf} .link"))

    other_leaf = get_node_numbers(page, "#rules tbody tr:not(.is-highlighted)")[0]
    page.click(f"#rule-{other_leaf} .link")
    card = page.wait_for_selector(f"#diagram #node-{other_leaf}[aria-selected=true]")
    assert page.inner_text(f"#rule-{other_leaf} .rate") + " yes" in card.inner_text()
    page.keyboard.press("ArrowUp")  # The diagram has the focus, and the outline follows its selection.
    assert get_node_numbers(page, "#tree .is-highlighted")[-1] == nodes["parent"][other_leaf]

    page_texts = extract_page_texts(page.pdf())
    assert "All rows" in " ".join(page_texts) and "Find a column" not in " ".join(page_texts)
    assert "Sum of" in " ".join(page_texts)
    assert_rule_headings_repeat(page_texts)


def test_large_tree_without_diagram_has_unbroken_numbers_and_visible_fields(open_report, monkeypatch):
    monkeypatch.setattr("treelearn.plots.report.page.MAX_EMBEDDED_NODES", 1000)
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.random((3000, 8))).add_prefix("x"), rng.choice(["a", "b"], 3000)
    model = tl.TreeClassifier(pruning=None).fit(X, y)
    page = open_report(model, X, y, view=None, held_out=True)
    assert page.locator("#diagram, #view-buttons").count() == 0
    depths = model.get_node_table()["depth"]
    last_node = depths.index[-1]
    assert last_node > 1000
    page.evaluate(f"location.hash = 'node-{last_node}'")
    item = page.locator(f"#node-{last_node}")
    assert item.locator(".guide-lines path").get_attribute("d").count("M") == depths[last_node]
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 400})
        assert item.locator(".node-id").bounding_box()["height"] < 25
        page.focus("#prediction-form [type=reset]")
        for _ in X.columns:
            page.keyboard.press("Shift+Tab")
            page.keyboard.type("1")
            assert page.evaluate(IS_FOCUSED_ELEMENT_VISIBLE)


@pytest.mark.skipif(not shutil.which("firefox-esr"), reason="firefox-esr is not on PATH")
def test_firefox_predicts_and_prints(tmp_path, churn, two_page_tree):
    X, y = churn
    model, path = two_page_tree, tmp_path / "report.html"
    model.report(path, X, y, held_out=True)
    row = X.iloc[[y.eq("yes").argmax()]]
    with launch_firefox("firefox-esr", tmp_path) as page:
        page.open_file(path)
        for column_index in model.model_.input_columns:
            page.type_text(f"[name=column-{column_index}]", str(row.iloc[0, column_index]))
            assert page.evaluate_script(IS_FOCUSED_ELEMENT_VISIBLE)
        probabilities = page.evaluate_script("document.querySelector('#prediction-output').dataset.probabilities")
        page.evaluate_script("document.querySelector('#collapse-all').click()")
        page_texts = extract_page_texts(page.print_pdf())
    np.testing.assert_allclose(json.loads(probabilities), model.predict_proba(row)[0], rtol=1e-12)
    # Only the expanded outline lists the internal nodes.
    assert set(map(int, re.findall(r"#(\d+)", " ".join(page_texts)))) == set(model.get_node_table().index)
    assert_rule_headings_repeat(page_texts)
