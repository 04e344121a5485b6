"""Recognise timestamps however they are spelt, and put rows in their order."""

import re
import warnings
from collections.abc import Hashable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from ..core.rows import Ints

_TIME_NAME = re.compile(
    r"(unix|epoch|date)?[ _]?(time|timestamp|date|ts|ds|epoch)([ _(]+\w{1,7}\)?)?"
)
_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?", re.IGNORECASE)
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d{4}-\d\d$|\d{8}T\d|\d[ -][a-z]{3}|[a-z]{3}\.? \d", re.I)
_DAY_AND_MONTH = re.compile(r"\d{1,2}([-/.])\d{1,2}\1\d")
_FIRST_EPOCH = 1e8  # 1973, in seconds.


class Clock(NamedTuple):
    """A timestamp for each row."""

    stamps: pd.Index
    name: Hashable
    day_first: bool | None = None
    """How dates such as 01/02/2024 were read, if the question came up."""

    @property
    def ticks(self) -> Ints:
        """The stamps as integers: nanoseconds, or thousandths of a numeric clock's unit."""
        if isinstance(self.stamps, pd.DatetimeIndex | pd.TimedeltaIndex):
            return np.asarray(self.stamps.as_unit("ns").values).view(np.int64)
        numbers = self.stamps.to_numpy(float)
        return np.where(np.abs(numbers) < 1e15, numbers * 1000, numbers).round().astype(int)


def holds_time(column: pd.Series | pd.Index) -> bool:
    """Tell whether a column or index is made of dates or times, as text or as such."""
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if types.is_numeric_dtype(column.dtype):
        return False
    first = _first_text(column)
    return bool(_TIME_OF_DAY.fullmatch(first) or _DATE.search(first))


def counts_time(column: pd.Series | pd.Index) -> bool:
    """Tell a numeric clock, such as Unix time, from a measurement that is called "time"."""
    if column.dtype.kind not in "iuf" or not _TIME_NAME.fullmatch(str(column.name).strip().lower()):
        return False
    known = column.dropna()
    moves_on = known.is_monotonic_increasing or known.is_monotonic_decreasing
    return len(known) > 0 and bool(moves_on or known.min() > _FIRST_EPOCH)


def read_clock(columns: list[pd.Series], day_first: bool | None) -> Clock:
    """Read one time column, or a date column and a time-of-day column."""
    columns = sorted(columns, key=_is_time_of_day)
    column, name = columns[0], columns[0].name
    if len(columns) == 2 and _is_time_of_day(columns[1]) and not _is_time_of_day(column):
        column = _text(column) + " " + _text(columns[1])
    elif len(columns) > 1:
        names = [column.name for column in columns]
        raise ValueError(f"Columns {names} all hold times. Keep one, and drop the others.")

    if isinstance(column.dtype, pd.PeriodDtype):
        return Clock(pd.PeriodIndex(column).to_timestamp(), name)
    if column.dtype.kind in "iufmM":
        return Clock(pd.Index(column), name)
    text = _text(column)
    if _is_time_of_day(column):
        stamps = _parse(text, name, False)
        elapsed = pd.Series(stamps - stamps.normalize())
        midnights = (elapsed.diff() < pd.Timedelta(hours=-12)).cumsum()
        return Clock(pd.Index(elapsed + pd.to_timedelta(midnights, unit="D")), name)
    if not (numeric := _DAY_AND_MONTH.match(_first_text(column))):
        return Clock(_parse(text, name, False), name)
    if day_first is None:
        day_first = numeric[1] == "." or _is_day_first(text, name)
    return Clock(_parse(text, name, day_first), name, day_first)


def time_order(ticks: Ints, clock: Clock) -> Ints | None:
    """Return the positions that put rows in time order, or None if they are in it already."""
    steps = np.diff(ticks)
    if (steps >= 0).all():
        return None
    if (steps <= 0).all():
        return np.arange(len(ticks))[::-1]
    order = ticks.argsort(kind="stable")
    tied = np.flatnonzero((np.diff(ticks[order]) == 0) & (np.diff(order) > 1))
    if len(tied):
        raise ValueError(
            f"Time in {clock.name!r} goes backwards and {clock.stamps[order[tied[0]]]} comes up "
            "twice, so the rows' order is unclear. If the clocks changed, give the column its time "
            "zone. If these are several series, pass them as a list. Otherwise sort the rows."
        )
    return order


def _is_day_first(text: pd.Series, name: Hashable) -> bool:
    """Take the reading that fits every row and, as a swap makes days into months, spans less."""
    leading = text.str.extract(r"^(\d+)\D(\d+)").astype(float)
    if (leading > 12).any(axis=None):
        return bool((leading[0] > 12).any())
    month_first, day_first = (_parse(text, name, flag) for flag in (False, True))
    spans = [stamps.max() - stamps.min() for stamps in (month_first, day_first)]
    if spans[0] == spans[1] and not month_first.equals(day_first):
        raise ValueError(
            f"{_first_text(text)!r} in column {name!r} could be day-first or month-first. "
            "Convert the column with pandas.to_datetime(..., dayfirst=...) first."
        )
    return bool(spans[1] < spans[0])


def _parse(text: pd.Series, name: Hashable, day_first: bool) -> pd.DatetimeIndex:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for spelling in ("ISO8601", None, "mixed"):
            for utc in (False, True):  # Offsets that vary have no one time zone but UTC.
                with suppress(ValueError):
                    parsed = pd.to_datetime(text, format=spelling, dayfirst=day_first, utc=utc)
                    return pd.DatetimeIndex(parsed)
        parsed = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    unread = text[parsed.isna() & text.notna()]
    raise ValueError(
        f"Column {name!r} holds times, but {_first_text(unread)!r} is not one. "
        "Correct or drop that row, or convert the column with pandas.to_datetime first."
    )


def _is_time_of_day(column: pd.Series) -> bool:
    return bool(_TIME_OF_DAY.fullmatch(_first_text(column)))


def _text(column: pd.Series) -> pd.Series:
    return column.astype("string").str.strip().replace("", pd.NA)


def _first_text(column: pd.Series | pd.Index) -> str:
    texts = (str(value).strip() for value in column if not np.all(pd.isna(value)))
    return next(filter(None, texts), "")
