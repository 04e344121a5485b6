"""Parse dates written as text, without guessing where they are ambiguous."""

import re
import warnings
from collections.abc import Hashable
from contextlib import suppress

import numpy as np
import pandas as pd

_YEAR_FIRST = re.compile(r"\d{4}[-/.]\d")
_THREE_NUMBERS = re.compile(r"^(.*?)(?<!\d)(\d{1,2})([-/.])(\d{1,2})\3(\d{4}|\d\d)(?!\d)(.*)$")
_ORDERS = {4: ("%d %m %Y", "%m %d %Y"), 2: ("%d %m %y", "%m %d %y", "%y %m %d")}


def parse(
    text: pd.Series, name: Hashable, order: str | None
) -> tuple[pd.DatetimeIndex, str | None]:
    """Return the times and, for dates such as 01/02/24, the order in which they were read.

    `order` is the one that the training data had, if any.
    """
    first = next(iter(text.dropna()), "")
    found = _THREE_NUMBERS.match(first)
    if not found or _YEAR_FIRST.search(first):
        return _parse_plain(text, name), order

    parts = text.str.extract(_THREE_NUMBERS)
    numbers = (parts[1] + " " + parts[3] + " " + parts[4]).fillna(text)
    orders = _ORDERS[len(found[5])]
    readings = {each: pd.to_datetime(numbers, format=each, errors="coerce") for each in orders}
    fitting = {each: days for each, days in readings.items() if days.count() == text.count()}
    if not fitting:
        raise _unreadable(text, max(readings.values(), key=pd.Series.count), name)
    if order not in fitting:
        order = _likeliest(fitting, is_dotted=found[3] == ".")
    if order is None:
        raise ValueError(
            f"{first!r} in column {name!r} could be day-first or month-first. "
            "Convert the column with pandas.to_datetime(..., format=...) first."
        )
    time_of_day = (parts[0] + parts[5]).str.strip(" ,T")
    return _parse_plain(
        (fitting[order].astype("string") + " " + time_of_day).str.strip(), name
    ), order


def _likeliest(readings: dict[str, pd.Series], is_dotted: bool) -> str | None:
    """Prefer even steps, and then the shortest span: a swap turns days into months or years."""

    def oddness(order: str) -> tuple[int, float]:
        steps = np.diff(np.unique(readings[order].dropna())) / np.timedelta64(1, "D")
        if not len(steps):
            return 0, 0
        return round(np.log2(steps.max() / np.median(steps))), steps.sum()

    best, *others = sorted(readings, key=oddness)
    tied = [each for each in others if oddness(each) == oddness(best)]
    # Dates with dots are day-first by custom, and that reading is listed first.
    is_clear = is_dotted or all(readings[each].equals(readings[best]) for each in tied)
    return best if is_clear else None


def _parse_plain(text: pd.Series, name: Hashable) -> pd.DatetimeIndex:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for spelling in ("ISO8601", None, "mixed"):
            for utc in (False, True):  # Offsets that vary have no one time zone but UTC.
                with suppress(ValueError):
                    return pd.DatetimeIndex(pd.to_datetime(text, format=spelling, utc=utc))
        raise _unreadable(
            text, pd.to_datetime(text, format="mixed", errors="coerce", utc=True), name
        )


def _unreadable(text: pd.Series, parsed: pd.Series, name: Hashable) -> ValueError:
    value = next(iter(text[parsed.isna() & text.notna()]), "")
    return ValueError(
        f"Column {name!r} holds times, but {value!r} is not one. "
        "Correct or drop that row, or convert the column with pandas.to_datetime first."
    )
