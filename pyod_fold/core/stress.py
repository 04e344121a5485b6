"""From what views measure in windows to the stress on each row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from .rows import Ints
from .state import saved_as
from .statistics import ascending, quantiles
from .windows import Windows

_EXTREME_SHARE = 0.2
_RECENT = 33  # Samples in the running baseline.


class View(Protocol):
    """One way of being unusual."""

    def measure(self, windows: Windows) -> Tensor:
        """Return (channels, windows): higher is more unusual, NaN is no opinion."""


@saved_as("norm")
@dataclass(frozen=True)
class Norm:
    """What a view usually measures in each channel, and how far above that is still normal."""

    usual: Tensor
    leeway: Tensor

    @classmethod
    def fit(
        cls, measures: Tensor, usable: Tensor, floor: Tensor, independent: float, clean: Tensor
    ) -> Self:
        """Learn from windows that the view has not memorised, `independent` of them disjoint.

        Only in channels that are `clean` of faults are the very highest measures trusted.
        """
        usual, fair, high, top = quantiles(measures, usable, 0.5, 0.9, 0.99, 1)
        high = high.where(clean, torch.minimum(high, usual + 3 * (fair - usual)))
        tail = (high - usual) * (1 + 5 / independent)  # A few overlapping windows understate it.
        return cls(usual, tail + _EXTREME_SHARE * (top - high) * clean + floor)

    def at_least(self, other: "Norm") -> "Norm":
        """Return the wider of two norms."""
        return Norm(self.usual.maximum(other.usual), self.leeway.maximum(other.leeway))


@saved_as("term")
@dataclass(frozen=True)
class Term:
    """A view, the windows that it reads and the rows that it speaks for.

    A window of `length` rows ends at every multiple of `stride`, counted from the start of the
    series, so the result does not depend on how the rows arrive. It speaks for the `span` rows
    that end `lag` rows before it does.
    """

    view: View
    length: int
    stride: int
    span: int
    lag: int = 0
    weight: float = 1.0
    weight_near_gaps: float | None = None
    """Its weight while missing readings keep longer windows from speaking."""
    drive: float = 1.0
    """How many times over its stress counts as it builds up in the fold equation."""
    percentile: float | None = None
    """How a row pools the windows that speak for it: this percentile, or else their mean."""
    batch: int | None = None
    """For a backbone that must be run: the most windows between two reports of progress."""
    floor: float | None = 0.01
    """The least leeway. None leaves the measure as it is, with no norm."""
    norm: Norm | None = None
    tolerance: Ints | None = None

    @property
    def lookahead(self) -> int:
        """How many rows a window reads past the first row that it speaks for."""
        return self.span + self.lag - 1

    @cached_property
    def shares(self) -> Tensor:
        """Its weight in the stress that counts at once, and in the stress that builds up."""
        weights = [self.weight, self.weight * self.drive]
        return torch.tensor(weights, dtype=torch.float32).view(2, 1, 1)

    def next_window(self, seen: int) -> int:
        """Return the first window that `seen` rows do not complete. Window n ends n strides in."""
        return max(seen, self.length - 1) // self.stride + 1

    def measure(self, windows: Windows) -> Tensor:
        """Measure windows, with no opinion on incomplete ones."""
        assert self.tolerance is not None
        measures = self.view.measure(windows)
        incomplete = windows.incomplete(self.tolerance)
        if incomplete is None:
            return measures
        return measures.masked_fill(torch.from_numpy(incomplete).to(measures.device), torch.nan)


@saved_as("baseline")
@dataclass(frozen=True)
class Baseline:
    """A norm that follows drift: the median of recent measures, never below the training norm.

    Its leeway widens too while high measures keep recurring.
    """

    recent: Tensor
    norm: Norm

    @classmethod
    def start(cls, trained: Norm) -> Self:
        """Begin as if the training data had just gone by."""
        return cls(trained.usual.expand(-1, _RECENT), trained)

    def advance(
        self, trained: Norm, measures: Tensor, first: int, scale: float
    ) -> tuple[Self, Norm]:
        """Take in the measures of windows `first`, `first + 1`, ... and return the norm of each.

        A change that lasts for `scale` windows holds the median, and so becomes the norm.
        """
        every = max(1, round(scale / (_RECENT // 2)))
        skip = -first % every
        if skip >= measures.shape[1]:
            return self, self.norm
        samples = measures[:, skip::every]
        recent = torch.cat([self.recent, trained.usual.where(samples.isnan(), samples)], 1)
        ordered = ascending(recent.unfold(1, _RECENT, 1), -1)
        usual = ordered[..., _RECENT // 2].maximum(trained.usual)
        leeway = (ordered[..., _RECENT - 4] - usual).mul_(0.5).maximum(trained.leeway)

        samples_so_far = (np.arange(measures.shape[1]) + every - skip) // every
        taken = torch.from_numpy(samples_so_far).to(usual.device)
        latest = Norm(usual[:, -1:].clone(), leeway[:, -1:].clone())
        each = Norm(*(part.gather(1, taken.expand(len(part), -1)) for part in (usual, leeway)))
        return type(self)(recent[:, -_RECENT:].clone(), latest), each


def surprise(measures: Tensor, norm: Norm) -> Tensor:
    """Put any view on one scale: about 0.3 at the edge of normal, then growing only slowly.

    Slow growth lets several views that agree outweigh one that is extreme.
    """
    excess = (measures - norm.usual).div_(norm.leeway).relu_()
    return excess.mul_(excess * 2).log1p_().square_().mul_(0.25)


def pool_windows(values: Tensor, covering: int, percentile: float | None) -> Tensor:
    """Pool each run of `covering` consecutive windows."""
    if covering == 1:
        return values
    runs = values.unfold(1, covering, 1)
    return runs.mean(-1) if percentile is None else runs.quantile(percentile / 100, dim=-1)
