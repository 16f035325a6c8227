"""The interactive diagram, in headless Chromium."""

import itertools

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.plots.explorer.helpers import read_page_data
from tests.tables import create_markup_table
from treelearn.plots.explorer.page import build_explorer_script

DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 760}


@pytest.fixture(scope="module")
def shared_page(browser):
    page = browser.new_page(reduced_motion="reduce", has_touch=True)
    page.set_default_timeout(15_000)
    yield page
    page.close()


@pytest.fixture
def page(shared_page):
    """A page in which a script error or a request for a URL that is not a local file fails the test."""
    problems = []
    listeners = {
        "pageerror": lambda error: problems.append(error),
        "console": lambda message: problems.append(message.text),
        "request": lambda request: request.url.startswith("file:") or problems.append(request.url),
    }
    for event, listener in listeners.items():
        shared_page.on(event, listener)
    shared_page.set_viewport_size(DESKTOP)
    yield shared_page
    for event, listener in listeners.items():
        shared_page.remove_listener(event, listener)
    assert problems == []


@pytest.fixture
def open_diagram(page, tmp_path):
    def draw_and_open(model, *arguments, **options):
        model.draw(tmp_path / "tree.html", *arguments, **options)
        page.goto((tmp_path / "tree.html").as_uri())

    return draw_and_open


@pytest.fixture
def open_html(page, tmp_path):
    def write_and_open(html):
        (tmp_path / "page.html").write_text(f'<!DOCTYPE html><meta charset="utf-8">{html}', "utf-8")
        page.goto((tmp_path / "page.html").as_uri())

    return write_and_open


@pytest.fixture(scope="module")
def model(churn):
    return tl.TreeClassifier(pruning=None, max_leaf_nodes=40).fit(*churn)


def get_node_numbers(page, selector=".node"):
    identifiers = page.locator(selector).evaluate_all("elements => elements.map(element => element.id)")
    return sorted(int(identifier[5:]) for identifier in identifiers if "more" not in identifier)


def get_card_box(page, node):
    return page.locator(f"#node-{node} .card").first.bounding_box()


def is_in_view(page, node):
    return contains_box(page.locator("#viewport").bounding_box(), get_card_box(page, node))


def contains_box(view, card):
    return all(
        view[start] <= card[start] <= view[start] + view[size] - card[size]
        for start, size in (("x", "width"), ("y", "height"))
    )


def boxes_overlap(a, b):
    return all(-b[size] < b[start] - a[start] < a[size] for start, size in (("x", "width"), ("y", "height")))


def search_node(page, node):
    page.fill("#search", f"#{node}")
    page.keyboard.press("Enter")


def send_touch_gesture(page, start_points, end_points):
    session = page.context.new_cdp_session(page)
    for step, points in enumerate(np.linspace(start_points, end_points, 3).tolist()):
        touch_points = [{"x": x, "y": y, "id": index} for index, (x, y) in enumerate(points)]
        event_type = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": touch_points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    session.detach()


@pytest.mark.parametrize(("size", "direction"), [(DESKTOP, "down"), (DESKTOP, "right"), (PHONE, "down")])
def test_opens_readable_and_folded_to_fit(page, open_diagram, model, churn, size, direction):
    page.set_viewport_size(size)
    open_diagram(model, *churn, direction=direction)
    boxes = page.locator(".card").evaluate_all("cards => cards.map(card => card.getBoundingClientRect().toJSON())")
    view = page.locator("#viewport").bounding_box()
    assert (3 if size is PHONE else 11) <= len(boxes) < 79
    assert all(contains_box(view, box) for box in boxes)
    assert boxes[0]["width"] >= 0.75 * 172
    assert not any(itertools.starmap(boxes_overlap, itertools.combinations(boxes, 2)))
    assert not boxes_overlap(get_card_box(page, 0), page.locator("#zoom").bounding_box())
    assert page.evaluate("document.documentElement.scrollWidth") == size["width"]


def test_mouse_folds_pans_and_zooms(page, open_diagram, model):
    open_diagram(model, max_depth=1)
    assert get_node_numbers(page) == [0, 1, 2]
    page.click("#node-1 .fold")
    assert get_node_numbers(page) == [0, 1, 2, 3, 4]
    page.click("#node-0 .fold")
    assert page.inner_text("#node-0 .fold") == "+ 40 leaves"
    assert page.is_hidden("#overview")

    before = get_card_box(page, 0)
    page.mouse.move(before["x"] + 20, before["y"] + 20)
    page.mouse.down()
    page.mouse.move(20, before["y"] + 50, steps=2)
    page.mouse.move(5, before["y"] + 50)
    page.mouse.up()
    after = get_card_box(page, 0)
    assert (after["x"], after["y"]) == pytest.approx((-15, before["y"] + 30), abs=1)
    assert page.is_hidden("#details")
    page.click("#overview")
    assert is_in_view(page, 0)
    page.mouse.move(640, 400)
    page.mouse.wheel(0, -100)
    page.wait_for_function(
        "([card, width]) => card.getBoundingClientRect().width > width",
        arg=[page.query_selector(".card"), before["width"] + 5],
    )


def test_details_show_the_rule_of_a_folded_leaf(page, open_diagram, model, churn):
    X, y = churn
    open_diagram(model, X, y)
    leaves = model.apply(X)
    leaf = leaves.max()
    search_node(page, leaf)
    rule = " and ".join(page.locator(".rule li").all_inner_texts())
    assert rule == model.explain(X[leaves == leaf])["reason"].iloc[0]
    assert page.inner_text(".facts td:nth-child(2)").startswith(f"{(leaves == leaf).sum()} (")
    assert all(
        text in page.inner_text(".facts")
        for text in ("95% interval", "Expected on new rows", "split, on training rows")
    )
    assert is_in_view(page, leaf)


def test_controls_do_not_cover_the_selected_card(page, open_diagram, model):
    open_diagram(model, max_depth=20)
    for control, start, end in [("#overview", (10, 150), (970, 700)), ("#zoom", (700, 700), (10, 60))]:
        search_node(page, 20)
        for _ in range(2):  # Drag the card out of view, past the corner that has the control.
            send_touch_gesture(page, [start], [end])
        assert page.locator("#node-20 .card").count() and not is_in_view(page, 20)
        search_node(page, 20)
        assert is_in_view(page, 20)
        assert not boxes_overlap(get_card_box(page, 20), page.locator(control).bounding_box())


def test_keyboard(page, open_diagram, model):
    open_diagram(model, max_depth=0)
    steps = [("ArrowDown", 0), ("ArrowDown", 1), ("ArrowRight", 2), ("ArrowRight", 2), ("ArrowDown", 5), ("ArrowUp", 2)]
    for key, expected_node in steps:
        page.keyboard.press(key)
        assert page.get_attribute("#viewport", "aria-activedescendant") == f"node-{expected_node}"
    page.keyboard.press("Enter")
    assert get_node_numbers(page) == [0, 1, 2]
    width = get_card_box(page, 0)["width"]
    page.keyboard.press("-")
    assert get_card_box(page, 0)["width"] < width
    page.focus("#fit")  # Keys also work on a button, and Escape leaves the search field.
    for key in ("/", "Escape", "Escape"):
        assert page.is_visible("#details")
        page.keyboard.press(key)
    assert page.is_hidden("#details")


def test_touch_selects_pans_and_pinches(page, open_diagram, model):
    page.set_viewport_size(PHONE)
    open_diagram(model)
    page.tap("#node-2 .card")
    assert page.inner_text("h2") == "Node #2"
    assert is_in_view(page, 2)
    before = get_card_box(page, 0)
    send_touch_gesture(page, [(200, 300)], [(260, 300)])
    assert get_card_box(page, 0)["x"] == pytest.approx(before["x"] + 60, abs=1)
    send_touch_gesture(page, [(150, 250), (250, 250)], [(125, 250), (275, 250)])
    assert get_card_box(page, 0)["width"] == pytest.approx(1.5 * before["width"], rel=0.02)


def test_search_and_filter(page, open_diagram, churn_tree):
    page.set_viewport_size({"width": 1600, "height": 1000})
    open_diagram(churn_tree, max_depth=20)
    table = churn_tree.get_node_table()
    page.fill("#search", "DAY_min")
    assert get_node_numbers(page, ".is-match") == table.index[table["split_column"] == "total_day_minutes"].tolist()
    page.fill("#search", "absent")
    assert page.inner_text("#next-match") == "0 matches"

    page.click("#toggle-filter")
    page.fill("#rate-limit", "60")
    page.fill("#min-rows", "100")
    expected = table.query("is_leaf and probability_yes >= 0.6 and weight >= 100").index.tolist()
    assert 0 < len(expected) < len(table.query("is_leaf and probability_yes >= 0.6"))
    assert get_node_numbers(page, ".is-leaf:not(.is-dimmed)") == expected
    page.fill("#rate-limit", "2.55")
    assert get_node_numbers(page, ".is-leaf.is-dimmed") == (
        table.query("is_leaf and (probability_yes < 0.0255 or weight < 100)").index.tolist()
    )
    page.click("#clear-filter")
    assert get_node_numbers(page, ".is-dimmed") == []


def test_large_tree_with_many_classes_keeps_few_cards(page, open_diagram):
    rng = np.random.default_rng(0)
    large_model = tl.TreeClassifier(pruning=None).fit(rng.random((1400, 3)), rng.integers(30, size=1400))
    node_count = len(large_model.get_node_table())
    assert node_count > 2000
    open_diagram(large_model)
    page.click("#node-0 .card")
    assert page.locator(".class-counts tr").all_inner_texts()[-1].startswith("23 other classes")
    page.dispatch_event("#unfold-all", "click")
    assert get_node_numbers(page) == []
    search_node(page, node_count - 1)
    assert is_in_view(page, node_count - 1)
    assert len(get_node_numbers(page)) < 80


def test_highlighted_path_of_a_deep_tree(page, open_diagram):
    X = pd.DataFrame({"x": np.arange(300.0)})
    deep_model = tl.TreeClassifier(pruning=None).fit(X, np.arange(300) % 2)
    row = X.iloc[[deep_model.apply(X).argmax()]]
    path = deep_model.decision_path(row).indices.tolist()
    assert len(path) > 200
    open_diagram(deep_model, highlight=row.iloc[0])
    assert is_in_view(page, max(path))
    assert get_node_numbers(page, ".is-on-path") == [node for node in get_node_numbers(page) if node in path]
    page.keyboard.press("Escape")
    assert get_node_numbers(page, ".is-dimmed") == []


def test_cards_fit_their_text_and_print_with_their_edges(page, open_diagram, churn_tree):
    open_diagram(churn_tree, class_names={"no": "tested_negative_in_2026"})
    overflows = page.locator(".line, .rate, .outcome").evaluate_all(
        "all => all.map(e => e.scrollWidth - e.clientWidth)"
    )
    assert set(overflows) == {0}

    def measure_root_position():
        card, edges = get_card_box(page, 0), page.locator("#edges").bounding_box()
        return [(card["x"] - edges["x"]) / edges["width"], (card["y"] - edges["y"]) / edges["height"]], edges["width"]

    expected, _ = measure_root_position()
    page.emulate_media(media="print")
    page.add_style_tag(content="main { width: 640px }")
    position, width = measure_root_position()
    page.emulate_media(media="screen")
    assert [*position, width] == pytest.approx([*expected, 640], abs=0.01)


def test_multiway_split_and_single_leaf(page, open_diagram, churn):
    X, y = churn[0][["state"]], churn[1]
    open_diagram(tl.TreeClassifier(pruning=None, categorical_split="multiway").fit(X, y), X, y)
    assert page.inner_text(".is-placeholder b") == f"{52 - len(get_node_numbers(page))} more branches"
    page.click(".is-placeholder .card")
    assert page.locator(".is-placeholder").count() == 0
    search_node(page, 51)
    assert page.inner_text(".rule") == f"state = {X['state'].max()}"

    open_diagram(tl.TreeClassifier().fit(np.zeros((10, 1)), np.arange(10) % 2))
    page.click(".card")
    for key in ("Enter", "ArrowDown", "ArrowLeft"):
        page.keyboard.press(key)
    assert page.inner_text(".rule") == "All rows"


def test_markup_stays_text(page, open_diagram):
    X, y = create_markup_table()
    title = "</title></script><!--<img src=x onerror=console.log(1)>"
    open_diagram(tl.TreeClassifier(pruning=None).fit(X, y), X, y, title=title, caption=title, target_class="</script>")
    assert page.title() == page.text_content("#title") == page.text_content("#caption") == title
    for name in ("a<b>&c", "R&amp;D", "</script>"):
        page.fill("#search", name)
        page.keyboard.press("Enter")
        assert page.text_content("[aria-selected=true] .name") == name
    assert page.locator("img").count() == 0
    assert "Mike Bostock" in page.content()


def test_standalone_theme_follows_the_system_and_the_button(page, open_diagram, churn_tree):
    open_diagram(churn_tree)
    page.emulate_media(color_scheme="dark")
    assert get_brightness(page) < 60
    page.click("#toggle-menu")
    page.click("#toggle-theme")
    assert get_brightness(page) == 255
    page.emulate_media(color_scheme="light")


def get_brightness(page):
    return page.locator(".explorer").first.evaluate("e => +getComputedStyle(e).backgroundColor.match(/\\d+/)[0]")


def test_notebook_outputs_coexist_and_leave_scrolling_to_the_page(page, open_html, model, churn_tree):
    open_html(churn_tree._repr_html_() * 2 + model._repr_html_())
    page.wait_for_function("[...document.querySelectorAll('.treelearn-explorer')].every(host => host.shadowRoot)")
    assert [text.split()[0] for text in page.locator("#summary").all_inner_texts()] == ["10", "10", "40"]
    assert page.locator("img").first.is_hidden()
    page.locator("#node-1 .card").first.click()
    assert page.locator("code").all_inner_texts()[0].endswith("X.iloc[model.decision_path(X)[:, 1].nonzero()[0]]")
    assert page.locator("h2").count() == 1
    page.evaluate("document.body.dataset.jpThemeLight = false")
    assert get_brightness(page) < 60

    width = get_card_box(page, 0)["width"]
    page.mouse.wheel(0, 100)
    page.wait_for_function("scrollY >= 100")
    send_touch_gesture(page, [(300, 350)], [(300, 250)])
    page.wait_for_function("scrollY > 150")
    assert get_card_box(page, 0)["width"] == pytest.approx(width)


def test_embedding_page_selects_and_highlights(page, open_html, model, tmp_path):
    model.draw(tmp_path / "tree.html")
    open_html(f"<div hidden></div><script>{build_explorer_script()}</script>")
    page.evaluate(
        """data => {
            const host = document.querySelector("div");
            window.explorer = mountExplorer(host, data);
            window.selections = [];
            host.addEventListener("nodeselect", event => selections.push(event.detail.node));
            explorer.highlight([78]);
            host.hidden = false;
        }""",
        read_page_data(tmp_path / "tree.html"),
    )
    page.wait_for_selector("#node-78.is-on-path")
    page.evaluate("explorer.highlight([]), explorer.select(2)")
    assert get_node_numbers(page, ".is-dimmed") == []
    page.click("#node-2 .card")
    page.click(".close")
    assert page.evaluate("selections") == [2, None]
