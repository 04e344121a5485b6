"""Forecast a channel from those that move with it, which also follows changes of operating mode."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..data.rows import Floats, Ints, Mask
from ..kernels import compiled
from . import robust
from .bands import let_jump
from .exact import are_exact, forget_the_past
from .filter import run_filter
from .forecasters import Fitted, Sample, fit_forecasters
from .records import Found, Given

_MOST = 4
_LEAST_CORRELATION = 0.3
_WORTHWHILE = 0.8  # Of the root-mean-square error without them.
_MOST_ROWS = 8192
_SPAN = 8


@dataclass(frozen=True)
class Joint:
    """The channels that others predict, and a second forecaster for each."""

    channels: Ints
    sources: Ints
    """For each of them, the channels that drive it."""
    weights: Floats
    """On each source's reading in this row, and then in the row before."""
    forecasters: np.ndarray
    is_exact: Mask
    """Whether the sources give a channel exactly, as a valve's "open" gives its "closed"."""

    @classmethod
    def fit(cls, sample: Sample, own: Fitted) -> Self | None:
        """Pick the channels whose own errors correlate most, and keep those that cut the error.

        A channel that follows another's changes of mode has its `own` forecaster loosened.
        """
        given, steps = sample.given, sample.steps
        unjudged = own.masked | np.isnan(sample.readings)
        errors = np.where(unjudged, 0, given[Given.READING] - own.found[Found.VALUE])
        channels, sources = _related(errors, _trusted(given, own.masked) - given[Given.PROFILE])
        if not len(channels):
            return None
        jumps = own.forecasters["routine_sizes"].max((1, 2)) > 0
        follows = jumps[sources[:, 0]] | (jumps[sources].sum(1) > _MOST / 2)
        let_jump(own.forecasters, channels[follows], sample.readings)
        sample.rerun(own, np.isin(np.arange(len(errors)), channels[follows]))

        drivers = _drivers(_trusted(given, own.masked), steps, sources)
        is_exact = are_exact(_trusted(given, own.masked), channels, sources)
        inputs = _inputs(given, own.found, channels, sources, is_exact)
        joint = fit_forecasters(Sample.of(inputs, steps, sample.rarity, drivers))
        forget_the_past(joint, inputs[Given.READING], drivers, is_exact)
        # Between channels that wander, relations drift too.
        for limit in ("shift_limits", "noise_limit"):
            joint.forecasters[limit][own.forecasters["wanders"][channels] & ~follows] = np.inf

        skipped = np.isnan(drivers).any(1) | (inputs[Given.CHANGING] > 0)
        skipped |= joint.masked | unjudged[channels]
        both = errors[channels], inputs[Given.READING] - joint.found[Found.VALUE]
        before, after = robust.mean(np.where(skipped, np.nan, both) ** 2)
        # Jumps that are routine only in company need that company to be judged by.
        is_needed = follows | (jumps[channels] & jumps[sources].any(1))
        kept = ((after < _WORTHWHILE**2 * before) | is_needed | is_exact) & (skipped.mean(1) < 0.5)
        parts = channels, sources, joint.driver_weights, joint.forecasters, is_exact
        return cls(*(part[kept] for part in parts)) if kept.any() else None

    def refine(
        self,
        given: Floats,
        steps: Ints,
        found: Floats,
        before: Floats,
        states: np.ndarray,
        adaptation: int,
    ) -> None:
        """Sharpen what each channel's own forecaster `found`, and move on the row `before`."""
        own = _inputs(given, found, self.channels, self.sources, self.is_exact)
        _add_drive(given, found, steps, self.sources, self.weights, before, own)
        joint = np.empty((len(Found), *own.shape[1:]))
        run_filter(own, steps, self._paired, states, adaptation, joint)
        _merge(found, joint, own, self.channels, self.sources, self.is_exact)

    @cached_property
    def _paired(self) -> np.ndarray:
        return self.forecasters[:, None].repeat(2, 1)


@compiled
def _add_drive(
    given: Floats,
    found: Floats,
    steps: Ints,
    sources: Ints,
    weights: Floats,
    before: Floats,
    inputs: Floats,
) -> None:
    """Weigh the sources' trusted readings, as `_drivers` lays them out, and move on `before`."""
    now, count = np.empty_like(before), sources.shape[1]
    for row in range(len(steps)):
        for channel in range(len(now)):
            is_masked = (
                abs(found[Found.SHARP, channel, row]) > 1 or given[Given.STUCK, channel, row] > 1
            )
            now[channel] = np.nan if is_masked else given[Given.READING, channel, row]
        for own in range(len(sources)):
            drive = 0.0
            for place in range(count):
                source, lagged = sources[own, place], weights[own, count + place]
                drive += weights[own, place] * now[source]
                if lagged != 0:
                    drive += lagged * (before[source] if steps[row] == 1 else np.nan)
            inputs[Given.DRIVE, own, row] = drive
        before[:] = now


@compiled
def _merge(
    found: Floats, joint: Floats, inputs: Floats, channels: Ints, sources: Ints, is_exact: Mask
) -> None:
    """Take the joint forecast where it applies, and the stronger of each kind of evidence."""
    sizes = np.zeros(found.shape[1])
    for row in range(found.shape[2]):
        for own, channel in enumerate(channels):
            faint = max(abs(joint[Found.SHIFT, own, row]), joint[Found.NOISE, own, row])
            sizes[channel] = max(abs(joint[Found.SHARP, own, row]), faint)
        for own, channel in enumerate(channels):
            is_mute = (
                np.isnan(inputs[Given.DRIVE, own, row]) or abs(found[Found.SHARP, channel, row]) > 1
            )
            # A fault spoils the forecasts that it drives too, so only the furthest out is blamed.
            for place in range(sources.shape[1]):
                is_mute |= sizes[sources[own, place]] > max(sizes[channel], 1)
            if is_mute and is_exact[own]:  # Windows would blame it for the other's fault.
                found[Found.EXPLAINS, channel, row] = 1
            for signal in range(0 if is_mute else len(found)):
                mine = joint[signal, own, row]
                if signal < Found.SHARP or abs(mine) > abs(found[signal, channel, row]):
                    found[signal, channel, row] = mine


def _trusted(given: Floats, masked: np.ndarray) -> Floats:
    """Return the readings, with NaN for those that are masked."""
    return np.where(masked, np.nan, given[Given.READING])


def _related(errors: Floats, readings: Floats) -> tuple[Ints, Ints]:
    """Return the channels that move with others, at once or over a few rows, and those others."""
    changes = np.nan_to_num(readings[:, _SPAN:] - readings[:, :-_SPAN])
    likeness = np.maximum(_likeness(errors, 1), _likeness(changes, _SPAN)) - 2 * np.eye(len(errors))
    channels = np.flatnonzero(likeness.max(1) > _LEAST_CORRELATION)
    sources = np.argsort(-likeness[channels], 1)[:, : min(_MOST, len(errors) - 1)]
    # A source that says nothing would only suspend judgement whenever it fails.
    is_idle = np.take_along_axis(likeness[channels], sources, 1) < _LEAST_CORRELATION / 2
    return channels, np.where(is_idle, sources[:, :1], sources)


def _likeness(values: Floats, overlap: int) -> Floats:
    """Return the size of each correlation, or 0 where it could be chance."""
    recent = values[:, -_MOST_ROWS:]
    recent = recent - recent.mean(1, keepdims=True)
    unit = recent / (np.linalg.norm(recent, axis=1, keepdims=True) + robust.TINY)
    sizes = np.abs(unit @ unit.T)
    return sizes * (sizes > 5 * np.sqrt(overlap / unit.shape[1]))


@compiled
def _inputs(given: Floats, found: Floats, channels: Ints, sources: Ints, is_exact: Mask) -> Floats:
    inputs, count = np.empty((len(given), len(channels), given.shape[2])), sources.shape[1]
    for own, channel in enumerate(channels):
        for row in range(given.shape[2]):
            for signal in range(len(given)):
                inputs[signal, own, row] = given[signal, channel, row]
            inputs[Given.PROFILE, own, row] = 0
            inputs[Given.ROUNDING, own, row] *= not is_exact[own]
            inputs[Given.BLUR, own, row] = inputs[Given.ROUNDING, own, row]
            jumps = 0
            for place in range(count):
                source = sources[own, place]
                jumps += (
                    found[Found.ROUTINE, source, row] > 0 or found[Found.ERROR, source, row] > 0.5
                )
            # One source that jumps may be faulty. Half of four, or most of fewer, change mode.
            changes = jumps / count > 0.4 + 0.2 * (count < 4)
            inputs[Given.CHANGING, own, row] = changes and not is_exact[own]
    return inputs


def _drivers(readings: Floats, steps: Ints, sources: Ints) -> Floats:
    earlier = np.where(steps == 1, np.roll(readings, 1, 1), np.nan)
    return np.concatenate([readings[sources], earlier[sources]], 1)
