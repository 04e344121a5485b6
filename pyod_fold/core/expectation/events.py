"""Events that stand out from one channel's noise, and yet are normal because they recur."""

import numpy as np

from ..data.rows import Floats, Ints, Mask
from . import robust
from .excuses import NEAR
from .tails import CLEAR

_MANY = 1.5 * robust.OFTEN
_ALIKE = 3.0  # The factor within which jumps count as alike.
_DECADES = 5.0  # The ratio of a heavy tail's large events to its small ones.


def routine_jumps(errors: Floats, ends: Floats, jumps: Mask, band: float, fewest: int) -> Floats:
    """Return the sizes and the ends, as (2, sides, least and most), of the normal jumps.

    Those are jumps such as starts, stops, resets and showers, which come often and alike.
    """
    bounds = np.zeros((2, 2, 2))
    sides = [np.flatnonzero(jumps & (sign * errors > 0)) for sign in (-1, 1)]
    total = sum(len(_onsets(rows)) for rows in sides)
    has_modes = np.mean(np.abs(ends) > band) > 0.75 * robust.MOST_FAULTY
    for side, rows in enumerate(sides):
        onsets = _onsets(rows)
        if len(onsets) < fewest and (total < _MANY or 4 * len(onsets) < total):
            continue
        peaks = np.maximum.reduceat(np.abs(errors[rows]), onsets)
        least, low, high, most = np.quantile(peaks, (0.1, 0.25, 0.75, 0.9))
        # Half of a few faults can be alike by chance. Nearly all, within the noise, cannot.
        are_alike = high < CLEAR * low and most - least < 0.2 * high + band / 2
        # Faults go both ways, come in all sizes, and are soon over.
        if not (fewest == 1 or has_modes or are_alike or 4 * len(onsets) > 3 * total):
            continue
        # Quantiles leave out a fault among them, unless every jump is known to be normal.
        sizes, spare = np.abs(errors[rows]), 0.05 * (fewest > 1)
        largest = _ALIKE * np.quantile(peaks, 1 - 4 * spare)
        settling = np.minimum(rows[sizes <= largest, None] + np.arange(3), len(ends) - 1)
        low, high = np.nanquantile(ends[settling], (spare, 1 - spare))
        below, above = np.array([1 - side, side]) * (high - low) + band
        bounds[:, side] = (np.quantile(sizes, 0.1) / _ALIKE, largest), (low - below, high + above)
    return bounds


def recurring_size(excess: Floats, lone: Mask) -> float:
    """Return what a band must be widened by to hold the events beyond it, or 1 if they are faults.

    Lone readings are faults however many, unless they keep a schedule or form a heavy tail.
    """
    rows, opposite = np.flatnonzero(excess > 1), np.flatnonzero(excess < -1)
    are_lone = lone[rows].sum() > 0.8 * len(rows)
    onsets = _onsets(rows, 1 if are_lone else robust.APART)
    if len(onsets) <= robust.OFTEN // 2:
        return 1
    peaks = np.maximum.reduceat(excess[rows], onsets)
    if not _keeps_a_schedule(rows[onsets]):
        small, large = np.quantile(peaks, (0.1, 0.9))
        if large < _DECADES * small:
            is_lasting = np.add.reduceat(np.where(lone[rows], -1, 1), onsets) > 0
            peaks = peaks[is_lasting & ~are_lone]
        if len(peaks) < (robust.OFTEN if 3 * len(_onsets(opposite)) < len(peaks) else 2 * _MANY):
            return 1
    return _enough_for(peaks)


def restlessness(excess: Floats, company: int) -> Floats:
    """Return what each of (channels, rows) bands must still be widened by, or 1.

    No channel is faulty for much of its training, or on a schedule. No system has dozens of lasting
    faults in it, even if each channel alone shows too few to call them normal.
    """
    common = robust.quantiles(excess, 1 - 0.6 * robust.MOST_FAULTY)[0]
    factors = np.where(common > 1, CLEAR * common, 1)
    for channel in np.flatnonzero((excess > 1).sum(1) > robust.OFTEN):
        rows = np.flatnonzero(excess[channel] > 1)
        if _keeps_a_schedule(rows[_onsets(rows)]):
            factors[channel] = max(factors[channel], _enough_for(excess[channel, rows]))
    for first in range(0, len(excess) * (company > 1), company):
        _widen_together(excess[first : first + company], factors[first : first + company])
    return factors


def _widen_together(excess: Floats, factors: Floats) -> None:
    worst = (excess / factors[:, None]).max(0)
    rows = np.flatnonzero(worst > 1)
    onsets = _onsets(rows)
    lasting = np.diff(onsets, append=len(rows)) > 2
    if lasting.sum() > 2 * robust.OFTEN:
        often = np.sort(np.maximum.reduceat(worst[rows], onsets)[lasting])[-robust.OFTEN]
        factors[excess.max(1) > NEAR] *= min(often, _DECADES)


def are_switched(readings: Floats, jumps: Mask) -> Mask:
    """Mark the channels that jump from one level to another and stay, on no schedule."""
    marks = np.zeros(len(jumps), dtype=bool)
    for channel in np.flatnonzero(jumps.sum(1) >= robust.OFTEN):
        rows = np.flatnonzero(jumps[channel])
        onsets = rows[_onsets(rows)]
        before, at, later = (
            readings[channel].take(onsets + lag, mode="clip") for lag in (-1, 0, robust.APART)
        )
        stays = np.mean(np.abs(later - at) < np.abs(at - before) / 4) > 0.5
        marks[channel] = stays and len(onsets) >= robust.OFTEN and not _keeps_a_schedule(onsets)
    return marks


def _enough_for(sizes: Floats) -> float:
    """Return a size that holds events like these, of which a few may be faults."""
    return float(1.5 * np.quantile(sizes, 1 - robust.MOST_FAULTY))


def _keeps_a_schedule(onsets: Ints) -> bool:
    if len(onsets) <= robust.OFTEN // 2:
        return False
    gaps = np.diff(onsets)
    return bool(np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.15) > 0.6 + 1.5 / len(gaps))


def _onsets(rows: Ints, apart: int = robust.APART) -> Ints:
    """Return the places in `rows` at which separate events begin."""
    return np.flatnonzero(np.diff(rows, prepend=-np.inf) > apart)
