"""What the core is given: consecutive rows of one series."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .state import saved_as

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


@saved_as("rows")
@dataclass(frozen=True)
class Rows:
    """Rows in time order. NaN marks a missing reading."""

    values: Floats
    """What is scored, of shape (rows, channels)."""
    times: Ints | None = None
    """Microseconds since the epoch, or ticks of a numeric clock."""
    inputs: Floats | None = None
    """What a backbone in the user's units reads, where that is not `values`."""
    has_forecasts: bool = False
    """Whether `values` are a pipeline's residuals, and `inputs` its actuals, then its forecasts."""
    covariates: Any = None
    """Handed to the backbone as it is."""
    column: int | None = None
    """Which of the actuals `values` is, if it is only one."""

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
        """Return a copy of these rows with `earlier` ones in front."""
        parts = [self] if earlier is None else [earlier, self]
        times = [part.times for part in parts if part.times is not None]
        return replace(
            self,
            values=np.concatenate([part.values for part in parts]),
            times=np.concatenate(times) if len(times) == len(parts) else None,
        )

    def __getitem__(self, rows: slice) -> Self:
        return replace(
            self,
            values=self.values[rows],
            times=None if self.times is None else self.times[rows],
            inputs=None if self.inputs is None else self.inputs[rows],
        )
