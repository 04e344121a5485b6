"""What goes wrong with a sensor, whatever it measures: it sticks, or it falls silent."""

import math
from typing import NamedTuple

import numpy as np

from ..data.rows import Floats, Ints
from ..data.runs import runs
from ..kernels import compiled, in_place
from . import robust
from .memory import Record

_FEWEST_REPEATS = 6
_FEWEST_MISSING = 10
_LOG_CHANCE = math.log(1e-7)  # Of a run that is long enough to report.
_RARE = robust.OFTEN // 2
_BLIP = 2  # Rows.
_BLIPPING = 3  # Channels.
_MOVES = 4  # That show a coarser rounding than in training.

SENSOR = np.dtype(
    [
        ("resolution", "f8"),  # The step of its rounding.
        ("pace", "f8"),  # The standard deviation of its changes from row to row.
        ("rest", "f8"),  # Its most common value, such as 0 for a machine that is off.
        ("longest_rest", "f8"),  # In repeats of that value.
        ("longest_repeat", "f8"),  # In repeats of any other.
        ("longest_silence", "f8"),  # In rows.
        ("grace", "i8"),  # The rows for which a constant may blip without being a plain fault.
    ]
)
SENSOR_STATE = np.dtype(
    [
        ("last", "f8"),
        ("repeats", "i8"),
        ("silence", "i8"),
        ("resolution", "f8"),  # As the latest readings show it.
        ("finest", "f8"),  # The smallest move since that was last set.
        ("moves", "i8"),
    ]
)


class _Health(NamedTuple):
    """The signals that `watch_sensors` writes."""

    STUCK: int = 0  # The run of repeats, over its limit.
    SILENT: int = 1  # The run of missing readings, over its limit.
    ROUNDING: int = 2  # Its step.


Health = _Health()


def fit_sensors(values: Floats, company: int) -> np.ndarray:
    """Learn how each channel is rounded, and for how long it normally repeats or is missing."""
    sensors = np.array([(*_fit_sensor(readings), 0) for readings in values], SENSOR)
    # Among flags that blip all the time, as logged events do, one more that blips is no news.
    for own, readings in zip(
        *(np.split(x, len(x) // company) for x in (sensors, values)), strict=True
    ):
        if company > 1 and (own["pace"] == 0).any() and sum(map(_blips, readings)) >= _BLIPPING:
            own["grace"] = _BLIP
    return sensors


def start_sensors(series: int, channels: int) -> np.ndarray:
    """Return the state before the first row."""
    states = np.zeros((series, channels), SENSOR_STATE)
    states["last"], states["finest"] = np.nan, np.inf
    return states


def _fit_sensor(column: Floats) -> tuple[float, ...]:
    missing = np.isnan(column)
    readings = column[~missing]
    firsts, stops = runs(missing)
    silence = max(_FEWEST_MISSING, 3 * (stops - firsts).max(initial=0))
    changes = np.diff(readings)
    moves = np.abs(changes[changes != 0])
    resolution = _resolution(moves, len(changes) - len(moves))
    if len(moves) < robust.OFTEN and not resolution:
        return 0, 0, 0, np.inf, np.inf, silence
    firsts, stops = runs(changes == 0)
    lengths = stops - firsts
    levels, counts = np.unique(readings, return_counts=True)
    rest = levels[counts.argmax()]
    at_rest = readings[firsts] == rest
    elsewhere = _longest_normal(lengths[~at_rest], len(moves))
    at_most = _longest_normal(lengths[at_rest], len(moves))
    if 2 * counts.max() > len(readings):
        at_most = np.inf
    if 2 * lengths[~at_rest].sum() > len(moves):  # It holds its values, as a setting does.
        elsewhere = np.inf
    pace = np.sqrt(
        np.mean(np.minimum(moves, 10 * np.median(moves)) ** 2) * len(moves) / len(changes)
    )
    return resolution, pace, rest, max(at_most, elsewhere), elsewhere, silence


def _blips(readings: Floats) -> bool:
    """Tell whether a channel has two values, and often reads the rarer for only a moment."""
    is_low, is_high = (readings == each(readings) for each in (np.nanmin, np.nanmax))
    if not (is_low | is_high | np.isnan(readings)).all():
        return False
    firsts, stops = runs(is_high if is_high.sum() < is_low.sum() else is_low)
    return bool(len(firsts) >= _RARE and np.median(stops - firsts) <= _BLIP)


def _resolution(moves: Floats, repeats: int) -> float:
    """Return the smallest move that recurs, if the readings repeat often enough to be rounded."""
    if repeats < robust.OFTEN:
        return 0
    ordered = np.sort(moves)
    recurs = ordered[_MOVES - 1 :] < 1.01 * ordered[: 1 - _MOVES]
    return ordered[recurs.argmax()] if recurs[: max(_MOVES, len(moves) // 10)].any() else 0


def _longest_normal(lengths: Ints, moves: int) -> float:
    """Return three times the longest run, leaving out a few that are far longer than the others."""
    ordered = np.sort(lengths)
    limit = max(_FEWEST_REPEATS, 3 * int(ordered[:-_RARE].max(initial=0)))
    for length in ordered[-_RARE:].tolist():
        limit = max(limit, 3 * length) if length <= limit else limit
    repeats = ordered[ordered <= limit].sum() + 1
    return max(limit, _LOG_CHANCE / math.log(repeats / (repeats + moves)))


@in_place
def watch_sensors(values: Floats, sensors: np.ndarray, states: np.ndarray, out: Floats) -> None:
    """Write the (signals, channels, rows) `Health` of each sensor."""
    for channel in range(len(values)):
        sensor, state = sensors[channel], states[channel]
        for row, reading in enumerate(values[channel]):
            state.silence = state.silence + 1 if np.isnan(reading) else 0
            if reading == state.last:
                state.repeats += 1
            elif not state.silence:
                _note_move(abs(reading - state.last), sensor.pace, state)
                state.last, state.repeats = reading, 0
            stuck = 0.0
            if state.repeats and not state.silence:
                limit = sensor.longest_rest if reading == sensor.rest else sensor.longest_repeat
                if state.resolution > 1.5 * sensor.resolution and sensor.pace:
                    chance = math.erf(state.resolution / sensor.pace / 8**0.5)
                    limit = max(limit, _LOG_CHANCE / math.log(min(chance, 1 - 1e-9)))
                stuck = state.repeats / limit
            out[Health.STUCK, channel, row] = stuck
            out[Health.SILENT, channel, row] = state.silence / sensor.longest_silence
            out[Health.ROUNDING, channel, row] = max(sensor.resolution, state.resolution)


@compiled
def _note_move(size: float, pace: float, state: Record) -> None:
    """Take the smallest move among several repeats as the rounding, unless it is far too coarse."""
    if np.isnan(size):
        return
    state.finest, state.resolution = min(state.finest, size), min(state.resolution, size)
    state.moves += state.repeats > 0
    if state.moves == _MOVES:
        state.resolution = min(state.finest, 5 * pace) if pace else state.finest
        state.finest, state.moves = np.inf, 0
