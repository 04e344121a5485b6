"""What the timing scripts share."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np


def seconds(work: Callable[[], Any], budget: float = 3.0) -> float:
    """Return the median time of up to five runs, stopping once `budget` seconds are spent."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < budget:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def telemetry(rows: int, channels: int, seed: int = 0) -> np.ndarray:
    """Return cycles with a harmonic and noise, different in each channel and for each seed."""
    rng = np.random.default_rng(seed)
    values = 0.2 * rng.standard_normal((rows, channels))
    for readings, period in zip(values.T, rng.uniform(30, 300, channels), strict=True):
        phase = 2 * np.pi * np.arange(rows) / period
        readings += np.sin(phase) + 0.4 * np.sin(3 * phase + 1)
    return values
