"""A hash of each window's readings, by which training rows are known when they come again."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from .rows import Ints

Hashes = NDArray[np.uint64]

_BASE = 0x9E3779B97F4A7C15


class RollingHash(NamedTuple):
    """A polynomial hash modulo 2**64. Saved models hold its values, so it must never change."""

    prefix_sums: Hashes
    inverse_powers: Hashes

    @classmethod
    def of(cls, values: Tensor) -> Self:
        """Hash float32 (series, channels, time), over all channels."""
        series, _, length = values.shape
        rows = np.zeros((series, length), dtype=np.uint64)
        for bits in values.cpu().numpy().view(np.uint32).swapaxes(0, 1):
            rows = (rows ^ bits) * np.uint64(_BASE)
            rows ^= rows >> np.uint64(29)
        powers = np.full(length, _BASE, dtype=np.uint64).cumprod()
        sums = np.zeros((series, length + 1), dtype=np.uint64)
        np.cumsum(rows * powers, axis=1, out=sums[:, 1:])
        return cls(sums, np.full(length, pow(_BASE, -1, 2**64), dtype=np.uint64).cumprod())

    def windows(self, starts: Ints, length: int) -> Hashes:
        """Return the (series, windows) fingerprints, which do not depend on position."""
        sums = self.prefix_sums
        return (sums.take(starts + length, 1) - sums.take(starts, 1)) * self.inverse_powers[starts]
