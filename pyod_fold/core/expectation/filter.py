"""The scan that forecasts each reading, judges it, and masks it if it lies outside the band."""

import numpy as np

from ..data.rows import Floats, Ints
from ..kernels import compiled, in_place
from . import excuses, faint, habit, memory, swing, tilt, trend
from .excuses import TRUST
from .memory import Record
from .outlook import foresee
from .records import FILTER_STATE, LAGS, SMOOTH, Found, Given

_GROSS = 1.5  # What an excused jump or a stuck reading counts as, over the band.
_BLANK = np.zeros(1, FILTER_STATE)
_TILT_SPANS = 3  # In the adaptation time, so that the tilt is known when a change becomes normal.
_TAIL = 0.6  # Of the band. An error beyond this is rare enough to surprise windows.


@in_place
def run_filter(
    given: Floats,
    steps: Ints,
    forecasters: np.ndarray,
    states: np.ndarray,
    adaptations: Ints,
    found: Floats,
) -> None:
    """Fill `found` from `given`, both (signals, channels, rows), with (channels, 2) forecasters.

    `steps` counts the sampling intervals since the row before. 0 begins a new series.
    """
    for channel in range(given.shape[1]):
        state, adaptation = states[channel], adaptations[channel]
        for row in range(given.shape[2]):
            has_profile = not np.isnan(given[Given.PROFILE, channel, row])
            model = forecasters[channel, 0 if has_profile else 1]
            if steps[row] == 0 or has_profile != state.has_profile:
                wear = state.wear if steps[row] else 0.0
                states[channel] = _BLANK[0]
                state.has_profile, state.wear = has_profile, wear
            if state.age:
                trend.advance(model, state, steps[row])
                memory.skip(model, state, steps[row] - 1)
            _judge(model, state, given[:, channel, row], adaptation, found[:, channel, row])


@compiled
def _judge(model: Record, state: Record, given: Floats, adaptation: int, found: Floats) -> None:
    reading, drive, is_stuck = given[Given.READING], given[Given.DRIVE], given[Given.STUCK] > 1
    is_missing, band = np.isnan(reading), foresee(model, state, given)
    error, away, distance = reading - band.value, reading - band.centre, reading - band.base
    sharp = 0.0 if is_missing else error / (band.above if error > 0 else band.below)
    far = 0.0 if is_missing else away / (band.over if away > 0 else band.under)

    is_routine = not is_stuck and excuses.is_routine(model, state, abs(sharp), error, distance)
    is_changing = excuses.is_changing(model, state, given[Given.CHANGING] > 0, abs(sharp))
    state.settling = 2 * LAGS if is_routine else max(state.settling - 1, 0)
    restarts, deviations = is_routine or is_changing, error / band.width
    if restarts or is_missing or np.isnan(drive):
        sharp = deviations = 0.0
    sharp = (far if abs(far) > abs(sharp) else sharp) / (TRUST if state.masked else 1.0)
    if abs(sharp) > 1 and not is_stuck:
        reach = band.over if distance > 0 else band.under
        # Other channels keep driving a masked forecast, which can take it beyond all readings.
        has_run_away = drive != 0 and abs(band.value - band.centre) > max(model.widest, abs(away))
        if (has_run_away and state.masked) or excuses.gives_way(
            model, state, error, distance, reach, band.gain, adaptation
        ):
            sharp, deviations, restarts = 0.0, 0.0, True

    shift, noise, since, jump = 0.0, 0.0, 0, 0.0
    if is_missing or is_stuck or abs(sharp) > 1:
        memory.mask(state, band.value - band.centre, band.variance, drive != 0)
        if not is_missing:
            state.masked += 1
            faint.gather_masked(model, state)
    else:
        if state.masked or restarts:
            state.jump = error * (not (is_routine or is_changing or excuses.undoes(state, error)))
            jump = state.jump * (restarts or model.wanders)
        if band.swing_error and not restarts:
            growth = swing.follow(state, band.swing_error, error, band.width)
            distance -= growth * (band.base - model.level)
        memory.trust(state, distance - band.gain * state.offset, restarts)
        if model.swings and band.base != model.level and not restarts and state.age > LAGS:
            trend.follow(model, state, error / band.variance)
        lean = deviations if model.wanders else away / band.level_width
        if not state.settling and band.variance < 2:
            faint.gather(model, state, deviations, lean, adaptation)
        restarts |= not model.wanders and excuses.eases_back(
            model, state, band.level_width / band.gain
        )
        shift, noise, since = faint.weigh(model, state, lean)
    state.blind = state.blind + 1 if is_stuck or is_missing else 0
    if not state.blind:
        tilt.note_spell(state, distance, band.base - model.level)
    if adaptation and not state.blind:
        habit.note(state, band.leeway, abs(sharp), abs(far), max(abs(shift), noise))
        if not (model.wanders or state.settling):
            rate = (abs(far) < excuses.MODEST) * min(_TILT_SPANS / adaptation, 1)
            tilt.follow(model, state, distance, band.base - model.level, rate)
            excuses.follow_level(state, distance, band.gain, band.under, band.over, adaptation)

    found[Found.VALUE] = band.value
    found[Found.LOW] = min(band.value, max(band.value - band.below, band.centre - band.under))
    found[Found.HIGH] = max(band.value, min(band.value + band.above, band.centre + band.over))
    found[Found.SHARP], found[Found.SHIFT], found[Found.NOISE] = sharp, shift, noise
    found[Found.ROUTINE], found[Found.MASKED], found[Found.SINCE] = is_routine, state.masked, since
    found[Found.OFFSET], found[Found.JUMP] = (band.centre - band.base) * (not model.wanders), jump
    is_watched = shift != 0 and model.decisive < SMOOTH
    found[Found.LEAN] = abs(state.shift) / model.usual_shift if is_watched else 0.0
    limit = model.limits[int(error > 0)] / model.caution
    found[Found.ERROR] = 0.0 if state.settling else abs(deviations) / limit
    # Windows fill a gap with the reading before it, so a gap after a fault holds that fault.
    is_gross = restarts or state.masked * state.blind > 0
    # They have seen few of a long cycle's sharp edges, which the profile foresees.
    is_gross |= model.decisive < SMOOTH and abs(band.base - state.base) > band.below + band.above
    state.base = band.base
    found[Found.EXPLAINS] = _explains(model, found, band.leeway, is_gross)


@compiled
def _explains(model: Record, found: Floats, leeway: float, is_gross: bool) -> bool:
    """Tell whether a reading accounts for the surprise of the windows that hold it."""
    sharp = abs(found[Found.SHARP]) * leeway  # Windows know the trained band.
    size = max(sharp, abs(found[Found.SHIFT]), found[Found.NOISE], _GROSS * is_gross)
    return bool(size > model.decisive or (model.decisive < SMOOTH and found[Found.ERROR] > _TAIL))
