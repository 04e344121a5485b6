"""Recognise timestamps however they are spelt, and put rows in their order."""

import re
from collections.abc import Hashable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from ..core.data.clock import Clock
from ..core.data.rows import Ints
from . import dates

_TIME_NAME = re.compile(
    r"(unix|epoch|date)?[ _]?(time|timestamp|date|ts|ds|epoch)([ _(\[]+\w{1,7}[)\]]?)?"
)
_HINTS_AT_TIME = re.compile(r"time|date|stamp|epoch|_at$|_ts$")
_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?", re.IGNORECASE)
_DATE = re.compile(
    r"\d+[-/.]\d+[-/.]\d+|\d{4}-\d\d$|\d{8}[T ]\d|"
    r"\d[ -]?[a-z]{3}[ -]?\d|\d[ -][a-z]{3}|[a-z]{3}\.? \d",
    re.I,
)
_TICKS = 1_000_000
_FIRST_EPOCH = 1.9e7  # Below both Unix times since 1971 and dates written as 20240131.


class Timestamps(NamedTuple):
    """A timestamp for each row."""

    stamps: pd.Index
    name: Hashable
    date_order: str | None = None
    """How dates such as 01/02/2024 were read, if the question came up."""

    @property
    def clock(self) -> Clock:
        """The unit and zone of `ticks`."""
        if isinstance(self.stamps, pd.DatetimeIndex):
            return Clock("date", _TICKS, self.stamps.tz)
        if isinstance(self.stamps, pd.TimedeltaIndex):
            return Clock("duration", _TICKS)
        would_overflow = np.abs(self.stamps.to_numpy(float)).max(initial=0) * _TICKS > 9e18
        return Clock("number", 1 if would_overflow else _TICKS)

    @property
    def ticks(self) -> Ints:
        """The stamps as integers."""
        if isinstance(self.stamps, pd.DatetimeIndex | pd.TimedeltaIndex):
            return self.stamps.as_unit("us").astype(np.int64).to_numpy()
        return (self.stamps.to_numpy(float) * self.clock.ticks).round().astype(np.int64)


def holds_time(column: pd.Series | pd.Index) -> bool:
    """Tell whether a column or index is made of dates or times, as text or as such."""
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if types.is_numeric_dtype(column.dtype):
        return False
    texts = list(islice(_texts(column), 5))
    return 2 * sum(bool(_TIME_OF_DAY.fullmatch(one) or _DATE.search(one)) for one in texts) > len(
        texts
    )


def counts_time(column: pd.Series | pd.Index) -> bool:
    """Tell a numeric clock, such as Unix time, from a measurement that is called "time"."""
    name = str(column.name).strip().lower()
    is_named_so = _TIME_NAME.fullmatch(name)
    if column.dtype.kind not in "iuf" or not (is_named_so or _HINTS_AT_TIME.search(name)):
        return False
    known = column.dropna()
    moves_on = known.is_monotonic_increasing or known.is_monotonic_decreasing
    signs = [moves_on and known.nunique() > 1, len(known) > 0 and known.min() > _FIRST_EPOCH]
    return any(signs) if is_named_so else all(signs)


def read_clock(columns: list[pd.Series], date_order: str | None) -> Timestamps:
    """Read one time column, or a date column and a time-of-day column."""
    columns = sorted(columns, key=_is_time_of_day)
    column, name = columns[0], columns[0].name
    if len(columns) == 2 and _is_time_of_day(columns[1]) and not _is_time_of_day(column):
        column = _text(column) + " " + _text(columns[1])
    elif len(columns) > 1:
        names = [column.name for column in columns]
        raise ValueError(f"Columns {names} all hold times. Keep one, and drop the others.")

    if isinstance(column.dtype, pd.PeriodDtype):
        return Timestamps(pd.PeriodIndex(column).to_timestamp(), name)
    if column.dtype.kind in "iu" and column.between(19_000_101, 21_001_231).all():
        days = pd.to_datetime(column.astype(str), format="%Y%m%d", errors="coerce")
        column = days if days.notna().all() else column
    if column.dtype.kind in "iufmM":
        return Timestamps(pd.Index(column), name)
    stamps, date_order = dates.parse(_text(column), name, date_order)
    if _is_time_of_day(column):
        elapsed = pd.Series(stamps - stamps.normalize())
        midnights = (elapsed.diff() < pd.Timedelta(hours=-12)).cumsum()
        return Timestamps(pd.Index(elapsed + pd.to_timedelta(midnights, unit="D")), name)
    return Timestamps(stamps, name, date_order)


def time_order(ticks: Ints, clock: Timestamps) -> Ints | None:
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


def _is_time_of_day(column: pd.Series) -> bool:
    return bool(_TIME_OF_DAY.fullmatch(next(_texts(column), "")))


def _text(column: pd.Series) -> pd.Series:
    return column.astype("string").str.strip().replace("", pd.NA)


def _texts(column: pd.Series | pd.Index) -> Iterator[str]:
    return filter(None, (str(value).strip() for value in column if not np.all(pd.isna(value))))
