"""How far apart rows are, and where time jumps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .clock import Clock
from .rows import Floats, Ints, Mask, Rows

_OUTAGE_STEPS = 10
_FAR_LONGER = 3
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
        return cls(clock, outage, step, is_even, max(outage, _FAR_LONGER * float(steps.max())))

    def check(self, rows: Rows) -> None:
        """Refuse rows so far apart that each would count as following an outage."""
        if rows.times is None or len(rows) <= _OUTAGE_STEPS or not self._knows(rows.clock):
            return
        if np.mean(np.diff(rows.times) > self.outage) > 0.5:
            raise ValueError(
                f"These rows are over {_OUTAGE_STEPS} times as far apart as the training rows. "
                "Give both the same spacing and the same kind of timestamp, or fit again."
            )

    def pauses(self, elapsed: Floats, times: Ints, clock: Clock, begins: Mask) -> Pauses:
        """Judge the ticks `elapsed` before each row. Some of the series may be at their start."""
        if not self._knows(clock) or clock.unit == "row":
            nothing = np.zeros(elapsed.shape, dtype=bool)
            pauses = Pauses(np.ones(elapsed.shape, dtype=np.int64), nothing, nothing)
        else:
            if clock.unit == "date" and clock.zone is None:
                elapsed = self._without_lost_hours(elapsed, times, 3600 * clock.ticks)
            breaks = elapsed > self.outage
            steps = (elapsed / self.step).round().clip(1, _MOST_STEPS).astype(np.int64)
            pauses = Pauses(
                np.where(self.is_even | breaks, steps, 1), breaks, elapsed > self.silence
            )
        pauses.steps[begins, 0] = 0
        return pauses

    def _without_lost_hours(self, elapsed: Floats, times: Ints, hour: int) -> Floats:
        """Local time skips an hour, early on a Sunday, when the clocks go forward."""
        if self.step > hour or not (elapsed > hour).any():
            return elapsed
        of_week = (times // hour - _FIRST_SUNDAY) % (7 * 24)
        is_skipped = (np.abs(elapsed - self.step - hour) < self.step / 2) & (of_week <= 4)
        return elapsed - hour * is_skipped

    def _knows(self, clock: Clock) -> bool:
        return clock.counts_like(self.clock or clock)
