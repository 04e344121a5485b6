"""Nearest-neighbour indexes for a stack of models, each searched from end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..data.paa import SEGMENTS
from ..data.rows import Ints, Mask, Singles
from ..data.windows import Windows
from ..kernels import vectorised
from ..views.neighbours.index import NeighbourIndex
from .pieces import Pieces, piece
from .shapes import Shapes
from .zones import Zones

_AT_ONCE = 1 << 17  # Values of keys, which then stay in the cache.
_FAR = np.float32(1e30)


@dataclass(frozen=True)
class Indexes:
    """Stands in for each model's `NeighbourIndex`."""

    keys: Stored | Shapes
    usable: Pieces
    exclusion: Zones

    @classmethod
    def of(
        cls, parts: Sequence[NeighbourIndex], keys: Stored | Shapes, signals: Pieces, length: int
    ) -> Self:
        """Stack indexes of one channel."""
        usable = Pieces.of([each.usable[0] for each in parts])
        return cls(keys, usable, Zones.of([each.exclusion for each in parts], signals, length))

    def own(self, number: int) -> NeighbourIndex:
        """Return one model's."""
        usable = self.usable.own(number)
        keys = self.keys.of_models(np.array([number]))[0, :, : len(usable)].T
        features, kept = (torch.from_numpy(part)[None, None] for part in (keys, usable))
        return NeighbourIndex.of(features, kept, self.exclusion.own(number))

    def distance(self, features: Tensor, windows: Windows, of: Tensor | None = None) -> Tensor:
        """Return each window's distance to its nearest neighbour in its own model, or NaN."""
        owners, zones = windows.block.owners, self.exclusion.zones(windows)
        assert owners is not None
        queries, most = features[:, 0].contiguous().numpy(), self.keys.shape[1]
        squares, totals = np.empty(queries.shape[:2], np.float32), np.empty(most, np.float32)
        size = max(1, _AT_ONCE // (SEGMENTS * most))
        for some in (slice(first, first + size) for first in range(0, len(owners), size)):
            keys, asked = self.keys.of_models(owners[some]), (queries[some], zones[:, some].copy())
            _search(keys, self.usable, owners[some], *asked, totals, squares[some])
        squares[squares >= _FAR] = np.nan
        return torch.from_numpy(np.sqrt(squares / queries.shape[-1]))[:, None]


@dataclass(frozen=True)
class Stored:
    """Keys that are few."""

    keys: Singles
    """(models, features, keys), padded."""

    @classmethod
    def of(cls, parts: Sequence[NeighbourIndex]) -> Self:
        """Copy those of indexes of one channel."""
        keys = pad_sequence([each.features[0] for each in parts], batch_first=True)
        return cls(keys.mT.contiguous().numpy())

    @property
    def shape(self) -> tuple[int, ...]:
        """Of each model's keys."""
        return self.keys.shape[1:]

    def of_models(self, owners: Ints) -> Singles:
        """Return those of some models."""
        return self.keys[owners]


@vectorised
def _search(
    keys: Singles,
    usable: Pieces,
    owners: Ints,
    queries: Singles,
    zones: Ints,
    totals: Singles,
    squares: Singles,
) -> None:
    for series, owner in enumerate(owners):
        for number in range(queries.shape[1]):
            zone = zones[0, series, number], zones[1, series, number]
            own = keys[series], piece(usable, owner), queries[series, number]
            squares[series, number] = _least_square(*own, *zone, totals)


@vectorised
def _least_square(
    keys: Singles, usable: Mask, query: Singles, first: int, count: int, totals: Singles
) -> Any:
    for key in range(len(usable)):
        totals[key] = np.float32(0) if usable[key] else _FAR
    totals[first : first + count] = _FAR
    for feature, value in enumerate(query):
        for key in range(len(usable)):
            totals[key] += (keys[feature, key] - value) ** 2
    least = np.float32(_FAR).view(np.int32)  # Squares keep their order as integers.
    for key in range(len(usable)):
        least = np.int32(min(least, np.float32(totals[key]).view(np.int32)))
    return np.int32(least).view(np.float32)
