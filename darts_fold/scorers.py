"""The three scorers. Their methods are described in `darts_fold.base.Scorer`."""

import warnings
from dataclasses import replace
from typing import Any

from pyod_fold import FOLD, CyFA, SpectralCyFA
from pyod_fold.core.backbones.base import Trainer
from pyod_fold.core.backbones.linear import Linear
from pyod_fold.core.backbones.probe import Pretrained, Probe
from pyod_fold.core.recipes.base import Recipe
from pyod_fold.hosts import is_darts
from pyod_fold.reading import Table

from .arguments import sized
from .base import Recipes, Scorer
from .covariates import MissingCovariatesError
from .inspection import check_usable, context_of, is_fitted
from .pipeline import PipelineProbe, actuals


class FOLDScorer(Scorer):
    """`pyod_fold.FOLD` as a Darts scorer.

    Parameters
    ----------
    backbone : "linear", "dlinear", torch module or Darts global forecaster
        In a `ForecastingAnomalyModel`, pass the model's own forecaster.
    component_wise : bool
        Whether to score each component apart, under its own name.
    **parameters
        Any of `FOLD`'s other parameters. `window`, as in Darts' scorers, stands for `window_size`.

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
        super().__init__(FOLD(backbone, **sized(parameters)), component_wise)

    def _recipes(self, names: list[str], in_pipeline: bool) -> Recipes:
        """Have one backbone read every component's actuals, whichever of them is scored."""
        shared: Pretrained | Trainer | None = None

        def recipe(detector: Any, column: int, tables: list[Table]) -> Recipe:
            nonlocal shared
            backbone = shared = shared or _backbone(detector, tables, names, in_pipeline)
            if isinstance(backbone, Pretrained):
                columns = list(range(column, column + tables[0].rows.width))
                kind = PipelineProbe if in_pipeline else Probe
                backbone = Pretrained(backbone.backbone, columns, kind)
            return detector._recipe(tables, backbone)

        return recipe


class CyFAScorer(Scorer):
    """`pyod_fold.CyFA` as a Darts scorer. It takes `component_wise` and `CyFA`'s parameters."""

    def __init__(self, *, component_wise: bool = False, **parameters: Any) -> None:
        super().__init__(CyFA(**sized(parameters)), component_wise)


class SpectralCyFAScorer(Scorer):
    """`pyod_fold.SpectralCyFA` as a Darts scorer. It takes `component_wise` and its parameters."""

    def __init__(self, *, component_wise: bool = False, **parameters: Any) -> None:
        super().__init__(SpectralCyFA(**sized(parameters)), component_wise)


def _backbone(
    detector: FOLD, tables: list[Table], names: list[str], in_pipeline: bool
) -> Pretrained | Trainer:
    def whole(table: Table) -> Table:
        values = actuals(table.rows) if in_pipeline else table.rows.backbone_inputs
        rows = replace(table.rows, values=values, inputs=None, forecasts=None)
        return replace(table, rows=rows, layout=replace(table.layout, names=list(names)))

    rows = max(len(table.rows) for table in tables)
    if in_pipeline and is_darts(model := detector.backbone):
        check_usable(model)
        if is_fitted(model) and rows < 2 * context_of(model):
            return _unprobed(
                f"Only {rows} rows have a forecast, under two of the backbone's contexts",
                "more rows",
            )
    try:
        # A pipeline moves on to other covariates without telling its scorers.
        return detector._backbone(list(map(whole, tables)), recalls_covariates=not in_pipeline)
    except MissingCovariatesError:
        if not in_pipeline:
            raise
        return _unprobed("An anomaly model keeps its covariates from its scorers", "covariates=")


def _unprobed(cause: str, remedy: str) -> Trainer:
    warnings.warn(
        f"{cause}. The model's forecasts are still what is expected, but sensitivity comes from "
        f"the linear backbone. Give FOLDScorer {remedy}, or no backbone.",
        stacklevel=2,
    )
    return Linear.fit
