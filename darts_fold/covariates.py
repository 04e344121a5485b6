"""Look up what a Darts model needs besides the target: covariates and encodings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from darts import TimeSeries

from pyod_fold.core.data.clock import Clock
from pyod_fold.core.data.rows import Ints

from .frequency import Frequency, Run, for_encoders
from .inspection import KINDS, forecasters, has_encoders, needs, reach_of, remembered
from .series import column_order


class MissingCovariatesError(ValueError):
    """A backbone needs covariates that were not given, or that do not cover the data."""


@dataclass(frozen=True)
class Covariates:
    """A batch of contexts, placed on one time index."""

    model: Any
    index: pd.Index
    stops: Ints
    """For each context, the place in `index` of the first row after it."""
    given: dict[str, TimeSeries]
    """The past and future covariates that the model needs, on `index`."""
    static: pd.DataFrame | None = None

    def of_member(self, member: Any) -> Self:
        """Narrow an ensemble's covariates to those that one of its members takes."""
        takers = forecasters(member)
        given = {k: v for k, v in self.given.items() if any(needs(each, k) for each in takers)}
        return replace(self, model=member, given=given)

    @cached_property
    def encoded(self) -> dict[str, Any]:
        """The covariates with the model's `add_encoders` columns."""
        past, future = map(self.given.get, KINDS)
        if has_encoders(self.model):
            target = TimeSeries(self.index[: self.stops.max()], np.zeros(self.stops.max()))
            horizon = self.model.output_chunk_length
            past, future = self.model.generate_fit_predict_encodings(horizon, target, past, future)
        return {"past": past, "future": future}

    def lagged(self, kind: str, lags: Any) -> Any:
        """Return (contexts, lags, columns) of a covariate. Lag 0 is the row after the context."""
        series = self.encoded[kind]
        if series is None:
            return None
        rows = series.time_index.get_indexer(self.index)[self.stops[:, None] + np.asarray(lags)]
        return series.values(copy=False)[rows]


def placed(
    model: Any,
    frequency: Frequency,
    sources: dict[str, TimeSeries],
    spans: Ints,
    clock: Clock,
    length: int,
) -> Iterator[tuple[Ints, Covariates]]:
    """Yield which contexts share an index, and their covariates on it.

    Each context has `length` rows. `spans` holds the times of their first rows, and of their last.
    """
    known = [series.time_index for series in sources.values()]
    if clock.unit == "row" and any(getattr(index, "step", 1) != 1 for index in known):
        raise MissingCovariatesError(
            "The backbone's covariates do not count in ones, and the data has no times to look "
            "them up by. Pass a DataFrame with time_column=, or use FOLDScorer."
        )
    firsts, lasts = (frequency.stamps(ticks, clock, known) for ticks in spans)
    for run in frequency.runs(lasts, length - 1, reach_of(model)):
        # Where stamps repeat, the index reaches further back than the data does.
        first = max(firsts[run.which].min(), run.index[max(0, run.places[0] - length + 1)])
        # Only encoders read the times, and Darts cannot count on every calendar.
        index = for_encoders(run.index) if has_encoders(model) else pd.RangeIndex(len(run.index))
        given = {kind: _on_index(each, kind, run, first, index) for kind, each in sources.items()}
        yield run.which, Covariates(model, index, run.places + 1, given)


def extended(
    known: dict[str, Any] | None, given: dict[str, Any] | None, rows: int
) -> dict[str, Any]:
    """Return the covariates `given`, each after up to `rows` of the `known` ones before it."""
    merged = (known or {}) | (given or {})
    for kind in KINDS:
        old, new = (known or {}).get(kind), merged.get(kind)
        if not (isinstance(old, TimeSeries) and isinstance(new, TimeSeries)):
            continue
        is_alike = set(old.components) == set(new.components) and old.freq == new.freq
        if is_alike and old.start_time() < new.start_time() <= old.end_time() + old.freq:
            stop = int(old.time_index.searchsorted(new.start_time()))
            earlier = old[max(0, stop - rows) : stop]
            merged[kind] = earlier[list(new.components)].astype(new.dtype).append(new)
    return merged


def available(
    model: Any, kind: str, offered: dict[str, Any], recalls: bool, names: list[str] | None = None
) -> TimeSeries:
    """Return the covariates offered, or else, if it `recalls` them, those of the model's fit.

    They come without encodings, and in the order of `names`.
    """
    series = offered.get(kind)
    if series is None and recalls:
        series = remembered(model, f"{kind}_covariate_series")
    if series is None:
        raise MissingCovariatesError(f"The backbone needs {kind} covariates. {_remedy(kind)}")
    if not isinstance(series, TimeSeries):
        raise TypeError(f"{kind} covariates must be a TimeSeries; got {type(series).__name__}.")
    series = series[_own_columns(series)]
    if names is None:
        return series
    values = series.values(copy=False)[:, column_order(series, names)]
    return TimeSeries(series.time_index, values, components=names, copy=False)


def trained_columns(model: Any, offered: dict[str, Any]) -> dict[str, list[str]]:
    """Return the names of the covariates of each kind that a fitted model takes, in its order."""
    names = {}
    for kind in KINDS:
        takers = [each for each in forecasters(model) if needs(each, kind)]
        kept = [getattr(each, f"{kind}_covariate_series") for each in takers]
        found = [_own_columns(series) for series in kept if series is not None]
        if any(each != found[0] for each in found):
            raise ValueError(
                f"The backbone's members were fitted on different {kind} covariates, {found}. "
                "Fit them on the same ones."
            )
        if takers:
            names[kind] = (found or [_own_columns(available(model, kind, offered, False))])[0]
    return names


def _own_columns(series: TimeSeries) -> list[str]:
    return [name for name in series.components if not name.startswith("darts_enc_")]


def _remedy(kind: str) -> str:
    return f"Pass covariates={{'{kind}': series}} that cover the data, on the same kind of index."


def _on_index(series: TimeSeries, kind: str, run: Run, first: Any, index: pd.Index) -> TimeSeries:
    """Cut covariates to a run. In gaps and past the data's ends, the nearest row stands in."""
    times, last = series.time_index, run.index[run.places[-1]]
    is_alike = series.has_datetime_index == isinstance(run.index, pd.DatetimeIndex)
    if not is_alike or times[0] > first or series.end_time() + series.freq <= last:
        raise MissingCovariatesError(
            f"The backbone's {kind} covariates run from {times[0]} to {times[-1]}, but are needed "
            f"from {first} to {last}. {_remedy(kind)}"
        )
    rows = times.to_numpy().searchsorted(run.index.to_numpy(), side="right") - 1
    values = pd.DataFrame(series.values(copy=False)).ffill().bfill().to_numpy()
    return TimeSeries(index, values[rows.clip(min=0)], components=series.components)
