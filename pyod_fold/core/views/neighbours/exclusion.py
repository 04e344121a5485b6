"""Exclusion zones: a training window that is scored again may not match those that overlap it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...data.fingerprints import Hashes, RollingHash
from ...data.rows import Ints
from ...data.windows import Windows
from ...kernels import compiled, in_place

LEAST_REACH = 16
"""The rows on either side of a window that its zone covers, however short it is."""
_FREE = -1


@dataclass(frozen=True)
class ExclusionZones:
    """Knows a training window by its fingerprint, and which indexed windows overlap it."""

    fingerprints: Hashes
    """Of series that lie side by side, each one's in turn."""
    overlaps: NDArray[np.int16]
    """For each window, the first indexed window that overlaps it, and how many do."""
    starts: Ints
    """Of the indexed windows. Format 1 did not keep them."""

    @classmethod
    def fit(cls, indexed: Windows) -> Self:
        """Record every training window that shares rows with an indexed one."""
        return cls.of(indexed.block.rolling_hash, indexed.starts, indexed.length)

    @classmethod
    def of(cls, hashes: RollingHash, starts: Ints, length: int) -> Self:
        """Do so for the windows at `starts` of training rows with these `hashes`."""
        nearby, overlaps = _overlapping(starts, max(length, LEAST_REACH), hashes.rows - length + 1)
        return cls(hashes.windows(nearby, length).ravel(), overlaps, starts)

    def zones(self, windows: Windows) -> Ints:
        """Return the first indexed window to leave out, and how many.

        They are (2, series, 1, windows), or by channel where several series lie side by side.
        """
        wanted = windows.block.rolling_hash.windows(windows.starts, windows.length)
        zones = _look_up(wanted, self.fingerprints, self.overlaps, self._table)
        return zones.repeat(windows.block.company, 2) if windows.block.company else zones

    @cached_property
    def _table(self) -> NDArray[np.int32]:
        """An open-addressing hash table of places in `fingerprints`, at most half full."""
        table = np.full(2 * len(self.fingerprints) + 1, _FREE, np.int32)
        _fill(table, self.fingerprints)
        return table


@compiled
def _overlapping(starts: Ints, reach: int, total: int) -> tuple[Ints, NDArray[np.int16]]:
    """Return the places within `reach` of any of the ascending `starts`, and their `overlaps`."""
    most = min(total, 2 * reach * len(starts))
    places, overlaps = np.empty(most, np.int64), np.empty((most, 2), np.int16)
    count = first = stop = begin = 0
    for start in starts:
        for place in range(max(begin, start - reach + 1), min(start + reach, total)):
            while starts[first] <= place - reach:
                first += 1
            while stop < len(starts) and starts[stop] < place + reach:
                stop += 1
            places[count], overlaps[count, 0], overlaps[count, 1] = place, first, stop - first
            count += 1
        begin = start + reach
    return places[:count], overlaps[:count].copy()


@in_place
def _slot(table: NDArray[np.int32], known: Hashes, fingerprint: np.uint64) -> int:
    """Return the slot that holds a fingerprint, or else the free one where it belongs."""
    slot = int(np.int64(fingerprint >> np.uint64(33))) * len(table) >> 31
    while table[slot] != _FREE and known[table[slot]] != fingerprint:
        slot = slot + 1 if slot + 1 < len(table) else 0
    return slot


@in_place
def _fill(table: NDArray[np.int32], known: Hashes) -> None:
    for place in range(len(known) - 1, -1, -1):  # Of equal windows, the first stays.
        table[_slot(table, known, known[place])] = place


@compiled
def _look_up(
    wanted: Hashes, known: Hashes, overlaps: NDArray[np.int16], table: NDArray[np.int32]
) -> Ints:
    zones = np.zeros((2, *wanted.shape), np.int64)
    for (series, part, window), fingerprint in np.ndenumerate(wanted):
        found = table[_slot(table, known, fingerprint)]
        if found != _FREE:
            first, count = overlaps[found if found < len(overlaps) else found % len(overlaps)]
            zones[0, series, part, window], zones[1, series, part, window] = first, count
    return zones
