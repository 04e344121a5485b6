"""Join the expectation's evidence to the windows' risk, so that flags fall on the faulty rows.

A window speaks for hundreds of rows. If it holds a reading that is already explained, such as a
spike that was flagged on arrival, those rows should rank above ordinary ones, yet not be flagged.
The same goes for the flanks of a peak (non-maximum suppression). Their scores are pressed, in
order, into the band just under the threshold.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from .expectation.evidence import Evidence
from .kernels import running_max
from .risk import system_risk

_RAMP = 20  # Each test passes over a twentieth of its limit, so that rounding moves no score far.
_JUST_OVER = 1.01


@dataclass(frozen=True)
class Flagging:
    """Fixed at fit, so that moving the threshold later leaves the scores alone."""

    threshold: float
    reach: int
    """How far on either side a row is compared with others."""
    flank: float = 0.53
    """The share of a channel's nearby peak below which its windows flag nothing."""
    band: float = 0.85
    """The share of the threshold from which scores are pressed."""
    steepness: float = 0.5
    """Of a plain fault's risk, in thresholds for each factor of e in its size."""
    novelty: float = 30.0
    """The rows after which a lasting fault's size counts half, so that onsets rank first."""

    def risk(self, windows: Tensor, unexplained: Tensor, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """Return each channel's risk, and the part of it that needs no later rows.

        `windows` is the risk from all windows, and `unexplained` from those without a known cause.
        """
        at_once = self._at_once(evidence)
        plain = self._backdated(at_once, evidence)
        risk = torch.hypot(windows, plain)
        score, low = system_risk(risk), self.band * self.threshold
        if not (score > low).any():
            return risk, at_once
        counted = unexplained
        if self.reach:
            heights = (windows / running_max(windows, self.reach)).nan_to_num_(0)
            counted = counted * _ramp(heights - self.flank)
        trust = _ramp(system_risk(counted) / self.threshold - 1).masked_fill_(plain.any(1), 1)
        excess = (score - low).clamp_(min=0)
        pressed = score - excess + (self.threshold - low) * excess / (excess + self.threshold)
        gain = (pressed.lerp(score, trust) / score).where(score > low, 1)
        return risk * gain[:, None], at_once

    def _at_once(self, evidence: Tensor) -> Tensor:
        """Return a risk that passes the threshold for a plain fault, and is 0 otherwise."""
        plain = evidence[:, Evidence.PLAIN]
        if not (plain > 1).any():
            return torch.zeros_like(plain, dtype=torch.float64)
        size = plain.clamp(min=1).log_().div_(1 + evidence[:, Evidence.MASKED] / self.novelty)
        return (
            size.mul_(self.steepness).add_(_JUST_OVER).mul_(plain > 1).double().mul_(self.threshold)
        )

    def _backdated(self, at_once: Tensor, evidence: Tensor) -> Tensor:
        """Add the rows of each faint fault that came before it was clear."""
        since = evidence[:, Evidence.SINCE]
        if not (self.reach and since.any()):
            return at_once
        rows = torch.arange(since.shape[-1], device=since.device)
        onsets = rows + 1 - since.clamp(max=self.reach + 1).long()
        is_within = onsets.flip(-1).cummin(-1).values.flip(-1) <= rows
        return at_once.maximum(is_within.double() * (_JUST_OVER * self.threshold))


def _ramp(excess: Tensor) -> Tensor:
    return excess.mul_(_RAMP).clamp_(0, 1)
