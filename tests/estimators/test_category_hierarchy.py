"""Concept hierarchies of categorical columns."""

import pandas as pd

import treelearn as tl

ADDRESSES = pd.DataFrame(
    [
        ("Elm St", "Paris", "FR", "IDF"),
        ("Oak St", "Paris", "US", "Texas"),
        ("Ash St", "Austin", "US", "Texas"),
        ("Fir St", "Reno", "US", "Nevada"),
        ("Yew St", "Elko", "US", "Nevada"),
    ],
    columns=["street", "city", "country", "province"],
)


def test_levels_are_ordered_by_cardinality_and_conflicts_are_reported():
    hierarchy = tl.CategoryHierarchy(ADDRESSES)
    assert hierarchy.levels == ["country", "province", "city", "street"]
    assert hierarchy.conflicts.to_numpy().tolist() == [["city", "Paris", "province", ["IDF", "Texas"]]]
    assert "city does not determine province" in str(hierarchy)
    assert hierarchy.transform(ADDRESSES[["city", "street"]], "country").tolist() == ADDRESSES["country"].tolist()
    assert hierarchy.transform(ADDRESSES["city"], "country").isna().tolist() == [True, True, False, False, False]
    assert hierarchy.to_dot().count("->") == 15


def test_explicit_order_and_groups_define_levels():
    hierarchy = tl.CategoryHierarchy(ADDRESSES, ["province", "street"], {"region": {"West": ["Texas", "Nevada"]}})
    assert hierarchy.levels == ["region", "province", "street"]
    assert hierarchy.transform(ADDRESSES["street"], "region").tolist() == ["IDF", *["West"] * 4]
