"""Any global Darts forecaster as FOLD's backbone."""

import copy
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from darts import TimeSeries
from darts.models.forecasting.forecasting_model import GlobalForecastingModel
from torch import Tensor, nn

from pyod_fold.core.backbones.base import Backbone, Trainer
from pyod_fold.core.backbones.linear import Linear
from pyod_fold.core.backbones.module import NETWORK_LOCK, dropout_layers, dropout_variance
from pyod_fold.core.rows import Rows
from pyod_fold.core.state import saved_as
from pyod_fold.core.training import Training
from pyod_fold.core.windows import Block, Windows
from pyod_fold.reading import Table

from .covariates import (
    KINDS,
    Calendar,
    MissingCovariatesError,
    Surroundings,
    has_encoders,
    needs,
    trained_columns,
)
from .networks import networks_of, reattach, whole_copy
from .routes import ROUTES, horizon_of, moments, quietly

_QUANTILES = [0.1, 0.5, 0.9]


@saved_as("darts_backbone")
@dataclass
class DartsBackbone(Backbone):
    """A private copy of a fitted Darts model."""

    context: int
    horizon: int
    model: Any
    networks: list[nn.Module | None]
    calendar: Calendar | None
    """None if the model has no use for time."""
    order: list[int]
    """The data's columns, in the order in which the model takes them."""
    covariate_names: dict[str, list[str]]
    route: str = "public"

    def __post_init__(self) -> None:
        reattach(self.model, self.networks)

    @property
    def uncertainty(self) -> str | None:
        """Where `variance` comes from."""
        if self.model.likelihood is not None:
            return "quantiles" if hasattr(self.model.likelihood, "quantiles") else "likelihood"
        affordable = self.route == "network" and not self.is_costly
        return "dropout" if affordable and dropout_layers(self.model.model) else None

    @property
    def is_costly(self) -> bool:
        """Whether this is a foundation model."""
        return _is_foundation(self.model)

    def forecast(self, contexts: Tensor, at: Windows) -> Tensor:
        """Return the point forecast: a likelihood's mean, or the median of quantiles."""
        return self._channels_first(moments(self.model, self.output(contexts, at))[0])

    def variance(self, contexts: Tensor, at: Windows, seed: int) -> Tensor:
        """Return the variance from the likelihood, the quantiles or Monte Carlo dropout."""
        if self.uncertainty == "dropout":
            return dropout_variance(self.model.model, self.forecast, contexts, at, seed)
        if self.uncertainty is None:
            return super().variance(contexts, at, seed)
        variance = moments(self.model, self.output(contexts, at))[1]
        assert variance is not None
        return self._channels_first(variance)

    def output(self, contexts: Tensor, at: Windows) -> Tensor:
        """Run the model, on contexts that end early if it is built to skip rows."""
        shift = self.model.output_chunk_shift
        read = replace(at, length=at.length - shift)
        inputs = contexts[self.order, :, : read.length].permute(1, 2, 0)
        reach = 1 + max(self.horizon + shift, self.model.extreme_lags[5] or 0)
        with NETWORK_LOCK:
            around = Surroundings.of(self.model, self.calendar, self.covariate_names, read, reach)
            return ROUTES[self.route](self.model, inputs, around)

    def _channels_first(self, values: Tensor) -> Tensor:
        return values.permute(2, 0, 1)[np.argsort(self.order).tolist()]


def prepare(model: Any, tables: list[Table], series: list[Rows]) -> Backbone | Trainer:
    """Freeze a fitted model, or return how to train a copy of an unfitted one."""
    if not isinstance(model, GlobalForecastingModel):
        raise ValueError(
            f"backbone must be a global Darts forecaster, and {type(model).__name__} is local: it "
            "is refitted for each series. Pass its historical_forecasts to "
            "FOLDScorer().fit_from_prediction and score_from_prediction instead."
        )
    if not model._fit_called:
        return partial(_train, model, Calendar.of(tables[0]))
    if hasattr(model, "trainer_params") and model.model is None:
        raise ValueError(
            "backbone has lost its network, as Darts' torch models do when copied or pickled. "
            "Pass the original, or one restored with the model's own load()."
        )
    rows = max(series, key=len)
    actuals = (
        rows.values if rows.inputs is None else np.hsplit(rows.inputs, 1 + rows.has_forecasts)[0]
    )
    order = _column_order(model, tables[0], actuals.shape[1])
    try:
        backbone = _frozen(whole_copy(model), Calendar.of(tables[0]), order, rows)
        for each in series:
            if len(each) >= backbone.context:
                _check_covariates(backbone, each)
    except MissingCovariatesError:
        if not rows.has_forecasts:
            raise
        # A pipeline keeps its covariates from the scorer, but its forecasts already hold them.
        return Linear.fit
    return _on_fastest_route(backbone, rows, torch.tensor(np.nan_to_num(actuals[:4096].T)))


def _train(
    model: Any, calendar: Calendar, training: Training, context: int, horizon: int
) -> Backbone:
    """Fit a copy on the standardised rows, so that units do not matter."""
    parameters = copy.deepcopy(model.model_params)
    if parameters.get("random_state") is None and (
        "random_state" in parameters or hasattr(model, "trainer_params")
    ):
        parameters["random_state"] = training.seed
    if _is_foundation(model) and model.likelihood is None:
        from darts.utils.likelihood_models import QuantileRegression

        parameters["likelihood"] = QuantileRegression(_QUANTILES)
    fresh = type(model)(**parameters)

    pieces = training.block.values.split(np.diff(training.firsts).tolist(), 1)
    longest = int(np.diff(training.firsts).argmax())
    shortest = min(fresh.min_train_series_length, len(training.series[longest]))
    kept = [pair for pair in zip(training.series, pieces, strict=True) if len(pair[0]) >= shortest]
    targets = []
    for rows, values in kept:
        first = _ticks(rows)[:1]
        index = calendar.around(first, 0, len(rows) - 1)[0]
        static = rows.covariates.get("static")
        static = static if static is None or len(static) == 1 else static.reset_index(drop=True)
        targets.append(TimeSeries(index, values.T.cpu().numpy(), static_covariates=static))
    covariates = {
        f"{kind}_covariates": [rows.covariates[kind].astype(np.float32) for rows, _ in kept]
        for kind in KINDS
        if training.series[0].covariates.get(kind) is not None
    }
    with quietly(), torch.enable_grad():
        fresh.fit(targets, verbose=training.verbose and not _is_foundation(model), **covariates)
    backbone = _frozen(fresh, calendar, list(range(training.channels)), training.series[longest])
    return _on_fastest_route(backbone, training.series[longest], pieces[longest].double())


def _frozen(model: Any, calendar: Calendar, order: list[int], rows: Rows) -> DartsBackbone:
    lags = model.extreme_lags
    context = max(
        1, *(-(lags[kind] or 0) for kind in (0, 2, 4)), getattr(model, "input_chunk_length", 1)
    )
    if not getattr(model, "multi_models", True):
        context += horizon_of(model) - 1
    names = {k: trained_columns(model, k, rows.covariates) for k in KINDS if needs(model, k)}
    uses_time = has_encoders(model) or names
    sizes = context + model.output_chunk_shift, horizon_of(model)
    return DartsBackbone(
        *sizes, model, networks_of(model), calendar if uses_time else None, order, names
    )


def _check_covariates(backbone: DartsBackbone, rows: Rows) -> None:
    ends = _windows(backbone, rows, torch.zeros(1, len(rows)))
    Surroundings.of(backbone.model, backbone.calendar, backbone.covariate_names, ends, 1)


def _on_fastest_route(backbone: DartsBackbone, rows: Rows, values: Tensor) -> DartsBackbone:
    """Take a fast route only if it gives what the public `predict` gives."""
    at = _windows(backbone, rows, values)
    expected = backbone.output(at.values, at)
    fast = replace(backbone, route="network" if backbone.networks[0] else "tabular")
    # Any failure means that this model's internals are not the ones that the route knows.
    with suppress(Exception):
        output = fast.output(at.values, at)
        tolerance = 1e-3 * float(values.std(dim=1).max()) + 1e-6
        if output.shape == expected.shape and torch.allclose(output, expected, 1e-5, tolerance):
            return fast
    return backbone


def _windows(backbone: DartsBackbone, rows: Rows, values: Tensor) -> Windows:
    """Return three contexts, from the start, middle and end of `values`."""
    length = values.shape[1]
    if length < backbone.context:
        raise ValueError(f"The backbone reads {backbone.context} rows, but a series has {length}.")
    nothing = np.zeros(length, dtype=bool)
    block = Block(0, values, nothing[None], nothing, _ticks(rows)[:length], None, rows.covariates)
    return Windows(
        block, backbone.context, np.linspace(0, length - backbone.context, 3).astype(int)
    )


def _ticks(rows: Rows) -> np.ndarray:
    return np.arange(len(rows)) if rows.times is None else rows.times


def _column_order(model: Any, table: Table, width: int) -> list[int]:
    if model.training_series is None:
        return list(range(width))
    trained, names = list(model.training_series.components), list(map(str, table.schema.names))
    if len(trained) != width:
        raise ValueError(
            f"backbone was fitted on {len(trained)} components, {trained}, but the data has "
            f"{width}. Pass the same ones."
        )
    return (
        [names.index(name) for name in trained]
        if set(names) == set(trained)
        else list(range(width))
    )


def _is_foundation(model: Any) -> bool:
    return any(cls.__name__ == "FoundationModel" for cls in type(model).__mro__)
