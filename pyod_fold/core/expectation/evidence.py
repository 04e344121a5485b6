"""What the expectation makes of each reading."""

from enum import IntEnum

import numpy as np

from ..data.rows import Floats
from ..kernels import compiled
from .records import Found
from .sensors import Health


class Kind(IntEnum):
    """What is wrong with a reading."""

    NONE = 0
    HIGH = 1
    LOW = 2
    STUCK = 3
    NOISY = 4
    MISSING = 5
    PATTERN = 6


class Evidence(IntEnum):
    """The signals on the second axis of (series, signals, channels, time)."""

    VALUE = 0  # The expected value and its band, standardised.
    LOW = 1
    HIGH = 2
    PLAIN = 3  # The strongest evidence that needs no later rows, over its limit.
    SINCE = 4  # For how many rows a faint fault has gone on, or 0.
    MASKED = 5  # For how many readings in a row.
    KIND = 6
    EXPLAINED = 7  # 1 where a window's surprise has a known cause, and so says nothing new.
    RESUMED = 8  # 1 in the first row after a long time without any.


@compiled
def summarise(found: Floats, health: Floats, sensors: np.ndarray, evidence: np.ndarray) -> None:
    """Join what the filter `found` to the sensors' `health`. All are (signals, channels, rows)."""
    for channel in range(found.shape[1]):
        # Windows are surprised by any rounding that is much coarser than in training.
        coarser = max(1.5 * sensors[channel].resolution, sensors[channel].pace / 2)
        for row in range(found.shape[2]):
            seen, sensor, out = (
                found[:, channel, row],
                health[:, channel, row],
                evidence[:, channel, row],
            )
            sharp, shift, stuck = seen[Found.SHARP], seen[Found.SHIFT], sensor[Health.STUCK]
            faint, kind = max(abs(shift), seen[Found.NOISE]), Kind.NONE
            if sensor[Health.SILENT] > 1:
                kind = Kind.MISSING
            elif stuck > 1:
                kind = Kind.STUCK
            elif abs(sharp) > 1 or abs(shift) > 1:
                kind = Kind.HIGH if (sharp if abs(sharp) > 1 else shift) > 0 else Kind.LOW
            elif faint > 1:
                kind = Kind.NOISY
            out[Evidence.VALUE], out[Evidence.KIND] = seen[Found.VALUE], kind.value
            out[Evidence.LOW], out[Evidence.HIGH] = seen[Found.LOW], seen[Found.HIGH]
            out[Evidence.PLAIN] = max(abs(sharp), faint, 1 + np.log(stuck) if stuck > 1 else 0.0)
            out[Evidence.SINCE], out[Evidence.MASKED] = seen[Found.SINCE], seen[Found.MASKED]
            out[Evidence.EXPLAINED] = seen[Found.EXPLAINS] > 0 or sensor[Health.ROUNDING] > coarser
