"""Type inference for string columns: parsing them as numbers, dates, booleans or categories."""

import contextlib
import shlex

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treelearn.data import dates, numbers, text, units
from treelearn.data.inference import LARGEST_EXACT_INTEGER, has_huge_integers
from treelearn.data.schema import Category, Column, ColumnType, format_unknown_name_error, format_values
from treelearn.data.table_adapter import ColumnData
from treelearn.data.text_formats import NONSTANDARD_NUMBER_PATTERN, TEXT_FORMAT_ATTR, TextFormat, describe_numbers
from treelearn.data.text_inference import (
    VERSION_PATTERN,
    find_non_numeric_outliers,
    find_version_strings,
    infer_numeric_or_datetime,
)
from treelearn.io.batch_stream import WIDTH_VARIANTS, ReadOptions, format_option, normalize_name
from treelearn.io.category_aliases import infer_aliases, match_aliases
from treelearn.runtime.threads import ThreadPool

# Missing in a column of any type, unless the model has them as categories.
UNIVERSAL_NA_VALUES = ("", "?", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", r"\N")
# Aliases are recorded in `DataFrame.attrs`, which pandas copies in every operation and keeps after a column is dropped.
# They are therefore recorded only for low-cardinality columns, as these two limits define them.
MAX_ALIASED_CATEGORIES = 300
MIN_ROWS_PER_CATEGORY = 5
_NUMBER_TYPES = (ColumnType.NUMBER, ColumnType.INTEGER, ColumnType.DURATION)


class _AmbiguousFormatError(Exception):
    """A column's decimal mark or date order is ambiguous. Another column of the file may still resolve it."""


class ColumnParser:
    """Converts Arrow batches to typed DataFrames.

    A decimal mark or date order that one column or batch establishes resolves ambiguous columns in the same file.
    In the methods, ``strings`` are a column's distinct values and ``counts`` their frequencies. ``model_column`` is
    the column of the same name in ``options.schema``, if any. An ambiguous column is retried with ``is_final_pass``.
    """

    def __init__(self, options: ReadOptions, delimiter: str | None) -> None:
        self.options = options
        self.delimiter = delimiter
        self.observed_decimal_marks: set[str] = set()
        self.observed_date_orders: set[str] = set()
        self.decimal_mark_by_column: dict[str, str] = {}
        self.model_columns: dict[str, Column] = {}
        if schema := options.schema:
            self.model_columns = {column.name: column for column in schema.columns}
            if schema.target and schema.target not in self.model_columns:
                labels = schema.classes.tolist() if schema.classes.dtype.kind in "biuf" else schema.class_names
                self.model_columns[schema.target] = Column(schema.target, ColumnType.CATEGORY, tuple(labels))

    def parse_table(self, table: pa.Table, selected_names: set[str] | None = None) -> pd.DataFrame:
        """Parse the columns in `selected_names`, by default all. Aliases of the model's column names are renamed."""
        aliases = match_aliases(table.column_names, list(self.model_columns))
        aliases = {alias: name for alias, name in aliases.items() if name not in table.column_names}
        names = [aliases.get(name, name) for name in table.column_names]
        text_names = {resolve_name(name, names) for name in self.options.text_columns}
        excluded_names = {resolve_name(name, names) for name in self.options.excluded_columns}
        kept_names = set(names if selected_names is None else selected_names) - excluded_names
        columns = {name: column for name, column in zip(names, table.columns, strict=True) if name in kept_names}
        numeric_keys = set(map(normalize_name, self.options.numeric_columns))
        self.forced_numeric_names = {name for name in names if normalize_name(name) in numeric_keys}
        self.text_formats: dict[str, TextFormat] = {name: {"is_text": True} for name in text_names}
        parsed = {}
        for is_final_pass in (False, True):
            for name in [name for name in columns if name not in parsed]:
                with contextlib.suppress(_AmbiguousFormatError):
                    parsed[name] = self._parse_column(name, columns[name], name in text_names, is_final_pass)
        for name, values in parsed.items():  # NumPy views of Arrow memory are read-only, but the result must not be.
            parsed[name] = values.copy() if isinstance(values.dtype, np.dtype) else values
        frame = pd.DataFrame({name: parsed[name] for name in columns}, pd.RangeIndex(len(table)), copy=False)
        if self.text_formats:
            frame.attrs[TEXT_FORMAT_ATTR] = self.text_formats
        return frame

    def _convert_typed_column(self, values: pa.ChunkedArray, as_text: bool) -> pd.Series:
        """Convert a column whose type the file declares. Only `as_text` and ``options.missing`` change its values."""
        if as_text:
            has_no_string_cast = isinstance(values.type, pa.BaseExtensionType) or pa.types.is_nested(values.type)
            if has_no_string_cast or pa.types.is_duration(values.type) or "binary" in str(values.type):
                return values.to_pandas().astype(object).map(str, na_action="ignore").astype(text.STRING_DTYPE)
            values = values.cast(pa.large_string())
        has_null_integers = pa.types.is_integer(values.type) and values.null_count
        if has_null_integers and has_huge_integers(pc.drop_null(values).to_numpy()):
            return values.to_pandas(types_mapper=pd.ArrowDtype)  # The default conversion to float64 would lose digits.
        column = values.to_pandas(date_as_object=False)
        if self.options.missing and column.dtype.kind == "O":
            return column.mask(column.isin(self.options.missing))
        return column

    def _parse_column(self, name: str, values: pa.ChunkedArray, as_text: bool, is_final_pass: bool) -> ColumnData:
        may_be_dates = pa.types.is_large_string(values.type) and (self.options.date_order or self.options.max_year)
        if may_be_dates and text.is_all_matching(values.drop_null()[:100].to_pandas(), dates.DATE_PATTERN):
            values = values.cast(pa.string())
        if not pa.types.is_string(values.type):
            return self._convert_typed_column(values, as_text)
        model_column = self.model_columns.get(name)
        categories = model_column.categories if model_column else ()
        is_extra_column = self.options.schema is not None and self.options.schema.has_column_names and not model_column
        is_identifier = model_column is not None and model_column.column_type is ColumnType.IDENTIFIER
        is_text_in_model = is_identifier or any(map(_is_text_category, categories))
        as_text = as_text or is_extra_column or is_text_in_model
        allows_cast = not as_text and not self.options.missing and self.options.decimal != ","
        if allows_cast and (plain_numbers := self._parse_plain_numbers(values, model_column)) is not None:
            return plain_numbers
        encoded = pc.dictionary_encode(values.combine_chunks(), null_encoding="encode")
        codes = encoded.indices.to_numpy()
        raw_strings = encoded.dictionary.to_pandas()
        strings = raw_strings.str.strip()
        if is_text_in_model:  # A model fitted on a DataFrame may have both "gold " and "gold" as categories.
            strings = strings.mask(raw_strings.isin([c for c in categories if isinstance(c, str)]), raw_strings)
        # The CSV parser keeps the quotes of a field that starts with a space, as after the delimiter ", ".
        if self.delimiter and text.match_pattern(values[:50].to_pandas(), " +(?:\".*\"|'.*')").any():
            strings = strings.str.replace("^\"(.*)\"$|^'(.*)'$", r"\1\2", regex=True)
        na_values = set(UNIVERSAL_NA_VALUES) - {str(category).strip() for category in categories}
        strings = strings.mask(strings.isin([*na_values, *self.options.missing]))
        if not as_text and not (is_ascii := strings.str.isascii() | strings.isna()).all():
            strings[~is_ascii] = strings[~is_ascii].map(text.normalize_unicode)
        counts = np.bincount(codes, minlength=len(strings))
        parsed = None if as_text else self._parse_numbers_or_dates(name, strings, counts, model_column, is_final_pass)
        if parsed is None:
            parsed = self._parse_categories(name, strings, counts, model_column, as_text)
            if not as_text and not model_column and name not in self.forced_numeric_names:
                self._report_kept_as_text(name, find_non_numeric_outliers(strings, counts))
            has_few_values = len(raw_strings) <= min(MAX_ALIASED_CATEGORIES, len(codes) / MIN_ROWS_PER_CATEGORY)
            stores_aliases = has_few_values and not model_column and parsed.dtype == text.STRING_DTYPE
            if stores_aliases and (is_alias := parsed.notna() & (parsed != raw_strings)).any():
                aliases = sorted(zip(raw_strings[is_alias], parsed[is_alias], strict=True))
                self.text_formats.setdefault(name, {})["aliases"] = aliases
        elif parsed.dtype.kind in "fi":
            is_percent = strings.str.contains("%") & bool(self.options.percent)
            is_declared_scale = is_percent.any() and model_column and "%" not in model_column.symbols
            mark = self.decimal_mark_by_column.get(name, ".")
            if self.options.percent == "fraction" and is_percent.any():
                parsed = parsed.astype(float).mask(is_percent, (parsed / 100).round(15))
            elif not is_declared_scale and (number_format := describe_numbers(raw_strings, parsed, mark)):
                self.text_formats[name] = number_format
        return parsed.take(codes).reset_index(drop=True)

    def _report_kept_as_text(self, name: str, causes: list[str]) -> None:
        remedy = f"To make it numeric, pass --numeric {shlex.quote(name)} (in Python, numeric_features)."
        if causes:
            self.options.notes.append(f"Kept {name!r} as text because of {format_values(causes, 3)}. {remedy}")

    def _parse_plain_numbers(self, values: pa.ChunkedArray, model_column: Column | None) -> np.ndarray | None:
        """Parse a column of unformatted numbers with Arrow's cast. Return None if this fast path does not apply."""
        expects_numbers = not model_column or model_column.column_type in _NUMBER_TYPES
        sample = values[:100].to_pandas().replace("", np.nan)
        if not expects_numbers or not text.is_all_matching(sample, text.NUMBER_PATTERN):
            return None
        if sample.str.contains(".", regex=False).any():
            if "," in numbers.find_decimal_marks(sample) or sample.str.contains(NONSTANDARD_NUMBER_PATTERN).any():
                return None
            may_be_versions = text.is_all_matching(sample, VERSION_PATTERN)
            if may_be_versions and pc.any(pc.match_substring_regex(values, r"\..+0$")).as_py():
                return None
            self.observed_decimal_marks.add(".")
        elif pc.any(pc.match_substring_regex(values, rf"^(?:{text.NUMERIC_CODE_PATTERN})$|[^-0-9]")).as_py():
            return None
        try:
            with ThreadPool(None, len(values)) as thread_pool:
                chunks = thread_pool.map(_cast_to_float, values.chunks)
            return numbers.downcast_to_integer(pa.chunked_array(chunks, pa.float64()).to_numpy())
        except pa.ArrowInvalid:
            return None

    def _parse_numbers_or_dates(
        self, name: str, strings: pd.Series, counts: np.ndarray, model_column: Column | None, is_final_pass: bool
    ) -> pd.Series | None:
        """Parse `strings` as numbers or dates. Return None if they are neither."""
        is_blank = strings.isna().all()
        is_numeric_in_model = bool(model_column and model_column.is_numeric)
        strings = text.mask_na_values(strings)
        if strings.isna().all():
            return pd.Series(np.nan, strings.index) if is_numeric_in_model or (is_blank and not model_column) else None
        if not model_column and name not in self.forced_numeric_names and (versions := find_version_strings(strings)):
            self._report_kept_as_text(name, versions)
            return None
        model_format = model_column.text_format if model_column else None
        if (quantities := units.extract_ambiguous_numbers(strings)) is not None:
            parsed = self._parse_numbers(name, quantities, is_final_pass, model_format)
            self.text_formats[name] = {"decimal_mark": self.decimal_mark_by_column[name]}
            has_model_unit = model_column and units.get_unit(model_column.symbols) == units.find_unit(strings)
            return parsed if has_model_unit and self.decimal_mark_by_column[name] != model_format else None
        expected_type = model_column and (model_column.column_type if is_numeric_in_model else ColumnType.NUMBER)
        inferred = infer_numeric_or_datetime(strings.dropna(), expected_type, counts[strings.notna()])
        allows_text = (model_column and not is_numeric_in_model) or name in self.forced_numeric_names
        if inferred is None or (inferred.unparseable and allows_text):
            return None
        known_na_values = model_column.na_values if model_column else ()
        if unparseable := [value for value in inferred.unparseable if value not in known_na_values]:
            remedy = f"If that is a missing value, pass {format_option('missing', unparseable[0])}"
            if not model_column:
                quoted = shlex.quote(name)
                remedy += f"; for all unparseable values, --numeric {quoted}; if it is text, --text-column {quoted}"
            cause = f"column {name!r} contains {inferred.column_type}s, but also {format_values(unparseable)}"
            raise ValueError(f"{cause}. {remedy}")
        strings = inferred.parseable.reindex(strings.index)
        if inferred.column_type is ColumnType.DATE:
            date_order = self.options.date_order or model_format
            return self._parse_dates(name, strings, is_numeric_in_model, is_final_pass, date_order)
        may_be_fraction = model_column and expected_type is ColumnType.NUMBER and "%" not in model_column.symbols
        if may_be_fraction and is_numeric_in_model and not self.options.percent and strings.str.contains("%").any():
            remedy = f"If 45% was 45, pass --percent points; if it was 0.45, {format_option('percent', 'fraction')}"
            raise ValueError(f"column {name!r} contains percentages, but the model records no percent signs. {remedy}")
        return self._parse_numbers(name, strings, is_final_pass, model_format)

    def _parse_numbers(self, name: str, strings: pd.Series, is_final_pass: bool, model_mark: str | None) -> pd.Series:
        """Determine the decimal mark and parse `strings`. `model_mark` is the decimal mark of the training file."""
        stripped = numbers.normalize_numbers(strings)
        marks = numbers.find_decimal_marks(stripped)
        with_separator = strings[stripped.str.contains("[.,]", na=False)]
        if self.options.decimal:
            marks &= {self.options.decimal}
        elif len(marks) == 1:
            self.observed_decimal_marks |= marks
        elif marks and len(with_separator):
            if not is_final_pass:
                raise _AmbiguousFormatError
            if self.observed_decimal_marks:
                marks = self.observed_decimal_marks
            elif model_mark:
                marks = {model_mark}
            elif self.delimiter == "," or (self.delimiter != ";" and not with_separator.str.contains(",").any()):
                marks = {"."}
            if len(marks) > 1:
                cause = f"the separator of {with_separator.iloc[0]!r} in column {name!r} may mark thousands or decimals"
                raise ValueError(f"{cause}. Specify the decimal mark: --decimal . or {format_option('decimal', ',')}")
        if not marks:
            patterns = numbers.PATTERNS_BY_DECIMAL_MARK.values()
            examples = [v for pattern in patterns for v in strings[~text.match_pattern(stripped, pattern)].dropna()[:1]]
            mark = f"the {'specified' if self.options.decimal else 'same'} decimal mark"
            raise ValueError(f"the numbers in column {name!r} do not all have {mark}: {format_values(examples)}")
        self.decimal_mark_by_column[name] = max(marks)
        return pd.Series(numbers.downcast_to_integer(numbers.parse_numbers(stripped, max(marks))))

    def _parse_dates(
        self, name: str, strings: pd.Series, is_required: bool, is_final_pass: bool, date_order: str | None
    ) -> pd.Series | None:
        """Parse `strings` as dates. Unless `is_required`, return None for invalid dates without a four-digit year."""
        is_iso = text.is_all_matching(strings, text.ISO_DATE_PATTERN)
        if is_iso and (iso_dates := text.to_dates(strings)).count() == strings.count():
            return iso_dates.dt.as_unit("us")
        date_parser = dates.DateParser(strings, self.options.max_year)
        orders = {date_order} if date_order else date_parser.find_valid_orders()
        if date_parser.is_ambiguous(orders):
            if not is_final_pass:
                raise _AmbiguousFormatError
            if len(self.observed_date_orders) != 1:
                date_parser.check_order(orders, name)
            orders = self.observed_date_orders
        elif len(orders) == 1 and date_parser.ambiguous_example:
            self.observed_date_orders |= orders
        parsed = date_parser.parse(min(orders, default="dmy"), name)
        if parsed.count() == strings.count():
            return parsed
        if not is_required and not strings.str.contains("[0-9]{4}").any():  # Possibly version numbers such as 1.20.33.
            return None
        cause = f"column {name!r} contains dates, but {strings[parsed.isna()].dropna().iloc[0]!r} is not a valid date"
        raise ValueError(f"{cause}, or its order of day and month differs from the others")

    def _parse_categories(
        self, name: str, strings: pd.Series, counts: np.ndarray, model_column: Column | None, as_text: bool
    ) -> pd.Series:
        """Return booleans for a column of "true" and "false"; otherwise, `strings` with their aliases merged."""
        lowercase = strings.str.lower()
        if not as_text and text.is_all_matching(text.mask_na_values(lowercase), "true|false"):
            booleans = lowercase.map({"true": True, "false": False})
            return booleans.astype("boolean" if booleans.isna().any() else bool)
        value_counts = pd.Series(counts).groupby(strings).sum()
        has_width_variants = strings.str.contains(WIDTH_VARIANTS).any()
        if model_column:
            aliases = match_aliases(value_counts.index.tolist(), list(map(str, model_column.categories)))
        elif has_width_variants or lowercase.str.replace(r"\s+", " ", regex=True).nunique() < len(value_counts):
            aliases = infer_aliases(value_counts.index.tolist(), value_counts.tolist())
        else:
            return strings
        examples = ", ".join(f"{alias!r} as {canonical!r}" for alias, canonical in sorted(aliases.items())[:3])
        note = f"In {name!r}, read {examples}{' and more' if len(aliases) > 3 else ''}."
        if aliases:
            self.options.notes.append(note)
        return strings.map(aliases).astype(text.STRING_DTYPE).fillna(strings)


def resolve_name(requested: str, names: list[str], noun: str = "column") -> str:
    """Return the one element of `names` that matches `requested`, exactly or else ignoring letter case and whitespace.

    `noun` says in the ValueError what the names denote.
    """
    if requested in names:
        return requested
    matches = [name for name in names if normalize_name(name) == normalize_name(requested)]
    if len(matches) != 1:
        raise ValueError(format_unknown_name_error(noun, requested, names))
    return matches[0]


def _is_text_category(category: Category) -> bool:
    """Return whether a category must be matched as text, because float64 cannot represent it."""
    return isinstance(category, str) or abs(category) > LARGEST_EXACT_INTEGER


def _cast_to_float(strings: pa.Array) -> pa.Array:
    return pc.cast(pc.if_else(pc.equal(strings, ""), None, strings), pa.float64())
