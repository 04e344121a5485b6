"""Windows over a block, which copy nothing until they are read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..kernels import at_once, windows_at
from .block import Block
from .rows import Ints, Mask

_BATCH_VALUES = 1 << 20


@dataclass(frozen=True)
class Windows:
    """Windows of one length, at the same places in every series of a block."""

    block: Block
    length: int
    at: range | Ints
    """Where each window begins in the block. Evenly spaced ones are read without a copy."""

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, which: slice | Ints | Mask) -> Self:
        return replace(self, at=self.at[which] if isinstance(which, slice) else self.starts[which])

    @cached_property
    def starts(self) -> Ints:
        """`at`, as an array."""
        at = self.at
        return np.arange(at.start, at.stop, at.step) if isinstance(at, range) else at

    @property
    def values(self) -> Tensor:
        """The standardised readings, of shape (series, channels, windows, length)."""
        return self.over(self.block.values)

    def over(self, signal: Tensor, length: int | None = None) -> Tensor:
        """Cut the same windows, or the start of each, from any signal on the block's rows."""
        length, at = length or self.length, self.at
        if isinstance(at, range):
            return signal[..., at.start : at[-1] + length].unfold(-1, length, at.step)
        return windows_at(signal, at, length)

    def count(self, so_far: Tensor, first: int = 0, stop: int | None = None) -> Tensor:
        """Count the marks in each window, or in its rows `first` to `stop`, by a running count."""
        return self._row(so_far, self.length if stop is None else stop) - self._row(so_far, first)

    def incomplete(self, tolerance: Tensor) -> Tensor | None:
        """Mark the windows that span a break, or lack more of a channel's readings than allowed."""
        missing, breaks = self.block.missing_so_far, self.block.breaks_so_far
        marks = None if missing is None else self.count(missing) > tolerance
        if breaks is None:
            return marks
        broken = self.count(breaks, first=1) > 0
        return broken.expand(-1, self.block.channels, -1) if marks is None else marks | broken

    def in_all_channels(self, measures: Tensor, channels: Tensor) -> Tensor:
        """Widen the measures of some `channels` to all, with 0 for the rest."""
        whole = measures.new_zeros(len(measures), self.block.channels, len(self))
        return whole.index_copy_(1, channels, measures)

    def batches(self, most: int = _BATCH_VALUES) -> list[Self]:
        """Split into batches that are small enough to copy."""
        signals = self.block.values.shape[:2].numel()
        room = at_once(_BATCH_VALUES, self.block.values.device)
        size = max(1, min(most, room // (signals * self.length)))
        if size >= len(self) > 0:
            return [self]
        return [self[first : first + size] for first in range(0, len(self), size)]

    def map(self, function: Callable[[Self], Tensor], most: int = _BATCH_VALUES) -> Tensor:
        """Apply a function that returns (series, channels, windows, ...), batch by batch."""
        parts = [function(batch) for batch in self.batches(most)]
        return parts[0] if len(parts) == 1 else torch.cat(parts, 2)

    def _row(self, signal: Tensor, row: int) -> Tensor:
        at = self.at
        if isinstance(at, range):
            return signal[..., at.start + row : at[-1] + row + 1 : at.step]
        return signal[..., at + row]
