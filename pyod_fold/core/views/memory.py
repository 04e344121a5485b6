"""Remembered training windows, and the search for the one most like a new window."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..rows import Ints, Mask
from ..state import saved_as
from ..training import Sample
from ..windows import Windows

_FAR = 1e30
_PRODUCT_VALUES = 1 << 21  # Small enough to stay in the shared cache until it has been searched.
_NEIGHBOURHOOD = 16
_ALIGNMENT = 16  # The matrix product is a third slower on ragged sizes.
_SIEVE_SLOTS = 8  # Per fingerprint.


@saved_as("recogniser")
@dataclass(frozen=True)
class Recogniser:
    """Knows a training window when it is scored again, and which remembered windows overlap it."""

    fingerprints: NDArray[np.uint64]
    """Sorted."""
    overlaps: NDArray[np.int16]
    """For each fingerprint, the first remembered window that overlaps it, and how many do."""

    @classmethod
    def fit(cls, remembered: Windows) -> Self:
        """Index every training window that shares rows with a remembered one."""
        reach, starts = max(remembered.length, _NEIGHBOURHOOD), remembered.starts
        stops = np.minimum(starts + reach, len(remembered.block) - remembered.length + 1)
        begins = np.maximum(starts - reach + 1, np.append(0, stops[:-1]))
        sizes = stops - begins
        nearby = np.repeat(begins - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())

        fingerprints = Windows(remembered.block, remembered.length, nearby).fingerprints()
        first = starts.searchsorted(nearby - reach, side="right")
        count = starts.searchsorted(nearby + reach) - first
        order = fingerprints.argsort()
        return cls(fingerprints[order], np.stack([first[order], count[order]], 1, dtype=np.int16))

    def overlapping(self, windows: Windows) -> Ints:
        """Return (windows, 2): the first remembered window to leave out, and how many."""
        wanted, overlaps = windows.fingerprints(), np.zeros((len(windows), 2), dtype=np.int64)
        likely = np.flatnonzero(self._sieve[wanted >> self._sieve_shift])
        found = np.minimum(
            self.fingerprints.searchsorted(wanted[likely]), len(self.fingerprints) - 1
        )
        known = self.fingerprints[found] == wanted[likely]
        overlaps[likely[known]] = self.overlaps[found[known]]
        return overlaps

    @cached_property
    def _sieve_shift(self) -> int:
        return 64 - (_SIEVE_SLOTS * len(self.fingerprints)).bit_length()

    @cached_property
    def _sieve(self) -> Mask:
        """Rules out most new windows by their first bits, much faster than a search does."""
        sieve = np.zeros(1 << 64 - self._sieve_shift, dtype=bool)
        sieve[self.fingerprints >> self._sieve_shift] = True
        return sieve


@saved_as("memory")
@dataclass(frozen=True)
class Memory:
    """Each channel's features of remembered windows, of shape (channels, windows, features + 1).

    The extra feature is minus half the squared norm, so that one matrix product ranks them all.
    The last window is a blank that never wins against a real one.
    """

    keys: Tensor
    recogniser: Recogniser

    @classmethod
    def fit(cls, features: Tensor, sample: Sample) -> Self:
        """Remember the usable windows of a sample."""
        bias = features.square().sum(-1).div(-2).masked_fill(~sample.usable, -_FAR)
        blanks = _ALIGNMENT - bias.shape[1] % _ALIGNMENT
        keys = torch.nn.functional.pad(
            torch.cat([features, bias[..., None]], -1), (0, 0, 0, blanks)
        )
        keys[:, -blanks:, -1] = -_FAR
        keys[:, -1, -1] = -_FAR / 2
        return cls(keys, Recogniser.fit(sample.windows))

    def distance(self, features: Tensor, windows: Windows) -> Tensor:
        """Return each window's root-mean-square distance to its nearest analog, or NaN if none."""
        nearest = self.nearest(features, self.recogniser.overlapping(windows))
        channels, size, width = self.keys.shape
        offsets = torch.arange(0, channels * size, size, device=nearest.device)[:, None]
        analogs = self.keys.flatten(0, 1).index_select(0, (nearest + offsets).flatten())
        # The product only picks the analog: its own distances vary with the batch size.
        gaps = features - analogs.view(channels, -1, width)[..., :-1]
        distance: Tensor = torch.linalg.vector_norm(gaps, dim=-1) / (width - 1) ** 0.5
        return distance.masked_fill_(nearest == size - 1, torch.nan)

    def nearest(self, features: Tensor, left_out: Ints) -> Tensor:
        """Return the index (channels, windows) of the nearest remembered window not left out."""
        queries = torch.nn.functional.pad(features, (0, 1), value=1.0)
        (channels, count, _), size = queries.shape, self.keys.shape[1]
        rows = min(count, max(1, _PRODUCT_VALUES // size))
        group = min(channels, max(1, _PRODUCT_VALUES // (rows * size)))
        buffer = queries.new_empty(group * rows * size)
        nearest = torch.empty(channels, count, dtype=torch.int64, device=queries.device)
        for first in range(0, count, rows):
            batch = slice(first, first + rows)
            banned = _indices(left_out[batch], size - 1, queries.device)
            for channel in range(0, channels, group):
                some = slice(channel, channel + group)
                part = queries[some, batch]
                likeness = buffer[: len(part) * part.shape[1] * size].view(len(part), -1, size)
                torch.bmm(part, self.keys[some].mT, out=likeness)
                if banned is not None:
                    likeness.scatter_(2, banned.expand(len(part), -1, -1), -_FAR)
                    likeness[..., -1] = -_FAR / 2
                nearest[some, batch] = _argmax(likeness)
        return nearest


def _indices(runs: Ints, blank: int, device: torch.device) -> Tensor | None:
    """Spell out (first, count) runs as rows of indices, padded with `blank`."""
    steps = np.arange(runs[:, 1].max())
    if not len(steps):
        return None
    return torch.from_numpy(np.where(steps < runs[:, 1:], runs[:, :1] + steps, blank)).to(device)


def _argmax(values: Tensor) -> Tensor:
    # On a CPU, NumPy's argmax is vectorised and ten times as fast as torch's.
    return torch.from_numpy(values.numpy().argmax(-1)) if values.is_cpu else values.argmax(-1)
