"""Other detectors as a competent user would run them: on scaled data, with a strict threshold."""

from typing import Any, Self

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import StandardScaler
lazy from darts import TimeSeries
lazy from darts.ad import KMeansScorer

from pyod_fold.metrics import vus_window

_FLAT = 1e-6  # In training standard deviations. Scaling a flatter window would magnify rounding.


class Peer(BaseEstimator):
    """A detector on channels standardised by the training rows' mean and standard deviation.

    Its threshold is the 99.9th percentile of its training scores, by default. Training rows are
    meant to be normal, so PyOD's 90th would be a false-alarm rate that nobody accepts.
    """

    def __init__(self, detector: Any, contamination: float = 0.001) -> None:
        self.detector, self.contamination = detector, contamination

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        """Learn the units, the detector and the threshold."""
        self.scaler_ = StandardScaler().fit(X)
        self.detector_ = clone(self.detector).fit(self.scaler_.transform(X))
        self.decision_scores_ = self.detector_.decision_scores_
        self.threshold_ = np.quantile(self.decision_scores_, 1 - self.contamination)
        self.labels_ = (self.decision_scores_ > self.threshold_).astype(int)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return one score per row."""
        return self.detector_.decision_function(self.scaler_.transform(X))


class KMeansWindows(BaseEstimator):
    """Darts' `KMeansScorer` with PyOD's verbs."""

    def __init__(self, window: int = 50) -> None:
        self.window = window

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        """Cluster the training windows."""
        self.scorer_ = KMeansScorer(window=self.window, random_state=0)
        self.scorer_.fit(TimeSeries.from_values(X))
        self.decision_scores_ = self.decision_function(X)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return the distance to the nearest centre, averaged over the windows on each row."""
        scores = self.scorer_.score(TimeSeries.from_values(X)).values()[:, 0]
        return np.pad(scores, (len(X) - len(scores), 0), "edge")  # Darts skips the first window.


class MatrixProfileJoin(BaseEstimator):
    """The z-normalised distance from each window to its nearest training window: an AB-join.

    The window is two periods of the training rows' first channel, which ranks better than one, or
    250 rows without a period. It is at most a quarter of the training rows. Distances are averaged
    over channels, and over the windows that cover each row.
    """

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        """Keep the training rows."""
        self.training_ = X.copy()
        self.window_ = min(2 * vus_window(X), len(X) // 4)
        self.decision_scores_ = self.decision_function(X)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return one score per row. Training rows that lead `X` do not match themselves."""
        is_continuation = np.array_equal(X[: len(self.training_)], self.training_)
        exclusion = self.window_ if is_continuation else 0
        channels = zip(X.T, self.training_.T, strict=True)
        distances = np.mean([ab_join(*pair, self.window_, exclusion) for pair in channels], axis=0)
        cover = np.ones(self.window_)
        return np.convolve(distances, cover) / np.convolve(np.ones(len(distances)), cover)


def ab_join(series: np.ndarray, training: np.ndarray, window: int, exclusion: int) -> np.ndarray:
    """Return each window's distance to the nearest in `training` at least `exclusion` away.

    A flat window counts as all zeros, so it matches flat windows and no others.
    """
    ours, theirs = _statistics(series, window), _statistics(training, window)
    first_row = np.correlate(training, series[:window] - series[:window].mean())
    first_column = np.correlate(series, training[:window] - training[:window].mean())
    diagonals = np.r_[first_row[:0:-1], first_column]
    return np.sqrt(window * _nearest(ours, theirs, diagonals, exclusion).clip(min=0))


def _statistics(series: np.ndarray, window: int) -> tuple[np.ndarray, ...]:
    """Return each window's inverse norm, whether it varies, and its two covariance updates."""
    windows = sliding_window_view(series, window)
    mean, spread = windows.mean(axis=1), windows.std(axis=1)
    varies = 1.0 * (spread > _FLAT)
    entering, leaving = series[window:], series[:-window]
    change = np.r_[0, (entering - leaving) / 2]
    deviation = np.r_[0, entering - mean[1:] + leaving - mean[:-1]]
    return varies / (np.maximum(spread, _FLAT) * window**0.5), varies, change, deviation


@numba.njit(fastmath=True)
def _nearest(ours: tuple, theirs: tuple, diagonals: np.ndarray, exclusion: int) -> np.ndarray:
    """Return the least mean squared difference, updating each diagonal's covariance in turn."""
    scale, varies, change, deviation = ours
    least = np.full(len(scale), 4.0)  # That of opposite shapes, which is the most there can be.
    for j in range(len(theirs[0])):
        scale_j, varies_j = theirs[0][j], theirs[1][j]
        change_j, deviation_j = theirs[2][j], theirs[3][j]
        covariance = diagonals[len(theirs[0]) - 1 - j :]
        for i in range(len(scale)):
            covariance[i] += change[i] * deviation_j + deviation[i] * change_j
            squared = varies[i] + varies_j - 2 * covariance[i] * scale[i] * scale_j
            least[i] = min(least[i], squared if abs(i - j) >= exclusion else 4.0)
    return least
