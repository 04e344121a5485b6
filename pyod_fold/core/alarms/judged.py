"""Rows that the expectation has judged, and how far each source holds them against a channel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from ..data.batch import Batch
from ..data.rows import Floats, Ints, Mask, Rows
from ..expectation.evidence import Evidence

_BLAMED = 0.5  # Of the leading channel's risk, and so a quarter of its part in the score.


@dataclass(frozen=True)
class Judged:
    """Consecutive rows of one series."""

    first_row: int
    rows: Rows
    evidence: np.ndarray
    """(signals, channels, rows)."""
    off_pace: Mask
    """The rows that came at another rate than in training."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Lay runs of rows end to end."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            parts[0].first_row,
            Rows.join([part.rows for part in parts]),
            np.concatenate([part.evidence for part in parts], -1),
            np.concatenate([part.off_pace for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.off_pace)

    @property
    def times(self) -> Ints:
        """The rows' ticks, or else their numbers."""
        times = self.rows.times
        return np.arange(self.first_row, self.stop) if times is None else times

    @property
    def stop(self) -> int:
        """The number of the row after the last."""
        return self.first_row + len(self)

    def batch(self, device: torch.device, ends: bool) -> Batch:
        """Return the engine's input."""
        evidence = torch.from_numpy(self.evidence[None]).to(device)
        return replace(Batch.of([self.rows], device, ends), evidence=evidence)

    def between(self, first: int, stop: int) -> Self:
        """Return the rows with these numbers."""
        own = slice(first - self.first_row, stop - self.first_row)
        return type(self)(first, self.rows[own], self.evidence[..., own], self.off_pace[own])

    def copy(self) -> Self:
        """Return the rows without the arrays that they were cut from."""
        rows, evidence = self.rows.following(None), self.evidence.copy()
        return type(self)(self.first_row, rows, evidence, self.off_pace.copy())

    def plain_severity(self, gain: float) -> Floats:
        """Return that of plain faults. Doubtful ones keep an episode going, but begin none."""
        severity = gain * self.evidence[Evidence.SEVERITY].astype(float)
        severity *= severity > 1
        return np.where(self.evidence[Evidence.FIRM], severity, np.minimum(severity, 1))

    def window_severity(self, risk: Floats, unexplained: Floats, gain: float) -> Floats:
        """Return the score, in thresholds, for the channels that windows hold responsible for it.

        Beside a plain fault, only what that does not explain counts.
        """
        is_plain = (gain * self.evidence[Evidence.SEVERITY] > 1) & (
            self.evidence[Evidence.FIRM] > 0
        )
        if is_plain.any():
            doubted = (self.evidence[Evidence.SEVERITY] > 1) | ~is_plain.any(0)
            risk = np.where(doubted, risk, np.minimum(risk, unexplained)) * ~is_plain
        scores = np.linalg.norm(risk, axis=0)
        return scores * ((risk >= _BLAMED * risk.max(0)) & (scores > 1) & ~self.off_pace)
