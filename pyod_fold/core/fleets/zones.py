"""Exclusion zones for a stack of models, found in their training signals and not by fingerprint."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..data.fingerprints import RollingHash
from ..data.rows import Ints, Singles
from ..data.windows import Windows
from ..kernels import vectorised
from ..views.cross_fit import CrossFit, unmemorised
from ..views.neighbours.exclusion import LEAST_REACH, ExclusionZones
from .pieces import Pieces, piece


@dataclass(frozen=True)
class Zones:
    """Stands in for each model's `ExclusionZones`."""

    signals: Pieces
    length: int
    starts: Pieces

    @classmethod
    def of(cls, parts: Sequence[ExclusionZones], signals: Pieces, length: int) -> Self:
        """Stack the zones of windows of one `length`."""
        return cls(signals, length, Pieces.of([each.starts for each in parts]))

    def own(self, number: int) -> ExclusionZones:
        """Return one model's."""
        signal = torch.from_numpy(self.signals.own(number))[None, None]
        hashes = RollingHash.of(signal)
        return ExclusionZones.of(hashes, self.starts.own(number), self.length)

    def zones(self, windows: Windows) -> Ints:
        """Return, as (2, series, windows), the first indexed window to leave out and how many."""
        readings, owners = windows.block.values[:, 0].contiguous().numpy(), windows.block.owners
        assert owners is not None
        zones = np.zeros((2, len(owners), len(windows)), np.int64)
        _look_up(readings, windows.starts, self.length, self.signals, self.starts, owners, zones)
        return zones


@dataclass(frozen=True)
class CrossFits:
    """Stands in for each model's `CrossFit`."""

    in_second: Pieces
    exclusion: Zones

    @classmethod
    def of(cls, parts: Sequence[CrossFit], signals: Pieces, length: int) -> Self:
        """Stack splits."""
        zones = Zones.of([each.exclusion for each in parts], signals, length)
        return cls(Pieces.of([each.in_second for each in parts]), zones)

    def own(self, number: int) -> CrossFit:
        """Return one model's."""
        return CrossFit(self.in_second.own(number), self.exclusion.own(number))

    def combine(self, windows: Windows, measures: list[Tensor]) -> Tensor:
        """Take the other model's measure of a training window, and the mean for a new one."""
        zones = self.exclusion.zones(windows)
        zones[0] += self.in_second.firsts[windows.block.owners, None]
        return unmemorised(measures, self.in_second.values, zones[:, :, None])


@vectorised
def _look_up(
    readings: Singles,
    at: Ints,
    length: int,
    signals: Pieces,
    indexed: Pieces,
    owners: Ints,
    zones: Ints,
) -> None:
    for series, owner in enumerate(owners):
        signal, starts = piece(signals, owner), piece(indexed, owner)
        for number, start in enumerate(at):
            zone = _zone(readings[series, start : start + length], signal, starts)
            zones[0, series, number], zones[1, series, number] = zone


@vectorised
def _zone(window: Singles, signal: Singles, starts: Ints) -> tuple[int, int]:
    """Find the first copy of a window that overlaps any of those at `starts`."""
    farthest, reach = 0, max(len(window), LEAST_REACH)
    for row in range(len(window)):  # The largest reading is the rarest, and mostly absent.
        farthest = row if abs(window[row]) > abs(window[farthest]) else farthest
    candidates, matches = signal[farthest : len(signal) - len(window) + farthest + 1], np.int32(0)
    for place in range(len(candidates)):
        matches = np.int32(matches + (candidates[place] == window[farthest]))
    for place in range(len(candidates) if matches else 0):
        if candidates[place] == window[farthest] and _begins_with(signal[place:], window):
            first, stop = _below(starts, place - reach + 1), _below(starts, place + reach)
            if stop > first:
                return first, stop - first
    return 0, 0


@vectorised
def _begins_with(signal: Singles, window: Singles) -> bool:
    row = 0
    while row < len(window) and signal[row] == window[row]:
        row += 1
    return row == len(window)


@vectorised
def _below(starts: Ints, place: int) -> int:
    return int(np.searchsorted(starts, place))
