"""A long table of daily sales, with a spike in the north and a deeper dip in the south."""

import numpy as np
import pandas as pd

DAYS = pd.date_range("2024", periods=500, name="day")
STORES = ["north", "south", "west"]


def sales():
    noise = np.random.default_rng(0).normal(0, 2, (len(STORES), len(DAYS)))
    values = 100 + 30 * (DAYS.day_of_week >= 5) + noise
    values[0, 400] += 50
    values[1, 420] -= 90
    columns = np.repeat(STORES, len(DAYS)), np.tile(DAYS, len(STORES)), values.ravel()
    return pd.DataFrame(dict(zip(("store", "day", "sales"), columns, strict=True)))
