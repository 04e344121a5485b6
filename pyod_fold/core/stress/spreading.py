"""Run one term along a batch of series, and spread its windows' stress over their rows."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ..data import ragged
from ..data.block import Block
from ..data.ragged import Positions
from ..data.windows import Windows
from ..kernels import repeated
from .drift import Adaptation, Drift
from .term import FittedTerm, Grid


class Measured(NamedTuple):
    """New windows, of shape (series, channels, windows)."""

    measures: Tensor
    stress: Tensor
    unexplained: Tensor
    explained: Tensor | None

    def causal(
        self, term: FittedTerm, counts: Positions, model_window: int, skips_explained: bool
    ) -> Tensor:
        """Return the stress of the stride after each window.

        Short windows, which soon forget a fault, give it again as they were calibrated in training.
        """
        both = [self.unexplained if skips_explained else self.stress]
        if term.calibration and 4 * term.grid.length <= model_window:
            trained = term.calibration.surprise(self.measures).nan_to_num_(0)
            both.append(
                trained if self.explained is None else trained.masked_fill_(self.explained, 0)
            )
        return repeated(ragged.zero_beyond(torch.cat(both, 1), counts), term.grid.stride)


@dataclass(frozen=True)
class TermState:
    """What one term remembers between steps."""

    drift: Drift | None
    latest: Tensor
    """The stress of the last windows, as many as speak for any one row."""

    @classmethod
    def start(
        cls, term: FittedTerm, adaptation: Adaptation | None, lookahead: int, series: int
    ) -> Self:
        """Stand before the first window."""
        trained, (_, channels, _) = term.calibration, term.tolerance.shape
        drift = Drift.start(trained, adaptation, series) if trained and adaptation else None
        covering = max(1, min(term.grid.span, lookahead + 1) // term.grid.stride)
        return cls(
            drift, term.tolerance.new_zeros(series, 2 * channels, covering, dtype=torch.float32)
        )

    def advance(
        self,
        term: FittedTerm,
        adaptation: Adaptation | None,
        block: Block,
        firsts: Positions,
        counts: Positions,
        ends: bool,
    ) -> tuple[Self, Tensor, Measured | None]:
        """Read `counts` windows from window `firsts` on. Return the stress of a stride for each.

        If the series `ends`, its last window stands in for those to come.
        """
        grid, covering = term.grid, self.latest.shape[-1]
        drift, stress, measured = self.drift, self.latest, None
        has_begun = firsts > grid.first_window
        if ragged.most(counts):
            drift, measured = self._surprise(term, adaptation, block, firsts, counts)
            fresh = torch.cat([measured.stress, measured.unexplained], 1)
            if ragged.most(firsts) == grid.first_window:
                stress = fresh[..., :1].expand_as(stress)
            elif ragged.least(firsts) == grid.first_window:
                stress = stress.where(
                    ragged.per_series(np.asarray(has_begun), stress), fresh[..., :1]
                )
            stress = torch.cat([stress, fresh], -1)
        latest = ragged.take(stress, counts, covering).clone()
        if ends:
            stress = ragged.extended(stress, counts + covering, stress.shape[-1] + covering)
            counts = counts + covering * (has_begun | (counts > 0))
        pooled = ragged.zero_beyond(_pool(stress[..., 1:], covering, grid.percentile), counts)
        return type(self)(drift, latest), repeated(pooled, grid.stride), measured

    def _surprise(
        self,
        term: FittedTerm,
        adaptation: Adaptation | None,
        block: Block,
        firsts: Positions,
        counts: Positions,
    ) -> tuple[Drift | None, Measured]:
        windows = _windows(term.grid, block, firsts, counts)
        measures, drift, calibration = term.measure(windows), self.drift, term.calibration
        if drift and calibration and adaptation:
            drift, calibration = drift.advance(
                calibration, adaptation, measures, firsts, counts, term.grid.stride
            )
        stress = (calibration.surprise(measures) if calibration else measures).nan_to_num(0)
        so_far = windows.block.judged_so_far if term.defers else windows.block.explained_so_far
        if so_far is None:
            return drift, Measured(measures, stress, stress, None)
        explained = windows.count(so_far) > 0
        return drift, Measured(measures, stress, stress.masked_fill(explained, 0), explained)


def _windows(grid: Grid, block: Block, firsts: Positions, counts: Positions) -> Windows:
    """Return the windows to read, with the series shifted so that their first ones line up."""
    starts = ragged.shared(grid.start_of(firsts) - block.first_rows)
    start = ragged.least(starts)
    at = range(start, start + ragged.most(counts) * grid.stride, grid.stride)
    if not isinstance(starts, int):
        block = block.cut(starts - start, at[-1] + grid.length)
    return Windows(block, grid.length, at)


def _pool(values: Tensor, covering: int, percentile: float | None) -> Tensor:
    """Pool each run of `covering` consecutive windows."""
    if covering == 1:
        return values
    runs = values.unfold(-1, covering, 1)
    return runs.mean(-1) if percentile is None else runs.quantile(percentile / 100, dim=-1)
