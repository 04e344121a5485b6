"""Robust least squares on a channel's recent rows, and on other channels where they help."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from ..data.rows import Floats, Mask
from ..kernels import compiled
from . import robust
from .records import HORIZONS, LAGS, MEMORY, SPANS

_AT_ONCE = 16  # Channels, whose features then stay in the cache.
_FOLDS = 4
_HUBER = 2.0  # Standard deviations, beyond which an error counts linearly.
_RIDGE = 1e-9
_WORTHWHILE = 0.97  # Of the held-out error of the simpler model.
_REFERENCE = LAGS + 1  # The moving average from which a wandering channel's moves are measured.
_ORDERS: tuple[list[int], ...] = ([], [0], [0, LAGS, LAGS + 1, LAGS + 2], list(range(MEMORY)))


class Regression(NamedTuple):
    """For each channel."""

    weights: Floats
    """On the filter's memory, then on each driver."""
    intercept: Floats
    forecasts: Floats
    """Of every training row."""


def regress(past: Floats, usable: Mask, wanders: Mask, drivers: Floats) -> Regression:
    """Fit on the `usable` rows of `past`, which has no gaps, and (channels, drivers, rows)."""
    groups = (slice(first, first + _AT_ONCE) for first in range(0, len(past), _AT_ONCE))
    fits = [_regress(past[own], usable[own], wanders[own], drivers[own]) for own in groups]
    return Regression(*map(np.concatenate, zip(*fits, strict=True)))


def _regress(past: Floats, usable: Mask, wanders: Mask, drivers: Floats) -> Regression:
    channels, length = past.shape
    averages = np.stack([_moving_average(past, span) for span in SPANS], 1)
    padded = np.pad(past, ((0, 0), (LAGS, 0)), "edge")
    rows = 1 + robust.sampled(length - 1, min(length - 1, robust.ENOUGH))
    lags = padded[:, LAGS + rows - np.arange(1, LAGS + 1)[:, None]]
    features = np.concatenate([lags, averages[..., rows - 1], drivers[..., rows]], 1)
    # Measured from a moving average, the weights add up to 1, and no level is any more normal.
    reference = features[:, _REFERENCE] * wanders[:, None]
    features[:, :MEMORY] -= reference[:, None]
    ones = np.ones((channels, 1, len(rows)))
    columns = np.concatenate([features, ones, (past[:, rows] - reference)[:, None]], 1)
    always = list(range(MEMORY, columns.shape[1] - 1))

    trust = weight = usable[:, rows].astype(float)
    for _ in range(3):
        solution = _cross_validated(columns, weight, always)
        errors = columns[:, -1] - (solution[:, None] @ columns[:, :-1])[:, 0]
        reach = _HUBER * robust.spread(np.where(trust > 0, errors, np.nan))[:, None] + 1e-9
        weight = trust * np.minimum(1, reach / np.maximum(np.abs(errors), robust.TINY))
    weights, intercept = solution[:, :-1], solution[:, -1]
    weights[:, _REFERENCE] += wanders * (1 - weights[:, :MEMORY].sum(1))

    forecasts = intercept[:, None] + (weights[:, None, MEMORY:] @ drivers)[:, 0]
    forecasts[:, 1:] += (weights[:, None, LAGS:MEMORY] @ averages[..., :-1])[:, 0]
    for lag in range(LAGS):
        forecasts += weights[:, lag, None] * padded[:, LAGS - 1 - lag : -1 - lag]
    return Regression(weights, intercept, forecasts)


@compiled
def horizon_variances(weights: Floats) -> Floats:
    """Return the variance of forecasts ever further ahead, from the response to one error."""
    variances = np.ones((len(weights), HORIZONS))
    for channel, own in enumerate(weights):
        response, memory = 1.0, np.zeros(MEMORY)
        for ahead in range(1, HORIZONS):
            for lag in range(LAGS - 1, -1, -1):
                memory[lag] = memory[lag - 1] if lag else response
            for number, span in enumerate(SPANS):
                memory[LAGS + number] += (response - memory[LAGS + number]) / span
            response = 0.0
            for place in range(MEMORY):
                response += memory[place] * own[place]
            response = min(max(response, -1e6), 1e6)
            variances[channel, ahead] = variances[channel, ahead - 1] + response**2
    return variances


def _moving_average(values: Floats, span: float) -> Floats:
    """As the filter keeps it: a plain mean until `span` rows have come."""
    head = min(int(span), values.shape[1])
    means = values[:, :head].cumsum(1) / np.arange(1, head + 1)
    keep = 1 - 1 / span
    rest, _ = lfilter([1 - keep], [1, -keep], values[:, head:], zi=keep * means[:, -1:])
    return np.concatenate([means, rest], 1)


def _cross_validated(columns: Floats, weight: Floats, always: list[int]) -> Floats:
    """Return the solution of the simplest order that no richer one beats on held-out rows."""
    weighted = columns * np.sqrt(weight)[:, None]
    folds = np.stack([part @ part.mT for part in np.array_split(weighted, _FOLDS, 2)], 1)
    whole = folds.sum(1, keepdims=True)
    grams = np.concatenate([whole - folds, whole], 1)
    best, least = np.zeros(columns.shape[:2]), np.full(len(columns), np.inf)
    worthwhile = np.minimum(_WORTHWHILE, 1 - 4 / np.maximum(weight.sum(1), 5))
    for order in _ORDERS:
        used = np.array(order + always)
        inputs = grams[..., used[:, None], used]
        inputs += _RIDGE * (np.trace(inputs, 0, 2, 3)[..., None, None] + 1) * np.eye(len(used))
        solutions = np.zeros(grams.shape[:3])
        solutions[..., used] = np.linalg.solve(inputs, grams[..., used, -1:])[..., 0]
        solutions[..., -1] = -1
        loss = np.einsum("cfi,cfij,cfj->c", solutions[:, :-1], folds, solutions[:, :-1])
        wins = loss < worthwhile * least
        best[wins], least[wins] = solutions[wins, -1], loss[wins]
    return best[:, :-1]
