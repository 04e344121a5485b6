"""A calibration that follows drift."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from ..data import ragged
from ..data.ragged import Positions
from ..kernels import repeated, running_ranks
from .surprise import Calibration


@dataclass(frozen=True)
class Adaptation:
    """How fast calibrations follow drift."""

    rows: int
    """A change that lasts this long holds the running median, and so becomes normal."""
    samples: int = 33
    """How many past measures the running median takes."""
    ignored: int = 3
    """How many of the highest of them may occur without widening the scale."""

    def every(self, stride: int) -> int:
        """Return the windows from one sample to the next."""
        return max(1, round(self.rows / stride / (self.samples // 2)))


@dataclass(frozen=True)
class Drift:
    """Recent measures of (series, channels, samples), and the calibration that they give.

    Its location is their median, and its scale widens while high ones keep recurring. Neither
    falls below the trained one.
    """

    recent: Tensor
    calibration: Calibration

    @classmethod
    def start(cls, trained: Calibration, adaptation: Adaptation, series: int) -> Self:
        """Begin as if the training data had just gone by."""
        return cls(trained.location.expand(series, -1, adaptation.samples), trained)

    def advance(
        self,
        trained: Calibration,
        adaptation: Adaptation,
        measures: Tensor,
        firsts: Positions,
        counts: Positions,
        stride: int,
    ) -> tuple[Self, Calibration]:
        """Take in `counts` measures from window `firsts` on, and return each one's calibration."""
        size, every = adaptation.samples, adaptation.every(stride)
        skipped = -firsts % every
        taken = (counts - skipped + every - 1) // every
        if not (most := ragged.most(taken)):
            return self, self.calibration
        samples = ragged.take(measures, skipped, (most - 1) * every + 1)[..., ::every]
        recent = torch.cat([self.recent, trained.location.where(samples.isnan(), samples)], -1)
        both = running_ranks(recent, size, (size // 2, size - 1 - adaptation.ignored))
        location, scale = both.unbind(1)
        location.clamp_(min=trained.location)
        scale.sub_(location).mul_(0.5).clamp_(min=trained.scale)

        each = ragged.take(repeated(both, every), every - skipped, measures.shape[-1])
        moved = ragged.take(recent, taken, size).clone(), _pair(ragged.take(both, taken, 1).clone())
        return type(self)(*moved), _pair(each)


def _pair(both: Tensor) -> Calibration:
    location, scale = both.unbind(1)
    return Calibration(location, scale)
