"""Put every channel on one scale, fill gaps, and mark where time jumps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch

from .rows import Floats, Ints, Mask, Rows
from .state import saved_as
from .windows import Block

_ROUNDING = 8 * np.finfo(float).eps
_LARGEST = 1e6  # Standard deviations. Keeps squares within float32.
_MOVED = 3.0  # What a channel that was constant reads once it moves, having no scale of its own.
_OUTAGE_STEPS = 10
_SWAMPED = 10


@saved_as("standardiser")
@dataclass(frozen=True)
class Standardiser:
    """Training statistics, applied in float64 so that units do not matter."""

    centre: Floats
    scale: Floats
    constant: Mask
    two_valued: Mask
    """On/off channels, constant ones included."""
    outage: float
    """A longer pause between timestamps breaks the series."""
    keeps_inputs: bool
    """Whether blocks also carry the rows in the user's units."""

    @classmethod
    def fit(cls, series: Sequence[Rows], suspect: Mask, keeps_inputs: bool) -> Self:
        """Learn each channel's scale, leaving out `suspect` readings where they would swamp it."""
        statistics = []
        for channel, skipped in enumerate(suspect):
            readings = np.concatenate([rows.values[:, channel] for rows in series])
            present = ~np.isnan(readings)
            whole = _describe(readings[present])
            trusted = _describe(readings[present & ~skipped]) if skipped.any() else whole
            swamped = not trusted.constant and trusted.scale * _SWAMPED < whole.scale
            statistics.append(trusted if swamped else whole)
        centre, scale, constant, two_valued = map(np.array, zip(*statistics, strict=True))
        return cls(centre, scale, constant, two_valued, _outage(series), keeps_inputs)

    def check_spacing(self, rows: Rows) -> None:
        """Refuse rows so far apart that each would count as following an outage."""
        if rows.times is not None and np.mean(np.diff(rows.times) > self.outage) > 0.5:
            raise ValueError(
                f"These rows are over {_OUTAGE_STEPS} times as far apart as the training rows. "
                "Give both the same spacing and the same kind of timestamp, or fit again."
            )

    def transform(self, rows: Rows, before: Block | None, device: torch.device) -> Block:
        """Standardise `rows`, which follow `before` in their series."""
        start = 0 if before is None else before.stop
        with np.errstate(over="ignore"):
            scaled = np.subtract(rows.values.T, self.centre[:, None], order="C")
            scaled /= self.scale[:, None]
        scaled.clip(-_LARGEST, _LARGEST, out=scaled)
        missing = np.isnan(scaled)
        if self.constant.any():
            scaled[self.constant] = _MOVED * (np.abs(scaled[self.constant]) > 1)
        earlier = np.zeros(len(scaled)) if before is None else before.values[:, -1]
        values = _hold_last(scaled.astype(np.float32), missing, earlier)

        inputs = None
        if self.keeps_inputs:
            raw = np.array((rows.values if rows.inputs is None else rows.inputs).T, order="C")
            earlier = np.zeros(len(raw)) if before is None else before.user_values[:, -1]
            inputs = _hold_last(raw, np.isnan(raw), earlier).to(device)

        times: Ints = np.arange(start, start + len(rows)) if rows.times is None else rows.times
        pauses = np.diff(times, prepend=times[0] if before is None else before.times[-1])
        seams = pauses > self.outage
        return Block(start, values.to(device), missing, seams, times, inputs, rows.covariates)


class _Statistics(NamedTuple):
    centre: float
    scale: float
    constant: bool
    two_valued: bool


def _describe(readings: Floats) -> _Statistics:
    low, high = readings.min(), readings.max()
    rounding = _ROUNDING * max(abs(low), abs(high), np.finfo(float).tiny)
    if high - low <= rounding:
        return _Statistics(low, rounding, True, True)
    shares = (readings - low) / (high - low)  # Squaring the readings themselves could overflow.
    two_valued = bool(((shares == 0) | (shares == 1)).all())
    centre, scale = low + shares.mean() * (high - low), shares.std() * (high - low)
    return _Statistics(centre, scale, False, two_valued)


def _outage(series: Sequence[Rows]) -> float:
    steps = np.concatenate(
        [[], *(np.diff(rows.times) for rows in series if rows.times is not None)]
    )
    steps = steps[steps > 0]
    return _OUTAGE_STEPS * float(np.quantile(steps, 0.9)) if len(steps) else np.inf


def _hold_last(
    values: np.ndarray, missing: Mask, earlier: np.ndarray | torch.Tensor
) -> torch.Tensor:
    """Fill each gap with the reading before it, which needs no look-ahead."""
    for channel in np.flatnonzero(missing.any(axis=1)):
        source = np.where(missing[channel], 0, np.arange(1, missing.shape[1] + 1))
        readings = np.r_[float(earlier[channel]), values[channel]]
        values[channel] = readings[np.maximum.accumulate(source)]
    return torch.from_numpy(values)
