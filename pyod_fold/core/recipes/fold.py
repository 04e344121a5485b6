"""FOLD with the stress terms that measure best."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from ..backbones.base import Dropout
from ..backbones.linear import Linear
from ..backbones.probe import Probe
from ..stress.term import Grid, Term, Weight
from ..training import Training
from ..views.analogs import FeatureDistance, ShapeDistance, whole_segments
from ..views.dynamics import nonlinear_terms
from ..views.level import level_terms
from ..views.noise import noise_terms, unmatched_share
from ..views.relation import relation_terms
from ..views.sensitivity import LinearSensitivity, Sensitivity
from ..views.uncertainty import PredictiveDeviation
from .fold_parameters import FoldParameters


@dataclass(frozen=True)
class FoldDefaults:
    """The weights and sizes of `FOLD()`."""

    sensitivity: float = 2.1
    """This weight is shared among the patches. The others are per window length."""
    predictive_deviation: float = 0.5
    shape: float = 3.0
    features: float = 1.5
    level: float = 0.4
    relation: float = 1.3
    nonlinear: float = 40.0
    """Where it has full skill, it outweighs all the others together."""
    level_drive: float = 25.0
    """A drift is too faint to count at once, and shows only as it builds up."""
    longest_window: int = 512
    context: int = 32
    patches: tuple[int, ...] = (1, 2, 8)
    costly_stride: int = 32
    shapes: int = 2048
    """Places in each channel's index of shapes, at each length."""
    most_unmatched: float = 0.8
    """Beyond this a channel is noisy. White noise leaves 0.9, and a heartbeat 0.4."""
    feature_vectors: int = 128
    feature_floor: float = 0.03


@dataclass(frozen=True)
class FoldRecipe(FoldParameters):
    """The recipe for `FOLD()`."""

    defaults: FoldDefaults = FoldDefaults()
    flags_plain_faults: bool = True

    def window(self, training: Training) -> int:
        """Choose the longest window that the training rows support."""
        return min(self.defaults.longest_window, whole_segments(training.longest_window))

    def terms(self, training: Training, window: int) -> list[Term]:
        """Fit the backbone and the views, with weights that add up to 1."""
        context = min(self.defaults.context, window // 2)
        probe = self.probe(training, context)
        defaults, uncertainty = self.defaults, self.uncertainty_weight
        lengths = _lengths(window) if uncertainty else []
        # The longest windows blur where a fault is.
        shares = {length: uncertainty / (3 if length > 384 else 1) for length in lengths}
        terms = [
            *self._backbone_terms(training, probe, context),
            *self._feature_terms(training, shares),
            *level_terms(
                training, window, Weight(uncertainty * defaults.level, defaults.level_drive)
            ),
        ]
        # Each channel has only one of the two views of shape.
        total = sum(term.weight.present for term in terms) + defaults.shape * sum(shares.values())
        if shares:
            terms += self._shape_terms(training, shares)
        # Not every series has relations, so they come on top and leave the rest as it is.
        if weight := uncertainty * defaults.relation:
            terms += relation_terms(training, window, weight)
        if isinstance(probe.backbone, Linear) and self.sensitivity_weight:  # As does this.
            weight = self.sensitivity_weight * defaults.nonlinear
            terms += nonlinear_terms(training, probe.backbone, window, weight)
        return [
            replace(term, weight=replace(term.weight, present=term.weight.present / total))
            for term in terms
            if term.weight.present
        ]

    def _backbone_terms(self, training: Training, probe: Probe, context: int) -> Iterator[Term]:
        defaults, backbone = self.defaults, probe.backbone
        weight = self.sensitivity_weight * defaults.sensitivity
        if isinstance(backbone, Linear):
            patches = [patch for patch in defaults.patches if patch <= backbone.horizon]
            yield from (_linear_term(backbone, patch, weight / len(patches)) for patch in patches)
            return

        # A costly backbone gets long patches and few passes.
        longest = defaults.costly_stride if backbone.is_costly else 4
        patch = min(backbone.horizon, backbone.context, longest)
        stride, at_once = longest if backbone.is_costly else patch, backbone.at_once
        grid = Grid(backbone.context + patch, stride, stride, most_at_once=at_once)
        term = Term(Sensitivity(probe, patch), grid, Weight(weight))
        if training.has_residuals:
            yield term
        else:  # The backbone may have memorised its training rows. A linear one cannot.
            linear = Linear.fit(training, context, min(patch, context))
            yield replace(term, reference=_linear_term(linear, linear.horizon, weight))
        if backbone.uncertainty:
            stride = max(4 * stride, defaults.costly_stride)  # Its variance takes several passes.
            yield Term(
                PredictiveDeviation(probe, Dropout(training.seed)),
                Grid(backbone.context, stride, stride, most_at_once=at_once // 2),
                Weight(self.uncertainty_weight * defaults.predictive_deviation),
            )

    def _feature_terms(self, training: Training, shares: dict[int, float]) -> Iterator[Term]:
        defaults = self.defaults
        fit = partial(FeatureDistance.fit, training, size=defaults.feature_vectors)
        views = training.each(fit, list(shares))
        for (length, share), view in zip(shares.items(), views, strict=True):
            yield Term(
                view, _grid(length), Weight(share * defaults.features), defaults.feature_floor
            )

    def _shape_terms(self, training: Training, shares: dict[int, float]) -> Iterator[Term]:
        """Judge each channel's shapes by their analogs or, if it is noisy, by their covariance."""
        defaults, places = self.defaults, training.share_of(self.defaults.shapes, 8)
        noisy = unmatched_share(training, list(shares)) > defaults.most_unmatched
        if noisy.any():
            weight = defaults.shape * sum(shares.values())
            yield from noise_terms(training, list(shares), noisy, weight)
        if noisy.all():
            return

        def term(length: int) -> Term:
            size = places // 2 if length < 64 else places  # Short shapes come in fewer kinds.
            view = ShapeDistance.fit(training, length, size, (~noisy).nonzero()[:, 0])
            return Term(view, _grid(length), Weight(shares[length] * defaults.shape))

        yield from training.each(term, list(shares))


def _grid(length: int) -> Grid:
    return Grid.overlapping(length, min(8, length // 2))


def _lengths(window: int) -> list[int]:
    """Return the window, and the powers of two from 32 that are clearly shorter."""
    powers = (1 << power for power in range(5, window.bit_length()))
    return [*(length for length in powers if length <= 0.75 * window), whole_segments(window)]


def _linear_term(backbone: Linear, patch: int, weight: float) -> Term:
    grid = Grid(backbone.context + patch, min(patch, 4), patch)
    return Term(LinearSensitivity.of(backbone, patch), grid, Weight(weight))
