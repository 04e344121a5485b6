"""The default backbone: a ridge forecaster per channel, fitted in closed form."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Self

import torch
from torch import Tensor

from .. import statistics
from ..data.windows import Windows
from ..training import Training
from .base import Backbone

_WINDOWS = 4096
_PENALTY = 1e-5


@dataclass
class Linear(Backbone):
    """Forecasts relative to the context's mean, so that a new level is no surprise."""

    context: int
    horizon: int
    weights: Tensor

    @classmethod
    def fit(cls, training: Training, context: int, horizon: int) -> Self:
        """Fit on a sample of windows."""
        windows, usable = training.sample(context + horizon, _WINDOWS)
        batches = windows.batches()

        def moments(batch: Windows, kept: Tensor) -> statistics.Moments:
            values = batch.values
            centred = values - values[..., :context].mean(-1, keepdim=True)
            return statistics.Moments.of(centred, kept)

        total = reduce(add, map(moments, batches, usable.split(len(batches[0]), -1), strict=True))
        inputs, outputs = total.mean[..., :context, :].tensor_split([context], -1)
        slopes = torch.linalg.solve(statistics.ridge(inputs, _PENALTY), outputs)
        weights = slopes + (1 - slopes.sum(-2, keepdim=True)) / context  # Adds the mean back.
        return cls(context, horizon, weights.float())

    def forecast(self, contexts: Tensor, at: Windows) -> Tensor:
        """Return the point forecast."""
        return contexts @ self.weights
