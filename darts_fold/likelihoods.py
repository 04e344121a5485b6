"""What a likelihood's parameters say of a forecast, and which readings it can learn from."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from darts.utils.likelihood_models.sklearn import SKLearnLikelihood
from torch import Tensor, distributions

from .inspection import forecasters, is_ensemble, parts

# Darts gives each law's parameters in the order in which torch takes them.
_LAWS = {name.lower(): getattr(distributions, name) for name in distributions.__all__}
_LAWS["gaussian"] = distributions.Normal


class Support(NamedTuple):
    """The values that a law can take."""

    law: str
    high: float
    """The lowest is always 0."""
    is_whole: bool = False
    is_scalable: bool = False
    """Whether the law stays of its kind when readings are multiplied."""


_SUPPORTS = [
    Support("bernoulli", 1, is_whole=True),
    *(Support(law, 1) for law in ("beta", "continuousbernoulli", "dirichlet")),
    *(Support(law, np.inf, is_whole=True) for law in ("negativebinomial", "geometric")),
    Support("poisson", np.inf),  # Its loss also takes rates.
    *(
        Support(law, np.inf, is_scalable=True)
        for law in ("exponential", "gamma", "halfnormal", "lognormal", "weibull", "tweedie")
    ),
]
"""The narrowest come first."""


def moments(likelihood: Any, output: Tensor) -> tuple[Tensor, Tensor | None]:
    """Turn a route's output into a point forecast and, given a likelihood, its variance."""
    if likelihood is None:
        return output, None
    parameters = output.unflatten(2, (-1, len(likelihood.parameter_names)))
    if hasattr(likelihood, "quantiles"):
        quantiles = parameters.sort().values  # They can cross.
        variance = (quantiles - quantiles.mean(-1, keepdim=True)).square().mean(-1)
        return quantiles[..., likelihood.quantiles.index(0.5)], variance
    first, last, name = parameters[..., 0], parameters[..., -1], likelihood.type.value
    if name == "cauchy":  # It has no moments.
        return first, last.square()
    if name == "gaussian" and isinstance(likelihood, SKLearnLikelihood):
        return first, last  # What a regression model calls sigma is CatBoost's variance.
    law = _LAWS[name](*parameters.unbind(-1), validate_args=False)
    return law.mean, law.variance


def point_forecast(likelihood: Any, output: Tensor) -> Tensor:
    """Return what a member gives its ensemble: the mean, or the quantile that it calls 0.5."""
    if hasattr(likelihood, "quantiles"):
        return output[..., likelihood.quantiles.index(0.5) :: len(likelihood.quantiles)]
    return moments(likelihood, output)[0]


@contextmanager
def without_sampling(model: Any) -> Iterator[None]:
    """Have an ensemble's members give their point forecasts, whatever else is in the batch.

    A network would draw a sample, and a Gaussian regression would mix up the series' outputs.
    """
    likelihoods = [part.likelihood for part in parts(model)] if is_ensemble(model) else []
    with ExitStack() as restore:
        for likelihood in filter(None, likelihoods):
            is_regression = isinstance(likelihood, SKLearnLikelihood)
            name, stand_in = ("predict", _regress) if is_regression else ("sample", _not_a_sample)
            vars(likelihood)[name] = partial(stand_in, likelihood)
            restore.callback(vars(likelihood).pop, name, None)
        yield


def support_of(model: Any) -> Support | None:
    """Return the narrowest support among a model's likelihoods and losses, if any is bounded."""
    laws = {law for each in forecasters(model) for law in _laws_of(each)}
    return next((support for support in _SUPPORTS if support.law in laws), None)


def _not_a_sample(likelihood: Any, output: Tensor) -> Tensor:
    return point_forecast(likelihood, likelihood.predict_likelihood_parameters(output))


def _regress(likelihood: Any, model: Any, x: Any, **_: Any) -> np.ndarray:
    output = type(likelihood).predict(likelihood, model, x, 1, predict_likelihood_parameters=True)
    return point_forecast(likelihood, torch.tensor(output)).numpy()


def _laws_of(model: Any) -> Iterator[str]:
    if model.likelihood is not None:
        yield model.likelihood.type.value
    elif hasattr(estimator := getattr(model, "model", None), "get_params"):
        yield type(estimator).__name__.removesuffix("Regressor").lower()
        for name, value in model.model.get_params().items():
            if name in ("loss", "loss_function", "objective", "criterion"):
                yield from str(value).lower().split(":")  # As in XGBoost's "count:poisson".
