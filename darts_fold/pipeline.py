"""Scoring inside an anomaly model, whose forecasts come with the rows."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from pyod_fold.core.backbones.probe import Probe
from pyod_fold.core.data.block import Block
from pyod_fold.core.data.rows import Floats, Rows
from pyod_fold.core.data.windows import Windows


def with_forecasts(actual: Rows, forecasts: Floats) -> Rows:
    """Return rows with their forecasts. A backbone's inputs are the actuals, then those."""
    return replace(actual, forecasts=forecasts, inputs=np.hstack([actual.values, forecasts]))


def actuals(rows: Rows) -> Floats:
    """Return the readings of all components."""
    assert rows.inputs is not None
    return np.hsplit(rows.inputs, 2)[0]


@dataclass(frozen=True)
class PipelineProbe(Probe):
    """Expects what the pipeline forecast, so that a jump which it foresaw is no surprise."""

    @classmethod
    def targets(cls, block: Block) -> Tensor:
        """Return the actuals."""
        return super().targets(block).chunk(2, 1)[0]

    def outlook(self, contexts: Windows, patch: int) -> tuple[Tensor, Tensor]:
        """Return the pipeline's forecast of the newest patch, and the backbone's after it."""
        forecasts = contexts.over(Probe.targets(contexts.block).chunk(2, 1)[1])[..., -patch:]
        expected = (forecasts - self.location) / self.scale
        return expected, self.forecast(self.read(contexts), contexts)
