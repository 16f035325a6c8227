"""Reading of SPSS, Stata and SAS files."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import treelearn as tl
from tests.io.helpers import replace_missing_with_none


@pytest.mark.parametrize("extension", ["sav", "dta", "xpt"])
def test_value_labels_become_categories(extension, tmp_path):
    table = pd.DataFrame({"plan": [2, 1, 2], "spend": [1.5, np.nan, 3], "city": ["Bern", "", "NA"]})
    labels = {} if extension == "xpt" else {"variable_value_labels": {"plan": {1: "yearly", 2: "monthly"}}}
    getattr(pyreadstat, f"write_{extension.replace('xpt', 'xport')}")(table, str(tmp_path / f"t.{extension}"), **labels)
    result = tl.read_table(tmp_path / f"t.{extension}")
    assert replace_missing_with_none(result).to_dict("list") == {
        "plan": ["monthly", "yearly", "monthly"] if labels else [2, 1, 2],
        "spend": [1.5, None, 3],
        "city": ["Bern", None, "NA"],
    }


def test_column_whose_only_label_is_user_missing_stays_numeric(tmp_path):
    table = pd.DataFrame({"kids": [*range(7), 99]})
    labels = {"kids": {99: "Refused"}}
    pyreadstat.write_sav(table, str(tmp_path / "t.sav"), variable_value_labels=labels, missing_ranges={"kids": [99]})
    np.testing.assert_array_equal(tl.read_table(tmp_path / "t.sav")["kids"], [*range(7), np.nan])
