"""Prototypes by k-means, for both CyFAs."""

import warnings

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor


def k_means(points: Tensor, start: Tensor | int) -> Tensor:
    """Return the centres of (points, features), from given ones or that many evenly picked."""
    count = start if isinstance(start, int) else len(start)
    if not len(points):
        return points.new_zeros(count, points.shape[1])
    enough = points.double().cpu().numpy()[np.arange(max(len(points), count)) % len(points)]
    picked = enough[np.arange(count) * len(enough) // count]
    init = picked if isinstance(start, int) else start.double().cpu().numpy()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = KMeans(count, init=init, n_init=1, max_iter=15, random_state=0).fit(enough)
    return torch.from_numpy(fitted.cluster_centers_).to(points)


def channel_k_means(points: Tensor, usable: Tensor, start: Tensor | int) -> Tensor:
    """Return the centres of each channel's usable (1, channels, windows, features)."""
    channels = zip(points[0], usable[0], strict=True)
    return torch.stack([k_means(own[kept], start) for own, kept in channels])[None]
