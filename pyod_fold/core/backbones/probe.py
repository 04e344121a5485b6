"""Question a backbone in standardised units, whatever units it was trained in."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..data.block import Block
from ..data.windows import Windows
from ..training import Training
from .base import Backbone, Dropout


@dataclass(frozen=True)
class Probe:
    """A backbone that takes and gives standardised rows."""

    backbone: Backbone
    location: Tensor
    scale: Tensor
    columns: list[int]
    """The backbone's columns that are the scored channels."""

    @classmethod
    def of(cls, backbone: Backbone, training: Training) -> Self:
        """Wrap a backbone that was trained on the standardised rows."""
        one = training.block.values.new_ones(1, 1, 1, 1)
        return cls(backbone, 0 * one, one, list(range(training.channels)))

    @classmethod
    def targets(cls, block: Block) -> Tensor:
        """Return the rows that the backbone reads, in its own units."""
        return block.values if block.inputs is None else block.inputs

    def read(self, windows: Windows) -> Tensor:
        """Return the standardised contexts."""
        return (windows.over(self.targets(windows.block)) - self.location) / self.scale

    def forecast(self, contexts: Tensor, at: Windows) -> Tensor:
        """Return the backbone's forecast."""
        forecast = self.backbone.forecast(contexts * self.scale + self.location, at)
        return (forecast - self.location) / self.scale

    def variance(self, contexts: Tensor, at: Windows, dropout: Dropout) -> Tensor:
        """Return the mean variance of the backbone's forecast."""
        variance = self.backbone.variance(contexts * self.scale + self.location, at, dropout)
        return (variance / self.scale**2).mean(-1)

    def outlook(self, contexts: Windows, patch: int) -> tuple[Tensor, Tensor]:
        """Return what was expected of each context's newest patch, and the forecast after it."""
        # One context's forecast is the next one's expectation: a third fewer passes.
        starts, which = np.unique([contexts.starts - patch, contexts.starts], return_inverse=True)
        distinct = Windows(contexts.block, contexts.length, starts)
        forecasts = self.forecast(self.read(distinct), distinct)
        before, after = (forecasts[:, :, part] for part in which.reshape(2, -1))
        return before[..., :patch], after


@dataclass(frozen=True)
class Pretrained:
    """A backbone that was fitted beforehand, in the user's units."""

    backbone: Backbone
    columns: list[int] | None = None
    """Those of its columns that are scored, if not all."""
    kind: type[Probe] = Probe

    def probe(self, training: Training) -> Probe:
        """Learn its units from the training rows."""
        past_leading_gaps = int(training.block.missing.byte().argmin(-1).max())
        targets = self.kind.targets(training.block)[:, :, None, past_leading_gaps:]
        scale, location = torch.std_mean(targets, dim=-1, keepdim=True)
        columns = self.columns or list(range(training.channels))
        return self.kind(self.backbone, location, scale.where(scale > 0, 1), columns)
