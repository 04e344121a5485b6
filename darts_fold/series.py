"""Darts series as the tables that detectors read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from darts import TimeSeries

from pyod_fold.core.data.rows import Floats, Rows
from pyod_fold.reading import Layout, Table, columns
from pyod_fold.reading.clock import Timestamps
from pyod_fold.reading.numeric_stamps import count_ticks
from pyod_fold.reading.table import checked

from .pipeline import with_forecasts

type Series = TimeSeries | Sequence[TimeSeries]


def to_table(
    series: TimeSeries, prediction: TimeSeries | None, names: list[str], covariates: dict[str, Any]
) -> Table:
    """Return a series or, given a prediction, the rows where the two overlap."""
    order = column_order(series, names)
    if prediction is not None:
        if prediction.width != series.width:
            raise ValueError(
                f"pred_series has {prediction.width} components and series has {series.width}. "
                "Pass a prediction of every component."
            )
        series, prediction = series.slice_intersect(prediction), prediction.slice_intersect(series)
        if not len(series):
            raise ValueError("series and pred_series share no time step. Pass ones that overlap.")
    if (static := series.static_covariates) is not None:
        is_by_component = len(static) == series.width
        static = static.iloc[order].set_axis(names) if is_by_component else static
        covariates = covariates | {"static": static}
    index = series.time_index
    # To Darts an integer index is a count, whatever its size.
    counted = () if series.has_datetime_index else (count_ticks(index[:2].to_numpy()),)
    times = Timestamps(index, number_format=counted[0] if counted else None)
    rows = Rows(_point_values(series)[:, order], times.ticks, times.clock, covariates=covariates)
    if prediction is not None:
        is_renamed = set(prediction.components) != set(series.components)
        order = order if is_renamed else column_order(prediction, names)
        rows = with_forecasts(rows, _point_values(prediction)[:, order])
    return checked(Table(rows, Layout(list(names), True, number_formats=counted), index, index))


def with_their_index(several: Sequence[Any]) -> list[Any]:
    """Read the first training series, if its integer index is to be the clock of all."""
    first = several[0]
    if not isinstance(first, TimeSeries) or first.has_datetime_index:
        return list(several)
    return [to_table(first, None, list(first.components), {}), *several[1:]]


def by_detector(tables: list[Table], by_component: bool) -> list[list[Table]]:
    """Return each detector's tables."""
    if not by_component:
        return [tables]
    return [[_component(t, column) for t in tables] for column in range(tables[0].rows.width)]


def _component(table: Table, column: int) -> Table:
    """Narrow a table to one component. A backbone still reads them all."""
    layout = replace(table.layout, names=[table.layout.names[column]])
    return replace(table, rows=table.rows.channel(column), layout=layout)


def column_order(series: TimeSeries, names: list[str]) -> list[int] | slice:
    """Match components by name or, as Darts' scorers do, by position if none is the same."""
    found, unnamed = list(series.components), [str(number) for number in range(len(names))]
    are_unrelated = not set(found) & set(columns.as_spelt(found, names))
    if len(found) == len(names) and (are_unrelated or unnamed in (found, names) or found == names):
        return slice(None)
    return [found.index(name) for name in columns.match(found, names)]


def _point_values(series: TimeSeries) -> Floats:
    samples = series.all_values(copy=False)
    values = samples[..., 0] if series.is_deterministic else np.median(samples, axis=2)
    return np.asarray(values, dtype=float)


def check_pairing(in_pipeline: bool, predictions: Series | None) -> None:
    """Refuse predictions where a scorer was fitted without any, and their absence otherwise."""
    if in_pipeline != (predictions is not None):
        raise ValueError(
            f"The scorer was fitted {'with' if in_pipeline else 'without'} predictions, and "
            "must be used the same way: pair fit with score, and fit_from_prediction (which "
            "anomaly models call) with score_from_prediction or pred_series=."
        )


def listed(series: Any) -> list[Any]:
    """Return one series, or several, as a list."""
    return [series] if isinstance(series, TimeSeries) else list(series)


def to_tables(
    series: Series, predictions: Series | None, names: list[str], covariates: dict[str, Any]
) -> list[Table]:
    """Pair each series with its prediction and its covariates, and read it."""
    if unknown := covariates.keys() - {"past_covariates", "future_covariates"}:
        raise TypeError(f"Unknown arguments {unknown}: only past_covariates and future_covariates.")
    actuals = listed(series)

    def matched(name: str, given: Any) -> list[Any]:
        if given is None or (isinstance(given, TimeSeries) and name != "pred_series"):
            return [given] * len(actuals)
        if len(several := listed(given)) != len(actuals):
            raise ValueError(
                f"Got {len(actuals)} series but {len(several)} {name}. Pass one for each."
            )
        return several

    known = {
        name.removesuffix("_covariates"): matched(name, given)
        for name, given in covariates.items()
        if given is not None
    }
    return [
        to_table(one, prediction, names, {kind: each[number] for kind, each in known.items()})
        for number, (one, prediction) in enumerate(
            zip(actuals, matched("pred_series", predictions), strict=True)
        )
    ]
