"""The published stress: what blanking a patch does to the forecast and to its variance."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..backbones.base import Dropout
from ..backbones.probe import Probe
from ..data.windows import Windows

DISTANCES = {
    "mse": lambda a, b: (a - b).square().mean(-1),
    "mae": lambda a, b: (a - b).abs().mean(-1),
    "cosine": lambda a, b: 1 - torch.cosine_similarity(a, b, dim=-1),
}


@dataclass(frozen=True)
class Masking:
    """The stress of one patch: delta * D(masked, whole) + lambda * (Var masked - Var whole)."""

    probe: Probe
    first: int
    patch: int
    distance: str
    sensitivity_weight: float
    uncertainty_weight: float
    dropout: Dropout

    def measure(self, windows: Windows) -> Tensor:
        """Return the stress, which may be negative."""
        probe = self.probe
        whole = probe.read(windows)
        masked = whole.clone()
        masked[..., self.first : self.first + self.patch] = 0
        forecasts = (probe.forecast(each, windows) for each in (masked, whole))
        with_mask, without = (
            probe.variance(each, windows, self.dropout) for each in (masked, whole)
        )
        stress = self.sensitivity_weight * DISTANCES[self.distance](*forecasts)
        return (stress + self.uncertainty_weight * (with_mask - without))[:, probe.columns].float()
