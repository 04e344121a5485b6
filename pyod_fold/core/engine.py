"""Run a model along a batch of series. Batch and live scoring differ only in their steps' size."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .data import ragged
from .data.batch import Batch
from .data.block import Block
from .data.rows import Ints
from .model import Model
from .output import Output
from .risk import system_risk
from .stress.spreading import TermState


@dataclass(frozen=True)
class State:
    """Where each series of a batch stands. Its size is constant, and a step returns a new one."""

    model: Model
    history: Block
    terms: list[TermState]
    stress: Tensor
    """(series, 2, channels, time): what has been gathered for the rows not yet settled."""
    z: Tensor
    """The fold equation's state after the settled rows, of shape (series, channels)."""
    risk: Tensor
    """The last settled risks, which wait for the focus or serve as its past."""

    @classmethod
    def start(cls, model: Model, series: int = 1) -> Self:
        """Stand before the first row of each series."""
        terms = [
            TermState.start(term, model.adaptation, model.view_lookahead, series)
            for term in model.terms
        ]
        stress = model.channel_weights.new_zeros(series, 2, model.channels, model.pending)
        risk = stress.new_zeros(series, model.channels, 2 * model.focus.reach, dtype=torch.float64)
        z = risk.new_zeros(series, model.channels)
        return cls(model, model.scaler.blank(series, model.history), terms, stress, z, risk)

    @cached_property
    def seen(self) -> Ints:
        """How many rows of each series have been taken in."""
        return self.history.stops

    @cached_property
    def next_windows(self) -> Ints:
        """As (terms, series), the first window that those rows do not complete."""
        return self.model.next_windows(self.seen)


@torch.inference_mode()
def step(state: State, batch: Batch) -> tuple[State, Output]:
    """Take in the next rows of each series, and return those that are now final."""
    model, block = state.model, state.history
    if batch.values.shape[-1]:
        block = Block.join([block, model.scaler.transform(batch, block)])
    next_windows = model.next_windows(block.stops)
    before = model.settled(state.next_windows, state.seen)
    settled = block.stops if batch.ends else model.settled(next_windows, block.stops)
    terms, stress = _gather_stress(state, block, next_windows, before, batch.ends)

    ready, z, risk = ragged.shared(settled - before), state.z, state.risk
    if width := ragged.most(ready):
        weighted = ragged.zero_beyond(stress[..., :width] * model.channel_weights[:, None], ready)
        fresh, z = model.dynamics.risk(weighted, z, settled - before)
        risk = torch.cat([risk, ragged.zero_beyond(fresh, ready)], -1)

    reach = model.focus.reach
    first = np.maximum(before - reach, 0)
    lengths = (settled if batch.ends else np.maximum(settled - reach, 0)) - first
    width = int(lengths.max())
    output = Output(
        lengths,
        ragged.take(block.times, ragged.shared(first - block.first_rows), width),
        ragged.take(_focused(model, risk), ragged.shared(first - before + 2 * reach), width),
    )
    history = block.cut(ragged.shared(batch.lengths), model.history)
    pending = ragged.take(stress, ready, model.pending).clone()
    return State(
        model, history, terms, pending, z, ragged.take(risk, ready, 2 * reach).clone()
    ), output


def _gather_stress(
    state: State, block: Block, next_windows: Ints, settled: Ints, ends: bool
) -> tuple[list[TermState], Tensor]:
    """Add what each term sees in the windows that the new rows complete."""
    model, terms, firsts = state.model, list(state.terms), state.next_windows
    stress = torch.nn.functional.pad(state.stress, (0, len(block) - model.history + model.pending))
    counts, rows = next_windows - firsts, model.first_rows(firsts) - settled
    speaks = next_windows > model.next_windows(0 * settled) if ends else counts
    for number in np.flatnonzero(speaks.any(1)).tolist():
        term, first, count = (
            model.terms[number],
            ragged.shared(firsts[number]),
            ragged.shared(counts[number]),
        )
        terms[number], spread = terms[number].advance(
            term, model.adaptation, block, first, count, ends
        )
        shares = term.weight.shares.to(stress.device)
        ragged.add_at(stress, ragged.shared(rows[number]), spread[:, None], shares)
    return terms, stress


def _focused(model: Model, risk: Tensor) -> Tensor:
    if not model.focus.reach:
        return risk
    gains = [model.focus.gain(series) for series in system_risk(risk).cpu().numpy()]
    return risk * ragged.per_series(np.array(gains), risk)
