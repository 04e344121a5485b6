"""Rows for a stream: numbers, records by name, or anything that `read` takes as one series."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..core.data.rows import Rows
from .clock import Timestamps
from .table import Layout, Table, checked, read_one

_ROW_LABEL = "Index"  # As `DataFrame.itertuples` calls it.


def read_live(data: Any, layout: Layout) -> Table | None:
    """Read one row or many, or return None if there are none."""
    channels = len(layout.names)
    if isinstance(data, pd.Series) and (channels > 1 or layout.names[0] in list(data.index[:3])):
        data = [data] if layout.named else data.to_numpy()
    elif _is_record(data) and not isinstance(data, pd.Series):
        data = [data]

    if isinstance(data, list | tuple) and data and _is_record(data[0]):
        records = [_as_dict(row) for row in data]
        if len(records) == 1 and (table := _plain_row(records[0], layout)):
            return checked(table)
        data = pd.DataFrame(records)
        if _ROW_LABEL in data and _ROW_LABEL not in layout.names:
            data = data.set_index(_ROW_LABEL)
    elif not hasattr(data, "columns") and not isinstance(data, pd.Series):
        data = np.atleast_1d(data)
        if data.ndim == 1 and data.size and channels > 1:
            data = data[None]
    table = read_one(data, layout) if len(data) else None
    return table if table and len(table.rows) else None


def _is_record(row: Any) -> bool:
    return hasattr(type(row), "_asdict") or isinstance(row, Mapping | pd.Series)


def _as_dict(row: Any) -> dict[Any, Any]:
    if isinstance(row, pd.Series):
        return dict(row.items()) | (
            {_ROW_LABEL: row.name} if isinstance(row.name, datetime) else {}
        )
    return dict(row if isinstance(row, Mapping) else row._asdict())


def _plain_row(record: dict[Any, Any], layout: Layout) -> Table | None:
    """Read the usual record, of numbers and perhaps a time, without the cost of a DataFrame."""
    readings = [record.get(name) for name in layout.names]
    others = [value for name, value in record.items() if name not in layout.names]
    if not all(isinstance(reading, Real) for reading in readings):
        return None
    values = np.array([readings], dtype=float)
    if not others:
        return Table(Rows(values), layout)
    stamp = others[0]
    if isinstance(stamp, str) and "-" in stamp:
        with suppress(ValueError):
            stamp = datetime.fromisoformat(stamp)
    if len(others) > 1 or not isinstance(stamp, datetime) or stamp is pd.NaT:
        return None
    times = Timestamps(pd.DatetimeIndex([stamp]), None)
    return Table(Rows(values, times.ticks, times.clock), layout, times.stamps, times.stamps)
