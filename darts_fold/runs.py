"""The Darts side of `pyod_fold.compare`."""

import copy
from typing import Any

import numpy as np
from darts import TimeSeries
from darts.ad.anomaly_model.anomaly_model import AnomalyModel

from pyod_fold.core.data.rows import Floats, Mask
from pyod_fold.reading import Table

from .base import Scorer
from .networks import networks_of, reattach

_CONTAMINATION = 0.1  # PyOD's default, for scorers that have no threshold of their own.


def run(template: Any, table: Table, original: Any, length: int) -> tuple[Floats, Mask, float]:
    """Fit a copy of a scorer or anomaly model, and return every row's score and flag.

    The third result is the look-ahead, where the scorer states one.
    """
    series = original if isinstance(original, TimeSeries) else _as_series(table)
    if isinstance(template, AnomalyModel):
        if len(template.scorers) != 1:
            raise ValueError("An anomaly model needs exactly one scorer here. Pass one for each.")
        model, networks = copy.deepcopy((template, networks_of(template.model)))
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
        return scores, scores > np.nanquantile(scores[:length], 1 - _CONTAMINATION), np.nan
    flags = np.zeros(len(series), dtype=bool)
    flags[places] = (scored.values() > scorer.threshold_).any(axis=1)
    return scores, flags, scorer.lookahead_


def _as_series(table: Table) -> TimeSeries:
    """Keep the timestamps if they are even, as Darts requires, and otherwise count rows."""
    names = list(map(str, table.layout.names))
    if getattr(table.stamps, "inferred_freq", None):
        return TimeSeries(table.stamps, table.rows.values, components=names)
    return TimeSeries.from_values(table.rows.values, names)
