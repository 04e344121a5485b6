"""Ways to forecast many contexts with a Darts model.

Each takes contexts of shape (batch, rows, components), and returns (batch, horizon, components x
parameters): the forecast, or its likelihood's parameters. `public` always works. The others are
20 to 80 times as fast and leave the global random state alone, but lean on Darts' internals, so
they are checked against it before use.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from darts import TimeSeries
from torch import Tensor
lazy from darts.utils.data.torch_datasets.utils import ModuleStage, PLModuleInput

from .covariates import Covariates
from .inspection import context_of, dtype_of, horizon_of, is_ensemble, is_torch, reach_of
from .isolation import isolated
from .likelihoods import point_forecast, without_sampling

_NETWORK_BATCH = 512


def public(model: Any, contexts: Tensor, around: Covariates) -> Tensor:
    """Call `predict` on a list of series."""
    dtype, length, reach = dtype_of(model), contexts.shape[1], reach_of(model)
    series = [
        TimeSeries(around.index[stop - length : stop], context, static_covariates=around.static)
        for context, stop in zip(contexts.cpu().numpy().astype(dtype), around.stops, strict=True)
    ]
    # Encoders go over all the covariates of each series, so each gets only its own stretch.
    stretches = [slice(max(0, stop - length - 1), stop + reach) for stop in around.stops.tolist()]
    covariates = {
        f"{kind}_covariates": [given[stretch].astype(dtype) for stretch in stretches]
        for kind, given in around.given.items()
    }
    with isolated(), without_sampling(model):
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
    module, shift = model.model.to(contexts.device).eval(), model.output_chunk_shift
    past = np.arange(-contexts.shape[1], 0)
    inputs = {
        "past_target": contexts,
        "past_covariates": around.lagged("past", past),
        "historic_future_covariates": around.lagged("future", past),
        "future_covariates": around.lagged("future", shift + np.arange(horizon_of(model))),
        "static_covariates": _static(model, around),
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
    values = contexts.cpu().numpy()

    def lagged(kind: str, lags: np.ndarray) -> np.ndarray:
        return values[:, lags] if kind == "target" else around.lagged(kind, lags)

    return _regress(model, lagged, _static(model, around)).to(contexts)


def members(model: Any, contexts: Tensor, around: Covariates) -> Tensor:
    """Take each member of an ensemble by its own fast route, and combine their forecasts."""
    forecasts = []
    for member in model.forecasting_models:
        own = contexts[:, -context_of(member) :], around.of_member(member)
        output = ROUTES[fast_route(member)](member, *own)
        forecasts.append(point_forecast(member.likelihood, output)[:, : horizon_of(model)])
    if (combiner := model.ensemble_model) is None:
        return torch.stack(forecasts).mean(0)
    stacked, shift = torch.cat(forecasts, 2).cpu().numpy(), model.output_chunk_shift
    output = _regress(combiner, lambda _, lags: stacked[:, lags - shift], _static(combiner, around))
    return point_forecast(combiner.likelihood, output.to(contexts))


ROUTES: dict[str, Callable[[Any, Tensor, Covariates], Tensor]] = {
    "network": network,
    "tabular": tabular,
    "members": members,
    "public": public,
}


def fast_route(model: Any) -> str:
    """Return the name of the route that is meant for this kind of model."""
    return "members" if is_ensemble(model) else "network" if is_torch(model) else "tabular"


def _static(model: Any, around: Covariates) -> np.ndarray | None:
    if around.static is None or not model.uses_static_covariates:
        return None
    return np.tile(around.static.to_numpy(float), (len(around.stops), 1, 1))


def _regress(
    model: Any, lagged: Callable[[str, np.ndarray], np.ndarray], static: np.ndarray | None
) -> Tensor:
    """Call a regression model's estimator on what `lagged` gives for each kind of series."""
    outputs = []
    # One estimator for all steps forecasts the nearer ones from older rows.
    for delay in [0] if model.multi_models else range(horizon_of(model) - 1, -1, -1):
        features = []
        for kind in (kind for kind in ("target", "past", "future") if kind in model.lags):
            if by_component := model.component_lags.get(kind):
                each = enumerate(by_component.values())
                lags, columns = np.array(sorted((lag, n) for n, own in each for lag in own)).T
                distinct, which = np.unique(lags, return_inverse=True)
                features.append(lagged(kind, distinct - delay)[:, which, columns])
            else:
                features.append(lagged(kind, np.array(model.lags[kind]) - delay))
        if static is not None:
            features.append(static.transpose(0, 2, 1))
        outputs.append(_estimate(model, np.hstack([f.reshape(len(f), -1) for f in features])))
    return torch.from_numpy(np.concatenate(outputs, axis=1))


def _estimate(model: Any, features: np.ndarray) -> np.ndarray:
    """Do what the model's `_predict` does, short of setting NumPy's global generator."""
    if hasattr(model, "_format_samples"):  # It marks categorical columns.
        samples, _ = model._format_samples(features)
    else:
        samples = features
    if model.likelihood is None:
        return model.model.predict(samples).reshape(len(features), model.pred_dim, -1)
    return model.likelihood.predict(model, samples, 1, predict_likelihood_parameters=True)
