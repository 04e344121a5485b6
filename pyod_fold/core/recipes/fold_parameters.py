"""FOLD's parameters, and the choices that follow from them in both of its recipes."""

from dataclasses import dataclass, replace

from .. import scoring
from ..backbones.base import Trainer
from ..backbones.dlinear import DLinear
from ..backbones.linear import Linear
from ..backbones.probe import Pretrained, Probe
from ..data.rows import Floats
from ..model import Model
from ..risk import Dynamics
from ..stress.term import FittedTerm
from ..threshold import margin_threshold, peak_threshold
from ..training import Training
from ..views.masking import Masking
from ..views.uncertainty import PredictiveDeviation

BUILT_IN: dict[str, Trainer] = {"linear": Linear.fit, "dlinear": DLinear.fit}

_HORIZON = 8
_SEEDS = 3

_LEAST_THRESHOLD = 0.65


@dataclass(frozen=True)
class FoldParameters:
    """As `pyod_fold.FOLD` describes them. None means automatic."""

    backbone: Pretrained | Trainer
    distance: str
    sensitivity_weight: float
    uncertainty_weight: float
    coefficients: tuple[float | None, float | None, float | None]
    solver: str
    threshold_rule: str

    @property
    def pretrained(self) -> Pretrained | None:
        """The backbone, if it was fitted beforehand."""
        return self.backbone if isinstance(self.backbone, Pretrained) else None

    @property
    def gathers_leans(self) -> bool:
        """Whether the fold equation is on."""
        return self.coefficients[0] != 0

    def probe(self, training: Training, context: int) -> Probe:
        """Return the backbone, trained on contexts of this length if it needs training."""
        if isinstance(self.backbone, Pretrained):
            return self.backbone.probe(training)
        return Probe.of(self.backbone(training, context, min(_HORIZON, context)), training)

    def dynamics(self, window: int) -> Dynamics:
        """Let faint stress build up over about one window, and strong stress saturate sooner."""
        automatic = (3 / window, 36 / window, 1 / window)
        alpha, beta, gamma = (
            default if given is None else given
            for given, default in zip(self.coefficients, automatic, strict=True)
        )
        return Dynamics(alpha, beta, gamma, self.solver)

    def threshold(self, model: Model, training: Training, scores: Floats) -> float:
        """Apply the chosen rule."""
        if self.threshold_rule == "margin":
            return margin_threshold(scores, training.company, _LEAST_THRESHOLD)
        runs, series = [scores], training.without_suspects()
        for seed in range(training.seed + 1, training.seed + _SEEDS):
            terms = [_reseeded(term, seed) for term in model.terms]
            runs += scoring.scores(replace(model, terms=terms), series)
        return peak_threshold(runs, model.window)


def _reseeded(term: FittedTerm, seed: int) -> FittedTerm:
    if not isinstance(term.view, Masking | PredictiveDeviation):
        return term
    return replace(term, view=replace(term.view, dropout=replace(term.view.dropout, seed=seed)))
