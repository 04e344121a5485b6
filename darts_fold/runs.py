"""The Darts side of `pyod_fold.compare`."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from darts import TimeSeries
from darts.ad.anomaly_model.anomaly_model import AnomalyModel
from darts.ad.scorers.scorers import AnomalyScorer

from pyod_fold.core.data.rows import Floats, Mask
from pyod_fold.reading import Table

from .base import Scorer
from .networks import networks_of, reattach

_Scored = tuple[Floats, Mask | None, float]


def runner(template: Any) -> Callable[[Table, Any, int], _Scored]:
    """Return what fits a copy of a scorer or anomaly model on a series' first rows.

    That gives every row's score, and the flags and look-ahead where the scorer has its own.
    """
    # A model would lose its networks on the way to another process, so they travel beside it.
    networks = networks_of(template.model) if isinstance(template, AnomalyModel) else []
    return partial(_run, template, networks)


def parameters(value: Any) -> dict[str, Any]:
    """Return the settings of a scorer, an anomaly model or a forecaster."""
    if isinstance(value, AnomalyModel):
        return {"model": value.model, "scorer": value.scorers[0]}
    if isinstance(value, Scorer):
        return {"detector": value.detector, "component_wise": value.component_wise}
    if isinstance(value, AnomalyScorer):  # These keep no record of their arguments.
        public = {name: each for name, each in vars(value).items() if not name.startswith("_")}
        settings = public | {"component_wise": not value.is_univariate}
        return {name: each for name, each in settings.items() if name != "width_trained_on"}
    return dict(getattr(value, "model_params", {}))


def _run(template: Any, networks: list[Any], table: Table, original: Any, length: int) -> _Scored:
    series = original if isinstance(original, TimeSeries) else _as_series(table)
    if isinstance(template, AnomalyModel):
        if len(template.scorers) != 1:
            raise ValueError("An anomaly model needs exactly one scorer here. Pass one for each.")
        model, networks = copy.deepcopy((template, networks))
        reattach(model.model, networks)
        untrained = hasattr(model.model, "fit") and not getattr(model.model, "_fit_called", False)
        model.fit(series[:length], allow_model_training=untrained)
        scorer, scored = model.scorers[0], model.score(series)
    elif template.is_trainable:
        scorer = copy.deepcopy(template)
        scorer.fit(series[:length])
        scored = scorer.score(series)
    else:
        raise ValueError(f"{template} needs predictions. Put it in a ForecastingAnomalyModel.")

    # Scores lack the first rows, so place them by their times.
    places = series.time_index.get_indexer(scored.time_index)
    scores = np.full(len(series), np.nan)
    scores[places] = scored.values().max(axis=1)
    if not isinstance(scorer, Scorer):
        return scores, None, np.nan
    flags = np.zeros(len(series), dtype=bool)
    flags[places] = (scored.values() > scorer.threshold_).any(axis=1)
    return scores, flags, scorer.lookahead_


def _as_series(table: Table) -> TimeSeries:
    """Keep the timestamps if they are even, as Darts requires, and otherwise count rows."""
    names = list(map(str, table.layout.names))
    if getattr(table.stamps, "inferred_freq", None):
        return TimeSeries(table.stamps, table.rows.values, components=names)
    return TimeSeries.from_values(table.rows.values, names)
