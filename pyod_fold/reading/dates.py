"""Have pandas parse dates written as text, without guessing where they are ambiguous."""

import re
import warnings
from collections.abc import Hashable
from contextlib import suppress
from datetime import timezone
from typing import NamedTuple

import numpy as np
import pandas as pd

LEAP_YEAR = 2000
"""Stands in for a missing year, as it has every day."""

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
_QUARTER = r"\d{4}-?Q[1-4]"
TIME_OF_DAY = re.compile(_TIME, re.I)
DATE = re.compile(
    r"(?<![\w.-])(?:\d{1,4}([-/.])\d\d?\1\d{1,4}(?!\.?\d)|\d{8}[T ]\d)"
    rf"|^(?:\d{{4}}-\d\d|\d\d?/\d{{4}}|{_QUARTER}|\d\d?[-/.]\d\d?\.? +{_TIME})$"
    rf"|\d[ /-]?{_MONTH}(?![a-z])|\b{_MONTH}[ -]+\d",
    re.I,
)
_NO_YEAR = re.compile(
    rf"^(?:[a-z]{{3}},? )?({_MONTH}[ -]+\d\d?|\d\d?[ -]{_MONTH}|\d\d?([-/.])\d\d?)\.?"
    rf"((?:,? +{_TIME})?)$",
    re.I,
)
_ZONE = re.compile(r"^(.*:\d\d[\d.,]*(?: ?[APap][Mm])?|\d{8}T\d+) ?(Z|[A-Z]{3,4}|[+-][\d:]{2,5})$")
_THREE_NUMBERS = re.compile(r"^(.*?)(?<!\d)(\d{1,2})([-/.])(\d{1,2})\3(\d{4}|\d\d)(?!\d)(.*)$")
_YEAR_FIRST = re.compile(r"\d{4}[-/.]\d")
_MONTH_YEAR = "%b-%y"  # As spreadsheets write months.
_ORDERS = {4: ("%d %m %Y", "%m %d %Y"), 2: ("%d %m %y", "%m %d %y", "%y %m %d")}


class Dates(NamedTuple):
    """A column of text, parsed."""

    local: pd.DatetimeIndex
    """The times as written, without a zone."""
    instants: pd.DatetimeIndex | None
    """The same with their offsets from UTC applied, if they have any."""
    order: str | None
    """How dates such as 01/02/24 were read, if that is settled."""
    has_year: bool


def parse(text: pd.Series, name: Hashable, order: str | None) -> Dates:
    """Parse text that has no blanks. `order` is the one that the training data had, if any."""
    if all(re.fullmatch(_QUARTER, one) for one in text):
        return Dates(pd.PeriodIndex(text, freq="Q").to_timestamp(), None, order, True)
    if order == _MONTH_YEAR or _steps_by_months(text):
        with suppress(ValueError):
            months = pd.DatetimeIndex(pd.to_datetime(text, format=_MONTH_YEAR))
            return Dates(months, None, _MONTH_YEAR, True)
    written, offsets = text, None
    if any(map(_ZONE.match, text.to_numpy(object))):
        text, offsets = _without_zones(text, name)
    has_year = not _NO_YEAR.match(text.iloc[0])
    if not has_year:
        text = text.str.replace(_NO_YEAR, _with_year, regex=True)
    if _has_open_order(text.iloc[0]):
        text, order = _year_first(text, written, name, order)
    local = _to_datetime(text, written, name)
    if offsets is None:
        return Dates(local, None, order, has_year)
    zone = timezone(offsets[0] if offsets.nunique() == 1 else pd.Timedelta(0))
    return Dates(local, (local - offsets).tz_localize("UTC").tz_convert(zone), order, has_year)


def since_midnight(text: pd.Series, name: Hashable) -> pd.TimedeltaIndex:
    """Parse times of day."""
    stamps = _to_datetime(f"{LEAP_YEAR}-01-01 " + text, text, name)
    return stamps - stamps.normalize()


def unreadable(value: object, name: Hashable, is_first: bool = False) -> ValueError:
    """Return the error for a value that is no time."""
    where = "The index" if name is None else f"Column {name!r}"
    remedy = "Correct or drop that row, or convert the times with pandas.to_datetime first."
    if is_first:
        remedy += " If a title stands above the header, pass skiprows= to pandas.read_csv."
    return ValueError(
        f"{where} holds times, but {value!r} is not one, or is not spelt like the others. {remedy}"
    )


def _without_zones(text: pd.Series, name: Hashable) -> tuple[pd.Series, pd.TimedeltaIndex | None]:
    """Split off offsets from UTC. pandas keeps local time only if they are all the same."""
    local, zones = (part for _, part in text.str.extract(_ZONE).items())
    if zones.hasnans:
        raise unreadable(text[zones.isna() == zones.notna().iloc[0]].iloc[0], name)
    zones = zones.replace({"UTC": "Z", "GMT": "Z"})
    if zones.str.fullmatch("[A-Z]{3,4}").any():  # Names such as CST stand for several offsets.
        return local, None
    midnights = pd.to_datetime(
        f"{LEAP_YEAR}-01-01T00:00" + zones, format="ISO8601", utc=True, errors="coerce"
    )
    if midnights.hasnans:
        raise unreadable(text[midnights.isna()].iloc[0], name)
    return local, pd.TimedeltaIndex(pd.Timestamp(f"{LEAP_YEAR}", tz="UTC") - midnights)


def _steps_by_months(text: pd.Series) -> bool:
    """Tell Jan-24, Feb-24, Mar-24 from days without a year, such as Jan-24, Jan-25, Jan-26."""
    return bool(re.fullmatch(r"[A-Za-z]{3}-\d\d", text.iloc[0])) and (
        text.iloc[:3].str[:3].nunique() == 3
    )


def _with_year(found: re.Match[str]) -> str:
    day, separator, time = found.groups()
    return f"{day}{separator or ' '}{LEAP_YEAR}{time}"


def _has_open_order(text: str) -> bool:
    return bool(_THREE_NUMBERS.match(text)) and not _YEAR_FIRST.search(text)


def _year_first(
    text: pd.Series, written: pd.Series, name: Hashable, order: str | None
) -> tuple[pd.Series, str | None]:
    """Respell dates such as 01/02/24 in the one order that fits the whole column."""
    parts = text.str.extract(_THREE_NUMBERS)
    numbers = (parts[1] + " " + parts[3] + " " + parts[4]).fillna(text)
    orders = _ORDERS[len(parts[4].iloc[0])]
    readings = {each: pd.to_datetime(numbers, format=each, errors="coerce") for each in orders}
    fitting = {each: days for each, days in readings.items() if not days.hasnans}
    if not fitting:
        closest = max(readings.values(), key=pd.Series.count)
        raise unreadable(written[closest.isna()].iloc[0], name)
    days, *others = fitting.values()
    if order in fitting:
        days = fitting[order]
    elif not others or not all(days.equals(other) for other in others):  # 01/01 settles nothing.
        order = _likeliest(fitting, is_dotted=parts[2].iloc[0] == ".")
        if order is None:
            raise ValueError(
                f"{written.iloc[0]!r} in column {name!r} could be day-first or month-first. "
                "Convert the column with pandas.to_datetime(..., format=...) first."
            )
        days = fitting[order]
    time_of_day = (parts[0] + parts[5]).str.strip(" ,T")
    return (days.astype("string") + " " + time_of_day).str.strip(), order


def _likeliest(readings: dict[str, pd.Series], is_dotted: bool) -> str | None:
    """Prefer even steps, and then the shortest span: a swap turns days into months or years."""

    def oddness(order: str) -> tuple[int, float]:
        steps = np.diff(np.unique(readings[order])) / np.timedelta64(1, "D")
        if not len(steps):
            return 0, 0
        return round(np.log2(steps.max() / np.median(steps))), steps.sum()

    best, *others = sorted(readings, key=oddness)
    tied = [each for each in others if oddness(each) == oddness(best)]
    # Dates with dots are day-first by custom, and that reading is listed first.
    is_clear = is_dotted or all(readings[each].equals(readings[best]) for each in tied)
    return best if is_clear else None


def _to_datetime(text: pd.Series, written: pd.Series, name: Hashable) -> pd.DatetimeIndex:
    with suppress(ValueError):
        return pd.DatetimeIndex(pd.to_datetime(text, format="ISO8601")).tz_localize(None)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        stamps = pd.to_datetime(text, errors="coerce")
    # Rows spelt unlike the first are read one by one, unless pandas would have to guess.
    others = text[stamps.isna()]
    others = others[[bool(DATE.search(one)) and not _has_open_order(one) for one in others]]
    if len(others):
        stamps = stamps.fillna(pd.to_datetime(others, format="mixed", errors="coerce"))
    if stamps.hasnans:
        raise unreadable(written[stamps.isna()].iloc[0], name, pd.isna(stamps.iloc[0]))
    return pd.DatetimeIndex(stamps).tz_localize(None)
