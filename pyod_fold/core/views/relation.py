"""The view across channels: each one, predicted from the others."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from .. import statistics
from ..data.windows import Windows
from ..expectation.robust import RECENT
from ..stress.term import COVERING, Grid, Term, Weight
from ..training import Training

_LAG = 4
_PENALTY = 0.01
_MOST_UNEXPLAINED = 0.5
_MOST_OVERFIT = 1.5
_ROWS_PER_INPUT = 8
_MOST_INPUTS = 768


@dataclass(frozen=True)
class Relation:
    """How far is a channel from what the others imply, though each alone may look normal?

    The others' recent values and squares take part, for relations that lag or bend.
    """

    location: Tensor
    weights: Tensor
    """From inputs to each channel's residual. All zero where no relation held in training."""
    kinds: int
    """How many inputs each channel gives."""
    lag: int = _LAG
    ignores_offset: bool = False

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        """Learn the relations that carry over between the two halves of the training rows."""
        windows, usable = training.sample(_LAG + 1, RECENT)
        each = zip(
            *(part.split(training.company, 1) for part in (windows.values, usable)), strict=True
        )
        parts = [cls._fit_one(*series) for series in each]
        kinds = max(part.kinds for part in parts)
        weights = torch.block_diag(*(part._widened(part.weights[0], kinds) for part in parts))
        location = torch.cat([part._widened(part.location[0].T, kinds).T for part in parts])
        return cls(location[None], weights[None], kinds) if weights.any() else None

    def _widened(self, inputs: Tensor, kinds: int) -> Tensor:
        """Pad a last axis of inputs to more kinds of them."""
        by_channel = inputs.unflatten(-1, (-1, self.kinds))
        return torch.nn.functional.pad(by_channel, (0, kinds - self.kinds)).flatten(-2)

    @classmethod
    def _fit_one(cls, rows: Tensor, usable: Tensor) -> Self:
        """Fit the channels of one series, where several may lie side by side."""
        complete = usable[0].all(0)
        rows = rows[:, :, complete] if complete.float().mean() > 0.5 else rows
        _, channels, count, _ = rows.shape
        kinds = 3 if 3 * channels <= min(count // _ROWS_PER_INPUT, _MOST_INPUTS) else 1
        inputs = _inputs(rows[..., -1], rows[..., 0], kinds)[0].double()
        location = inputs.mean(1, keepdim=True)

        moments = [half @ half.mT / half.shape[1] for half in (inputs - location).chunk(2, 1)]
        learnt = [_residual_weights(part, channels) for part in moments]
        held_out = (_variance(learnt[0], moments[1]) + _variance(learnt[1], moments[0])) / 2
        whole = (moments[0] + moments[1]) / 2
        fitted = (_variance(learnt[0], moments[0]) + _variance(learnt[1], moments[1])) / 2
        holds = held_out < _MOST_UNEXPLAINED * whole.diagonal()[::kinds]
        holds &= held_out < _MOST_OVERFIT * fitted + _PENALTY / 10
        weights = _residual_weights(whole, channels) * holds[:, None]
        return cls(location.float()[None], weights.float()[None], kinds)

    def measure(self, windows: Windows) -> Tensor:
        """Return the root-mean-square residual, or NaN while a needed channel is missing."""
        residuals = self.residuals(windows)
        if self.ignores_offset:
            residuals = residuals - residuals.mean(-1, keepdim=True)
        measures = statistics.root_mean_square(residuals)
        blind = self.blind(windows)
        return measures if blind is None else measures.masked_fill_(blind, torch.nan)

    def blind(self, windows: Windows) -> Tensor | None:
        """Mark each channel's windows that rely on a channel with missing readings."""
        if (missing := windows.block.missing_so_far) is None:
            return None
        gaps = (windows.count(missing) > 0).float()
        return self.weights.abs().unflatten(-1, (-1, self.kinds)).sum(-1) @ gaps > 0.1

    def residuals(self, windows: Windows) -> Tensor:
        """Return (series, channels, windows, rows) for all but each window's first few rows."""
        if not isinstance(windows.at, range):
            return self._residuals(windows.values)
        # Overlapping windows share their residuals.
        rows = windows.block.values[..., windows.at.start : windows.at[-1] + windows.length]
        return self._residuals(rows).unfold(-1, windows.length - self.lag, windows.at.step)

    def _residuals(self, values: Tensor) -> Tensor:
        inputs = _inputs(values[..., self.lag :], values[..., : -self.lag], self.kinds)
        return (self.weights @ (inputs.flatten(2) - self.location)).unflatten(2, inputs.shape[2:])


def relation_terms(training: Training, window: int, weight: float) -> list[Term]:
    """Watch the relations between channels, if there are any, over short and longer windows."""
    view = Relation.fit(training) if training.company > 1 and window >= 16 else None
    if view is None:
        return []
    # An offset in a relation is often mere drift. Losing step with the others is not.
    in_step, span = replace(view, ignores_offset=True), min(64, window // COVERING * COVERING)
    return [
        Term(view, Grid(4 + _LAG, 2, 4), Weight(weight)),
        Term(in_step, Grid(8 + _LAG, 4, 8), Weight(weight), floor=0.003),
        Term(in_step, Grid(span + _LAG, span // COVERING, span), Weight(2 * weight), floor=0.003),
    ]


def _inputs(now: Tensor, before: Tensor, kinds: int) -> Tensor:
    if kinds == 1:
        return now
    # Far outside the training range a square says nothing about the relation.
    return torch.stack([now, before, now.clamp(-6, 6).square() / 2], 2).flatten(1, 2)


def _residual_weights(moments: Tensor, channels: int) -> Tensor:
    """Regress each channel on all inputs but its own, from one inverse of the moments."""
    precision = statistics.ridge(moments, _PENALTY).inverse().unflatten(0, (channels, -1))
    own = precision.unflatten(2, (channels, -1)).diagonal(dim1=0, dim2=2).permute(2, 0, 1)
    return torch.linalg.solve(own, precision)[:, 0]


def _variance(weights: Tensor, moments: Tensor) -> Tensor:
    return ((weights @ moments) * weights).sum(1)
