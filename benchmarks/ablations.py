"""Our detectors with one part removed or swapped, where no parameter does that."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from pyod_fold import FOLD, CyFA, SpectralCyFA
from pyod_fold.core.methods.cycle import CycleAlignment
from pyod_fold.core.methods.fold import Fold
from pyod_fold.core.stress import Term
from pyod_fold.core.training import Training
from pyod_fold.core.views.cycle import Autoencoder, Losses, Reader
from pyod_fold.core.windows import Windows


@dataclass(frozen=True)
class _FoldWithout(Fold):
    view: str

    def terms(self, training: Training, window: int) -> list[Term]:
        return [t for t in super().terms(training, window) if type(t.view).__name__ != self.view]


class FOLDWithout(FOLD):
    """FOLD less every term of one view, named by its class."""

    def __init__(self, view: str) -> None:
        super().__init__()
        self.view = view

    def _method(self, tables: Any) -> Fold:
        return _FoldWithout(**vars(super()._method(tables)), view=self.view)

    def __sklearn_clone__(self) -> "FOLDWithout":
        return FOLDWithout(self.view)


@dataclass(frozen=True)
class _Residual:
    reader: Reader
    network: Autoencoder

    def measure(self, windows: Windows) -> Tensor:
        def residual(batch: Windows) -> Tensor:
            inputs = self.reader(batch)
            return (self.network.decode(self.network.encode(inputs)) - inputs).abs().mean((2, 3))

        return windows.map(residual, 256)


@dataclass(frozen=True)
class _CycleGap(_Residual):
    def measure(self, windows: Windows) -> Tensor:
        def gap(batch: Windows) -> Tensor:
            codes = self.network.encode(self.reader(batch))
            return (self.network.encode(self.network.decode(codes)) - codes).square().mean(2).sqrt()

        return windows.map(gap, 256)


@dataclass(frozen=True)
class _Rescored(CycleAlignment):
    scoring: type = _Residual

    def view(self, reader: Reader, network: Autoencoder, prototypes: Tensor, sample: Any) -> Any:
        return self.scoring(reader, network)


class CyFANoCycle(CyFA):
    """Trained without the cycle loss."""

    def _method(self, tables: Any) -> CycleAlignment:
        return CycleAlignment(Losses(cycle=0))


class CyFANoPrototypes(CyFA):
    """Trained without the anchor loss, and scored by how far the cycle moves a code."""

    def _method(self, tables: Any) -> CycleAlignment:
        return _Rescored(replace(Losses(), anchor=0), scoring=_CycleGap)


class CyFAResidual(CyFA):
    """Trained whole, but scored by reconstruction error."""

    def _method(self, tables: Any) -> CycleAlignment:
        return _Rescored(scoring=_Residual)


class SpectralWithDeltaRule(SpectralCyFA):
    """Scored by e(t) + (e(t) - e(t - 1)), over one stride, since e is constant within it."""

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the scores with their change added."""
        scores, stride = super().decision_function(X), self.window_size_ // 4
        return 2 * scores - np.r_[scores[:stride], scores[:-stride]]
