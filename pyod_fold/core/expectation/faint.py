"""Evidence that no single reading gives: a lasting lean to one side, or a burst of large errors.

The lean builds up in the fold equation, once for each side, with the stress (1 +- error / 4)**2.
The difference of the two squared risks then settles at the mean error, whatever the noise,
and the sooner the larger it is. The burst is a leaky CUSUM of the log odds of more noise.
"""

import math

from ..kernels import compiled
from ..risk import fold_step
from .excuses import TRUST
from .habit import fatigue
from .memory import Record
from .records import LOCAL_SPAN

MOST_ENERGY = 18.0
"""The squared standard deviations that one error counts for, so that a burst takes several."""
_MASKED_ENERGY = 12.0  # Less still, as it is flagged already and two lone spikes are no burst.
_BURST = 3.0  # The rise in the errors' standard deviation that the CUSUM is tuned to.
_RATE = 1 / 46  # The alpha and beta that keep nearest to a tuned CUSUM, for leans of 0.5 to 2.
_CEILING = 1.25  # Of their limits, so that both are back within them soon after a fault.


@compiled
def gather(model: Record, state: Record, error: float, lean: float, adaptation: int) -> None:
    """Add a trusted reading's error and its `lean` to one side, both in standard deviations."""
    leeway = fatigue(state, adaptation)
    _add_lean(model, state, lean / leeway)
    side = int(state.shift > 0)
    state.leaning = (state.leaning + 1) * ((lean if side else -lean) > model.shift_limits[side])
    _add_energy(model, state, min(error**2 / model.usual_energy / leeway, MOST_ENERGY))


@compiled
def gather_masked(model: Record, state: Record) -> None:
    """Count a masked reading. A run of them counts once, so that an offset is no burst."""
    if state.masked == 1:
        _add_energy(model, state, _MASKED_ENERGY)
    state.leaning = 0


@compiled
def weigh(model: Record, state: Record, lean: float) -> tuple[float, float, int]:
    """Return the shift and the noise over their limits, and the rows that hindsight would flag."""
    shift = state.shift / model.shift_limits[int(state.shift > 0)]
    noise = state.noise / model.noise_limit
    if state.odds <= 0:  # Neither holds much against a row that looks well itself.
        noise = min(noise, TRUST)
    if lean * shift < 0:
        shift = math.copysign(min(abs(shift), TRUST), shift)
    return shift, noise, max(state.leaning * (abs(shift) > 1), state.noisy * (noise > 1))


@compiled
def unrest(state: Record) -> float:
    """Return how much wider errors were just before the readings that are now masked."""
    return math.sqrt(1 + max(state.noise - _odds(_MASKED_ENERGY), 0))


@compiled
def _add_lean(model: Record, state: Record, lean: float) -> None:
    unit, risks = model.level_spread, state.leans
    for side in range(2):
        stress = (1 + (2 * side - 1) * lean / (4 * unit)) ** 2
        risks[side] = fold_step(risks[side], _RATE * stress, 1.0, _RATE, 0.0)
    shift, side = unit * (risks[1] ** 2 - risks[0] ** 2), int(risks[1] > risks[0])
    most = _CEILING * model.shift_limits[side]
    if abs(shift) > most:
        risks[side] = math.sqrt(risks[1 - side] ** 2 + most / unit)
    state.shift = math.copysign(min(abs(shift), most), shift)


@compiled
def _add_energy(model: Record, state: Record, energy: float) -> None:
    state.odds = _odds(energy)
    total = state.noise * (1 - 1 / LOCAL_SPAN) + state.odds
    state.noise = min(max(total, 0.0), _CEILING * model.noise_limit)
    state.noisy = (state.noisy + 1) * (total > 0)


@compiled
def _odds(energy: float) -> float:
    return energy * (1 - _BURST**-2) / 2 - math.log(_BURST)
