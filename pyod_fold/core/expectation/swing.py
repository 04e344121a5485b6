"""The size of a wandering channel's season, which wanders too: sales swing more when they are high.

It shows where the profile moves, and is followed there as by a Kalman filter of steady variance.
"""

from ..kernels import compiled
from .memory import Record

_SPREAD = 0.03  # The standard deviation of the size, as a share of it.
_LEAST, _MOST = 0.1, 4.0


@compiled
def standard_error(model: Record, state: Record, base: float) -> float:
    """Return the standard deviation that the size adds to a forecast, signed as `base` moves."""
    return _SPREAD * (base - state.base) if model.swings and state.age else 0.0


@compiled
def noise(model: Record, state: Record) -> float:
    """Return how much the errors have grown with the size, where training showed no such rise."""
    return (
        (1 + state.swing) ** 0.5 if state.swing > 0 and model.scales[0] == model.scales[-1] else 1.0
    )


@compiled
def follow(state: Record, swing_error: float, error: float, width: float) -> float:
    """Take in a trusted error, of spread `width`. Return the share by which the size grows."""
    before = 1 + state.swing
    state.swing = (
        min(max(before * (1 + _SPREAD * swing_error * error / width**2), _LEAST), _MOST) - 1
    )
    return (1 + state.swing) / before - 1
