"""What the user calls a live series' latest rows."""

from bisect import bisect
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import pandas as pd


@dataclass
class Labels:
    """Rows without labels of their own, or with numbers that start again, are counted on."""

    room: int
    """How many to keep."""
    pieces: list[tuple[int, Any]] = field(default_factory=list)
    """The labels as they came, each run with the number of its first row."""
    stop: int = 0
    """The number of the next row."""

    @property
    def newest(self) -> Any:
        """Those that came last."""
        return self.pieces[-1][1] if self.stop else pd.RangeIndex(0)

    def add(self, labels: pd.Index | None, count: int, are_times: bool) -> None:
        """Take in those of the next rows."""
        follows = self.newest[-1] + 1 if self._are_counted else None
        if labels is None or not (
            are_times or follows is None or labels.dtype.kind not in "iu" or labels[0] >= follows
        ):
            first = self.stop if follows is None else follows
            labels = pd.RangeIndex(first, first + count)
        del self.pieces[: self._piece_of(self.stop - self.room)]
        self.pieces.append((self.stop, labels))
        self.stop += count

    def shorten(self) -> None:
        """Keep no more of a long run than there is room for, and none of the table it came in."""
        if self.stop:
            kept = self.newest[-self.room :].copy(deep=True)
            self.pieces[-1] = self.stop - len(kept), kept

    def await_from(self, time: Any) -> None:
        """Let a time stand for the row before the first, if none has come."""
        self.pieces = self.pieces or [(-1, [time])]

    def __getitem__(self, row: int) -> Any:
        first, labels = self.pieces[self._piece_of(row)]
        return labels[max(row - first, 0)]

    def row_of(self, label: int) -> int:
        """Return the row that a number stands for, if rows go on being counted as they are."""
        return label - (self.newest[0] - self.pieces[-1][0] if self._are_counted else 0)

    @property
    def _are_counted(self) -> bool:
        return bool(self.stop) and self.newest.dtype.kind in "iu"

    def _piece_of(self, row: int) -> int:
        return max(bisect(self.pieces, row, key=itemgetter(0)) - 1, 0)
