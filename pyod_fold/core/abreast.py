"""Fit and score many lone series at once, as the channels of one that are kept apart.

A short series costs little but the calls that it takes, and here all share them. Each gets what it
gets alone, up to float32 rounding.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from . import engine
from .alarms.scanner import Scanner
from .alarms.watch import Watch
from .ambient import plain_torch
from .data.batch import Batch
from .data.rows import Ints, Rows
from .fit import Settings, fit_windows
from .flags import Flagging
from .intake import pauses_in
from .model import Model
from .output import Output
from .recipes.base import Recipe
from .threads import serial_blas


class Run(NamedTuple):
    """One series' part of the engine's work."""

    threshold: float
    start: engine.State
    """Its model has the series' own units and threshold, and cannot score other rows."""
    evidence: np.ndarray
    stepped: tuple[engine.State, Output, Tensor]


@plain_torch()
@serial_blas()
def run_abreast(
    recipe: Recipe, series: Sequence[Rows], train_length: int | None, settings: Settings
) -> list[Run]:
    """Fit on the first rows of one-channel series that share their times, and score them whole."""
    rows = replace(series[0], values=np.hstack([each.values for each in series]))
    fitted = fit_windows(recipe, [rows[:train_length]], replace(settings, is_apart=True))
    model, reach, normal = fitted.model, fitted.reach, fitted.outputs[0].unexplained[0].numpy()
    thresholds = (recipe.threshold(model, fitted.training, own) for own in normal)
    flaggings = [Flagging(threshold, reach) for threshold in thresholds]
    apart = _FlaggingApart(np.nan, reach, each=flaggings)
    model = replace(model, flagging=apart, lookahead=model.lookahead + reach)

    start, intake = engine.State.start(model, is_causal=True), model.intake
    batch = Batch.of([rows], model.device, ends=True)
    pauses = pauses_in(batch, intake.spacing)
    _, evidence = intake.expectation.advance(start.expectation, batch, pauses, intake.adaptation)
    *_, stepped = engine.stages(start, replace(batch, evidence=evidence))
    assert stepped
    end, output, causal = stepped
    assert causal is not None

    runs = []
    for number, flagging in enumerate(flaggings):
        lone = replace(_narrowed(model, number), flagging=flagging)
        judged = evidence[0, :, [number]].numpy()
        own = replace(end, model=lone), output.channel(number), causal[:, number :: len(series)]
        runs.append(Run(flagging.threshold, replace(start, model=lone), judged, own))
    return runs


def _narrowed(model: Model, channel: int) -> Model:
    """Narrow what alarms read of a model to one channel."""
    one, intake = slice(channel, channel + 1), model.intake
    whole = intake.expectation
    expectation = replace(whole, location=whole.location[one], scale=whole.scale[one])
    scaler = replace(intake.scaler, scale=intake.scaler.scale[:, one])
    return replace(model, intake=replace(intake, expectation=expectation, scaler=scaler))


@dataclass(frozen=True, kw_only=True)
class _FlaggingApart(Flagging):
    each: list[Flagging]

    def risk(self, windows: Tensor, unexplained: Tensor, evidence: Tensor) -> Tensor:
        """Flag each channel by its own threshold."""
        parts = (part.split(1, -2) for part in (windows, unexplained, evidence))
        return torch.cat(list(map(Flagging.risk, self.each, *parts, strict=True)), 1)


@dataclass(kw_only=True)
class Rerun(Watch):
    """Finds the alarms in a `Run`, when given all of its rows at once."""

    run: Run

    @classmethod
    def of(cls, run: Run, rules: np.ndarray) -> Self:
        """Stand before the first row."""
        start, model = run.start, run.start.model
        scanner, expectation = Scanner.start(model, 0, rules, False), model.intake.expectation
        return cls(start, run.threshold, scanner, expectation, start.expectation, run=run)

    def _evidence(self, rows: Rows, steps: Ints) -> np.ndarray:
        return self.run.evidence

    def _stages(self, stop: int, ends: bool) -> tuple[int, Iterator[Any]]:
        return stop, iter([self.run.stepped])
