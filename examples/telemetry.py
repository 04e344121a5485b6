"""A generated pump, for the examples."""

import numpy as np
import pandas as pd


def pump(days: int = 14) -> pd.DataFrame:
    """Return a reading every five minutes. The second half has a surge, a stuck flow, a rattle."""
    times = pd.date_range("2025-03-03", periods=288 * days, freq="5min", name="time")
    rng, rows, day = np.random.default_rng(0), len(times), 2 * np.pi * np.arange(len(times)) / 288
    data = pd.DataFrame(
        {
            "flow": 50 - 12 * np.cos(day) - 5 * np.cos(2 * day) + rng.normal(0, 0.6, rows),
            "pressure": 3 + 0.6 * np.cos(day - 1) + rng.normal(0, 0.04, rows),
            "vibration": rng.normal(0.2, 0.01, rows),
        },
        times,
    )
    surge, stuck, rattle = (times[int(share * rows) :][:60] for share in (0.55, 0.72, 0.88))
    data.loc[surge[:15], "pressure"] += 0.8
    data.loc[stuck, "flow"] = data.loc[stuck[0], "flow"]
    data.loc[rattle, "vibration"] += rng.normal(0, 0.04, len(rattle))
    return data
