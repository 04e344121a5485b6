"""A ring buffer for many series that stand at different rows."""

import numpy as np

from ..data.rows import Ints


class Ring:
    """Holds the latest rows of (series, ..., rows), which go by their numbers."""

    def __init__(self, *shape: int, dtype: type = float) -> None:
        series, *signals, self._room = shape
        self._held: np.ndarray = np.zeros((series, self._room, *signals), dtype)

    def write(
        self, series: Ints, firsts: Ints, values: np.ndarray, lengths: Ints | None = None
    ) -> None:
        """Store rows from each series' own first one on, but for any padding beyond `lengths`."""
        width = values.shape[-1]
        lengths = np.full(len(series), width) if lengths is None else lengths
        owners, steps = np.nonzero(np.arange(width) < lengths[:, None])
        places = (firsts[owners] + steps) % self._room
        self._held[series[owners], places] = values[owners, ..., steps]

    def read(self, series: Ints, firsts: Ints, count: int) -> np.ndarray:
        """Return `count` rows from each series' own first one on."""
        places = (firsts[:, None] + np.arange(count)) % self._room
        return np.moveaxis(self._held[series[:, None], places], 1, -1).copy()

    def of(self, number: int, first: int, stop: int) -> np.ndarray:
        """Return some rows of one series."""
        return self._held[number, np.arange(first, stop) % self._room].T.copy()
