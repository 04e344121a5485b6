"""Our detectors with one part removed or swapped, where no parameter does that."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from pyod_fold import FOLD, CyFA, SpectralCyFA
from pyod_fold.core.data.rows import Floats
from pyod_fold.core.data.windows import Windows
from pyod_fold.core.recipes.cyfa import CyFADefaults, CyFARecipe
from pyod_fold.core.recipes.fold import FoldDefaults
from pyod_fold.core.recipes.spectral import SpectralRecipe
from pyod_fold.core.views.cycle import Autoencoder, Losses, SegmentFeatures


class FOLDWithout(FOLD):
    """FOLD with one view's weight at 0.

    The other weights are scaled up to the same total, so the least threshold means the same.
    """

    def __init__(self, view: str) -> None:
        super().__init__()
        self.view = view

    def _recipe(self, tables: Any, backbone: Any = None) -> Any:
        return replace(super()._recipe(tables), defaults=FoldDefaults(**{self.view: 0}))

    def __sklearn_clone__(self) -> FOLDWithout:
        return FOLDWithout(self.view)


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
