"""A fitted method: everything that scoring needs, and nothing that changes."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from .focus import Focus
from .risk import Dynamics
from .standardise import Standardiser
from .state import saved_as
from .stress import Term
from .windows import RECENT_ROWS

_CHUNK_VALUES = 1 << 17
_SHORTEST_CHUNK = 2048


@saved_as("model")
@dataclass(frozen=True)
class Model:
    """Frozen, so that any number of threads and streams can share it."""

    standardiser: Standardiser
    terms: list[Term]
    channel_weights: Tensor
    dynamics: Dynamics
    focus: Focus
    window: int
    lookahead: int
    adaptation: int | None

    @property
    def view_lookahead(self) -> int:
        """The part of the look-ahead that is left for the views."""
        return self.lookahead - self.focus.reach

    def first_row(self, term: Term, window: int) -> int:
        """Return the first row that one of a term's windows speaks for."""
        return window * term.stride - 1 - min(term.lookahead, self.view_lookahead)

    @property
    def device(self) -> torch.device:
        """Where the tensors live."""
        return self.channel_weights.device

    @property
    def channels(self) -> int:
        """The number of channels."""
        return len(self.channel_weights)

    @cached_property
    def history(self) -> int:
        """How many past rows the views need."""
        return max(RECENT_ROWS, *(term.length for term in self.terms))

    @property
    def fewest_rows(self) -> int:
        """The shortest series that is worth scoring: one that half of the views can read."""
        first_ends = sorted(-(-term.length // term.stride) * term.stride for term in self.terms)
        return first_ends[(len(first_ends) - 1) // 2]

    @cached_property
    def chunk(self) -> int:
        """How many rows to work on at once, which bounds the memory used."""
        rows = max(_SHORTEST_CHUNK, _CHUNK_VALUES // self.channels)
        return min([rows, *(term.batch * term.stride for term in self.terms if term.batch)])
