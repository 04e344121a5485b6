"""Three ways to forecast many contexts with a Darts model.

Each takes contexts of shape (batch, rows, components), and returns (batch, horizon, components x
parameters): the forecast, or its likelihood's parameters. `public` always works. The others are
20 to 80 times as fast, but lean on Darts' internals, so they are checked against it before use.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries
from torch import Tensor

from .covariates import KINDS, Covariates

_NETWORK_BATCH = 512


def public(model: Any, contexts: Tensor, around: Covariates) -> Tensor:
    """Call `predict` on a list of series."""
    dtype = _numpy_dtype(model)
    static = around.given["static"]
    series = [
        TimeSeries(
            around.index[stop - len(context) : stop].copy(),
            context,
            components=_component_names(model, static, context.shape[1]),
            static_covariates=None if static is None else static,
        )
        for context, stop in zip(contexts.cpu().numpy().astype(dtype), around.stops, strict=True)
    ]
    covariates = {
        f"{kind}_covariates": [around.given[kind].astype(dtype)] * len(series)
        for kind in KINDS
        if around.given[kind] is not None
    }
    with quietly():
        forecasts = model.predict(
            horizon_of(model),
            series,
            predict_likelihood_parameters=model.likelihood is not None,
            verbose=False,
            show_warnings=False,
            **covariates,
        )
    return torch.from_numpy(np.stack([forecast.values() for forecast in forecasts])).to(contexts)


def network(model: Any, contexts: Tensor, around: Covariates) -> Tensor:
    """Call a torch model's module in large batches."""
    from darts.utils.data.torch_datasets.utils import ModuleStage, PLModuleInput

    module, shift = model.model.to(contexts.device).eval(), model.output_chunk_shift
    past = np.arange(-contexts.shape[1], 0)
    static = around.given["static"]
    inputs = {
        "past_target": contexts,
        "past_covariates": around.lagged("past", past),
        "historic_future_covariates": around.lagged("future", past),
        "future_covariates": around.lagged("future", shift + np.arange(horizon_of(model))),
        "static_covariates": None if static is None else np.tile(static, (len(contexts), 1, 1)),
    }
    tensors = {
        name: torch.as_tensor(value).to(contexts.device, module.dtype)
        for name, value in inputs.items()
        if value is not None
    }
    outputs = []
    for first in range(0, len(contexts), _NETWORK_BATCH):
        batch = {
            name: part[first : first + _NETWORK_BATCH].contiguous()
            for name, part in tensors.items()
        }
        with torch.no_grad():
            outputs.append(module(PLModuleInput(**batch, stage=ModuleStage.PREDICT)).prediction)
    output = torch.cat(outputs)
    if model.likelihood is not None:
        output = model.likelihood.predict_likelihood_parameters(output)
    return output.flatten(2).to(contexts)


def tabular(model: Any, contexts: Tensor, around: Covariates) -> Tensor:
    """Build a regression model's lagged features, and call its estimator."""
    count, lags, static = len(contexts), model.lags, around.given["static"]
    parts: list[Any] = [contexts.cpu().numpy()[:, lags.get("target", [])]]
    parts += [around.lagged(kind, lags[kind]) for kind in KINDS if kind in lags]
    if static is not None:
        parts.append(np.tile(static.to_numpy().T, (count, 1, 1)))
    features = np.concatenate([part.reshape(count, -1) for part in parts], axis=1)
    output = model._predict(features, 1, predict_likelihood_parameters=model.likelihood is not None)
    return torch.tensor(output).to(contexts)


ROUTES: dict[str, Callable[[Any, Tensor, Covariates], Tensor]] = {
    "network": network,
    "tabular": tabular,
    "public": public,
}


def horizon_of(model: Any) -> int:
    """Return how many rows the model forecasts in one pass."""
    return int(model.output_chunk_length or 1)


def moments(model: Any, output: Tensor) -> tuple[Tensor, Tensor | None]:
    """Turn a route's output into a point forecast and, given a likelihood, its variance."""
    likelihood = model.likelihood
    if likelihood is None:
        return output, None
    parameters = output.unflatten(2, (-1, len(likelihood.parameter_names)))
    if hasattr(likelihood, "quantiles"):
        quantiles = parameters.sort().values  # They can cross.
        variance = (quantiles - quantiles.mean(-1, keepdim=True)).square().mean(-1)
        return quantiles[..., quantiles.shape[-1] // 2], variance
    first, last = parameters[..., 0], parameters[..., -1]
    match likelihood.type.value:
        case "poisson":
            return first, first
        case "gaussian" | "cauchy":
            return first, last.square()
        case "negativebinomial":
            law = torch.distributions.NegativeBinomial(first, last, validate_args=False)
        case _:
            law = likelihood._distr_from_params(parameters.unbind(-1))
    return law.mean, law.variance


@contextmanager
def quietly() -> Iterator[None]:
    """Keep Lightning from announcing the hardware at every call."""
    loggers = [
        logging.getLogger(f"{name}.utilities.rank_zero")
        for name in ("pytorch_lightning", "lightning_fabric")
    ]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def _numpy_dtype(model: Any) -> type:
    is_single = getattr(getattr(model, "model", None), "dtype", None) == torch.float32
    return np.float32 if is_single else np.float64


def _component_names(model: Any, static: pd.DataFrame | None, width: int) -> pd.Index | None:
    if model.training_series is not None:
        return model.training_series.components
    return static.index if static is not None and len(static) == width else None
