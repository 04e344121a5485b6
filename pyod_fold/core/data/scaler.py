"""Put every channel on one scale for the views, and fill its gaps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from ..kernels import may_hold

_ROUNDING = 8 * torch.finfo(torch.float64).eps


@dataclass(frozen=True)
class Scaler:
    """Training statistics of shape (1, channels, 1), in float64 so that units do not matter."""

    location: Tensor
    scale: Tensor
    constant: Tensor
    largest: float = 1e6
    """In standard deviations. Keeps squares within float32."""
    moved: float = 3.0
    """What a channel that was constant reads once it moves, having no scale of its own."""

    @classmethod
    def fit(cls, readings: Tensor, kept: Tensor) -> Self:
        """Take the mean and standard deviation of the `kept` readings."""
        low = readings.where(kept, torch.inf).amin(-1, keepdim=True)
        high = readings.where(kept, -torch.inf).amax(-1, keepdim=True)
        rounding = _ROUNDING * low.abs().maximum(high.abs()).clamp(min=1e-300)
        constant = high - low <= rounding
        count = kept.sum(-1, keepdim=True)
        # Squaring the readings themselves could overflow.
        shares = (readings - low).div_(high - low).masked_fill_(~kept | constant, 0)
        mean = shares.sum(-1, keepdim=True) / count
        deviation = torch.linalg.vector_norm(shares.sub_(mean).mul_(kept), dim=-1, keepdim=True)
        scale = rounding.where(constant, deviation / count.double().sqrt() * (high - low))
        return cls(low + mean * (high - low), scale, constant)

    @cached_property
    def _has_constants(self) -> bool:
        return bool(self.constant.any())

    def transform(self, readings: Tensor, before: Tensor) -> tuple[Tensor, Tensor]:
        """Return the standardised readings, which follow those `before`, and the missing ones."""
        scaled = (readings - self.location).div_(self.scale).clamp_(-self.largest, self.largest)
        missing = scaled.isnan()
        if self._has_constants:
            scaled = scaled.where(~self.constant, self.moved * (scaled.abs() > 1))
        return hold_last(scaled.float(), missing, before), missing


def hold_last(values: Tensor, missing: Tensor, before: Tensor) -> Tensor:
    """Fill each gap with the reading before it, which needs no look-ahead."""
    if not may_hold(missing):
        return values
    rows = torch.arange(1, values.shape[-1] + 1, device=values.device)
    source = (rows * ~missing).cummax(-1).values
    return torch.cat([before[..., -1:], values], -1).gather(-1, source)
