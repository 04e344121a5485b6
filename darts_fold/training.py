"""Train a copy of an unfitted Darts model on FOLD's training rows."""

import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries

from pyod_fold.core.data.rows import Floats, Ints, Rows
from pyod_fold.core.training import Training

from .copies import inert_copy, untrained
from .covariates import available, placed, trained_columns
from .frequency import Frequency
from .inspection import KINDS, context_of, forecasters, is_fitted, is_foundation, is_torch, reach_of
from .isolation import isolated
from .likelihoods import Support, support_of
from .statics import as_trained, in_model_order

_HELD_OUT = 0.2
_INSIDE = 1e-6  # Most continuous laws have no density at their bounds. float32 still resolves this.


class Trained(NamedTuple):
    """A fitted copy, which reads `location + scale * readings`."""

    model: Any
    location: Floats
    scale: Floats


class _Piece(NamedTuple):
    target: TimeSeries
    covariates: dict[str, TimeSeries]


def train(
    model: Any,
    training: Training,
    frequency: Frequency | None,
    components: list[str],
    order: list[int],
) -> Trained:
    """Fit a copy, in standardised units if the model can take them, on the columns in `order`."""
    with isolated(training.seed):
        fresh = untrained(inert_copy(model), training.seed, components)
    if support := support_of(fresh):
        _check(support, training, components)
    location, scale = _units(fresh, support, training)

    offered = training.series[0].covariates
    names = {
        kind: list(available(fresh, kind, offered, False).components)
        for kind in KINDS
        if offered.get(kind) is not None
    } | trained_columns(fresh, offered)
    pieces: list[_Piece] = []
    for rows, block in zip(training.series, training.blocks, strict=True):
        values = location + scale * block.values[0].T.cpu().numpy()
        values = _within(support, values)[:, order].astype(_dtype(fresh))
        static = in_model_order(rows.covariates.get("static"), components, order)
        if pieces and static is not None:
            static = as_trained(static, pieces[0].target.static_covariates)
        labels = {"components": [components[n] for n in order], "static_covariates": static}
        sources = {k: available(fresh, k, rows.covariates, True, own) for k, own in names.items()}
        for index, places, covariates in _stretches(fresh, frequency, rows, sources):
            typed = {kind: each.astype(values.dtype) for kind, each in covariates.items()}
            pieces.append(_Piece(TimeSeries(index, values[places], **labels), typed))

    shortest = min(fresh.min_train_series_length, max(len(each.target) for each in pieces))
    pieces = [each for each in pieces if len(each.target) >= shortest]
    arguments = _with_validation(pieces, shortest) if _validates(fresh) else _arguments(pieces)
    with isolated(training.seed), torch.enable_grad():
        # None leaves it to the model's own settings.
        fresh.fit(
            **arguments, verbose=None if training.verbose and not is_foundation(fresh) else False
        )

    # Darts would recall what it was given: a cut of the covariates, on an index of ours.
    for kind, series in sources.items():
        for each in (fresh, *forecasters(fresh)):
            recalls = len(training.series) == 1 and getattr(each, f"uses_{kind}_covariates")
            setattr(each, f"{kind}_covariate_series", series if recalls else None)
    mean, deviation = _statistics(training)
    return Trained(fresh, location - scale * mean / deviation, scale / deviation)


def _statistics(training: Training) -> tuple[Floats, Floats]:
    """Return what standardised the rows. A constant has only its value for a scale."""
    scaler = training.intake.scaler
    scale = scaler.scale.where(~scaler.constant, scaler.location.abs() + (scaler.location == 0))
    return scaler.location.flatten().cpu().numpy(), scale.flatten().cpu().numpy()


def _units(model: Any, support: Support | None, training: Training) -> tuple[Floats, Floats]:
    """Return what turns standardised rows into those that the model is to be trained on."""
    location, scale = _statistics(training)
    has_fitted_members = any(map(is_fitted, forecasters(model)))
    if has_fitted_members or (support and not support.is_scalable):
        return location, scale
    if support:  # Positive readings may be rescaled, but not shifted.
        size = np.where(location > 0, location, 1)
        return location / size, scale / size
    return np.zeros_like(location), np.ones_like(scale)


def _check(support: Support, training: Training, components: list[str]) -> None:
    """Refuse a channel that the law cannot describe. Stray readings are only clipped."""
    readings = np.concatenate([rows.values for rows in training.series])
    quartiles = np.nanquantile(readings, [0.25, 0.75], axis=0, method="nearest")
    for name, (low, high) in zip(components, quartiles.T, strict=True):
        if low < 0 or high > support.high:
            raise ValueError(
                f"backbone follows a {support.law} law, for readings from 0 to {support.high}, "
                f"but column {name!r} often holds values such as {low if low < 0 else high:.4g}. "
                "Give it another likelihood, or none."
            )


def _within(support: Support | None, values: Floats) -> Floats:
    if support is None:
        return values
    if support.is_whole:
        return values.round().clip(0, support.high)
    return values.clip(_INSIDE, support.high - _INSIDE)


def _dtype(model: Any) -> type[np.floating[Any]]:
    networks = list(filter(is_torch, forecasters(model)))
    is_double = any("64" in str(each.trainer_params.get("precision")) for each in networks)
    return np.float64 if is_double else np.float32


def _stretches(
    model: Any, frequency: Frequency | None, rows: Rows, sources: dict[str, TimeSeries]
) -> Iterator[tuple[pd.Index, Ints, dict[str, TimeSeries]]]:
    """Yield even indexes, the row that stands in each of their places, and the covariates."""
    numbers = np.arange(len(rows))
    if frequency is None:
        yield pd.RangeIndex(len(rows)), numbers, {}
        return
    spans = np.stack([numbers if rows.times is None else rows.times] * 2)
    for which, around in placed(model, frequency, sources, spans, rows.clock, 1):
        places = around.stops - 1
        # The row before a gap stands in, as for a missing reading, unless it would fill a context.
        cuts = np.flatnonzero(np.diff(places) > max(2, context_of(model))) + 1
        for own in np.split(places, cuts):
            first, stop = int(own[0]), int(own[-1]) + 1
            latest = places.searchsorted(np.arange(first, stop), side="right") - 1
            covariates = {
                kind: each[first : stop + reach_of(model)] for kind, each in around.given.items()
            }
            yield around.index[first:stop], which[latest], covariates


def _validates(model: Any) -> bool:
    """Tell whether training watches a validation set, to stop early or to slow down."""
    parameters = model.model_params
    if not is_torch(model):
        stops = any(value for name, value in parameters.items() if "early_stopping" in name)
        return stops and "val_series" in inspect.signature(model.fit).parameters
    watched = [getattr(each, "monitor", "") for each in model.trainer_params["callbacks"]]
    if parameters.get("lr_scheduler_cls") is torch.optim.lr_scheduler.ReduceLROnPlateau:
        watched.append((parameters.get("lr_scheduler_kwargs") or {}).get("monitor", "val_loss"))
    return any(name.startswith("val_") for name in watched)


def _with_validation(pieces: list[_Piece], shortest: int) -> dict[str, Any]:
    """Hold out the end of each piece that has rows to spare."""
    kept, held = [], []
    for piece in pieces:
        cut = len(piece.target) - max(shortest, int(_HELD_OUT * len(piece.target)))
        kept.append(piece._replace(target=piece.target[:cut]) if cut >= shortest else piece)
        held += [piece._replace(target=piece.target[cut:])] if cut >= shortest else []
    if not held:
        raise ValueError(
            f"backbone watches a validation loss, which takes a series of {2 * shortest} rows. "
            "Pass more rows, or have it watch train_loss."
        )
    return _arguments(kept) | {f"val_{name}": each for name, each in _arguments(held).items()}


def _arguments(pieces: list[_Piece]) -> dict[str, Any]:
    return {"series": [piece.target for piece in pieces]} | {
        f"{kind}_covariates": [piece.covariates[kind] for piece in pieces]
        for kind in pieces[0].covariates
    }
