"""A generated pump, for the examples."""

import numpy as np
import pandas as pd


def pump(rows: int = 8000) -> pd.DataFrame:
    """Return a reading a minute. The second half holds a surge, a stuck flow and a rattle."""
    rng, cycle = np.random.default_rng(0), 2 * np.pi * np.arange(rows) / 120
    data = pd.DataFrame(
        {
            "flow": 50 + 8 * np.sin(cycle) + rng.normal(0, 0.6, rows),
            "pressure": 3 + 0.4 * np.sin(cycle / 1.7) + rng.normal(0, 0.04, rows),
            "vibration": rng.normal(0.2, 0.01, rows),
        },
        pd.date_range("2025-03-03", periods=rows, freq="min", name="time"),
    )
    surge, stuck, rattle = (data.index[int(share * rows) :][:90] for share in (0.55, 0.72, 0.88))
    data.loc[surge[:15], "pressure"] += 1.2
    data.loc[stuck, "flow"] = data.loc[stuck[0], "flow"]
    data.loc[rattle, "vibration"] += rng.normal(0, 0.04, len(rattle))
    return data
