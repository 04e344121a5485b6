"""Runs of marked rows."""

import numpy as np

from .rows import Ints, Mask


def runs(marks: Mask) -> tuple[Ints, Ints]:
    """Return the first place of each run of marks, and the place after its last."""
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False))
    return edges[::2], edges[1::2]
