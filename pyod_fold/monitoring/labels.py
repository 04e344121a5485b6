"""What the user calls a live series' latest rows."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass
class Labels:
    """Rows without labels of their own, or with numbers that start again, are counted on."""

    room: int
    """How many to keep."""
    older: list[Any] = field(default_factory=list)
    newest: pd.Index = field(default_factory=lambda: pd.RangeIndex(0))
    first_row: int = 0
    """The number of the first of the `newest`."""

    def add(self, labels: pd.Index | None, count: int, are_times: bool) -> None:
        """Take in those of the next rows."""
        self.first_row += len(self.newest)
        self.older += [self.newest[0]] if len(self.newest) == 1 else list(self.newest[-self.room :])
        if len(self.older) > 2 * self.room:
            del self.older[: -self.room]
        follows = self.older[-1] + 1 if self.older and self.newest.dtype.kind in "iu" else None
        if labels is None or not (
            are_times or follows is None or labels.dtype.kind not in "iu" or labels[0] >= follows
        ):
            first = self.first_row if follows is None else follows
            labels = pd.RangeIndex(first, first + count)
        self.newest = labels

    def __getitem__(self, row: int) -> Any:
        place = row - self.first_row
        return self.newest[place] if place >= 0 else self.older[max(place, -len(self.older))]

    def row_of(self, label: int) -> int:
        """Return the row that a number stands for, if rows go on being counted as they are."""
        is_counted = len(self.newest) and self.newest.dtype.kind in "iu"
        return label - (self.newest[0] - self.first_row if is_counted else 0)
