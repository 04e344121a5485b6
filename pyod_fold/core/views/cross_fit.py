"""Cross-fitting: a model that could memorise is fitted twice, and never scores its own windows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..data.rows import Ints, Mask
from ..data.windows import Windows
from ..training import Sample
from .neighbours.exclusion import ExclusionZones

_MOST_TURNS = 4


@dataclass(frozen=True)
class CrossFit:
    """Two halves of a sample. They take turns in long stretches, so both see every era."""

    in_second: Mask
    exclusion: ExclusionZones

    @classmethod
    def split(cls, sample: Sample) -> tuple[Self, list[Sample]]:
        """Return the split, and the half that each of the two models learns from."""
        windows, usable = sample
        turns = int(np.clip(len(windows.block) // (8 * windows.length), 1, _MOST_TURNS))
        in_second = np.arange(len(windows)) * 2 * turns // len(windows) % 2 == 1
        halves = [~in_second, in_second] if in_second.any() else [~in_second] * 2
        samples = [Sample(windows[half], usable[..., half]) for half in halves]
        return cls(in_second, ExclusionZones.fit(windows)), samples

    def combine(self, windows: Windows, measures: list[Tensor]) -> Tensor:
        """Take the other model's measure of a training window, and the mean for a new one."""
        return unmemorised(measures, self.in_second, self.exclusion.zones(windows))


def unmemorised(measures: list[Tensor], in_second: Mask, zones: Ints) -> Tensor:
    """Weigh the two models' measures by the half that the middle of each window's zone is in."""
    first, count = zones
    trust_in_first = np.where(count > 0, in_second[first + count // 2], 0.5)
    share = torch.from_numpy(trust_in_first).to(measures[0])
    return share * measures[0] + (1 - share) * measures[1]
