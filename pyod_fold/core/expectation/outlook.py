"""The forecast of the next reading, and the limits that it must keep within."""

from typing import NamedTuple

import numpy as np

from ..data.rows import Floats
from ..kernels import compiled
from . import faint, habit, memory, swing, tilt
from .excuses import MODEST
from .memory import Record
from .records import HORIZONS, Given

_STRETCH = 1.5  # Of the band, where that reaches only values which the channel commonly reads.


class Outlook(NamedTuple):
    """A reading must lie near its forecast and, in a steady channel, near the level."""

    base: float
    """The trained level and profile."""
    centre: float
    """The same, as the level stands now."""
    gain: float
    """How much a change of level counts here. One in proportion is larger at a peak."""
    value: float
    variance: float
    """Of that forecast, over that of one made from a full and trusted memory."""
    width: float
    """The standard deviation about the forecast."""
    level_width: float
    below: float
    above: float
    under: float
    """With `over`, the range about the centre."""
    over: float
    leeway: float
    """By how much habit has widened the band."""
    swing_error: float
    """The part of the width that is owed to the season's size."""


@compiled
def foresee(model: Record, state: Record, given: Floats) -> Outlook:
    """Forecast one row, and drop a memory that has run away.

    The reading itself is used only to begin a wandering series from.
    """
    drive, blur, leeway = given[Given.DRIVE], given[Given.BLUR], habit.leeway(state)
    base = model.level + (given[Given.PROFILE] * (1 + state.swing) if state.has_profile else 0.0)
    gain = tilt.gain(state, base - model.level)
    centre, variance = base + gain * state.offset, memory.variance(model, state)
    level_scale = memory.scale_at(model, centre, blur)
    range_scale = level_scale * min(leeway, MODEST)
    under, over = model.range[0] * range_scale, model.range[1] * range_scale

    forecast = memory.forecast(model, state) + (0.0 if np.isnan(drive) else drive)
    if state.horizon and not model.wanders:
        # Forecasts made from forecasts can run away, and then no reading would be trusted again.
        is_spent = state.horizon >= HORIZONS and drive == 0
        if is_spent or not -under < forecast < over:
            state.memory[:], forecast = 0.0, 0.0
    value = centre + forecast
    if model.wanders and not state.age and abs(given[Given.READING] - centre) < model.first_band:
        value = given[Given.READING]

    swing_error = swing.standard_error(model, state, base)
    blur = (blur**2 + swing_error**2) ** 0.5 if swing_error else blur
    scale = memory.scale_at(model, value, blur) * leeway * swing.noise(model, state)
    width = np.inf if np.isnan(drive) or not (state.age or model.wanders) else scale * variance**0.5
    if model.wanders and state.masked:  # What it last trusted may have been noise.
        width *= faint.unrest(state)
    below = _reach(model, 0, width, scale, value - base)
    above = _reach(model, 1, width, scale, value - base)
    widths = variance, width, level_scale * leeway
    return Outlook(
        base, centre, gain, value, *widths, below, above, under, over, leeway, swing_error
    )


@compiled
def _reach(model: Record, side: int, width: float, scale: float, distance: float) -> float:
    """Return how far the band reaches below or above a forecast at a `distance` from the level."""
    reach = min(model.limits[side] * width, max(model.widest, model.limits[side] * scale))
    if model.usual[0] == model.usual[1]:
        return reach
    room = model.usual[1] - distance if side else distance - model.usual[0]
    return max(reach, min(_STRETCH * reach, room))
