"""Forecast a channel from those that move with it, which also follows changes of operating mode."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..data.rows import Floats, Ints, Mask
from . import robust
from .bands import let_jump
from .driving import Links, driven_inputs, run_driven
from .exact import are_exact, forget_the_past
from .forecasters import Fitted, Sample, fit_forecasters
from .records import Found, Given

_MOST = 4
_LEAST_CORRELATION = 0.3
_WORTHWHILE = 0.8  # Of the root-mean-square error without them.
_SPAN = 8


@dataclass(frozen=True)
class Joint:
    """The channels that others predict, and a second forecaster for each."""

    links: Links
    weights: Floats
    """On each source's reading in this row, and then in the row before."""
    forecasters: np.ndarray

    @classmethod
    def fit(cls, sample: Sample, own: Fitted, company: int) -> Self | None:
        """Pick the channels whose own errors correlate most, and keep those that cut the error.

        A channel that follows another's changes of mode has its `own` forecaster loosened.
        """
        given, steps = sample.given, sample.steps
        unjudged = own.masked | np.isnan(sample.readings)
        errors = np.where(unjudged, 0, given[Given.READING] - own.found[Found.VALUE])
        readings = np.where(own.masked, np.nan, sample.readings)
        related = (
            _related(errors, readings, first, company) for first in range(0, len(errors), company)
        )
        channels, sources = map(np.concatenate, zip(*related, strict=True))
        if not len(channels):
            return None
        jumps = own.forecasters["routine_sizes"].max((1, 2)) > 0
        follows = jumps[sources[:, 0]] | (jumps[sources].sum(1) > _MOST / 2)
        let_jump(own.forecasters, channels[follows], sample.readings)
        sample.rerun(own, np.isin(np.arange(len(errors)), channels[follows]))

        trusted = np.where(own.masked, np.nan, given[Given.READING])
        drivers, is_exact = _drivers(trusted, steps, sources), are_exact(trusted, channels, sources)
        is_tied = follows & ~is_exact & _dwell(trusted)[channels]
        balance = _balance(trusted, channels, sources, np.flatnonzero(is_tied))
        links = Links(channels, sources, is_exact, balance)
        inputs = driven_inputs(given, own.found, links)
        joint = fit_forecasters(Sample.of(inputs, steps, sample.rarity, drivers))
        forget_the_past(joint, inputs[Given.READING], drivers, is_exact)
        joint.forecasters["is_tied"] = balance.any(1)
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
        if not kept.any():
            return None
        links = Links(*(part[kept] for part in links))
        return cls(links, joint.driver_weights[kept], joint.forecasters[kept])

    def refine(
        self,
        given: Floats,
        steps: Ints,
        found: Floats,
        drivers: np.ndarray,
        filters: np.ndarray,
        adaptation: int,
    ) -> None:
        """Sharpen what each channel's own forecaster `found`, and move on both kinds of state."""
        models = self.links, self.weights, self._paired
        run_driven(given, steps, found, *models, drivers, filters, adaptation)

    @cached_property
    def _paired(self) -> np.ndarray:
        return self.forecasters[:, None].repeat(2, 1)


def _related(errors: Floats, readings: Floats, first: int, company: int) -> tuple[Ints, Ints]:
    """Return those of a `company` that move with others, at once or soon, and those others."""
    errors, readings = errors[first : first + company], readings[first : first + company]
    changes = np.nan_to_num(readings[:, _SPAN:] - readings[:, :-_SPAN])
    likeness = np.maximum(_likeness(errors, 1), _likeness(changes, _SPAN)) - 2 * np.eye(len(errors))
    channels = np.flatnonzero(likeness.max(1) > _LEAST_CORRELATION)
    sources = np.argsort(-likeness[channels], 1)[:, : min(_MOST, len(errors) - 1)]
    # A source that says nothing would only suspend judgement whenever it fails.
    is_idle = np.take_along_axis(likeness[channels], sources, 1) < _LEAST_CORRELATION / 2
    return first + channels, first + np.where(is_idle, sources[:, :1], sources)


def _likeness(values: Floats, overlap: int) -> Floats:
    """Return the size of each correlation, or 0 where it could be chance."""
    recent = values[:, -robust.RECENT :]
    recent = recent - recent.mean(1, keepdims=True)
    unit = recent / (np.linalg.norm(recent, axis=1, keepdims=True) + robust.TINY)
    sizes = np.abs(unit @ unit.T)
    return sizes * (sizes > 5 * np.sqrt(overlap / unit.shape[1]))


def _dwell(readings: Floats) -> Mask:
    """Mark the channels that stay at the levels which they jump to, as a heartbeat does not."""
    moves = readings[:, _SPAN:] - readings[:, :-_SPAN]
    return robust.mean(moves**2) < robust.mean((readings - robust.mean(readings)[:, None]) ** 2) / 2


def _balance(readings: Floats, channels: Ints, sources: Ints, chosen: Ints) -> Floats:
    """Regress some channels on their sources alone, so that no fault of their own can mislead."""
    weights = np.zeros(sources.shape)
    for own in chosen:
        table = robust.thinned(readings[[channels[own], *sources[own]]])
        table = table[:, ~np.isnan(table).any(0)]
        table -= robust.mean(table)[:, None]
        weights[own] = np.linalg.lstsq(table[1:].T, table[0])[0]
    return weights


def _drivers(readings: Floats, steps: Ints, sources: Ints) -> Floats:
    earlier = np.where(steps == 1, np.roll(readings, 1, 1), np.nan)
    return np.concatenate([readings[sources], earlier[sources]], 1)
