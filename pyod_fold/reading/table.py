"""One series, or a list of them, as rows in time order."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.data.rows import Floats, Ints, Mask, Rows
from . import columns
from .clock import instants, read_clock, stamps_of
from .containers import as_frame, as_matrix, has_named_columns, is_many
from .layout import Layout
from .long_tables import refuse_several_series
from .order import OverlapError, time_order
from .time_columns import find_clock

MOST_CHANNELS = 2000


@dataclass(frozen=True)
class Table:
    """One series, ready for the core, with the way back to the user's rows."""

    rows: Rows
    layout: Layout
    index: pd.Index | None = None
    """The user's row labels, in the user's order."""
    stamps: pd.Index | None = None
    """The user's timestamps as dates or counts, in time order. Durations count seconds."""
    order: Ints | None = None
    """Where each of `rows` stood, if they were sorted or empty ones were skipped."""
    labels: pd.Index | None = None
    """What the user calls the `stamps`, where that differs: Unix time, for one."""

    @classmethod
    def of(cls, rows: Rows, layout: Layout) -> Table:
        """Return rows that were read earlier, with stamps made from their times."""
        if rows.times is None:
            return cls(rows, layout)
        return cls(rows, layout, stamps=stamps_of(rows.times, rows.clock))

    @property
    def row_names(self) -> pd.Index:
        """What to call each of `rows`."""
        if self.stamps is not None:
            return self.stamps if self.labels is None else self.labels
        return pd.RangeIndex(len(self.rows)) if self.index is None else self.index

    @property
    def given_names(self) -> pd.Index | None:
        """What to call each of the user's rows, in the user's order, if anything."""
        if self.stamps is None or self.index is None:
            return self.index
        places = self.restore(np.arange(len(self.rows)), -1)
        return pd.Index(pd.Series(self.row_names).reindex(places))

    @property
    def instants(self) -> Ints | None:
        """The rows' times, but in UTC where the stamps carry an offset."""
        return None if self.rows.times is None else instants(self.rows.times, self.labels)

    def between(self, first: int, stop: int | None) -> Table:
        """Return some rows, forgetting the user's order."""
        return Table(
            self.rows[first:stop],
            self.layout,
            self.row_names[first:stop],
            self.stamps if self.stamps is None else self.stamps[first:stop],
            labels=self.labels if self.labels is None else self.labels[first:stop],
        )

    def following(self, earlier: Rows) -> Table:
        """Return this table with rows in front that were read earlier."""
        joined, count = Table.of(self.rows.following(earlier), self.layout), len(earlier)
        if self.order is None or self.index is None:
            return joined
        order = np.r_[np.arange(count), count + self.order]
        return replace(joined, index=pd.RangeIndex(count + len(self.index)), order=order)

    def restore(self, values: np.ndarray, empty: float = 0) -> np.ndarray:
        """Put one value per row back in the user's order. Empty rows get `empty`."""
        if self.order is None or self.index is None:
            return values
        restored = np.full((len(self.index), *values.shape[1:]), empty, dtype=values.dtype)
        restored[self.order] = values
        return restored


def read_training(data: Any, time_column: Any = None) -> list[Table]:
    """Read training data. The first series sets the layout."""
    first, *others = data if is_many(data) else [data]
    tables = [read_one(first, Layout.declared(time_column))]
    tables += [read_one(item, tables[0].layout) for item in others]
    blank = np.all([np.isnan(table.rows.values).all(axis=0) for table in tables], axis=0)
    if blank.any():
        name = tables[0].layout.names[blank.argmax()]
        raise ValueError(f"Column {name!r} holds no readings, only NaN. Drop it.")
    return tables


def read(data: Any, layout: Layout) -> list[Table]:
    """Read data to score."""
    return [read_one(item, layout) for item in (data if is_many(data) else [data])]


def read_one(data: Any, layout: Layout, after: int | None = None) -> Table:
    """Read one series, which completes the layout if that has no channels yet.

    In a stream, `after` is the tick that it has reached.
    """
    if isinstance(data, Table):
        return data
    static = None
    if hasattr(type(data), "static_covariates"):  # A Darts TimeSeries.
        static, is_counted = data.static_covariates, data.has_range_index and layout.number_formats
        data = as_frame(data).rename_axis("time") if is_counted else data
    if isinstance(data, pd.Series):  # Its name need not match: there is nothing to mix up.
        data = data.to_frame(layout.names[0]) if layout.names else data.to_frame()
    data = as_frame(data) if has_named_columns(data) else as_matrix(data)
    _check_size(data.shape)
    table = (_from_frame if isinstance(data, pd.DataFrame) else _from_array)(data, layout, after)

    if table.rows.width != len(table.layout.names):
        raise ValueError(
            f"X has {table.rows.width} features, but the detector is expecting "
            f"{len(layout.names)} features as input. Pass one column per training channel."
        )
    if static is not None:
        table = replace(table, rows=replace(table.rows, covariates={"static": static}))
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


def _check_size(shape: tuple[int, ...]) -> None:
    if shape[1] > MOST_CHANNELS:
        raise ValueError(
            f"The data has {shape[1]} channels and {shape[0]} rows; the limit is {MOST_CHANNELS} "
            "channels. Time must run down the rows: if the array is transposed, pass data.T."
        )
    if not shape[0] or not shape[1]:
        raise ValueError(f"The data is empty: its shape is {shape}.")


def _from_array(array: np.ndarray, layout: Layout, after: int | None) -> Table:
    width = array.shape[1]
    has_time = layout.is_time_declared and bool(layout.time_columns) and width != len(layout.names)
    if array.dtype.kind in "biuf" and not (has_time and not layout.named):
        values: Floats = array.astype(float, copy=False)
        return Table(Rows(values), layout if layout.names else Layout(list(range(width))))
    positional = replace(layout, named=False)
    if layout.named or width == len(layout.names):  # The clock's name says nothing of its place.
        positional = replace(positional, time_columns=[], is_time_declared=False)
    table = _from_frame(pd.DataFrame(array).infer_objects(), positional, after)
    return replace(table, layout=layout if layout.names else replace(table.layout, named=False))


def _from_frame(frame: pd.DataFrame, layout: Layout, after: int | None) -> Table:
    frame = columns.without_leftovers(frame, keeping=layout.time_columns)
    source = find_clock(frame, layout)
    if not source.columns:
        values, learnt = _channels(frame, [], layout)
        return Table(Rows(values), learnt, frame.index)

    times, timed = read_clock(source.columns, layout, after)
    ticks = times.ticks
    refuse_several_series(frame, source, timed, instants(ticks, times.labels))
    values, learnt = _channels(frame, source.not_channels, layout)
    time_columns = [column.name for column in source.columns if column.name is not None]
    if not layout.names:
        learnt = replace(
            learnt,
            time_columns=layout.time_columns or time_columns,
            is_time_declared=layout.is_time_declared and bool(layout.time_columns),
            date_order=times.date_order,
            number_formats=(times.number_format,) if times.number_format else (),
        )
    rows = Rows(values, ticks, times.clock)
    stamps, labels = times.stamps, times.labels
    if rows.clock.unit == "duration":  # Darts has indexes of dates and of counts, and no others.
        stamps, labels = stamps.total_seconds(), stamps if labels is None else labels
    table = Table(rows, learnt, frame.index, stamps, labels=labels)
    where = " and ".join(map(repr, time_columns)) or "the index"
    return _in_time_order(table if timed.all() else _without_empty_rows(table, timed, where), where)


def _channels(frame: pd.DataFrame, times: list[Hashable], layout: Layout) -> tuple[Floats, Layout]:
    """Return the readings, and the layout with their names if it had none."""
    found = list(frame.columns)
    names = [name for name in found if name not in times]
    if layout.named:
        names = columns.match(names, layout.names, layout.ignores_extra_columns)
    if not names:
        raise ValueError(f"The data has no channels, only {times}. Check sep= in read_csv.")
    values = columns.numbers(frame if names == found else frame[names])
    return values, layout if layout.names else Layout(names, True)


def _without_empty_rows(table: Table, timed: Mask, where: str) -> Table:
    values = table.rows.values
    if (stranded := ~timed & ~np.isnan(values).all(axis=1)).any() and table.index is not None:
        raise ValueError(
            f"Row {table.index[stranded.argmax()]} has readings but no time in {where}. "
            "Give it one, or drop the row."
        )
    rows = replace(table.rows, values=values[timed])
    return replace(table, rows=rows, order=np.flatnonzero(timed))


def _in_time_order(table: Table, where: str) -> Table:
    rows, stamps, labels = table.rows, table.stamps, table.labels
    assert rows.times is not None
    assert stamps is not None
    hour = 3600 * rows.clock.ticks * (rows.clock.unit == "date")
    try:
        order = time_order(instants(rows.times, labels), hour)
    except OverlapError as error:
        raise ValueError(
            f"Time in {where} goes backwards to {table.row_names[error.row]}, and most times come "
            "up again. If these are several series, pass them as a list or to score_fleet. If "
            "that is not the clock, name the one that is with time_column=, or pass []."
        ) from None
    if order is None:
        return table
    return replace(
        table,
        rows=Rows(rows.values[order], rows.times[order], rows.clock),
        stamps=stamps[order],
        labels=None if labels is None else labels[order],
        order=order if table.order is None else table.order[order],
    )
