"""Views that question the backbone: sensitivity to a patch, and the model's own uncertainty."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..backbones.base import Backbone
from ..backbones.linear import Linear
from ..state import saved_as
from ..training import Training
from ..windows import Windows


@saved_as("probe")
@dataclass(frozen=True)
class Probe:
    """A backbone that takes and gives standardised rows, whatever units it was trained in."""

    backbone: Backbone
    centre: Tensor
    scale: Tensor
    columns: list[int]
    """The backbone's columns that are the scored channels."""
    in_user_units: bool = False
    has_forecasts: bool = False

    @classmethod
    def fit(cls, backbone: Backbone, training: Training) -> Self:
        """Learn the units of a backbone that was fitted beforehand."""
        columns = list(range(training.channels))
        if not training.keeps_inputs:
            one = training.block.values.new_ones(1, 1, 1)
            return cls(backbone, 0 * one, one, columns)
        if (column := training.series[0].column) is not None:
            columns = [column]
        has_forecasts = training.series[0].has_forecasts
        actuals = training.block.user_values.chunk(1 + has_forecasts)[0][:, None]
        actuals = actuals[
            ..., int((~training.block.missing).argmax(1).max()) :
        ]  # Past leading gaps.
        scale, centre = torch.std_mean(actuals, dim=2, keepdim=True)
        return cls(backbone, centre, scale.where(scale > 0, 1), columns, True, has_forecasts)

    def read(self, windows: Windows, forecasts: bool = False) -> Tensor:
        """Return the rows that the backbone works on, or the pipeline's forecasts of them."""
        if not self.in_user_units:
            return windows.values
        rows = windows.block.user_values.chunk(1 + self.has_forecasts)[forecasts]
        return (windows.over(rows) - self.centre) / self.scale

    def forecast(self, contexts: Tensor, at: Windows) -> Tensor:
        """Return the backbone's forecast."""
        forecast = self.backbone.forecast(contexts * self.scale + self.centre, at)
        return (forecast - self.centre) / self.scale

    def variance(self, contexts: Tensor, at: Windows, seed: int) -> Tensor:
        """Return the mean variance of the backbone's forecast."""
        variance = self.backbone.variance(contexts * self.scale + self.centre, at, seed)
        return (variance / self.scale**2).mean(-1)


@saved_as("sensitivity")
@dataclass(frozen=True)
class Sensitivity:
    """How far does the outlook move when the newest patch is replaced by its own forecast?

    The outlook is the patch and the forecast after it, so a model that ignores its newest rows
    is still surprised by them.
    """

    probe: Probe
    patch: int

    def measure(self, windows: Windows) -> Tensor:
        """Return the root-mean-square movement of the outlook."""
        probe, patch = self.probe, self.patch
        shifted = Windows(windows.block, probe.backbone.context, windows.starts + patch)
        actual = probe.read(shifted)
        if probe.has_forecasts:
            expected = probe.read(shifted, forecasts=True)[..., -patch:]
            after = probe.forecast(actual, shifted)
        else:
            # One window's forecast is the next one's expectation: a third fewer passes.
            starts, which = np.unique([windows.starts, shifted.starts], return_inverse=True)
            contexts = Windows(windows.block, shifted.length, starts)
            forecasts = probe.forecast(probe.read(contexts), contexts)
            before, after = (forecasts[:, torch.from_numpy(part)] for part in which.reshape(2, -1))
            expected = before[..., :patch]
        masked = probe.forecast(torch.cat([actual[..., :-patch], expected], -1), shifted)
        movement = torch.cat([actual[..., -patch:] - expected, after - masked], -1)
        return _rms(movement)[probe.columns].float()


@saved_as("linear_sensitivity")
@dataclass(frozen=True)
class LinearSensitivity:
    """`Sensitivity` in closed form: for a linear backbone, one matrix product and no passes."""

    filters: Tensor

    @classmethod
    def of(cls, backbone: Linear, patch: int) -> Self:
        """Work out the linear map from a window to the movement of its outlook."""
        weights = backbone.weights.double()
        identity = torch.eye(patch).to(weights).expand(len(weights), -1, -1)
        residual = torch.cat([-weights[..., :patch], identity], 1)
        outlook = torch.cat([identity, weights[:, -patch:]], 2)
        # The norm of the outlook's movement needs only as many filters as the patch has rows.
        metric = torch.linalg.cholesky(outlook @ outlook.mT / outlook.shape[2])
        return cls((residual @ metric).float())

    def measure(self, windows: Windows) -> Tensor:
        """Return the root-mean-square movement of the outlook."""
        return torch.linalg.vector_norm(windows.values @ self.filters, dim=-1)


@saved_as("doubt")
@dataclass(frozen=True)
class Doubt:
    """How unsure does the backbone itself say that it is?"""

    probe: Probe
    seed: int

    def measure(self, windows: Windows) -> Tensor:
        """Return the forecast's standard deviation."""
        variance = self.probe.variance(self.probe.read(windows), windows, self.seed)
        return variance[self.probe.columns].sqrt().float()


@saved_as("masking")
@dataclass(frozen=True)
class Masking:
    """The paper's stress for one patch: delta * D(masked, whole) + lambda * (Var masked - Var)."""

    probe: Probe
    first: int
    patch: int
    distance: str
    sensitivity_weight: float
    uncertainty_weight: float
    seed: int

    def measure(self, windows: Windows) -> Tensor:
        """Return the stress, which may be negative."""
        probe = self.probe
        whole = probe.read(windows)
        masked = whole.clone()
        masked[..., self.first : self.first + self.patch] = 0
        forecasts = probe.forecast(masked, windows), probe.forecast(whole, windows)
        doubt = probe.variance(masked, windows, self.seed) - probe.variance(
            whole, windows, self.seed
        )
        stress = self.sensitivity_weight * DISTANCES[self.distance](*forecasts)
        return (stress + self.uncertainty_weight * doubt)[probe.columns].float()


def _rms(values: Tensor) -> Tensor:
    return values.square().mean(-1).sqrt()


DISTANCES = {
    "mse": lambda a, b: (a - b).square().mean(-1),
    "mae": lambda a, b: (a - b).abs().mean(-1),
    "cosine": lambda a, b: 1 - torch.cosine_similarity(a, b, dim=-1),
}
