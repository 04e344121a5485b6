"""Whether a channel keeps to a level, follows a trend, or wanders."""

import numpy as np

from ..data.rows import Floats, Ints, Mask
from . import robust
from .records import LAGS

_WANDERING = 0.4  # The share of the variance that is slow.


def fit_level(models: np.ndarray, values: Floats, steps: Ints, steady: Mask) -> Floats:
    """Set each channel's level and drift, and whether it wanders. Return the line they make."""
    places = np.cumsum(steps, dtype=float)
    centres, levels = robust.block_medians(places[None]), robust.block_medians(values)
    slopes = np.diff(levels) / np.maximum(np.diff(centres), 1)
    slope = robust.median(slopes)
    has_trend = np.abs(slope) > 1.5 * robust.spread(slopes - slope[:, None])
    slow, (line, is_straight) = robust.slow_share(values), _line_through(centres, levels)
    # In noise, a trend that is clear over the whole may not show from each block to the next.
    is_faint = is_straight & ~has_trend & (slow < _WANDERING)
    slope, has_trend = np.where(is_faint, line, slope), has_trend | is_faint
    models["level"] = robust.median(values)
    models["wanders"] = slow > np.where(has_trend, _WANDERING / 4, _WANDERING)
    models["wanders"] |= _walks_at_random(values - models["level"][:, None])
    models["wanders"] &= ~steady
    models["drift"] = slope * (models["wanders"] & has_trend)
    return models["level"][:, None] + models["drift"][:, None] * (places - places.mean())


def _line_through(centres: Floats, levels: Floats) -> tuple[Floats, Mask]:
    """Return the slope, and whether the line fits more closely than it would to a single step."""
    across, up = (part - part.mean(1, keepdims=True) for part in (centres, levels))
    slope = (up @ across[0]) / (across[0] @ across[0] + robust.TINY)
    return slope, slope * (up @ across[0]) > 0.8 * np.sum(up**2, 1)


def _walks_at_random(values: Floats) -> Mask:
    """Mark the channels whose steps add up freely, and that stray too far to show a level."""
    step, stride = (robust.spread(values[:, lag:] - values[:, :-lag]) ** 2 for lag in (1, LAGS))
    # A walk's squared steps add up to about 6 times its variance, and seldom to 50 times.
    strays = robust.count(values) * step < 50 * robust.spread(values) ** 2
    return strays & (0.5 * LAGS * step < stride) & (stride < 1.5 * LAGS * step)
