"""Split data into the series of a fleet or a comparison."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from . import columns
from .clock import instants, read_clock
from .containers import as_frame, has_named_columns, is_dict_of_columns
from .layout import Layout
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
    if id_column is not None:
        return _by_id(data, id_column)
    if is_dict_of_series(data, time_column):
        return dict(data)
    if has_named_columns(data):
        return _by_column(as_frame(data), Layout.declared(time_column))
    return dict(data.items() if hasattr(data, "items") else enumerate(data))


def _is_table(values: Any) -> bool:
    try:
        return has_named_columns(values) or np.ndim(values) != 1
    except ValueError:  # Of uneven lengths, and so no column.
        return True


def _by_id(data: Any, id_column: Any) -> dict[Hashable, pd.DataFrame]:
    if not has_named_columns(data):
        raise ValueError(f"id_column needs one table of all series; got a {type(data).__name__}.")
    frame = as_frame(data)
    wanted = id_column if isinstance(id_column, list) else [id_column]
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
    groups = frame.groupby(names if len(names) > 1 else names[0], sort=False, observed=True)
    return {name: rows.drop(columns=names) for name, rows in groups}


def _by_column(frame: pd.DataFrame, layout: Layout) -> dict[Hashable, pd.Series]:
    frame = columns.without_leftovers(frame, keeping=layout.time_columns)
    source = find_clock(frame, layout)
    if source.columns:
        times, timed = read_clock(source.columns, layout)
        refuse_several_series(frame, source, timed, instants(times.ticks, times.labels))
        frame = frame.drop(columns=source.not_channels).set_index(source.columns)
    return dict(frame.items())
