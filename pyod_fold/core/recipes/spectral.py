"""Cyclic Frequency Adaptation: the angle between a window's spectrum and the expected one."""

from dataclasses import dataclass

from ..data.rows import Floats
from ..model import Model
from ..risk import Dynamics
from ..stress.term import Grid, Term, Weight
from ..threshold import margin_threshold
from ..training import Training
from ..views.level import level_terms
from ..views.spectrum import MEDIAN_OF, SpectralAngle, dominant_period

_STRIDES = 4  # In a window, as published. So is the percentile.
_PERCENTILE = 95


@dataclass(frozen=True)
class SpectralDefaults:
    """The weights and sizes of `SpectralCyFA()`."""

    periods: int = 2
    shortest_window: int = 64
    longest_window: int = 384
    level: float = 0.25
    least_threshold: float = 1.1


@dataclass(frozen=True)
class SpectralRecipe:
    """The recipe for `SpectralCyFA`."""

    defaults: SpectralDefaults = SpectralDefaults()
    pretrained: None = None
    flags_plain_faults: bool = True
    gathers_leans: bool = True

    def window(self, training: Training, channels: slice = slice(None)) -> int:
        """Span a few dominant periods, of all channels or of some."""
        shortest, longest = self.defaults.shortest_window, self.defaults.longest_window
        period = dominant_period(training, min(longest, training.longest_window), channels) or 0
        return min(max(self.defaults.periods * period, shortest), longest)

    def terms(self, training: Training, window: int) -> list[Term]:
        """Fit the spectral view."""
        stride = window // _STRIDES
        view = SpectralAngle.fit(training, _STRIDES * stride, stride)
        # Three neighbouring windows are read, and their median speaks for the middle one.
        read, covered = (_STRIDES + MEDIAN_OF - 1) * stride, (_STRIDES - 1) * stride
        grid = Grid(read, stride, covered, lag=stride, percentile=_PERCENTILE)
        level = Weight(self.defaults.level)
        return [Term(view, grid, Weight()), *level_terms(training, window, level)]

    def dynamics(self, window: int) -> Dynamics:
        """Let nothing build up."""
        return Dynamics(0.0, 0.0, 0.0, "exact")

    def threshold(self, model: Model, training: Training, scores: Floats) -> float:
        """Stay a margin above the training scores."""
        return margin_threshold(scores, training.company, self.defaults.least_threshold)
