"""Exclusion zones: a training window that is scored again may not match those that overlap it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...data.fingerprints import Hashes
from ...data.rows import Ints, Mask
from ...data.windows import Windows
from ...kernels import compiled

_LEAST_REACH = 16
_SIEVE_SLOTS = 8  # Per fingerprint.


@dataclass(frozen=True)
class ExclusionZones:
    """Knows a training window by its fingerprint, and which indexed windows overlap it."""

    fingerprints: Hashes
    """Sorted."""
    overlaps: NDArray[np.int16]
    """For each fingerprint, the first indexed window that overlaps it, and how many do."""

    @classmethod
    def fit(cls, indexed: Windows) -> Self:
        """Record every training window that shares rows with an indexed one."""
        reach, starts = max(indexed.length, _LEAST_REACH), indexed.starts
        stops = np.minimum(starts + reach, len(indexed.block) - indexed.length + 1)
        begins = np.maximum(starts - reach + 1, np.append(0, stops[:-1]))
        sizes = stops - begins
        nearby = np.repeat(begins - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())

        (fingerprints,) = Windows(indexed.block, indexed.length, nearby).fingerprints()
        first = starts.searchsorted(nearby - reach, side="right")
        count = starts.searchsorted(nearby + reach) - first
        order = fingerprints.argsort()
        return cls(fingerprints[order], np.stack([first[order], count[order]], 1, dtype=np.int16))

    def zones(self, windows: Windows) -> Ints:
        """Return (2, series, windows): the first indexed window to leave out, and how many."""
        known = self.fingerprints, self.overlaps, self._sieve, np.uint64(self._sieve_shift)
        return _look_up(windows.fingerprints(), *known)

    @cached_property
    def _sieve_shift(self) -> int:
        return 64 - (_SIEVE_SLOTS * len(self.fingerprints)).bit_length()

    @cached_property
    def _sieve(self) -> Mask:
        """Rules out most new windows by their first bits, much faster than a search does."""
        sieve = np.zeros(1 << 64 - self._sieve_shift, dtype=bool)
        sieve[self.fingerprints >> self._sieve_shift] = True
        return sieve


@compiled
def _look_up(
    wanted: Hashes, known: Hashes, overlaps: NDArray[np.int16], sieve: Mask, shift: np.uint64
) -> Ints:
    zones = np.zeros((2, *wanted.shape), np.int64)
    for (series, window), fingerprint in np.ndenumerate(wanted):
        if sieve[fingerprint >> shift]:
            found = np.searchsorted(known[:-1], fingerprint)
            if known[found] == fingerprint:
                zones[:, series, window] = overlaps[found]
    return zones
