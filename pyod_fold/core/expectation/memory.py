"""The filter's memory of recent readings, and the forecast that it makes from them."""

from typing import Any

from ..kernels import compiled
from .records import HORIZONS, KNOTS, LAGS, MEMORY, SPANS

type Record = Any
"""One element of a structured array, whose fields Numba reads as attributes."""

LARGEST = 1e12
"""In standard deviations. Keeps squares, and an unstable recursion, finite."""


@compiled
def forecast(model: Record, state: Record) -> float:
    """Return the next reading's expected distance from the level."""
    total = model.intercept if state.age else 0.0
    for place in range(MEMORY):
        total += model.weights[place] * state.memory[place]
    return total


@compiled
def variance(model: Record, state: Record) -> float:
    """Return the forecast's variance, over that of one made from a full and trusted memory."""
    total = model.warm_up[min(state.age, HORIZONS - 1)]
    if state.horizon >= HORIZONS:
        last, growth = model.variances[-1], model.variances[-1] - model.variances[-2]
        return total * (last + growth * (state.horizon - HORIZONS + 1))
    if state.horizon:
        return total * model.variances[state.horizon]
    for lag in range(LAGS):
        total += model.weights[lag] ** 2 * state.doubts[lag]
    return total


@compiled
def scale_at(model: Record, value: float, blur: float) -> float:
    """Return the standard deviation of errors where `value` is expected."""
    knots, scales = model.knots, model.scales
    scale = scales[0] if value <= knots[0] else scales[-1]
    if knots[0] < value < knots[-1]:
        knot = 1
        while knot < KNOTS - 1 and value >= knots[knot]:
            knot += 1
        share = (value - knots[knot - 1]) / (knots[knot] - knots[knot - 1])
        scale = scales[knot - 1] + share * (scales[knot] - scales[knot - 1])
    return (scale**2 + blur**2) ** 0.5 if blur else scale


@compiled
def skip(model: Record, state: Record, rows: int) -> None:
    """Forecast across rows that never came."""
    for _ in range(min(rows, HORIZONS - state.horizon)):
        _remember(state, forecast(model, state), variance(model, state))
    state.horizon += rows


@compiled
def mask(state: Record, value: float, doubt: float, is_driven: bool) -> None:
    """Take in a forecast in a reading's place. Left to itself for long, it is simply held."""
    if state.age and (state.horizon < HORIZONS or is_driven):
        _remember(state, min(max(value, -LARGEST), LARGEST), doubt)
    state.horizon += 1


@compiled
def trust(state: Record, value: float, restarts: bool) -> None:
    """Take in a reading. The memory `restarts` from it if what it holds no longer applies."""
    if restarts or not state.age or state.horizon >= LAGS:
        state.age, state.memory[:], state.doubts[:] = 0, value, 0.0
        calm(state)
        state.leaning, state.noisy = 0, 0
    state.trusted, state.age, state.horizon, state.masked = state.trusted + 1, state.age + 1, 0, 0
    state.home += (value - state.home) / min(state.trusted, SPANS[-1])
    _remember(state, value, 0.0)


@compiled
def calm(state: Record) -> None:
    """Drop the faint evidence."""
    state.leans[:], state.shift, state.noise = 1.0, 0.0, 0.0


@compiled
def _remember(state: Record, value: float, doubt: float) -> None:
    for lag in range(LAGS - 1, 0, -1):
        state.memory[lag], state.doubts[lag] = state.memory[lag - 1], state.doubts[lag - 1]
    state.memory[0], state.doubts[0] = value, doubt
    for number in range(len(SPANS)):
        average = state.memory[LAGS + number]
        state.memory[LAGS + number] = average + (value - average) / min(SPANS[number], state.age)
