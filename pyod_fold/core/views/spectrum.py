"""Cyclic Frequency Adaptation's spectra, its network and its training."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .. import statistics
from ..learning import Schedule, train
from ..state import saved_as
from ..training import Sample, Training
from ..windows import Windows
from .folds import Folds
from .prototypes import k_means

_BANDS = 24
_PROTOTYPES = 16
_REFERENCE = 4.0
_WARM_UP, _RAMP = 5, 3
_SCHEDULE = Schedule(epochs=14, batch=128, rate=0.01, warm_up=_WARM_UP + _RAMP)
_SMOOTHNESS = 0.01


@saved_as("analyser")
@dataclass(frozen=True)
class Analyser:
    """Turns windows into log amplitude spectra, normalised by the training windows' statistics."""

    bands: Tensor
    offset: Tensor
    centre: Tensor
    scale: Tensor

    @classmethod
    def fit(cls, windows: Windows, usable: Tensor) -> Self:
        """Learn each band's usual amplitude and spread."""
        bands = _band_matrix(windows.length // 2).to(windows.block.values)
        amplitudes = windows.map(lambda batch: _amplitudes(batch, bands))
        offset = 0.3 * statistics.quantiles(amplitudes, usable, 0.5)[0].nan_to_num(0) + 0.001
        logs = (amplitudes + offset).log()
        centre = statistics.mean(logs, usable)
        scale = statistics.mean((logs - centre).square(), usable).sqrt() + 0.1
        return cls(bands, offset, centre, scale)

    def __call__(self, windows: Windows) -> Tensor:
        """Return (channels, windows, bands)."""
        return ((_amplitudes(windows, self.bands) + self.offset).log() - self.centre) / self.scale


@saved_as("mixture")
@dataclass(frozen=True)
class Mixture:
    """Prototype spectra, and the encoder that mixes them into the spectrum expected of a window."""

    analyser: Analyser
    prototypes: Tensor
    encoder: Tensor
    """A learnt correction to each prototype's closeness, of shape (channels, bands, prototypes)."""

    @classmethod
    def fit(cls, training: Training, sample: Sample, stride: int) -> Self:
        """Start the prototypes by k-means, and train on each window and the one a stride later."""
        first, usable = sample
        second = replace(first, at=first.starts + stride)
        analyser = Analyser.fit(first, usable)
        spectra = torch.stack([first.map(analyser), second.map(analyser)], 2)
        count = min(_PROTOTYPES, max(2, len(training.block) // (2 * first.length)))
        channels = zip(spectra[:, :, 0], usable, strict=True)
        prototypes = torch.stack([k_means(own[kept], count) for own, kept in channels])
        view = cls(analyser, prototypes, torch.zeros_like(prototypes.mT).contiguous())
        rebuilder = torch.diag_embed(torch.ones_like(prototypes[:, 0]))

        def loss(batch: Tensor, epoch: int) -> Tensor:
            both = spectra[:, batch].flatten(1, 2)
            log_weights = view.log_weights(both)
            expected = log_weights.exp() @ prototypes
            # With the window's own phase, rebuilding its spectrum is rebuilding the window.
            reconstruction = (expected @ rebuilder - both).square().mean(-1)
            alignment = 1 - functional.cosine_similarity(_sized(both), _sized(expected), dim=-1)
            ramp = min(max(epoch + 1 - _WARM_UP, 0) / _RAMP, 1)
            each = (reconstruction + (0.1 + 0.4 * ramp) * alignment).unflatten(1, (-1, 2)).mean(-1)
            now, then = log_weights[:, ::2], log_weights[:, 1::2]
            divergence = (now.exp() * (now - then)).sum(-1)
            return ((each + _SMOOTHNESS * divergence) * usable[:, batch]).mean()

        windows = torch.arange(len(first), device=training.device)
        train([prototypes, view.encoder, rebuilder], loss, windows, _SCHEDULE, training)
        return view

    def log_weights(self, spectra: Tensor) -> Tensor:
        """Return the logarithm of the softmax weights over the prototypes."""
        closeness = spectra @ self.prototypes.mT - self.prototypes.square().sum(-1)[:, None] / 2
        logits = (closeness + spectra @ self.encoder) / 2
        # Weights that underflow become denormal floats, which are many times slower.
        return (logits - logits.amax(-1, keepdim=True)).clamp(min=-20).log_softmax(-1)

    def angle(self, windows: Windows) -> Tensor:
        """Return the tangent of the angle: it ranks as 1 - cosine does, but does not level off."""
        spectra = self.analyser(windows)
        expected = _sized(self.log_weights(spectra).exp() @ self.prototypes)
        actual, direction = _sized(spectra), functional.normalize(expected, dim=-1)
        along = (actual * direction).sum(-1, keepdim=True)
        across: Tensor = torch.linalg.vector_norm(actual - along * direction, dim=-1)
        return across / along[..., 0].clamp(min=_REFERENCE) * _REFERENCE


@saved_as("spectrum")
@dataclass(frozen=True)
class Spectrum:
    """How far is this window's spectrum turned from the one expected of it?"""

    stride: int
    mixtures: list[Mixture]
    folds: Folds

    @classmethod
    def fit(cls, training: Training, length: int, stride: int) -> Self:
        """Train a mixture on each fold."""
        pairs, usable = training.sample(length + stride, 1024, max(1, length // 32))
        folds, halves = Folds.split(Sample(replace(pairs, length=length), usable))
        return cls(stride, [Mixture.fit(training, half, stride) for half in halves], folds)

    def measure(self, windows: Windows) -> Tensor:
        """Return the median angle of the three windows, a stride apart, that each one holds."""
        trios = windows.starts + self.stride * np.arange(3)[:, None]
        starts, which = np.unique(trios, return_inverse=True)
        angles = Windows(windows.block, windows.length - 2 * self.stride, starts).map(self._angle)
        return angles[:, torch.from_numpy(which.reshape(3, -1))].median(1).values

    def _angle(self, windows: Windows) -> Tensor:
        return self.folds.combine(windows, [mixture.angle(windows) for mixture in self.mixtures])


def dominant_period(training: Training, longest: int) -> int | None:
    """Return the lag of the autocorrelation's highest peak over all measured channels, if clear."""
    kinds = training.standardiser
    values = training.block.values[:, :20_000].cpu().numpy()[~kinds.two_valued]
    if not len(values):
        return None
    echoes = statistics.autocorrelation(values.clip(-4, 4))[: longest + 2]
    rise = echoes - np.minimum.accumulate(echoes)
    peaks = 1 + np.flatnonzero((echoes[1:-1] > echoes[:-2]) & (echoes[1:-1] >= echoes[2:]))
    peaks = peaks[rise[peaks] > 0.2 * echoes[0]]
    if not len(peaks):
        return None
    # Multiples of the period echo almost as well, and noise may put one ahead.
    return int(peaks[np.argmax(echoes[peaks] >= echoes[peaks].max() - 0.1 * echoes[0])])


def _sized(spectra: Tensor) -> Tensor:
    """Add a band of fixed size, against which a cosine can see a pure change of amplitude."""
    return functional.pad(spectra, (0, 1), value=_REFERENCE * spectra.shape[-1] ** 0.5)


def _amplitudes(windows: Windows, bands: Tensor) -> Tensor:
    values = windows.values
    taper = torch.hann_window(windows.length, dtype=values.dtype, device=values.device).sqrt()
    spectrum = torch.fft.rfft((values - values.mean(-1, keepdim=True)) * taper, norm="ortho")[
        ..., 1:
    ]
    power: Tensor = spectrum.real.square() + spectrum.imag.square()
    return (power @ bands).sqrt_()


def _band_matrix(bins: int) -> Tensor:
    """Average bins into bands that widen with frequency."""
    edges = np.unique(np.geomspace(1, bins + 1, _BANDS + 1).round().astype(int)) - 1
    members = functional.one_hot(torch.tensor(np.repeat(np.arange(len(edges) - 1), np.diff(edges))))
    return members / members.sum(0)
