"""What the core is given: consecutive rows of one series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .clock import ROW_NUMBERS, Clock

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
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
    forecasts: Floats | None = None
    """What the user's own model expected of `values`. NaN marks where it could not say."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Return a copy of runs of rows on one clock, end to end."""
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("values", "times", "inputs", "forecasts")
            if getattr(parts[-1], name) is not None
        }
        return replace(parts[-1], **joined)

    @property
    def width(self) -> int:
        """The number of channels."""
        return int(self.values.shape[1])

    @property
    def backbone_inputs(self) -> Floats:
        """What a pretrained backbone reads."""
        return self.values if self.inputs is None else self.inputs

    def __len__(self) -> int:
        return len(self.values)

    def channel(self, number: int) -> Self:
        """Narrow to one channel. A backbone still reads them all."""
        forecasts = None if self.forecasts is None else self.forecasts[:, [number]]
        values, inputs = self.values[:, [number]], self.backbone_inputs
        return replace(self, values=values, inputs=inputs, forecasts=forecasts)

    def given(self, covariates: Any, values: Floats | None = None) -> Self:
        """Return these rows with covariates of the kinds that they lack, and perhaps new values."""
        known = (covariates or {}) | self.covariates if self.covariates else covariates
        values = self.values if values is None else values
        return type(self)(values, self.times, self.clock, self.inputs, known, self.forecasts)

    def chunks(self, size: int) -> list[Self]:
        """Split into runs of `size` rows, without copying."""
        return [self[first : first + size] for first in range(0, len(self), size)]

    def following(self, earlier: Self | None) -> Self:
        """Return a copy of these rows with `earlier` ones, on the same clock, in front."""
        return self.join([self] if earlier is None else [earlier, self])

    def __getitem__(self, rows: slice | Ints) -> Self:
        times = None if self.times is None else self.times[rows]
        inputs = None if self.inputs is None else self.inputs[rows]
        forecasts = None if self.forecasts is None else self.forecasts[rows]
        return type(self)(self.values[rows], times, self.clock, inputs, self.covariates, forecasts)
