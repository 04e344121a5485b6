"""Arrays, Series, DataFrames and lists of them, as rows in time order."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from ..core.data.rows import Floats, Ints, Rows
from . import columns
from .clock import Timestamps, counts_time, holds_time, read_clock, time_order

MOST_CHANNELS = 2000
_SHORTEST_SERIES = 32


@dataclass(frozen=True)
class Layout:
    """The columns of the training data, which scored data must share."""

    names: list[Hashable]
    named: bool = False
    """Whether the names are the user's. Otherwise they are positions."""
    numeric_clock: Hashable | None = None
    date_order: str | None = None


@dataclass(frozen=True)
class Table:
    """One series, ready for the core, with the way back to the user's rows."""

    rows: Rows
    layout: Layout
    index: pd.Index | None = None
    """The user's row labels, in the user's order."""
    stamps: pd.Index | None = None
    """The user's timestamps, in time order."""
    order: Ints | None = None
    """Where each of `rows` stood, if they were sorted or empty ones were skipped."""

    @property
    def row_names(self) -> pd.Index:
        """What to call each of `rows`."""
        if self.stamps is not None:
            return self.stamps
        return pd.RangeIndex(len(self.rows)) if self.index is None else self.index

    def head(self, length: int) -> "Table":
        """Return the first rows, forgetting the user's order."""
        return Table(
            self.rows[:length],
            self.layout,
            self.row_names[:length],
            self.stamps if self.stamps is None else self.stamps[:length],
        )

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Put one value per row back in the user's order. Empty rows get 0."""
        if self.order is None or self.index is None:
            return values
        restored = np.zeros((len(self.index), *values.shape[1:]), dtype=values.dtype)
        restored[self.order] = values
        return restored


def is_many(data: Any) -> bool:
    """Tell a list of series from a list of rows."""
    if not isinstance(data, list | tuple) or not data or not hasattr(data[0], "shape"):
        return isinstance(data, list) and bool(data) and isinstance(data[0], Table)
    if not isinstance(data[0], np.ndarray | np.generic) or data[0].ndim != 1:
        return len(data[0].shape) > 0
    length = data[0].size
    if length > len(data) or any(len(item) != length for item in data):
        return True
    if length >= _SHORTEST_SERIES:
        raise ValueError(
            f"A list of {len(data)} arrays of length {length} could be rows or series. For rows, "
            "pass numpy.stack(data). For series, give each the shape (rows, 1)."
        )
    return False


def read_training(data: Any) -> list[Table]:
    """Read training data. The first series sets the layout."""
    first, *others = data if is_many(data) else [data]
    tables = [read_one(first, None)]
    tables += [read_one(item, tables[0].layout) for item in others]
    blank = np.all([np.isnan(table.rows.values).all(axis=0) for table in tables], axis=0)
    if blank.any():
        name = tables[0].layout.names[blank.argmax()]
        raise ValueError(f"Column {name!r} holds no readings, only NaN. Drop it.")
    return tables


def read(data: Any, layout: Layout) -> list[Table]:
    """Read data to score."""
    return [read_one(item, layout) for item in (data if is_many(data) else [data])]


def head(data: Any, length: int) -> Any:
    """Return the earliest `length` rows of one series, as the same kind of object."""
    if not isinstance(data, pd.Series | pd.DataFrame):
        return data[:length]
    order = read_one(data, None).order
    return data.iloc[:length] if order is None else data.iloc[order[:length]]


def read_one(data: Any, layout: Layout | None) -> Table:
    """Read one series, which sets the layout if there is none yet."""
    if isinstance(data, Table):
        return data
    if issparse(data):
        raise TypeError("sparse matrices are not time series. Convert with .toarray() first.")
    if hasattr(data, "time_index"):  # A Darts TimeSeries.
        data = pd.DataFrame(np.median(data.all_values(), axis=2), data.time_index, data.components)
    if isinstance(data, pd.Series):  # Its name need not match: there is nothing to mix up.
        data = data.to_frame(layout.names[0]) if layout else data.to_frame()
    elif hasattr(data, "columns") and not isinstance(data, pd.DataFrame):
        data = pd.DataFrame({name: np.asarray(data[name]) for name in data.columns})
    elif not isinstance(data, pd.DataFrame):
        data = _as_matrix(data)
    _check_size(data.shape)
    table = (
        _from_frame(data, layout) if isinstance(data, pd.DataFrame) else _from_array(data, layout)
    )

    if layout and table.rows.values.shape[1] != len(layout.names):
        raise ValueError(
            f"X has {table.rows.values.shape[1]} features, but the detector is expecting "
            f"{len(layout.names)} features as input. Pass one column per training channel."
        )
    return checked(table)


def checked(table: Table) -> Table:
    """Refuse a table that is too wide or holds infinity."""
    _check_size((max(1, len(table.rows)), table.rows.width))
    if (infinite := np.isinf(table.rows.values)).any():
        row, channel = np.argwhere(infinite)[0]
        raise ValueError(
            f"Column {table.layout.names[channel]!r} holds infinity at row {table.row_names[row]}. "
            "Replace it with NaN if the reading is missing, or with a number if it is real."
        )
    return table


def _as_matrix(data: Any) -> np.ndarray:
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    array = np.asarray(data)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"Expected an array of shape (rows,) or (rows, channels), got {array.shape}. "
            "Pass several series as a list."
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported. Pass real and imaginary parts as channels.")
    return array[:, None] if array.ndim == 1 else array


def _check_size(shape: tuple[int, ...]) -> None:
    if shape[1] > MOST_CHANNELS:
        raise ValueError(
            f"The data has {shape[1]} channels and {shape[0]} rows; the limit is {MOST_CHANNELS} "
            "channels. Time must run down the rows: if the array is transposed, pass data.T."
        )
    if not shape[0] or not shape[1]:
        raise ValueError(f"The data is empty: its shape is {shape}.")


def _from_array(array: np.ndarray, layout: Layout | None) -> Table:
    if array.dtype.kind not in "biuf":
        frame = pd.DataFrame(array).infer_objects()
        table = _from_frame(frame, layout and replace(layout, named=False))
        return replace(table, layout=layout or replace(table.layout, named=False))
    values: Floats = array.astype(float, copy=False)
    return Table(Rows(values), layout or Layout(list(range(array.shape[1]))))


def _from_frame(frame: pd.DataFrame, layout: Layout | None) -> Table:
    frame = columns.without_leftovers(frame)
    clock, time_names = _find_clock(frame, layout)
    names = [name for name in frame.columns if name not in time_names]
    if layout and layout.named:
        names = columns.match(names, layout.names)
    if not names:
        raise ValueError(f"The data has no channels, only {time_names}. Check sep= in read_csv.")
    values = columns.numbers(frame if names == list(frame.columns) else frame[names])
    if clock is None:
        return Table(Rows(values), layout or Layout(names, True), frame.index)

    numeric_clock = (
        clock.name if clock.name in time_names and frame[clock.name].dtype.kind in "iuf" else None
    )
    layout = layout or Layout(names, True, numeric_clock, clock.date_order)
    order = None
    if (timeless := clock.stamps.isna()).any():
        stranded = timeless & ~np.isnan(values).all(axis=1)
        if stranded.any():
            raise ValueError(
                f"Row {frame.index[stranded.argmax()]} has readings but no time in {clock.name!r}. "
                "Give it one, or drop the row."
            )
        order = np.flatnonzero(~timeless)
        clock, values = clock._replace(stamps=clock.stamps[order]), values[order]
    ticks, stamps = clock.ticks, clock.stamps
    if (sorting := time_order(ticks, clock)) is not None:
        values, ticks, stamps = values[sorting], ticks[sorting], stamps[sorting]
        order = sorting if order is None else order[sorting]
    return Table(Rows(values, ticks, clock.clock), layout, frame.index, stamps, order)


def _find_clock(
    frame: pd.DataFrame, layout: Layout | None
) -> tuple[Timestamps | None, list[Hashable]]:
    """Return the rows' clock, if any, and the columns that are times and not channels."""

    def is_clock(column: pd.Series | pd.Index) -> bool:
        if layout and layout.named and column.name in layout.names:
            return False
        known = layout and column.name is not None and column.name == layout.numeric_clock
        return bool(known) or holds_time(column) or counts_time(column)

    channels = set(layout.names) if layout and layout.named else set()
    found = [
        frame[name] for name in frame.columns if name not in channels and is_clock(frame[name])
    ]
    dated = [column for column in found if holds_time(column)]
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    clocks = [level.to_series() for level in levels if is_clock(level)]
    if clocks and sum(level.nunique() > 1 for level in levels if len(levels) > 1) > len(clocks):
        raise ValueError(
            f"The index {frame.index.names} holds several series. Pass them as a list."
        )
    sources = clocks or dated or found
    clock = read_clock(sources, layout.date_order if layout else None) if sources else None
    return clock, [column.name for column in found]
