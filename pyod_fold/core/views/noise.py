"""The view for channels whose shapes never repeat, and the test that finds those channels.

The nearest analog of a noisy window is itself noise, and a poor yardstick. Its covariance is not.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .. import statistics
from ..data.paa import SEGMENTS, centred_paa
from ..data.windows import Windows
from ..stress.term import Grid, Term, Weight
from ..training import Sample, Training
from .analogs import to_index
from .cross_fit import CrossFit
from .neighbours.index import NeighbourIndex

_WINDOWS, _TRIAL_WINDOWS = 1024, 256
_LONGEST = 256
_FINEST = 0.01  # Of a channel's spread. No direction is taken to be quieter.


@dataclass(frozen=True)
class MahalanobisDistance:
    """How unlikely is this window's shape, for Gaussian noise with the training covariance?"""

    whitening: list[Tensor]
    """From each half of the training windows. It is 0 in the channels that are left out."""
    cross_fit: CrossFit

    @classmethod
    def fit(cls, training: Training, length: int, chosen: Tensor) -> Self:
        """Learn from windows of `length` rows, in the `chosen` channels."""
        cross_fit, halves = CrossFit.split(training.sample(length, _WINDOWS))
        return cls([_whitening(half) * chosen[:, None, None] for half in halves], cross_fit)

    def measure(self, windows: Windows) -> Tensor:
        """Return the root mean square of the whitened shape."""
        shapes = centred_paa(windows, SEGMENTS)
        sizes = [torch.linalg.vector_norm(shapes @ each, dim=-1) for each in self.whitening]
        return self.cross_fit.combine(windows, sizes)


def noise_terms(training: Training, lengths: list[int], noisy: Tensor, weight: float) -> list[Term]:
    """Share a weight among the lengths. Faults in noise are mostly brief, so short ones lead."""
    lengths = sorted({min(SEGMENTS, lengths[0]), *(n for n in lengths if n <= _LONGEST)})
    shares = np.power(lengths, -0.5)
    return [
        Term(
            MahalanobisDistance.fit(training, length, noisy),
            Grid.overlapping(length, 2),
            Weight(float(weight * share / shares.sum())),
            floor=0.05,
            defers=True,
        )
        for length, share in zip(lengths, shares, strict=True)
    ]


def unmatched_share(training: Training, lengths: list[int]) -> Tensor:
    """Return how much of a shape's steps its nearest analog leaves unmatched, in each channel."""
    return torch.stack(training.each(partial(_unmatched, training), lengths)).mean(0)


def _unmatched(training: Training, length: int) -> Tensor:
    sample = to_index(training, length, _TRIAL_WINDOWS)
    shapes = sample.windows.map(lambda batch: centred_paa(batch, SEGMENTS))
    gaps = NeighbourIndex.fit(shapes, sample).gaps(shapes, sample.windows)
    left, whole = (torch.linalg.vector_norm(each.diff(), dim=-1) for each in (gaps, shapes))
    return statistics.median(left / whole.where(whole > 0, torch.inf), sample.usable).flatten()


def _whitening(sample: Sample) -> Tensor:
    shapes = sample.windows.map(lambda batch: centred_paa(batch, SEGMENTS))
    covariance = statistics.ridge(statistics.Moments.of(shapes, sample.usable).mean, _FINEST**2)
    return torch.linalg.cholesky(covariance * shapes.shape[-1]).inverse().mT.float()
