"""What the core is given: consecutive rows of one series."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .clock import ROW_NUMBERS, Clock

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Rows:
    """Rows in time order. NaN marks a missing reading."""

    values: Floats
    """What is scored, of shape (rows, channels)."""
    times: Ints | None = None
    clock: Clock = ROW_NUMBERS
    inputs: Floats | None = None
    """What a pretrained backbone reads, where that is not `values`."""
    covariates: Any = None
    """Handed to the backbone as it is."""

    @property
    def width(self) -> int:
        """The number of channels."""
        return int(self.values.shape[1])

    def __len__(self) -> int:
        return len(self.values)

    def chunks(self, size: int) -> list[Self]:
        """Split into runs of `size` rows, without copying."""
        return [self[first : first + size] for first in range(0, len(self), size)]

    def following(self, earlier: Self | None) -> Self:
        """Return a copy of these rows with `earlier` ones, on the same clock, in front."""
        parts = [self] if earlier is None else [earlier, self]
        times = [part.times for part in parts if part.times is not None]
        values = np.concatenate([part.values for part in parts])
        return replace(self, values=values, times=np.concatenate(times) if times else None)

    def __getitem__(self, rows: slice) -> Self:
        return replace(
            self,
            values=self.values[rows],
            times=None if self.times is None else self.times[rows],
            inputs=None if self.inputs is None else self.inputs[rows],
        )
