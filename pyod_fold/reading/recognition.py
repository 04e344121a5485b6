"""Tell a clock from a measurement, by one column's name and values."""

import re
from collections.abc import Hashable
from enum import Enum, auto

import numpy as np
import pandas as pd

from . import numeric_stamps
from .clock import holds_dates, holds_times_of_day, typed
from .order import is_in_order

_TIME_NAME = re.compile(
    r"(unix|epoch|date)?[ _]?(time|timestamp|date|ts|ds|epoch)([ _(\[]+\w{1,7}[)\]]?)?"
)
_STAMP_NAME = re.compile(r"stamp|epoch|unix|(?<![a-z])date|_at$|(?<![a-z])[td]s$")
_FEWEST_DATES = 32  # Fewer numbers under another name could spell dates by chance.


class Verdict(Enum):
    """What a column of numbers or durations is."""

    CLOCK = auto()
    CHANNEL = auto()
    UNCLEAR = auto()


def is_clock(column: pd.Series) -> bool:
    """Tell whether a column on its own is beyond doubt a clock."""
    return holds_stamps(column) or judge(column) is Verdict.CLOCK


def could_be_clock(column: pd.Series) -> bool:
    """Tell whether numbers that are known to be no measurement look like a clock."""
    if judge(column) is not Verdict.CHANNEL:
        return True
    is_hinted = column.dtype.kind in "iuf" and "time" in _words(column.name)
    return is_hinted and column.nunique() > 1 and is_in_order(column.dropna().to_numpy())


def judge(column: pd.Series) -> Verdict:
    """Tell a clock of numbers or durations from a measurement, by its name and its values."""
    words = _words(column.name)
    is_named_so, is_stamp = _TIME_NAME.fullmatch(words), _STAMP_NAME.search(words)
    is_hinted = is_named_so or is_stamp or "time" in words
    if not is_hinted and column.dtype.kind in "iuf" and not _starts_like_date(column):
        return Verdict.CHANNEL
    try:
        values = typed(column).dropna()
    except ValueError:  # Not all numbers: reading it as a channel names the value.
        return Verdict.CHANNEL
    if values.dtype.kind not in "iufm" or values.nunique() < 2:
        return Verdict.CHANNEL

    if values.dtype.kind == "m":
        seconds = values.dt.total_seconds().to_numpy()
        if not is_in_order(seconds):
            return Verdict.CHANNEL
        is_clear = is_named_so or "elapsed" in words or _is_even(seconds)
        return Verdict.CLOCK if is_clear else Verdict.UNCLEAR

    numbers = values.to_numpy()
    date_format, in_order = numeric_stamps.date_format(numbers, column.name), is_in_order(numbers)
    if numeric_stamps.spells_dates(date_format):
        is_clear = is_named_so or is_stamp or (in_order and values.nunique() >= _FEWEST_DATES)
        return Verdict.CLOCK if is_clear else Verdict.CHANNEL
    if (is_named_so and in_order) or (is_stamp and date_format):
        return Verdict.CLOCK
    if date_format and (is_named_so or (is_hinted and in_order)):
        # A counter such as cpu_time can pass through the range of Unix time, but not evenly.
        return Verdict.CLOCK if _is_even(numbers) else Verdict.UNCLEAR
    return Verdict.CHANNEL


def holds_stamps(column: pd.Series) -> bool:
    """Tell whether a column holds dates or times of day, which cannot be readings."""
    return holds_dates(column) or holds_times_of_day(column)


def holds_days(column: pd.Series) -> bool:
    """Tell whether a column holds dates such as 20250101, to go with a time of day."""
    if column.dtype.kind not in "iuf" or not is_time_name(column.name):
        return False
    numbers = column.dropna().to_numpy()
    return len(numbers) > 0 and numeric_stamps.date_format(numbers, column.name) == "%Y%m%d"


def completes_days(column: pd.Series, stamped: list[pd.Series]) -> bool:
    """Tell whether durations are the times of day to a column of days, as SQL drivers give them."""
    if column.dtype.kind != "m" or _words(column.name) != "time" or len(stamped) > 1:
        return False
    return bool(2 * stamped[0].nunique() <= len(column) and column.max() < pd.Timedelta(days=1))


def is_time_name(name: Hashable) -> bool:
    """Tell whether a name is one that clocks go by."""
    words = _words(name)
    return bool(_TIME_NAME.fullmatch(words) or _STAMP_NAME.search(words))


def _starts_like_date(column: pd.Series) -> bool:
    first = next((value for value in column.array[:5] if not pd.isna(value)), 0)
    return numeric_stamps.could_spell_date(float(first))


def _is_even(times: np.ndarray) -> bool:
    """Tell whether most steps are the same, to within rounding."""
    steps = np.diff(np.unique(times)).astype(float)
    return bool(np.isclose(steps, np.median(steps), rtol=1e-5, atol=0).mean() > 0.5)


def _words(name: Hashable) -> str:
    """Return a name in lower case, with createdAt as created_at."""
    text = str(name).strip(" \ufeff")
    if _TIME_NAME.fullmatch(text.lower()):
        return text.lower()
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text).lower()
