"""What the core is given: consecutive rows of one series."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Rows:
    """Rows in time order. NaN marks a missing reading."""

    values: Floats
    """What is scored, of shape (rows, channels)."""
    times: Ints | None = None
    """Nanoseconds since the epoch, or steps on an integer clock."""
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

    def __getitem__(self, rows: slice) -> Self:
        return replace(
            self,
            values=self.values[rows],
            times=None if self.times is None else self.times[rows],
            inputs=None if self.inputs is None else self.inputs[rows],
        )
