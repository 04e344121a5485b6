"""FOLD's sensitivity: what masking the newest patch with its own forecast does to the outlook."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..backbones.linear import Linear
from ..backbones.probe import Probe
from ..data.rows import Ints, Singles
from ..data.windows import Windows
from ..kernels import vectorised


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
        contexts = Windows(windows.block, probe.backbone.context, windows.starts + patch)
        actual, (expected, after) = probe.read(contexts), probe.outlook(contexts, patch)
        masked = probe.forecast(torch.cat([actual[..., :-patch], expected], -1), contexts)
        movement = torch.cat([actual[..., -patch:] - expected, after - masked], -1)
        return movement.square().mean(-1).sqrt()[:, probe.columns].float()


@dataclass(frozen=True)
class LinearSensitivity:
    """`Sensitivity` in closed form: for a linear backbone, one matrix product and no passes."""

    filters: Tensor

    @classmethod
    def of(cls, backbone: Linear, patch: int) -> Self:
        """Work out the linear map from a window to the movement of its outlook."""
        weights = backbone.weights.double()
        identity = torch.eye(patch).to(weights).expand(*weights.shape[:2], -1, -1)
        residual = torch.cat([-weights[..., :patch], identity], -2)
        outlook = torch.cat([identity, weights[..., -patch:, :]], -1)
        # The norm of the outlook's movement needs only as many filters as the patch has rows.
        metric = torch.linalg.cholesky(outlook @ outlook.mT / outlook.shape[-1])
        return cls((residual @ metric).float())

    def measure(self, windows: Windows) -> Tensor:
        """Return the root-mean-square movement of the outlook."""
        values = windows.block.values
        if not values.is_cpu:
            filtered = windows.map(lambda batch: batch.values @ self.filters)
            return filtered.square_().sum(-1).sqrt_()
        norms = np.empty((*values.shape[:2], len(windows)), np.float32)
        signals, filters = (part.contiguous().numpy() for part in (values, self.filters.mT))
        _filter(signals, windows.starts, filters, norms)
        return torch.from_numpy(norms)


@vectorised
def _filter(signals: Singles, starts: Ints, filters: Singles, norms: Singles) -> None:
    """Take the product's norm without the copy of each window, which costs a CPU more than it."""
    for series in range(signals.shape[0]):
        for channel in range(signals.shape[1]):
            own = filters[min(series, len(filters) - 1), channel]
            for number, start in enumerate(starts):
                window, squares = signals[series, channel, start:], np.float32(0)
                for part in range(len(own)):
                    total = np.float32(0)
                    for row in range(own.shape[1]):
                        total += own[part, row] * window[row]
                    squares += total**2
                norms[series, channel, number] = np.sqrt(squares)
