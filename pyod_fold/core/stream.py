"""Run a model along a series. Batch scoring is a stream that is fed in chunks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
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
from .windows import RECENT_ROWS, Block, Windows


@saved_as("track")
@dataclass(frozen=True)
class Track:
    """What one term remembers between updates."""

    baseline: Baseline | None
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
            Track(Baseline.start(term.norm) if term.norm and model.adaptation else None)
            for term in model.terms
        ]
        pending = model.channel_weights.new_zeros(2, model.channels, 0)
        return cls(
            model, tracks, None, pending, 0, np.zeros(model.channels), np.zeros((model.channels, 0))
        )

    @property
    def seen(self) -> int:
        """How many rows have been taken in."""
        return 0 if self.history is None else self.history.stop

    def advance(self, rows: Rows) -> tuple[Self, Floats]:
        """Take in rows, and return the risks (channels, rows) that are now final."""
        model = self.model
        fresh = model.standardiser.transform(rows, self.history, model.device)
        block = fresh if self.history is None else Block.join([self.history, fresh])
        stress = self._stress_up_to(block.stop)
        with torch.no_grad():
            tracks = [
                self._read(term, track, block, stress)
                for term, track in zip(model.terms, self.tracks, strict=True)
            ]
        history = block.tail(max(RECENT_ROWS, *(term.length for term in model.terms)))
        moved = replace(self, tracks=tracks, history=history)
        settled = min(self._first_row(t, t.next_window(block.stop)) for t in model.terms)
        return moved._release(stress, min(settled, block.stop), model.focus.reach)

    def finish(self) -> Floats:
        """Return the remaining risks. Each term's last window stands in for those never to come."""
        stress = self._stress_up_to(self.seen + self.model.lookahead)
        for term, track in zip(self.model.terms, self.tracks, strict=True):
            if track.latest is not None:
                repeated = track.latest[:, -1:].expand_as(track.latest)
                self._write(term, track.latest, repeated, term.next_window(self.seen), stress)
        return self._release(stress, self.seen, 0)[1]

    def _stress_up_to(self, stop: int) -> Tensor:
        # With little look-ahead, a window speaks for rows that have yet to arrive.
        width = stop + 2 * max(term.stride for term in self.model.terms) - self.done
        return torch.nn.functional.pad(self.pending, (0, width - self.pending.shape[-1]))

    def _read(self, term: Term, track: Track, block: Block, stress: Tensor) -> Track:
        """Add to `stress` what the term sees in the windows that the new rows complete."""
        first = term.next_window(self.seen)
        ends = range(first * term.stride, block.stop + 1, term.stride)
        if not ends:
            return track
        shift = block.start + term.length
        starts = range(ends.start - shift, ends.stop - shift, ends.step)
        windows = Windows(block, term.length, starts)
        values = term.measure(windows)

        baseline, norm = track.baseline, term.norm
        if baseline and norm and self.model.adaptation:
            scale = self.model.adaptation / term.stride
            baseline, norm = baseline.advance(norm, values, first, scale)
        values = (surprise(values, norm) if norm else values).nan_to_num(0)
        if term.weight_near_gaps and block.missing_so_far is not None:
            near = torch.from_numpy(windows.any_recently(block.missing_so_far)).to(values)
            values *= 1 + near * (term.weight_near_gaps / term.weight - 1)
        return Track(baseline, self._write(term, track.latest, values, first, stress))

    def _write(
        self, term: Term, earlier: Tensor | None, values: Tensor, first: int, stress: Tensor
    ) -> Tensor:
        """Spread the values of windows `first`, `first + 1`, ... over the rows they speak for."""
        covering = max(1, min(term.span, self.model.view_lookahead + 1) // term.stride)
        if covering > 1:
            earlier = values[:, :1].expand(-1, covering) if earlier is None else earlier
            values = torch.cat([earlier[:, 1:], values], 1)
        pooled = pool_windows(values, covering, term.percentile)
        row = self._first_row(term, first) - self.done
        target = stress[..., row : row + pooled.shape[1] * term.stride]
        spread = pooled.repeat_interleave(term.stride, 1) if term.stride > 1 else pooled
        target[0].add_(spread, alpha=term.weight)
        target[1].add_(spread, alpha=term.weight * term.drive)
        return values[:, -covering:].clone()

    def _first_row(self, term: Term, window: int) -> int:
        """Return the first row that a window speaks for."""
        return window * term.stride - 1 - min(term.lookahead, self.model.view_lookahead)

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
        cursor, risks = cursor.advance(chunk)
        yield risks
    yield cursor.finish()


def score(model: Model, rows: Rows, verbose: bool = False) -> Floats:
    """Return the system risk of each row of a whole series."""
    return np.concatenate([system_risk(risks) for risks in channel_risks(model, rows, verbose)])
