"""Periods found without timestamps, and one cycle of each."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import fft

from ..data.rows import Floats, Ints, Mask
from ..kernels import compiled
from ..threads import side_by_side
from . import robust
from .memory import Record
from .phase import CYCLE, PHASE, track_phases
from .profiles import FEWEST_CYCLES, detrended, fit_profile, gain

_LONGEST_PERIOD = 4096
_MOST_ROWS = 1 << 14
_WORTHWHILE = 1.0  # The pattern must be as strong as the noise, or its phase cannot be tracked.
_PHASE_NOISE = 0.002  # Of a period, in each period.
_FINEST = 0.003  # Of the pattern's spread. No noise is taken to be less.
_WHITE = 2.5  # The most that errors may exceed their own changes from row to row.


class _Cycle(NamedTuple):
    facts: Record
    template: Floats
    errors: Floats


@dataclass(frozen=True)
class Cycles:
    """The channels that repeat, and one cycle of each."""

    channels: Ints
    cycles: np.ndarray
    templates: Floats
    """(channels, slots), of which each uses as many as its rounded period."""

    @classmethod
    def fit(cls, values: Floats, rival_noise: Floats) -> Self:
        """Find the cycles in evenly spaced rows that leave clearly less than `rival_noise`."""
        found = side_by_side(_best_cycle, list(values[:, -_MOST_ROWS:]), values.size)
        kept = {
            n: each
            for n, each in enumerate(found)
            if each and each.facts["noise"] < 0.8 * rival_noise[n]
        }
        templates = np.zeros(
            (len(kept), max((len(each.template) for each in kept.values()), default=0))
        )
        for row, cycle in zip(templates, kept.values(), strict=True):
            row[: len(cycle.template)] = cycle.template
        cycles = np.array([each.facts for each in kept.values()], CYCLE)
        return cls(np.array(list(kept), dtype=np.int64), cycles, templates)

    def only(self, kept: Mask) -> Self:
        """Return some of the channels."""
        return type(self)(self.channels[kept], self.cycles[kept], self.templates[kept])

    def start(self, series: int) -> tuple[np.ndarray, Floats]:
        """Return the phases and the search's sums, for series that may begin anywhere."""
        phases = np.zeros((series, len(self.channels)), PHASE)
        phases["variance"] = np.inf
        return phases, np.zeros((*phases.shape, 2, self.templates.shape[1]))

    def track(self, given: Floats, steps: Ints, phases: np.ndarray, sums: Floats) -> None:
        """Add the profile of each channel that repeats to what the filter is `given`."""
        if len(self.channels):
            track_phases(given, steps, self.channels, self.templates, self.cycles, phases, sums)


def _best_cycle(readings: Floats) -> _Cycle | None:
    best = None
    for period in _likely_periods(readings):
        level_free = detrended(readings[None], np.arange(len(readings), dtype=float), period)
        cycle = _fold(level_free[0], readings - level_free[0], period)
        if (better := _corrected(cycle)) != period:
            other = _fold(level_free[0], readings - level_free[0], better)
            cycle = other if other.facts["noise"] < 0.98 * cycle.facts["noise"] else cycle
        if best is None:
            wins = gain(level_free, cycle.errors[None], period)[0] > _WORTHWHILE
        else:
            wins = gain(best.errors[None], cycle.errors[None], period)[0] > _WORTHWHILE / 4
        # What is only roughly periodic leaves long runs of error. Recent rows predict it better.
        white = (
            robust.spread(np.diff(cycle.errors)[None])[0] / 2**0.5 + _FINEST * cycle.template.std()
        )
        best = cycle if wins and cycle.facts["noise"] < _WHITE * white else best
    return best


def _likely_periods(readings: Floats) -> list[float]:
    """Return the autocorrelation's first strong peak and its highest, spikes in or out."""
    rows = len(readings)
    level_free = detrended(readings[None], np.arange(rows, dtype=float), rows / 4)
    noise = max(robust.spread(level_free)[0], 0.1 * np.sqrt(robust.mean(level_free**2)[0]))
    signals = np.nan_to_num(level_free.clip(*np.multiply.outer([-noise, noise], [[3], [50]])))
    signals = signals[: 1 + (np.abs(signals[1]) > 6 * noise).any()]
    size = 2 * fft.next_fast_len(rows, real=True)
    spectra = fft.rfft(signals - signals.mean(1, keepdims=True), size)
    periods: dict[int, float] = {}
    for products in fft.irfft(np.abs(spectra) ** 2, size)[:, : rows * 2 // 3]:
        correlation = (
            products / (products[0] + robust.TINY) * rows / (rows - np.arange(len(products)))
        )
        near = correlation[: min(rows // FEWEST_CYCLES, _LONGEST_PERIOD) + 2]
        rise = near - np.minimum.accumulate(near)
        lags = 1 + np.flatnonzero((near[1:-1] > near[:-2]) & (near[1:-1] >= near[2:]))
        lags = lags[(rise[lags] > 0.3) & (near[lags] > 0.3)]
        for share in (0.7, 0.97) if len(lags) else ():
            first = lags[np.argmax(near[lags] >= share * near[lags].max())]
            period = _refined(correlation, first)
            periods.setdefault(round(period), period)
    return sorted(period for period in periods.values() if period >= 2)


@compiled
def _refined(correlation: Floats, lag: int) -> float:
    """Locate ever later peaks, each of which gives the period more exactly."""
    period, multiple = float(lag), 1
    while True:
        centre, reach = round(multiple * period), max(1, int(period / 5))
        if centre + reach + 1 >= len(correlation):
            return round(period) if abs(period - round(period)) * multiple < 0.5 else period
        peak = centre - reach + int(np.argmax(correlation[centre - reach : centre + reach + 1]))
        before, top, after = correlation[peak - 1 : peak + 2]
        shift = (after - before) / (2 * max(2 * top - before - after, robust.TINY))
        period, multiple = (peak + min(max(shift, -0.5), 0.5)) / multiple, 2 * multiple


def _corrected(cycle: _Cycle) -> float:
    """Return the period less its error, which shows as a phase that slips from cycle to cycle."""
    period, size, rows = cycle.facts["period"], len(cycle.template), np.arange(len(cycle.errors))
    slopes = (np.roll(cycle.template, -1) - np.roll(cycle.template, 1)) / 2
    effect = slopes[(rows * size / period).round().astype(int) % size] * (rows - rows.mean())
    noise, energy = cycle.facts["noise"], effect @ effect + robust.TINY
    slip = np.nansum(effect * cycle.errors.clip(-4 * noise, 4 * noise)) / energy
    is_clear = abs(slip) * energy**0.5 > 4 * noise
    return max(2, size / (size / period + slip)) if is_clear else period


def _fold(readings: Floats, level: Floats, period: float) -> _Cycle:
    size, rows = round(period), np.arange(len(readings))
    places = np.arange(int((len(rows) - 1) * size / period) + 1)
    times = places * period / size
    resampled = readings[places] if size == period else np.interp(times, rows, readings)
    profile = fit_profile(resampled[None], places % size, places // size, size)
    template = np.nan_to_num(profile.means[0])
    errors = readings - np.interp(rows, times, profile.held_out[0])
    fitted = readings - np.interp(rows, times, template[places % size])
    noise, in_sample = robust.spread(np.stack([errors, fitted])) + _FINEST * template.std()
    slopes = np.maximum(*(np.abs(np.roll(template, way) - template) for way in (-1, 1)))
    slope = slopes[(rows * size / period).round().astype(int) % size]
    # Errors that grow with the template's slope are errors of phase.
    excess = np.minimum(errors**2, (slope + 3 * noise) ** 2) - noise**2
    steep = slope > max(slopes.max() / 2, noise)
    jitter = max(0, np.nansum(excess[steep]) / (np.sum(slope[steep] ** 2) + robust.TINY))
    drift = (
        jitter / 2 + min(_PHASE_NOISE * size, noise / (slopes.max() + robust.TINY)) ** 2
    ) / period
    weight = noise**2 / (
        robust.spread(level[None] - np.nanmedian(level))[0] ** 2 * 16 + noise**2 / 16 + robust.TINY
    )
    pull_in = max(
        1, min(size / 10, 0.75 * template.std() / max(slopes.max() - 2 * noise, robust.TINY))
    )
    facts = (
        period,
        noise,
        max(1, noise / (in_sample + robust.TINY)),
        jitter,
        drift,
        pull_in,
        np.nanmedian(level),
        weight,
    )
    return _Cycle(np.array(facts, CYCLE)[()], template, errors)
