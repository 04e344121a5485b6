"""What the expectation makes of each reading."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..data.rows import Floats, Mask
from ..kernels import compiled, in_place
from .excuses import MODEST
from .memory import Record
from .records import LAGS, Found
from .sensors import Health

JUST_OVER = 1.01
"""The least severity of a plain fault."""

_SUSPECT = 0.9  # The most severity of a lean within its limit,
_SUSPICION = 2.5  # and how steeply it rises: as the windows' does, for an equal rarity.
_STEEPNESS = 0.5  # Of the severity, for each factor of e in a fault's size.
_NOVELTY = 30.0  # The rows after which a lasting fault's size counts half, so onsets rank first.


class Kind(IntEnum):
    """What is wrong with a reading."""

    NONE = 0
    HIGH = 1
    LOW = 2
    STUCK = 3
    NOISY = 4
    MISSING = 5
    PATTERN = 6


class _Evidence(NamedTuple):
    """The signals on the second axis of (series, signals, channels, time)."""

    VALUE: int = 0  # The expected value and its band, standardised.
    LOW: int = 1
    HIGH: int = 2
    PLAIN: int = 3  # The strongest evidence that needs no later rows, over its limit.
    SEVERITY: int = 4  # Its risk, in thresholds. Only a lean has any within its limit.
    FIRM: int = 5  # 1 if it needs no windows to bear it out.
    SINCE: int = 6  # For how many rows a faint fault has gone on, or 0.
    KIND: int = 7
    EXPLAINED: int = 8  # 1 where a window's surprise has a known cause, and so says nothing new.
    OFFSET: int = 9  # How far adaptation has moved a steady channel's level.
    JUMP: int = 10  # The error that the forecast gave way to in this row, or 0.


Evidence = _Evidence()  # Numba before 0.68 takes no IntEnum for an index.


@in_place
def summarise(
    found: Floats,
    health: Floats,
    readings: Floats,
    sensors: np.ndarray,
    dated: Mask,
    evidence: np.ndarray,
) -> None:
    """Join what the filter `found` to the sensors' `health`. Both are (signals, channels, rows).

    The `dated` channels follow a calendar.
    """
    for channel in range(len(readings)):
        sensor = sensors[channel]
        # Windows are surprised by any rounding that is much coarser than in training.
        coarser = max(1.5 * sensor.resolution, sensor.pace / 2)
        for row, reading in enumerate(readings[channel]):
            seen, state, out = (
                found[:, channel, row],
                health[:, channel, row],
                evidence[:, channel, row],
            )
            kind, plain, masked = (
                _kind(seen, state),
                _plain(seen, state, sensor, reading),
                seen[Found.MASKED],
            )
            kind = kind if plain > 1 or kind == Kind.MISSING else Kind.NONE
            out[Evidence.VALUE], out[Evidence.KIND] = seen[Found.VALUE], kind.value
            out[Evidence.LOW], out[Evidence.HIGH] = seen[Found.LOW], seen[Found.HIGH]
            out[Evidence.PLAIN], out[Evidence.SINCE] = plain, seen[Found.SINCE]
            out[Evidence.OFFSET], out[Evidence.JUMP] = seen[Found.OFFSET], seen[Found.JUMP]
            # They also know nothing of dates, and are surprised by growth.
            explains = (
                seen[Found.EXPLAINS] > 0 or state[Health.ROUNDING] > coarser or dated[channel]
            )
            out[Evidence.EXPLAINED] = explains
            # A forecaster that fits its channel poorly is believed only at onsets and extremes.
            out[Evidence.FIRM] = (
                explains or kind == Kind.STUCK or plain > MODEST or 0 < masked <= LAGS
            )
            if plain > 1:
                out[Evidence.SEVERITY] = severity_of(plain, masked)
            elif seen[Found.LEAN] > 1 and kind == Kind.NONE:
                # It ranks by this, and a lower threshold finds it at once.
                out[Evidence.SEVERITY] = _SUSPECT * np.tanh(_SUSPICION * (seen[Found.LEAN] - 1))
                out[Evidence.KIND] = (Kind.HIGH if seen[Found.SHIFT] > 0 else Kind.LOW).value
                out[Evidence.FIRM] = 1


@compiled
def severity_of(plain: float, masked: float = 0.0) -> float:
    """Return the risk, in thresholds, of evidence beyond its limit after `masked` such rows."""
    return JUST_OVER + _STEEPNESS * np.log(plain) / (1 + masked / _NOVELTY)


@compiled
def _kind(seen: Floats, health: Floats) -> Kind:
    sharp, shift = seen[Found.SHARP], seen[Found.SHIFT]
    if health[Health.SILENT] > 1:
        return Kind.MISSING
    if health[Health.STUCK] > 1:
        return Kind.STUCK
    if abs(sharp) > 1 or abs(shift) > 1:
        return Kind.HIGH if (sharp if abs(sharp) > 1 else shift) > 0 else Kind.LOW
    return Kind.NOISY if seen[Found.NOISE] > 1 else Kind.NONE


@compiled
def _plain(seen: Floats, health: Floats, sensor: Record, reading: float) -> float:
    size = max(abs(seen[Found.SHARP]), abs(seen[Found.SHIFT]), seen[Found.NOISE])
    if health[Health.STUCK] > 1:
        size = max(size, 1 + np.log(health[Health.STUCK]))
    if sensor.pace:
        return size
    # A constant has no scale of its own, so a move is mild unless it is large beside the value.
    move = abs(reading - seen[Found.VALUE])
    is_blip = seen[Found.MASKED] <= sensor.grace > 0 and move < JUST_OVER
    return np.fmin(size, 0.0 if is_blip else 1.05 + move)
