"""Changes of level that are in proportion to the season, as when traffic halves.

Regressing the readings' distance on the profile tells them from those that add the same to all.
"""

from ..data.rows import Floats
from ..kernels import compiled
from .memory import Record
from .records import HORIZONS

_LEAST_GAIN, _MOST_GAIN = 0.05, 4.0


@compiled
def gain(state: Record, profile: float) -> float:
    """Return how many times the offset counts where the profile has this value."""
    return min(max(1 + state.tilt * profile, _LEAST_GAIN), _MOST_GAIN)


@compiled
def may_tilt(model: Record) -> bool:
    """Tell whether a channel is steady, and grows noisier with its level."""
    return bool(model.scales[-1] > model.scales[0] and not model.wanders)


@compiled
def follow(model: Record, state: Record, distance: float, profile: float, rate: float) -> None:
    """Take in a reading's distance from the trained level and `profile`."""
    # A brief fault must not bend a change that has been accepted.
    if profile and may_tilt(model) and not (state.anchor and 0 < state.masked < HORIZONS):
        _average(state.moments, distance, profile, rate)
        _, state.tilt = line(state.moments, model.scales[0])


@compiled
def note_spell(state: Record, distance: float, profile: float) -> None:
    """Average the rows of a spell of flags, which tell the new level if the change is accepted."""
    state.spell_rows = state.spell_rows + 1 if state.masked or state.spell else 0
    if state.spell_rows:
        _average(state.spell_moments, distance, profile, 1 / state.spell_rows)


@compiled
def _average(moments: Floats, distance: float, profile: float, rate: float) -> None:
    """Move the averages that `line` reads."""
    for place, value in enumerate((distance, profile, distance * profile, profile**2)):
        moments[place] += rate * (value - moments[place])


@compiled
def line(moments: Floats, noise: float) -> tuple[float, float]:
    """Return the offset and the tilt. Neither is drawn from what lies within the `noise`."""
    distance, profile, product, square = moments[0], moments[1], moments[2], moments[3]
    slope = (product - distance * profile) / (square - profile**2 + noise**2)
    offset = distance - slope * profile
    return offset, max(slope * offset / (offset**2 + noise**2), 0.0)
