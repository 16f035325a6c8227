"""Constants and page queries for the report's tests."""

LONG_CLASS_PREFIX = "a_rather_long_name_of_a_disease_without_any_hyphen_"


def is_in_viewport(element):
    box = element.bounding_box()
    return 0 <= box["y"] <= element.page.viewport_size["height"] - box["height"] and box["width"] > 60


def get_node_numbers(page, selector):
    return page.eval_on_selector_all(selector, "elements => elements.map(element => Number(element.dataset.node))")
