"""Merging of categories that differ only in how they are written."""

import pandas as pd

import treelearn as tl


def test_case_sensitive_codes_stay_distinct(read_content):
    codes = ["AA", "Aa", "aa", "x1", "X1"]
    assert read_content("gene,y\n" + "".join(f"{code},1\n" for code in codes))["gene"].tolist() == codes


def test_aliases_are_stored_only_for_low_cardinality_columns(tmp_path):
    rows = (f"Name {i}, {['gold', 'Gold', 'gold', 'tin'][i % 4]}, {i % 4 < 3}\n" for i in range(200))
    (tmp_path / "t.csv").write_text("name, tier, y\n" + "".join(rows))
    table = tl.read_table(tmp_path / "t.csv")
    assert "Name 7" not in str(table.attrs)
    model = tl.TreeClassifier().fit(table[["tier"]], table["y"])
    assert model.predict(pd.DataFrame({"tier": [" Gold", " tin"]})).tolist() == table["y"][[0, 3]].tolist()


def test_width_variants_are_merged_but_other_compatibility_characters_are_not(read_content):
    values = ["Ａ型", "A型", "A型", "m²", "m2", "是（已确认）"]
    table = read_content("unit,n\n" + "".join(f"{value},1\n" for value in values))
    assert table["unit"].tolist() == ["A型", *values[1:]]
