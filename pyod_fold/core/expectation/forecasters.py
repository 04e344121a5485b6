"""Fit the filter's forecasters: fit, mask what does not fit, and fit again without it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..data.rows import Floats, Ints, Mask
from ..threads import side_by_side
from . import bands, robust
from .autoregression import horizon_variances, regress
from .events import are_switched
from .faint_limits import limit_faint_evidence
from .filter import run_filter
from .levels import fit_level
from .records import FILTER_STATE, FORECASTER, HORIZONS, LAGS, MEMORY, SMOOTH, Found, Given
from .trend import fit_trend

_ASTRAY = 25  # Times its range. No wandering takes a channel so far between two series.
_CACHED_READINGS = 1 << 16


class Fitted(NamedTuple):
    """Forecasters, and what they make of the training rows."""

    forecasters: np.ndarray
    driver_weights: Floats
    found: Floats
    masked: Mask


@dataclass(frozen=True)
class Sample:
    """The training rows of some channels, as the filter is given them."""

    given: Floats
    steps: Ints
    rarity: float
    drivers: Floats
    """(channels, drivers, rows): the other channels' readings that each may use."""
    steady: Mask
    """The channels that are known to keep to a level."""

    @classmethod
    def of(cls, given: Floats, steps: Ints, rarity: float, drivers: Floats | None = None) -> Self:
        """Return a sample of whose channels nothing is known yet."""
        channels = given.shape[1]
        drivers = np.zeros((channels, 0, len(steps))) if drivers is None else drivers
        return cls(given, steps, rarity, drivers, np.zeros(channels, dtype=bool))

    @property
    def readings(self) -> Floats:
        """Less their profile."""
        return self.given[Given.READING] - self.given[Given.PROFILE]

    @property
    def stuck(self) -> Mask:
        """The readings of a sensor that has stuck."""
        return self.given[Given.STUCK] > 1

    def only(self, channels: Mask | Ints) -> Self:
        """Return some of the channels."""
        given, drivers = self.given[:, channels], self.drivers[channels]
        return replace(self, given=given, drivers=drivers, steady=self.steady[channels])

    def by_groups[Result](self, job: Callable[[Self], Result]) -> Iterator[Result]:
        """Do a job on a few channels at a time, whose rows then stay in the cache."""
        size, readings = max(1, _CACHED_READINGS // len(self.steps)), self.given[0].size
        groups = np.array_split(np.arange(len(self.steady)), -(-len(self.steady) // size))
        return side_by_side(lambda own: job(self.only(own)), groups, readings)

    def run(self, models: np.ndarray, driver_weights: Floats) -> Fitted:
        """Run the filter, leaving out the rows whose profile is unknown."""
        given = self.given.copy()
        given[Given.READING][np.isnan(given[Given.PROFILE])] = np.nan
        if self.drivers.shape[1]:
            given[Given.DRIVE] = (driver_weights[:, None] @ self.drivers)[:, 0]
        found, states = (
            np.empty((len(Found), *given.shape[1:])),
            np.zeros(len(models), FILTER_STATE),
        )
        never = np.zeros(len(models), np.int64)
        run_filter(given, self.steps, np.stack([models, models], 1), states, never, found)
        return Fitted(models, driver_weights, found, (np.abs(found[Found.SHARP]) > 1) | self.stuck)

    def rerun(self, fitted: Fitted, channels: Mask) -> None:
        """Bring what `fitted` found up to date for channels whose forecasters have changed."""
        if channels.any():
            own = fitted.forecasters[channels], fitted.driver_weights[channels]
            _merge(fitted, channels, self.only(channels).run(*own))


class _Cleaned(NamedTuple):
    """Training rows, and what is known so far of their faults."""

    past: Floats
    """The readings less their profile, with the faulty ones replaced."""
    lone: Mask
    faulty: Mask
    masked: Mask
    """The faults whose stand-ins are too poor to forecast the next row from."""
    fewest: Ints
    """How many jumps make them routine in each channel."""

    def only(self, channels: Mask) -> Self:
        """Return some of the channels."""
        return self._replace(**{name: part[channels] for name, part in self._asdict().items()})


def fit_forecasters(sample: Sample) -> Fitted:
    """Fit a forecaster for each channel, on rows that may hold faults."""
    models, weights, found, masked = zip(*sample.by_groups(_fit_robustly), strict=True)
    joined = np.concatenate
    return Fitted(joined(models), joined(weights), joined(found, 1), joined(masked))


def fit_fallbacks(sample: Sample) -> np.ndarray:
    """Fit forecasters that take all of a sample for normal, and judge single readings only."""
    return np.concatenate(list(sample.by_groups(_fit_trustingly)))


def _fit_robustly(sample: Sample) -> Fitted:
    readings, stuck = sample.readings, sample.stuck
    lone, running = robust.lone_readings(readings)
    fewest, past = np.full(len(readings), robust.OFTEN), np.where(lone, running, readings)
    fitted = _fit(sample, _Cleaned(past, lone, lone | stuck, np.zeros_like(lone), fewest))

    if (again := fitted.masked.sum(1) > 0).any():
        # What takes up much of the training rows is no fault, but a way of running.
        crowded = (fitted.masked & ~lone & ~stuck).mean(1) > robust.MOST_FAULTY
        masked = fitted.masked & (lone | stuck | ~crowded[:, None])
        forecasts = fitted.found[Found.VALUE] - sample.given[Given.PROFILE]
        past = np.where(masked, np.where(lone, running, forecasts), readings)
        cleaned = _Cleaned(past, lone, masked, masked & ~lone, np.where(crowded, 1, fewest))
        _merge(fitted, again, _fit(sample.only(again), cleaned.only(again)))

    models, _, found, masked = fitted
    sample.rerun(fitted, bands.admit_recurring(models, found[Found.SHARP], lone))
    limit_faint_evidence(models, found, masked | np.isnan(readings), sample.rarity)
    raw = sample.given[Given.READING]
    sample.rerun(fitted, bands.allow_for_clustering(models, found[Found.ERROR], masked, raw))
    # Windows cannot foresee a switch, and their surprise at one is no news.
    switched = are_switched(raw, found[Found.ROUTINE] > 0) & (models["decisive"] >= SMOOTH)
    models["decisive"][switched] = np.nextafter(SMOOTH, 0)
    sample.rerun(fitted, switched)
    return fitted


def _fit_trustingly(sample: Sample) -> np.ndarray:
    none = np.zeros(sample.given.shape[1:], dtype=bool)
    return _solve(sample, _Cleaned(sample.readings, none, none, none, np.ones(len(none), int)))[0]


def _merge(whole: Fitted, channels: Mask, part: Fitted) -> None:
    whole.forecasters[channels], whole.driver_weights[channels] = part[:2]
    whole.found[:, channels], whole.masked[channels] = part.found, part.masked


def _fit(sample: Sample, cleaned: _Cleaned) -> Fitted:
    return sample.run(*_solve(sample, cleaned))


def _solve(sample: Sample, cleaned: _Cleaned) -> tuple[np.ndarray, Floats]:
    """Return the forecasters, and the weights of their drivers."""
    past, lone, faulty, masked, fewest = cleaned
    readings, profile = sample.readings, sample.given[Given.PROFILE]
    models, is_driven = np.zeros(len(past), FORECASTER), bool(sample.drivers.shape[1])
    line = fit_level(models, np.where(faulty, np.nan, past), sample.steps, sample.steady)

    judged = _follows_readings(sample, masked) & ~sample.stuck
    levelled = robust.filled(past - line)
    fit = regress(
        levelled,
        judged & ~faulty,
        models["wanders"] & (not is_driven),
        np.nan_to_num(sample.drivers),
    )
    models["weights"], models["intercept"] = fit.weights[:, :MEMORY], fit.intercept
    models["variances"] = horizon_variances(models["weights"].copy())
    models["wanders"] |= is_driven  # Its level is wherever its drivers take it.

    errors = np.where(judged, readings - line - fit.forecasts, np.nan)
    blur, rounding = sample.given[Given.BLUR], sample.given[Given.ROUNDING]
    noise = bands.Noise(blur, rounding, lone, sample.rarity, (profile != 0).any(1), is_driven)
    expected, parameters = line + fit.forecasts + profile, 1 + np.count_nonzero(fit.weights, 1)
    scale = noise.fit_limits(models, errors, expected, sample.given[Given.READING], parameters)
    noise.fit_routine(models, errors / scale, errors, readings - models["level"][:, None], fewest)
    noise.fit_range(models, np.where(lone & faulty, np.nan, readings - line), profile, fewest == 1)
    if not is_driven:
        noise.fit_usual(models, np.where(faulty, np.nan, readings - line))
        fit_trend(models, np.where(faulty, np.nan, past), errors, sample.steps)
    models["first_band"] = np.where(models["drift"] == 0, _ASTRAY * models["widest"], np.inf)
    weights = fit.weights[:, MEMORY:]
    models["warm_up"] = _warm_up(
        sample, models, weights, past, np.where(judged & ~faulty, scale, np.nan)
    )
    return models, weights


def _follows_readings(sample: Sample, masked: Mask) -> Mask:
    """Mark the rows whose forecast rests on real readings, since only those are to learn from."""
    absent = np.isnan(sample.readings) | np.isnan(sample.drivers).any(1)
    changing = sample.given[Given.CHANGING] > 0
    starting = robust.after(sample.steps[None] == 0, LAGS // 2 * (len(sample.steps) > HORIZONS))
    unsettled = starting | changing | robust.after(changing, LAGS // 2 - 1)
    follows = (sample.steps == 1) & ~(absent | robust.after(absent | masked, 1) | unsettled)
    # In a smooth signal, a gap spoils every forecast whose lags span it.
    if (gaps := absent | (sample.steps > 1)).any():
        slopes, unbroken = np.diff(sample.readings), follows & ~robust.after(gaps, LAGS)
        is_smooth = robust.spread(np.diff(slopes)) < robust.spread(slopes)
        follows = np.where(
            (is_smooth & (2 * unbroken.sum(1) > follows.sum(1)))[:, None], unbroken, follows
        )
    # A channel that is read less often than the rows come has only its last reading to go by.
    is_sparse = 4 * follows.sum(1, keepdims=True) < (~absent).sum(1, keepdims=True)
    return np.where(is_sparse, ~absent & (sample.steps > 0), follows)


def _warm_up(
    sample: Sample, models: np.ndarray, weights: Floats, past: Floats, scale: Floats
) -> Floats:
    """Measure the variance of errors after a cold start, by starting again every few rows."""
    rows = slice(robust.ENOUGH)
    given, trusting = sample.given[..., rows].copy(), models.copy()
    given[Given.READING], given[Given.STUCK] = past[:, rows] + given[Given.PROFILE], 0
    trusting["limits"] = trusting["range"] = np.inf
    steps = sample.steps[rows] * (np.arange(given.shape[-1]) % HORIZONS > 0)
    found = Sample.of(given, steps, 0, sample.drivers[..., rows]).run(trusting, weights).found
    errors = robust.blocks((given[Given.READING] - found[Found.VALUE]) / scale[:, rows], HORIZONS)

    # Ages within a factor of two are pooled, and only a clear excess is believed. It is doubled,
    # for resting on few starts.
    octaves = 2 ** np.arange(HORIZONS.bit_length() - 1)
    pooled = (
        np.stack(
            [robust.spread(errors[..., age : 2 * age].reshape(len(past), -1)) for age in octaves], 1
        )
        ** 2
    )
    measured = np.maximum.accumulate(np.where(pooled > 2, 2 * pooled, 1)[:, ::-1], 1)[:, ::-1]
    ages = np.arange(HORIZONS).clip(1)
    of_a_mean = 1 + models["weights"].any(1, keepdims=True) / ages
    variances = np.maximum(measured[:, np.log2(ages).astype(int)], of_a_mean)
    variances[:, -1] = 1
    return variances
