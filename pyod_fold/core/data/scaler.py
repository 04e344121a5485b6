"""Put every channel on one scale, fill gaps, and mark where time jumps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from . import ragged
from .batch import Batch
from .block import Block
from .clock import Clock
from .rows import Rows

_FLOAT64 = torch.finfo(torch.float64)
_ROUNDING = 8 * _FLOAT64.eps
_OUTAGE_STEPS = 10
_SWAMPED = 10


@dataclass(frozen=True)
class Spacing:
    """How far apart the training rows were."""

    clock: Clock | None
    """None if that was not recorded. Any timestamps are then taken to count alike."""
    outage: float
    """A longer pause between timestamps breaks the series."""

    @classmethod
    def fit(cls, series: Sequence[Rows]) -> Self:
        """Measure the steps between timestamps."""
        clock = series[0].clock
        alike = (rows.times for rows in series if rows.clock.counts_like(clock))
        steps = np.concatenate([[], *(np.diff(times) for times in alike if times is not None)])
        steps = steps[steps > 0]
        return cls(clock, _OUTAGE_STEPS * float(np.quantile(steps, 0.9)) if len(steps) else np.inf)

    def outage_on(self, clock: Clock) -> float:
        """Return `outage`, or infinity if training says nothing of this kind of clock."""
        return self.outage if clock.counts_like(self.clock or clock) else np.inf

    def check(self, rows: Rows) -> None:
        """Refuse rows so far apart that each would count as following an outage."""
        outage = self.outage_on(rows.clock)
        if rows.times is not None and np.mean(np.diff(rows.times) > outage) > 0.5:
            raise ValueError(
                f"These rows are over {_OUTAGE_STEPS} times as far apart as the training rows. "
                "Give both the same spacing and the same kind of timestamp, or fit again."
            )

    def breaks(self, batch: Batch, before: Block) -> Tensor:
        """Mark the (series, 1, time) rows that follow an outage."""
        if batch.times is None:
            return torch.zeros_like(batch.values[:, :1], dtype=torch.bool)
        follows = (before.stops > 0) & before.clock.counts_like(batch.clock)
        last = before.times[:, -1:].where(
            ragged.per_series(follows, batch.times), batch.times[:, :1]
        )
        return (batch.times.diff(prepend=last).double() > self.outage_on(batch.clock))[:, None]


@dataclass(frozen=True)
class Scaler:
    """Training statistics of shape (1, channels, 1), in float64 so that units do not matter."""

    location: Tensor
    scale: Tensor
    constant: Tensor
    two_valued: Tensor
    """On/off channels, constant ones included."""
    count: Tensor | None
    """How many readings the statistics rest on, if that was recorded."""
    spacing: Spacing
    input_width: int
    """How many channels blocks also carry in the user's units, for a pretrained backbone."""
    largest: float = 1e6
    """In standard deviations. Keeps squares within float32."""
    moved: float = 3.0
    """What a channel that was constant reads once it moves, having no scale of its own."""

    @classmethod
    def fit(cls, readings: Tensor, suspect: Tensor, spacing: Spacing, input_width: int) -> Self:
        """Learn each channel's scale, leaving out `suspect` readings where they would swamp it."""
        present = ~readings.isnan()
        statistics = _describe(readings, present)
        if suspect.any():
            trusted = _describe(readings, present & ~suspect)
            swamped = ~trusted.constant & (trusted.scale * _SWAMPED < statistics.scale)
            pairs = zip(trusted, statistics, strict=True)
            statistics = _Statistics(*(part.where(swamped, whole) for part, whole in pairs))
        return cls(*statistics, spacing, input_width)

    def blank(self, series: int, length: int) -> Block:
        """Return the padding that stands before the first row of each series."""
        values = self.scale.new_zeros(series, self.scale.shape[1], length, dtype=torch.float32)
        return Block(
            np.full(series, -length),
            np.full(series, length),
            values,
            values.bool(),
            values[:, :1].bool(),
            values[:, 0].long(),
            Clock(),
            self.scale.new_zeros(series, self.input_width, length) if self.input_width else None,
            [None] * series,
        )

    @cached_property
    def _has_constants(self) -> bool:
        return bool(self.constant.any())

    def transform(self, batch: Batch, before: Block) -> Block:
        """Standardise a batch, whose rows follow those of `before`."""
        scaled = (batch.values - self.location).div_(self.scale).clamp_(-self.largest, self.largest)
        missing = scaled.isnan()
        if self._has_constants:
            scaled = scaled.where(~self.constant, self.moved * (scaled.abs() > 1))
        values = _hold_last(scaled.float(), missing, before.values)

        inputs = None
        if before.inputs is not None:
            raw = batch.values if batch.inputs is None else batch.inputs
            inputs = _hold_last(raw, raw.isnan(), before.inputs)
        times = batch.times
        if times is None:
            rows = torch.arange(values.shape[-1], device=values.device)
            times = rows + ragged.per_series(before.stops, before.times)
        breaks = self.spacing.breaks(batch, before)
        signals = values, missing, breaks, times
        return Block(before.stops, batch.lengths, *signals, batch.clock, inputs, batch.covariates)


class _Statistics(NamedTuple):
    location: Tensor
    scale: Tensor
    constant: Tensor
    two_valued: Tensor
    readings: Tensor


def _describe(readings: Tensor, kept: Tensor) -> _Statistics:
    low = readings.where(kept, torch.inf).amin(-1, keepdim=True)
    high = readings.where(kept, -torch.inf).amax(-1, keepdim=True)
    rounding = _ROUNDING * low.abs().maximum(high.abs()).clamp(min=_FLOAT64.tiny)
    constant, count = high - low <= rounding, kept.sum(-1, keepdim=True)
    # Squaring the readings themselves could overflow.
    shares = (readings - low).div_(high - low).masked_fill_(~kept | constant, 0)
    two_valued = (shares * (1 - shares)).amax(-1, keepdim=True) == 0
    mean = shares.sum(-1, keepdim=True) / count
    deviation = torch.linalg.vector_norm(shares.sub_(mean).mul_(kept), dim=-1, keepdim=True)
    scale = rounding.where(constant, deviation / count.double().sqrt() * (high - low))
    return _Statistics(low + mean * (high - low), scale, constant, two_valued, count)


def _hold_last(values: Tensor, missing: Tensor, before: Tensor) -> Tensor:
    """Fill each gap with the reading before it, which needs no look-ahead."""
    if not missing.count_nonzero():
        return values
    rows = torch.arange(1, values.shape[-1] + 1, device=values.device)
    source = (rows * ~missing).cummax(-1).values
    return torch.cat([before[..., -1:], values], -1).gather(-1, source)
