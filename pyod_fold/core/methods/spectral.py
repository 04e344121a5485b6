"""Cyclic Frequency Adaptation: the angle between a window's spectrum and the expected one."""

from dataclasses import dataclass

import numpy as np

from ..model import Model
from ..risk import Dynamics
from ..rows import Floats
from ..stress import Term
from ..threshold import margin_threshold
from ..training import Training
from ..views.level import level_terms
from ..views.spectrum import Spectrum, dominant_period

_PERIODS = 2
_SHORTEST, _WITHOUT_PERIOD, _LONGEST = 64, 64, 384
_LEAST_THRESHOLD = 1.1
_LEVEL_WEIGHT = 0.25


@dataclass(frozen=True)
class FrequencyAdaptation:
    """The recipe for `SpectralCyFA`."""

    reads_user_units: bool = False
    is_focused: bool = False

    def window(self, training: Training) -> int:
        """Span a few dominant periods."""
        period = dominant_period(training, min(_LONGEST, training.longest_window))
        return min(max(_PERIODS * period, _SHORTEST), _LONGEST) if period else _WITHOUT_PERIOD

    def terms(self, training: Training, window: int) -> list[Term]:
        """Fit the spectral view."""
        stride = window // 4
        view = Spectrum.fit(training, 4 * stride, stride)
        # Three neighbouring windows are read, and their median speaks for the middle one.
        spectral = Term(view, 6 * stride, stride, 3 * stride, lag=stride, percentile=95)
        return [spectral, *level_terms(training, window, _LEVEL_WEIGHT, near_gaps=1.0)]

    def dynamics(self, window: int) -> Dynamics:
        """Let nothing build up."""
        return Dynamics(0.0, 0.0, 0.0, "exact")

    def threshold(self, model: Model, training: Training, scores: Floats) -> float:
        """Stay a margin above the training scores."""
        # One small fault lifts two whole windows of rows, so the highest scores are not trusted.
        calm = scores.clip(max=np.quantile(scores, 0.95))
        return margin_threshold(calm, model.channels, _LEAST_THRESHOLD)
