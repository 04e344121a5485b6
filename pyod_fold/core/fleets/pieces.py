"""Arrays of different lengths, in a form that compiled code can read."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ..data.rows import Ints
from ..kernels import compiled


class Pieces(NamedTuple):
    """An array for each model, end to end. Equal ones are held once."""

    values: np.ndarray
    firsts: Ints
    stops: Ints

    @classmethod
    def of(cls, parts: Sequence[np.ndarray]) -> Self:
        """Copy arrays that differ at most in their first axis."""
        distinct = {part.tobytes(): part for part in parts}
        sizes = [len(part) for part in distinct.values()]
        stop_of = dict(zip(distinct, np.cumsum(sizes), strict=True))
        stops = np.array([stop_of[part.tobytes()] for part in parts])
        return cls(np.concatenate([*distinct.values()]), stops - [*map(len, parts)], stops)

    def own(self, number: int) -> np.ndarray:
        """Return a copy of one model's."""
        return self.values[self.firsts[number] : self.stops[number]].copy()


@partial(compiled, inline="always")  # Code that counts no references may not return a view.
def piece(pieces: Pieces, number: int) -> np.ndarray:
    """Return a view of one model's."""
    return pieces.values[pieces.firsts[number] : pieces.stops[number]]
