"""The keys of stacked shape indexes, worked out from the training signals each time.

A series brings only a window or two at a time, and its keys have left the cache by then. So this
costs no more than fetching them, in a thirtieth of the memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data.paa import SEGMENTS
from ..data.rows import Ints, Singles
from ..kernels import vectorised
from ..views.analogs import ShapeDistance
from .pieces import Pieces, piece


@dataclass(frozen=True)
class Shapes:
    """They are what `ShapeDistance.fit` indexes."""

    signals: Pieces
    starts: Pieces
    length: int
    sizes: Singles
    """Each model's amplitude and offset."""
    shape: tuple[int, int]

    @classmethod
    def of(cls, views: Sequence[ShapeDistance], signals: Pieces, length: int) -> Self:
        """Take note of which windows each view has indexed."""
        starts = [view.index.exclusion.starts for view in views]
        sizes = np.array([[v.amplitude.item(), v.offset.item()] for v in views], np.float32)
        shape = min(length, SEGMENTS), max(map(len, starts))
        return cls(signals, Pieces.of(starts), length, sizes, shape)

    def of_models(self, owners: Ints) -> Singles:
        """Return those of some models, padded."""
        keys = np.empty((len(owners), *self.shape), np.float32)
        longest = (self.signals.stops[owners] - self.signals.firsts[owners]).max()
        scratch = np.empty(longest, np.float32), np.empty(self.shape[1], np.float32)
        width = self.length // self.shape[0]
        _shapes(self.signals, self.starts, width, self.sizes, owners, keys, *scratch)
        return keys


@vectorised
def _shapes(
    signals: Pieces,
    indexed: Pieces,
    width: int,
    sizes: Singles,
    owners: Ints,
    keys: Singles,
    means: Singles,
    totals: Singles,
) -> None:
    for number, owner in enumerate(owners):
        signal, starts, own = piece(signals, owner), piece(indexed, owner), keys[number]
        _moving_means(signal, width, means)
        for segment in range(len(own)):
            shifted = means[segment * width :]
            for key, start in enumerate(starts):
                own[segment, key] = shifted[np.uint64(start)]
        _centre(own, totals[: len(starts)])
        _compress(own, sizes[owner, 0], sizes[owner, 1], totals[: len(starts)])


@vectorised
def _moving_means(signal: Singles, width: int, means: Singles) -> None:
    means[:], share = 0, np.float32(1 / width)
    for lag in range(width):
        later = signal[lag:]
        for row in range(len(signal) - width + 1):
            means[row] += share * later[row]


@vectorised
def _centre(keys: Singles, levels: Singles) -> None:
    levels[:], share = 0, np.float32(1 / len(keys))
    for segment in range(len(keys)):
        for key in range(len(levels)):
            levels[key] += share * keys[segment, key]
    for segment in range(len(keys)):
        for key in range(len(levels)):
            keys[segment, key] -= levels[key]


@vectorised
def _compress(keys: Singles, usual: float, offset: float, factors: Singles) -> None:
    factors[:], share = 0, np.float32(1 / len(keys))
    for segment in range(len(keys)):
        for key in range(len(factors)):
            factors[key] += share * keys[segment, key] ** 2
    for key in range(len(factors)):
        factors[key] = np.sqrt((usual + offset) / (np.sqrt(factors[key]) + offset))
    for segment in range(len(keys)):
        for key in range(len(factors)):
            keys[segment, key] *= factors[key]
