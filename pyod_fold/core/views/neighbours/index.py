"""A nearest-neighbour index of training windows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from ...data.rows import Mask
from ...data.windows import Windows
from ...statistics import root_mean_square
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
        return cls.of(features, sample.usable, ExclusionZones.fit(sample.windows))

    @classmethod
    def of(cls, features: Tensor, usable: Tensor, exclusion: ExclusionZones) -> Self:
        """Index the usable ones of (1, channels, windows, features)."""
        bias = features.square().sum(-1).div(-2).masked_fill(~usable, -_FAR)
        keys = torch.nn.functional.pad(torch.cat([features, bias[..., None]], -1), (0, 0, 0, 1))
        keys[..., -1, -1] = -_FAR / 2
        return cls(keys, exclusion)

    def distance(self, features: Tensor, windows: Windows, of: Tensor | None = None) -> Tensor:
        """Return each window's root-mean-square distance to its nearest neighbour, or NaN.

        The index and the features may be `of` only some of the windows' channels.
        """
        return root_mean_square(self.gaps(features, windows, of))

    def gaps(self, features: Tensor, windows: Windows, of: Tensor | None = None) -> Tensor:
        """Return each window's features less those of its nearest neighbour, or NaN."""
        queries = features.transpose(0, 1).flatten(1, 2)  # All series search the same keys.
        zones, keys = self.exclusion.zones(windows), self.keys[0]
        zones = zones[:, :, of.tolist()] if windows.block.company and of is not None else zones
        zones = zones.swapaxes(1, 2).reshape(2, zones.shape[2], -1)
        if keys.is_cpu:
            gaps = torch.from_numpy(self._tree.gaps(queries.numpy(), zones))
        else:
            gaps = by_products(queries, keys, torch.from_numpy(zones).to(keys.device))
        return gaps.unflatten(1, (len(features), -1)).transpose(0, 1)

    @property
    def features(self) -> Tensor:
        """Of the real windows, as (channels, windows, features)."""
        return self.keys[0, :, :-1, :-1]

    @property
    def usable(self) -> Mask:
        """Which of those each channel may match."""
        return (self.keys[0, :, :-1, -1] > -_FAR / 4).numpy()

    @cached_property
    def _tree(self) -> Tree:
        return Tree.of(self.features.numpy(), self.usable)


def by_products(features: Tensor, keys: Tensor, zones: Tensor) -> Tensor:
    """Return (channels, windows, features), each less the nearest key outside its zone, or NaN."""
    queries = torch.nn.functional.pad(features, (0, 1), value=1.0)
    places = torch.arange(keys.shape[1], device=keys.device)
    rows, nearest = max(1, _PRODUCT_VALUES // keys.shape[:2].numel()), []
    for part, (first, count) in zip(queries.split(rows, 1), zones.split(rows, 2), strict=True):
        is_banned = (first[..., None] <= places) & (places < (first + count)[..., None])
        nearest.append((part @ keys.mT).masked_fill_(is_banned, -_FAR).argmax(-1))
    # A product only picks the neighbour: its own distances vary with the batch size.
    picks = torch.cat(nearest, 1)[..., None]
    gaps = features - keys[..., :-1].gather(1, picks.expand_as(features))
    return gaps.masked_fill_(picks == keys.shape[1] - 1, torch.nan)
