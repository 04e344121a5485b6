"""The default backbone: a ridge forecaster per channel, fitted in closed form."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from .. import statistics
from ..state import saved_as
from ..training import Training
from ..windows import Windows
from .base import Backbone

_WINDOWS = 4096
_PENALTY = 1e-5


@saved_as("linear")
@dataclass
class Linear(Backbone):
    """Forecasts relative to the context's mean, so that a new level is no surprise."""

    context: int
    horizon: int
    weights: Tensor

    @classmethod
    def fit(cls, training: Training, context: int, horizon: int) -> Self:
        """Solve the normal equations on a sample of windows."""
        windows, usable = training.sample(context + horizon, _WINDOWS)
        moments = torch.zeros((), dtype=torch.float64, device=training.device)
        done = 0
        for batch in windows.batches():
            values, kept = batch.values, usable[:, done : done + len(batch)]
            centred = values - values[..., :context].mean(-1, keepdim=True)
            share = kept.sum(1) / usable.sum(1).clamp(min=1)
            moments = moments + statistics.second_moments(centred, kept) * share[:, None, None]
            done += len(batch)
        inputs = statistics.ridge(moments[:, :context, :context], _PENALTY)
        slopes = torch.linalg.solve(inputs, moments[:, :context, context:])
        weights = slopes + (1 - slopes.sum(1, keepdim=True)) / context  # Adds the mean back.
        return cls(context, horizon, weights.float())

    def forecast(self, contexts: Tensor, at: Windows) -> Tensor:
        """Return the point forecast."""
        return contexts @ self.weights
