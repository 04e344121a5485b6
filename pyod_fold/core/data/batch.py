"""The engine's input: the next rows of several series, on the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from .clock import Clock
from .rows import Ints, Rows


@dataclass(frozen=True)
class Batch:
    """Rows in the user's units, padded at the end to the longest series."""

    values: Tensor
    """(series, channels, time) in float64. NaN marks a missing reading."""
    lengths: Ints
    times: Tensor | None
    """(series, time), or None if the clock counts rows."""
    clock: Clock
    inputs: Tensor | None
    covariates: list[Any]
    forecasts: Tensor | None
    ends: bool = False
    """Whether the series end here, so that no score need wait for later rows."""
    evidence: Tensor | None = None
    """What the expectation made of the rows, if it has judged them already."""

    @classmethod
    def of(cls, series: Sequence[Rows], device: torch.device, ends: bool = False) -> Self:
        """Stack series that share their channels and their clock."""
        lengths = [len(rows) for rows in series]

        def stacked(parts: list[Any]) -> Any:
            if parts[0] is None:
                return None
            padded = np.zeros((len(parts), *parts[0].shape[1:], max(lengths)), parts[0].dtype)
            for own, part in zip(padded, parts, strict=True):
                own[..., : len(part)] = part.T
            return torch.from_numpy(padded).to(device)

        values = stacked([rows.values for rows in series])
        times = stacked([rows.times for rows in series])
        inputs = stacked([rows.inputs for rows in series])
        forecasts = stacked([rows.forecasts for rows in series])
        covariates, clock = [rows.covariates for rows in series], series[0].clock
        return cls(values, np.array(lengths), times, clock, inputs, covariates, forecasts, ends)
