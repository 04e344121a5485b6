"""The trend of a wandering channel, which may turn: a few months of sales show only one season.

Under a season it is followed by Holt's method, as a Kalman filter of steady variance would. The
slope is taken to change, over half the training rows, by as much as the slopes that they show.
Without a season a turn is news, as when a pump stops warming, and is taken up only once it lasts.
"""

import numpy as np

from ..data.rows import Floats, Ints
from ..kernels import compiled
from . import robust
from .memory import Record
from .records import LAGS, SPANS

_AGES = np.r_[1 : LAGS + 1, SPANS]  # Of the readings in each place of the memory, on average.
_REACH = 32  # Rows without a trusted reading.
_MOST_GAIN = 0.02  # Of the slope. The level's is then 0.2, which widens errors by under a tenth.


def fit_trend(models: np.ndarray, values: Floats, errors: Floats, steps: Ints) -> None:
    """Set the shares of each error by which the level and the slope of wandering channels move."""
    centres = robust.block_medians(np.cumsum(steps, dtype=float)[None])
    slopes = np.diff(robust.block_medians(values)) / np.maximum(np.diff(centres), 1)
    models["sharpest_turn"] = robust.SIGNIFICANT * (usual := robust.spread(slopes))
    turning = usual / np.sqrt(len(steps) / 2)
    gain = np.minimum(turning / (robust.spread(errors) + robust.TINY), _MOST_GAIN)
    # A forecaster that hardly lags follows a slope itself. One that leads would be set swinging.
    lags = models["wanders"] & (models["weights"] @ _AGES > SPANS[0])
    models["trend_gains"] = np.c_[np.sqrt(2 * gain), gain] * lags[:, None]


@compiled
def advance(model: Record, state: Record, rows: int) -> None:
    """Move the level on. Unlike the trained drift, a recent slope may be noise, and soon stops."""
    state.offset += rows * model.drift + min(rows, max(_REACH - state.horizon, 0)) * state.slope


@compiled
def follow(model: Record, state: Record, error: float) -> None:
    """Take in a trusted error."""
    state.offset += model.trend_gains[0] * error
    _turn(model, state, model.trend_gains[1] * error)


@compiled
def resume(model: Record, state: Record, distance: float) -> None:
    """Take up the slope of a spell of flags that ends at `distance`, as far as its length tells."""
    if state.spell_rows:
        shown = 2 * (distance - state.spell_moments[0]) / state.spell_rows
        weight = model.trend_gains[1] * state.spell_rows**2
        _turn(model, state, (shown - model.drift - state.slope) * weight / (1 + weight))


@compiled
def _turn(model: Record, state: Record, change: float) -> None:
    state.slope = min(max(state.slope + change, -model.sharpest_turn), model.sharpest_turn)
