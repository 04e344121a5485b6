"""Rows for a stream: numbers, records by name, or anything that `read` takes as one series."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..core.data.clock import Clock
from ..core.data.rows import Rows
from . import dates
from .clock import TICKS_PER_SECOND, Timestamps, read_numbers
from .containers import (
    ROW_LABEL,
    as_dict,
    as_frame,
    from_records,
    has_named_columns,
    is_record,
    is_records,
)
from .layout import Layout
from .table import Table, checked, read_one


@dataclass(frozen=True, slots=True)
class Reading:
    """One row of a lone channel, whatever that is called."""

    value: Any
    stamp: dict[Hashable, Any]
    """The rest of its record."""


def read_live(data: Any, layout: Layout, latest: int | None = None) -> Table | None:
    """Read one row or many, or return None if there are none.

    `latest` is the time that the stream has reached, for stamps that lack the date or the year.
    """
    if isinstance(data, Table):
        return data
    if hasattr(type(data), "static_covariates") and len(data):
        return read_one(data, layout, after=latest or 0)  # A DataFrame would lose some of it.
    if isinstance(data, Reading):
        data = data.stamp | {layout.names[0]: data.value}
    channels = len(layout.names)
    if isinstance(data, pd.Series) and (channels > 1 or _names_a_channel(data, layout)):
        data = [data] if layout.named else data.to_numpy()
    elif not isinstance(data, pd.Series) and is_record(data):
        data = [data]

    if is_records(data):
        if len(data) == 1 and (table := _plain_row(as_dict(data[0]), layout)):
            return checked(table)
        data = from_records(data, layout.names)
    elif has_named_columns(data):
        data = as_frame(data)
        if table := _plain_frame(data, layout):
            return checked(table)
    elif not isinstance(data, pd.Series):
        data = np.atleast_1d(data)
        if data.ndim == 1 and data.size and channels > 1:
            data = data[None]
    table = read_one(data, layout, after=latest or 0) if len(data) else None
    return table if table and len(table.rows) else None


def read_moment(
    moment: Any, clock: Clock, layout: Layout, labels: pd.Index, offset: int
) -> tuple[Any, int]:
    """Return one time as a label, and as an instant among rows with such `labels`.

    Those rows' local time is `offset` ticks ahead of their instants.
    """
    if isinstance(moment, Real) and (layout.number_formats or clock.unit == "number"):
        return moment, int(read_numbers(np.array([moment]), "the time", layout).ticks[0])
    if clock.unit == "number" or isinstance(moment, Real):
        wanted = {"number": "number", "date": "date", "duration": "duration"}[clock.unit]
        raise ValueError(f"The rows' times are {wanted}s, and {moment!r} is not. Give it as one.")
    if clock.unit == "duration":
        return (span := pd.Timedelta(moment)), span.value // 1000
    stamp = _stamp(moment, layout)
    if clock.zone is not None:
        convert = stamp.tz_convert if stamp.tz else partial(stamp.tz_localize, ambiguous=True)
        stamp = convert(clock.zone)
    elif stamp.tz and len(labels) and getattr(labels[0], "tz", True) is None:
        raise ValueError(
            f"{stamp} has a time zone, and the rows' times have none. Give it as the rows' clock "
            "shows it, without a zone."
        )
    return stamp, stamp.value // 1000 - (0 if stamp.tz else offset)


def _stamp(moment: Any, layout: Layout) -> pd.Timestamp:
    """Read day and month in the order that the rows have them in."""
    if isinstance(moment, str) and layout.date_order and moment[:1].isdigit():
        found = dates.parse(pd.Series([moment]), "the time", layout.date_order)
        return (found.local if found.instants is None else found.instants)[0]
    return pd.Timestamp(moment)


def _names_a_channel(data: pd.Series, layout: Layout) -> bool:
    """Tell the record of a lone channel from a run of its readings."""
    is_by_row = data.index.dtype.kind in "iufmM"
    return not is_by_row and layout.names[0] in list(data.index[:3])


def _plain_frame(frame: pd.DataFrame, layout: Layout) -> Table | None:
    """Read a single row as a record, unless its index or its columns need thought."""
    index, is_dated = frame.index, isinstance(frame.index, pd.DatetimeIndex)
    is_numbered = isinstance(index, pd.RangeIndex) and index.name is None
    if len(index) != 1 or not (
        layout.named and (is_numbered or (is_dated and not layout.is_time_declared))
    ):
        return None
    names, (readings,) = frame.columns.tolist(), frame.to_numpy()
    record = dict(zip(names, readings.tolist(), strict=True))
    if len(record) < len(names) or (ROW_LABEL in record and is_dated):
        return None
    table = _plain_row(record | {ROW_LABEL: index[0]} if is_dated else record, layout)
    return replace(table, index=index) if table and table.stamps is None else table


def _plain_row(record: dict[Any, Any], layout: Layout) -> Table | None:
    """Read the usual record, of numbers and perhaps a time, without the cost of a DataFrame."""
    readings = [record.get(name) for name in layout.names]
    others = [name for name in record if name not in layout.names]
    if len(others) > 1 or not all(isinstance(reading, float | Real) for reading in readings):
        return None
    values = np.array([readings], dtype=float)
    if not others:
        return None if layout.is_time_declared else Table(Rows(values), layout)
    if isinstance(stamp := record[others[0]], datetime) and stamp is not pd.NaT:
        stamp = pd.Timestamp(stamp)  # An Index would cost more than judging the row does.
        ticks = np.array([stamp.asm8], "datetime64[us]").view(np.int64)
        rows = Rows(values, ticks, Clock("date", TICKS_PER_SECOND, stamp.tz))
        return Table(rows, layout, stamps=np.array([stamp], object))
    times = _plain_time(stamp, others[0], layout)
    if times is None:
        return None
    rows = Rows(values, times.ticks, times.clock)
    return Table(rows, layout, times.stamps, times.stamps, labels=times.labels)


def _plain_time(stamp: Any, name: Any, layout: Layout) -> Timestamps | None:
    if isinstance(stamp, str) and "-" in stamp:
        with suppress(ValueError):
            parsed = datetime.fromisoformat(stamp)
            stamps = pd.DatetimeIndex([parsed])
            if parsed.tzinfo is None:
                return Timestamps(stamps)
            return Timestamps(stamps.tz_localize(None), stamps)
    if isinstance(stamp, Real) and [name] == layout.time_columns and not pd.isna(stamp):
        return read_numbers(np.array([stamp]), name, layout)
    return None
