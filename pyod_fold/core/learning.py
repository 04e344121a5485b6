"""Gradient training for small networks: seeded, bounded, and stopped once it no longer helps."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from .progress import progress
from .training import Training

_HELD_OUT = 8  # One window in this many.
_PATIENCE = 2
_WORTHWHILE = 0.98


@dataclass
class Layer:
    """An affine map of the last axis. Unlike `torch.nn`, it leaves the global seed alone."""

    weight: Tensor
    bias: Tensor

    @classmethod
    def random(cls, inputs: int, outputs: int, source: torch.Generator, like: Tensor) -> Self:
        """Start from weights that keep the variance of their input."""
        weight = torch.randn(outputs, inputs, generator=source, dtype=torch.float32) / inputs**0.5
        return cls(weight.to(like), like.new_zeros(outputs))

    def __call__(self, values: Tensor) -> Tensor:
        """Apply the map."""
        return torch.nn.functional.linear(values, self.weight, self.bias)


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train."""

    epochs: int
    batch: int
    rate: float
    warm_up: int = 0
    """Epochs during which the loss itself still changes, and so cannot signal a stop."""


@torch.no_grad()
def train(
    parts: Sequence[Layer | Tensor],
    loss: Callable[[Tensor, int], Tensor],
    examples: Tensor,
    schedule: Schedule,
    training: Training,
) -> None:
    """Minimise `loss(batch, epoch)` in place, until it stops falling on held-out examples.

    Models that lie side by side have a loss each, which broadcasts with their parameters.
    """
    parameters = [
        tensor
        for part in parts
        for tensor in ((part.weight, part.bias) if isinstance(part, Layer) else (part,))
    ]
    source = training.generator()
    order = torch.randperm(len(examples), generator=source)
    cut = math.ceil(len(examples) / _HELD_OUT)
    held_out, kept = examples[order[:cut]], examples[order[min(cut, len(order) - 1) :]]
    optimiser = torch.optim.Adam(
        [tensor.requires_grad_() for tensor in parameters], schedule.rate, fused=True
    )

    trained = [tensor.detach() for tensor in parameters]
    best, stale = (parameters[0].new_tensor(start) for start in (math.inf, 0))
    for epoch in progress(range(schedule.epochs), "Training", training.verbose):
        for batch in torch.randperm(len(kept), generator=source).split(schedule.batch):
            with torch.enable_grad():
                loss(kept[batch], epoch).sum().backward()
            optimiser.step()
            optimiser.zero_grad()
        goes_on = stale < _PATIENCE  # A model that has stopped trains on with the rest, in vain.
        trained = [now.where(goes_on, then) for now, then in zip(parameters, trained, strict=True)]
        if epoch >= schedule.warm_up:
            current = loss(held_out, epoch)
            gains = goes_on & (current < _WORTHWHILE * best)
            best, stale = current.where(gains, best), torch.where(gains, 0, stale + 1)
            if (stale >= _PATIENCE).all():
                break
    for tensor, values in zip(parameters, trained, strict=True):
        tensor.requires_grad_(False).copy_(values)
