"""Match labels or scores to the rows of a series: by time, else by index, else by position."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.data.rows import Floats
from ..reading import Layout, Table, columns
from ..reading.clock import read_clock
from ..reading.containers import as_frame, as_matrix, has_named_columns
from ..reading.time_columns import find_clock

_BY_POSITION = "To match them by position, pass a NumPy array."


def aligned(given: Any, table: Table, what: str) -> Floats:
    """Return `given` for each of the table's rows, in time order, with NaN where it has none.

    The shape is (rows, columns). `what` names the values in messages.
    """
    if isinstance(given, pd.Series):
        given = given.to_frame(what)
    elif has_named_columns(given):
        given = columns.without_leftovers(as_frame(given))
    elif np.isscalar(given):
        raise ValueError(f"{what} must hold a value for each row; got {given!r}.")
    else:
        return _by_position(_numbers(pd.DataFrame(as_matrix(given)), what), table, what)

    clock = find_clock(given, _clock_layout(given, table))
    values = _numbers(given.drop(columns=clock.not_channels), what)
    if not clock.not_channels and table.index is not None and given.index.equals(table.index):
        return _by_position(values, table, what)
    if clock.columns and table.stamps is not None:
        times, timed = read_clock(clock.columns, table.layout)
        return _by_time(values[timed], _moments(times.stamps, times.labels), table, what)
    if clock.not_channels:
        _check_order(pd.Index(clock.columns[0]), what)
    return _by_index(values, given.index, table, what)


def _numbers(frame: pd.DataFrame, what: str) -> Floats:
    try:
        return columns.numbers(frame)
    except ValueError as error:  # Its remedies are for channels.
        raise ValueError(
            f"{what} must be numbers or booleans, but start with {frame.iloc[0].tolist()}. "
            "Encode any text as numbers."
        ) from error


def _clock_layout(frame: pd.DataFrame, table: Table) -> Layout:
    """Look for the data's own clock first. A lone column holds the values, whatever its name."""
    found = [*(frame.columns if frame.shape[1] > 1 else []), *frame.index.names]
    names = columns.as_spelt(found, table.layout.time_columns)
    if names and all(name in found for name in names):
        return Layout.declared(names)
    return Layout([], is_time_declared=frame.shape[1] == 1)


def _by_position(values: Floats, table: Table, what: str) -> Floats:
    rows = len(table.rows if table.index is None else table.index)
    if len(values) != rows:
        raise ValueError(
            f"Got {len(values)} {what} for {rows} rows. Pass one for each row, or give both the "
            f"data and the {what} an index to match them by."
        )
    return values if table.order is None else values[table.order]


def _by_time(values: Floats, times: pd.Index, table: Table, what: str) -> Floats:
    ours = _moments(table.stamps, table.labels)
    if _kind(times) != _kind(ours):
        raise ValueError(
            f"The {what} are stamped with {_kind(times)}, but the data with {_kind(ours)}. "
            f"Give both the same kind of time. {_BY_POSITION}"
        )
    as_given = np.arange(len(ours)) if table.order is None else table.order.argsort()
    if times.equals(ours[as_given]):  # Row for row, so repeated times are no obstacle.
        return values[as_given.argsort()]
    return _looked_up(values, times, ours, what)


def _by_index(values: Floats, index: pd.Index, table: Table, what: str) -> Floats:
    own = pd.RangeIndex(0) if table.index is None else table.index
    choices = [own if table.order is None else own[table.order]]
    if table.stamps is not None:  # A clock of numbers need not be recognised as one by its name.
        choices.append(table.row_names)
    shared = [
        int(keys.isin(index).sum()) if keys.nlevels == index.nlevels else 0 for keys in choices
    ]
    if not any(shared) and (_counts_rows(own) or _counts_rows(index)):
        _check_order(index, what)
        return _by_position(values, table, what)

    best, *others = [
        _looked_up(values, index, keys, what)
        for keys, count in zip(choices, shared, strict=True)
        if count == max(shared)
    ]
    if not all(np.array_equal(best, other, equal_nan=True) for other in others):
        raise ValueError(
            f"The index of the {what} fits both the data's index and its clock, in different "
            f"ways. Pass the {what} as a table with the clock's column. {_BY_POSITION}"
        )
    return best


def _looked_up(values: Floats, index: pd.Index, keys: pd.Index, what: str) -> Floats:
    needed = index.isin(keys) if keys.nlevels == index.nlevels else np.zeros(len(index), bool)
    if not needed.any():
        raise ValueError(
            f"The {what} and the data have no row in common: they start at {index[0]} and "
            f"{keys[0]}. Give both the same index. {_BY_POSITION}"
        )
    frame = pd.DataFrame(values, index)[needed]
    distinct = frame[~frame.index.duplicated()]
    differing = ~np.isclose(distinct.reindex(frame.index), frame, 0, 0, equal_nan=True).all(axis=1)
    if differing.any():
        raise ValueError(
            f"The {what} hold different values for {frame.index[differing][0]}, so it is unclear "
            f"which row has which. Give each row its own time or index. {_BY_POSITION}"
        )
    return distinct.reindex(keys).to_numpy()


def _check_order(index: pd.Index, what: str) -> None:
    if not index.is_monotonic_increasing:
        raise ValueError(
            f"The {what} are not in the order of their index or times, and the data has none like "
            f"them to match by. Sort the {what}, or give the data the same index. {_BY_POSITION}"
        )


def _counts_rows(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def _moments(stamps: pd.Index, labels: pd.Index | None) -> pd.Index:
    """Return times that compare rightly, however they were spelt."""
    if isinstance(labels, pd.DatetimeIndex):  # These keep the offset that `stamps` dropped.
        return labels
    return stamps.total_seconds() if isinstance(stamps, pd.TimedeltaIndex) else stamps


def _kind(times: pd.Index) -> str:
    if not isinstance(times, pd.DatetimeIndex):
        return "numbers or durations"
    return "dates without a time zone" if times.tz is None else "dates in a time zone"
