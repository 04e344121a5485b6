"""A nonlinear forecaster: ridge regression on the context and on Gaussian bumps around centres."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from .. import statistics
from ..expectation.robust import FINEST

_CENTRES = 384
_COMPONENTS = 10
_WIDTH = 0.6  # Of the mean distance between centres.
_PENALTY = 1e-7


@dataclass(frozen=True)
class Basis:
    """Turns (..., channels, windows, context) into features. It is in float64, as fits are fine."""

    projection: Tensor
    """Onto the contexts' principal components, in units of a bump's width."""
    centres: Tensor

    @classmethod
    def fit(cls, contexts: Tensor) -> Self:
        """Put the centres on training contexts, spread evenly over time."""
        centred = contexts - contexts.mean(-2, keepdim=True)
        axes = torch.linalg.eigh(centred.mT @ centred).eigenvectors[..., -_COMPONENTS:]
        picks = torch.linspace(0, contexts.shape[-2] - 1, _CENTRES, device=contexts.device).long()
        centres = contexts[..., picks, :] @ axes
        width = _WIDTH * torch.cdist(centres, centres).mean((-2, -1)) + FINEST
        return cls(axes / width[..., None, None], centres / width[..., None, None])

    def __call__(self, contexts: Tensor) -> Tensor:
        """Return the context, a constant and the bumps."""
        places = contexts @ self.projection
        squares = (places @ self.centres.mT).mul_(2).sub_(places.square().sum(-1, keepdim=True))
        bumps = squares.sub_(self.centres.square().sum(-1)[..., None, :]).div_(2).exp_()
        return torch.cat([contexts, torch.ones_like(contexts[..., :1]), bumps], -1)


def regress(features: Tensor, targets: Tensor, usable: Tensor) -> Tensor:
    """Return the weights that forecast `targets`."""
    moments = statistics.Moments.of(torch.cat([features, targets], -1), usable).mean
    inputs, outputs = moments[..., : features.shape[-1], :].split(features.shape[-1], -1)
    return torch.linalg.solve(statistics.ridge(inputs, _PENALTY), outputs)
