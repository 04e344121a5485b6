"""A fitted method: everything that scoring needs, and nothing that changes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from .ambient import plain_torch
from .data.rows import Ints, Rows
from .flags import Flagging
from .foresight import Lookback
from .intake import Intake
from .kernels import at_once
from .risk import Dynamics
from .stress.drift import Adaptation
from .stress.term import FittedTerm

_CHUNK_VALUES = 1 << 18
_SHORTEST_CHUNK = 2048
_INTERVALS = 16, 48
_ROWS_PER_CHANNEL = 5


@dataclass(frozen=True)
class Model:
    """Frozen, so that any number of threads and streams can share it."""

    intake: Intake
    terms: list[FittedTerm]
    dynamics: Dynamics
    flagging: Flagging | None
    """None leaves the risk as the windows give it."""
    window: int
    lookahead: int
    adaptation: Adaptation | None
    signal: torch.Tensor | None = None
    """A lone channel's standardised training readings. A cohort keeps them in place of indexes."""

    @property
    def reach(self) -> int:
        """The part of the look-ahead in which rows are compared with their surroundings."""
        return self.flagging.reach if self.flagging else 0

    @property
    def view_lookahead(self) -> int:
        """The part that is left for the views."""
        return self.lookahead - self.reach

    def foreseen(self, rows: Rows, before: Lookback | None) -> tuple[Rows, Lookback | None]:
        """Give rows the backbone's forecasts, if it makes any, and return what it has read."""
        foresight = self.intake.foresight
        if not (foresight and len(rows)) or rows.forecasts is not None:
            return rows, before
        with plain_torch():
            return foresight.ahead(rows, before, self.device)

    def next_windows(self, seen: Ints) -> Ints:
        """Return, as (terms, series), the first window that `seen` rows do not complete."""
        strides, first_windows, _ = self._grids
        return np.maximum(seen // strides + 1, first_windows)

    def first_rows(self, windows: Ints) -> Ints:
        """Return the first row that each of (terms, series) windows speaks for."""
        strides, _, lookaheads = self._grids
        return windows * strides - 1 - lookaheads

    def settled(self, next_windows: Ints, seen: Ints) -> Ints:
        """Return the first row of each series that a window to come can still speak for."""
        return np.minimum(seen, self.first_rows(next_windows).min(0, initial=1 << 62))

    def final_rows(self, seen: Ints) -> Ints:
        """Return how many rows have their final score once `seen` have arrived."""
        return np.maximum(self.settled(self.next_windows(seen), seen) - self.reach, 0)

    @cached_property
    def interval(self) -> int:
        """The rows between two looks at the windows for alarms. A look costs many rows' work."""
        affordable = int(np.clip(_ROWS_PER_CHANNEL * self.channels, *_INTERVALS))
        waits = (max(1, self.window // 4), self.lookahead + 1) if self.terms else ()
        return min([affordable, *waits])

    @property
    def device(self) -> torch.device:
        """Where the tensors live."""
        return self.intake.scaler.scale.device

    @property
    def channels(self) -> int:
        """The number of channels."""
        return self.intake.scaler.scale.shape[1]

    @cached_property
    def history(self) -> int:
        """How many past rows a step needs."""
        return max([1, self.lookahead + self.reach, *(term.grid.length for term in self.terms)])

    @cached_property
    def pending(self) -> int:
        """How many rows can hold stress that is not yet final.

        With little look-ahead, a window speaks for rows that have yet to arrive.
        """
        return self.lookahead + 2 * max((term.grid.stride for term in self.terms), default=0)

    @cached_property
    def chunk(self) -> int:
        """How many rows, over all series, to work on at once. It bounds the memory used."""
        grids = (term.grid for term in self.terms)
        limits = (grid.most_at_once * grid.stride for grid in grids if grid.most_at_once)
        values = at_once(_CHUNK_VALUES, self.device)
        return min([max(_SHORTEST_CHUNK, values // self.channels), *limits])

    @cached_property
    def shares(self) -> torch.Tensor:
        """Each term's weights in both kinds of stress, of shape (terms, 2, 1, 1)."""
        pairs = [(t.weight.present, t.weight.present * t.weight.drive) for t in self.terms]
        return torch.tensor(pairs, dtype=torch.float32, device=self.device).view(-1, 2, 1, 1)

    @cached_property
    def _grids(self) -> Ints:
        grids = (term.grid for term in self.terms)
        facts = [(g.stride, g.first_window, min(g.lookahead, self.view_lookahead)) for g in grids]
        return np.array(facts, dtype=np.int64).reshape(-1, 3).T[..., None]
