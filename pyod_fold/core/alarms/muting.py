"""Spans of time in which some channels raise no alarms."""

from dataclasses import dataclass

import numpy as np

from ..data.rows import Ints, Mask


@dataclass(frozen=True)
class Mute:
    """From `start` to `end`, both included, in ticks or else in row numbers."""

    start: int
    end: int
    channels: Mask


def muted(mutes: list[Mute], times: Ints, channels: range) -> Mask:
    """Mark (channels, rows)."""
    marks = np.zeros((len(channels), len(times)), dtype=bool)
    for mute in mutes:
        marks |= (
            mute.channels[channels.start : channels.stop, None]
            & (mute.start <= times)
            & (times <= mute.end)
        )
    return marks
