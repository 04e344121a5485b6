"""Place rows, however they are stamped, on the even time indexes that Darts needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from pyod_fold.core.data.clock import Clock
from pyod_fold.core.data.rows import Ints, Rows
from pyod_fold.reading import Table
from pyod_fold.reading.numeric_stamps import UNIX

_LONGEST_GAP = 1024  # In steps. Beyond that, a new index costs less than the rows between.
_SURVEY = 256
_JITTER = 0.01  # A median step this near to a round one is taken to be that.
_DAY, _MINUTE, _MICROSECOND = (pd.Timedelta(1, unit).as_unit("us") for unit in ("D", "min", "us"))


class Run(NamedTuple):
    """Some stamps, on an even index."""

    which: Ints
    index: pd.Index
    places: Ints
    """Where in `index` each of them is, in time order."""


@dataclass(frozen=True)
class Frequency:
    """Turns the core's integer times back into a Darts time index."""

    step: Any
    """A pandas offset, which keeps its holidays and hours, or the step of an integer index."""
    origin: Any = 0
    """A stamp of the training data. Uneven stamps move to a whole number of steps from it."""
    zone: Any = None
    counts: Fraction = Fraction(1)
    """How many of an integer index's counts make one of the clock's units."""

    @classmethod
    def of(cls, table: Table, rows: Rows, known: Sequence[pd.Index]) -> Self:
        """Read the spacing of training rows. `known` are the indexes of their covariates."""
        if rows.times is None:
            return cls(1)
        if (gaps := np.diff(np.unique(rows.times))).size == 0:
            raise ValueError(
                "The backbone looks up covariates by time, but the rows' times are all within a "
                "microsecond. Give each row its own time, or count them with integers."
            )
        is_counted = any(isinstance(index, pd.RangeIndex) for index in known)
        unix = next((UNIX[each] for each in table.layout.number_formats if each in UNIX), None)
        if rows.clock.unit == "date" and not (is_counted and unix):
            dated = cls("D", zone=rows.clock.zone)
            stamps = dated._as_given(rows.times, rows.clock).unique().sort_values()
            offered = [getattr(index, "freq", None) for index in (*known, table.stamps)]
            return replace(dated, step=_best_offset(stamps, offered))._anchored(stamps, known)

        gap = Fraction(int(np.sort(gaps)[(len(gaps) - 1) // 2].item()), rows.clock.ticks)
        counts = Fraction(unix or (1 if known or gap.denominator == 1 else rows.clock.ticks))
        if gap * counts < 1:
            raise ValueError(
                f"The rows are {float(gap)} apart, which no index of covariates can match. Give "
                "both dates, or both integers."
            )
        steps = (index.step for index in known if isinstance(index, pd.RangeIndex))
        step = next((n for n in steps if 4 * abs(n - gap * counts) < n), round(gap * counts))
        counted = cls(step, counts=counts)
        return counted._anchored(counted._as_given(rows.times, rows.clock), known)

    def stamps(self, ticks: Ints, clock: Clock, known: Sequence[pd.Index]) -> pd.Index:
        """Return times as Darts spells them, evened out unless a `known` index has them."""
        given = self._as_given(ticks, clock)
        wanted, is_known = given.to_numpy(), np.zeros(len(given), dtype=bool)
        for times in (index.to_numpy() for index in self._alike(known)):
            is_known |= times[times.searchsorted(wanted).clip(max=len(times) - 1)] == wanted
        return self._evened(given, self.origin).where(~is_known, given)

    def runs(self, stamps: pd.Index, before: int, after: int) -> Iterator[Run]:
        """Share out stamps among indexes that reach past them on both sides.

        What surrounds a stamp depends on that stamp alone, so that live equals batch.
        """
        left = np.argsort(stamps, kind="stable")
        longest = _LONGEST_GAP * (_DAY if self._is_calendar else self._grain)
        while len(left):
            is_far = np.asarray(stamps[left[1:]] - stamps[left[:-1]] > longest)
            near, far = np.split(left, [np.r_[is_far, True].argmax() + 1])
            own = stamps[near]
            index = self._index(own[0], own[-1], before, after)
            places = index.get_indexer(own, method="nearest")
            # The first may be off the calendar, and then takes the nearest place.
            fits = np.asarray((index[places] == own) | (own == own[0]))
            yield Run(near[fits], index, places[fits])
            left = np.r_[near[~fits], far]

    @property
    def _offset(self) -> Any:
        return self.step if isinstance(self.step, int) else to_offset(self.step)

    @property
    def _is_calendar(self) -> bool:
        """Whether steps differ in length, as months and business days do."""
        return not isinstance(self._offset, int | pd.offsets.Tick | pd.offsets.Day)

    @property
    def _grain(self) -> Any:
        """What every step is a multiple of."""
        if isinstance(offset := self._offset, int):
            return offset
        if self._is_calendar:
            has_hours = isinstance(offset, pd.offsets.BusinessHour) or any(
                name in offset.kwds for name in ("hours", "minutes")
            )
            return _MINUTE if has_hours else _DAY
        span = pd.Timedelta(offset.nanos)
        return span if offset.nanos % 1000 else span.as_unit("us")

    def _alike(self, known: Sequence[pd.Index]) -> list[pd.Index]:
        steps = (getattr(index, "freq", None) or index.step for index in known)
        return [index for index, step in zip(known, steps, strict=True) if step == self._offset]

    def _evened(self, stamps: pd.Index, origin: Any) -> pd.Index:
        return origin - (origin - stamps + self._grain // 2) // self._grain * self._grain

    def _anchored(self, stamps: pd.Index, known: Sequence[pd.Index]) -> Self:
        """Start from the first stamp, or from where it was meant to be if stamps are a bit off."""
        origins = [index[0] for index in self._alike(known)]
        if np.mean(self._evened(stamps, stamps[0]) != stamps) > 0.5:
            origins.append(0 if isinstance(self.step, int) else stamps[0].normalize())
        meant = (self._evened(stamps[:1], origin)[0] for origin in origins)
        near = (each for each in meant if 4 * abs(each - stamps[0]) < self._grain)
        return replace(self, origin=next(near, stamps[0]))

    def _as_given(self, ticks: Ints, clock: Clock) -> pd.Index:
        if isinstance(self.step, int):
            ratio = self.counts / clock.ticks
            return pd.Index((ticks * ratio.numerator + ratio.denominator // 2) // ratio.denominator)
        if clock.unit != "date":
            raise ValueError("This backbone was fitted with timestamps. Give the data its times.")
        instants = pd.DatetimeIndex(ticks.astype("datetime64[us]"), tz="UTC")
        return instants.tz_convert(self.zone).tz_localize(None)

    def _index(self, first: Any, last: Any, before: int, after: int) -> pd.Index:
        """Return an index with a row to spare at each end."""
        step = self._offset
        # Counting back alone can end on a closing time, which business hours do not list.
        start, end = first - (before + 2) * step + step, last + (after + 1) * step
        if isinstance(step, int):
            return pd.RangeIndex(start, end + 1, step)
        return pd.date_range(start, end, freq=step)


def for_encoders(index: pd.Index) -> pd.Index:
    """Respell the steps that Darts cannot count in: bare offsets, and days under pandas 3."""
    start, step = index[0], getattr(index, "freq", None)
    if step is None or type(step) not in (pd.DateOffset, pd.offsets.Day):
        return index
    if months := step.n * (step.kwds.get("months", 0) + 12 * step.kwds.get("years", 0)):
        start, step = start.replace(day=1), pd.offsets.MonthBegin(months)
    else:
        step = pd.offsets.Second((index[1] - start) // pd.Timedelta(seconds=1))
    return pd.date_range(start, periods=len(index), freq=step)


def _best_offset(stamps: pd.DatetimeIndex, offered: list[Any]) -> Any:
    """Return the first of the offsets that most often lead from a stamp to the next."""
    gaps = stamps[1:] - stamps[:-1]
    usual = gaps.median()
    rounded = (usual.round(unit) for unit in ("D", "h", "min", "s", "ms"))
    candidates = [
        *offered,
        pd.DatetimeIndex(stamps, freq="infer").freq,
        next((each for each in rounded if abs(each - usual) < _JITTER * usual), None),
        usual,
        pd.DateOffset(months=max(1, round(usual / _DAY / 30.4))),
    ]
    picks = np.unique(np.linspace(0, len(gaps) - 1, _SURVEY).astype(int))
    pairs = list(zip(stamps[picks], stamps[picks + 1], strict=True))

    def merit(offset: Any) -> tuple[int, bool]:
        misses = pd.TimedeltaIndex([abs(this + offset - later) for this, later in pairs])
        near = (misses < gaps[picks] / 4).sum()
        return near, (misses < _MICROSECOND).sum() == near

    return max((to_offset(each) for each in candidates if each is not None), key=merit)
