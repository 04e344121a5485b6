"""How far apart rows are, and where time jumps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple, Self

import numpy as np

from ..kernels import compiled
from .clock import Clock
from .rows import Floats, Ints, Mask, Rows

_OUTAGE_STEPS = 10
_FAR_LONGER = 3
_OFTEN_LOST = 0.002  # Of the rows: about one in each long window.
_FIRST_SUNDAY = 72  # In hours since the epoch.
_MOST_STEPS = 1 << 40


class Pauses(NamedTuple):
    """What came before each row, of shape (series, time)."""

    steps: Ints
    """How many sampling intervals. 0 begins a series."""
    breaks: Mask
    """Whether no window may span the pause."""
    silences: Mask
    """Whether it was far longer than any in training."""


@dataclass(frozen=True)
class Spacing:
    """The pauses between the training rows, in ticks."""

    clock: Clock | None
    """None if that was not recorded. Any timestamps are then taken to count alike."""
    outage: float = np.inf
    """A longer pause breaks the series."""
    step: float = np.inf
    is_even: bool = False
    """Whether a pause of several steps means that rows were lost."""
    silence: float = np.inf
    """A longer pause raises an alarm."""
    loses_rows: bool = True
    """Whether training lost rows so often that windows have learnt what that looks like."""

    @classmethod
    def fit(cls, series: Sequence[Rows]) -> Self:
        """Measure the steps between timestamps."""
        clock = series[0].clock
        alike = (rows.times for rows in series if rows.clock.counts_like(clock))
        steps = np.concatenate([[], *(np.diff(times) for times in alike if times is not None)])
        steps = steps[steps > 0]
        if not len(steps):
            return cls(clock)
        step, long = np.quantile(steps, (0.5, 0.9)).tolist()
        is_even = bool(np.mean(np.abs(steps - step) < step / 8) > 0.75)
        outage = _OUTAGE_STEPS * long
        silence = max(outage, _FAR_LONGER * float(steps.max()))
        return cls(
            clock, outage, step, is_even, silence, bool(np.mean(steps > 1.5 * step) > _OFTEN_LOST)
        )

    def check(self, rows: Rows) -> None:
        """Refuse rows so far apart that each would count as following an outage."""
        if rows.times is None or len(rows) <= _OUTAGE_STEPS or not self.applies_to(rows.clock):
            return
        if np.mean(np.diff(rows.times) > self.outage) > 0.5:
            raise ValueError(
                f"These rows are over {_OUTAGE_STEPS} times as far apart as the training rows. "
                "Give both the same spacing and the same kind of timestamp, or fit again."
            )

    def pauses(self, elapsed: Floats, times: Ints, clock: Clock, begins: Mask) -> Pauses:
        """Judge the ticks `elapsed` before each row. Some of the series may be at their start."""
        shape = elapsed.shape
        pauses = Pauses(np.ones(shape, np.int64), np.zeros(shape, bool), np.zeros(shape, bool))
        if self.applies_to(clock):
            limits = np.empty((len(elapsed), 3))  # Series with a model each have their own.
            limits[:] = np.transpose([self.step, self.outage, self.silence])
            _judge_pauses(elapsed, times, _hour(clock), limits, self.is_even, *pauses)
        pauses.steps[:, 0] *= ~begins
        return pauses

    def may_be_summer_time(self, pause: float, time: int) -> bool:
        """Tell whether a pause that goes on at this time may be only the clocks going forward."""
        hour = _hour(self.clock or Clock())
        return 0 < pause - hour <= 2 * self.step <= 2 * hour and _is_sunday_night(time, hour)

    def applies_to(self, clock: Clock) -> bool:
        """Tell whether times on this clock can be held against those of training."""
        return clock.unit != "row" and clock.counts_like(self.clock or clock)

    def rows_in(self, duration: timedelta, name: str) -> int:
        """Return how many rows it takes to cover a duration."""
        return math.ceil(round(self.ticks_in(duration, name) / self.step, 2))

    def ticks_in(self, duration: timedelta, name: str) -> int:
        """Return a duration, which is the value of `name`, in ticks."""
        if not (self.clock and self.clock.unit in ("date", "duration") and self.step < np.inf):
            raise ValueError(
                f"{name} is a duration, {duration}, but the training data has no dates or times. "
                "Give it in rows."
            )
        return round(duration.total_seconds() * self.clock.ticks)


def _hour(clock: Clock) -> int:
    """Return the ticks in an hour of local time, or 0 for a clock that never changes."""
    return 3600 * clock.ticks * (clock.unit == "date" and clock.zone is None)


@compiled
def _is_sunday_night(time: int, hour: int) -> bool:
    """Tell whether it is when local time skips an hour, as the clocks go forward."""
    return int(time // hour - _FIRST_SUNDAY) % (7 * 24) <= 4


@compiled
def _judge_pauses(
    elapsed: Floats,
    times: Ints,
    hour: int,
    limits: Floats,
    is_even: bool,
    steps: Ints,
    breaks: Mask,
    silences: Mask,
) -> None:
    for place, pause in np.ndenumerate(elapsed):
        step, outage, silence = limits[place[0], 0], limits[place[0], 1], limits[place[0], 2]
        if step <= hour and abs(pause - step - hour) < step / 2:
            pause -= hour * _is_sunday_night(int(times[place]), hour)
        breaks[place], silences[place] = pause > outage, pause > silence
        if is_even or pause > outage:
            steps[place] = min(max(np.rint(pause / step), 1), _MOST_STEPS)
