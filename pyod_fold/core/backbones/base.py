"""What FOLD asks of a forecaster."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

from ..training import Training
from ..windows import Windows

DROPOUT = 0.1
PASSES = 6


class Backbone(ABC):
    """A frozen forecaster of `horizon` rows from `context` rows.

    Tensors are (channels, windows, rows). `at` places each context in its series, for a
    backbone that looks up covariates.
    """

    context: int
    horizon: int

    @property
    def uncertainty(self) -> str | None:
        """Where `variance` comes from, if the model has a source of its own."""
        return None

    @property
    def is_costly(self) -> bool:
        """Whether passes are so slow that they must be rationed."""
        return False

    @abstractmethod
    def forecast(self, contexts: Tensor, at: Windows) -> Tensor:
        """Return the point forecast."""

    def variance(self, contexts: Tensor, at: Windows, seed: int) -> Tensor:
        """Return the forecast's variance: unless the model knows better, under input dropout."""
        level = contexts.mean(-1, keepdim=True)
        masks = dropout_masks((PASSES, self.context), DROPOUT, seed).to(contexts)
        return spread([self.forecast(level + (contexts - level) * mask, at) for mask in masks])


Trainer = Callable[[Training, int, int], Backbone]
"""Fits a backbone on the standardised training rows, given a suggested context and horizon."""


def dropout_masks(shape: tuple[int, ...], rate: float, seed: int) -> Tensor:
    """Draw masks that all windows share, so that no score depends on its batch."""
    draws = torch.rand(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float32)
    return (draws >= rate).float() / (1 - rate)


def spread(passes: list[Tensor]) -> Tensor:
    """Return the variance over passes."""
    stacked = torch.stack(passes)
    return (stacked - stacked.mean(0)).square_().mean(0)
