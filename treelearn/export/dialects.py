"""The differences between SQL engines. sqlglot quotes identifiers and literals, and translates type names."""

import re
import unicodedata

import pandas as pd
from sqlglot import exp

from treelearn.data.text import NUMBER_PATTERN
from treelearn.data.validation import check_choice

DIALECTS = ("duckdb", "sqlite", "postgres", "mysql", "bigquery", "snowflake", "spark", "tsql")
_DIALECT_ALIASES = {"postgresql": "postgres", "mariadb": "mysql", "t-sql": "tsql", "sqlserver": "tsql"}
# The default collations of these engines ignore case and trailing spaces.
_BINARY_COMPARISON_TEMPLATES = {
    "mysql": "CAST(CONVERT({} USING utf8mb4) AS BINARY)",
    "tsql": "({} + N'|') COLLATE Latin1_General_BIN2",
}
# Without a fence, these engines flatten the subquery and evaluate its expressions once per reference.
_OPTIMIZATION_FENCES = {"postgres": "\nOFFSET 0", "sqlite": "\nLIMIT -1 OFFSET 0", "mysql": f"\nLIMIT {2**63 - 1}"}
_TEXT_TYPE_CHECKS = {
    "duckdb": "TYPEOF({0}) ~ 'VARCHAR|ENUM.*'",
    "sqlite": "TYPEOF({0}) = 'text'",
    "postgres": "CAST(PG_TYPEOF({0}) AS TEXT) IN ('text', 'character varying', 'character')",
    "mysql": "CHARSET({0}) <> 'binary'",
    "bigquery": "TYPEOF({0}) = 'STRING'",
    "snowflake": "TYPEOF(TO_VARIANT({0})) = 'VARCHAR'",
    "spark": "TYPEOF({0}) = 'string'",
    # ISNULL converts its second argument to the type of the first, and only a text type keeps the plus sign.
    "tsql": "CAST(ISNULL(NULLIF({0}, {0}), '+0') AS NVARCHAR(MAX)) LIKE '+%'",
}
_REGEX_TEMPLATES = {"duckdb": "{} ~ {}", "postgres": "{} ~ {}", "bigquery": "REGEXP_CONTAINS({}, {})"}
_INVALID_ALIAS_PATTERNS = {"spark": r"\$(?=\{)", "mysql": r"\s$|[^\0-\uffff]"}
# The maximum length of a column name, in code units of an encoding: (encoding, bytes per code unit, code units).
_ALIAS_LIMITS = {
    "postgres": ("utf-8", 1, 63),
    "mysql": ("utf-32-le", 4, 64),  # In a view or a table.
    "tsql": ("utf-16-le", 2, 128),
    "snowflake": ("utf-32-le", 4, 255),
    "bigquery": ("utf-32-le", 4, 300),
}
# The number of subquery columns to use for common subexpressions. SQLite allows 2,000 columns, and BigQuery 10,000.
# In PostgreSQL, they would be outside the reach of `SqlDialect.suppress_jit`.
_MAX_SHARED_COLUMNS = {"bigquery": 9000, "postgres": 0}
BIGQUERY_MAX_QUERY_BYTES = 2**20
MAX_POSTGRES_CASE_LOOKUP = 50  # With more keys, an array replaces the linear search of a CASE.
MIN_JIT_SUPPRESSION_LENGTH = 10_000  # In characters. PostgreSQL compiles a shorter expression quickly.
_UTC_OFFSET_PATTERN = "(Z|[+-][0-9]{2}:?[0-9]{2})$"


class SqlDialect:
    """The syntax of one SQL engine. If ``exact_names`` is true, Snowflake identifiers keep their case."""

    def __init__(self, name: str, exact_names: bool = False) -> None:
        self.name = _DIALECT_ALIASES.get(str(name).lower(), str(name).lower())
        check_choice("dialect", self.name, DIALECTS)
        self.exact_names = exact_names
        self.optimization_fence = _OPTIMIZATION_FENCES.get(self.name, "")
        self.max_shared_columns = _MAX_SHARED_COLUMNS.get(self.name, 1000)
        self.coerces_text = self.name in ("sqlite", "mysql")  # Comparing any text with a number is not an error.
        # These engines compare a numeric or boolean column with a string literal as text, so that 7 is not '007'.
        self.compares_as_text = self.name in ("sqlite", "mysql", "spark")

    def quote_identifier(self, name: str) -> str:
        """Quote the name of an input table or column."""
        if self.name == "spark" and "${" in name:
            raise ValueError(f"Spark would substitute a variable into the name {name!r}. Rename it.")
        if self.name == "snowflake" and not self.exact_names and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", name):
            name = name.upper()  # Snowflake stores unquoted identifiers in upper case.
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def quote_aliases(self, names: list[str]) -> list[str]:
        """Quote output column names. If any collide after case folding or truncation, insert an index in each."""
        for candidates in (
            names,
            [name.replace("_", f"_{index - 1}_", 1) for index, name in enumerate(names)],
            [f"_{index}_{name}" for index, name in enumerate(names)],  # The first underscore was truncated.
        ):
            aliases = list(map(self._sanitize_alias, candidates))
            if len(set(map(str.casefold, aliases))) == len(aliases):
                break
        return [exp.to_identifier(alias, quoted=True).sql(self.name) for alias in aliases]

    def _sanitize_alias(self, name: str) -> str:
        """Truncate ``name`` to the engine's limit, and replace the characters that it forbids with underscores."""
        if self.name in _ALIAS_LIMITS:
            encoding, unit_bytes, n_units = _ALIAS_LIMITS[self.name]
            name = name.encode(encoding)[: unit_bytes * n_units].decode(encoding, "ignore")
        if self.name == "bigquery":
            allowed_categories = ("L", "M", "N", "Pc", "Pd")
            return "".join(
                char if char in " &%=+:'<>#|" or unicodedata.category(char).startswith(allowed_categories) else "_"
                for char in name
            )
        return re.sub(_INVALID_ALIAS_PATTERNS.get(self.name, "$^"), "_", name)

    def format_literal(self, value: str | float) -> str:
        """Format a boolean, number or string as a SQL literal."""
        if isinstance(value, bool):
            return str(int(value)) if self.name == "tsql" else exp.convert(value).sql(self.name)
        if isinstance(value, int | float):
            return str(value) if isinstance(value, int) else format_double(value)
        literal = (exp.National(this=value) if self.name == "tsql" else exp.Literal.string(value)).sql(self.name)
        # Spark substitutes ${x} even inside string literals.
        return literal.replace("${", "$\\{") if self.name == "spark" else literal

    def format_cast(self, operand: str, type_name: str) -> str:
        """Format a CAST of ``operand`` to the type that sqlglot calls ``type_name``."""
        if self.name == "mysql" and type_name.startswith("timestamp"):
            return f"CAST({operand} AS DATETIME(6))"
        if self.name == "tsql" and type_name == "text":  # Style 121 is ISO. By default, DATETIME loses its seconds.
            return f"CONVERT(NVARCHAR(MAX), {operand}, 121)"
        return exp.cast(exp.var(operand), type_name).sql(self.name)

    def format_string_membership(self, operand: str, strings: list[str]) -> str:
        """Format an IN predicate that is sensitive to case and trailing spaces."""
        literals = [self.format_literal(f"{string}|" if self.name == "tsql" else string) for string in strings]
        template = _BINARY_COMPARISON_TEMPLATES.get(self.name, "{}")
        if self.name == "mysql":  # Literals are in the connection's character set, so non-ASCII ones are converted.
            literals = [literal if literal.isascii() else template.format(literal) for literal in literals]
        return f"{template.format(operand)} IN ({', '.join(literals)})"

    def format_number_membership(self, column: str, numbers: list[int | float]) -> str:
        """Format a predicate that ``column`` has a numeric or boolean type, and equals one of ``numbers``."""
        guard = f"NOT {self.format_text_type_check(column)}"
        if self.name == "mysql":  # A binary string has the character set of a number, and would be converted to 0.
            guard += f" AND ASCII({column}) BETWEEN {ord('-')} AND {ord('9')}"
        operand = self.format_cast(column, "double") if self.name == "spark" else column
        return f"CASE WHEN {guard} THEN {operand} END IN ({', '.join(map(self.format_literal, numbers))})"

    def format_text_type_check(self, column: str) -> str:
        """Format a predicate that ``column`` has a text type. In T-SQL, ``column`` must not have a date type."""
        return f"({_TEXT_TYPE_CHECKS[self.name].format(column)})"

    def format_glob_match(self, text: str, patterns: list[str]) -> str:
        """Format a predicate that ``text``, enclosed in "|", contains a match of any of the glob ``patterns``.

        A pattern consists of character classes, digits and "*", which is all that SQLite and T-SQL can match.
        """
        if self.name == "sqlite":
            return " OR ".join(f"'|' || {text} || '|' GLOB {self.format_literal(f'*{glob}*')}" for glob in patterns)
        enclosed = f"CONCAT('|', {text}, '|')"
        if self.name == "tsql":
            literals = [self.format_literal(f"*{glob}*".replace("*", "%")) for glob in patterns]
            return " OR ".join(f"{enclosed} COLLATE Latin1_General_BIN2 LIKE {literal}" for literal in literals)
        return self._format_full_match(enclosed, f".*({'|'.join(patterns).replace('*', '.*')}).*")

    def _format_full_match(self, text: str, regex: str) -> str:
        return _REGEX_TEMPLATES.get(self.name, "{} RLIKE {}").format(text, self.format_literal(f"^({regex})$"))

    def format_number_parser(self, text: str) -> str:
        """Convert ``text`` to a double. If it is not a plain number, the result is NULL or an error."""
        number = self.format_cast(text, "double")
        if self.name == "sqlite":  # The comparison converts `text` to a number only if all of it is numeric.
            is_number = f"{number} = {text}"
        elif self.name == "tsql":  # CAST accepts an empty string.
            is_number = f"{text} LIKE '%[0-9]%'"
        else:  # Snowflake's POSIX syntax has no non-capturing groups.
            is_number = self._format_full_match(text, NUMBER_PATTERN.replace("(?:", "(").replace(r"\.", "[.]"))
        return f"CASE WHEN {is_number} THEN {number} END"

    def format_lookup(self, operand: str, values: dict[int, str]) -> str:
        """Format the element of ``values`` whose key is ``operand``."""
        if self.name == "postgres" and len(values) > MAX_POSTGRES_CASE_LOOKUP:
            elements = ", ".join(values.get(key, "NULL") for key in range(max(values) + 1))
            return f"(ARRAY[{elements}])[{operand} + 1]"
        clauses = "".join(f"\n    WHEN {key} THEN {value}" for key, value in values.items())
        return f"CASE {operand}{clauses}\n  END"

    def suppress_jit(self, expression: str) -> str:
        """Wrap a long ``expression``, so that PostgreSQL does not spend longer compiling than evaluating it.

        The planner enables JIT compilation by estimated cost, in which it counts every branch of a CASE for every
        row. It does not count the expressions in a VALUES list of two or more rows. The correlated subquery makes
        the executor prepare the expression once instead of once per row. Unlike SET, this is valid in a view.
        """
        if self.name != "postgres" or len(expression) < MIN_JIT_SUPPRESSION_LENGTH:
            return expression
        rows = f"VALUES ((SELECT {expression} WHERE treelearn_one = 1)), (NULL)"
        sources = f"GENERATE_SERIES(1, 1) AS treelearn_one, LATERAL ({rows}) AS no_jit (result)"
        return f"(SELECT result FROM {sources} WHERE result IS NOT NULL)"

    def fit_size_limit(self, query: str) -> str:
        """Return ``query``, without indentation if it is too long otherwise. Raise if it is still too long."""
        if self.name != "bigquery" or len(query.encode()) <= BIGQUERY_MAX_QUERY_BYTES:
            return query
        query = re.sub("\n +", "\n", query)  # Newlines in literals are escaped.
        if (n_bytes := len(query.encode())) > BIGQUERY_MAX_QUERY_BYTES:
            raise ValueError(
                f"The query has {n_bytes:,} bytes, but BigQuery accepts at most {BIGQUERY_MAX_QUERY_BYTES:,}. "
                "Export a smaller model, such as a tree reduced with prune."
            )
        return query

    def format_timestamp_operand(self, operand: str, has_timezone: bool, from_text: bool) -> str:
        """Convert a date column to a value that is comparable with `format_timestamp_literal`."""
        type_name = "timestamptz" if has_timezone else "timestamp"
        if self.name == "sqlite":
            return f"STRFTIME('%Y-%m-%d %H:%M:%f', {operand})"
        if self.name == "duckdb":  # A direct cast rounds nanoseconds; a cast via text truncates them, like `predict`.
            direct = self.format_cast(operand, type_name)
            truncated = self.format_cast(self.format_cast(operand, "text"), type_name)
            return f"CASE WHEN TYPEOF({operand}) = 'TIMESTAMP_NS' THEN {truncated} ELSE {direct} END"
        if self.name != "mysql" or not has_timezone:
            return self.format_cast(operand, type_name)
        zone = "@@session.time_zone"  # MySQL returns a TIMESTAMP in the session's time zone.
        if from_text:  # MariaDB ignores a UTC offset in a string, so the offset is extracted and applied explicitly.
            offset = f"REPLACE(REGEXP_SUBSTR({operand}, '{_UTC_OFFSET_PATTERN}'), 'Z', '+00:00')"
            zone = f"COALESCE(NULLIF(REGEXP_REPLACE({offset}, '(?<=[0-9]{{2}})(?=[0-9]{{2}})', ':'), ''), {zone})"
            operand = f"REGEXP_REPLACE({operand}, ' ?{_UTC_OFFSET_PATTERN}', '')"
        return f"CONVERT_TZ({self.format_cast(operand, 'timestamp')}, {zone}, '+00:00')"

    def format_timestamp_literal(self, timestamp: pd.Timestamp, has_timezone: bool) -> str:
        """Format a naive ``timestamp``, which is in UTC if ``has_timezone`` is true."""
        if self.name == "sqlite":
            return self.format_literal(timestamp.isoformat(" ", "milliseconds"))
        text = f"{timestamp}+00:00" if has_timezone and self.name != "mysql" else str(timestamp)
        return self.format_cast(exp.Literal.string(text).sql(self.name), "timestamptz" if has_timezone else "timestamp")


def format_double(number: float) -> str:
    """Format a double-precision literal. Most engines parse a literal without an exponent as DECIMAL."""
    if number == int(number) and abs(number) < 2**24:
        return str(int(number))
    text = repr(float(number))
    return text if "e" in text else f"{text}e0"
