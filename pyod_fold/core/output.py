"""What the engine gives back. Scores, explanations, plots and alarms read only this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from .data.rows import Floats, Ints
from .risk import channel_parts, system_risk


class Band(NamedTuple):
    """The expected value and the range of normal, in the user's units."""

    value: Tensor
    low: Tensor
    high: Tensor


@dataclass(frozen=True)
class Output:
    """The rows that a step made final, as (series, channels, time), padded at the end."""

    lengths: Ints
    times: Tensor
    """Of shape (series, time)."""
    risk: Tensor
    expected: Band | None = None

    @classmethod
    def join(cls, outputs: Sequence[Self]) -> Self:
        """Lay the outputs of one series end to end."""
        if len(outputs) == 1:
            return outputs[0]
        bands = [each.expected for each in outputs if each.expected]
        return cls(
            np.sum([each.lengths for each in outputs], axis=0),
            torch.cat([each.times for each in outputs], -1),
            torch.cat([each.risk for each in outputs], -1),
            Band(*(torch.cat(part, -1) for part in zip(*bands, strict=True))) if bands else None,
        )

    def __len__(self) -> int:
        return self.times.shape[-1]

    def series(self, number: int) -> Self:
        """Return one series, on the host and without its padding."""
        one, length = slice(number, number + 1), self.lengths[number]
        return self._changed(self.lengths[one], lambda signal: signal[one, ..., :length].cpu())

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
        expected = self.expected and Band(*map(change, self.expected))
        return type(self)(lengths, change(self.times), change(self.risk), expected)
