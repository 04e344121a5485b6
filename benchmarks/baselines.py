"""Compact versions of the two baselines that the CyFA posts claim to beat."""

import copy
from typing import Any, Self

import numpy as np
import torch
from pyod.models.base import BaseDetector
from scipy.ndimage import uniform_filter1d
from torch import Tensor, nn
from torch.nn import functional

_BATCH = 128
_PATIENCE = 5


class _Baseline(BaseDetector):
    """Adam on windows, stopped early on the last tenth, with that part's best weights kept."""

    def __init__(self, window: int, epochs: int) -> None:
        self.window, self.epochs, self.contamination = window, epochs, 0.1

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        """Train, and take as the threshold the highest validation score, as GDN does."""
        self.centre_, self.scale_ = self._units(X)
        windows = self._windows(X)
        cut = int(0.9 * len(windows))
        with torch.random.fork_rng():
            torch.manual_seed(0)
            self.network_ = self._build(windows[:cut])
            _train(self.network_, windows[:cut], windows[cut:], self.epochs)
        self.validation_errors_ = self._errors(windows[cut:])
        self.decision_scores_ = self.decision_function(X)
        self.threshold_ = self.decision_scores_[cut - len(windows) :].max()
        self.labels_ = (self.decision_scores_ > self.threshold_).astype(int)
        return self

    def _windows(self, X: np.ndarray) -> Tensor:
        return torch.tensor((X - self.centre_) / self.scale_).float().unfold(0, self.window, 1)

    def _errors(self, windows: Tensor) -> np.ndarray:
        with torch.no_grad():
            return torch.cat([self.network_(batch) for batch in windows.split(512)]).sqrt().numpy()


class GDN(_Baseline):
    """Graph Deviation Network (Deng and Hooi, 2021): forecasts from each sensor's neighbours."""

    def __init__(self, window: int = 6, epochs: int = 30) -> None:
        super().__init__(window, epochs)

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return the largest robustly scaled error over sensors, smoothed."""
        low, middle, high = np.quantile(self.validation_errors_, (0.25, 0.5, 0.75), axis=0)
        scaled = (self._errors(self._windows(X)) - middle) / (high - low + 0.01)
        smoothed = uniform_filter1d(scaled.max(axis=1), 4, origin=1)
        return np.pad(smoothed, (self.window - 1, 0), "edge")

    def _units(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return X.min(axis=0), np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)

    def _build(self, windows: Tensor) -> nn.Module:
        return _GraphForecaster(*windows.shape[1:])


class KDA(_Baseline):
    """Knowledge distillation: a student imitates a frozen, pretrained teacher's features."""

    def __init__(self, window: int = 48, epochs: int = 30) -> None:
        super().__init__(window, epochs)

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return the distance between the two, averaged over the windows that cover each row."""
        distances = np.pad(self._errors(self._windows(X))[:, 0], self.window - 1, "edge")
        return np.convolve(distances, np.ones(self.window) / self.window, "valid")

    def _units(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)

    def _build(self, windows: Tensor) -> nn.Module:
        teacher = _Teacher(*windows.shape[1:])
        _train(teacher, windows, windows[-256:], self.epochs // 3)
        return _Student(teacher.encoder.requires_grad_(False), *windows.shape[1:])


class _GraphForecaster(nn.Module):
    def __init__(self, sensors: int, window: int, size: int = 64, neighbours: int = 15) -> None:
        super().__init__()
        self.neighbours = min(neighbours, sensors)
        self.embedding = nn.Parameter(torch.randn(sensors, size) / size**0.5)
        self.features = nn.Linear(window - 1, size, bias=False)
        self.attention = nn.Linear(2 * size, 2, bias=False)
        self.norm, self.output = nn.BatchNorm1d(sensors), nn.Linear(size, 1)

    def forward(self, windows: Tensor) -> Tensor:
        directions = functional.normalize(self.embedding.detach())
        likeness = directions @ directions.T
        linked = likeness >= likeness.topk(self.neighbours).values[:, -1:]
        features = self.features(windows[..., :-1])
        own, other = self.attention(
            torch.cat([features, self.embedding.expand_as(features)], -1)
        ).unbind(-1)
        logits = functional.leaky_relu(own[..., None] + other[:, None], 0.2)
        gathered = (logits.masked_fill(~linked, -torch.inf).softmax(-1) @ features).relu()
        forecast = self.output(self.norm(gathered * self.embedding).relu())[..., 0]
        return (forecast - windows[..., -1]).square()


def _encoder(channels: int, window: int, width: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(channels, width, 5, stride=2, padding=2),
        nn.ReLU(),
        nn.Conv1d(width, width, 5, stride=2, padding=2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(width * -(-window // 4), 32),
    )


class _Teacher(nn.Module):
    def __init__(self, channels: int, window: int) -> None:
        super().__init__()
        self.encoder, self.decoder = (
            _encoder(channels, window, 32),
            nn.Linear(32, channels * window),
        )

    def forward(self, windows: Tensor) -> Tensor:
        return (self.decoder(self.encoder(windows)) - windows.flatten(1)).square()


class _Student(nn.Module):
    def __init__(self, teacher: nn.Module, channels: int, window: int) -> None:
        super().__init__()
        self.teacher, self.student = teacher, _encoder(channels, window, 16)

    def forward(self, windows: Tensor) -> Tensor:
        return (self.student(windows) - self.teacher(windows)).square().mean(1, keepdim=True)


def _train(network: nn.Module, windows: Tensor, held_out: Tensor, epochs: int) -> None:
    """Minimise the network's output, which is a squared error. An epoch is up to 2,048 windows."""
    optimiser = torch.optim.Adam([p for p in network.parameters() if p.requires_grad], 0.003)
    best, best_state, stale = np.inf, network.state_dict(), 0
    for _ in range(epochs):
        network.train()
        for batch in torch.randperm(len(windows))[:2048].split(_BATCH):
            optimiser.zero_grad()
            network(windows[batch]).mean().backward()
            optimiser.step()
        with torch.no_grad():
            loss = float(network.eval()(held_out).mean())
        stale += 1
        if loss < best:
            best, best_state, stale = loss, copy.deepcopy(network.state_dict()), 0
        if stale == _PATIENCE:
            break
    network.load_state_dict(best_state)
