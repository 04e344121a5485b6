"""Fit and score many series at once, as the channels of one that keep to their own company.

Each gets what it gets alone, up to float32 rounding.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from .. import engine, scoring
from ..alarms.judged import Judged
from ..alarms.readers import Sight
from ..alarms.scanner import Scanner
from ..alarms.tracker import Tracker
from ..alarms.watch import Watch
from ..ambient import plain_torch
from ..data.batch import Batch
from ..data.rows import Rows
from ..fit import SHORTEST_WINDOW, Learnt, Settings, fit_windows, mended_training
from ..flags import Flagging
from ..model import Model
from ..recipes.base import Recipe
from ..recipes.spectral import SpectralRecipe
from ..risk import system_risk
from ..threads import serial_blas
from .parting import parted


@plain_torch()
@serial_blas()
def by_window(
    recipe: Recipe, series: Sequence[Rows], settings: Settings
) -> list[tuple[Settings, list[int]]]:
    """Group the places of series by the window that each gets alone, if its readings choose it."""
    if settings.window or not isinstance(recipe, SpectralRecipe):
        return [(settings, list(range(len(series))))]
    apart = replace(settings, company=series[0].width)
    training, _ = mended_training([_side_by_side(series)], apart)
    groups = defaultdict(list)
    for place, own in enumerate(_channels(series)):
        window = min(recipe.window(training, own), training.longest_window)
        groups[window if window >= SHORTEST_WINDOW else None].append(place)
    return [(replace(settings, window=window), places) for window, places in groups.items()]


class Abreast(NamedTuple):
    """The model of some series that share their times and their width, and each one's own."""

    model: Model
    parts: list[Learnt]

    @classmethod
    @plain_torch()
    @serial_blas()
    def fit(cls, recipe: Recipe, series: Sequence[Rows], settings: Settings) -> Self:
        """Fit them all."""
        apart, channels = replace(settings, company=series[0].width), _channels(series)
        unflagged = fit_windows(recipe, [_side_by_side(series)], apart)
        normal, reach = unflagged.outputs[0].unexplained, unflagged.reach
        thresholds = [
            recipe.threshold(
                unflagged.model, unflagged.training, system_risk(normal[:, own])[0].numpy()
            )
            for own in channels
        ]
        flagging = _FlaggingApart(torch.from_numpy(np.array(thresholds))[:, None, None], reach)
        model, outputs = unflagged.flagged(flagging)
        (output,) = scoring.outputs(model, unflagged.series) if unflagged.was_mended else outputs
        parts = [
            Learnt(
                replace(parted(model, own), flagging=Flagging(threshold, reach)),
                [output.channels(own).scores[0]],
                threshold,
                [rows],
            )
            for rows, own, threshold in zip(series, channels, thresholds, strict=True)
        ]
        return cls(model, parts)

    @plain_torch()
    @serial_blas()
    def run(self, series: Sequence[Rows]) -> list[Run]:
        """Score rows of each series, which again share their times."""
        model, rows = self.model, _side_by_side(series)
        (batch,) = model.intake.judged([Batch.of([rows], model.device, ends=True)])
        _, output, causal = engine.causal_step(engine.State.start(model, is_causal=True), batch)
        assert batch.evidence is not None
        twice = causal.unflatten(1, (2, -1))
        return [
            Run(
                part.model,
                batch.evidence[0, :, own].numpy(),
                Sight.of(output.channels(own), twice[:, :, own].flatten(1, 2)),
            )
            for part, own in zip(self.parts, _channels(series), strict=True)
        ]


@dataclass(frozen=True)
class Run:
    """One series' part of the work, as a `Reader` that is asked about all its rows at once."""

    model: Model
    evidence: np.ndarray
    sight: Sight
    read: int = 0

    def tracker(self, threshold: float, rules: np.ndarray) -> Tracker:
        """Return what finds the alarms, when given the rows."""
        watch = Watch.over(self, threshold, Scanner.start(self.model, 0, rules, False))
        watch.prejudged = self.evidence
        return Tracker.over([watch], rules)

    def prepare(self, judged: Judged, stages: int) -> None:
        """Do nothing, as all is done."""

    def look(self, judged: Judged, ends: bool) -> Sight:
        """Report on all rows."""
        return self.sight


def _side_by_side(series: Sequence[Rows]) -> Rows:
    return replace(series[0], values=np.hstack([each.values for each in series]))


def _channels(series: Sequence[Rows]) -> list[slice]:
    width = series[0].width
    return [slice(place * width, (place + 1) * width) for place in range(len(series))]


class _FlaggingApart(Flagging):
    def risk(self, windows: Tensor, unexplained: Tensor, evidence: Tensor) -> Tensor:
        """Flag each company of channels as a series."""
        parts = (
            part[0].unflatten(-2, (len(self.threshold), -1)).movedim(-3, 0)
            for part in (windows, unexplained, evidence)
        )
        return super().risk(*parts).flatten(0, 1)[None]
