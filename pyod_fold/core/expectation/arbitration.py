"""The scan that has each reading judged by the forecast which can be believed there.

An outside forecast may foresee what ours cannot. But it reads raw rows, so it echoes a spike and
follows an offset, which ours masks.
"""

from enum import IntEnum

import numpy as np

from ..data.rows import Floats, Ints
from ..kernels import compiled, in_place
from . import robust
from .memory import Record
from .records import LAGS, Found, Given
from .sensors import Health

_ECHOING = 512  # The rows for which a fault may stay in a model's context.
_REBOUND = 64  # The first of them, in which an error the other way is put down to the fault.
_APART = 0.25  # Of our band's width. Forecasts this far apart differ by more than our errors do.
_RECENT = 32  # The rows over which a model is seen to fail.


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


@in_place
def arbitrate(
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
    """Overwrite what we `found` with `theirs`, wherever the outside forecast is believed."""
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
        share = excess / (own[Found.HIGH] - own[Found.LOW] + robust.TINY)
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
    for signal, least in ((Found.SHIFT, Standing.EQUAL), (Found.NOISE, Standing.BETTER)):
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
