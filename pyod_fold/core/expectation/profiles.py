"""Seasonal profiles: the mean at each place in a cycle, judged on cycles that it has not seen."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from ..data.rows import Floats, Ints
from ..kernels import in_place
from . import robust

FEWEST_CYCLES = 3
"""With fewer, a fault in one cycle cannot be told from the pattern."""

_FOLDS = 5
_CLIP = 2.5  # Standard deviations from a slot's median.
_WIDEST_ERROR = 50.0  # Standard deviations. A short job counts in full, and a sentinel does not.


class Profile(NamedTuple):
    """Of shape (channels, slots), with NaN in slots that training did not show."""

    means: Floats
    held_out: Floats
    """For each training row, its slot's mean over the other cycles."""


def fit_profile(values: Floats, slots: Ints, cycles: Ints, size: int, curves: int = 1) -> Profile:
    """Average (channels, rows) by slot. The `size` slots form one or more closed `curves`."""
    channels, order = len(values), np.argsort(slots, kind="stable")
    counts = np.bincount(slots, minlength=size)
    ranks = np.arange(len(slots)) - (counts.cumsum() - counts)[slots[order]]
    table = np.full((channels, size, counts.max()), np.nan)
    table[:, slots[order], ranks] = values[:, order]
    medians = robust.median(table)
    errors = values - medians[:, slots]
    noise = robust.spread(np.where(errors == 0, np.nan, errors))[:, None]
    own_noise = robust.median(np.abs(table - medians[..., None])) / 0.675
    reach = _CLIP * np.maximum(noise, own_noise)[:, slots]
    errors = errors.clip(-reach, reach)

    folds, present = cycles % _FOLDS, ~np.isnan(values)
    cells = (np.arange(channels)[:, None] * _FOLDS + folds) * size + slots

    def totals(weights: np.ndarray) -> Floats:
        """Sum without each fold in turn, and then over all."""
        sums = np.bincount(cells.ravel(), weights.ravel(), channels * _FOLDS * size)
        each = sums.reshape(channels, _FOLDS, size)
        whole = each.sum(1, keepdims=True)
        return np.concatenate([whole - each, whole], 1)

    seen = totals(present)
    means = medians[:, None] + totals(np.where(present, errors, 0)) / np.maximum(seen, 1)
    variance = robust.mean(errors**2)[:, None, None] / np.maximum(seen - 1, 1)
    means = _denoised(
        *(part.reshape(channels, _FOLDS + 1, curves, -1) for part in (means, variance))
    )
    means = np.where(seen > 0, means.reshape(seen.shape), np.nan)
    return Profile(means[:, -1], means[:, folds, slots])


def detrended(values: Floats, places: Floats, cycle: float) -> Floats:
    """Take out the slow level: a line through the means of blocks of whole cycles."""
    first, last = places.min(), places.max()
    span = last - first + 1
    size = cycle * max(1, span // (8 * cycle))
    low, high = robust.quantiles(values, 0.1, 0.9)[..., None]
    clipped = values.clip(1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low)
    level = np.zeros_like(values)
    for own, readings in zip(level, np.ascontiguousarray(clipped), strict=True):
        sums = np.zeros((3, int(span / size - 0.25) + 1))
        _sum_blocks(readings, places, first, last, float(size), sums)
        counts, *totals = sums[:, sums[0] > 0]
        knots = np.array(totals) / counts
        if len(counts) > 1:  # Carry the line on to both ends.
            outward = knots[:, [0, -1]] - knots[:, [1, -2]]
            ends = knots[:, [0, -1]] + outward * size / np.maximum(np.abs(outward[0]), 1)
            knots = np.hstack([ends[:, :1], knots, ends[:, 1:]])
        own[:] = np.interp(places, *knots) if len(counts) else 0
    return values - level


@in_place
def _sum_blocks(
    readings: Floats, places: Floats, first: float, last: float, size: float, sums: Floats
) -> None:
    """Add up the number of readings, their places and their values, in each block."""
    final = sums.shape[1] - 1
    for row, reading in enumerate(readings):
        block = int((places[row] - first) / size)
        # Part of a cycle would bias a mean, so the last block overlaps the one before it.
        for own, holds in ((block, block < final), (final, places[row] > last - size)):
            if holds and not np.isnan(reading):
                sums[0, own] += 1
                sums[1, own] += places[row]
                sums[2, own] += reading


def gain(before: Floats, after: Floats, period: float) -> Floats:
    """Return the fall in mean squared error, over the variance of the ordinary errors left.

    It is a lower bound, from how much the fall varies between stretches of whole periods. Each
    one's counts as a share of its errors, since a pattern may grow.
    """
    after = np.where(np.isnan(after), before, after)
    before, after = (errors - robust.median(errors)[:, None] for errors in (before, after))
    noise = np.maximum(robust.spread(after), 0.01 * np.sqrt(robust.mean(before**2)) + 1e-12)
    widest = (_WIDEST_ERROR * noise[:, None]) ** 2
    losses = np.minimum(after**2, widest)
    # Rows that both miss by far are faults, and their noise would drown the comparison.
    judged = np.minimum(before**2, losses) < (5 * noise[:, None]) ** 2
    both = np.where(judged, np.stack([np.minimum(before**2, widest), losses]), np.nan)
    left = np.maximum(noise**2, robust.mean(both[1]))
    parts = int(np.clip(before.shape[1] / period, FEWEST_CYCLES, 8))
    without, within = robust.mean(robust.blocks(both, -(-before.shape[1] // parts)))
    sizes = np.maximum(without, within) + robust.TINY
    if before.shape[1] < FEWEST_CYCLES * period:  # Parts of one period differ for other reasons.
        sizes[:] = sizes.mean(1, keepdims=True)
    shares = (without - within) / sizes
    least = shares.mean(1) - (2 + 5 / parts) * shares.std(1, ddof=1) / parts**0.5
    is_closer = robust.mean(np.abs(after) - np.abs(before)) < 0
    return is_closer * least * sizes.mean(1) / left


def _denoised(means: Floats, variance: Floats) -> Floats:
    """Keep the harmonics that stand out from the noise, and then the single slots that do."""
    spectrum = fft.rfft(means)
    is_clear = np.abs(spectrum) ** 2 > robust.SIGNIFICANT * variance.sum(-1, keepdims=True)
    is_clear[..., 0] = True
    smooth = fft.irfft(spectrum * is_clear, means.shape[-1])
    return np.where((means - smooth) ** 2 > robust.SIGNIFICANT**2 * variance, means, smooth)
