"""The two detectors that go by the name CyFA."""

from .base import Detector
from .core.recipes.cyfa import CyFARecipe
from .core.recipes.spectral import SpectralRecipe
from .reading import Table


class CyFA(Detector):
    """Cycle Feature Alignment: the distance from a window's code to the nearest normal prototype.

    A small convolutional autoencoder learns the codes, with a loss that makes them survive being
    decoded and encoded again. Its few prototypes make it weak on very varied normal behaviour.
    The parameters and attributes are described in `pyod_fold.base.Detector`.

    Examples
    --------
    >>> import numpy as np
    >>> signal = np.sin(np.arange(4000) / 8) + np.random.default_rng(0).normal(0, 0.1, 4000)
    >>> signal[3000:3040] = 0
    >>> bool(CyFA().fit(signal[:2000]).predict(signal)[3020])
    True
    """

    def _recipe(self, tables: list[Table]) -> CyFARecipe:
        return CyFARecipe()


class SpectralCyFA(Detector):
    """Cyclic Frequency Adaptation: how far a window's spectrum is from the one expected.

    It suits vibration and other cyclic signals. It drops phase, and so places a fault only to
    within a window. The parameters and attributes are described in `pyod_fold.base.Detector`.

    Examples
    --------
    >>> import numpy as np
    >>> signal = np.sin(np.arange(4000) / 8) + np.random.default_rng(0).normal(0, 0.1, 4000)
    >>> signal[3000:3200] *= 3
    >>> bool(SpectralCyFA().fit(signal[:2000]).predict(signal)[3100])
    True
    """

    def _recipe(self, tables: list[Table]) -> SpectralRecipe:
        return SpectralRecipe()
