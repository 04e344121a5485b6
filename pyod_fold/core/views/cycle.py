"""Cycle Feature Alignment's network, its training, and the distance to its prototypes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from .. import statistics
from ..data.paa import paa
from ..data.windows import Windows
from ..learning import Layer, Schedule, train
from ..training import Sample, Training
from .cross_fit import CrossFit
from .prototypes import channel_k_means, k_means
from .relation import Relation

STEPS = 24
_HIDDEN = 8
_CODE = 24
_TAPS = 3  # The kernel, as published. So are the next two.
_PROTOTYPES = 64
_TEMPERATURE = 0.1
_EXAMPLES = 1024
_SCHEDULE = Schedule(epochs=12, batch=128, rate=0.01)


@dataclass(frozen=True)
class SegmentFeatures:
    """The network's input for windows of one length: (series, channels, windows, steps, 3).

    Each step holds a segment's mean, its roughness, and how far it is from what the other channels
    imply. That last part is how a broken correlation reaches the encoder.
    """

    relation: Relation | None
    offset: Tensor
    median: Tensor
    steps: int = STEPS

    @classmethod
    def fit(cls, training: Training, sample: Sample, relation: Relation | None) -> Self:
        """Learn each part's usual size."""
        windows, usable = sample
        sizes = windows.map(lambda batch: _parts(batch, relation, STEPS).abs().mean(-2))
        median = statistics.median(sizes, usable)[..., None, :]
        offset = 0.2 * median + 0.004 * training.floor_factor.clamp(min=2.5)[..., None, None]
        return cls(relation, offset, median)

    def __call__(self, windows: Windows) -> Tensor:
        """Return inputs of about unit size, whatever the channel."""
        parts = _parts(windows, self.relation, self.steps)
        shape, usual = parts[..., :1], self.median + self.offset
        amplitude = shape.abs().mean(-2, keepdim=True) + self.offset[..., :1]
        shape = shape / (amplitude * usual[..., :1]).sqrt()
        ratios = (parts[..., 1:] + self.offset[..., 1:]) / usual[..., 1:]
        sizes = (ratios - 1 + ratios.log()) / 2  # Both a burst and a lull stand out.
        if self.relation is not None and (blind := self.relation.blind(windows)) is not None:
            sizes[..., -1].masked_fill_(blind[..., None], 0)
        return torch.cat([shape, sizes], -1)


@dataclass(frozen=True)
class Autoencoder:
    """Two temporal convolutions and a projection, and their mirror image, for all channels."""

    encoder: list[Layer]
    decoder: list[Layer]

    @classmethod
    def random(cls, examples: Tensor, source: torch.Generator) -> Self:
        """Start a network for inputs like `examples`."""
        steps, parts = examples.shape[-2:]
        middle = _TAPS * _HIDDEN, _HIDDEN
        inward = [(_TAPS * parts, _HIDDEN), middle, (steps * (_HIDDEN + parts), _CODE)]
        outward = [(_CODE, steps * _HIDDEN), middle, (_TAPS * _HIDDEN, parts)]
        encoder, decoder = (
            [Layer.random(*size, source, examples) for size in sizes] for sizes in (inward, outward)
        )
        return cls(encoder, decoder)

    def encode(self, inputs: Tensor) -> Tensor:
        """Map (..., steps, parts) to codes."""
        first, second, projection = self.encoder
        steps = inputs.flatten(0, -3).permute(1, 2, 0).contiguous()
        hidden = _activated(_convolved(_activated(_convolved(steps, first, 1)), second, 2))
        # LayerNorm forgets size, so the projection sees the input too.
        both = torch.cat([hidden.flatten(0, 1), steps.flatten(0, 1)])
        return projection(both.T).unflatten(0, inputs.shape[:-2])

    def decode(self, codes: Tensor) -> Tensor:
        """Map codes back to (..., steps, parts)."""
        projection, second, first = self.decoder
        hidden = torch.addmm(projection.bias[:, None], projection.weight, codes.flatten(0, -2).T)
        hidden = functional.silu(_convolved(hidden.unflatten(0, (-1, len(second.bias))), second, 2))
        return _convolved(hidden, first, 1).permute(2, 0, 1).unflatten(0, codes.shape[:-1])


@dataclass(frozen=True)
class Losses:
    """The weights of the cycle and anchor losses, beside reconstruction."""

    cycle: float = 0.5
    anchor: float = 0.02


def train_autoencoder(
    examples: Tensor, training: Training, losses: Losses
) -> tuple[Autoencoder, Tensor]:
    """Train on (examples, steps, parts), and return the network and its prototypes."""
    source = training.generator()
    examples = examples[torch.randperm(len(examples), generator=source)[:_EXAMPLES]]
    network = Autoencoder.random(examples, source)
    count = min(_PROTOTYPES, max(4, len(training.block) // 32))
    prototypes = k_means(network.encode(examples[:384]), count)

    def loss(batch: Tensor, epoch: int) -> Tensor:
        codes = network.encode(batch)
        rebuilt = network.decode(codes)
        likeness = functional.normalize(codes) @ functional.normalize(prototypes).T
        anchor = -(likeness / _TEMPERATURE).log_softmax(-1).amax(-1).mean()
        cycle = functional.mse_loss(network.encode(rebuilt), codes)
        return (
            functional.smooth_l1_loss(rebuilt, batch, beta=0.2)
            + losses.cycle * cycle
            + losses.anchor * anchor
        )

    train([*network.encoder, *network.decoder, prototypes], loss, examples, _SCHEDULE, training)

    # The cycle loss shrinks the codes. Rescale them to unit spread, for distances that compare.
    spread = network.encode(examples).var(0, correction=0).mean().sqrt().clamp(min=0.05)
    for tensor in (network.encoder[-1].weight, network.encoder[-1].bias, prototypes):
        tensor /= spread
    network.decoder[0].weight *= spread
    return network, prototypes


@dataclass(frozen=True)
class PrototypeDistance:
    """How far is this window's code from the nearest prototype?"""

    features: SegmentFeatures
    network: Autoencoder
    banks: list[Tensor]
    """Each half's frozen prototypes, of shape (1, channels, prototypes, code)."""
    cross_fit: CrossFit

    @classmethod
    def fit(
        cls, features: SegmentFeatures, network: Autoencoder, start: Tensor, sample: Sample
    ) -> Self:
        """Settle the trained prototypes on each channel's codes, which is how they are scored."""
        cross_fit, halves = CrossFit.split(sample)
        banks = []
        for windows, usable in halves:
            codes = _in_batches(windows, lambda batch: network.encode(features(batch)))
            banks.append(channel_k_means(codes, usable, start))
        return cls(features, network, banks, cross_fit)

    def measure(self, windows: Windows) -> Tensor:
        """Return the root-mean-square distance."""
        return _in_batches(windows, self._distance)

    def _distance(self, windows: Windows) -> Tensor:
        codes = self.network.encode(self.features(windows)).double()
        nearest = [torch.cdist(codes, bank.double()).amin(-1).float() for bank in self.banks]
        return self.cross_fit.combine(windows, nearest) / codes.shape[-1] ** 0.5


def _in_batches(windows: Windows, function: Callable[[Windows], Tensor]) -> Tensor:
    """Keep the network's activations small enough to stay in cache."""
    return windows.map(function, most=2048 // windows.block.values.shape[:2].numel() + 1)


def _parts(windows: Windows, relation: Relation | None, steps: int) -> Tensor:
    length = windows.length
    means = paa(windows.values, steps)
    changes = windows.values.diff(prepend=windows.values[..., :1]).square_()
    parts = [means - means.mean(-1, keepdim=True), paa(changes, steps).sqrt()]
    if relation is not None:
        residuals = relation.residuals(windows).abs_()
        residuals = functional.pad(residuals, (length - residuals.shape[-1], 0, 0, 0), "replicate")
        parts.append(paa(residuals, steps))
    return torch.stack(parts, -1)


def _convolved(values: Tensor, layer: Layer, dilation: int) -> Tensor:
    """Map (steps, features, windows) by a kernel of 3. Torch is slow on a short last axis."""
    padded = functional.pad(values, (0, 0, 0, 0, dilation, dilation))
    taps = torch.cat([padded[: -2 * dilation], values, padded[2 * dilation :]], 1)
    return torch.baddbmm(layer.bias[:, None], layer.weight.expand(len(taps), -1, -1), taps)


def _activated(values: Tensor) -> Tensor:
    """Apply LayerNorm over the features, and SiLU."""
    centred = values - values.mean(1, keepdim=True)
    return functional.silu(centred * (centred.square().mean(1, keepdim=True) + 1e-5).rsqrt())
