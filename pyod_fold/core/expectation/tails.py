"""Limits that normal rows hardly ever pass, from a sample that may hold faults."""

import numpy as np

from ..data.rows import Floats, Ints, Mask
from ..kernels import in_place
from . import robust

RARITY = 1e-6
"""The share of normal rows beyond a limit, if their tail falls off exponentially."""
BULK = 4.0
"""In standard deviations, what is taken to be normal before anything is known of the tail."""
CLEAR = 1.3
"""The factor by which a size must pass what training often shows, to be clear of it."""

_TAIL = 0.05
_FEWEST_IN_TAIL = 8
_GAUSSIAN_EXCESS = 0.42  # The mean excess over the 95th percentile, in standard deviations.
_PRIOR = 8  # How many readings that shape counts for.
# Of the limit so far. Readings within these join those that set the next one. A heavy tail shows
# in lone readings and a fault in neighbouring ones, so those must come nearer, or often.
_REACHES = np.array([0.7, 0.5])[:, None, None]
_LEAST_MARGIN = 1.25


def tail_limits(values: Floats, lone: Mask, scale: Floats, start: Floats, rarity: float) -> Floats:
    """Return the (channels, 2) limits below and above 0, by a forward search.

    The tails are fitted to the rows within `start`, and then to all that the fit makes plausible,
    until they stop growing. So a heavy tail is learnt, while faults beyond a gap are left out. A
    row joins only with its neighbours, lest a fault's milder rows bridge the gap.
    """
    limits, reaches = np.zeros_like(start), np.stack([start, start])
    joined, growing = np.full(len(values), -1), np.arange(len(values))
    while len(growing):
        own, joins = values.take(growing, 0), np.ones((len(growing), values.shape[1]), dtype=bool)
        leave_out(own, lone.take(growing, 0), reaches.take(growing, 1), joins)
        count = joins.sum(1)
        for number, side in enumerate((-own, own)):
            members = np.where(joins, side, -np.inf)
            limits[growing, number] = _extrapolated(members, count, scale[growing], rarity)
        limits = np.maximum(limits, np.maximum(reaches[0], _LEAST_MARGIN * start))
        reaches = np.maximum(reaches, _REACHES * limits)
        for number, side in enumerate((-own, own)):
            within = np.where(side <= reaches[0, growing, number, None], side, np.nan)
            np.maximum.at(reaches[1, :, number], growing, robust.often_reached(within))
        goes_on = (count != joined[growing]) & (count < robust.count(own))
        joined[growing], growing = count, growing[goes_on]
    return limits


@in_place
def leave_out(values: Floats, lone: Mask, reaches: Floats, joins: Mask) -> None:
    """Clear the rows that do not join. `reaches` is (any or not lone, channels, below or above)."""
    near, rows = robust.APART // 2, values.shape[1]
    for channel in range(len(values)):
        for row, value in enumerate(values[channel]):
            side = int(value > 0)
            if not abs(value) <= reaches[0, channel, side]:
                joins[channel, row] = False
            if abs(value) > reaches[1, channel, side] and not lone[channel, row]:
                for neighbour in range(max(row - near, 0), min(row + near + 1, rows)):
                    joins[channel, neighbour] = False


def _extrapolated(values: Floats, count: Ints, scale: Floats, rarity: float) -> Floats:
    """Fit an exponential tail to the highest of `count` values, and return its far quantile."""
    size = np.minimum(np.maximum((_TAIL * count).astype(int), _FEWEST_IN_TAIL), count // 3)
    most = size.max() + 1
    highest = np.sort(np.partition(values, -most, 1)[:, -most:], 1)[:, ::-1]
    edge = np.where(count > 0, highest[np.arange(len(size)), size], 0)
    excess = np.maximum(highest - edge[:, None], 0).sum(1)
    mean_excess = (excess + _PRIOR * _GAUSSIAN_EXCESS * scale) / (size + _PRIOR)
    return edge + mean_excess * np.log((size + 2) / (count + 2) / rarity)


def small_sample_factor(values: Floats, memory: int) -> Floats:
    """Return how much wider limits must be for resting on few independent values."""
    independent = np.minimum(
        robust.count(values) / memory, 8 / (robust.slow_share(values) + robust.TINY)
    )
    return 1 + 6 / np.maximum(independent, 1)[:, None]
