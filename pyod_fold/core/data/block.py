"""Standardised rows of a batch of series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ..expectation.evidence import Evidence
from ..kernels import may_hold
from . import ragged
from .clock import Clock
from .fingerprints import RollingHash
from .rows import Ints

_SIGNALS = ("values", "missing", "breaks", "evidence", "times", "inputs")


@dataclass(frozen=True)
class Block:
    """Consecutive standardised rows of (series, channels, time), with their gaps filled."""

    first_rows: Ints
    """The number of each series' first row here. Rows below 0 are padding."""
    lengths: Ints
    """How many rows of each series come before the padding at the end."""
    values: Tensor
    missing: Tensor
    breaks: Tensor
    """Rows that do not follow on from the row before, of shape (series, 1, time)."""
    evidence: Tensor
    """What the expectation made of each reading: (series, signals, channels, time)."""
    times: Tensor
    """Of shape (series, time)."""
    clock: Clock
    inputs: Tensor | None
    """The rows in the user's units, kept only for a pretrained backbone."""
    covariates: list[Any]
    is_known_by_inputs: bool = False
    """Whether `values` hold a backbone's rounding, which differs from batch to batch."""
    company: int | None = None
    """Where several series lie side by side, how many channels each has."""
    owners: Ints | None = None
    """Where each series has a model of its own, that model's place in their stack."""

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        """Lay blocks end to end. Only the last may hold series of different lengths."""
        first, last = blocks[0], blocks[-1]
        if len(blocks) == 1:
            return first
        signals: dict[str, Any] = {
            name: torch.cat([getattr(block, name) for block in blocks], -1)
            for name in _SIGNALS
            if getattr(first, name) is not None
        }
        lengths = last.lengths + sum(map(len, blocks[:-1]))
        return replace(last, first_rows=first.first_rows, lengths=lengths, **signals)

    def __len__(self) -> int:
        return self.values.shape[-1]

    @property
    def channels(self) -> int:
        """The number of channels."""
        return self.values.shape[1]

    @cached_property
    def stops(self) -> Ints:
        """The number of the row that comes next in each series."""
        return self.first_rows + self.lengths

    def cut(self, firsts: ragged.Positions, width: int) -> Self:
        """Return a copy of `width` rows, from each series' own first one."""
        signals = self._each(lambda signal: ragged.take(signal, firsts, width).clone())
        lengths = np.minimum(self.lengths - firsts, width)
        return replace(self, first_rows=self.first_rows + firsts, lengths=lengths, **signals)

    def series(self, number: int) -> Self:
        """Return one series, as a batch of one."""
        one = slice(number, number + 1)
        return replace(
            self,
            first_rows=self.first_rows[one],
            lengths=self.lengths[one],
            covariates=self.covariates[one],
            **self._each(lambda signal: signal[one]),
        )

    @cached_property
    def missing_so_far(self) -> Tensor | None:
        """Running counts of missing readings, or None if there are none."""
        return running_count(self.missing)

    @cached_property
    def explained_so_far(self) -> Tensor | None:
        """Running counts of readings that explain a window's surprise, or None."""
        return running_count(self.evidence[:, Evidence.EXPLAINED] > 0)

    @cached_property
    def judged_so_far(self) -> Tensor | None:
        """Running counts of those readings and of all other plain faults, or None."""
        explained, plain = self.evidence[:, Evidence.EXPLAINED], self.evidence[:, Evidence.PLAIN]
        return running_count((explained > 0) | (plain > 1))

    @cached_property
    def breaks_so_far(self) -> Tensor | None:
        """Running counts of breaks, or None if there are none."""
        return running_count(self.breaks)

    @cached_property
    def rolling_hash(self) -> RollingHash:
        """What gives each window its fingerprint."""
        inputs = self.inputs if self.is_known_by_inputs else None
        return RollingHash.of(self.values if inputs is None else inputs.float(), self.company)

    def _each(self, change: Callable[[Tensor], Tensor]) -> dict[str, Any]:
        signals = {name: getattr(self, name) for name in _SIGNALS}
        return {name: change(signal) for name, signal in signals.items() if signal is not None}


def running_count(marks: Tensor) -> Tensor | None:
    """Count the marks before each place in time, or return None if there surely are none."""
    if not may_hold(marks):
        return None
    return torch.nn.functional.pad(marks, (1, 0)).cumsum(-1, dtype=torch.int32)
