"""Prototype banks by k-means, for both CyFAs."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from ..state import saved_as
from ..training import Sample
from ..windows import Windows
from .memory import Recogniser


def k_means(points: Tensor, count: int, seed: int, start: Tensor | None = None) -> Tensor:
    """Return `count` centres of (points, features), repeating points if there are too few."""
    if not len(points):
        return points.new_zeros(count, points.shape[1])
    enough = points[torch.arange(max(len(points), count)) % len(points)]
    init = "random" if start is None else start.double().cpu().numpy()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = KMeans(count, init=init, n_init=1, max_iter=15, random_state=seed).fit(
            enough.double().cpu().numpy()
        )
    return torch.from_numpy(fitted.cluster_centers_).to(points)


@saved_as("bank")
@dataclass(frozen=True)
class Bank:
    """Each channel's frozen prototypes, of shape (channels, prototypes, features)."""

    prototypes: Tensor
    visits: Tensor
    """How many separate times the training windows came to each prototype."""
    recogniser: Recogniser

    @classmethod
    def fit(cls, codes: Tensor, sample: Sample, start: Tensor, seed: int) -> Self:
        """Settle the prototypes `start` on each channel's codes."""
        pairs = zip(codes, sample.usable, strict=True)
        prototypes = torch.stack(
            [k_means(own[kept], len(start), seed, start) for own, kept in pairs]
        )
        nearest = torch.cdist(codes, prototypes).argmin(-1).cpu().numpy()
        eras = sample.windows.starts // sample.windows.length
        visits = np.zeros(prototypes.shape[:2], dtype=np.float32)
        for channel, kept in enumerate(sample.usable.cpu().numpy()):
            pairs_seen = np.unique(eras[kept] * len(start) + nearest[channel, kept])
            visits[channel] = np.bincount(pairs_seen % len(start), minlength=len(start))
        return cls(prototypes, torch.from_numpy(visits).to(codes), Recogniser.fit(sample.windows))

    def distance(self, codes: Tensor, windows: Windows) -> Tensor:
        """Return the distance to the nearest prototype that is more than a memorised episode."""
        distances = torch.cdist(codes.double(), self.prototypes.double()).float()
        visits = self.visits[:, None]
        known = torch.from_numpy(self.recogniser.overlapping(windows)[:, 1:] > 0).to(codes)
        # A training window pulled its prototype towards itself. Undo that, on average.
        distances *= 1 + known / visits.clamp(min=2)
        lone = visits < visits.amax(-1, keepdim=True).clamp(max=3)
        return distances.masked_fill_(lone, torch.inf).amin(-1) / codes.shape[-1] ** 0.5
