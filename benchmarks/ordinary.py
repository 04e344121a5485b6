"""Healthy signals of kinds that users bring. They are fixed: change the detector, not these."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

from .synthetic import Floats

FAULTS = ("spike", "offset", "stuck", "burst", "dropout")


@dataclass(frozen=True)
class Signal:
    """Healthy readings, and what a plain fault in their first column looks like."""

    data: pd.DataFrame
    jump: float
    """A change that anyone would see in the plot, with the sign that the quantity allows."""
    faults: tuple[str, ...] = FAULTS
    fault_rows: int = 30
    active: NDArray[np.bool_] | None = None
    """The rows in which a fault would show, if not all."""
    step: float = 0
    """Of the rounding, which faulty readings share."""
    wild: tuple[int, ...] = ()
    """Healthy rows that look like spikes, and so may be flagged or not."""


def _table(index: pd.Index | None = None, **columns: Floats) -> pd.DataFrame:
    return pd.DataFrame(columns, index, dtype=float)


def _clock(rows: int, every: str) -> pd.DatetimeIndex:
    return pd.date_range("2021-01-04", periods=rows, freq=every)


def _swell(index: pd.DatetimeIndex, peak_hour: float) -> Floats:
    """Return a daily wave between -1 and 1."""
    return np.cos(2 * np.pi * (index.hour + index.minute / 60 - peak_hour).to_numpy() / 24)


def _weather(rng: Generator, rows: int, memory: float) -> Floats:
    """Return noise of unit variance that stays alike for about `memory` rows."""
    keep = 1 - 1 / memory
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.standard_normal(rows))


def invoices(rng: Generator) -> Signal:
    """Return three years of business days, with busy Mondays and no rows at weekends."""
    index = _clock(780, "B")
    usual = np.array([520, 440, 420, 410, 350])[index.day_of_week]
    return Signal(_table(index, invoices=rng.normal(usual, 18).round()), 300, step=1)


def grid_load(rng: Generator) -> Signal:
    """Return hourly load with daily and weekly patterns, which grows by a fifth in 20 weeks."""
    index = _clock(20 * 168, "h")
    usual = (900 + 220 * _swell(index, 15)) * np.where(index.day_of_week < 5, 1, 0.8)
    usual *= np.linspace(1, 1.2, len(index)) * (1 + 0.015 * _weather(rng, len(index), 24))
    return Signal(_table(index, load=rng.normal(usual, 12)), 450)


def weekly_demand(rng: Generator) -> Signal:
    """Return ten years of weekly totals that peak in summer."""
    index = _clock(520, "W-MON")
    usual = 2000 - 600 * np.cos(2 * np.pi * index.day_of_year.to_numpy() / 365.25)
    return Signal(_table(index, demand=rng.normal(usual, 60)), 1300, fault_rows=24)


def heavy_tails(rng: Generator) -> Signal:
    """Return Student-t noise, whose largest of 4,000 readings is about 12 from the middle."""
    noise = rng.standard_t(4, 4000)
    return Signal(_table(error=60 + noise), 40, wild=tuple(np.flatnonzero(np.abs(noise) > 10)))


def utilisation(rng: Generator) -> Signal:
    """Return a percentage that sits at 100 for some hours of most days."""
    index = _clock(40 * 96, "15min")
    wanted = 82 + 22 * _swell(index, 14) + 2 * _weather(rng, len(index), 8)
    busy = np.minimum(rng.normal(wanted, 1.2), 100)
    return Signal(_table(index, busy=busy), -40, active=busy < 100)


def room(rng: Generator) -> Signal:
    """Return a temperature in whole degrees. It repeats for hours, so sticking would not show."""
    index = _clock(30 * 144, "10min")
    exact = 21 + 2 * _swell(index, 16) + 0.5 * _weather(rng, len(index), 200)
    degrees = rng.normal(exact, 0.1).round()
    return Signal(
        _table(index, degrees=degrees), 8, ("spike", "offset", "burst", "dropout"), step=1
    )


def disk(rng: Generator) -> Signal:
    """Return a disk that fills at an uneven pace, and is cleaned when it is about 80% full."""
    used, limit = np.full(6000, 30.0), 80.0
    for row, written in enumerate(rng.gamma(4, 0.07, len(used) - 1), 1):
        used[row] = used[row - 1] + written
        if used[row] > limit:
            used[row], limit = rng.uniform(27, 33), rng.uniform(76, 84)
    return Signal(_table(_clock(len(used), "30min"), used=used), 25)


def fridge(rng: Generator) -> Signal:
    """Return a thermostat's temperature, whose cycles lengthen and shorten with the load."""
    load, degrees, cooling = np.exp(0.3 * _weather(rng, 5000, 60)), np.full(5000, 4.0), False
    for row in range(1, len(degrees)):
        cooling = degrees[row - 1] > (3 if cooling else 6)
        degrees[row] = degrees[row - 1] + (-0.25 if cooling else 0.1 * load[row])
    return Signal(_table(_clock(len(degrees), "min"), degrees=rng.normal(degrees, 0.04)), 5)


def solar(rng: Generator) -> Signal:
    """Return power that is 0 at night, and much lower on cloudy days."""
    index = _clock(60 * 96, "15min")
    sun = np.maximum(_swell(index, 12), 0).round(9)
    # Three days in every ten, so that any history shows them often.
    cloudy = np.concatenate([rng.permutation(10) < 3 for _ in range(6)])
    clear = np.where(cloudy, rng.uniform(0.35, 0.7, 60), 1).repeat(96)
    haze = 1 + (0.01 + 0.15 * (1 - clear)) * _weather(rng, len(index), 4)
    power = 5 * sun * clear * haze
    return Signal(_table(index, power=power), 5, fault_rows=24, active=sun > 0.5)


def service(rng: Generator) -> Signal:
    """Return a processor's load, and the requests that cause it."""
    index = _clock(16 * 288, "5min")
    requests = (400 + 150 * _swell(index, 13)) * np.exp(0.08 * _weather(rng, len(index), 20))
    cpu = rng.normal(8 + 0.07 * requests, 0.8)
    return Signal(_table(index, cpu=cpu, requests=rng.poisson(requests)), 35)


def uneven_reports(rng: Generator) -> Signal:
    """Return a pressure with a daily swing, reported every 2 to 25 minutes."""
    seconds = rng.integers(120, 1500, 3500).cumsum()
    index = pd.Timestamp("2021-01-04") + pd.to_timedelta(seconds, "s")
    return Signal(_table(index, bar=rng.normal(6 + 0.5 * _swell(index, 3), 0.06)), 1.5)


def sawtooth(rng: Generator) -> Signal:
    """Return a ramp that starts again every 37.4 rows, without timestamps."""
    ramp = (np.arange(4000) / 37.4 + rng.random()) % 1
    return Signal(_table(position=rng.normal(10 + 4 * ramp, 0.08)), 5)


def errors(rng: Generator) -> Signal:
    """Return a count that is 0 in nine rows of ten."""
    counts = rng.poisson(0.1, 5000)
    return Signal(_table(_clock(len(counts), "min"), errors=counts), 15, FAULTS[:2], step=1)


SIGNALS: dict[str, Callable[[Generator], Signal]] = {
    make.__name__: make
    for make in (
        *(invoices, grid_load, weekly_demand, heavy_tails, utilisation, room, disk),
        *(fridge, solar, service, uneven_reports, sawtooth, errors),
    )
}
