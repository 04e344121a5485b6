"""When a reading outside the band is no fault: routine jumps, changes of mode and adaptation."""

from ..data.rows import Floats
from ..kernels import compiled
from . import tilt, trend
from .memory import Record, calm
from .records import HORIZONS, LAGS, LOCAL_SPAN, MEMORY, SAMPLES, SMOOTH

TRUST = 0.6
"""Of the band. A masked channel is trusted again once it is back within this."""

NEAR = 0.8
"""Of a limit. So much is no fault, and yet not clearly normal."""

MODEST = 4.0
"""Times the range of normal. A larger change never becomes normal."""

_LONGEST_WAIT = 400  # Rows. A channel that wanders has no level for a longer one to defend.


@compiled
def is_routine(model: Record, state: Record, size: float, error: float, end: float) -> bool:
    """Tell whether an error of this `size`, over the band, is a jump that training showed often."""
    sizes, ends, side = model.routine_sizes, model.routine_ends, int(error > 0)
    if not size > (TRUST if state.masked or state.settling else NEAR):
        return False
    if state.blind >= LAGS and max(sizes[0, 1], sizes[1, 1]) > 0:  # It may have jumped unseen.
        return abs(end) < model.widest
    if state.settling or state.masked:
        return ends[0, 0] < end < ends[0, 1] or ends[1, 0] < end < ends[1, 1]
    return sizes[side, 0] <= abs(error) <= sizes[side, 1] and ends[side, 0] <= end <= ends[side, 1]


@compiled
def is_changing(model: Record, state: Record, begins: bool, size: float) -> bool:
    """Tell whether a change of mode goes on: for a few rows, and while this channel lags behind."""
    state.changing = max(state.changing - 1, 0)
    if begins:  # Only a channel that remembers its past can lag.
        state.changing = HORIZONS if model.weights.sum() > 0.5 else LAGS
    # Lagging behind shows from the first row on, and does not strike after a calm one.
    is_sudden = model.is_tied and state.calm > 0 and size > 1 and not begins
    state.calm = 0 if begins or size > TRUST / 2 else state.calm + 1
    if state.calm >= LAGS // 2:
        state.changing = 0
    return state.changing > 0 and not (state.masked or is_sudden)


@compiled
def gives_way(
    model: Record,
    state: Record,
    error: float,
    distance: float,
    reach: float,
    gain: float,
    adaptation: int,
) -> bool:
    """Tell whether it is the forecast that is wrong, and not the reading.

    `distance` is the reading's from the trained level, which stays normal whatever else becomes so.
    `reach` is the range of normal on that side, and `gain` what a change of level counts for here.
    """
    if model.is_tied and abs(distance) < abs(error) / 3:
        state.offset = 0.0
        return True
    # A forecast made from forecasts is no match for a value that the channel commonly reads.
    is_usual = model.usual[0] < distance < model.usual[1]
    is_doubtful = model.decisive > SMOOTH or not model.usual[0] < distance - error < model.usual[1]
    if is_usual and is_doubtful and state.masked >= LAGS // 2:
        return True
    if undoes(state, error) and (model.wanders or is_usual):
        return True
    if not model.wanders:
        for level in (0.0, state.anchor):
            if abs(distance - gain * level) < TRUST * reach < 2 * gain * abs(state.offset - level):
                state.offset = level
                return True
        return False
    wait = model.patience * min(adaptation, _LONGEST_WAIT)
    wait /= MODEST if abs(error) < model.widest else 1
    if 0 < wait <= state.masked and abs(error) < MODEST * model.widest:
        # One reading's noise would stay in a tied channel's offset, and show as a lean.
        state.offset = state.spell_moments[0] if model.is_tied else state.offset + error
        trend.resume(model, state, distance)
        return True
    # The memory may have started, or started again, on a wrong reading.
    is_home = abs(distance - state.offset - state.home) < abs(error) / 4
    is_outvoted = state.masked >= state.trusted and state.trusted < LAGS and model.weights.any()
    return state.trusted > 0 and (is_outvoted or (is_home and state.age < LOCAL_SPAN))


@compiled
def undoes(state: Record, error: float) -> bool:
    """Tell whether an error takes back the last jump that the forecast gave way to."""
    return abs(error + state.jump) < abs(error) / 4


@compiled
def follow_level(
    state: Record, distance: float, gain: float, under: float, over: float, rows: int
) -> None:
    """Follow a steady channel's running median, while it is in range or gets there by modest steps.

    So a change that lasts for `rows` becomes normal, and a creep out of the range never does.
    """
    state.total[int(state.masked > 0)] += distance
    state.gains[int(state.masked > 0)] += gain
    state.summed[int(state.masked > 0)] += 1
    if (state.summed[0] + state.summed[1]) * (SAMPLES // 2 + 1) < rows:
        return
    before = _median(state.samples)
    for place in range(SAMPLES - 1):
        state.samples[place] = state.samples[place + 1]
    most = state.summed.argmax()  # A mean of both would be a level that was never held.
    state.samples[-1] = state.total[most] / state.gains[most]
    state.total[:], state.gains[:], state.summed[:] = 0, 0, 0
    level = _median(state.samples)
    limit = (over if level > 0 else under) / gain
    if abs(level - before) > limit / 3 and abs(level) < MODEST * limit:
        # The median of all has only just tipped, and so is the mildest sample of the new level.
        newest = _median(state.samples[SAMPLES // 2 :])
        state.anchor = level = newest if abs(newest - level) < abs(level - before) else level
    is_followed = limit / 20 < abs(level - state.anchor) < NEAR * limit
    offset, latest = level if is_followed else state.anchor, state.samples[-1]
    lags_a_return = abs(offset) >= abs(state.offset) and (
        2 * abs(latest - state.offset) < abs(latest - offset)
    )
    if not lags_a_return:
        _move_level(state, offset)


@compiled
def eases_back(model: Record, state: Record, width: float) -> bool:
    """Follow a shift at once if it leads back to the trained level, and tell whether it did."""
    limit = model.shift_limits[int(state.shift > 0)]
    if is_back := state.shift * state.offset < 0 and abs(state.shift) > limit / 4:
        _move_level(state, state.offset * max(0.0, 1 + state.shift * width / state.offset))
        calm(state)
    return bool(is_back)


@compiled
def accept(model: Record, state: Record, change: float) -> None:
    """Take a change of level for normal from now on, however large, and a return from it too."""
    if state.spell_rows >= LOCAL_SPAN and model.is_tied:
        state.offset = state.spell_moments[0]
    elif state.spell_rows >= LOCAL_SPAN and tilt.may_tilt(model):
        state.moments[:] = state.spell_moments
        state.offset, state.tilt = tilt.line(state.moments, model.scales[0])
    else:
        state.offset, state.tilt = state.offset + change, 0.0
        state.moments[0], state.moments[2] = state.offset, state.offset * state.moments[1]
    state.anchor, state.samples[:], state.jump = state.offset, state.offset, change
    state.total[:], state.gains[:], state.summed[:] = 0, 0, 0
    state.age, state.masked, state.horizon, state.memory[:] = 0, 0, 0, 0.0


@compiled
def _median(samples: Floats) -> float:
    """Return the middle one, without the copy that sorting takes."""
    for sample in samples:
        below = above = 0
        for other in samples:
            below, above = below + (other < sample), above + (other > sample)
        if 2 * max(below, above) < len(samples):
            break
    return sample


@compiled
def _move_level(state: Record, offset: float) -> None:
    for place in range(0 if state.masked else MEMORY):
        state.memory[place] -= offset - state.offset
    state.offset = offset
