"""FOLD as published: stress from masking each patch of a window in turn."""

from dataclasses import dataclass, replace

from ..backbones.base import Dropout
from ..risk import Dynamics
from ..stress.term import Grid, Term, Weight
from ..training import Training
from ..views.analogs import whole_segments
from ..views.masking import Masking
from .fold_parameters import FoldParameters


@dataclass(frozen=True)
class PaperDefaults:
    """Sizes that the paper's summaries leave open."""

    window: int = 64
    patches: int = 8


@dataclass(frozen=True)
class PaperRecipe(FoldParameters):
    """The recipe for `FOLD(stress="masking")`."""

    defaults: PaperDefaults = PaperDefaults()
    flags_plain_faults: bool = False

    def window(self, training: Training) -> int:
        """Choose the longest window that the training rows support."""
        return min(self.defaults.window, whole_segments(training.longest_window))

    def terms(self, training: Training, window: int) -> list[Term]:
        """Give each patch a term, so that a row takes the mean over the windows that cover it."""
        probe = self.probe(training, window)
        context = probe.backbone.context
        patch = max(1, context // self.defaults.patches)
        weights = self.sensitivity_weight, self.uncertainty_weight
        lags = range(0, context - patch + 1, patch)
        return [
            Term(
                Masking(
                    probe,
                    context - lag - patch,
                    patch,
                    self.distance,
                    *weights,
                    Dropout(training.seed),
                ),
                Grid(context, patch, patch, lag, most_at_once=probe.backbone.at_once // 4),
                Weight(1 / len(lags)),
                floor=None,
            )
            for lag in lags
        ]

    def dynamics(self, window: int) -> Dynamics:
        """Take z itself as the risk."""
        return replace(super().dynamics(window), adds_present=False)
