"""Standardised rows, and windows over them that copy nothing until they are read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .rows import Ints, Mask
from .state import saved_as

_BATCH_VALUES = 1 << 20
OUTLINE_SEGMENTS = 16
RECENT_ROWS = 64
"""A block always holds this many rows before a new window, or else the start of the series."""
_HASH_BASE = 0x9E3779B97F4A7C15


@saved_as("block")
@dataclass(frozen=True)
class Block:
    """Consecutive standardised rows with their gaps filled. Time is the last axis throughout."""

    start: int
    """The first row's number in its series."""
    values: Tensor
    missing: Mask
    seams: Mask
    """Rows that do not follow on from the row before."""
    times: Ints
    inputs: Tensor | None
    covariates: Any

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        """Lay blocks end to end."""
        first, last = blocks[0], blocks[-1]
        if len(blocks) == 1:
            return first
        return cls(
            first.start,
            torch.cat([block.values for block in blocks], 1),
            np.concatenate([block.missing for block in blocks], 1),
            np.concatenate([block.seams for block in blocks]),
            np.concatenate([block.times for block in blocks]),
            None if first.inputs is None else torch.cat([b.user_values for b in blocks], 1),
            last.covariates,
        )

    def __len__(self) -> int:
        return len(self.times)

    @property
    def stop(self) -> int:
        """The number of the row that comes next."""
        return self.start + len(self)

    def tail(self, length: int) -> Self:
        """Return a copy of the last rows."""
        cut = max(0, len(self) - length)
        return type(self)(
            self.start + cut,
            self.values[:, cut:].clone(),
            self.missing[:, cut:].copy(),
            self.seams[cut:].copy(),
            self.times[cut:].copy(),
            None if self.inputs is None else self.inputs[:, cut:].clone(),
            self.covariates,
        )

    @property
    def user_values(self) -> Tensor:
        """The rows in the user's units, kept only for a backbone that needs them."""
        assert self.inputs is not None
        return self.inputs

    @cached_property
    def steps(self) -> Tensor:
        """The size of each change from one row to the next."""
        return self.values.diff().abs_()

    @cached_property
    def bends(self) -> Tensor:
        """The size of each change of slope."""
        return self.values.diff(n=2).abs_()

    @cached_property
    def missing_so_far(self) -> NDArray[np.int32] | None:
        """Running counts of missing readings, or None if there are none."""
        return running_count(self.missing)

    @cached_property
    def seams_so_far(self) -> NDArray[np.int32] | None:
        """A running count of seams, or None if there are none."""
        return running_count(self.seams)

    @cached_property
    def rolling_hash(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """Prefix sums of a polynomial hash of the rows, and the powers that realign them."""
        rows = np.zeros(len(self), dtype=np.uint64)
        for bits in self.values.cpu().numpy().view(np.uint32):
            rows = (rows ^ bits) * np.uint64(_HASH_BASE)
            rows ^= rows >> np.uint64(29)
        powers = np.full(len(self), _HASH_BASE, dtype=np.uint64).cumprod()
        sums = np.zeros(len(self) + 1, dtype=np.uint64)
        np.cumsum(rows * powers, out=sums[1:])
        return sums, np.full(len(self), pow(_HASH_BASE, -1, 2**64), dtype=np.uint64).cumprod()


@dataclass(frozen=True)
class Windows:
    """Windows of one length in a block. Evenly spaced ones are read without a copy."""

    block: Block
    length: int
    at: range | Ints
    """Where each window begins in the block."""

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
        """The standardised readings, of shape (channels, windows, length)."""
        return self.over(self.block.values)

    def over(self, signal: Tensor, first: int = 0, length: int | None = None) -> Tensor:
        """Cut the same windows, or a part of each, from any signal on the block's clock."""
        length, at = length or self.length, self.at
        if isinstance(at, range):
            return signal[:, at.start + first : at[-1] + first + length].unfold(1, length, at.step)
        every = signal.unfold(1, length, 1)
        if signal.is_cpu:  # NumPy copies whole windows where torch copies value by value.
            return torch.from_numpy(np.ascontiguousarray(every.numpy()[:, at + first]))
        return every[:, torch.from_numpy(at + first)]

    def segments(self, count: int) -> Tensor:
        """Return `pool(self.values, count)`, averaging each row only once where windows overlap."""
        width, at = self.length // count, self.at
        if not isinstance(at, range) or width < 2 or at.step % width or self.length % count:
            return pool(self.values, count)
        rows = self.block.values[:, at.start : at[-1] + self.length]
        return pool(rows, rows.shape[1] // width).unfold(1, count, at.step // width)

    def outlines(self) -> Tensor:
        """Return each window's segment means, less its level."""
        segments = self.segments(OUTLINE_SEGMENTS)
        return segments - segments.mean(-1, keepdim=True)

    def count(self, so_far: NDArray[np.int32], first: int = 0) -> NDArray[np.int32]:
        """Count the marks in each window, from their running count."""
        return so_far[..., self.starts + self.length] - so_far[..., self.starts + first]

    def any_recently(self, so_far: NDArray[np.int32], skip: int = 0) -> Mask:
        """Tell whether there is a mark among each window's recent rows, bar the last `skip`."""
        stops = self.starts + self.length - skip
        return so_far[..., stops] > so_far[..., np.maximum(stops + skip - RECENT_ROWS, 0)]

    def incomplete(self, tolerance: Ints) -> Mask | None:
        """Mark, per channel, windows that span a seam or lack more readings than tolerated."""
        missing, seams = self.block.missing_so_far, self.block.seams_so_far
        if missing is None and seams is None:
            return None
        marks = np.zeros((len(tolerance), len(self)), dtype=bool)
        if missing is not None:
            marks |= self.count(missing) > tolerance[:, None]
        if seams is not None:
            marks |= self.count(seams, first=1) > 0
        return marks

    def fingerprints(self) -> NDArray[np.uint64]:
        """Hash each window's readings, whatever its position."""
        sums, realign = self.block.rolling_hash
        return (sums[self.starts + self.length] - sums[self.starts]) * realign[self.starts]

    def batches(self, most: int = _BATCH_VALUES) -> list[Self]:
        """Split into batches that are small enough to copy."""
        size = max(1, min(most, _BATCH_VALUES // (len(self.block.values) * self.length)))
        return [self[first : first + size] for first in range(0, len(self), size)]

    def map(self, function: Callable[[Self], Tensor], most: int = _BATCH_VALUES) -> Tensor:
        """Apply a function that returns (channels, windows, ...), batch by batch."""
        return torch.cat([function(batch) for batch in self.batches(most)], 1)


def running_count(marks: Mask) -> NDArray[np.int32] | None:
    """Count the marks before each position on the last axis, or return None if there are none."""
    if not marks.any():
        return None
    counts = np.zeros((*marks.shape[:-1], marks.shape[-1] + 1), dtype=np.int32)
    np.cumsum(marks, axis=-1, out=counts[..., 1:])
    return counts


def pool(values: Tensor, segments: int) -> Tensor:
    """Average the last axis to at most `segments` equal parts, dropping the oldest rest."""
    width = values.shape[-1] // segments
    if width <= 1:
        return values[..., -segments:]
    parts = values[..., -segments * width :].unflatten(-1, (segments, width))
    # torch is slow to reduce a very short last axis.
    return sum(parts.unbind(-1)[1:], parts[..., 0]) / width if width <= 4 else parts.mean(-1)
