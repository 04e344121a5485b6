"""The three scorers. Their methods are described in `darts_fold.base.Scorer`."""

from typing import Any

from pyod_fold import FOLD, CyFA, SpectralCyFA

from .base import Scorer


class FOLDScorer(Scorer):
    """`pyod_fold.FOLD` as a Darts scorer.

    Parameters
    ----------
    backbone : "linear", "dlinear", torch module or Darts global forecaster
        In a `ForecastingAnomalyModel`, pass the model's own forecaster.
    component_wise : bool
        Whether to score each component apart, under its own name.
    **parameters
        Any of `FOLD`'s other parameters.

    Examples
    --------
    >>> import numpy as np
    >>> from darts import TimeSeries
    >>> signal = np.sin(np.arange(4000) / 8) + np.random.default_rng(0).normal(0, 0.1, 4000)
    >>> signal[3000:3040] = 0
    >>> series = TimeSeries.from_values(signal)
    >>> len(FOLDScorer().fit(series[:2000]).alarms(series))
    1
    """

    def __init__(
        self, backbone: Any = "linear", *, component_wise: bool = False, **parameters: Any
    ) -> None:
        super().__init__(FOLD(backbone, **parameters), component_wise)


class CyFAScorer(Scorer):
    """`pyod_fold.CyFA` as a Darts scorer. It takes `component_wise` and `CyFA`'s parameters."""

    def __init__(self, *, component_wise: bool = False, **parameters: Any) -> None:
        super().__init__(CyFA(**parameters), component_wise)


class SpectralCyFAScorer(Scorer):
    """`pyod_fold.SpectralCyFA` as a Darts scorer. It takes `component_wise` and its parameters."""

    def __init__(self, *, component_wise: bool = False, **parameters: Any) -> None:
        super().__init__(SpectralCyFA(**parameters), component_wise)
