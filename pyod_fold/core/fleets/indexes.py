"""The parts that know a model's training windows, for a stack of models whose sizes differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..data.fingerprints import salt
from ..data.rows import Ints
from ..data.windows import Windows
from ..statistics import root_mean_square
from ..views.cross_fit import CrossFit
from ..views.neighbours.exclusion import ExclusionZones
from ..views.neighbours.index import NeighbourIndex, planted
from ..views.neighbours.tree import Tree


@dataclass(frozen=True)
class Zones(ExclusionZones):
    """Each model's in turn. Where all have the same overlaps, those are held once."""

    edges: Ints
    """Where each model's windows begin, and the last one's end."""

    @classmethod
    def of(cls, parts: Sequence[ExclusionZones], others: list[Zones]) -> Self:
        """Stack zones, and add them to `others`. Views of one length share the fingerprints."""
        sizes, overlaps = [len(each.fingerprints) for each in parts], parts[0].overlaps
        fingerprints = np.concatenate([each.fingerprints for each in parts])
        fingerprints += salt(np.arange(len(parts))).repeat(sizes)
        if not all(np.array_equal(each.overlaps, overlaps) for each in parts):
            overlaps = np.concatenate([each.overlaps for each in parts])
        zones = cls(fingerprints, overlaps, np.cumsum([0, *sizes]))
        for other in others:
            if np.array_equal(other.fingerprints, fingerprints):
                vars(zones).update(fingerprints=other.fingerprints, table=other.table)
        others.append(zones)
        return zones

    def own(self, number: int) -> ExclusionZones:
        """Return one model's."""
        places = np.arange(*self.edges[number : number + 2])
        fingerprints = self.fingerprints[places] - salt(np.array([number]))
        return ExclusionZones(fingerprints, self.overlaps.take(places % len(self.overlaps), 0))


@dataclass(frozen=True)
class Indexes:
    """Stands in for each model's `NeighbourIndex`, and holds its keys only once."""

    tree: Tree
    exclusion: Zones

    @classmethod
    def of(cls, parts: Sequence[NeighbourIndex], others: list[Zones]) -> Self:
        """Stack indexes of one channel."""
        return cls(planted(parts), Zones.of([each.exclusion for each in parts], others))

    def own(self, number: int) -> NeighbourIndex:
        """Return one model's."""
        features, usable = (torch.from_numpy(part)[None, None] for part in self.tree.keys(number))
        return NeighbourIndex.of(features, usable, self.exclusion.own(number))

    def distance(self, features: Tensor, windows: Windows, of: Tensor | None = None) -> Tensor:
        """Return each window's distance to its nearest neighbour in its own model."""
        assert windows.block.owners is not None
        zones = self.exclusion.zones(windows)[:, :, 0]
        gaps = self.tree.gaps(features[:, 0].numpy(), zones, windows.block.owners)
        return root_mean_square(torch.from_numpy(gaps))[:, None]


@dataclass(frozen=True)
class CrossFits(CrossFit):
    """Stands in for each model's `CrossFit`. Each window's zone is just the half that it is in."""

    exclusion: Zones

    @classmethod
    def of(cls, parts: Sequence[CrossFit], others: list[Zones]) -> Self:
        """Stack splits."""
        zones = []
        for each in parts:
            first, count = each.exclusion.overlaps.T
            halves = np.c_[each.in_second[first + count // 2], count > 0].astype(np.int16)
            zones.append(ExclusionZones(each.exclusion.fingerprints, halves))
        return cls(np.array([False, True]), Zones.of(zones, others))

    def own(self, number: int) -> CrossFit:
        """Return one model's."""
        return CrossFit(self.in_second, self.exclusion.own(number))
