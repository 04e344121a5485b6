"""Any global Darts forecaster as FOLD's backbone."""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from darts import TimeSeries
from darts.models.forecasting.forecasting_model import GlobalForecastingModel
from torch import Tensor, nn

from pyod_fold.core.backbones.base import Backbone, Dropout, Trainer
from pyod_fold.core.backbones.module import NETWORK_LOCK, dropout_layers, dropout_variance
from pyod_fold.core.backbones.probe import Pretrained
from pyod_fold.core.data.block import Block
from pyod_fold.core.data.rows import Rows
from pyod_fold.core.data.windows import Windows
from pyod_fold.core.training import Training
from pyod_fold.reading import Table

from .covariates import (
    KINDS,
    Covariates,
    Frequency,
    has_encoders,
    needs,
    trained_columns,
)
from .networks import networks_of, reattach, whole_copy
from .routes import ROUTES, horizon_of, moments, quietly

_QUANTILES = [0.1, 0.5, 0.9]


@dataclass
class DartsBackbone(Backbone):
    """A private copy of a fitted Darts model."""

    context: int
    horizon: int
    model: Any
    networks: list[nn.Module | None]
    frequency: Frequency | None
    """None if the model has no use for time."""
    order: list[int]
    """The data's columns, in the order in which the model takes them."""
    covariate_names: dict[str, list[str]]
    route: str = "public"
    recalls_covariates: bool = True
    """Whether the covariates of the model's own fit stand in when none are given."""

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
        return self._series_by_series(partial(self._moment, 0), contexts, at)

    def variance(self, contexts: Tensor, at: Windows, dropout: Dropout) -> Tensor:
        """Return the variance from the likelihood, the quantiles or Monte Carlo dropout."""
        if self.uncertainty is None:
            return super().variance(contexts, at, dropout)
        if self.uncertainty == "dropout":
            passes = partial(dropout_variance, self.model.model, self.forecast, dropout=dropout)
            return self._series_by_series(passes, contexts, at)
        return self._series_by_series(partial(self._moment, 1), contexts, at)

    def output(self, contexts: Tensor, at: Windows) -> Tensor:
        """Run the model on one series, on contexts that end early if it is built to skip rows."""
        shift = self.model.output_chunk_shift
        read = replace(at, length=at.length - shift)
        inputs = contexts[0, self.order, :, : read.length].permute(1, 2, 0)
        reach = 1 + max(self.horizon + shift, self.model.extreme_lags[5] or 0)
        with NETWORK_LOCK:
            return ROUTES[self.route](self.model, inputs, self.covariates(read, reach))

    def covariates(self, at: Windows, reach: int) -> Covariates:
        """Look up the covariates of one series' contexts."""
        names, recalls = self.covariate_names, self.recalls_covariates
        return Covariates.of(self.model, self.frequency, names, at, reach, recalls)

    def _moment(self, which: int, contexts: Tensor, at: Windows) -> Tensor:
        moment = moments(self.model, self.output(contexts, at))[which]
        assert moment is not None
        return moment.permute(2, 0, 1)[None, np.argsort(self.order).tolist()]

    def _series_by_series(
        self, run: Callable[[Tensor, Windows], Tensor], contexts: Tensor, at: Windows
    ) -> Tensor:
        """Each series has its own times and covariates, and none for its padding."""
        result = contexts.new_zeros(*contexts.shape[:-1], self.horizon)
        for number, length in enumerate(at.block.lengths):
            if count := int((at.starts + at.length <= length).sum()):
                own = slice(number, number + 1), slice(None), slice(count)
                result[own] = run(contexts[own], replace(at[:count], block=at.block.series(number)))
        return result


def prepare(
    model: Any, table: Table, series: list[Rows], recalls_covariates: bool = True
) -> Pretrained | Trainer:
    """Freeze a fitted model, or return how to train a copy of an unfitted one."""
    if not isinstance(model, GlobalForecastingModel):
        raise ValueError(
            f"backbone must be a global Darts forecaster, and {type(model).__name__} is local: it "
            "is refitted for each series. Pass its historical_forecasts to "
            "FOLDScorer().fit_from_prediction and score_from_prediction instead."
        )
    if not model._fit_called:
        return partial(_train, model, Frequency.of(table))
    if hasattr(model, "trainer_params") and model.model is None:
        raise ValueError(
            "backbone has lost its network, as Darts' torch models do when copied or pickled. "
            "Pass the original, or one restored with the model's own load()."
        )
    rows = max(series, key=len)
    order = _column_order(model, table, rows.width)
    backbone = _frozen(whole_copy(model), Frequency.of(table), order, rows)
    backbone.recalls_covariates = recalls_covariates
    for each in series:
        if len(each) >= backbone.context:
            backbone.covariates(_windows(backbone, each, torch.zeros(1, 1, len(each))), 1)
    values = torch.tensor(np.nan_to_num(rows.values[:4096].T))[None]
    return Pretrained(_on_fastest_route(backbone, rows, values))


def _train(
    model: Any, frequency: Frequency, training: Training, context: int, horizon: int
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

    pieces = [block.values for block in training.blocks]
    longest = int(np.diff(training.firsts).argmax())
    shortest = min(fresh.min_train_series_length, len(training.series[longest]))
    kept = [pair for pair in zip(training.series, pieces, strict=True) if len(pair[0]) >= shortest]
    targets = []
    for rows, values in kept:
        first = _ticks(rows)[:1]
        index = frequency.around(first, rows.clock, 0, len(rows) - 1)[0]
        static = rows.covariates.get("static")
        static = static if static is None or len(static) == 1 else static.reset_index(drop=True)
        targets.append(TimeSeries(index, values[0].T.cpu().numpy(), static_covariates=static))
    covariates = {
        f"{kind}_covariates": [rows.covariates[kind].astype(np.float32) for rows, _ in kept]
        for kind in KINDS
        if training.series[0].covariates.get(kind) is not None
    }
    with quietly(), torch.enable_grad():
        fresh.fit(targets, verbose=training.verbose and not _is_foundation(model), **covariates)
    backbone = _frozen(fresh, frequency, list(range(training.channels)), training.series[longest])
    return _on_fastest_route(backbone, training.series[longest], pieces[longest].double())


def _frozen(model: Any, frequency: Frequency, order: list[int], rows: Rows) -> DartsBackbone:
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
        *sizes, model, networks_of(model), frequency if uses_time else None, order, names
    )


def _on_fastest_route(backbone: DartsBackbone, rows: Rows, values: Tensor) -> DartsBackbone:
    """Take a fast route only if it gives what the public `predict` gives."""
    at = _windows(backbone, rows, values)
    expected = backbone.output(at.values, at)
    fast = replace(backbone, route="network" if backbone.networks[0] else "tabular")
    # Any failure means that this model's internals are not the ones that the route knows.
    with suppress(Exception):
        output = fast.output(at.values, at)
        tolerance = 1e-3 * float(values.std(dim=-1).max()) + 1e-6
        if output.shape == expected.shape and torch.allclose(output, expected, 1e-5, tolerance):
            return fast
    return backbone


def _windows(backbone: DartsBackbone, rows: Rows, values: Tensor) -> Windows:
    """Return three contexts, from the start, middle and end of `values`."""
    length = values.shape[-1]
    if length < backbone.context:
        raise ValueError(f"The backbone reads {backbone.context} rows, but a series has {length}.")
    nothing, times = torch.zeros(1, 1, length, dtype=torch.bool), torch.tensor(_ticks(rows))[None]
    signals = values, nothing, nothing, nothing[None], times[:, :length]
    block = Block(np.array([0]), np.array([length]), *signals, rows.clock, None, [rows.covariates])
    starts = np.linspace(0, length - backbone.context, 3).astype(int)
    return Windows(block, backbone.context, starts)


def _ticks(rows: Rows) -> np.ndarray:
    return np.arange(len(rows)) if rows.times is None else rows.times


def _column_order(model: Any, table: Table, width: int) -> list[int]:
    if model.training_series is None:
        return list(range(width))
    trained, names = list(model.training_series.components), list(map(str, table.layout.names))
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
