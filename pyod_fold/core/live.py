"""Feed the engine one series row by row, doing the work only when a score falls due."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .ambient import plain_torch
from .data.batch import Batch
from .data.rows import Floats, Rows
from .engine import State, step
from .fit import MOST_LOOKAHEAD
from .foresight import Lookback
from .model import Model
from .output import Output


@dataclass(frozen=True)
class Live:
    """Hands out each score exactly `lookahead` rows after its row.

    A long window settles a whole stride of rows at once, so most arrivals only join a short queue.
    """

    state: State
    waiting: Rows | None
    """Rows that the engine has not been given yet."""
    final: Output
    """The output of the engine's last steps."""
    used: int
    """How many of its rows have been handed out."""
    handed_out: int
    lookback: Lookback | None = None

    @classmethod
    @plain_torch()
    def start(cls, model: Model) -> Self:
        """Stand before the first row."""
        state = State.start(model)
        return cls(state, None, _step(state, _no_rows(model))[1], 0, 0)

    def update(self, rows: Rows) -> tuple[Self, Floats]:
        """Take in rows, and return the scores that are now due."""
        moved = self._caught_up() if self.waiting and self.waiting.clock != rows.clock else self
        waiting = rows.following(moved.waiting)
        arrived = int(moved.state.seen[0]) + len(waiting)
        due = max(0, arrived - self.state.model.lookahead - self.handed_out)
        moved = type(self)(
            moved.state, waiting, moved.final, moved.used, self.handed_out, moved.lookback
        )
        if moved.used + due > len(moved.final):
            moved = moved._caught_up()
        final, used = moved.final, moved.used + due
        scores = final.scores[0, moved.used : used].copy()
        if used > MOST_LOOKAHEAD:  # Dropping rows costs a copy, so let some gather.
            final, used = final.after(used), 0
        handed_out = self.handed_out + due
        return type(self)(
            moved.state, moved.waiting, final, used, handed_out, moved.lookback
        ), scores

    @plain_torch()
    def finish(self) -> Floats:
        """Return all remaining scores."""
        moved = self._caught_up()
        _, rest = _step(moved.state, _no_rows(self.state.model), ends=True)
        return Output.join([moved.final, rest]).scores[0]

    @plain_torch()
    def _caught_up(self) -> Self:
        state, lookback, outputs = self.state, self.lookback, []
        for chunk in self.waiting.chunks(state.model.chunk) if self.waiting else ():
            rows, lookback = state.model.foreseen(chunk, lookback)
            state, output = _step(state, rows)
            outputs.append(output)
        if self.used < len(self.final) or not outputs:
            outputs.insert(0, self.final.after(self.used))
        return type(self)(state, None, Output.join(outputs), 0, self.handed_out, lookback)


def _step(state: State, rows: Rows, ends: bool = False) -> tuple[State, Output]:
    return step(state, Batch.of([rows], state.model.device, ends))


def _no_rows(model: Model) -> Rows:
    return Rows(np.empty((0, model.channels)))
