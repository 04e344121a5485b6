"""A nearest-neighbour index of training windows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from ...data.windows import Windows
from ...training import Sample
from .exclusion import ExclusionZones
from .tree import Tree

_FAR = 1e30
_PRODUCT_VALUES = 1 << 28  # A gigabyte.


@dataclass(frozen=True)
class NeighbourIndex:
    """Each channel's features of training windows, of shape (1, channels, windows, features + 1).

    The extra feature is minus half the squared norm, so that on a GPU one matrix product ranks
    them all. The last window is a blank that never wins against a real one.
    """

    keys: Tensor
    exclusion: ExclusionZones

    @classmethod
    def fit(cls, features: Tensor, sample: Sample) -> Self:
        """Index the usable windows of a sample."""
        bias = features.square().sum(-1).div(-2).masked_fill(~sample.usable, -_FAR)
        keys = torch.nn.functional.pad(torch.cat([features, bias[..., None]], -1), (0, 0, 0, 1))
        keys[..., -1, -1] = -_FAR / 2
        return cls(keys, ExclusionZones.fit(sample.windows))

    def distance(self, features: Tensor, windows: Windows, of: Tensor | None = None) -> Tensor:
        """Return each window's root-mean-square distance to its nearest neighbour, or NaN.

        The index and the features may be `of` only some of the windows' channels.
        """
        # A search only picks the neighbour: a product's own distances vary with the batch size.
        gaps = self.gaps(features, windows, of)
        return torch.linalg.vector_norm(gaps, dim=-1) / gaps.shape[-1] ** 0.5

    def gaps(self, features: Tensor, windows: Windows, of: Tensor | None = None) -> Tensor:
        """Return each window's features less those of its nearest neighbour, or NaN."""
        queries = features.transpose(0, 1).flatten(1, 2)  # All series search the same keys.
        zones, keys = self.exclusion.zones(windows), self.keys[0]
        zones = zones[:, :, of.tolist()] if windows.block.is_apart and of is not None else zones
        zones = zones.swapaxes(1, 2).reshape(2, zones.shape[2], -1)
        if keys.is_cpu:
            found = self._tree.nearest(queries.numpy(), zones, keys.shape[1] - 1)
            nearest = torch.from_numpy(found)
        else:
            nearest = by_products(queries, keys, torch.from_numpy(zones).to(keys.device))
        neighbours = self._flat.index_select(0, (nearest + self._firsts).flatten())
        gaps = queries - neighbours.view(*nearest.shape, -1)[..., :-1]
        gaps[..., 0].masked_fill_(nearest == keys.shape[1] - 1, torch.nan)
        return gaps.unflatten(1, (len(features), -1)).transpose(0, 1)

    @cached_property
    def _tree(self) -> Tree:
        keys = self.keys[0].numpy()
        return Tree.of(keys[..., :-1], keys[..., -1] > -_FAR / 4)

    @cached_property
    def _flat(self) -> Tensor:
        return self.keys.flatten(0, 2)

    @cached_property
    def _firsts(self) -> Tensor:
        """Where each channel's keys begin in `_flat`."""
        size = self.keys.shape[2]
        return torch.arange(0, len(self._flat), size, device=self.keys.device)[:, None]


def by_products(features: Tensor, keys: Tensor, zones: Tensor) -> Tensor:
    """Return, for (channels, windows, features), the nearest key outside each one's zone."""
    queries = torch.nn.functional.pad(features, (0, 1), value=1.0)
    places = torch.arange(keys.shape[1], device=keys.device)
    rows, nearest = max(1, _PRODUCT_VALUES // keys.shape[:2].numel()), []
    for part, (first, count) in zip(queries.split(rows, 1), zones.split(rows, 2), strict=True):
        is_banned = (first[..., None] <= places) & (places < (first + count)[..., None])
        nearest.append((part @ keys.mT).masked_fill_(is_banned, -_FAR).argmax(-1))
    return torch.cat(nearest, 1)
