"""What a series' integer times stand for."""

from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Literal


@dataclass(frozen=True)
class Clock:
    """The unit and zone of times."""

    unit: Literal["row", "number", "duration", "date"] = "row"
    """Row numbers, a count in the user's own unit, time elapsed, or time since the Unix epoch."""
    ticks: int = 1
    """Ticks to one of the user's units or, for durations and dates, to a second."""
    zone: tzinfo | None = field(default=None, hash=False)  # Not all zones have a hash.
    """Dates with a zone count in UTC. Those without are local time already."""

    def counts_like(self, other: Clock) -> bool:
        """Tell whether a span of ticks means the same on both clocks."""
        return (self.unit, self.ticks) == (other.unit, other.ticks)


ROW_NUMBERS = Clock()
