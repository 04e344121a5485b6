"""What a Darts model is made of, and what it reads."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from darts.models.forecasting.forecasting_model import ForecastingModel, GlobalForecastingModel

KINDS = ("past", "future")

_OWN_FORECASTS = "FOLDScorer().fit_from_prediction and score_from_prediction instead."


def parts(model: Any) -> Iterator[Any]:
    """Yield a model, and every Darts model inside it."""
    yield model
    held = getattr(model, "model", None), getattr(model, "ensemble_model", None)
    for inner in (*held, *getattr(model, "forecasting_models", ())):
        if isinstance(inner, ForecastingModel):
            yield from parts(inner)


def forecasters(model: Any) -> list[Any]:
    """Return the models that read the series: an ensemble's members, or else the model."""
    if not is_ensemble(model):
        return [model]
    return [each for member in model.forecasting_models for each in forecasters(member)]


def is_ensemble(model: Any) -> bool:
    """Tell whether a model combines the forecasts of others."""
    return hasattr(model, "forecasting_models")


def is_torch(model: Any) -> bool:
    """Tell whether a model has, or will have, a network that Lightning runs."""
    return hasattr(model, "trainer_params")


def is_foundation(model: Any) -> bool:
    """Tell whether a model is, or holds, a foundation model."""
    kinds = (cls for part in parts(model) for cls in type(part).__mro__)
    return any(cls.__name__ == "FoundationModel" for cls in kinds)


def is_fitted(model: Any) -> bool:
    """Tell whether a model can forecast. Darts has no public name for this."""
    return bool(model._fit_called)


def check_usable(model: Any) -> None:
    """Refuse a model that cannot forecast readings from any given context."""
    for part in parts(model):
        name = type(part).__name__
        if not isinstance(part, GlobalForecastingModel):
            remedy = "Pass its" if part is model else "Leave it out, or pass the ensemble's"
            raise ValueError(
                f"backbone must be a global Darts forecaster, and {name} is local: it is refitted "
                f"for each series. {remedy} historical_forecasts to {_OWN_FORECASTS}"
            )
        if hasattr(type(part), "class_labels"):
            raise ValueError(
                f"backbone must forecast readings, and {name} is a classifier: the distance "
                "between two labels means nothing. Pass a regression model, such as "
                f"{name.replace('Classifier', '')}, or no backbone."
            )
        if is_torch(part) and is_fitted(part) and part.model is None:
            raise ValueError(
                "backbone has lost its network, as Darts' torch models do when copied or pickled. "
                "Pass the original, or one restored with the model's own load()."
            )


def horizon_of(model: Any) -> int:
    """Return how many rows the model forecasts in one pass."""
    return int(model.output_chunk_length or 1)


def context_of(model: Any) -> int:
    """Return how many rows the model reads, of the series or of covariates."""
    if is_ensemble(model):
        return max(map(context_of, forecasters(model)))
    oldest = (-(model.extreme_lags[kind] or 0) for kind in (0, 2, 4))
    length = max(1, *oldest, getattr(model, "input_chunk_length", 1))
    # One estimator for all steps forecasts the nearer ones from older rows.
    return int(length if getattr(model, "multi_models", True) else length + horizon_of(model) - 1)


def reach_of(model: Any) -> int:
    """Return how many rows after a context the model may want covariates for."""
    return 1 + int(max(horizon_of(model) + model.output_chunk_shift, model.extreme_lags[5] or 0))


def dtype_of(model: Any) -> type[np.floating[Any]]:
    """Return the precision in which a fitted model takes its series."""
    networks = (each.model for each in forecasters(model) if is_torch(each))
    return np.float64 if all(each.dtype == torch.float64 for each in networks) else np.float32


def has_encoders(model: Any) -> bool:
    """Tell whether a model, or one inside it, makes covariates from the time index."""
    return any(part.add_encoders for part in parts(model))


def needs(model: Any, kind: str) -> bool:
    """Tell whether a fitted forecaster was given this kind of covariates, beyond its encodings."""
    if not getattr(model, f"uses_{kind}_covariates"):
        return False
    made = len(getattr(model.encoders, f"{kind}_components")) if has_encoders(model) else 0
    if hasattr(model, "input_dim") and model.input_dim:
        return bool(model.input_dim[kind] > made)
    if (sample := getattr(model, "train_sample", None)) is not None:
        return bool(getattr(sample, f"{kind}_covariates").shape[-1] > made)
    return not made


def remembered(model: Any, attribute: str) -> Any:
    """Return what a model, or else one of its members, has kept of the data of its fit."""
    kept = (getattr(each, attribute, None) for each in (model, *forecasters(model)))
    return next((each for each in kept if each is not None), None)


def trained_components(model: Any) -> list[str] | None:
    """Return the names of the components that a model was fitted on, if any trace is left."""
    if (series := remembered(model, "training_series")) is not None:
        return list(series.components)
    if labels := remembered(model, "lagged_label_names"):
        return list(dict.fromkeys(label.rpartition("_target_hrz")[0] for label in labels))
    static = remembered(model, "static_covariates")
    return list(static.index) if static is not None and len(static) > 1 else None
