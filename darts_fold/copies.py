"""Copies of a user's model that write no files, and call none of its loggers or callbacks."""

import copy
from collections.abc import Iterator
from typing import Any

from darts.models.forecasting.conformal_models import ConformalModel
from darts.models.forecasting.forecasting_model import ForecastingModel
lazy from darts.utils.likelihood_models import QuantileRegression

from .inspection import is_ensemble, is_fitted, is_foundation, is_torch, parts
from .networks import networks_of, reattach

_NO_FILES = {"save_checkpoints": False, "force_reset": False, "log_tensorboard": False}
_NO_REPORTS = {"logger": False, "enable_checkpointing": False, "profiler": None}
_HARDWARE = ("accelerator", "precision")
_SHAPING_CALLBACKS = ("EarlyStopping", "GradientAccumulationScheduler", "StochasticWeightAveraging")
"""Those of Lightning's own that change what is learnt, and do nothing else."""
_QUANTILES = [0.1, 0.5, 0.9]


def inert_copy(model: Any) -> Any:
    """Copy a model with its networks, but without its loggers, callbacks and conformal wrappers."""
    # deepcopy takes these as copied already. Even to copy a logger can start its experiment.
    stand_ins: dict[int, Any] = {}
    for part in filter(is_torch, _with_templates(model)):
        if given := part.model_params.get("pl_trainer_kwargs"):
            stand_ins[id(given)] = _inert_trainer(given)
        reporters = (part.trainer_params.get(name) for name in ("logger", "profiler"))
        stand_ins |= {id(each): None for each in reporters if not isinstance(each, int | str)}
    twin, networks = copy.deepcopy((model, networks_of(model)), stand_ins)
    reattach(twin, networks)
    return _unwrapped(twin)


def freeze(model: Any) -> None:
    """Leave a private copy with only what it needs to forecast."""
    for part in _with_templates(model):
        if is_torch(part):
            kept = {key: value for key, value in part.trainer_params.items() if key in _HARDWARE}
            part.trainer_params = kept | _NO_REPORTS | {"devices": 1, "callbacks": []}
            part.save_checkpoints, part.trainer = False, None
            part.model_params["pl_trainer_kwargs"] = None  # Or unpickling brings callbacks back.
        elif is_ensemble(part):
            part.train_num_samples = 1  # Members give their point forecasts.


def untrained(model: Any, seed: int, components: list[str]) -> Any:
    """Build an inert copy's like anew, with a seed wherever it has none."""
    parameters = dict(model.model_params)
    if is_torch(model):
        trainer = _inert_trainer(parameters.get("pl_trainer_kwargs") or {})
        parameters |= _NO_FILES | {"model_name": None, "pl_trainer_kwargs": trainer}
    if (is_torch(model) or "random_state" in parameters) and parameters.get("random_state") is None:
        parameters["random_state"] = seed
    if is_torch(model) and is_foundation(model) and model.likelihood is None:
        parameters["likelihood"] = QuantileRegression(_QUANTILES)

    if is_ensemble(model):
        # Members that are alike but for chance must stay unlike.
        parameters["forecasting_models"] = [
            member if is_fitted(member) else untrained(member, seed + number, components)
            for number, member in enumerate(model.forecasting_models)
        ]
        if model.ensemble_model is not None:
            parameters["regression_model"] = untrained(model.ensemble_model, seed, components)
    elif not is_torch(model):
        parameters = _regression_parameters(parameters, components)
    return type(model)(**parameters)


def _regression_parameters(parameters: dict[str, Any], components: list[str]) -> dict[str, Any]:
    """Drop the boosting libraries' callbacks and files, and the lags of other components."""
    parameters = {
        name: value
        for name, value in parameters.items()
        if name not in ("callbacks", "allow_writing_files", "save_snapshot")
    }
    estimator: Any = parameters.get("model")
    if type(estimator).__module__.startswith("catboost"):
        estimator.set_params(allow_writing_files=False)
    lags = parameters.get("lags")
    if isinstance(lags, dict) and len(components) == 1:  # Each is scored apart.
        own = {name: lags[name] for name in (*components, "default_lags") if name in lags}
        parameters["lags"] = own or lags
    return parameters


def _inert_trainer(given: dict[str, Any]) -> dict[str, Any]:
    callbacks = [
        copy.deepcopy(callback)
        for callback in given.get("callbacks") or ()
        if type(callback).__module__.startswith("pytorch_lightning.")
        and type(callback).__name__ in _SHAPING_CALLBACKS
    ]
    return given | _NO_REPORTS | {"callbacks": callbacks}


def _with_templates(model: Any) -> Iterator[Any]:
    """Yield a model's parts, and the copies of them that Darts keeps among its parameters."""
    for part in parts(model):
        yield part
        for value in part.model_params.values():
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, ForecastingModel):
                    yield from _with_templates(each)


def _unwrapped(model: Any) -> Any:
    """Take the forecaster out of a conformal model.

    The wrapper's median is that forecaster's. Its intervals come from a far longer history than
    a context, and FOLD calibrates the errors itself.
    """
    if isinstance(model, ConformalModel):
        return _unwrapped(model.model)
    if is_ensemble(model):
        model.forecasting_models = list(map(_unwrapped, model.forecasting_models))
    return model
