"""Decide which of a frame's columns, or its index, is the clock."""

import warnings
from collections.abc import Hashable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from .clock import holds_dates, instants, read_clock
from .columns import as_spelt
from .layout import Layout
from .recognition import (
    Verdict,
    completes_days,
    could_be_clock,
    holds_days,
    holds_stamps,
    is_clock,
    is_time_name,
    judge,
)


class Source(NamedTuple):
    """Where a frame's times are."""

    columns: list[pd.Series]
    """The clock's columns or index levels, if there is a clock."""
    not_channels: list[Hashable]
    """The frame's columns that are the clock, or other timestamps."""


def find_clock(frame: pd.DataFrame, layout: Layout) -> Source:
    """Take the clock that is named or was learnt, else the index, else a column beyond doubt."""
    spare = _spare_columns(frame, layout)
    levels = _levels(frame.index)
    clock = _named(frame, spare, levels, layout) or _time_index(levels)
    is_guessed = not layout.is_time_declared or bool(layout.names and layout.time_columns)
    if not clock and is_guessed:
        clock = _guess([frame[name] for name in spare], layout)

    # A Series cannot hold both a time and a reading, so there the name is not asked for.
    stands_in = bool(clock) and bool(layout.names or frame.shape[1] == 1)
    if layout.is_time_declared and layout.time_columns and not stands_in:
        found = [*frame.columns, *frame.index.names]
        if missing := [n for n in as_spelt(found, layout.time_columns) if n not in found]:
            raise ValueError(
                f"time_column names {missing}, but the data's columns are {list(frame.columns)}. "
                "Add the column, or correct time_column."
            )
    names = [column.name for column in clock if column.name in spare]
    return Source(clock, names + _other_stamps(frame, spare, clock, layout))


def _spare_columns(frame: pd.DataFrame, layout: Layout) -> list[Hashable]:
    """Return the columns that are not known to be channels."""
    found = list(frame.columns)
    if not layout.named:
        return [] if len(found) == len(layout.names) else found
    channels = set(as_spelt(found, layout.names))
    return [name for name in found if name not in channels]


def _levels(index: pd.Index) -> list[pd.Series]:
    if isinstance(index, pd.RangeIndex) and index.name is None:
        return []
    return [pd.Series(index.get_level_values(level)) for level in range(index.nlevels)]


def _named(
    frame: pd.DataFrame, spare: list[Hashable], levels: list[pd.Series], layout: Layout
) -> list[pd.Series]:
    if not layout.time_columns:
        return []
    by_name = {level.name: level for level in levels}
    found = [*spare, *by_name]
    names = as_spelt(found, layout.time_columns)
    if not all(name in found for name in names):
        return []
    return [frame[name] if name in spare else by_name[name] for name in names]


def _time_index(levels: list[pd.Series]) -> list[pd.Series]:
    """Return the levels that hold times. An index is no measurement, so doubt is no bar."""
    stamped = [level for level in levels if level.dtype.kind == "m" or holds_stamps(level)]
    return stamped or [level for level in levels if could_be_clock(level)]


def _guess(columns: list[pd.Series], layout: Layout) -> list[pd.Series]:
    if stamped := [column for column in columns if holds_stamps(column)]:
        if any(map(holds_dates, stamped)):
            return stamped + [each for each in columns if completes_days(each, stamped)]
        return [column for column in columns if holds_days(column)] + stamped
    if layout.named:  # These are no channels, so a duration or a time's name is sign enough.
        durations = [column for column in columns if column.dtype.kind == "m"]
        return durations or [each for each in columns if is_time_name(each.name) or is_clock(each)]
    verdicts = [(column, judge(column)) for column in columns]
    if clocks := [column for column, verdict in verdicts if verdict is Verdict.CLOCK]:
        return clocks
    for column, verdict in verdicts:
        if verdict is Verdict.UNCLEAR:
            raise ValueError(
                f"Column {column.name!r}, which starts at {column.dropna().iloc[0]}, could be the "
                f"clock or a measurement. Pass time_column={column.name!r} if it is the clock, "
                "and time_column=[] if no column is."
            )
    return []


def _other_stamps(
    frame: pd.DataFrame, spare: list[Hashable], clock: list[pd.Series], layout: Layout
) -> list[Hashable]:
    """Return the columns beside the clock that repeat it, or hold dates and so are no readings."""
    if not clock or not spare:
        return []
    used = {column.name for column in clock}
    kinds = {name: dtype.kind for name, dtype in frame.dtypes.items()}
    others = [name for name in spare if name not in used and kinds[name] != "m"]
    stamped = [n for n in others if kinds[n] not in "biuf" and holds_stamps(frame[n])]
    copies = [
        name
        for name in others
        if name not in stamped and is_time_name(name) and _repeats([frame[name]], clock)
    ]
    is_unasked = stamped and not layout.names and not layout.is_time_declared
    if is_unasked and not _repeats([frame[name] for name in stamped], clock):
        warnings.warn(
            f"The index is the clock, so the times in {stamped} are left out. Drop them, convert "
            "them to numbers or durations to score them, or name the clock with time_column=.",
            stacklevel=2,
        )
    return stamped + copies


def _repeats(columns: list[pd.Series], clock: list[pd.Series]) -> bool:
    with suppress(ValueError):
        ours, theirs = (read_clock(each, Layout([]))[0] for each in (columns, clock))
        return np.array_equal(
            instants(ours.ticks, ours.labels), instants(theirs.ticks, theirs.labels)
        )
    return False
