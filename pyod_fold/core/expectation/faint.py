"""Evidence that no single reading gives: moving averages of the errors, and of their squares."""

import math

from ..kernels import compiled
from .memory import Record
from .records import LOCAL_SPAN

_MOST_ENERGY = 25.0  # Squared standard deviations that one error counts for.
_CEILING = 1.25  # Of their limits, so that the averages are back within them soon after a fault.
_SUSPECT = 1.5  # Standard deviations.
_UNCONVINCED = 0.6  # Of their limits: the most that they say of a row that looks well itself.
_FATIGUE = 0.3  # The share by which their limits rise in each adaptation time spent near them.


@compiled
def gather(model: Record, state: Record, error: float, lean: float) -> None:
    """Add a trusted reading's error and its `lean` to one side, both in standard deviations."""
    ceiling = _CEILING * (1 + state.tolerance)
    shift = state.shift + (lean - state.shift) / LOCAL_SPAN
    state.shift = min(max(shift, -ceiling * model.shift_limits[0]), ceiling * model.shift_limits[1])
    energy = min(error**2, _MOST_ENERGY) - model.usual_energy
    state.noise = min(
        state.noise + (energy - state.noise) / LOCAL_SPAN, ceiling * model.noise_limit
    )


@compiled
def weigh(
    model: Record, state: Record, error: float, lean: float, adaptation: int
) -> tuple[float, float]:
    """Return the shift and the noise, over their limits."""
    leeway = 1 + state.tolerance
    shift = state.shift / (model.shift_limits[int(state.shift > 0)] * leeway)
    noise = state.noise / (model.noise_limit * leeway)
    if adaptation:
        pace = 1.0 if max(abs(shift), noise) > 0.8 else -0.1
        state.tolerance = max(0.0, state.tolerance + _FATIGUE * pace * leeway / adaptation)
    if max(abs(error), state.last) < _SUSPECT:
        noise = min(noise, _UNCONVINCED)
    if lean * shift < 0:
        shift = math.copysign(min(abs(shift), _UNCONVINCED), shift)
    return shift, noise
