"""Split data into the series of a fleet or a comparison."""

from collections.abc import Hashable, Mapping
from datetime import datetime
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from . import columns
from .clock import instants, read_clock
from .containers import (
    ROW_LABEL,
    as_frame,
    from_records,
    has_named_columns,
    is_dict_of_columns,
    is_record,
    is_records,
)
from .layout import Layout
from .live import Reading
from .long_tables import refuse_several_series
from .recognition import is_clock
from .time_columns import find_clock


def is_dict_of_series(data: Any, time_column: Any) -> bool:
    """Tell series by name from the columns of one table, of which one is then the clock."""
    if not isinstance(data, Mapping):
        return False
    names = columns.as_spelt(list(data), Layout.declared(time_column).time_columns)
    if not is_dict_of_columns(data) or any(map(_is_table, data.values())):
        return True
    if time_column is not None:
        return not any(name in data for name in names)
    return not any(is_clock(pd.Series(values, name=name)) for name, values in data.items())


def split(data: Any, id_column: Any, time_column: Any) -> dict[Hashable, Any]:
    """Return each series by name or position. A table has one for each id, or else each channel."""
    if hasattr(data, "ngroups"):
        return _by_group(data)
    if id_column is not None:
        return _by_id(*_with_ids(data, id_column))
    if is_dict_of_series(data, time_column):
        return dict(data)
    if has_named_columns(data):
        return dict(_wide(as_frame(data), Layout.declared(time_column)).items())
    if isinstance(data, pd.Series):
        return dict(zip(_distinct(data.index), data, strict=True))
    return dict(enumerate(data))


def split_live(data: Any, id_column: Any, layout: Layout) -> dict[Hashable, Any]:
    """Return each series' next rows, which may be as few as one reading."""
    ids, clock = [] if id_column is None else _listed(id_column), layout.time_columns
    if isinstance(data, list | tuple) and not data:
        return {}
    if isinstance(data, Mapping):
        is_row = any(isinstance(each, str | datetime) for each in data.values())
        if not (is_row or data.keys() & columns.as_spelt(list(data), ids + clock)):
            return dict(data)
    data = [data] if is_record(data) else data
    data = from_records(data) if is_records(data) else data
    if not ids or hasattr(data, "ngroups"):
        is_named = clock and set(clock) <= set(getattr(data, "columns", ()))
        time_column = clock if is_named else None
        if not (isinstance(data, pd.DataFrame) and len(data) == 1):
            return split(data, None, time_column)
        return _readings(_wide(data, Layout.declared(time_column)), clock)
    frame, names = _with_ids(data, ids)
    is_numbered = frame.index.dtype.kind in "iu" and frame.index.name is None
    if frame.duplicated(names).any() or not (is_numbered or frame.index.dtype.kind == "M"):
        return _by_id(frame, names)
    # One row each, and a record costs far less to make and to read than a table.
    keys, rest = frame.set_index(names).index, frame.drop(columns=names)
    if isinstance(rest.index, pd.DatetimeIndex):
        rest = rest.reset_index(names=rest.index.name or ROW_LABEL)
    return dict(zip(keys.tolist(), _records(rest, layout), strict=True))


def grouped_by(data: Any) -> list[Hashable] | None:
    """Return the names by which a pandas groupby tells its series apart."""
    if not hasattr(data, "ngroups"):
        return None
    keys = _listed(data.level if data.keys is None else data.keys)
    names = (getattr(key, "name", getattr(key, "key", key)) for key in keys)
    return [name for name in names if isinstance(name, Hashable)]


def _by_id(frame: pd.DataFrame, names: list[Hashable]) -> dict[Hashable, Any]:
    return _by_group(frame.groupby(names, sort=False, observed=True))


def _by_group(groups: Any) -> dict[Hashable, Any]:
    keys = grouped_by(groups) or []
    return {
        name[0] if isinstance(name, tuple) and len(name) == 1 else name: _without(rows, keys)
        for name, rows in groups
    }


def _listed(names: Any) -> list[Any]:
    return names if isinstance(names, list) else [names]


def _without(rows: Any, ids: list[Hashable]) -> Any:
    index = rows.index
    if index.nlevels > 1 and (
        levels := [id for id in ids if id in (*index.names, *range(index.nlevels))]
    ):
        rows = rows.droplevel(levels)
    return rows.drop(columns=ids, errors="ignore") if rows.ndim > 1 else rows


def _is_table(values: Any) -> bool:
    try:
        return has_named_columns(values) or np.ndim(values) != 1
    except ValueError:  # Of uneven lengths, and so no column.
        return True


def _with_ids(data: Any, id_column: Any) -> tuple[pd.DataFrame, list[Hashable]]:
    """Return a long table with its ids as columns, and their names as it spells them."""
    if not has_named_columns(data):
        raise ValueError(f"id_column needs one table of all series; got a {type(data).__name__}.")
    frame = as_frame(data)
    wanted = _listed(id_column)
    if isinstance(frame.index, pd.MultiIndex):  # A level without a name goes by its position.
        levels = [level if name is None else name for level, name in enumerate(frame.index.names)]
        frame = frame.rename_axis(levels)
    if in_index := [name for name in wanted if name in frame.index.names and name not in frame]:
        frame = frame.reset_index(in_index)
    names = columns.as_spelt(list(frame.columns), wanted)
    if missing := [name for name in names if name not in frame]:
        raise ValueError(
            f"id_column names {missing}, but the data's columns are {list(frame.columns)}. "
            "Add the column, or correct id_column."
        )
    frame = frame.dropna(how="all")
    if (nameless := frame[names].isna().any(axis=1)).any():
        raise ValueError(
            f"Row {nameless.idxmax()} has no {id_column!r}. Give it one, or drop the row."
        )
    return frame, names


def _records(rows: pd.DataFrame, layout: Layout) -> list[Any]:
    """Split a table into rows. Those of a lone channel share their stamps, which saves time."""
    (channel, *others), types = layout.names, rows.dtypes
    clock = types.drop(channel, errors="ignore")
    # Objects can be equal and yet be spelt differently, as times in two zones are.
    if others or (len(types), len(clock)) != (2, 1) or clock.iloc[0] == np.dtype(object):
        return list(rows.to_dict("records"))
    codes, times = rows[clock.index[0]].factorize(use_na_sentinel=False)
    stamps = [{clock.index[0]: time} for time in times]
    each = zip(rows[channel].tolist(), codes.tolist(), strict=True)
    return [Reading(value, stamps[code]) for value, code in each]


def _readings(row: pd.DataFrame, clock: list[Hashable]) -> dict[Hashable, Any]:
    """Split one row of a wide table. A Series for each column would cost more than judging it."""
    index = row.index
    is_timed = isinstance(index, pd.DatetimeIndex) or [index.name] == clock
    if not (is_timed or (index.name is None and index.tolist() == [0])):  # Its label must stay.
        return dict(row.items())
    stamp = {index.name or ROW_LABEL: index[0]} if is_timed else {}
    values = zip(row.columns, row.to_numpy()[0].tolist(), strict=True)
    return {name: Reading(value, stamp) for name, value in values}


def _wide(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Return a column for each series, by the clock."""
    frame = (
        frame.set_axis(_distinct(frame.columns), axis=1) if frame.columns.has_duplicates else frame
    )
    frame = columns.without_leftovers(frame, keeping=layout.time_columns)
    source = find_clock(frame, layout)
    if source.columns:
        times, timed = read_clock(source.columns, layout)
        refuse_several_series(frame, source, timed, instants(times.ticks, times.labels))
        frame = frame.drop(columns=source.not_channels).set_index(source.columns)
    return frame


def _distinct(names: pd.Index) -> list[Hashable]:
    """Tell the repeats of a name apart, as `read_csv` does."""
    taken, found = set(names), list(names)
    for place in np.flatnonzero(names.duplicated()):
        numbered = (f"{names[place]}.{number}" for number in count(1))
        found[place] = next(name for name in numbered if name not in taken)
        taken.add(found[place])
    return found
