"""Statistics over the usable part of a sample, of shape (series, channels, windows, ...)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from .expectation.robust import OFTEN
from .kernels import ascending


@dataclass(frozen=True)
class Moments:
    """Summed products of features. Those of two samples add up to those of both."""

    count: Tensor
    products: Tensor
    """(..., features, features), in float64."""

    @classmethod
    def of(cls, values: Tensor, usable: Tensor) -> Self:
        """Sum over the usable windows of (..., windows, features)."""
        kept = (values * usable[..., None]).double()
        return cls(usable.sum(-1), kept.mT @ kept)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.count + other.count, self.products + other.products)

    @property
    def mean(self) -> Tensor:
        """The mean products."""
        return self.products / self.count.clamp(min=1)[..., None, None]


def often_reached(values: Tensor, memory: int) -> Tensor:
    """Return the height that values reach in many stretches, each at least `memory` long.

    It is infinite where there are too few stretches to tell a fault from the rest.
    """
    stretches = min(values.shape[-1] // memory, OFTEN**2)
    if stretches < OFTEN:
        return torch.full_like(values[..., :1], torch.inf)
    whole = values[..., : values.shape[-1] // stretches * stretches].nan_to_num(0)
    peaks = whole.unflatten(-1, (stretches, -1)).amax(-1)
    return peaks.topk(min(OFTEN, stretches // 4 + 1)).values[..., -1:]


def quantiles(values: Tensor, usable: Tensor, *shares: float) -> Tensor:
    """Return the quantiles along the windows' axis, in its place. NaN if none is usable."""
    trailing = [1] * (values.ndim - 3)
    usable = usable.reshape(*usable.shape, *trailing) & ~values.isnan()
    ordered = ascending(values.where(usable, torch.nan), 2)
    last = (usable.sum(2, keepdim=True) - 1).clamp(min=0)
    places = last * torch.tensor(shares).to(last.device).reshape(-1, *trailing)
    return ordered.gather(2, places.round_().long())


def median(values: Tensor, usable: Tensor) -> Tensor:
    """Return the median, with the windows' axis kept at size 1. It is 0 if none is usable."""
    return quantiles(values, usable, 0.5).nan_to_num(0)


def mean(values: Tensor, usable: Tensor) -> Tensor:
    """Return the mean of (..., windows, features), as (..., 1, features)."""
    weights = usable[..., None]
    return (values * weights).sum(-2, keepdim=True) / weights.sum(-2, keepdim=True).clamp(min=1)


def root_mean_square(values: Tensor) -> Tensor:
    """Reduce the last axis."""
    norm: Tensor = torch.linalg.vector_norm(values, dim=-1)
    return norm / values.shape[-1] ** 0.5


def autocorrelation(signals: np.ndarray) -> np.ndarray:
    """Return the summed products of (signals, rows) with themselves at each lag, means removed."""
    rows = signals.shape[1]
    spectra = fft.rfft(signals - signals.mean(1, keepdims=True), 2 * fft.next_fast_len(rows))
    return fft.irfft((np.abs(spectra) ** 2).sum(0))[:rows]


def ridge(moments: Tensor, penalty: float) -> Tensor:
    """Add `penalty` to the diagonal."""
    return moments + torch.diag_embed(moments.new_full(moments.shape[:-1], penalty))
