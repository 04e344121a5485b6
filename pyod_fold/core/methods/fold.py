"""FOLD: stress from a frozen forecaster, built up into risk by the fold equation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from ..backbones.base import Backbone, Trainer
from ..backbones.dlinear import DLinear
from ..backbones.linear import Linear
from ..calibration import calibrate
from ..model import Model
from ..risk import Dynamics
from ..rows import Floats
from ..stream import score
from ..stress import Term
from ..threshold import margin_threshold, peak_threshold
from ..training import Training
from ..views.analog import Shape, Texture
from ..views.level import level_terms
from ..views.probes import Doubt, LinearSensitivity, Masking, Probe, Sensitivity
from ..views.relation import Relation, relation_terms

BUILT_IN: dict[str, Trainer] = {
    "linear": Linear.fit,
    "dlinear": DLinear.fit,
}
WEIGHTS = {
    "sensitivity": 3.45,
    "doubt": 0.5,
    "shape": 2.0,
    "texture": 1.0,
    "level": 0.4,
    "relation": 1.0,
}
"""Sensitivity's weight is shared among its patches. The others are per window length."""

_LONGEST_WINDOW = 512
_PAPER_WINDOW = 64
_PAPER_PATCHES = 8
_CONTEXT = 32
_PATCHES = (1, 2, 8)
_COSTLY_STRIDE = 32
_BATCH = 2048
_LEVEL_DRIVE = 25.0  # A drift is too faint to count at once, and shows only as it builds up.
_LEVEL_NEAR_GAPS = 0.25
_SHAPES, _TEXTURES = 2048, 128  # Places in each channel's memory, at each length.
_TEXTURE_FLOOR = 0.03
_SEEDS = 3
_LEAST_THRESHOLD = 0.6


@dataclass(frozen=True)
class Fold:
    """The recipe for `FOLD`, whose parameters these are."""

    backbone: Backbone | Trainer
    stress: str
    distance: str
    sensitivity_weight: float
    uncertainty_weight: float
    coefficients: tuple[float | None, float | None, float | None]
    solver: str
    threshold_rule: str

    @property
    def reads_user_units(self) -> bool:
        """Whether the backbone was fitted beforehand."""
        return isinstance(self.backbone, Backbone)

    @property
    def is_focused(self) -> bool:
        """Whether alarms are narrowed, which the paper does not do."""
        return self.stress != "masking"

    def window(self, training: Training) -> int:
        """Choose the longest window that the training rows support."""
        longest = _PAPER_WINDOW if self.stress == "masking" else _LONGEST_WINDOW
        return min(longest, _whole_segments(training.longest_window))

    def terms(self, training: Training, window: int) -> list[Term]:
        """Fit the backbone and the views."""
        if self.stress == "masking":
            return self._masking_terms(training, window)
        terms = [*self._backbone_terms(training, window), *self._analog_terms(training, window)]
        # Not every series has relations, so they come on top and leave the rest as it is.
        total = sum(term.weight for term in terms if not isinstance(term.view, Relation))
        return [replace(term, weight=term.weight / total) for term in terms if term.weight]

    def dynamics(self, window: int) -> Dynamics:
        """Let faint stress build up over about one window, and strong stress saturate sooner."""
        automatic = (3 / window, 36 / window, 1 / window)
        alpha, beta, gamma = (
            default if given is None else given
            for given, default in zip(self.coefficients, automatic, strict=True)
        )
        return Dynamics(alpha, beta, gamma, self.solver, adds_present=self.stress != "masking")

    def threshold(self, model: Model, training: Training, scores: Floats) -> float:
        """Apply the chosen rule."""
        if self.threshold_rule == "margin":
            return margin_threshold(scores, model.channels, _LEAST_THRESHOLD)
        others = (_reseeded(model, training.seed + seed) for seed in range(1, _SEEDS))
        runs = [score(other, rows) for other in others for rows in training.without_suspects()]
        return peak_threshold([scores, *runs], model.window)

    def _probe(self, training: Training, context: int) -> Probe:
        backbone = self.backbone
        if not isinstance(backbone, Backbone):
            backbone = backbone(training, context, min(max(_PATCHES), context))
        return Probe.fit(backbone, training)

    def _backbone_terms(self, training: Training, window: int) -> Iterator[Term]:
        probe = self._probe(training, min(_CONTEXT, window // 2))
        backbone, weight = probe.backbone, self.sensitivity_weight * WEIGHTS["sensitivity"]
        if isinstance(backbone, Linear):
            patches = [patch for patch in _PATCHES if patch <= backbone.horizon]
            for patch in patches:
                yield replace(_linear_term(backbone, patch), weight=weight / len(patches))
            return

        # A costly backbone gets long patches, few passes and frequent reports of progress.
        patch = min(backbone.horizon, backbone.context, _COSTLY_STRIDE if backbone.is_costly else 4)
        stride, batch = (_COSTLY_STRIDE, 16) if backbone.is_costly else (patch, _BATCH)
        view, length = Sensitivity(probe, patch), backbone.context + patch
        term = Term(view, length, stride, stride, weight=weight, batch=batch)
        if probe.has_forecasts:
            # The backbone's doubt is left out: it knows nothing of what the pipeline foresaw.
            yield term
            return
        yield _no_surer_than_linear(term, patch, training, window)
        if backbone.uncertainty:
            stride = max(4 * stride, _COSTLY_STRIDE)  # Its variance takes several passes.
            weight = self.uncertainty_weight * WEIGHTS["doubt"]
            doubt = Doubt(probe, training.seed)
            yield Term(doubt, backbone.context, stride, stride, weight=weight, batch=batch // 2)

    def _analog_terms(self, training: Training, window: int) -> Iterator[Term]:
        weights = {name: self.uncertainty_weight * weight for name, weight in WEIGHTS.items()}
        if not self.uncertainty_weight:
            return
        shapes = _SHAPES if training.channels <= 2 else _SHAPES // 8
        for length in _lengths(window):
            share = 0.5 if length > 384 else 1.0  # The longest windows blur where a fault is.
            term = partial(
                Term, length=length, stride=max(min(8, length // 2), length // 8), span=length
            )
            # Short outlines come in fewer kinds. One place in a memory is kept blank.
            shape = Shape.fit(training, length, (shapes // 2 if length < 64 else shapes) - 1)
            yield term(shape, weight=share * weights["shape"])
            texture = Texture.fit(training, length, _TEXTURES - 1)
            yield term(texture, weight=share * weights["texture"], floor=_TEXTURE_FLOOR)
        yield from level_terms(training, window, weights["level"], _LEVEL_NEAR_GAPS, _LEVEL_DRIVE)
        yield from relation_terms(training, window, weights["relation"])

    def _masking_terms(self, training: Training, window: int) -> list[Term]:
        probe = self._probe(training, window)
        context = probe.backbone.context
        patch = max(1, context // _PAPER_PATCHES)
        lags = range(0, context - patch + 1, patch)
        batch = 4 if probe.backbone.is_costly else _BATCH
        term = partial(Term, length=context, stride=patch, span=patch, batch=batch, floor=None)
        recipe = (
            patch,
            self.distance,
            self.sensitivity_weight,
            self.uncertainty_weight,
            training.seed,
        )
        return [
            term(Masking(probe, context - lag - patch, *recipe), lag=lag, weight=1 / len(lags))
            for lag in lags
        ]


def _lengths(window: int) -> list[int]:
    """Return the window, and the powers of two from 32 that are clearly shorter."""
    powers = (1 << power for power in range(5, window.bit_length()))
    return [*(length for length in powers if length <= 0.75 * window), _whole_segments(window)]


def _whole_segments(length: int) -> int:
    return length // 16 * 16 or length // 4 * 4


def _linear_term(backbone: Linear, patch: int) -> Term:
    view = LinearSensitivity.of(backbone, patch)
    return Term(view, backbone.context + patch, min(patch, 4), patch)


def _no_surer_than_linear(term: Term, patch: int, training: Training, window: int) -> Term:
    """Widen the norm of a backbone that may have memorised its training rows, as trees do."""
    context = min(_CONTEXT, window // 2)
    linear = Linear.fit(training, context, min(patch, context))
    return replace(term, norm=calibrate(_linear_term(linear, linear.horizon), training)[0].norm)


def _reseeded(model: Model, seed: int) -> Model:
    terms = [
        replace(term, view=replace(term.view, seed=seed))
        if isinstance(term.view, Masking | Doubt)
        else term
        for term in model.terms
    ]
    return replace(model, terms=terms)
