"""Join the expectation's evidence to the windows' risk, so that flags fall on the faulty rows.

A window speaks for hundreds of rows. If it holds a reading that is already explained, such as a
spike that was flagged on arrival, those rows should rank above ordinary ones, yet not be flagged.
The same goes for the flanks of a peak (non-maximum suppression). Their scores are pressed, in
order, into the band just under the threshold.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .expectation.evidence import JUST_OVER, Evidence
from .kernels import may_hold, running_max
from .risk import system_risk

_RAMP = 20  # Each test passes over a twentieth of its limit, so that rounding moves no score far.


@dataclass(frozen=True)
class Flagging:
    """Fixed at fit, so that moving the threshold later leaves the scores alone."""

    threshold: Any
    """A number or, for series with a model each, a tensor of shape (series, 1, 1)."""
    reach: int
    """How far on either side a row is compared with others."""
    flank: float = 0.53
    """The share of a channel's nearby peak below which its windows flag nothing."""
    band: float = 0.85
    """The share of the threshold from which scores are pressed."""
    support: float = 0.4
    """The share of the threshold at which a channel's windows bear out doubtful evidence."""

    def risk(self, windows: Tensor, unexplained: Tensor, evidence: Tensor) -> Tensor:
        """Join the risk from all `windows`, and from those without a known cause, to `evidence`."""
        plain = evidence[:, Evidence.SEVERITY].double().mul_(self.threshold)
        if may_hold(plain):
            support = _ramp(windows / (self.support * self.threshold) - 1)
            support.masked_fill_(evidence[:, Evidence.FIRM] > 0, 1)
            plain = self._backdated(plain * support, evidence[:, Evidence.SINCE] * (support == 1))
        risk = torch.hypot(windows, plain)
        score, low = system_risk(risk)[:, None], self.band * self.threshold
        if not may_hold(score > low):
            return risk
        counted = unexplained
        if self.reach:
            heights = (windows / running_max(windows, self.reach)).nan_to_num_(0)
            counted = counted * _ramp(heights - self.flank)
        is_plain = _ramp(plain.amax(1, keepdim=True) / self.threshold - 1 + 1 / _RAMP)
        trust = _ramp(system_risk(counted)[:, None] / self.threshold - 1).maximum(is_plain)
        excess = (score - low).clamp_(min=0)
        pressed = score - excess + (self.threshold - low) * excess / (excess + self.threshold)
        return risk * (pressed.lerp(score, trust) / score).where(score > low, 1)

    def _backdated(self, plain: Tensor, since: Tensor) -> Tensor:
        """Add the rows of each faint fault that came before it was clear."""
        if not (self.reach and may_hold(since)):
            return plain
        rows = torch.arange(since.shape[-1], device=since.device)
        onsets = rows + 1 - since.clamp(max=self.reach + 1).long()
        is_within = onsets.flip(-1).cummin(-1).values.flip(-1) <= rows
        return plain.maximum(is_within.double() * (JUST_OVER * self.threshold))


def _ramp(excess: Tensor) -> Tensor:
    return excess.mul_(_RAMP).clamp_(0, 1)
