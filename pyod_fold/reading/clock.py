"""Read a time column, however it is spelt, as the core's ticks."""

import re
from collections.abc import Callable, Hashable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.data.clock import Clock
from ..core.data.rows import Ints, Mask
from . import cycles, dates, numeric_stamps
from .layout import Layout
from .numeric_stamps import NumberFormat

TICKS_PER_SECOND = 1_000_000
_BLANKS = ("", "nan", "NaN", "NaT", "None")
_NUMBER = re.compile(r"-?\d+(\.\d*)?")
_DURATION = re.compile(r"-?\d+ days?,? \+?\d+:.*")


class Timestamps(NamedTuple):
    """The times of the rows that have one."""

    stamps: pd.Index
    """Dates, durations or counts."""
    labels: pd.Index | None = None
    """What the user calls them, where that is not `stamps`."""
    date_order: str | None = None
    number_format: NumberFormat | None = None

    @property
    def clock(self) -> Clock:
        """The unit and zone of `ticks`."""
        if isinstance(self.number_format, int):
            return Clock("number", self.number_format)
        if isinstance(self.stamps, pd.TimedeltaIndex):
            return Clock("duration", TICKS_PER_SECOND)
        return Clock("date", TICKS_PER_SECOND, self.stamps.tz)

    @property
    def ticks(self) -> Ints:
        """The stamps as integers."""
        if not isinstance(self.number_format, int):
            return self.stamps.as_unit("us").asi8.copy()
        counts = self.stamps.to_numpy()
        if counts.dtype.kind == "f":
            return (counts.astype(float) * self.number_format).round().astype(np.int64)
        return counts.astype(np.int64) * self.number_format


def stamps_of(ticks: Ints, clock: Clock) -> pd.Index:
    """Return ticks as dates, or else as counts."""
    if clock.unit != "date":
        return pd.Index(ticks / clock.ticks)
    return pd.to_datetime(ticks, unit="us", utc=True).tz_convert(clock.zone)


def instants(ticks: Ints, labels: pd.Index | None) -> Ints:
    """Return the ticks to order rows by. Local time can step back where UTC does not."""
    return Timestamps(labels).ticks if isinstance(labels, pd.DatetimeIndex) else ticks


def holds_dates(column: pd.Series | pd.Index) -> bool:
    """Tell whether a column is made of dates, as text or as such."""
    is_typed = column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)
    return is_typed or _mostly(column, dates.DATE.search)


def holds_times_of_day(column: pd.Series | pd.Index) -> bool:
    """Tell whether a column is made of text such as 13:45."""
    return _mostly(column, dates.TIME_OF_DAY.fullmatch)


def typed(column: pd.Series) -> pd.Series:
    """Convert text that spells numbers or durations. Tidy other text, with NA for blanks."""
    if column.dtype.kind in "iufmM" or isinstance(column.dtype, pd.PeriodDtype):
        return column
    text = column.astype("string").str.strip()
    text = text.mask(text.isin(_BLANKS))
    for pattern, convert in ((_NUMBER, pd.to_numeric), (_DURATION, pd.to_timedelta)):
        if _mostly(text, pattern.fullmatch):
            values = convert(text, errors="coerce")
            if (unread := values.isna() & text.notna()).any():
                raise dates.unreadable(text[unread].iloc[0], column.name)
            return values
    return text


def read_clock(
    columns: list[pd.Series], layout: Layout, after: int | None = None
) -> tuple[Timestamps, Mask]:
    """Read one time column, or a date and a time of day. Also mark the rows that have a time.

    In a stream, `after` is the tick that it has reached.
    """
    columns = [typed(column) for column in columns]
    timed = np.logical_and.reduce([column.notna().to_numpy() for column in columns])
    if not timed.any():
        return Timestamps(pd.DatetimeIndex([])), timed
    if not timed.all():
        columns = [column[timed] for column in columns]
    if len(columns) == 1:
        return _read_column(columns[0], layout, after), timed
    return _read_date_and_time(columns, layout, after), timed


def read_numbers(numbers: np.ndarray, name: Hashable, layout: Layout) -> Timestamps:
    """Read numeric stamps as the training data's were read, if they can be."""
    if np.isinf(numbers).any():
        raise dates.unreadable(np.inf, name)
    number_format = numeric_stamps.choose_format(numbers, name, layout.number_formats)
    given = pd.Index(numbers, name=name)
    if isinstance(number_format, int):
        return Timestamps(given, number_format=number_format)
    stamps = numeric_stamps.to_dates(numbers, number_format, name)
    return Timestamps(stamps, None if number_format == "%Y%m%d" else given, None, number_format)


def _read_column(column: pd.Series, layout: Layout, after: int | None) -> Timestamps:
    name, kind = column.name, column.dtype.kind
    if isinstance(column.dtype, pd.PeriodDtype):
        return Timestamps(pd.PeriodIndex(column).to_timestamp())
    if kind in "mM":
        return Timestamps(pd.DatetimeIndex(column) if kind == "M" else pd.TimedeltaIndex(column))
    if kind in "iuf":
        return read_numbers(column.to_numpy(), name, layout)
    text = column.reset_index(drop=True)
    if holds_times_of_day(text):
        return Timestamps(cycles.over_midnight(dates.since_midnight(text, name), name, after))
    found = dates.parse(text, name, layout.date_order)
    if found.has_year:
        return Timestamps(found.local, found.instants, found.order)
    # Without the year there are no weekdays, so these are not put on a calendar.
    return Timestamps(cycles.over_new_year(found.local, name, after), pd.Index(text), found.order)


def _read_date_and_time(columns: list[pd.Series], layout: Layout, after: int | None) -> Timestamps:
    times = [each for each in columns if each.dtype.kind == "m" or holds_times_of_day(each)]
    if len(columns) == 2 and len(times) == 1:
        (time,), (date,) = times, [each for each in columns if each is not times[0]]
        days, time = _read_column(date, layout, after), time.reset_index(drop=True)
        is_text = time.dtype.kind != "m"
        elapsed = dates.since_midnight(time, time.name) if is_text else pd.TimedeltaIndex(time)
        if days.clock.unit == "duration" and days.labels is not None:
            labels = days.labels + " " + time.astype("string").to_numpy()
            return days._replace(stamps=days.stamps + elapsed, labels=labels)
        if days.clock.unit == "date":
            local = days.stamps.tz_localize(None)
            if (local == local.normalize()).all():
                return days._replace(stamps=local + elapsed, labels=None)
            if (local == local.normalize() + elapsed).all():
                return days
    raise ValueError(
        f"Columns {[column.name for column in columns]} all hold times, but are not a date and "
        "its time of day. Name the clock with time_column=, or combine them into one column."
    )


def _mostly(column: pd.Series | pd.Index, matches: Callable[[str], object]) -> bool:
    """Judge text by its first few values, so that a stray one is reported as such."""
    if column.dtype.kind in "biufcmM":
        return False
    texts = list(islice(_texts(column), 5))
    return 2 * sum(bool(matches(text)) for text in texts) > len(texts)


def _texts(column: pd.Series | pd.Index) -> Iterator[str]:
    texts = (str(value).strip() for value in column if not np.all(pd.isna(value)))
    return (text for text in texts if text not in _BLANKS)
