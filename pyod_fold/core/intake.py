"""Turn a batch into a block: judge each reading as it comes, and standardise it for the views."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from .data import ragged
from .data.batch import Batch
from .data.block import Block
from .data.clock import Clock
from .data.scaler import Scaler, hold_last
from .data.spacing import Pauses, Spacing
from .expectation.evidence import Evidence
from .expectation.model import Expectation, ExpectationState
lazy from .foresight import Foresight


@dataclass(frozen=True)
class Intake:
    """The fitted parts that work row by row."""

    spacing: Spacing
    expectation: Expectation
    adaptation: int
    """The rows after which a modest change is expected, or 0 for never."""
    scaler: Scaler
    input_width: int
    """How many channels blocks also carry in the user's units, for a pretrained backbone."""
    foresight: Foresight | None
    """Gives rows their forecasts, which they must have before they are taken in."""
    company: int | None
    """Where several series lie side by side, how many channels each has."""

    @property
    def is_light(self) -> bool:
        """Whether all runs on a CPU without a user's backbone, so that threads can share it."""
        return self.scaler.scale.is_cpu and not self.input_width

    def blank(self, series: int, length: int) -> Block:
        """Return the padding that stands before the first row of each series."""
        like = self.scaler.scale
        values = like.new_zeros(series, like.shape[1], length, dtype=torch.float32)
        return Block(
            np.full(series, -length),
            np.full(series, length),
            values,
            values.bool(),
            values[:, :1].bool(),
            values.new_zeros(series, len(Evidence), *values.shape[1:]),
            values[:, 0].long(),
            Clock(),
            like.new_zeros(series, self.input_width, length) if self.input_width else None,
            [None] * series,
        )

    def judged(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Give the chunks of one series their evidence, for which they need not wait on windows."""
        state, before = self.expectation.start(1), None
        for batch in batches:
            pauses, before = pauses_in(batch, self.spacing, before), batch
            state, evidence = self.expectation.advance(state, batch, pauses, self.adaptation)
            yield replace(batch, evidence=evidence)

    def advance(
        self, state: ExpectationState, batch: Batch, before: Block
    ) -> tuple[ExpectationState, Block]:
        """Take in a batch whose rows follow those of `before`."""
        pauses = pauses_in(batch, self.spacing, before)
        if (evidence := batch.evidence) is None:
            state, evidence = self.expectation.advance(state, batch, pauses, self.adaptation)
        return state, self.block(batch, before, pauses, evidence)

    def block(self, batch: Batch, before: Block, pauses: Pauses, evidence: Tensor) -> Block:
        """Standardise a batch that has been judged."""
        values, missing = self.scaler.transform(viewed(batch, self.expectation), before.values)
        if not self.spacing.loses_rows and (lost := (pauses.steps > 1) & ~pauses.breaks).any():
            # To a window, the rows on either side of a lost one are a jump in every cycle.
            evidence[:, Evidence.EXPLAINED].masked_fill_(ragged.per_series(lost, values), 1)
        inputs = None
        if before.inputs is not None:
            raw = batch.values if batch.inputs is None else batch.inputs
            inputs = hold_last(raw, raw.isnan(), before.inputs)
        times = batch.times
        if times is None:
            rows = torch.arange(values.shape[-1], device=values.device)
            times = rows + ragged.per_series(before.stops, before.times)
        signals = values, missing, ragged.per_series(pauses.breaks, values), evidence, times
        facts = batch.clock, inputs, batch.covariates, bool(self.foresight), self.company
        return Block(before.stops, batch.lengths, *signals, *facts, before.owners)


@dataclass(frozen=True)
class Replay(Intake):
    """Plays back a training series, which has been taken in already."""

    recorded: Block

    def judged(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Return them as they are."""
        return iter(batches)

    def advance(
        self, state: ExpectationState, batch: Batch, before: Block
    ) -> tuple[ExpectationState, Block]:
        """Return the next rows."""
        return state, self.recorded.cut(int(before.stops[0]), int(batch.lengths[0]))


def viewed(batch: Batch, expectation: Expectation) -> Tensor:
    """Return what the views read: the readings, or what an outside forecast missed of them."""
    if batch.forecasts is None or not expectation.leaves_residuals:
        return batch.values
    return batch.values - batch.forecasts


def pauses_in(batch: Batch, spacing: Spacing, before: Block | Batch | None = None) -> Pauses:
    """Judge the time before each row of a batch."""
    series, _, length = batch.values.shape
    begins = before.stops == 0 if isinstance(before, Block) else np.full(series, before is None)
    elapsed, times = np.zeros((series, length)), np.zeros((series, length), dtype=np.int64)
    if batch.times is not None:
        times = batch.times.cpu().numpy()
        elapsed[:, 1:] = np.diff(times)
        if (
            before is not None
            and before.times is not None
            and before.clock.counts_like(batch.clock)
        ):
            elapsed[:, 0] = ~begins * (times[:, 0] - before.times[:, -1].cpu().numpy())
    return spacing.pauses(elapsed, times, batch.clock, begins)
