"""Per-channel statistics over the usable part of a sample, of shape (channels, windows, ...)."""

import numpy as np
import torch
from torch import Tensor


def quantiles(values: Tensor, usable: Tensor, *shares: float) -> tuple[Tensor, ...]:
    """Return a tensor per share, with the windows' axis kept at size 1. NaN if none is usable."""
    usable = usable.reshape(*usable.shape, *[1] * (values.ndim - 2)) & ~values.isnan()
    # NumPy sorts ten times faster than torch does on a CPU, and these samples are small.
    ordered = np.sort(values.where(usable, torch.nan).cpu().numpy(), axis=1)
    last = (usable.sum(1, keepdim=True) - 1).clamp(min=0).cpu().numpy()
    picks = (np.take_along_axis(ordered, (share * last).round().astype(int), 1) for share in shares)
    return tuple(torch.from_numpy(pick).to(values.device) for pick in picks)


def mean(values: Tensor, usable: Tensor) -> Tensor:
    """Return the mean of (channels, windows, features), as (channels, 1, features)."""
    weights = usable[..., None]
    return (values * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp(min=1)


def second_moments(values: Tensor, usable: Tensor) -> Tensor:
    """Return the mean products of features, as (channels, features, features), in float64."""
    kept = (values * usable[..., None]).double()
    return kept.mT @ kept / usable.sum(1).clamp(min=1)[:, None, None]


def ridge(moments: Tensor, penalty: float) -> Tensor:
    """Add `penalty` to the diagonal."""
    return moments + torch.diag_embed(moments.new_full(moments.shape[:-1], penalty))
