"""Reading of C4.5 .names and .data files."""

import pandas as pd
import pytest

import treelearn as tl
from tests.io.helpers import C45_DATA, C45_NAMES


def test_names_file_declares_columns_unless_it_is_prose(read_content, tmp_path):
    (tmp_path / "table.names").write_text(C45_NAMES)
    assert read_content(C45_DATA, "table.data").fillna({"age": 0}).to_dict("list") == {
        "age": [1, 0],
        "kind": ["a", "b, c"],
        "class": ["good", "bad"],
    }
    (tmp_path / "table.names").write_text("1. Title: Some plants\n\n2. Sources: a garden, by a path.\n")
    assert read_content("1,a\n2,b\n", "table.data").shape == (2, 2)


def test_c50_attribute_types(read_content, tmp_path):
    names = "y.\nid: label.\nsize: [ordered] S, M, L.\nday: date.\nn: continuous.\ntwice := n * 2.\ny: a, b.\n"
    (tmp_path / "t.names").write_text(names)
    with pytest.warns(tl.ReadWarning, match="Excluded 'twice'"):
        table = read_content("007,L,2026/04/03,1,a\n008,S,2026-04-05,2,b\n", "t.data")
    assert table.iloc[0].tolist() == ["007", "L", pd.Timestamp("2026-04-03"), 1, "a"]
    assert table["size"].dtype == pd.CategoricalDtype(list("SML"), ordered=True)
