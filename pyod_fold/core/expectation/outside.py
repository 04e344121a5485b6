"""Weigh an outside forecast, such as a user's model makes, against the expectation's own.

The outside one may foresee what ours cannot. But it reads raw rows, so it echoes a spike and
follows an offset, which ours masks. Each reading is judged by the one that can be believed there.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from ..data.rows import Floats, Ints, Mask
from ..kernels import compiled
from . import robust
from .filter import run_filter
from .forecasters import Fitted, Sample, fit_forecasters
from .memory import Record
from .records import LAGS, Found, Given
from .sensors import Health

_ECHOING = 512  # The rows for which a fault may stay in a model's context.
_REBOUND = 64  # The first of them, in which an error the other way is put down to the fault.
_APART = 0.25  # Of our band's width. Forecasts this far apart differ by more than our errors do.
_MODEST = 0.6, 0.85  # Of our error: a lead that is no clear one.
_POORER = 1.25  # Times our error.
_RECENT = 32  # Rows.
_OVERFITTED = 1.2  # The slope of our errors on its errors. See `_unseen_errors`.
_EXACT = 0.01  # Of our error.
_RECALLED = 0.005  # The share of readings from which hitting them exactly is no chance.
_NEW_ROWS = 1.3  # Times our error: what a model that memorises misses new rows by, at most.


class Standing(IntEnum):
    """When an outside forecast may find a fault that ours does not."""

    POORER = 0  # Never. Nor one that is not known to be good, for having seen its training rows.
    EQUAL = 1  # Unless an earlier fault may be spoiling it.
    BETTER = 2  # Even then, if the fault is too small for ours to see.


OUTSIDE_STATE = np.dtype(
    [
        ("is_foreseen", "?"),  # Whether it foresaw what our forecast is masking.
        ("shaken", "i8"),  # Rows for which a fault may yet flare up again,
        ("echoing", "i8"),  # and for which it may spoil the outside forecast.
        ("side", "i8"),  # That of a fault which the outside forecast has seen in every row, or 0.
        ("we_objected", "?"),  # To the last reading.
        ("peak", "f8"),  # Its largest error in the last fault.
        ("excess", "f8"),  # The moving average of its errors less those tolerated, over our band.
    ]
)


@dataclass(frozen=True)
class Outside:
    """For each channel, a band around the outside forecast, and how far to believe it."""

    forecasters: np.ndarray
    standings: Ints
    tolerances: Floats
    """The ratio of its recent errors to ours from which it is the model that is failing."""
    is_honest: bool
    """Whether its errors in training are like those to come, so that windows can learn them."""

    @classmethod
    def fit(cls, sample: Sample, own: Fitted, forecasts: Floats) -> Self:
        """Fit on the rows that `own` was fitted on, with their standardised forecasts."""
        readings = sample.given[Given.READING]
        theirs = readings - forecasts
        ours = np.where(own.masked | np.isnan(theirs), np.nan, readings - own.found[Found.VALUE])
        memorised, unseen = _unseen_errors(ours, theirs)
        usual = robust.spread(ours) + 1e-30
        # A modest lead is what overfitting gives too, and a few forecasts show nothing.
        is_modest = np.digitize(robust.spread(theirs) / usual, _MODEST) == 1
        are_few = robust.count(theirs) < np.maximum(_RECENT, robust.count(readings) / 2)
        unseen[is_modest | are_few] = _NEW_ROWS * ours[is_modest | are_few]
        doubted = memorised | is_modest | are_few

        honest = np.where(doubted[:, None] & ~np.isnan(ours), readings - unseen, forecasts)
        about = Sample.of(_about(honest, sample.given), sample.steps, sample.rarity)
        fitted, ratios = fit_forecasters(about), robust.spread(readings - honest) / usual
        standings = np.select(
            [ratios < _MODEST[0], ((ratios < _POORER) | is_modest) & ~(memorised | are_few)],
            [Standing.BETTER, Standing.EQUAL],
            Standing.POORER,
        )
        tolerances = np.maximum(_POORER * ratios, _MODEST[1])
        forecasters = np.stack([fitted.forecasters] * 2, 1)
        return cls(forecasters, standings, tolerances, not doubted.any())

    def weigh(
        self,
        forecasts: Floats,
        given: Floats,
        steps: Ints,
        found: Floats,
        health: Floats,
        filters: np.ndarray,
        states: np.ndarray,
        adaptation: int,
    ) -> None:
        """Replace what we `found` wherever the outside forecast is the one to believe."""
        about, theirs = _about(forecasts, given), np.empty_like(found)
        run_filter(about, steps, self.forecasters, filters, adaptation, theirs)
        _choose(
            about,
            steps,
            found,
            theirs,
            health,
            states,
            self.standings,
            self.tolerances,
            self.is_honest,
        )


def _about(forecasts: Floats, given: Floats) -> Floats:
    """Return the filter's input, with the forecasts as its profile."""
    about = given.copy()
    about[Given.READING][np.isnan(forecasts)] = np.nan
    about[Given.PROFILE], about[Given.BLUR], about[Given.STUCK] = (
        forecasts,
        given[Given.ROUNDING],
        0,
    )
    return about


def _unseen_errors(ours: Floats, theirs: Floats) -> tuple[Mask, Floats]:
    """Mark the channels that a model memorised, and estimate its errors on rows that it has not.

    A better forecast leaves the noise and removes the rest, so our errors rise one for one with
    its errors. One that has seen the readings shrinks the noise too, so ours rise faster.
    """
    theirs = np.where(np.isnan(ours), np.nan, theirs)
    sizes = [robust.spread(each)[:, None] + 1e-30 for each in (ours, theirs)]
    first, second = (
        np.clip(e / size, -3, 3) for e, size in zip((ours, theirs), sizes, strict=True)
    )
    likeness, shrinking = robust.mean(first * second), (sizes[1] / sizes[0])[:, 0]
    # A small forest hits the readings that all its trees have seen, and misses the others widely.
    hits = (np.abs(theirs) < _EXACT**2 * np.minimum(sizes[1], np.abs(ours))).sum(1)
    is_exact = (shrinking < _EXACT) | (hits > 2 + _RECALLED * robust.count(ours))
    memorised = likeness - 2 / np.sqrt(robust.count(ours) + 1) > _OVERFITTED * shrinking
    shares = np.where(is_exact, _NEW_ROWS, np.minimum(2 * likeness, _NEW_ROWS))
    return memorised | is_exact, shares[:, None] * ours


@compiled
def _choose(
    about: Floats,
    steps: Ints,
    found: Floats,
    theirs: Floats,
    health: Floats,
    states: np.ndarray,
    standings: Ints,
    tolerances: Floats,
    is_honest: bool,
) -> None:
    for row in range(len(steps)):
        _spread_echoes(states)
        for channel, state in enumerate(states):
            own, other = found[:, channel, row], theirs[:, channel, row]
            reading = about[Given.READING, channel, row]
            forecast, standing = about[Given.PROFILE, channel, row], standings[channel]
            stuck = health[Health.STUCK, channel, row]
            if steps[row] == 0:
                state.is_foreseen, state.excess = False, 0.0
                state.shaken = state.echoing = state.side = 0
            if steps[row] > 1 or (np.isnan(reading) and not np.isnan(forecast)):
                # A filled gap misleads less than a fault does, unless it is long.
                state.echoing = min(state.echoing + LAGS * max(steps[row] - 1, 1), _ECHOING - 1)
            is_clear = not state.echoing
            is_failing = _fails(state, own, other, reading, tolerances[channel])
            standing = Standing.POORER.value if is_failing else standing

            # Windows read its errors, echoes included, or else the readings, foreseen or not.
            misleads = _gap(own, other) > _APART / 2 and not (is_honest and is_clear)
            explains = own[Found.EXPLAINS] > 0 and not is_honest
            if _is_believed(state, standing, own, other, reading, stuck):
                health[Health.STUCK, channel, row] *= not state.is_foreseen
                _weigh_faint(own, other, standing, is_clear, state.is_foreseen)
                _adopt(own, other, forecast)
            if explains or misleads or (is_failing and is_honest):
                own[Found.EXPLAINS] = 1


@compiled
def _spread_echoes(states: np.ndarray) -> None:
    """Let the last row's fault echo in every channel, since a model reads them all."""
    has_fault = False
    for state in states:
        has_fault |= state.echoing == _ECHOING
    for state in states:
        if has_fault and state.echoing < _ECHOING:
            state.echoing = _ECHOING - 1


@compiled
def _fails(state: Record, own: Floats, other: Floats, reading: float, tolerance: float) -> bool:
    """Tell whether the model has lost its grip, as trees do on new rows. A fault trips us both."""
    if not (np.isnan(reading) or state.side or abs(own[Found.SHARP]) > 1):
        excess = abs(reading - other[Found.VALUE]) - tolerance * abs(reading - own[Found.VALUE])
        share = excess / (own[Found.HIGH] - own[Found.LOW] + 1e-30)
        state.excess += (min(max(share, -_APART), _APART) - state.excess) / _RECENT
    return bool(state.excess > _APART / _RECENT * 2)


@compiled
def _is_believed(
    state: Record, standing: int, own: Floats, other: Floats, reading: float, stuck: float
) -> bool:
    """Take in a reading, and tell whether the outside forecast is the one to judge it.

    `stuck` is the run of repeats, over its limit.
    """
    if np.isnan(reading):
        return False
    we_object, they_object = abs(own[Found.SHARP]) > 1 or stuck > 1, abs(other[Found.SHARP]) > 1
    error = reading - other[Found.VALUE]
    is_nearer = 2 * abs(error) < abs(reading - own[Found.VALUE])
    begins = is_nearer and not (state.shaken or stuck)
    state.is_foreseen = we_object and (state.is_foreseen or begins)

    side = int(np.sign(error)) * they_object
    state.side *= we_object or not state.we_objected  # A fault that we saw ends when we see it end.
    state.we_objected = we_object
    is_clear = not state.echoing and standing >= Standing.EQUAL
    is_rebound = -1 < error / state.peak < 0 and state.echoing > _ECHOING - _REBOUND
    is_finer = standing == Standing.BETTER and _gap(own, other) < _APART and not is_rebound
    state.side = side if side == state.side or is_clear or is_finer or state.is_foreseen else 0
    is_believed = state.is_foreseen or not (stuck > 1 or ((we_object or side) and not state.side))

    is_fault = they_object if is_believed else we_object
    if is_fault and (state.echoing < _ECHOING or abs(error) > abs(state.peak)):
        state.peak = error
    # After any doubt, it may come nearer by following the fault, or by chance.
    is_faint = max(abs(own[Found.SHIFT]), own[Found.NOISE]) > 1 and not is_nearer
    is_shaken = is_fault or they_object or (is_faint and not state.is_foreseen)
    state.shaken = robust.APART if is_shaken else max(state.shaken - 1, 0)
    state.echoing = _ECHOING if is_fault else max(state.echoing - 1, 0)
    return bool(is_believed)


@compiled
def _gap(own: Floats, other: Floats) -> float:
    """Return how far apart the two forecasts are, over the width of our band."""
    return abs(other[Found.VALUE] - own[Found.VALUE]) / (own[Found.HIGH] - own[Found.LOW])


@compiled
def _weigh_faint(
    own: Floats, other: Floats, standing: int, is_clear: bool, is_foreseen: bool
) -> None:
    """Take its faint evidence where it leads, and else keep ours unless it speaks against that."""
    half_agrees = 2 * max(abs(other[Found.SHIFT]), other[Found.NOISE]) > 1
    keeps = _gap(own, other) < _APART and (half_agrees or standing == Standing.POORER)
    for signal, least in (
        (Found.SHIFT, Standing.EQUAL),
        (Found.NOISE, Standing.BETTER),
    ):
        leads = is_foreseen or (is_clear and standing >= least)
        own[signal] = other[signal] if leads else own[signal] * keeps
        if leads and abs(own[signal]) > 1:
            own[Found.SINCE] = other[Found.SINCE]
    own[Found.SINCE] *= max(abs(own[Found.SHIFT]), own[Found.NOISE]) > 1


@compiled
def _adopt(own: Floats, other: Floats, forecast: float) -> None:
    for signal in (Found.SHARP, Found.MASKED, Found.EXPLAINS):
        own[signal] = other[signal]
    own[Found.VALUE] = forecast
    own[Found.LOW] = min(other[Found.LOW], forecast)
    own[Found.HIGH] = max(other[Found.HIGH], forecast)
