"""Statistics of each row of a (channels, time) array that NaN and a few faults do not move."""

import math
from functools import lru_cache, partial

import numpy as np

from ..data.rows import Floats, Ints, Mask
from ..kernels import compiled

OFTEN = 8
"""What training shows this many times is normal, and what it shows less often may be a fault."""

MOST_FAULTY = 0.2
"""The largest share of the training rows that faults are taken to cover."""
APART = 16
"""The rows between two events that count as separate."""
SIGNIFICANT = 3.0
"""The standard errors from which an estimate is believed."""
ENOUGH = 2048
"""The rows that settle a small regression or a calibration."""
RECENT = 4 * ENOUGH
"""The rows that are read where they must be consecutive, and so say less."""
FINEST = 1e-3
"""Of a channel's spread. No signal is taken to be cleaner."""
TINY = 1e-30
"""Keeps a ratio finite."""
STEP = 12**0.5
"""The step of a rounding, in standard deviations of the errors that it adds."""

_SORTED = 2 * ENOUGH  # For a quantile, as some lie far out.
_BLOCKS = 8


def thinned(values: Floats) -> Floats:
    """Return enough of the last axis for a quantile, spread evenly over it."""
    length = values.shape[-1]
    return values if length <= _SORTED else values.take(sampled(length, _SORTED), -1)


@lru_cache(maxsize=16)
def sampled(length: int, count: int) -> Ints:
    """Pick a place in each of `count` equal parts, at golden-ratio steps that fit no period."""
    parts = np.arange(count)
    return ((parts + parts * 0.618034 % 1) * length / count).astype(np.int64)


def quantiles(values: Floats, *shares: float) -> Floats:
    """Return (shares, ...) quantiles of the last axis. They are 0 where there are no values."""
    flat = np.sort(thinned(values)).reshape(-1, min(values.shape[-1], _SORTED) or 1)
    found = np.zeros((len(shares), math.prod(values.shape[:-1])))
    _interpolate(flat, np.array(shares, dtype=float), found)
    return found.reshape(len(shares), *values.shape[:-1])


@compiled
def _interpolate(ordered: Floats, shares: Floats, found: Floats) -> None:
    for number, row in enumerate(ordered):
        last = np.searchsorted(row, np.nan) - 1
        for which in range(len(shares) if last >= 0 else 0):
            place, part = divmod(last * shares[which], 1)
            below, above = row[int(place)], row[min(int(place) + 1, last)]
            found[which, number] = below + (above - below) * part


def count(values: Floats) -> Ints:
    """Count the values that are not NaN."""
    return _present(values)[1]


def median(values: Floats) -> Floats:
    """Return the median of the last axis."""
    return quantiles(values, 0.5)[0]


def mean(values: Floats) -> Floats:
    """Return the mean of the last axis, or 0."""
    totals, counts = _present(values)
    return totals / np.maximum(counts, 1)


def _present(values: Floats) -> tuple[Floats, Ints]:
    totals, counts = np.empty(values.shape[:-1]), np.empty(values.shape[:-1], np.int64)
    rows = np.ascontiguousarray(values, float).reshape(totals.size, values.shape[-1])
    _sum_present(rows, totals.reshape(-1), counts.reshape(-1))
    return totals, counts


@partial(compiled, fastmath={"reassoc"})  # For SIMD.
def _sum_present(rows: Floats, totals: Floats, counts: Ints) -> None:
    for number in range(len(rows)):
        total, present = 0.0, 0
        for place in range(rows.shape[1]):
            if not np.isnan(rows[number, place]):
                total, present = total + rows[number, place], present + 1
        totals[number], counts[number] = total, present


def spread(errors: Floats) -> Floats:
    """Return the standard deviation about 0 that the smaller three quarters would imply."""
    return quantiles(np.abs(errors), 0.75)[0] / 1.15


def blocks(values: Floats, size: int) -> Floats:
    """Split the last axis into blocks, with NaN to fill the last one."""
    padded = np.full((*values.shape[:-1], -(-values.shape[-1] // size) * size), np.nan)
    padded[..., : values.shape[-1]] = values
    return padded.reshape(*values.shape[:-1], -1, size)


def block_medians(values: Floats) -> Floats:
    """Return the medians of a few equal blocks, or NaN for an empty one."""
    parts = blocks(
        values[..., : values.shape[-1] // _BLOCKS * _BLOCKS], values.shape[-1] // _BLOCKS
    )
    return np.where(count(parts) > 0, median(parts), np.nan)


def slow_share(values: Floats) -> Floats:
    """Return the share of the variance that lies between long blocks: near 1 for a random walk."""
    values = thinned(values)
    levels = block_medians(values)
    centre = median(levels)[:, None]
    between, total = spread(levels - centre) ** 2, spread(values - centre) ** 2
    lags = [max(1, values.shape[1] // parts) for parts in (47, 32, 23)]
    fast = np.max([spread(values[:, lag:] - values[:, :-lag]) for lag in lags], 0) ** 2 / 2
    by_quantiles = np.maximum(between, total - fast) / np.maximum(total, TINY)
    # Quantiles ignore faults, but jump about on coarse readings. Means do the opposite.
    changes = np.min([mean((values[:, lag:] - values[:, :-lag]) ** 2) for lag in (1, *lags)], 0)
    by_means = 1 - changes / (2 * mean((values - mean(values)[:, None]) ** 2) + TINY)
    return np.clip(np.minimum(by_quantiles, by_means) - 2 / np.sqrt(count(values) + 1), 0, 1)


def often_reached(values: Floats) -> Floats:
    """Return the height that the values reach in several separate stretches."""
    peaks = np.nan_to_num(np.fmax.reduce(blocks(values, max(64, values.shape[1] // 100)), -1))
    return np.sort(peaks, 1)[:, -OFTEN:][:, 0]


def lone_readings(values: Floats) -> tuple[Mask, Floats]:
    """Mark readings that stand far from neighbours which agree, and return the running median."""
    padded = np.pad(values, ((0, 0), (2, 2)), "reflect")
    a, b, c, d, e = (padded[:, shift : shift + values.shape[1]] for shift in range(5))
    low, high = np.fmax(np.fmin(a, b), np.fmin(d, e)), np.fmin(np.fmax(a, b), np.fmax(d, e))
    low, high = np.fmin(low, high), np.fmax(low, high)  # The middle two of the four neighbours.
    running = np.fmin(np.fmax(c, low), high)
    noise = spread(np.diff(values))[:, None]
    return np.abs(values - running) > 3 * np.maximum(high - low, noise), running


def after(marks: Mask, rows: int) -> Mask:
    """Mark the `rows` rows after each mark."""
    later = np.zeros_like(marks)
    for shift in range(1, rows + 1):
        later[:, shift:] |= marks[:, :-shift]
    return later


def filled(values: Floats) -> Floats:
    """Hold the last value across gaps, and the first one before it."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    source = np.maximum.accumulate(np.where(missing, 0, np.arange(values.shape[1])), 1)
    source = np.maximum(source, missing.argmin(1)[:, None])
    return np.nan_to_num(np.take_along_axis(values, source, 1))
