"""Read stamps that are numbers: Unix time, dates such as 202501011200, or a plain count."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from .dates import unreadable

type NumberFormat = str | int
"""A unit of Unix time, a format of `strptime`, or a count's ticks to one of its units."""

UNIX = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_FIRST_SECOND, _LAST_SECOND = 631_152_000, 4_102_444_800  # 1990 and 2100.
_DIGITS = {"%Y%m": 6, "%Y%m%d": 8, "%Y%m%d%H": 10, "%Y%m%d%H%M": 12, "%Y%m%d%H%M%S": 14}
_FIRST_YEAR, _LAST_YEAR = 1800, 2100
_STATED_UNIT = re.compile(r"[ _(\[](s|ms|us|ns)[)\]]?$")
_NEARLY_ALL = 0.99  # If this share are dates, the others are mistakes, and this is no count.
_MOST_TICKS = 9e18


def choose_format(
    numbers: np.ndarray, name: Hashable, known: Sequence[NumberFormat] = ()
) -> NumberFormat:
    """Return the first of the `known` formats that fits, or else the one that the numbers show."""
    for each in known:
        if _has_room(numbers, each) if isinstance(each, int) else _are_dates(numbers, each):
            return each
    if any(isinstance(each, int) for each in known):
        raise ValueError(
            f"Column {name!r} holds the time {numbers.max()}, far beyond those in training. "
            "Give both the same unit, or fit again."
        )
    return date_format(numbers, name) or count_ticks(numbers)


def date_format(numbers: np.ndarray, name: Hashable) -> str | None:
    """Return the format in which these numbers are dates, if there is one."""
    stated = _STATED_UNIT.search(str(name).strip().lower())
    # 2025010112 is also Unix time, but no run of Unix times spells dates throughout.
    formats = [stated[1]] if stated else [*_DIGITS, *UNIX]
    return next((each for each in formats if _are_dates(numbers, each)), None)


def spells_dates(number_format: str | None) -> bool:
    """Tell formats such as 20250101, which a measurement cannot keep to, from Unix time."""
    return number_format in _DIGITS


def could_spell_date(number: float) -> bool:
    """Tell cheaply whether a number has the length and the year of a date such as 20250101."""
    return any(_has_year(number, digits) for digits in _DIGITS.values() if digits >= 8)


def count_ticks(numbers: np.ndarray) -> int:
    """Return ticks to a unit that resolve a count's steps and leave it room to grow."""
    steps = np.diff(np.unique(numbers))
    step = np.median(steps) if len(steps) else 1
    fine_enough = [ticks for ticks in (1, 10**6, 10**12) if ticks * float(step) >= 1000]
    choices = (*fine_enough[:1], 10**6, 1)
    return next((ticks for ticks in choices if _has_room(numbers, ticks)), 1)


def to_dates(numbers: np.ndarray, number_format: str, name: Hashable) -> pd.DatetimeIndex:
    """Return the dates. Unix time is in UTC."""
    if number_format in _DIGITS:
        dates = _spelt(numbers, number_format)
        if dates.hasnans:
            raise unreadable(numbers[dates.isna()][0].item(), name)
        return dates
    if not (fits := _in_unix_range(numbers, number_format)).all():
        raise unreadable(numbers[~fits][0].item(), name)
    dates = pd.to_datetime(numbers, unit=number_format, utc=True)
    return dates.round("us") if numbers.dtype.kind == "f" else dates


def _are_dates(numbers: np.ndarray, number_format: str) -> bool:
    if number_format in UNIX:
        return bool(_in_unix_range(numbers, number_format).mean() >= _NEARLY_ALL)
    if _has_year(numbers, _DIGITS[number_format]).mean() < _NEARLY_ALL:
        return False
    return bool(_spelt(numbers, number_format).notna().mean() >= _NEARLY_ALL)


def _in_unix_range(numbers: np.ndarray, unit: str) -> np.ndarray:
    seconds = numbers / UNIX[unit]
    return (seconds >= _FIRST_SECOND) & (seconds < _LAST_SECOND)


def _has_year(numbers: np.ndarray | float, digits: int) -> np.ndarray:
    years = np.divide(numbers, 10.0 ** (digits - 4))
    return (years >= _FIRST_YEAR) & (years <= _LAST_YEAR)


def _spelt(numbers: np.ndarray, number_format: str) -> pd.DatetimeIndex:
    digits = _DIGITS[number_format]
    whole = np.where(_has_year(numbers, digits), numbers, 0)
    text = np.where(whole % 1 == 0, whole, 0).astype(np.int64).astype(str)
    dates = pd.to_datetime(text, format=number_format, errors="coerce")
    # strptime would carry second 60 or 61 into the next minute.
    return dates.where(whole % 100 < 60)


def _has_room(numbers: np.ndarray, ticks: int) -> bool:
    return float(np.abs(numbers).max(initial=0)) * ticks < _MOST_TICKS
