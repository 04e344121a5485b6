"""Our detectors with one part removed or swapped, where no parameter does that."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from pyod_fold import FOLD, CyFA, SpectralCyFA
from pyod_fold.core.data.rows import Floats
from pyod_fold.core.data.windows import Windows
from pyod_fold.core.recipes.base import Recipe
from pyod_fold.core.recipes.cyfa import CyFADefaults, CyFARecipe
from pyod_fold.core.recipes.fold import FoldDefaults
from pyod_fold.core.recipes.spectral import SpectralRecipe
from pyod_fold.core.stress.term import Term
from pyod_fold.core.training import Training
from pyod_fold.core.views.cycle import Autoencoder, Losses, SegmentFeatures
from pyod_fold.core.views.level import Level


class FOLDWithout(FOLD):
    """FOLD with one view's weight at 0, or another of its defaults changed.

    The other weights are scaled up to the same total, so the least threshold means the same.
    """

    def __init__(self, view: str, value: float = 0) -> None:
        super().__init__()
        self.view, self.value = view, value

    def _recipe(self, tables: Any, backbone: Any = None) -> Any:
        return replace(super()._recipe(tables), defaults=FoldDefaults(**{self.view: self.value}))

    def __sklearn_clone__(self) -> FOLDWithout:
        return FOLDWithout(self.view, self.value)


@dataclass(frozen=True)
class _Part:
    """A recipe with only the method's own view, or only what the engine adds to that."""

    recipe: Recipe
    is_own: bool

    def __getattr__(self, name: str) -> Any:
        return getattr(self.recipe, name)

    @property
    def flags_plain_faults(self) -> bool:
        return not self.is_own

    def terms(self, training: Training, window: int) -> list[Term]:
        terms = self.recipe.terms(training, window)
        return [term for term in terms if isinstance(term.view, Level) != self.is_own]


def part_of(kind: type, is_own: bool) -> Any:
    """Return a CyFA with only its own view, or with only the expectation and the level."""

    class Part(kind):
        def _recipe(self, tables: Any) -> Any:
            return _Part(super()._recipe(tables), is_own)

    return Part(adaptation=None if is_own else "auto")


@dataclass(frozen=True)
class _Residual:
    reader: SegmentFeatures
    network: Autoencoder

    def measure(self, windows: Windows) -> Tensor:
        def residual(batch: Windows) -> Tensor:
            inputs = self.reader(batch)
            return (self.network.decode(self.network.encode(inputs)) - inputs).abs().mean((-2, -1))

        return windows.map(residual, 256)


@dataclass(frozen=True)
class _CycleGap(_Residual):
    def measure(self, windows: Windows) -> Tensor:
        def gap(batch: Windows) -> Tensor:
            codes = self.network.encode(self.reader(batch))
            return (
                (self.network.encode(self.network.decode(codes)) - codes).square().mean(-1).sqrt()
            )

        return windows.map(gap, 256)


@dataclass(frozen=True)
class _Rescored(CyFARecipe):
    scoring: type = _Residual

    def view(
        self, reader: SegmentFeatures, network: Autoencoder, prototypes: Tensor, sample: Any
    ) -> Any:
        return self.scoring(reader, network)


class CyFANoCycle(CyFA):
    """Trained without the cycle loss."""

    def _recipe(self, tables: Any) -> CyFARecipe:
        return CyFARecipe(CyFADefaults(Losses(cycle=0)))


class CyFANoPrototypes(CyFA):
    """Trained without the anchor loss, and scored by how far the cycle moves a code."""

    def _recipe(self, tables: Any) -> CyFARecipe:
        return _Rescored(CyFADefaults(Losses(anchor=0)), scoring=_CycleGap)


class CyFAResidual(CyFA):
    """Trained whole, but scored by reconstruction error."""

    def _recipe(self, tables: Any) -> CyFARecipe:
        return _Rescored(scoring=_Residual)


def _with_delta_rule(scores: Floats, window: int) -> Floats:
    """Return e(t) + (e(t) - e(t - 1)), over one stride, since e is constant within it."""
    stride = window // 4
    return 2 * scores - np.r_[scores[:stride], scores[:-stride]]


@dataclass(frozen=True)
class _DeltaRuleRecipe(SpectralRecipe):
    def threshold(self, model: Any, training: Any, scores: Floats) -> float:
        return super().threshold(model, training, _with_delta_rule(scores, model.window))


class SpectralWithDeltaRule(SpectralCyFA):
    """Scored by the Delta Rule, with the threshold set on such scores."""

    def _recipe(self, tables: Any) -> SpectralRecipe:
        return _DeltaRuleRecipe()

    def decision_function(self, X: Any) -> Floats:
        """Return the scores with their change added."""
        return _with_delta_rule(super().decision_function(X), self.window_size_)
