"""Fit and score many lone series at once, as the channels of one that are kept apart.

Each gets what it gets alone, up to float32 rounding.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from .. import engine
from ..alarms.judged import Judged
from ..alarms.readers import Sight
from ..alarms.scanner import Scanner
from ..alarms.tracker import Tracker
from ..alarms.watch import Watch
from ..ambient import plain_torch
from ..data.batch import Batch
from ..data.rows import Rows
from ..fit import Settings, fit_windows
from ..flags import Flagging
from ..model import Model
from ..recipes.base import Recipe
from ..threads import serial_blas


@dataclass(frozen=True)
class Run:
    """One series' part of the work, as a `Reader` that is asked about all its rows at once."""

    model: Model
    """It has the series' own units and threshold, and cannot score other rows."""
    threshold: float
    evidence: np.ndarray
    sight: Sight
    read: int = 0

    def tracker(self, rules: np.ndarray) -> Tracker:
        """Return what finds the alarms, when given the rows."""
        expectation, scanner = (
            self.model.intake.expectation,
            Scanner.start(self.model, 0, rules, False),
        )
        watch = Watch(self, self.threshold, scanner, expectation, expectation.start(0))
        watch.prejudged = self.evidence
        return Tracker.over([watch], rules)

    def prepare(self, judged: Judged, stages: int) -> None:
        """Do nothing, as all is done."""

    def look(self, judged: Judged, ends: bool) -> Sight:
        """Report on all rows."""
        return self.sight


@plain_torch()
@serial_blas()
def run_abreast(
    recipe: Recipe, series: Sequence[Rows], train_length: int | None, settings: Settings
) -> list[Run]:
    """Fit on the first rows of one-channel series that share their times, and score them whole."""
    rows = replace(series[0], values=np.hstack([each.values for each in series]))
    fitted = fit_windows(recipe, [rows[:train_length]], replace(settings, is_apart=True))
    model, reach, normal = fitted.model, fitted.reach, fitted.outputs[0].unexplained[0].numpy()
    thresholds = [recipe.threshold(model, fitted.training, own) for own in normal]
    apart = _FlaggingApart(torch.tensor(thresholds, dtype=torch.float64)[:, None, None], reach)
    model = replace(model, flagging=apart, lookahead=model.lookahead + reach)

    (batch,) = model.intake.judged([Batch.of([rows], model.device, ends=True)])
    _, output, causal = engine.causal_step(engine.State.start(model, is_causal=True), batch)
    assert batch.evidence is not None
    return [
        Run(
            replace(_narrowed(model, number), flagging=Flagging(threshold, reach)),
            threshold,
            batch.evidence[0, :, [number]].numpy(),
            Sight.of(output.channel(number), causal[:, number :: len(series)]),
        )
        for number, threshold in enumerate(thresholds)
    ]


def _narrowed(model: Model, channel: int) -> Model:
    """Narrow what alarms read of a model to one channel."""
    one, intake = slice(channel, channel + 1), model.intake
    whole = intake.expectation
    expectation = replace(whole, location=whole.location[one], scale=whole.scale[one])
    scaler = replace(intake.scaler, scale=intake.scaler.scale[:, one])
    return replace(model, intake=replace(intake, expectation=expectation, scaler=scaler))


class _FlaggingApart(Flagging):
    def risk(self, windows: Tensor, unexplained: Tensor, evidence: Tensor) -> Tensor:
        """Flag each channel as a series."""
        parts = (part.transpose(0, -2) for part in (windows, unexplained, evidence))
        return super().risk(*parts).transpose(0, 1)
