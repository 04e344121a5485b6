"""Any global Darts forecaster as FOLD's backbone."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries

from pyod_fold.core.backbones.probe import Pretrained
from pyod_fold.core.data.rows import Rows
from pyod_fold.core.training import Training
from pyod_fold.reading import Table

from .copies import inert_copy
from .covariates import trained_columns
from .frequency import Frequency
from .frozen import DartsBackbone
from .inspection import (
    KINDS,
    check_usable,
    context_of,
    has_encoders,
    horizon_of,
    is_fitted,
    remembered,
    trained_components,
)
from .networks import networks_of
from .route_check import on_fastest_route, sample_windows
from .statics import in_model_order, shared_by
from .training import Trained, train

_CHECKED_ROWS = 4096


def prepare(
    model: Any,
    table: Table,
    series: list[Rows],
    training: Callable[[], Training],
    recalls_covariates: bool = True,
) -> Pretrained:
    """Freeze a copy of a model, which is first trained if it has not been."""
    check_usable(model)
    rows = max(series, key=len)
    if is_fitted(model):
        trained = Trained(inert_copy(model), np.zeros(rows.width), np.ones(rows.width))
    else:
        components = list(map(str, table.layout.names))
        order = _column_order(model, components, rows.width)  # Its members may be fitted.
        trained = train(model, training(), _frequency(model, table, rows, KINDS), components, order)
    backbone = _frozen(trained, table, series)
    backbone.recalls_covariates = recalls_covariates
    for each in series:  # So that missing covariates are reported before anything is fitted.
        if len(each) >= backbone.context:
            backbone.covariates(sample_windows(backbone, each, torch.zeros(1, 1, len(each))))
    readings = pd.DataFrame(rows.values[:_CHECKED_ROWS]).ffill().bfill().fillna(0)
    return Pretrained(on_fastest_route(backbone, rows, torch.tensor(readings.to_numpy().T)[None]))


def _frozen(trained: Trained, table: Table, series: list[Rows]) -> DartsBackbone:
    model, rows = trained.model, max(series, key=len)
    components = list(map(str, table.layout.names))
    order = _column_order(model, components, rows.width)
    names = trained_columns(model, rows.covariates)
    statics = [in_model_order(each.covariates.get("static"), components, order) for each in series]
    static = shared_by(statics)
    # Of several series, Darts keeps the first one's, which say nothing of this one.
    if all(each is None for each in statics) and remembered(model, "training_series") is not None:
        static = remembered(model, "static_covariates")
    return DartsBackbone(
        context=context_of(model) + model.output_chunk_shift,
        horizon=horizon_of(model),
        model=model,
        networks=networks_of(model),
        frequency=_frequency(model, table, rows, list(names)),
        components=components,
        order=order,
        location=trained.location,
        scale=trained.scale,
        covariate_names=names,
        static=static,
    )


def _frequency(model: Any, table: Table, rows: Rows, kinds: Sequence[str]) -> Frequency | None:
    """Return how to place rows in time, if the model has encoders or covariates of these kinds."""
    offered = ((rows.covariates.get(k), remembered(model, f"{k}_covariate_series")) for k in kinds)
    covariates = [given if given is not None else kept for given, kept in offered]
    if all(each is None for each in covariates) and not has_encoders(model):
        return None
    known = [each.time_index for each in covariates if isinstance(each, TimeSeries)]
    own = remembered(model, "training_series")
    if own is not None and own.has_datetime_index and rows.clock.unit == "date":
        known.append(own.time_index)
    return Frequency.of(table, rows, known)


def _column_order(model: Any, components: list[str], width: int) -> list[int]:
    trained = trained_components(model)
    expected = len(trained) if trained else remembered(model, "output_dim") or width
    if expected != width:
        raise ValueError(
            f"backbone was fitted on {expected} components{f', {trained}' if trained else ''}, "
            f"but the data has {width}. Pass the same ones."
        )
    if trained and set(components) == set(trained):
        return [components.index(name) for name in trained]
    return list(range(width))
