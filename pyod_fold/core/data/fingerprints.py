"""A hash of each window's readings, by which training rows are known when they come again."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ..kernels import compiled
from .rows import Ints

Hashes = NDArray[np.uint64]

_BASE = np.uint64(0x9E3779B97F4A7C15)
_INVERSE = np.uint64(pow(int(_BASE), -1, 2**64))


class RollingHash(NamedTuple):
    """A polynomial hash modulo 2**64. Saved models hold its values, so it must never change."""

    prefix_sums: Hashes
    inverse_powers: Hashes

    @classmethod
    def of(cls, values: Tensor, company: int | None = None) -> Self:
        """Hash float32 (series, channels, time): over all channels, or each `company` apart."""
        bits = np.ascontiguousarray(values.cpu().numpy()).view(np.uint32)
        series, channels, length = bits.shape
        sums = _prefix_sums(bits.reshape(-1, company or channels, length))
        powers = np.full(length, _INVERSE).cumprod(dtype=np.uint64)
        return cls(sums.reshape(series, -1, length + 1), powers)

    @property
    def rows(self) -> int:
        """How many were hashed."""
        return len(self.inverse_powers)

    def windows(self, starts: Ints, length: int) -> Hashes:
        """Return (series, parts, windows) fingerprints, which do not depend on the place."""
        sums = self.prefix_sums.take(starts + length, 2) - self.prefix_sums.take(starts, 2)
        return sums * self.inverse_powers[starts] + salt(np.arange(sums.shape[1]))[:, None]


def salt(parts: Ints) -> Hashes:
    """Return what the fingerprints of series side by side differ by, in one table."""
    return _BASE * parts.astype(np.uint64)


@compiled
def _prefix_sums(bits: NDArray[np.uint32]) -> Hashes:
    series, channels, length = bits.shape
    sums = np.zeros((series, length + 1), np.uint64)
    for number in range(series):
        rows, power = sums[number, 1:], _BASE
        for channel in range(channels):
            for row in range(length):
                mixed = (rows[row] ^ np.uint64(bits[number, channel, row])) * _BASE
                rows[row] = mixed ^ (mixed >> np.uint64(29))
        for row in range(length):
            rows[row], power = sums[number, row] + rows[row] * power, power * _BASE
    return sums
