"""What FOLD asks of a forecaster."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..data.windows import Windows
from ..training import Training

_COSTLY_STRIDE = 32


@dataclass(frozen=True)
class Dropout:
    """Monte Carlo dropout whose masks all windows share, so that no score depends on its batch."""

    seed: int
    passes: int = 6
    rate: float = 0.1
    """For a backbone without dropout layers of its own."""

    def masks(self, width: int) -> Tensor:
        """Draw a mask for each pass."""
        return dropout_masks((self.passes, width), self.rate, self.seed)


class Backbone(ABC):
    """A frozen forecaster of `horizon` rows from `context` rows.

    Tensors are (series, channels, windows, rows). `at` places each context in its series,
    for a backbone that looks up covariates.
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

    @property
    def stride(self) -> int:
        """The rows from one forecast to the next, where every row needs one."""
        return min(self.horizon, _COSTLY_STRIDE) if self.is_costly else 1

    @property
    def at_once(self) -> int:
        """How many windows take about a moment."""
        return 16 if self.is_costly else 2048

    @abstractmethod
    def forecast(self, contexts: Tensor, at: Windows) -> Tensor:
        """Return the point forecast."""

    def variance(self, contexts: Tensor, at: Windows, dropout: Dropout) -> Tensor:
        """Return the forecast's variance: unless the model knows better, under input dropout."""
        level = contexts.mean(-1, keepdim=True)
        masks = dropout.masks(self.context).to(contexts)
        return spread([self.forecast(level + (contexts - level) * mask, at) for mask in masks])


Trainer = Callable[[Training, int, int], Backbone]
"""Fits a backbone on the standardised training rows, given a suggested context and horizon."""


def dropout_masks(shape: tuple[int, ...], rate: float, seed: int) -> Tensor:
    """Draw masks that keep the mean."""
    draws = torch.rand(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float32)
    return (draws >= rate).float() / (1 - rate)


def spread(passes: list[Tensor]) -> Tensor:
    """Return the variance over passes."""
    stacked = torch.stack(passes)
    return (stacked - stacked.mean(0)).square_().mean(0)
