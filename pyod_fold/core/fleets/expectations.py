"""The expectations of lone channels as one, which judges a row of each in one scan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..data.clock import Clock
from ..data.rows import Floats, Ints
from ..expectation.calendar import Calendars
from ..expectation.cycles import Cycles
from ..expectation.model import Arrived, Expectation, ExpectationState


@dataclass(frozen=True)
class Expectations:
    """The channels lie side by side."""

    whole: Expectation
    state: ExpectationState

    @classmethod
    def of(cls, parts: Sequence[Expectation], states: Sequence[ExpectationState]) -> Self:
        """Copy expectations without other channels or outside forecasts, and their states."""
        whole = Expectation(
            _joined([each.location for each in parts]),
            _joined([each.scale for each in parts]),
            _joined([each.sensors for each in parts]),
            Calendars.of([each.calendar for each in parts]),
            _cycles([each.cycles for each in parts]),
            _joined([each.forecasters for each in parts]),
            None,
            None,
        )
        joined = cls(whole, whole.start(1))
        for channel, state in enumerate(states):
            own, slots = joined.state_of(channel), parts[channel].cycles.templates.shape[1]
            own.sensors[:], own.phases[:], own.filters[:] = (
                state.sensors,
                state.phases,
                state.filters,
            )
            if own.phases.size:
                own.phase_sums[..., :slots] = state.phase_sums[..., :slots]
        return joined

    def state_of(self, channel: int) -> ExpectationState:
        """Return a view of one channel's state, which its own expectation can move on as well."""
        state, own = self.state, np.s_[:, channel : channel + 1]
        cycle = np.s_[:, slice(*self.whole.cycles.channels.searchsorted([channel, channel + 1]))]
        return replace(
            state,
            sensors=state.sensors[own],
            phases=state.phases[cycle],
            phase_sums=state.phase_sums[cycle],
            filters=state.filters[own],
        )

    def judge(
        self, channels: Ints, readings: Floats, times: Ints, clock: Clock, adaptations: Ints
    ) -> np.ndarray:
        """Take in the next row of some channels, and return the (signals, channels) evidence."""
        state, size = self.state.series(0), len(self.whole.scale)
        values, moments = np.full((size, 1), np.nan), np.full(size, times[0])
        values[channels, 0], moments[channels] = readings, times
        # The others are scanned too and then put back, which costs less than leaving them out.
        absent = np.isin(np.arange(size), channels, invert=True)
        parts = (state.sensors, absent), (state.filters, absent)
        kept = [
            (p, own, p[own])
            for p, own in (*parts, (state.phases, absent[self.whole.cycles.channels]))
        ]
        rows = Arrived(values, moments, clock, np.ones(1, np.int64), None)
        evidence = self.whole.judge(state, rows, adaptations)
        for part, own, before in kept:
            part[own] = before
        return evidence[:, channels, 0]


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """Concatenate, without the slow comparison of record types that NumPy makes for each part."""
    whole = np.frombuffer(bytearray().join(part.tobytes() for part in parts), parts[0].dtype)
    return whole.reshape(-1, *parts[0].shape[1:])


def _cycles(parts: list[Cycles]) -> Cycles:
    channels = np.flatnonzero([len(each.channels) for each in parts])
    templates = np.zeros((len(channels), max(each.templates.shape[1] for each in parts)))
    for row, channel in zip(templates, channels, strict=True):
        row[: parts[channel].templates.shape[1]] = parts[channel].templates
    return Cycles(channels, _joined([each.cycles for each in parts]), templates)
