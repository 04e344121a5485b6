"""Per-channel statistics over the usable part of a sample, of shape (channels, windows, ...)."""

import numpy as np
import torch
from scipy import fft
from torch import Tensor


def quantiles(values: Tensor, usable: Tensor, *shares: float) -> tuple[Tensor, ...]:
    """Return a tensor per share, with the windows' axis kept at size 1. NaN if none is usable."""
    usable = usable.reshape(*usable.shape, *[1] * (values.ndim - 2)) & ~values.isnan()
    ordered = ascending(values.where(usable, torch.nan), 1)
    last = (usable.sum(1, keepdim=True) - 1).clamp(min=0)
    places = last * torch.tensor(shares).to(last.device).reshape(-1, *[1] * (values.ndim - 2))
    return ordered.gather(1, places.round_().long()).split(1, 1)


def ascending(values: Tensor, axis: int) -> Tensor:
    """Sort, with NaN last. On a CPU, NumPy does that ten times as fast as torch."""
    if values.is_cpu:
        return torch.from_numpy(np.sort(values.numpy(), axis))
    return values.sort(axis).values


def mean(values: Tensor, usable: Tensor) -> Tensor:
    """Return the mean of (channels, windows, features), as (channels, 1, features)."""
    weights = usable[..., None]
    return (values * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp(min=1)


def second_moments(values: Tensor, usable: Tensor) -> Tensor:
    """Return the mean products of features, as (channels, features, features), in float64."""
    kept = (values * usable[..., None]).double()
    return kept.mT @ kept / usable.sum(1).clamp(min=1)[:, None, None]


def autocorrelation(signals: np.ndarray) -> np.ndarray:
    """Return the summed products of (signals, rows) with themselves at each lag, means removed."""
    rows = signals.shape[1]
    spectra = fft.rfft(signals - signals.mean(1, keepdims=True), 2 * fft.next_fast_len(rows))
    return fft.irfft((np.abs(spectra) ** 2).sum(0))[:rows]


def ridge(moments: Tensor, penalty: float) -> Tensor:
    """Add `penalty` to the diagonal."""
    return moments + torch.diag_embed(moments.new_full(moments.shape[:-1], penalty))
