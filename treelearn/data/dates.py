"""Parsing of dates in common formats: 2026-04-03, 03/04/2026, 3.4.26, 3 Apr 2026, April 3, 2026."""

import datetime

import pandas as pd

from treelearn.data.text import UTC_OFFSET_PATTERN

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_NUMBER = r"[0-9]{1,2}(?:st|nd|rd|th)?"
_TIME = rf"[0-9]{{1,2}}:[0-9]{{2}}(?::[0-9]{{2}}(?:\.[0-9]+)?)?(?: ?[ap]m)?(?:{UTC_OFFSET_PATTERN}| utc)?"
DATE_PATTERN = (
    rf"(?i:(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<first>[0-9]{{4}}|{_NUMBER}|{_MONTH_NAME})(?:[-/. ]|\. )(?P<second>{_NUMBER}|{_MONTH_NAME})"
    rf"(?:[-/. ]|[,.] )(?P<third>[0-9]{{4}}|[0-9]{{1,2}})(?:(?:t|,? +)(?P<time>{_TIME}))?)"
)
DEFAULT_MAX_YEAR = 2068  # As in strptime.
MAX_YEARS_AHEAD = 10  # A two-digit year that would lie further in the future has an ambiguous century.


class AmbiguousDateError(ValueError):
    """The field order or the century of a column of dates is ambiguous."""


class DateParser:
    """A parser for a Series of strings that all match `DATE_PATTERN`.

    A two-digit year is the latest matching year up to `max_year`; by default, up to `DEFAULT_MAX_YEAR`.
    """

    def __init__(self, strings: pd.Series, max_year: int | None = None) -> None:
        self._max_year = max_year
        self._index = strings.index
        self._strings = strings = strings.dropna()
        fields = strings.str.lower().str.extract(f"^{DATE_PATTERN}$")
        self._date_fields = fields[["first", "second", "third"]].apply(_parse_field)
        self._has_short_year = (self._date_fields < 100).all(axis=1)
        self._times = fields["time"].fillna("00:00").str.upper()
        # The field order of each string whose format determines it; "" for an ambiguous string.
        self._fixed_orders = pd.Series("", strings.index, object)
        is_dotted = strings.str.match(r"[0-9]{1,2}\. ?[0-9]{1,2}\. ?[0-9]{4}")
        self._fixed_orders[is_dotted | fields["second"].str.match("[a-z]")] = "dmy"
        self._fixed_orders[fields["first"].str.match("[a-z]")] = "mdy"
        self._fixed_orders[fields["first"].str.fullmatch("[0-9]{4}")] = "ymd"
        self.ambiguous_example = min(strings[self._fixed_orders == ""], default=None)

    def find_valid_orders(self) -> set[str]:
        """Return the field orders under which every string is a valid date.

        Most short dates are also valid as "ymd". That order therefore counts only if no other is valid, or if it has
        hyphens and gives a shorter period in the past.
        """
        days = {order: parsed for order in ("dmy", "mdy", "ymd") if (parsed := self._parse_days(order)).notna().all()}
        if len(days) > 1 and "ymd" in days:
            spans = {order: parsed.max() - parsed.min() for order, parsed in days.items()}
            is_past = days["ymd"].max().year <= datetime.date.today().year
            if not (spans.pop("ymd") < min(spans.values()) and is_past and self._strings.str.match("..-").all()):
                del days["ymd"]
        return set(days)

    def is_ambiguous(self, orders: set[str]) -> bool:
        """Return whether the `orders` give different dates."""
        return len(orders) > 1 and not self._parse_days(min(orders)).equals(self._parse_days(max(orders)))

    def check_order(self, orders: set[str], column_name: str) -> None:
        """Raise AmbiguousDateError if the `orders` give different dates."""
        if self.is_ambiguous(orders):
            fields = " or ".join({"dmy": "the day", "mdy": "the month", "ymd": "the year"}[o] for o in sorted(orders))
            options = " or ".join(f"--date-order {order}" for order in sorted(orders))
            raise AmbiguousDateError(
                f"Column {column_name!r} contains dates, but {self.ambiguous_example!r} may have {fields} first. "
                f"Pass {options} (in read_table, date_order)."
            )

    def parse(self, order: str, column_name: str) -> pd.Series:
        """Return the timestamps, using `order` for ambiguous strings. Invalid dates become NaT.

        Raise AmbiguousDateError, naming `column_name`, if all dates are valid but the century of one is ambiguous.
        """
        days = self._parse_days(order)
        if not self._max_year and days.notna().all():
            self._check_century(days.dt.year[self._has_short_year], column_name)
        has_timezone = bool(self._times.str.contains(r"[Z+-]|UTC").any())
        codes, times = pd.factorize(self._times)
        midnight = pd.Timestamp("2000-01-01", tz="UTC" if has_timezone else None)
        offsets = pd.to_datetime("2000-01-01 " + times, format="mixed", utc=has_timezone, errors="coerce") - midnight
        timestamps = days + offsets.take(codes).to_numpy().astype("timedelta64[us]")
        return (timestamps.dt.tz_localize("UTC") if has_timezone else timestamps).reindex(self._index)

    def _check_century(self, years: pd.Series, column_name: str) -> None:
        """Reject a future year that is distant, or that would be as near to the past years a century earlier."""
        current_year = datetime.date.today().year
        past_years, future_years = years[years <= current_year], years[years > current_year]
        latest_year = future_years.max()
        fits_earlier = past_years.max() - (future_years.min() - 100) <= latest_year - past_years.min()
        if latest_year > current_year + MAX_YEARS_AHEAD or fits_earlier:
            raise AmbiguousDateError(
                f"Column {column_name!r} contains {self._strings[future_years.idxmax()]!r}, whose year may be "
                f"{latest_year - 100} or {latest_year}. Pass the latest possible year: --max-year {current_year} or "
                f"--max-year {latest_year} (in read_table, max_year)."
            )

    def _parse_days(self, default_order: str) -> pd.Series:
        orders = self._fixed_orders.replace("", default_order)
        components = {}
        for letter, name in (("y", "year"), ("m", "month"), ("d", "day")):
            indices = orders.map({order: order.index(letter) for order in ("dmy", "mdy", "ymd")}).to_numpy(int)
            components[name] = pd.Series(self._date_fields.to_numpy(int)[range(len(indices)), indices], orders.index)
        year = components["year"]
        max_year = self._max_year or DEFAULT_MAX_YEAR
        components["year"] = year.where(year > 99, max_year - (max_year - year) % 100)
        return pd.to_datetime(pd.DataFrame(components), errors="coerce").dt.as_unit("us")


def _parse_field(field: pd.Series) -> pd.Series:
    """Convert month names, ordinals such as "3rd" and digit strings to integers."""
    integers = {
        token: _MONTHS.index(token[:3]) + 1 if token[0].isalpha() else int(token.rstrip("stndrh"))
        for token in field.unique()
    }
    return field.map(integers)
