"""Cyclic Frequency Adaptation's spectra, its network and its training."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .. import statistics
from ..data.windows import Windows
from ..learning import Schedule, train
from ..training import Sample, Training
from .cross_fit import CrossFit
from .prototypes import channel_k_means

MEDIAN_OF = 3  # Windows, as published. So are the next three.
_PROTOTYPES = 16
_WARM_UP = 5
_ALIGNMENT = 0.1, 0.5  # Its weight in the loss, during the warm-up and after the ramp.
_RAMP = 3
_BANDS = 24
_SCHEDULE = Schedule(epochs=14, batch=128, rate=0.01, warm_up=_WARM_UP + _RAMP)
_SMOOTHNESS = 0.01


@dataclass(frozen=True)
class LogSpectra:
    """Turns windows into log amplitude spectra, normalised by the training windows' statistics."""

    bands: Tensor
    offset: Tensor
    location: Tensor
    scale: Tensor

    @classmethod
    def fit(cls, windows: Windows, usable: Tensor) -> Self:
        """Learn each band's usual amplitude and spread."""
        bands = _band_matrix(windows.length // 2).to(windows.block.values)
        amplitudes = windows.map(lambda batch: _amplitudes(batch, bands))
        offset = 0.3 * statistics.median(amplitudes, usable) + 0.001
        logs = (amplitudes + offset).log()
        location = statistics.mean(logs, usable)
        scale = statistics.mean((logs - location).square(), usable).sqrt() + 0.1
        return cls(bands, offset, location, scale)

    def __call__(self, windows: Windows) -> Tensor:
        """Return (series, channels, windows, bands)."""
        return ((_amplitudes(windows, self.bands) + self.offset).log() - self.location) / self.scale


@dataclass(frozen=True)
class Mixture:
    """Prototype spectra, and the encoder that mixes them into the spectrum expected of a window."""

    spectra_of: LogSpectra
    prototypes: Tensor
    encoder: Tensor
    """A learnt correction to each prototype's closeness: (1, channels, bands, prototypes)."""
    reference: float = 4.0
    """The size of one more band, against which a cosine can see a pure change of amplitude."""

    @classmethod
    def fit(cls, training: Training, sample: Sample, stride: int) -> Self:
        """Start the prototypes by k-means, and train on each window and the one a stride later."""
        first, usable = sample
        second = replace(first, at=first.starts + stride)
        spectra_of = LogSpectra.fit(first, usable)
        spectra = torch.stack([first.map(spectra_of), second.map(spectra_of)], 3)
        count = min(_PROTOTYPES, max(2, len(training.block) // (2 * first.length)))
        prototypes = channel_k_means(spectra[..., 0, :], usable, count)
        view = cls(spectra_of, prototypes, torch.zeros_like(prototypes.mT).contiguous())
        rebuilder = torch.diag_embed(torch.ones_like(prototypes[:, :, 0]))

        def loss(batch: Tensor, epoch: int) -> Tensor:
            both = spectra[:, :, batch].flatten(2, 3)
            log_weights = view.log_weights(both)
            expected = log_weights.exp() @ prototypes
            # With the window's own phase, rebuilding its spectrum is rebuilding the window.
            reconstruction = (expected @ rebuilder - both).square().mean(-1)
            alignment = 1 - functional.cosine_similarity(
                view.sized(both), view.sized(expected), dim=-1
            )
            weight = float(np.interp(epoch + 1 - _WARM_UP, (0, _RAMP), _ALIGNMENT))
            each = (reconstruction + weight * alignment).unflatten(2, (-1, 2)).mean(-1)
            now, then = log_weights[:, :, ::2], log_weights[:, :, 1::2]
            divergence = (now.exp() * (now - then)).sum(-1)
            losses = (each + _SMOOTHNESS * divergence) * usable[..., batch]
            company = training.company  # Each channel bears its share of its series' loss.
            shares = losses.reshape(-1, company * len(batch)).mean(1) / company
            return shares.repeat_interleave(company)[:, None, None]

        windows = torch.arange(len(first), device=training.device)
        train([prototypes, view.encoder, rebuilder], loss, windows, _SCHEDULE, training)
        return view

    def log_weights(self, spectra: Tensor) -> Tensor:
        """Return the logarithm of the softmax weights over the prototypes."""
        closeness = spectra @ self.prototypes.mT - self.prototypes.square().sum(-1)[:, :, None] / 2
        logits = (closeness + spectra @ self.encoder) / 2
        # Weights that underflow become denormal floats, which are many times slower.
        return (logits - logits.amax(-1, keepdim=True)).clamp(min=-20).log_softmax(-1)

    def angle(self, windows: Windows) -> Tensor:
        """Return the tangent of the angle: it ranks as 1 - cosine does, but does not level off."""
        spectra = self.spectra_of(windows)
        expected = self.sized(self.log_weights(spectra).exp() @ self.prototypes)
        actual, direction = self.sized(spectra), functional.normalize(expected, dim=-1)
        along = (actual * direction).sum(-1, keepdim=True)
        across: Tensor = torch.linalg.vector_norm(actual - along * direction, dim=-1)
        return across / along[..., 0].clamp(min=self.reference) * self.reference

    def sized(self, spectra: Tensor) -> Tensor:
        """Add the band of fixed size."""
        return functional.pad(spectra, (0, 1), value=self.reference * spectra.shape[-1] ** 0.5)


@dataclass(frozen=True)
class SpectralAngle:
    """How far is this window's spectrum turned from the one expected of it?"""

    stride: int
    mixtures: list[Mixture]
    cross_fit: CrossFit

    @classmethod
    def fit(cls, training: Training, length: int, stride: int) -> Self:
        """Train a mixture on each half."""
        pairs, usable = training.sample(length + stride, 1024, max(1, length // 32))
        cross_fit, halves = CrossFit.split(Sample(replace(pairs, length=length), usable))
        return cls(stride, [Mixture.fit(training, half, stride) for half in halves], cross_fit)

    def measure(self, windows: Windows) -> Tensor:
        """Return the median angle of the three windows, a stride apart, that each one holds."""
        offsets = self.stride * np.arange(MEDIAN_OF)
        starts, which = np.unique(windows.starts + offsets[:, None], return_inverse=True)
        angles = Windows(windows.block, windows.length - int(offsets[-1]), starts).map(self._angle)
        return angles[..., which.reshape(MEDIAN_OF, -1)].median(-2).values

    def _angle(self, windows: Windows) -> Tensor:
        return self.cross_fit.combine(
            windows, [mixture.angle(windows) for mixture in self.mixtures]
        )


def dominant_period(training: Training, longest: int, channels: slice) -> int | None:
    """Return the lag of the autocorrelation's highest peak over some channels, if it is clear."""
    moves = ~training.intake.scaler.constant[0, channels, 0]
    values = training.block.values[0, channels, :20_000][moves].cpu().numpy()
    if not len(values):
        return None
    correlation = statistics.autocorrelation(values.clip(-4, 4))[: longest + 2]
    rise = correlation - np.minimum.accumulate(correlation)
    peaks = 1 + np.flatnonzero(
        (correlation[1:-1] > correlation[:-2]) & (correlation[1:-1] >= correlation[2:])
    )
    peaks = peaks[rise[peaks] > 0.2 * correlation[0]]
    if not len(peaks):
        return None
    # Multiples of the period echo almost as well, and noise may put one ahead.
    return int(
        peaks[np.argmax(correlation[peaks] >= correlation[peaks].max() - 0.1 * correlation[0])]
    )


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
