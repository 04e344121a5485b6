"""The size of errors at each level, since counts and sales vary more when they are high."""

import numpy as np

from ..data.rows import Floats, Mask
from . import robust
from .records import KNOTS

_ROWS_PER_KNOT = 16
_LINE_ROWS = 200  # How many of a bin's own rows the line through all bins counts for.
_BEYOND = 10  # For how many times the range seen a rise goes on.


def scale_curve(
    errors: Floats, expected: Floats, least: Floats, seasonal: Mask
) -> tuple[Floats, Floats]:
    """Return knots, and the errors' standard deviation at each: flat unless it clearly varies."""
    errors, expected = robust.thinned(errors), robust.thinned(expected)
    overall = np.maximum(robust.spread(errors), least)[:, None]
    knots, scales = np.zeros((len(errors), KNOTS)), overall.repeat(KNOTS, 1)
    bins = min(KNOTS - 1, errors.shape[1] // _ROWS_PER_KNOT)
    if bins < 2:
        return knots, scales
    centres, spreads = _by_level(errors, expected, bins)
    spreads = np.maximum(spreads, np.maximum(overall / 8, least[:, None]))

    offsets, usual = centres - centres.mean(1, keepdims=True), spreads.mean(1, keepdims=True)
    energy, span = (
        np.sum(offsets**2, 1, keepdims=True) + robust.TINY,
        np.ptp(centres, 1, keepdims=True),
    )
    slope = np.sum(offsets * spreads, 1, keepdims=True) / energy
    rows = robust.count(errors)[:, None] / bins + 1
    varies = np.abs(slope) * np.sqrt(energy * rows) > robust.SIGNIFICANT * usual
    # Over a short span, forecasts from recent rows are high just because errors were large.
    varies &= (span > 4 * overall) | seasonal[:, None]
    line = np.maximum(usual + slope * offsets, spreads.min(1, keepdims=True))
    spreads = line + (spreads - line) * rows / (rows + _LINE_ROWS)

    rise = np.maximum(spreads[:, -1:] - spreads[:, :1], 0)
    curves = (
        np.c_[part, (part[:, -1:] + _BEYOND * more).repeat(KNOTS - bins, 1)]
        for part, more in ((centres, span), (spreads, rise))
    )
    knots, scales = (np.where(varies, *pair) for pair in zip(curves, (knots, scales), strict=True))
    return knots, scales


def _by_level(errors: Floats, expected: Floats, bins: int) -> tuple[Floats, Floats]:
    """Sort the rows into equal bins by expected value. Return each bin's median and spread."""
    order = np.argsort(np.where(np.isnan(errors), np.inf, expected), 1)
    rows = errors.shape[1] // bins * bins
    picks = np.take_along_axis(order, np.arange(rows) * robust.count(errors)[:, None] // rows, 1)
    levels, sizes = (
        np.take_along_axis(part, picks, 1).reshape(len(part), bins, -1)
        for part in (expected, errors)
    )
    return robust.median(levels), robust.spread(sizes)
