"""The backbone's own uncertainty."""

from dataclasses import dataclass

from torch import Tensor

from ..backbones.base import Dropout
from ..backbones.probe import Probe
from ..data.windows import Windows


@dataclass(frozen=True)
class PredictiveDeviation:
    """How unsure does the backbone itself say that it is?"""

    probe: Probe
    dropout: Dropout

    def measure(self, windows: Windows) -> Tensor:
        """Return the predictive standard deviation."""
        variance = self.probe.variance(self.probe.read(windows), windows, self.dropout)
        return variance[:, self.probe.columns].sqrt().float()
