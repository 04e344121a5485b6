"""Forecast a channel from those that move with it, which also follows changes of operating mode."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data.rows import Floats, Ints
from . import robust
from .bands import let_jump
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

        unknown = np.full(len(errors), np.nan)
        drivers = _drivers(_trusted(given, own.masked), unknown, steps, sources)
        inputs = _inputs(given, own.found, channels, sources)
        joint = fit_forecasters(Sample(inputs, steps, sample.rarity, drivers))
        # Between channels that wander, relations drift too.
        for limit in ("shift_limits", "noise_limit"):
            joint.forecasters[limit][own.forecasters["wanders"][channels] & ~follows] = np.inf

        skipped = np.isnan(drivers).any(1) | (inputs[Given.CHANGING] > 0)
        skipped |= joint.masked | unjudged[channels]
        both = errors[channels], inputs[Given.READING] - joint.found[Found.VALUE]
        before, after = robust.mean(np.where(skipped, np.nan, both) ** 2)
        # Jumps that are routine only in company need that company to be judged by.
        is_needed = follows | (jumps[channels] & jumps[sources].any(1))
        kept = ((after < _WORTHWHILE**2 * before) | is_needed) & (skipped.mean(1) < 0.5)
        parts = channels, sources, joint.driver_weights, joint.forecasters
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
        readings = _trusted(given, (np.abs(found[Found.SHARP]) > 1) | (given[Given.STUCK] > 1))
        drivers = _drivers(readings, before, steps, self.sources)
        before[:] = readings[:, -1]
        own = _inputs(given, found, self.channels, self.sources)
        own[Given.DRIVE] = (self.weights[:, None] @ drivers)[:, 0]
        joint = np.empty((len(Found), *own.shape[1:]))
        run_filter(own, steps, self.forecasters[:, None].repeat(2, 1), states, adaptation, joint)

        # A fault spoils the forecasts that it drives too, so only the furthest out is blamed.
        size = np.zeros_like(readings)
        size[self.channels] = np.abs(joint[Found.SHARP : Found.ROUTINE]).max(0)
        is_spoilt = size[self.sources].max(1) > np.maximum(size[self.channels], 1)
        alone = found[:, self.channels]
        speaks = ~(np.isnan(own[Given.DRIVE]) | is_spoilt | (np.abs(alone[Found.SHARP]) > 1))
        signs = slice(Found.SHARP, None)
        joint[signs] = np.where(
            np.abs(joint[signs]) > np.abs(alone[signs]), joint[signs], alone[signs]
        )
        found[:, self.channels] = np.where(speaks, joint, alone)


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
    unit = recent / (np.linalg.norm(recent, axis=1, keepdims=True) + 1e-30)
    sizes = np.abs(unit @ unit.T)
    return sizes * (sizes > 5 * np.sqrt(overlap / unit.shape[1]))


def _inputs(given: Floats, found: Floats, channels: Ints, sources: Ints) -> Floats:
    inputs = np.ascontiguousarray(given[:, channels])
    inputs[Given.PROFILE], inputs[Given.BLUR] = 0, inputs[Given.ROUNDING]
    jumps = (found[Found.ROUTINE] > 0) | (found[Found.ERROR] > 0.5)
    # One source that jumps may be faulty. Half of four, or most of fewer, change mode.
    inputs[Given.CHANGING] = jumps[sources].mean(1) > 0.4 + 0.2 * (sources.shape[1] < 4)
    return inputs


def _drivers(readings: Floats, before: Floats, steps: Ints, sources: Ints) -> Floats:
    earlier = np.where(steps == 1, np.c_[before, readings[:, :-1]], np.nan)
    return np.concatenate([readings[sources], earlier[sources]], 1)
