"""Sample tables shared by the reader tests."""

import numpy as np
import pandas as pd

CLEAN_TABLE = pd.DataFrame(
    {
        "code": ["007", "012", "345", "100"],
        "joined": pd.to_datetime(["2025-01-31", "2025-02-03", "2026-12-14", None]).as_unit("us"),
        "spend": [1234.5, 20.25, -7.0, np.nan],
        "visits": [1, 2500, 3, 4],
        "city": ["Zürich", "NA", "Zürich", "None"],
        "churn": ["Yes", "No", "Yes", "Yes"],
    }
)
CLEAN_CSV = CLEAN_TABLE.to_csv(index=False)
DATA_ROWS = "f,20,yes\nm,31,no\nf,44,no\nm,52,yes\n"
ARFF_TEXT = r"""% A comment
@RELATION 'a table'
@attribute 'full name' string
@attribute size {small, 'very big', "it\'s"}
@attribute x REAL
@attribute day date "yyyy-MM-dd"
@data
'O\'Hara, Ann', 'very big', 1.5, 2026-01-02 % Another
x,?,?,?
{0 sparse, 3 2026-01-03}
"""
C45_NAMES = "| A comment\ngood, bad.\n\nage: continuous.\nskipped: ignore.\nkind: b\\, c, a.\n"
C45_DATA = "1, x, a, good.\n?, y, b\\, c, bad. | row 2\n"


def format_csv(separator=",", **columns):
    return CLEAN_TABLE.assign(**columns).to_csv(index=False, sep=separator)


def replace_missing_with_none(table):
    return table.astype(object).where(table.notna(), None)


def to_rows(table):
    return replace_missing_with_none(table).to_numpy().tolist()
