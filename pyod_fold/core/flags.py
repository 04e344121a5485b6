"""Join the expectation's evidence to the windows' risk, so that flags fall on the faulty rows.

A window speaks for hundreds of rows. If it holds a reading that is already explained, such as a
spike that was flagged on arrival, those rows should rank above ordinary ones, yet not be flagged.
The same goes for the flanks of a peak (non-maximum suppression). Their scores are pressed, in
order, into the band just under the threshold.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from .expectation.evidence import Evidence, Kind
from .expectation.excuses import MODEST
from .expectation.records import LAGS
from .kernels import running_max
from .risk import system_risk

_RAMP = 20  # Each test passes over a twentieth of its limit, so that rounding moves no score far.
_JUST_OVER = 1.01


class Flags(NamedTuple):
    """Of shape (series, channels, time)."""

    risk: Tensor
    at_once: Tensor
    """The part of it that needs no later rows."""
    kind: Tensor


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
    support: float = 0.4
    """The share of the threshold at which a channel's windows bear out doubtful evidence."""
    steepness: float = 0.5
    """Of a plain fault's risk, in thresholds for each factor of e in its size."""
    novelty: float = 30.0
    """The rows after which a lasting fault's size counts half, so that onsets rank first."""

    def risk(self, windows: Tensor, unexplained: Tensor, evidence: Tensor) -> Flags:
        """Join the risk from all `windows`, and from those without a known cause, to `evidence`."""
        plain, kind = self._plain(evidence), evidence[:, Evidence.KIND].byte()
        at_once = plain
        if plain.any():
            is_firm = _is_firm(evidence)
            at_once = plain * is_firm
            support = _ramp(windows / (self.support * self.threshold) - 1).masked_fill_(is_firm, 1)
            kind = kind * ((support > 0) | (plain == 0))
            plain = self._backdated(plain * support, evidence[:, Evidence.SINCE] * (support == 1))
        risk = torch.hypot(windows, plain)
        score, low = system_risk(risk), self.band * self.threshold
        if not (score > low).any():
            return Flags(risk, at_once, kind)
        counted = unexplained
        if self.reach:
            heights = (windows / running_max(windows, self.reach)).nan_to_num_(0)
            counted = counted * _ramp(heights - self.flank)
        is_plain = _ramp(plain.amax(1) / self.threshold - 1 + 1 / _RAMP)
        trust = _ramp(system_risk(counted) / self.threshold - 1).maximum(is_plain)
        excess = (score - low).clamp_(min=0)
        pressed = score - excess + (self.threshold - low) * excess / (excess + self.threshold)
        gain = (pressed.lerp(score, trust) / score).where(score > low, 1)
        return Flags(risk * gain[:, None], at_once, kind)

    def _plain(self, evidence: Tensor) -> Tensor:
        """Return a risk that passes the threshold for a plain fault, and is 0 otherwise."""
        plain = evidence[:, Evidence.PLAIN]
        if not (plain > 1).any():
            return torch.zeros_like(plain, dtype=torch.float64)
        size = plain.clamp(min=1).log_().div_(1 + evidence[:, Evidence.MASKED] / self.novelty)
        size.mul_(self.steepness).add_(_JUST_OVER).mul_(plain > 1)
        return size.double().mul_(self.threshold)

    def _backdated(self, plain: Tensor, since: Tensor) -> Tensor:
        """Add the rows of each faint fault that came before it was clear."""
        if not (self.reach and since.any()):
            return plain
        rows = torch.arange(since.shape[-1], device=since.device)
        onsets = rows + 1 - since.clamp(max=self.reach + 1).long()
        is_within = onsets.flip(-1).cummin(-1).values.flip(-1) <= rows
        return plain.maximum(is_within.double() * (_JUST_OVER * self.threshold))


def _is_firm(evidence: Tensor) -> Tensor:
    """Mark the evidence that needs no windows to bear it out.

    A forecaster that fits its channel poorly is believed only at a fault's onset, or a gross one.
    """
    masked = evidence[:, Evidence.MASKED]
    return (
        (evidence[:, Evidence.EXPLAINED] > 0)
        | (evidence[:, Evidence.KIND] == Kind.STUCK)
        | (evidence[:, Evidence.PLAIN] > MODEST)
        | ((masked > 0) & (masked <= LAGS))
    )


def _ramp(excess: Tensor) -> Tensor:
    return excess.mul_(_RAMP).clamp_(0, 1)
