"""The values that identify a category, if an engine stores the column with another type than training did."""

import sys

import numpy as np
import pandas as pd

from treelearn.data.booleans import BOOLEAN_BY_STRING, find_boolean_matches
from treelearn.data.encoding import find_category_codes, map_literals_to_codes
from treelearn.data.feature_matrix import UNSEEN
from treelearn.data.schema import Category, Column


def map_boolean_forms_to_codes(column: Column) -> dict[str | bool, int]:
    """Map the booleans, and lowercase strings such as "yes", to the code of a category of the other type.

    The code is `UNSEEN` if several categories match.
    """
    candidates: list[str | bool] = [False, True, *BOOLEAN_BY_STRING]
    forms = [form for form in candidates if find_boolean_matches(form, column.categories)]
    codes = find_category_codes(pd.Index(forms, dtype=object), column.categories, column.aliases)
    return dict(zip(forms, map(int, codes), strict=True))


def map_numbers_to_codes(column: Column) -> dict[int | float, int]:
    """Map each finite number or boolean that equals a string category to its code; `UNSEEN` if several match."""
    codes = map_boolean_forms_to_codes(column) | map_literals_to_codes(column.categories, select_strings=True)
    return {
        value: code for value, code in codes.items() if not isinstance(value, str) and abs(value) <= sys.float_info.max
    }


def map_strings_to_codes(column: Column) -> dict[str, int]:
    """Map each category, each alias, and the string forms of their equivalent numbers and booleans to its code.

    PMML and ONNX engines convert each input value to a string.
    """
    codes = {
        convert(str(form)): code
        for form, code in map_boolean_forms_to_codes(column).items()
        for convert in (str.title, str.lower, str.upper)
        if code != UNSEEN
    }
    for select_strings in (True, False):
        for literal, code in map_literals_to_codes(column.categories, select_strings).items():
            if code != UNSEEN:
                codes |= dict.fromkeys(_list_string_forms(literal), code)
    for code in range(len(column.categories)):
        codes |= dict.fromkeys(map(str, column.get_categories_with_aliases([code])), code)
    return codes


def _list_string_forms(value: Category) -> list[str]:
    """Return the strings that represent a finite number or a boolean: for 1, "True", "true", "TRUE", "1" and "1.0"."""
    if isinstance(value, str) or not abs(value) <= sys.float_info.max:
        return []
    strings = [convert(str(bool(value))) for convert in (str, str.lower, str.upper)] if value in (0, 1) else []
    if int(value) == value:
        strings.append(str(int(value)))
    if float(value) == value:
        strings.append(str(float(value)))
        if value and not 1e-3 <= abs(value) < 1e7:  # Outside this range, Java formats a double as in 1.25E7.
            mantissa, exponent = np.format_float_scientific(float(value), trim="0").split("e")
            strings.append(f"{mantissa}E{int(exponent)}")
    return strings
