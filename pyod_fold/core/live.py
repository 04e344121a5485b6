"""Feed a cursor row by row, doing the work only when a score falls due."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .model import Model
from .risk import system_risk
from .rows import Floats, Rows
from .state import saved_as
from .stream import Cursor


@saved_as("live")
@dataclass(frozen=True)
class Live:
    """Hands out each score exactly `lookahead` rows after its row.

    A long window settles a whole stride of rows at once, so most arrivals only join a short queue.
    """

    cursor: Cursor
    waiting: Rows | None
    """Rows that the cursor has not been given yet."""
    early: Floats
    """Scores that are final but not yet due."""
    handed_out: int

    @classmethod
    def start(cls, model: Model) -> Self:
        """Stand before the first row."""
        return cls(Cursor.start(model), None, np.empty(0), 0)

    def update(self, rows: Rows) -> tuple[Self, Floats]:
        """Take in rows, and return the scores that are now due."""
        waiting = rows.following(self.waiting)
        arrived = self.cursor.seen + len(waiting)
        due = max(0, arrived - self.cursor.model.lookahead - self.handed_out)
        moved = replace(self, waiting=waiting)
        if due > len(self.early):
            moved = moved._caught_up()
        scores, early = moved.early[:due], moved.early[due:].copy()
        return replace(moved, early=early, handed_out=self.handed_out + due), scores

    def finish(self) -> Floats:
        """Return all remaining scores."""
        moved = self._caught_up()
        _, risks = moved.cursor.advance(Rows(np.empty((0, 0))), ends=True)
        return np.concatenate([moved.early, system_risk(risks)])

    def _caught_up(self) -> Self:
        cursor, scores = self.cursor, [self.early]
        for chunk in self.waiting.chunks(cursor.model.chunk) if self.waiting else ():
            cursor, risks = cursor.advance(chunk)
            scores.append(system_risk(risks))
        return replace(self, cursor=cursor, waiting=None, early=np.concatenate(scores))
