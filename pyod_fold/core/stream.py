"""Run a model along a series. Batch scoring is a stream that is fed in chunks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .model import Model
from .progress import progress
from .risk import system_risk
from .rows import Floats, Rows
from .state import saved_as
from .stress import Baseline, Term, pool_windows, surprise
from .windows import Block, Windows


@saved_as("track")
@dataclass(frozen=True)
class Track:
    """What one term remembers between updates."""

    baseline: Baseline | None
    settled: int
    """The first row that a later window can still speak for."""
    latest: Tensor | None = None
    """The stress of the windows that speak for the last rows written."""


@saved_as("cursor")
@dataclass(frozen=True)
class Cursor:
    """A place in a series. Its size is constant, and advancing returns a new one."""

    model: Model
    tracks: list[Track]
    history: Block | None
    pending: Tensor
    """The stress gathered so far for the rows from `done` on."""
    done: int
    z: Floats
    """The fold equation's state at row `done`."""
    risks: Floats
    """The last risks before `done`, which wait for the focus or serve as its past."""

    @classmethod
    def start(cls, model: Model) -> Self:
        """Stand before the first row."""
        tracks = [
            Track(
                Baseline.start(term.norm) if term.norm and model.adaptation else None,
                model.first_row(term, term.next_window(0)),
            )
            for term in model.terms
        ]
        pending = model.channel_weights.new_zeros(2, model.channels, 0)
        return cls(
            model, tracks, None, pending, 0, np.zeros(model.channels), np.zeros((model.channels, 0))
        )

    @cached_property
    def seen(self) -> int:
        """How many rows have been taken in."""
        return 0 if self.history is None else self.history.stop

    @torch.inference_mode()
    def advance(self, rows: Rows, ends: bool = False) -> tuple[Self, Floats]:
        """Take in rows, and return the risks (channels, rows) that are now final.

        If the series `ends` here, all are: each term's last window stands in for those to come.
        """
        model, block = self.model, self.history
        if len(rows):
            fresh = model.standardiser.transform(rows, block, model.device)
            block = fresh if block is None else Block.join([block, fresh])
        if block is None:
            return self, self.risks
        stress = self._stress_up_to(block.stop + ends * model.lookahead)
        tracks = [
            self._read(term, track, block, stress, ends)
            for term, track in zip(model.terms, self.tracks, strict=True)
        ]
        moved = replace(self, tracks=tracks, history=block.tail(model.history))
        if ends:
            return moved._release(stress, block.stop, 0)
        settled = min(block.stop, *(track.settled for track in tracks))
        return moved._release(stress, settled, model.focus.reach)

    def _stress_up_to(self, stop: int) -> Tensor:
        # With little look-ahead, a window speaks for rows that have yet to arrive.
        width = stop + 2 * max(term.stride for term in self.model.terms) - self.done
        return torch.nn.functional.pad(self.pending, (0, width - self.pending.shape[-1]))

    def _read(self, term: Term, track: Track, block: Block, stress: Tensor, ends: bool) -> Track:
        """Add to `stress` what the term sees in the windows that the new rows complete."""
        first = term.next_window(self.seen)
        shift = block.start + term.length
        starts = range(first * term.stride - shift, block.stop + 1 - shift, term.stride)
        if starts:
            values, baseline = self._surprise(
                term, track, Windows(block, term.length, starts), first
            )
        elif ends and track.latest is not None:
            values, baseline = track.latest[:, :0], track.baseline
        else:
            return track

        covering = max(1, min(term.span, self.model.view_lookahead + 1) // term.stride)
        earlier = values[:, :1].expand(-1, covering) if track.latest is None else track.latest
        values = torch.cat([earlier, values], 1)
        if ends:
            values = torch.cat([values, values[:, -1:].expand(-1, covering)], 1)
        spread = pool_windows(values[:, 1:], covering, term.percentile)
        if term.stride > 1:
            spread = spread.repeat_interleave(term.stride, 1)
        row = track.settled - self.done
        stress[..., row : row + spread.shape[1]].addcmul_(spread, term.shares.to(spread.device))
        return Track(baseline, track.settled + spread.shape[1], values[:, -covering:].clone())

    def _surprise(
        self, term: Term, track: Track, windows: Windows, first: int
    ) -> tuple[Tensor, Baseline | None]:
        values, baseline, norm = term.measure(windows), track.baseline, term.norm
        if baseline and norm and self.model.adaptation:
            baseline, norm = baseline.advance(
                norm, values, first, self.model.adaptation / term.stride
            )
        values = (surprise(values, norm) if norm else values).nan_to_num(0)
        if term.weight_near_gaps and (missing := windows.block.missing_so_far) is not None:
            near = torch.from_numpy(windows.any_recently(missing)).to(values)
            values *= 1 + near * (term.weight_near_gaps / term.weight - 1)
        return values, baseline

    def _release(self, stress: Tensor, until: int, held_back: int) -> tuple[Self, Floats]:
        """Turn stress before row `until` into risks, and return all but the last `held_back`."""
        model, ready, reach = self.model, max(0, until - self.done), self.model.focus.reach
        risks, z = self.risks, self.z
        if ready:
            fresh, z = model.dynamics.risks(stress[..., :ready] * model.channel_weights, z)
            risks = np.concatenate([risks, fresh], axis=1)
        final = slice(max(0, self.risks.shape[1] - reach), max(0, risks.shape[1] - held_back))
        released = risks[:, final] * model.focus.gain(system_risk(risks))[final]
        kept = risks[:, max(0, risks.shape[1] - 2 * reach) :].copy()
        pending = stress[..., ready:].clone()
        return replace(self, pending=pending, done=self.done + ready, z=z, risks=kept), released


def channel_risks(model: Model, rows: Rows, verbose: bool = False) -> Iterator[Floats]:
    """Yield the risks (channels, rows) of a whole series, a chunk at a time."""
    cursor, chunks = Cursor.start(model), rows.chunks(model.chunk)
    for chunk in progress(chunks, "Scoring", verbose and len(chunks) > 1):
        cursor, risks = cursor.advance(chunk, ends=chunk is chunks[-1])
        yield risks


def score(model: Model, rows: Rows, verbose: bool = False) -> Floats:
    """Return the system risk of each row of a whole series."""
    return np.concatenate([system_risk(risks) for risks in channel_risks(model, rows, verbose)])
