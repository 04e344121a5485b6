"""Analog uncertainty: a forecaster should be unsure where it has seen nothing similar.

Suspect windows are indexed too: the expectation finds such faults, and a rare mode is no fault.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from .. import statistics
from ..data.paa import SEGMENTS, centred_paa
from ..data.windows import Windows
from ..training import Sample, Training
from .features import window_features
from .neighbours.index import NeighbourIndex

_SHRINKAGE = 2
_FEATURE_RESOLUTION = 0.03  # Changes of a few percent are not worth whitening up to.


@dataclass(frozen=True)
class ShapeDistance:
    """How unlike any training window's is this one's PAA, whatever its level?

    Large shapes are scaled halfway down, since they never match as closely as small ones.
    """

    channels: Tensor
    """Those in which shapes repeat."""
    amplitude: Tensor
    """The median of the training shapes' amplitudes."""
    offset: Tensor
    """Added to amplitudes, so that a flat shape is not blown up."""
    index: NeighbourIndex

    @classmethod
    def fit(cls, training: Training, length: int, size: int, channels: Tensor) -> Self:
        """Index up to `size` windows of `length` rows, in some `channels`."""
        windows, usable = to_index(training, length, size)
        shapes = windows.map(lambda batch: centred_paa(batch, SEGMENTS)[:, channels])
        amplitude = statistics.median(_amplitude(shapes), usable[:, channels])
        offset = 0.1 * amplitude + 0.01
        indexed = Sample(windows, training.complete(windows)[:, channels])
        index = NeighbourIndex.fit(_compressed(shapes, amplitude, offset), indexed)
        return cls(channels, amplitude, offset, index)

    def measure(self, windows: Windows) -> Tensor:
        """Return the distance to the nearest indexed shape."""
        shapes = centred_paa(windows, SEGMENTS)[:, self.channels]
        features = _compressed(shapes, self.amplitude, self.offset)
        distances = self.index.distance(features, windows, self.channels)
        return windows.in_all_channels(distances, self.channels)


@dataclass(frozen=True)
class FeatureDistance:
    """How unlike any training window's are this one's swing, roughness and extremes?

    Shapes of noise never repeat, but these features do. They are compared as ratios, so a channel
    that goes quiet is as unusual as one that gets loud.
    """

    offset: Tensor
    location: Tensor
    whitening: Tensor
    index: NeighbourIndex

    @classmethod
    def fit(cls, training: Training, length: int, size: int) -> Self:
        """Index up to `size` windows of `length` rows."""
        sample = to_index(training, length, size)
        features = sample.windows.map(window_features)
        # Keeps the logarithm of a flat window in range.
        offset = (
            0.1 * statistics.median(features, sample.usable)
            + 0.002
            + 2 * training.coarseness[..., None]
        )
        logs = (features + offset).log()
        location = statistics.mean(logs, sample.usable)
        covariance = statistics.Moments.of(logs - location, sample.usable).mean
        # With few independent windows, their correlations are largely chance.
        covariance.diagonal(dim1=-2, dim2=-1).mul_(1 + _SHRINKAGE * length / len(training.block))
        factor = torch.linalg.cholesky(statistics.ridge(covariance, _FEATURE_RESOLUTION**2))
        whitening = factor.inverse().mT.float()
        indexed = Sample(sample.windows, training.complete(sample.windows))
        index = NeighbourIndex.fit((logs - location) @ whitening, indexed)
        return cls(offset, location, whitening, index)

    def measure(self, windows: Windows) -> Tensor:
        """Return the whitened distance to the nearest indexed features."""
        logs = window_features(windows).add_(self.offset).log_().sub_(self.location)
        return self.index.distance(logs @ self.whitening, windows)


def to_index(training: Training, length: int, places: int) -> Sample:
    """Draw windows, half a segment or more apart, for all places of an index but its blank one."""
    return training.sample(length, places - 1, max(1, length // (2 * SEGMENTS)))


def whole_segments(length: int) -> int:
    """Round a window's length down, so that its PAA drops no row."""
    return length // SEGMENTS * SEGMENTS or length // 4 * 4


def _amplitude(shapes: Tensor) -> Tensor:
    return statistics.root_mean_square(shapes)[..., None]


def _compressed(shapes: Tensor, usual: Tensor, offset: Tensor) -> Tensor:
    return shapes * ((usual + offset) / (_amplitude(shapes) + offset)).sqrt_()
