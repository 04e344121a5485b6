"""Group flagged rows into incidents."""

from typing import NamedTuple

import numpy as np

from .data.rows import Floats, Mask

_BLAMED = 0.25  # Of the leading channel's part.


class Incident(NamedTuple):
    """A run of flagged rows. Positions count rows, and `last` is included."""

    first: int
    last: int
    raised: int
    """The row on whose arrival the first row's score became final."""
    channels: list[int]
    """The responsible channels, most responsible first."""


def incidents(flags: Mask, parts: Floats, lookahead: int, window: int) -> list[Incident]:
    """Group flagged rows, given each channel's part (rows, channels) in their scores.

    A score that wavers around the threshold is still one incident, so short lulls are bridged.
    """
    flagged = np.flatnonzero(flags)
    if not len(flagged):
        return []
    found = []
    for rows in np.split(flagged, np.flatnonzero(np.diff(flagged) > max(8, window // 4)) + 1):
        blame = parts[rows].sum(axis=0)
        ranked = np.argsort(-blame, kind="stable")
        first, last = int(rows[0]), int(rows[-1])
        raised = min(first + lookahead, len(flags) - 1)
        channels = ranked[blame[ranked] >= _BLAMED * blame.max()].tolist()
        found.append(Incident(first, last, raised, channels))
    return found
