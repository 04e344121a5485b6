"""Rows for a stream: numbers, records by name, or anything that `read` takes as one series."""

from contextlib import suppress
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..core.data.rows import Rows
from .clock import Timestamps, read_numbers
from .containers import as_dict, as_frame, from_records, has_named_columns, is_record, is_records
from .layout import Layout
from .table import Table, checked, read_one


def read_live(data: Any, layout: Layout, latest: int | None = None) -> Table | None:
    """Read one row or many, or return None if there are none.

    `latest` is the time that the stream has reached, for stamps that lack the date or the year.
    """
    channels = len(layout.names)
    if isinstance(data, pd.Series) and (channels > 1 or layout.names[0] in list(data.index[:3])):
        data = [data] if layout.named else data.to_numpy()
    elif not isinstance(data, pd.Series) and is_record(data):
        data = [data]

    if is_records(data):
        if len(data) == 1 and (table := _plain_row(as_dict(data[0]), layout)):
            return checked(table)
        data = from_records(data, layout.names)
    elif has_named_columns(data):
        data = as_frame(data)
    elif not isinstance(data, pd.Series):
        data = np.atleast_1d(data)
        if data.ndim == 1 and data.size and channels > 1:
            data = data[None]
    table = read_one(data, layout, after=latest or 0) if len(data) else None
    return table if table and len(table.rows) else None


def _plain_row(record: dict[Any, Any], layout: Layout) -> Table | None:
    """Read the usual record, of numbers and perhaps a time, without the cost of a DataFrame."""
    readings = [record.get(name) for name in layout.names]
    others = [name for name in record if name not in layout.names]
    if len(others) > 1 or not all(isinstance(reading, Real) for reading in readings):
        return None
    values = np.array([readings], dtype=float)
    if not others:
        return None if layout.is_time_declared else Table(Rows(values), layout)
    times = _plain_time(record[others[0]], others[0], layout)
    if times is None:
        return None
    rows = Rows(values, times.ticks, times.clock)
    return Table(rows, layout, times.stamps, times.stamps, labels=times.labels)


def _plain_time(stamp: Any, name: Any, layout: Layout) -> Timestamps | None:
    if isinstance(stamp, datetime):
        return None if stamp is pd.NaT else Timestamps(pd.DatetimeIndex([stamp]))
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
