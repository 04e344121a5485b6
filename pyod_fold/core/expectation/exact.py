"""Rounded channels that others give exactly, so that being one step off is a fault."""

import numpy as np

from ..data.rows import Floats, Ints, Mask
from . import robust
from .forecasters import Fitted

_REWEIGHTINGS = 6
_RARE = 0.15  # Of the rows.


def are_exact(readings: Floats, channels: Ints, sources: Ints) -> Mask:
    """Mark the channels whose moves are a linear function of their sources', bar a few faults."""
    moves, is_exact = np.diff(readings[:, -robust.ENOUGH :]), np.zeros(len(channels), dtype=bool)
    is_rounded = (moves[channels] == 0).sum(1) >= robust.OFTEN
    # Flags that are nearly always off agree in most rows whatever they mean.
    is_varied = np.ptp(robust.quantiles(readings[channels], _RARE, 1 - _RARE), axis=0) > 0
    for own in np.flatnonzero(is_rounded & is_varied):
        table = moves[[channels[own], *sources[own]]]
        table = table[:, np.abs(table[0] + 0 * table.sum(0)) > 0]
        if table.shape[1] >= robust.OFTEN:
            trust = np.ones(table.shape[1])
            for _ in range(_REWEIGHTINGS):  # Least absolute errors.
                weights = np.linalg.lstsq((table[1:] * trust).T, table[0] * trust)[0]
                errors = np.abs(1 - weights @ table[1:] / table[0])
                trust = (errors + 1e-9) ** -0.5
            stray = np.abs(weights @ moves[sources[own]])[moves[channels[own]] == 0]
            misses = np.sum(errors > robust.FINEST) + np.sum(
                stray > robust.FINEST * np.abs(table[0]).min()
            )
            is_exact[own] = misses < robust.MOST_FAULTY / 2 * len(errors)
    return is_exact


def forget_the_past(joint: Fitted, readings: Floats, drivers: Floats, is_exact: Mask) -> None:
    """Have exact relations go by one row alone, so that they hold from a series' first."""
    models, weights, now = joint.forecasters, joint.driver_weights, drivers.shape[1] // 2
    weights[is_exact, now:] = 0
    drive = np.einsum("cs,csr->cr", weights[is_exact, :now], drivers[is_exact, :now])
    models["level"][is_exact] = robust.median(readings[is_exact] - drive)
    for name in ("weights", "intercept", "drift", "first_band"):
        models[name][is_exact] = 0
