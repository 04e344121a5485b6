"""A nearest-neighbour index of training windows, searched by matrix products."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ...data.rows import Ints
from ...data.windows import Windows
from ...kernels import argmax, at_once, products
from ...training import Sample
from .exclusion import ExclusionZones

_FAR = 1e30
_PRODUCT_VALUES = 1 << 21  # Small enough to stay in the shared cache until it has been searched.
_ALIGNMENT = 16  # The matrix product is a third slower on ragged sizes.


@dataclass(frozen=True)
class NeighbourIndex:
    """Each channel's features of training windows, of shape (1, channels, windows, features + 1).

    The extra feature is minus half the squared norm, so that one matrix product ranks them all.
    The last window is a blank that never wins against a real one.
    """

    keys: Tensor
    exclusion: ExclusionZones

    @classmethod
    def fit(cls, features: Tensor, sample: Sample) -> Self:
        """Index the usable windows of a sample."""
        bias = features.square().sum(-1).div(-2).masked_fill(~sample.usable, -_FAR)
        blanks = _ALIGNMENT - bias.shape[-1] % _ALIGNMENT
        keys = torch.cat([features, bias[..., None]], -1)
        keys = torch.nn.functional.pad(keys, (0, 0, 0, blanks))
        keys[..., -blanks:, -1] = -_FAR
        keys[..., -1, -1] = -_FAR / 2
        return cls(keys, ExclusionZones.fit(sample.windows))

    def distance(self, features: Tensor, windows: Windows) -> Tensor:
        """Return each window's root-mean-square distance to its nearest neighbour, or NaN."""
        # The product only picks the neighbour: its own distances vary with the batch size.
        gaps = self.gaps(features, windows)
        return torch.linalg.vector_norm(gaps, dim=-1) / gaps.shape[-1] ** 0.5

    def gaps(self, features: Tensor, windows: Windows) -> Tensor:
        """Return each window's features less those of its nearest neighbour, or NaN."""
        _, channels, size, width = self.keys.shape
        queries = features.transpose(0, 1).flatten(1, 2)  # All series search the same keys.
        nearest = self.nearest(queries, self.exclusion.zones(windows).reshape(2, -1))
        neighbours = self._flat.index_select(0, (nearest + self._firsts).flatten())
        gaps = queries - neighbours.view(channels, -1, width)[..., :-1]
        gaps[..., 0].masked_fill_(nearest == size - 1, torch.nan)
        return gaps.unflatten(1, (len(features), -1)).transpose(0, 1)

    @cached_property
    def _flat(self) -> Tensor:
        return self.keys.flatten(0, 2)

    @cached_property
    def _firsts(self) -> Tensor:
        """Where each channel's keys begin in `_flat`."""
        return torch.arange(0, len(self._flat), self.keys.shape[2], device=self.keys.device)[
            :, None
        ]

    def nearest(self, features: Tensor, zones: Ints) -> Tensor:
        """Return, for (channels, windows, features), the nearest key outside each one's zone."""
        queries, keys = torch.nn.functional.pad(features, (0, 1), value=1.0), self.keys[0]
        (channels, count, _), size = queries.shape, keys.shape[1]
        room = at_once(_PRODUCT_VALUES, keys.device)
        if channels * count * size <= room and not zones.any():
            return argmax(queries @ keys.mT)
        rows = min(count, max(1, room // size))
        group = min(channels, max(1, room // (rows * size)))
        buffer = queries.new_empty(group * rows * size)
        nearest = torch.empty(channels, count, dtype=torch.int64, device=queries.device)
        for first in range(0, count, rows):
            batch = slice(first, first + rows)
            banned = _spelt_out(zones[:, batch], size - 1, queries.device)
            for channel in range(0, channels, group):
                some = slice(channel, channel + group)
                part = queries[some, batch]
                likeness = buffer[: len(part) * part.shape[1] * size].view(len(part), -1, size)
                products(part, keys[some].mT, likeness)
                if banned is not None:
                    likeness.scatter_(2, banned.expand(len(part), -1, -1), -_FAR)
                    likeness[..., -1] = -_FAR / 2
                nearest[some, batch] = argmax(likeness)
        return nearest


def _spelt_out(zones: Ints, blank: int, device: torch.device) -> Tensor | None:
    """Spell out (first, count) runs as rows of indices, padded with `blank`."""
    if not (longest := zones[1].max()):
        return None
    (first, count), steps = zones[..., None], np.arange(longest)
    return torch.from_numpy(np.where(steps < count, first + steps, blank)).to(device)
