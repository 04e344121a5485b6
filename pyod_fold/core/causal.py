"""The windows' risk as it is known on a row's arrival, which is what raises live alarms.

Each window speaks only for the rows from its last one on, until the next window is complete.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from .data import ragged
from .data.rows import Ints
from .model import Model


@dataclass(frozen=True)
class Causal:
    """The channels come twice: with all windows, and with the short ones as they were trained."""

    stress: Tensor
    """(series, 2, 2 * channels, time): what has been gathered for the rows yet to come."""
    z: Tensor

    @classmethod
    def start(cls, model: Model, series: int) -> Self:
        """Stand before the first row."""
        z = torch.zeros(series, 2 * model.channels, dtype=torch.float64, device=model.device)
        width = max((term.grid.stride for term in model.terms), default=0)
        return cls(z.new_zeros(series, 2, z.shape[1], width, dtype=torch.float32), z)

    def with_room(self, rows: int) -> Self:
        """Return a copy that the stress of more rows can be added to."""
        return type(self)(torch.nn.functional.pad(self.stress, (0, rows)), self.z)

    def advance(self, model: Model, lengths: Ints) -> tuple[Self, Tensor]:
        """Return the risk of the rows that room was made for."""
        ready = ragged.shared(lengths)
        rows = ragged.most(ready)
        risk, z = model.dynamics.risk(self.stress[..., :rows], self.z, lengths)
        pending = ragged.take(self.stress, ready, self.stress.shape[-1] - rows)
        return type(self)(pending.clone(), z), risk
