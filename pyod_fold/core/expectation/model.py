"""The fitted expectation, and its run along a batch of series."""

import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ..data.batch import Batch
from ..data.clock import Clock
from ..data.rows import Floats, Ints, Rows
from ..data.spacing import Pauses
from ..kernels import compiled
from . import excuses, robust
from .arbitration import OUTSIDE_STATE
from .bands import widened
from .calendar import Calendar, Calendars
from .cycles import Cycles
from .driving import DRIVER
from .evidence import Evidence, summarise
from .filter import run_filter
from .joint import Joint
from .memory import LARGEST
from .outside import Outside
from .records import FILTER_STATE, Found, Given
from .sensors import Health, start_sensors, watch_sensors

_CACHED_READINGS, _FEWEST_ROWS = 12_000, 60  # Judged at once, so that the scans stay in the cache.


@dataclass(frozen=True)
class ExpectationState:
    """Arrays with a first axis of series."""

    sensors: np.ndarray
    phases: np.ndarray
    phase_sums: Floats
    filters: np.ndarray
    joint_filters: np.ndarray
    drivers: np.ndarray
    outside_filters: np.ndarray
    outside: np.ndarray

    def copy(self) -> Self:
        """Return a state that the scans may change."""
        return replace(self, **{name: part.copy() for name, part in vars(self).items()})

    def series(self, number: int) -> Self:
        """Return a view of one series."""
        return type(self)(*(part[number] for part in vars(self).values()))


class Arrived(NamedTuple):
    """The next rows of one series."""

    values: Floats
    """(channels, rows), in the user's units."""
    times: Ints
    clock: Clock
    steps: Ints
    forecasts: Floats | None

    @classmethod
    def of(cls, rows: Rows, steps: Ints) -> Self:
        """Return rows with the sampling intervals before each."""
        times = steps if rows.times is None else rows.times
        forecasts = None if rows.forecasts is None else rows.forecasts.T
        return cls(rows.values.T, times, rows.clock, steps, forecasts)


@dataclass(frozen=True)
class Expectation:
    """Says what each reading should be, from the rows before it and the others beside it."""

    location: Floats
    scale: Floats
    sensors: np.ndarray
    calendar: Calendar | Calendars | None
    cycles: Cycles
    forecasters: np.ndarray
    """(channels, 2): on top of the seasonal profile, and for when that is unknown."""
    joint: Joint | None
    outside: Outside | None

    @property
    def leaves_residuals(self) -> bool:
        """Whether windows read what an outside forecast missed, where rows come with one."""
        return not self.outside or self.outside.is_honest

    def start(self, series: int) -> ExpectationState:
        """Stand before the first row of each series."""
        channels, driven = len(self.scale), len(self.joint.weights) if self.joint else 0
        return ExpectationState(
            start_sensors(series, channels),
            *self.cycles.start(series),
            np.zeros((series, channels), FILTER_STATE),
            np.zeros((series, driven), FILTER_STATE),
            np.zeros((series, channels * bool(self.joint)), DRIVER),
            np.zeros((series, channels * bool(self.outside)), FILTER_STATE),
            np.zeros((series, channels * bool(self.outside)), OUTSIDE_STATE),
        )

    def advance(
        self, state: ExpectationState, batch: Batch, pauses: Pauses, adaptation: int
    ) -> tuple[ExpectationState, Tensor]:
        """Return the `Evidence` on each reading."""
        state, values = state.copy(), batch.values.cpu().numpy()
        times = pauses.steps if batch.times is None else batch.times.cpu().numpy()
        evidence = np.zeros((len(values), len(Evidence), *values.shape[1:]), np.float32)
        theirs = None if batch.forecasts is None else batch.forecasts.cpu().numpy()
        size = max(_FEWEST_ROWS, _CACHED_READINGS // len(self.scale))
        for series, length in enumerate(batch.lengths.tolist()):
            for first in range(0, length, size):
                own = np.s_[series, ..., first : min(first + size, length)]
                forecasts = None if theirs is None else theirs[own]
                rows = Arrived(values[own], times[own], batch.clock, pauses.steps[own], forecasts)
                evidence[own] = self.judge(state.series(series), rows, adaptation)
        return state, torch.from_numpy(evidence).to(batch.values.device)

    def accept(self, state: ExpectationState, channel: int, change: float) -> None:
        """Make the `state` of one series expect a `change` of level, in the user's units."""
        model, change = self.forecasters[channel, 0], change / self.scale[channel, 0]
        excuses.accept(model, state.filters[channel], change)
        if self.outside and state.outside["side"][channel]:
            excuses.accept(model, state.outside_filters[channel], change)
        if self.joint:
            for own in np.flatnonzero(self.joint.links.channels == channel):
                excuses.accept(self.joint.forecasters[own], state.joint_filters[own], change)

    def widened(self, factors: Floats) -> Self:
        """Return a copy with each channel's limits multiplied."""
        joint = self.joint and replace(
            self.joint,
            forecasters=widened(self.joint.forecasters, factors[self.joint.links.channels]),
        )
        outside = self.outside and replace(
            self.outside, forecasters=widened(self.outside.forecasters, factors[:, None])
        )
        forecasters = widened(self.forecasters, factors[:, None])
        return replace(self, forecasters=forecasters, joint=joint, outside=outside)

    @property
    def gathers_leans(self) -> bool:
        """Whether a lasting lean is a fault in any channel."""
        return bool(np.isfinite(self.forecasters["shift_limits"]).any())

    def without_leans(self) -> Self:
        """Return a copy for which it is none."""
        bare = copy.deepcopy(self)
        others = (part.forecasters for part in (bare.joint, bare.outside) if part)
        for models in (bare.forecasters, *others):
            models["shift_limits"] = models["usual_shift"] = np.inf
        return bare

    def in_user_units(self, values: Tensor) -> Floats:
        """Undo the standardisation of (channels, rows), and return (rows, channels)."""
        restored: Floats = self.location + values.cpu().numpy() * self.scale
        return restored.T

    def judge(self, state: ExpectationState, rows: Arrived, adaptation: Any) -> np.ndarray:
        """Move on the `state` of one series, and return the `Evidence` on each reading.

        The `adaptation` is in rows. Lone channels side by side may each have their own.
        """
        values = standardised(np.ascontiguousarray(rows.values), self.location, self.scale)
        given, health = observe(values, self.sensors, state.sensors)
        if self.calendar:
            given[Given.PROFILE] = self.calendar.at(rows.times, rows.clock)
        self.cycles.track(given, rows.steps, state.phases, state.phase_sums)
        if rows.forecasts is not None and not self.outside:  # Format 1 was fitted on residuals.
            given[Given.PROFILE] = rows.forecasts / self.scale
        found = np.empty((len(Found), *values.shape))
        adaptations = np.full(len(values), adaptation)
        run_filter(given, rows.steps, self.forecasters, state.filters, adaptations, found)
        if self.joint:
            carried = state.drivers, state.joint_filters
            self.joint.refine(given, rows.steps, found, *carried, adaptation)
        evidence = np.zeros((len(Evidence), *values.shape), np.float32)
        dated = self.calendar.follows if self.calendar else np.zeros(len(values), dtype=bool)
        if self.outside and rows.forecasts is not None:
            forecasts = standardised(
                np.ascontiguousarray(rows.forecasts), self.location, self.scale
            )
            carried = state.outside_filters, state.outside
            self.outside.weigh(forecasts, given, rows.steps, found, health, *carried, adaptation)
            dated = dated & (not self.leaves_residuals)
        summarise(found, health, values, self.sensors, dated, evidence)
        return evidence


@compiled
def standardised(values: Floats, location: Floats, scale: Floats) -> Floats:
    """Return (channels, rows) in the expectation's units."""
    return np.minimum(np.maximum((values - location) / scale, -LARGEST), LARGEST)


def observe(values: Floats, sensors: np.ndarray, states: np.ndarray) -> tuple[Floats, Floats]:
    """Return the filter's input, as yet without a profile, and what `watch_sensors` wrote."""
    given, health = np.zeros((len(Given), *values.shape)), np.empty((len(Health), *values.shape))
    watch_sensors(values, sensors, states, health)
    given[Given.READING], given[Given.STUCK] = values, health[Health.STUCK]
    given[Given.ROUNDING] = given[Given.BLUR] = health[Health.ROUNDING] / robust.STEP
    return given, health
