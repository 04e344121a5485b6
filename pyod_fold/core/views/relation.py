"""The view across channels: each one, predicted from the others."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .. import statistics
from ..state import saved_as
from ..stress import Term
from ..training import Training
from ..windows import Windows

_LAG = 4
_ROWS = 8192
_PENALTY = 0.01
_MOST_UNEXPLAINED = 0.5
_MOST_OVERFIT = 1.5
_ROWS_PER_INPUT = 8
_MOST_INPUTS = 768


@saved_as("relation")
@dataclass(frozen=True)
class Relation:
    """How far is a channel from what the others imply, though each alone may look normal?

    The others' recent values and squares take part, for relations that lag or bend.
    """

    centre: Tensor
    weights: Tensor
    """From inputs to each channel's residual. All zero where no relation held in training."""
    kinds: int
    ignores_offset: bool = False

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        """Learn the relations that carry over between the two halves of the training rows."""
        windows, usable = training.sample(_LAG + 1, _ROWS)
        complete = usable.all(0)
        rows = windows.values[:, complete] if complete.float().mean() > 0.5 else windows.values
        channels, count, _ = rows.shape
        kinds = 3 if 3 * channels <= min(count // _ROWS_PER_INPUT, _MOST_INPUTS) else 1
        inputs = _inputs(rows[..., -1], rows[..., 0], kinds).double()
        centre = inputs.mean(1, keepdim=True)

        halves = (inputs - centre).chunk(2, 1)
        moments = [half @ half.mT / half.shape[1] for half in halves]
        learnt = [_residual_weights(part, channels) for part in moments]
        held_out = (_variance(learnt[0], moments[1]) + _variance(learnt[1], moments[0])) / 2
        whole = (moments[0] + moments[1]) / 2
        fitted = (_variance(learnt[0], moments[0]) + _variance(learnt[1], moments[1])) / 2
        holds = held_out < _MOST_UNEXPLAINED * whole.diagonal()[::kinds]
        holds &= held_out < _MOST_OVERFIT * fitted + _PENALTY / 10
        if not holds.any():
            return None
        weights = _residual_weights(whole, channels) * holds[:, None]
        return cls(centre.float(), weights.float(), kinds)

    def measure(self, windows: Windows) -> Tensor:
        """Return the root-mean-square residual, or NaN while a needed channel is missing."""
        residuals = self.residuals(windows)
        if self.ignores_offset:
            residuals = residuals - residuals.mean(-1, keepdim=True)
        measures: Tensor = torch.linalg.vector_norm(residuals, dim=-1) / residuals.shape[-1] ** 0.5
        blind = self.blind(windows)
        return measures if blind is None else measures.masked_fill_(blind, torch.nan)

    def blind(self, windows: Windows) -> Tensor | None:
        """Mark the (channels, windows) that rely on a channel with missing readings."""
        if (missing := windows.block.missing_so_far) is None:
            return None
        gaps = torch.from_numpy(np.minimum(windows.count(missing), 1)).to(self.weights)
        return self.weights.abs().unflatten(1, (-1, self.kinds)).sum(-1) @ gaps > 0.1

    def residuals(self, windows: Windows) -> Tensor:
        """Return (channels, windows, rows) for all but each window's first few rows."""
        if not isinstance(windows.at, range):
            return self._residuals(windows.values)
        # Overlapping windows share their residuals.
        rows = windows.block.values[:, windows.at.start : windows.at[-1] + windows.length]
        return self._residuals(rows).unfold(1, windows.length - _LAG, windows.at.step)

    def _residuals(self, values: Tensor) -> Tensor:
        inputs = _inputs(values[..., _LAG:], values[..., :-_LAG], self.kinds)
        return (self.weights @ (inputs.flatten(1) - self.centre)).unflatten(1, inputs.shape[1:])


def relation_terms(training: Training, window: int, weight: float) -> list[Term]:
    """Watch the relations between channels, if there are any, over short and longer windows."""
    view = Relation.fit(training) if training.channels > 1 and window >= 16 else None
    if view is None:
        return []
    # An offset in a relation is often mere drift. Losing step with the others is not.
    in_step, span = replace(view, ignores_offset=True), min(64, window // 8 * 8)
    return [
        Term(view, 4 + _LAG, 2, 4, weight=weight),
        Term(in_step, 8 + _LAG, 4, 8, weight=weight, floor=0.003),
        Term(in_step, span + _LAG, span // 8, span, weight=2 * weight, floor=0.003),
    ]


def _inputs(now: Tensor, before: Tensor, kinds: int) -> Tensor:
    if kinds == 1:
        return now
    # Far outside the training range a square says nothing about the relation.
    return torch.stack([now, before, now.clamp(-6, 6).square() / 2], 1).flatten(0, 1)


def _residual_weights(moments: Tensor, channels: int) -> Tensor:
    """Regress each channel on all inputs but its own, from one inverse of the moments."""
    precision = statistics.ridge(moments, _PENALTY).inverse().unflatten(0, (channels, -1))
    own = precision.unflatten(2, (channels, -1)).diagonal(dim1=0, dim2=2).permute(2, 0, 1)
    return torch.linalg.solve(own, precision)[:, 0]


def _variance(weights: Tensor, moments: Tensor) -> Tensor:
    return ((weights @ moments) * weights).sum(1)
