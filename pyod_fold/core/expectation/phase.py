"""Find and follow a series' place in a cycle, wherever it begins."""

import numpy as np

from ..data.rows import Floats, Ints
from ..kernels import compiled, in_place
from .memory import Record
from .records import Given

_PLAUSIBLE = 30.0  # Twice the log likelihood by which a phase may trail the best.
_MISFITS = 6  # Recent errors of shape, after which the phase counts as lost.
_OUTLIER = 4.0  # Standard deviations.

PHASE = np.dtype(
    [
        ("phase", "f8"),  # In rows. While searching, that of the first candidate.
        ("variance", "f8"),  # Of the phase, or infinity while searching.
        ("level", "f8"),
        ("searched", "i8"),  # Rows since the search began, or ended.
        ("outliers", "f8"),  # Of late.
        ("bias", "f8"),  # Their mean.
        ("error", "f8"),  # The last one.
        ("misfits", "f8"),  # Those that an offset does not explain.
    ]
)


CYCLE = np.dtype(
    [
        ("period", "f8"),  # In rows.
        ("noise", "f8"),  # The standard deviation of what it leaves.
        ("optimism", "f8"),  # How much larger that is in new cycles than in the fitted ones.
        ("jitter", "f8"),  # The variance of a reading's phase about the tracked one.
        ("drift", "f8"),  # The variance that the phase gains in a row.
        ("pull_in", "f8"),  # The largest error of phase that tracking can correct.
        ("level", "f8"),
        ("level_weight", "f8"),  # How many readings that level counts for in a new series.
    ]
)


@in_place
def track_phases(
    given: Floats,
    steps: Ints,
    channels: Ints,
    templates: Floats,
    cycles: np.ndarray,
    states: np.ndarray,
    sums: Floats,
) -> None:
    """Give `channels` their profile, NaN while its phase is unknown, and the blur of that phase."""
    for own, channel in enumerate(channels):
        _track(given[:, channel], steps, templates[own], cycles[own], states[own], sums[own])


@compiled
def _track(
    given: Floats, steps: Ints, slots: Floats, cycle: Record, state: Record, sums: Floats
) -> None:
    """Search all phases until one stands out, then follow it with a Kalman filter."""
    size = round(cycle.period)
    template = slots[:size]
    for row in range(len(steps)):
        # A sensor that is sticking would lead the phase astray before it is known to be stuck.
        reading = np.nan if given[Given.STUCK, row] > 0.4 else given[Given.READING, row]
        state.phase += steps[row] * size / cycle.period
        if not 0 <= state.phase < size:
            state.phase %= size
        state.variance += steps[row] * cycle.drift
        if (
            steps[row] == 0
            or state.misfits > _MISFITS
            or size**2 / 64 + 1 < state.variance < np.inf
        ):
            state.variance, state.searched, state.outliers, state.misfits = np.inf, 0, 0.0, 0.0
        if state.variance == np.inf:
            given[Given.PROFILE, row] = np.nan
            if not np.isnan(reading):
                _search(reading, template, cycle, state, sums)
            continue
        if state.searched < size:
            _snap_to_edge(reading, template, cycle, state)
        value, slope, steepest = _look_up(template, state.phase)
        blur = steepest * np.sqrt(state.variance + cycle.jitter)
        given[Given.PROFILE, row] = value
        given[Given.BLUR, row] = max(given[Given.BLUR, row], blur)
        error = reading - value - state.level
        if np.isnan(error):
            continue
        reach = _OUTLIER * np.sqrt(blur**2 + cycle.noise**2)
        if abs(error) > reach:
            # Only a misfit in shape starts the search again. An offset moves the level.
            state.outliers += 1
            state.bias += (error - state.bias) / state.outliers
            misfit = error - state.bias
            if state.outliers > 3 and abs(misfit) > reach:
                # A wrong phase errs to one side for a while, and a burst of noise does not.
                is_noise = misfit * (state.error - state.bias) < -(reach**2) and size > 2 * _MISFITS
                state.misfits = max(0.0, state.misfits + (-_MISFITS if is_noise else 1))
            if state.outliers > 2 * size + 256:
                state.level, state.outliers = state.level + state.bias, 0.0
        else:
            state.outliers = min(state.outliers, _MISFITS) * 0.7
            state.misfits *= 0.98
            state.level += error / max(size, 32)
            noise = cycle.noise**2 + slope**2 * cycle.jitter
            gain = state.variance / (slope**2 * state.variance + noise)
            state.phase += gain * slope * error
            state.variance = gain * noise
        state.error = error


@compiled
def _search(reading: float, template: Floats, cycle: Record, state: Record, sums: Floats) -> None:
    """Add a row to each candidate phase's level and cost, and lock on if they single one out."""
    size = len(template)
    levels, costs = sums[0, :size], sums[1, :size]
    if state.searched == 0:
        levels[:], costs[:] = cycle.level, 0
    known = cycle.level_weight + state.searched
    state.searched += 1
    gain = 1 / (known + 1)
    for candidate in range(size):
        value, _, steepest = _look_up(template, state.phase + candidate)
        error = reading - value - levels[candidate]
        variance = (cycle.noise**2 + steepest**2 * (1 / 12 + cycle.jitter)) * (1 + 1 / known)
        cost = error**2 / variance
        if cost > _OUTLIER**2:
            error, cost = np.copysign(_OUTLIER * np.sqrt(variance), error), _OUTLIER**2
        levels[candidate] += error * gain
        costs[candidate] += cost
    if 3 * state.searched <= size:
        return
    best, doubt = int(np.argmin(costs)), 0
    for candidate in range(size):
        if costs[candidate] < costs[best] + _PLAUSIBLE:
            doubt = max(doubt, min(abs(candidate - best), size - abs(candidate - best)))
    if doubt <= cycle.pull_in and costs[best] < 4 * state.searched:
        state.phase, state.searched = state.phase + best, 0
        state.level, state.variance = levels[best], (doubt / 3) ** 2 + 1 / 12
    elif state.searched > 4 * size + 64:
        state.searched = 0


@compiled
def _snap_to_edge(reading: float, template: Floats, cycle: Record, state: Record) -> None:
    """Correct a phase that was found on a plateau, where a row or two either way fit as well."""
    state.searched += 1
    value, _, steepest = _look_up(template, state.phase)
    reach = _OUTLIER * cycle.noise
    if abs(reading - state.level - value) > 3 * reach + steepest / 2:
        for slip in (-1, 1, -2, 2):
            if abs(reading - state.level - _look_up(template, state.phase + slip)[0]) < reach:
                state.phase += slip
                return


@compiled
def _look_up(template: Floats, phase: float) -> tuple[float, float, float]:
    """Return the template's value and slope at a phase, and the steepest slope near it."""
    size, slot = len(template), int(np.floor(phase))
    part, slot = phase - slot, slot if 0 <= slot < size else slot % size  # Division is slow.
    slot -= size * (slot + 2 >= size)  # Negative places count from the end.
    here, after = template[slot], template[slot + 1]
    beside = (
        template[slot + 2] - after if part > 0.5 else here - template[slot - 1 + size * (slot < 0)]
    )
    return here + (after - here) * part, after - here, max(abs(after - here), abs(beside))
