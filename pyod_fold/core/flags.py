"""Join the expectation's evidence to the windows' risk, so that flags fall on the faulty rows.

A window speaks for hundreds of rows. If it holds a reading that is already explained, such as a
spike that was flagged on arrival, those rows should rank above ordinary ones, yet not be flagged.
The same goes for the flanks of a peak (non-maximum suppression). Their scores are pressed, in
order, into the band just under the threshold.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from .expectation.evidence import Evidence
from .kernels import running_max
from .risk import system_risk

_RAMP = 20  # Each test passes over a twentieth of its limit, so that rounding moves no score far.
_BESIDE = 4  # The rows on one side of a row that may show it to be in a burst.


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
    faint: float = 0.7
    """The faint evidence at which a row bears out even an explained window."""
    error: float = 0.3
    """The error, over its band, that such a row must have itself."""
    steepness: float = 0.5
    """Of a plain fault's risk, in thresholds for each factor of e in its size."""
    novelty: float = 30.0
    """The rows after which a lasting fault's size counts half, so that onsets rank first."""

    def risk(self, windows: Tensor, unexplained: Tensor, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """Return each channel's risk, and the part of it that needs no later rows.

        `windows` is the risk from all windows, and `unexplained` from those without a known cause.
        """
        at_once = self._at_once(evidence)
        risk = torch.hypot(windows, at_once)
        score, low = system_risk(risk), self.band * self.threshold
        if not (score > low).any():
            return risk, at_once
        counted = windows.where(self._borne_out(evidence), unexplained)
        if self.reach:
            heights = (windows / running_max(windows, self.reach)).nan_to_num_(0)
            counted *= _ramp(heights - self.flank)
        trust = _ramp(system_risk(counted) / self.threshold - 1).masked_fill_(at_once.any(1), 1)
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
        return size.mul_(self.steepness).add_(1.01).mul_(plain > 1).double().mul_(self.threshold)

    def _borne_out(self, evidence: Tensor) -> Tensor:
        """Mark the rows that look wrong themselves."""
        errors = evidence[:, Evidence.ERROR].clamp(max=0.5)
        marks = evidence[:, Evidence.FAINT] > self.faint
        if self.reach >= _BESIDE:
            trusted = errors.masked_fill(evidence[:, Evidence.MASKED] > 0, self.error / 2)
            means = functional.avg_pool1d(
                functional.pad(trusted, (_BESIDE, _BESIDE)), _BESIDE + 1, 1
            )
            marks |= means[..., _BESIDE:].maximum(means[..., :-_BESIDE]) > 1.1 * self.error
        return marks & (errors > self.error)


def _ramp(excess: Tensor) -> Tensor:
    return excess.mul_(_RAMP).clamp_(0, 1)
