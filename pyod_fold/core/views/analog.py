"""Analog uncertainty: a forecaster should be unsure where it has seen nothing similar."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from .. import statistics
from ..state import saved_as
from ..training import Training
from ..windows import OUTLINE_SEGMENTS, Windows, pool
from .memory import Memory

_SHRINKAGE = 2
_TEXTURE_RESOLUTION = 0.03  # Changes of a few percent are not worth whitening up to.


@saved_as("shape")
@dataclass(frozen=True)
class Shape:
    """How unlike any training window is this one's outline, whatever its level?

    Loud outlines are scaled halfway down, since they never match as closely as quiet ones.
    """

    loudness: Tensor
    memory: Memory

    @classmethod
    def fit(cls, training: Training, length: int, size: int) -> Self:
        """Remember up to `size` windows of `length` rows."""
        sample = training.sample(length, size, max(1, length // (2 * OUTLINE_SEGMENTS)))
        outlines = sample.windows.map(Windows.outlines)
        (loudness,) = statistics.quantiles(_loudness(outlines), sample.usable, 0.5)
        loudness = loudness.nan_to_num(0)
        return cls(loudness, Memory.fit(_levelled(outlines, loudness), sample))

    def measure(self, windows: Windows) -> Tensor:
        """Return the distance to the nearest remembered outline."""
        return self.memory.distance(_levelled(windows.outlines(), self.loudness), windows)


@saved_as("texture")
@dataclass(frozen=True)
class Texture:
    """How unlike any training window are this one's swing, roughness and extremes?

    Outlines of noise never repeat, but these do. They are compared as ratios, so a channel that
    goes quiet is as unusual as one that gets loud.
    """

    offset: Tensor
    centre: Tensor
    whitening: Tensor
    memory: Memory

    @classmethod
    def fit(cls, training: Training, length: int, size: int) -> Self:
        """Remember up to `size` windows of `length` rows."""
        sample = training.sample(length, size, max(1, length // 32))
        traits = sample.windows.map(_traits)
        (usual,) = statistics.quantiles(traits, sample.usable, 0.5)
        offset = 0.1 * usual.nan_to_num(0) + 0.002  # Keeps the logarithm of a flat window in range.
        logs = (traits + offset).log()
        centre = statistics.mean(logs, sample.usable)
        moments = statistics.second_moments(logs - centre, sample.usable)
        # With few independent windows, their correlations are largely chance.
        moments.diagonal(dim1=1, dim2=2).mul_(1 + _SHRINKAGE * length / len(training.block))
        factor = torch.linalg.cholesky(statistics.ridge(moments, _TEXTURE_RESOLUTION**2))
        whitening = factor.inverse().mT.float()
        return cls(offset, centre, whitening, Memory.fit((logs - centre) @ whitening, sample))

    def measure(self, windows: Windows) -> Tensor:
        """Return the whitened distance to the nearest remembered texture."""
        logs = _traits(windows).add_(self.offset).log_().sub_(self.centre)
        return self.memory.distance(logs @ self.whitening, windows)


def _loudness(outlines: Tensor) -> Tensor:
    norm: Tensor = torch.linalg.vector_norm(outlines, dim=-1, keepdim=True)
    return norm / outlines.shape[-1] ** 0.5


def _levelled(outlines: Tensor, usual: Tensor) -> Tensor:
    quiet = 0.1 * usual + 0.01
    return outlines * ((usual + quiet) / (_loudness(outlines) + quiet)).sqrt_()


def _traits(windows: Windows) -> Tensor:
    length, block = windows.length, windows.block
    values = windows.values
    centred = values - values.mean(-1, keepdim=True)
    steps = windows.over(block.steps, 0, length - 1)
    bends = windows.over(block.bends, 0, length - 2)
    roughness = pool(steps, 4)
    traits = [
        torch.linalg.vector_norm(centred, dim=-1) / length**0.5,
        torch.linalg.vector_norm(pool(centred, 4), dim=-1) / 2,
        centred.amax(-1).clamp_(min=0),
        centred.amin(-1).neg_().clamp_(min=0),
        roughness.mean(-1),
        roughness.amin(-1),
        steps.amax(-1),
        bends.mean(-1),
        bends.amax(-1),
    ]
    return torch.stack(traits, -1)
