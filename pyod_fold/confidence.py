"""PyOD's confidence and rejection, for thresholds that PyOD's base class cannot describe."""

from typing import Any

import numpy as np
from pyod.models.base import BaseDetector
from scipy.stats import binom

from .core.data.rows import Floats, Ints


class Confidence(BaseDetector):  # type: ignore[misc]
    """A detector's training scores and labels for new rows, with a contamination that is a number.

    PyOD's statistics run on this, with the new rows' scores in the place of X.
    """

    def __init__(self, detector: Any, labels: Ints | None = None) -> None:
        self.contamination = detector.contamination_
        self.decision_scores_ = detector.decision_scores_
        self.threshold_ = detector.threshold_
        self.labels_ = labels

    def fit(self, X: Any, y: Any = None) -> Confidence:
        """Do nothing: the detector is already fitted."""
        return self

    def decision_function(self, X: Floats) -> Floats:
        """Return the scores as they are."""
        return X

    def predict(self, X: Floats) -> Ints:
        """Return the detector's labels."""
        return np.array(self.labels_)

    def predict_confidence(self, X: Floats) -> Floats:
        """Return PyOD's confidence by sorting, where PyOD compares all pairs of rows."""
        n = len(self.decision_scores_)
        below = np.searchsorted(np.sort(self.decision_scores_), X, side="right")
        ranks, which = np.unique(below, return_inverse=True)
        anomalous = 1 - binom.cdf(n - int(n * self.contamination), n, (1 + ranks) / (2 + n))[which]
        return np.where(self.labels_ == 1, anomalous, 1 - anomalous)
