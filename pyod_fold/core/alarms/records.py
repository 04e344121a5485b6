"""What is known of each channel's episodes, as records that Numba can read."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Self

import numpy as np

from ..expectation.evidence import Kind


class Source(IntEnum):
    """What an episode is seen by. Each has its own scan, and the first that applies is believed."""

    PLAIN = 0  # The expectation, as each reading arrives.
    SILENCE = 1  # No readings.
    CAUSAL = 2  # The newest windows.
    HINDSIGHT = 3  # The final scores.
    CLOCK = 4  # The time between rows.


class Outcome(IntEnum):
    """How an episode or an alarm ended."""

    ONGOING = 0
    RECOVERED = 1
    BECAME_NORMAL = 2
    DISMISSED = 3


class Mark(IntEnum):
    """Bits that qualify a reading."""

    MUTED = 1
    ADAPTED = 2  # The windows would flag it, had their calibrations not followed the series.
    BACKGROUND = 4  # It does not stand out from the series' recent events.


RULE = np.dtype(
    [
        ("direction", "i8"),  # 1 for high only, -1 for low only, or 0.
        ("min_change", "f8"),  # In the user's units, as are all sizes here.
        ("min_rows", "i8"),
    ]
)
EPISODE = np.dtype(
    [
        ("source", "i8"),
        ("channel", "i8"),
        ("first", "i8"),  # Its first row,
        ("start", "i8"),  # the first that the rules count,
        ("last", "i8"),
        ("known", "i8"),  # and the row on whose arrival all this was known.
        ("is_open", "?"),
        ("is_raised", "?"),
        ("outcome", "i8"),
        ("kind", "i8"),
        ("blame", "f8"),  # Its summed squared severity.
        ("severity", "f8"),  # At its peak, as are the next two.
        ("actual", "f8"),
        ("expected", "f8"),
        ("kinds", "i8"),  # A bit for each that it has shown.
        ("below", "f8"),  # How far it went from the expected value on each side.
        ("above", "f8"),
        ("tally", "i8", len(Kind)),  # Its rows of each kind.
        ("counted", "i8"),  # Those that the rules count.
        ("excess", "f8"),  # Its summed severity beyond 1.
        ("time", "f8"),  # Of its first row.
        ("lull", "i8"),  # The quiet rows that end it.
        ("quiet", "i8"),
        ("flaps", "i8"),  # How many episodes came in quick succession before it.
        ("base", "f8"),  # Less the offset, what the expectation has given way by since it began.
        ("distance", "f8"),  # The summed distance from what was expected before that,
        ("quiet_distance", "f8"),  # likewise in the quiet rows,
        ("latest", "f8"),  # and a moving average of the error.
        ("pardon", "f8"),  # Once dismissed, its size then.
        ("keeps_time", "?"),  # Whether it came on a schedule.
        ("origin", "f8"),  # How far the expected level had moved when it began.
    ]
)
PRECEDENT = np.dtype(
    [
        ("kinds", "i8"),  # 0 for a place that is free.
        ("below", "f8"),
        ("above", "f8"),
        ("severity", "f8"),
        ("rows", "i8"),
        ("first", "i8"),
        ("time", "f8"),
        ("is_dismissed", "?"),
        ("keeps_time", "?"),
        ("origin", "f8"),
    ]
)


@dataclass(frozen=True)
class Episode:
    """A run of unusual rows in one channel, as it stood at one moment. See `EPISODE`."""

    source: int
    channel: int
    first: int
    start: int
    last: int
    known: int
    is_open: bool
    is_raised: bool
    outcome: int
    kind: int
    blame: float = 1.0
    severity: float = 1.0
    actual: float = np.nan
    expected: float = np.nan
    kinds: int = 0
    below: float = 0.0
    above: float = 0.0

    @classmethod
    def of(cls, records: np.ndarray) -> list[Self]:
        """Read records, whose first fields are these."""
        return [cls(*record[:_FIELDS]) for record in records.tolist()]

    @property
    def key(self) -> tuple[int, int, int]:
        """What tells it from all others."""
        return self.source, self.channel, self.first


_FIELDS = len(fields(Episode))
