"""The paper's backbone: DLinear (Zeng et al., 2023) with dropout, shared by all channels."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from ..data.windows import Windows
from ..learning import Layer, Schedule, train
from ..training import Training
from .base import Backbone, Dropout, spread

_TREND_REACH = 12
_EXAMPLES = 8192
_SCHEDULE = Schedule(epochs=20, batch=256, rate=0.01)


@dataclass
class DLinear(Backbone):
    """Splits a context into a moving average and the rest, and maps both to the forecast."""

    context: int
    horizon: int
    split: Tensor
    head: Layer

    @classmethod
    def fit(cls, training: Training, context: int, horizon: int) -> Self:
        """Train on the mean squared error."""
        windows, usable = training.sample(context + horizon, _EXAMPLES // training.channels + 8)
        examples = windows.values[usable] if usable.sum() > 1 else windows.values.flatten(0, 2)
        source = training.generator()
        identity = torch.eye(context).to(examples)
        padded = torch.nn.functional.pad(identity, (_TREND_REACH, _TREND_REACH), "replicate")
        trend = padded.unfold(1, 2 * _TREND_REACH + 1, 1).mean(-1)
        split = torch.cat([trend, identity - trend], 1)
        head = Layer.random(2 * context, horizon, source, examples)

        def loss(batch: Tensor, epoch: int) -> Tensor:
            parts = batch[:, :context] @ split
            kept = (torch.rand(parts.shape, generator=source) >= Dropout.rate).to(parts)
            return (head(parts * kept / (1 - Dropout.rate)) - batch[:, context:]).square().mean()

        train([head], loss, examples, _SCHEDULE, training)
        return cls(context, horizon, split, head)

    @property
    def uncertainty(self) -> str:
        """Where `variance` comes from."""
        return "dropout"

    def forecast(self, contexts: Tensor, at: Windows) -> Tensor:
        """Return the forecast without dropout."""
        return contexts @ (self.split @ self.head.weight.T) + self.head.bias

    def variance(self, contexts: Tensor, at: Windows, dropout: Dropout) -> Tensor:
        """Return the variance over Monte Carlo dropout passes."""
        masks = dropout.masks(2 * self.context).to(contexts)
        return spread([contexts @ ((self.split * mask) @ self.head.weight.T) for mask in masks])
