"""Generated series with known faults. They are fixed: change the detector, not these."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter

Floats = NDArray[np.float64]
FAULTS = ("spike", "offset", "noise", "stuck", "tempo", "swell")
FAULT_ROWS = 40


def waves(rows: int, channels: int = 1, noise: float = 0.1, seed: int = 0) -> Floats:
    """Return a noisy sine per channel, each with a period of its own."""
    periods = 50 + 7.3 * np.arange(channels)
    signal = np.sin(2 * np.pi * np.arange(rows)[:, None] / periods)
    return signal + noise * np.random.default_rng(seed).standard_normal(signal.shape)


def plant(readings: Floats, kind: str, start: int, rng: np.random.Generator) -> slice:
    """Plant a fault in one channel's readings, in place, and return the rows that it covers."""
    rows = slice(start, start + (1 if kind == "spike" else FAULT_ROWS))
    size = rng.uniform(1.5, 4) * rng.choice([-1, 1])
    match kind:
        case "spike" | "offset":
            readings[rows] += size
        case "noise":
            readings[rows] += size / 3 * rng.standard_normal(FAULT_ROWS)
        case "stuck":
            readings[rows] = readings[start]
        case "tempo":
            readings[rows] = readings[start : start + 3 * FAULT_ROWS : 3]
        case "swell":
            readings[rows] *= 1 + abs(size) / 2
    return rows


def with_faults(rows: int, seed: int = 0) -> tuple[Floats, list[slice]]:
    """Return a wave with a fault every 1,200 rows, each kind in turn."""
    values, rng = waves(rows, seed=seed), np.random.default_rng(seed)
    starts = range(700, rows - 700, 1200)
    kinds = (FAULTS[number % len(FAULTS)] for number in range(len(starts)))
    return values, [plant(values[:, 0], k, at, rng) for k, at in zip(kinds, starts, strict=True)]


def contaminated(rows: int, share: float, seed: int = 0) -> Floats:
    """Return a wave in which `share` of the rows hold faults of every kind, at random places."""
    values, rng = waves(rows, seed=seed), np.random.default_rng(seed)
    faulty = np.zeros(rows, dtype=bool)
    while faulty.mean() < share:
        start = int(rng.integers(rows - 3 * FAULT_ROWS))
        faulty[plant(values[:, 0], rng.choice(FAULTS), start, rng)] = True
    return values


def mackey_glass(rows: int, delay: int = 18) -> Floats:
    """Return a chaotic solution of Mackey and Glass's delay equation, in steps of one."""
    values = [0.9] * (delay + 1)
    for _ in range(rows + 500):
        past = values[-1 - delay]
        values.append(0.9 * values[-1] + 0.25 * past / (1 + past**10))
    return np.array(values[-rows:])


def heat_demand(rows: int, seed: int = 0) -> tuple[pd.Series, pd.DataFrame, NDArray[np.bool_]]:
    """Return a district's hourly demand for heat, the weather that drives it, and its faults.

    After the first half, a meter is off by a tenth of the mean demand for a few hours each week.
    """
    rng, times = np.random.default_rng(seed), pd.date_range("2024-10-01", periods=rows, freq="h")
    fronts, wind, cloud = (
        lfilter([(1 - keep**2) ** 0.5], [1, -keep], rng.standard_normal(rows))
        for keep in (0.98, 0.6, 0.5)
    )
    daylight = np.maximum(-np.cos(times.hour.to_numpy() * np.pi / 12), 0)
    weather = pd.DataFrame(
        {
            "temperature": 3 + 4 * fronts,
            "wind": np.abs(4 + 2 * wind),
            "sun": daylight * (cloud < 0),
        },
        times,
    )
    demand = 120 - 4 * weather.temperature + 3 * weather.wind - 15 * weather.sun
    labels = np.zeros(rows, dtype=bool)
    for week in range(rows // 2, rows - 168, 168):
        fault = slice(first := week + rng.integers(84), first + rng.integers(1, 12))
        demand.iloc[fault] += 12 * rng.choice([-1, 1])
        labels[fault] = True
    return (demand + rng.normal(0, 1, rows)).rename("demand"), weather, labels


def drifting(rows: int, onset: int, rise: float, over: int, seed: int = 0) -> Floats:
    """Return unit noise whose level, from `onset`, climbs by `rise` over `over` rows and stays."""
    level = rise * np.clip((np.arange(rows) - onset + 1) / over, 0, 1)
    return (level + np.random.default_rng(seed).standard_normal(rows))[:, None]
