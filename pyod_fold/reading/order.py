"""Put rows in the order in which they happened, which is not always that of their stamps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.data.rows import Ints

_MOST_STRAY_STEPS = 0.1  # With a larger share against the rest, the rows' own order says nothing.


class SetBack(NamedTuple):
    """A clock that was set back, and ran through the same times again."""

    first: int
    stop: int
    """The rows from `first` to here are the second pass."""
    twice: int
    """How many rows of the first pass it overlaps."""


class OverlapError(ValueError):
    """Most times come up again after `row`, as when several series follow each other."""

    def __init__(self, row: int) -> None:
        super().__init__(row)
        self.row = row


def direction(times: np.ndarray) -> int:
    """Return -1 if the newest row comes first, and otherwise 1."""
    return -1 if np.sign(np.diff(times.astype(float))).sum() < 0 else 1


def is_in_order(times: np.ndarray) -> bool:
    """Tell whether times run one way, but for a few steps."""
    forward, back = int((times[1:] > times[:-1]).sum()), int((times[1:] < times[:-1]).sum())
    return min(forward, back) <= _MOST_STRAY_STEPS * (forward + back)


def time_order(ticks: Ints, hour: int) -> Ints | None:
    """Return the positions that put rows in order, or None if they are in it already.

    Late and shuffled rows are sorted. Where the clock was set back, rows stay as they were logged.
    `hour` is the ticks in an hour, or 0 if that is unknown.
    """
    if (ticks[1:] >= ticks[:-1]).all():
        return None
    rows = np.arange(len(ticks))[:: direction(ticks)]
    logged = ticks[rows]
    keys = logged.copy()
    # However short the data, one step back is worth a look.
    if is_in_order(logged) or (np.diff(logged) < 0).sum() == 1:
        set_backs = list(_set_backs(logged))
        far = [each for each in set_backs if logged[each.first - 1] - logged[each.first] > hour]
        if 4 * sum(each.twice for each in far) > len(ticks):
            raise OverlapError(int(rows[far[0].first]))
        for first, stop, _ in set_backs:
            keys[first:stop] = keys[first - 1]  # Time stands still until the clock catches up.
    order = rows[keys.argsort(kind="stable")]
    return None if (np.diff(order) > 0).all() else order


def _set_backs(ticks: Ints) -> Iterator[SetBack]:
    """Find the steps back after which most of the times stepped over are logged again.

    Rows that merely came late fill a gap, or else are followed by a leap to where the clock was.
    """
    edges = [0, *(np.flatnonzero(np.diff(ticks) < 0) + 1), len(ticks)]
    for start, first, end in zip(edges, edges[1:], edges[2:], strict=False):
        before, after = ticks[start:first], ticks[first:end]
        stepped_over = before[before.searchsorted(after[0]) :]
        again = int(after.searchsorted(before[-1], side="right"))
        twice = int(stepped_over.searchsorted(after[again - 1], side="right"))
        is_cut_short = first + again == len(ticks)
        if min(twice, again) > 1 and (is_cut_short or 2 * twice >= len(stepped_over)):
            yield SetBack(first, first + again, twice)
