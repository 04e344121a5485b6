"""The scan that forecasts each reading, judges it, and masks it if it lies outside the band."""

import numpy as np

from ..data.rows import Floats, Ints
from ..kernels import compiled
from . import excuses, faint, memory
from .excuses import TRUST
from .memory import Record
from .records import FILTER_STATE, HORIZONS, LAGS, Found, Given

_GROSS = 1.5  # What a routine jump or a stuck reading counts as, over the band.


@compiled
def run_filter(
    given: Floats,
    steps: Ints,
    forecasters: np.ndarray,
    states: np.ndarray,
    adaptation: int,
    found: Floats,
) -> None:
    """Fill `found` from `given`, both (signals, channels, rows), with (channels, 2) forecasters.

    `steps` counts the sampling intervals since the row before. 0 begins a new series.
    """
    blank = np.zeros(1, FILTER_STATE)[0]
    for channel in range(given.shape[1]):
        state = states[channel]
        for row in range(given.shape[2]):
            has_profile = not np.isnan(given[Given.PROFILE, channel, row])
            model = forecasters[channel, 0 if has_profile else 1]
            if steps[row] == 0 or has_profile != state.has_profile:
                states[channel] = blank
                state.has_profile = has_profile
            if state.age:
                memory.skip(model, state, steps[row] - 1)
                state.offset += steps[row] * model.drift
            _judge(model, state, given[:, channel, row], adaptation, found[:, channel, row])


@compiled
def _judge(model: Record, state: Record, given: Floats, adaptation: int, found: Floats) -> None:
    reading, drive, is_stuck = given[Given.READING], given[Given.DRIVE], given[Given.STUCK] > 1
    is_missing, is_suspended = np.isnan(reading), np.isnan(drive)
    base = model.level + (given[Given.PROFILE] if state.has_profile else 0.0)
    centre, variance = base + state.offset, memory.variance(model, state)
    level_scale = memory.scale_at(model, centre, given[Given.BLUR])
    under, over = model.range[0] * level_scale, model.range[1] * level_scale
    forecast = memory.forecast(model, state) + (0.0 if is_suspended else drive)
    if state.horizon and not model.wanders:
        # Forecasts made from forecasts can run away, and then no reading would be trusted again.
        is_spent = state.horizon >= HORIZONS and drive == 0
        if is_spent or not -under < forecast < over:
            state.memory[:], forecast = 0.0, 0.0
    value = centre + forecast
    if model.wanders and not state.age and abs(reading - centre) < model.first_band:
        value = reading

    # A reading must lie near its forecast and, in a steady channel, near the level.
    scale = memory.scale_at(model, value, given[Given.BLUR])
    width = np.inf if is_suspended or not (state.age or model.wanders) else scale * variance**0.5
    if model.wanders and state.masked:  # What it last trusted may have been noise.
        width *= (1 + max(state.noise, 0)) ** 0.5
    below = min(model.limits[0] * width, max(model.widest, model.limits[0] * scale))
    above = min(model.limits[1] * width, max(model.widest, model.limits[1] * scale))
    error, distance = reading - value, reading - centre
    sharp = 0.0 if is_missing else error / (above if error > 0 else below)
    far = 0.0 if is_missing else distance / (over if distance > 0 else under)

    is_routine = not is_stuck and excuses.is_routine(
        model, state, abs(sharp), error, reading - base
    )
    is_changing = excuses.is_changing(state, given[Given.CHANGING] > 0, abs(sharp))
    state.settling = 2 * LAGS if is_routine else max(state.settling - 1, 0)
    restarts, deviations = is_routine or is_changing, error / width
    if restarts or is_suspended or is_missing:
        sharp = deviations = 0.0
    sharp = (far if abs(far) > abs(sharp) else sharp) / (TRUST if state.masked else 1.0)
    if (
        abs(sharp) > 1
        and not is_stuck
        and excuses.gives_way(model, state, error, reading - base, level_scale, adaptation)
    ):
        sharp, restarts = 0.0, True

    shift = noise = 0.0
    if is_missing or is_stuck or abs(sharp) > 1:
        memory.mask(state, forecast, variance, drive != 0)
        state.masked += not is_missing
    else:
        memory.trust(state, reading - base - state.offset, restarts)
        lean = deviations if model.wanders else (reading - base - state.offset) / level_scale
        if not state.settling and variance < 2:
            faint.gather(model, state, deviations, lean)
        shift, noise = faint.weigh(model, state, deviations, lean, adaptation)
    if adaptation and not (model.wanders or is_stuck or is_missing or state.settling):
        excuses.follow_level(state, reading - base, under, over, adaptation)
    state.last, state.blind = abs(deviations), state.blind + 1 if is_stuck or is_missing else 0

    found[Found.VALUE] = value
    found[Found.LOW] = min(value, max(value - below, centre - under))
    found[Found.HIGH] = max(value, min(value + above, centre + over))
    found[Found.SHARP], found[Found.SHIFT], found[Found.NOISE] = sharp, shift, noise
    found[Found.ROUTINE], found[Found.MASKED] = is_routine, state.masked
    limit = model.limits[int(error > 0)] / model.caution
    found[Found.ERROR] = 0.0 if state.settling else abs(deviations) / limit
    is_held = is_missing and state.masked > 0  # Windows fill a gap with the reading before it.
    size = max(abs(sharp), _GROSS * (is_routine or is_stuck or is_held))
    found[Found.EXPLAINS] = size > model.decisive
