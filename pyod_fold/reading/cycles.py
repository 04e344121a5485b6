"""Turn stamps that start over, at midnight or at New Year, into time elapsed."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ..core.data.rows import Ints
from .dates import LEAP_YEAR
from .order import direction, is_in_order

_DAY = 86_400 * 10**6
_LEAP_DAY = 59  # Days after New Year.


def over_midnight(times: pd.TimedeltaIndex, name: Hashable, after: int | None) -> pd.TimedeltaIndex:
    """Count from the first midnight. In a stream, `after` is the tick that it has reached."""
    ticks = times.as_unit("us").asi8
    return _following(ticks + _DAY * _turns(ticks, _DAY, name, "date"), _DAY, after)


def over_new_year(dates: pd.DatetimeIndex, name: Hashable, after: int | None) -> pd.TimedeltaIndex:
    """Count from the first New Year. A year is a leap year if it has a row on 29 February."""
    ticks = (dates - pd.Timestamp(f"{LEAP_YEAR}")).as_unit("us").asi8
    years, days = _turns(ticks, 366 * _DAY, name, "year"), ticks // _DAY
    leap_years = np.unique(years[days == _LEAP_DAY])
    if len(leap_years) and after is not None:
        raise ValueError(
            f"Column {name!r} holds 29 February but no year, so a stream cannot count the days "
            "that follow. Add the year to the stamps."
        )
    is_past_february = days > _LEAP_DAY
    leap_days = np.searchsorted(leap_years, years + is_past_february)
    return _following(
        ticks + _DAY * (365 * years + leap_days - is_past_february), 365 * _DAY, after
    )


def _turns(ticks: Ints, period: int, name: Hashable, lacking: str) -> Ints:
    """Return how often the clock has started over before each row."""
    steps = np.diff(ticks, prepend=ticks[0])
    shortest_way = ((steps + period // 2) % period - period // 2).cumsum()
    sign = direction(shortest_way)
    turns = sign * (sign * steps < -period // 2).cumsum()
    if turns.any() and not is_in_order(ticks + period * turns):
        raise ValueError(
            f"The times in {name!r} have no {lacking}, and the rows are not in time order, so "
            f"their order is unclear. Add the {lacking} to the stamps, or sort the rows."
        )
    return turns - turns.min()


def _following(ticks: Ints, period: int, after: int | None) -> pd.TimedeltaIndex:
    turns = 0 if after is None else max(0, round((after - int(ticks[0])) / period))
    return pd.TimedeltaIndex((ticks + period * turns).astype("m8[us]"))
