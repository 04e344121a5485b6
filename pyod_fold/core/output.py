"""What the engine gives back. Scores, explanations, plots and alarms read this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .data import ragged
from .data.rows import Floats, Ints
from .risk import channel_parts, system_risk


@dataclass(frozen=True)
class Output:
    """The rows that a step made final, as (series, channels, time), padded at the end."""

    lengths: Ints
    times: Tensor
    """Of shape (series, time)."""
    risk: Tensor
    unexplained: Tensor
    """The risk from windows that hold no reading which the expectation explains."""
    expected: Tensor
    """In the expectation's units, as are the edges of its band."""
    low: Tensor
    high: Tensor

    @classmethod
    def join(cls, outputs: Sequence[Self]) -> Self:
        """Lay the outputs of one series end to end."""
        if len(outputs) == 1:
            return outputs[0]
        signals = (torch.cat([getattr(each, name) for each in outputs], -1) for name in _SIGNALS)
        return cls(np.sum([each.lengths for each in outputs], axis=0), *signals)

    def __len__(self) -> int:
        return self.times.shape[-1]

    def series(self, number: int) -> Self:
        """Return one series, on the host and without its padding."""
        one, length = slice(number, number + 1), self.lengths[number]
        return self._changed(self.lengths[one], lambda signal: signal[one, ..., :length].cpu())

    def channels(self, own: slice) -> Self:
        """Return some channels."""
        return self._changed(self.lengths, lambda each: each[:, own] if each.ndim > 2 else each)

    def cut(self, firsts: ragged.Positions, lengths: Ints) -> Self:
        """Return some rows of each series."""
        return self._changed(
            lengths, lambda signal: ragged.take(signal, firsts, int(lengths.max()))
        )

    def after(self, rows: int) -> Self:
        """Return a copy without the first `rows`."""
        lengths = np.maximum(self.lengths - rows, 0)
        return self._changed(lengths, lambda signal: signal[..., rows:].clone())

    @cached_property
    def scores(self) -> Floats:
        """The system risk, of shape (series, time)."""
        return system_risk(self.risk).cpu().numpy()

    @property
    def parts(self) -> Floats:
        """Each channel's part in each score, of shape (series, time, channels)."""
        return channel_parts(self.risk).mT.cpu().numpy()

    def _changed(self, lengths: Ints, change: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(lengths, *(change(getattr(self, name)) for name in _SIGNALS))


_SIGNALS = [field.name for field in fields(Output)][1:]
