"""Look up what a Darts model needs besides the target: times, covariates and encodings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from darts import TimeSeries

from pyod_fold.core.data.clock import Clock
from pyod_fold.core.data.rows import Ints
from pyod_fold.core.data.windows import Windows
from pyod_fold.reading import Table

from .series import column_order

KINDS = ("past", "future")


class MissingCovariatesError(ValueError):
    """A backbone needs covariates that were not given, or that do not cover the data."""


@dataclass(frozen=True)
class Frequency:
    """Turns the core's integer times back into a Darts time index."""

    step: str | int
    """A pandas frequency, or the step of an integer index."""
    zone: Any = None

    @classmethod
    def of(cls, table: Table) -> Self:
        """Read the spacing of the training data."""
        stamps = table.stamps
        if isinstance(stamps, pd.DatetimeIndex):
            usual = pd.tseries.frequencies.to_offset(stamps.to_series().diff().median()).freqstr
            return cls(stamps.freqstr or stamps.inferred_freq or usual, stamps.tz)
        if stamps is None or table.rows.times is None:
            return cls(1)
        return cls(max(1, int(np.median(np.diff(stamps)))))

    def around(self, ticks: Ints, clock: Clock, before: int, after: int) -> tuple[pd.Index, Ints]:
        """Return an even index that reaches past `ticks` on both sides, and their places in it."""
        if isinstance(self.step, int):
            times, step = ticks // clock.ticks, self.step
            first, last = times.min() - before * step, times.max() + after * step
            return pd.RangeIndex(first, last + 1, step), (times - first) // step
        if clock.unit != "date":
            raise ValueError("This backbone was fitted with timestamps. Give the data its times.")
        stamps = pd.to_datetime(ticks, unit="us", utc=True).tz_convert(self.zone).tz_localize(None)
        offset = pd.tseries.frequencies.to_offset(self.step)
        index = pd.date_range(
            stamps.min() - before * offset, stamps.max() + after * offset, freq=offset
        )
        return index, index.get_indexer(stamps, method="nearest")


@dataclass(frozen=True)
class Covariates:
    """A batch of contexts, placed on one time index."""

    model: Any
    index: pd.Index
    stops: Ints
    """For each context, the place in `index` of the first row after it."""
    given: dict[str, Any]
    """The past and future covariates on `index`, and the static ones. Any may be None."""

    @classmethod
    def of(
        cls,
        model: Any,
        frequency: Frequency | None,
        names: dict[str, list[str]],
        at: Windows,
        reach: int,
        recalls: bool,
    ) -> Self:
        """Gather what the model needs for one series' contexts, and `reach` rows after them."""
        offered = at.block.covariates[0] or {}
        given = dict.fromkeys((*KINDS, "static"))
        if model.uses_static_covariates:
            choices = (offered.get("static"), model.static_covariates)
            given["static"] = next(choice for choice in choices if choice is not None)
        if frequency is None:
            return cls(model, pd.RangeIndex(at.length + reach), np.full(len(at), at.length), given)

        ticks = at.block.times[0, at.starts + at.length - 1].cpu().numpy()
        index, lasts = frequency.around(ticks, at.block.clock, at.length - 1, reach)
        for kind, columns in names.items():
            given[kind] = _on_index(
                available(model, kind, offered, recalls), columns, kind, index, reach
            )
        return cls(model, index, lasts + 1, given)

    @cached_property
    def encoded(self) -> dict[str, Any]:
        """The covariates with the model's `add_encoders` columns."""
        past, future = self.given["past"], self.given["future"]
        if has_encoders(self.model):
            target = TimeSeries(self.index[: self.stops.max()], np.zeros(self.stops.max()))
            horizon = self.model.output_chunk_length
            past, future = self.model.generate_fit_predict_encodings(horizon, target, past, future)
        return {"past": past, "future": future}

    def lagged(self, kind: str, lags: Any) -> np.ndarray | None:
        """Return (contexts, lags, columns) of a covariate. Lag 0 is the row after the context."""
        series = self.encoded[kind]
        if series is None:
            return None
        rows = self.stops[:, None] + np.asarray(lags) - self.index.get_loc(series.start_time())
        return series.values(copy=False)[rows]


def has_encoders(model: Any) -> bool:
    """Tell whether a model makes covariates of its own from the time index."""
    return model.encoders is not None and bool(model.encoders.encoding_available)


def needs(model: Any, kind: str) -> bool:
    """Tell whether a fitted model was given this kind of covariates, beyond its own encodings."""
    if not getattr(model, f"uses_{kind}_covariates"):
        return False
    made = len(getattr(model.encoders, f"{kind}_components")) if has_encoders(model) else 0
    if hasattr(model, "input_dim") and model.input_dim:
        return bool(model.input_dim[kind] > made)
    if (sample := getattr(model, "train_sample", None)) is not None:
        return bool(getattr(sample, f"{kind}_covariates").shape[-1] > made)
    return not made


def available(model: Any, kind: str, offered: dict[str, Any], recalls: bool) -> TimeSeries:
    """Return the covariates offered, or else, if it `recalls` them, those of the model's fit."""
    series = offered.get(kind)
    if series is None and recalls:
        series = getattr(model, f"{kind}_covariate_series")
    if series is None:
        raise MissingCovariatesError(f"The backbone needs {kind} covariates. {_remedy(kind)}")
    if not isinstance(series, TimeSeries):
        raise TypeError(f"{kind} covariates must be a TimeSeries; got {type(series).__name__}.")
    return series


def trained_columns(model: Any, kind: str, offered: dict[str, Any]) -> list[str]:
    """Return the names of the covariates that the model takes, in its order."""
    series = getattr(model, f"{kind}_covariate_series") or available(model, kind, offered, False)
    return [name for name in series.components if not name.startswith("darts_enc_")]


def _remedy(kind: str) -> str:
    return f"Pass covariates={{'{kind}': series}} that cover the data, on the same kind of index."


def _on_index(
    series: TimeSeries, names: list[str], kind: str, index: pd.Index, reach: int
) -> TimeSeries:
    """Cut covariates to `index`. In gaps and past the data's end, their last row stands in."""
    first, last = index[0], index[-1 - reach]
    same_kind = series.has_datetime_index == isinstance(index, pd.DatetimeIndex)
    if not same_kind or series.start_time() > first or series.end_time() < last:
        raise MissingCovariatesError(
            f"The backbone's {kind} covariates run from {series.start_time()} to "
            f"{series.end_time()}, but are needed from {first} to {last}. {_remedy(kind)}"
        )
    rows = series.time_index.searchsorted(index, side="right") - 1
    given = series[[name for name in series.components if not name.startswith("darts_enc_")]]
    values = pd.DataFrame(given.values(copy=False)[:, column_order(given, names)]).ffill().bfill()
    return TimeSeries(index, values.to_numpy()[rows], components=names)
