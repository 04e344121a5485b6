"""Run a model along a batch of series. Batch and live scoring differ only in their steps' size."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .causal import Causal
from .data import ragged
from .data.batch import Batch
from .data.block import Block
from .data.rows import Ints
from .expectation.evidence import Evidence
from .expectation.model import ExpectationState
from .model import Model
from .output import Output
from .stress.spreading import Measured, TermState
from .threads import side_by_side


@dataclass(frozen=True)
class State:
    """Where each series of a batch stands. Its size is constant, and a step returns a new one."""

    model: Model
    expectation: ExpectationState
    history: Block
    terms: list[TermState]
    stress: Tensor
    """(series, 2, 2 * channels, time): what has been gathered for the rows not yet settled.

    The channels come twice: with all windows, and with only those that are not explained.
    """
    z: Tensor
    """The fold equation's state after the settled rows, of shape (series, 2 * channels)."""
    risk: Tensor
    """The windows' last settled risks, which wait for their surroundings or serve as others'."""
    causal: Causal | None = None

    @classmethod
    def start(cls, model: Model, series: int = 1, is_causal: bool = False) -> Self:
        """Stand before the first row of each series. Only alarms need the causal risk."""
        terms = [
            TermState.start(term, model.adaptation, model.view_lookahead, series)
            for term in model.terms
        ]
        history = model.intake.blank(series, model.history)
        stress = history.values.new_zeros(series, 2, 2 * model.channels, model.pending)
        z = stress.new_zeros(series, 2 * model.channels, dtype=torch.float64)
        return cls(
            model,
            model.intake.expectation.start(series),
            history,
            terms,
            stress,
            z,
            z.new_zeros(*z.shape, 2 * model.reach),
            Causal.start(model, series) if is_causal else None,
        )

    @cached_property
    def seen(self) -> Ints:
        """How many rows of each series have been taken in."""
        return self.history.stops

    @cached_property
    def next_windows(self) -> Ints:
        """As (terms, series), the first window that those rows do not complete."""
        return self.model.next_windows(self.seen)


def step(state: State, batch: Batch) -> tuple[State, Output]:
    """Take in the next rows of each series, and return those that are now final."""
    *_, stepped = stages(state, batch)
    assert stepped
    return stepped[:2]


def causal_step(state: State, batch: Batch) -> tuple[State, Output, Tensor]:
    """Take a `step` from a state that follows the causal risk, and return that too."""
    *_, stepped = stages(state, batch)
    assert stepped
    moved, output, causal = stepped
    assert causal is not None
    return moved, output, causal


@torch.inference_mode()
def stages(state: State, batch: Batch) -> Iterator[tuple[State, Output, Tensor | None] | None]:
    """Take a `step` a term at a time, so that a caller can spread its work.

    The last stage yields its result, with the new rows' causal risk if the state follows that.
    """
    model, expectation, block = state.model, state.expectation, state.history
    if batch.values.shape[-1]:
        expectation, fresh = model.intake.advance(expectation, batch, block)
        block = Block.join([block, fresh])
    next_windows = model.next_windows(block.stops)
    before = model.settled(state.next_windows, state.seen)
    settled = block.stops if batch.ends else model.settled(next_windows, block.stops)
    causal, newest = state.causal and state.causal.with_room(batch.values.shape[-1]), None
    terms, stress = yield from _gather_stress(
        state, block, next_windows, before, batch.ends, causal
    )
    if causal:
        causal, newest = causal.advance(model, batch.lengths)

    ready, reach = ragged.shared(settled - before), model.reach
    stress_now = ragged.zero_beyond(stress[..., : ragged.most(ready)], ready)
    risk, z = model.dynamics.risk(stress_now, state.z, settled - before)
    risk = torch.cat([state.risk, ragged.zero_beyond(risk, ready)], -1)
    history = block.cut(ragged.shared(batch.lengths), model.history)
    pending, kept = ragged.take(stress, ready, model.pending), ragged.take(risk, ready, 2 * reach)
    moved = State(model, expectation, history, terms, pending.clone(), z, kept.clone(), causal)

    first = np.maximum(before - reach, 0)
    lengths = (settled if batch.ends else np.maximum(settled - reach, 0)) - first
    output = _output(model, block, risk, before - 2 * reach)
    yield moved, output.cut(ragged.shared(first - before + 2 * reach), lengths), newest


def _gather_stress(
    state: State, block: Block, next_windows: Ints, settled: Ints, ends: bool, causal: Causal | None
) -> Generator[None, None, tuple[list[TermState], Tensor]]:
    """Add what each term sees in the windows that the new rows complete."""
    model, terms, firsts = state.model, list(state.terms), state.next_windows
    stress = torch.nn.functional.pad(state.stress, (0, len(block) - model.history + model.pending))
    counts, rows = next_windows - firsts, model.first_rows(firsts) - settled
    speaks = next_windows > model.next_windows(0 * settled) if ends else counts
    numbers = np.flatnonzero(speaks.any(1)).tolist()

    def advance(number: int) -> tuple[TermState, Tensor, Measured | None]:
        first, count = ragged.shared(firsts[number]), ragged.shared(counts[number])
        return terms[number].advance(
            model.terms[number], model.adaptation, block, first, count, ends
        )

    fresh = block.values[..., model.history :].numel() * model.intake.is_light
    advanced = side_by_side(advance, numbers, fresh, are_even=False)
    for number, term in enumerate(model.terms):
        yield
        if number not in numbers:
            continue
        count = ragged.shared(counts[number])
        terms[number], spread, measured = next(advanced)
        shares = model.shares[number]
        ragged.add_at(stress, ragged.shared(rows[number]), spread[:, None], shares)
        if causal and measured:
            last_rows = ragged.shared(firsts[number] * term.grid.stride - 1 - state.seen)
            newest = measured.causal(term, count, model.window, model.flagging is not None)
            ragged.add_at(
                causal.stress[:, :, : newest.shape[1]], last_rows, newest[:, None], shares
            )
    return terms, stress


def _output(model: Model, block: Block, risk: Tensor, first_rows: Ints) -> Output:
    """Join the windows' `risk`, which begins at `first_rows`, to the evidence on those rows."""
    firsts, width = ragged.shared(first_rows - block.first_rows), risk.shape[-1]
    times, evidence = (ragged.take(part, firsts, width) for part in (block.times, block.evidence))
    risk, unexplained = risk.chunk(2, 1)
    if model.flagging:
        risk = model.flagging.risk(risk, unexplained, evidence)
    band = evidence[:, : Evidence.PLAIN].clone().unbind(1)
    return Output(np.full(len(risk), width), times, risk, unexplained, *band)
