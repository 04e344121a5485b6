"""The training rows, and samples of windows that are fit to learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .rows import Ints, Rows
from .screen import suspect_rows
from .standardise import Standardiser
from .windows import Block, Windows, running_count

_SURVEY = 1024
_LARGEST_SAMPLE = 10_000
_FEWEST_CLEAN = 0.25


class Sample(NamedTuple):
    """Training windows in time order."""

    windows: Windows
    usable: Tensor
    """Which of them each channel may learn from, of shape (channels, windows)."""


class Training:
    """All training series, standardised and laid end to end with a seam between them."""

    def __init__(
        self,
        series: Sequence[Rows],
        keeps_inputs: bool,
        device: torch.device,
        seed: int,
        verbose: bool,
    ) -> None:
        self.series, self.keeps_inputs = series, keeps_inputs
        self.device, self.seed, self.verbose = device, seed, verbose
        self.firsts = np.cumsum([0, *map(len, self.series)])
        self.suspect = np.zeros((series[0].width, self.firsts[-1]), dtype=bool)
        self._standardise()
        self.suspect = suspect_rows(self.block)
        if self.suspect.any():
            self._standardise()
        self._suspects_so_far = running_count(self.suspect)
        self.clean = torch.from_numpy(~self.suspect.any(axis=1, keepdims=True)).to(self.device)
        self._draws = np.random.default_rng(self.seed).random(_LARGEST_SAMPLE)

        breaks = np.flatnonzero(self.block.seams)
        self._stretch_starts = np.r_[0, breaks]
        self._stretch_lengths = np.diff(np.r_[0, breaks, len(self.block)])

    @property
    def channels(self) -> int:
        """The number of channels."""
        return len(self.suspect)

    @property
    def longest_window(self) -> int:
        """The longest window that fits four times, so that it has others to be compared with."""
        stretches = np.sort(self._stretch_lengths)[::-1][:4]
        shares = stretches[:, None] // np.arange(1, 5)
        return int(np.sort(shares, axis=None)[-4])

    @cached_property
    def floor_factor(self) -> Tensor:
        """How much wider than a lone channel's each channel's least leeway is.

        Among many, a quiet channel must not win by having almost none. One that wanders during
        training will go on wandering, and gets more still.
        """
        if self.channels <= 2:
            return self.block.values.new_ones(1, 1)
        quarters = torch.stack(
            [part.clamp(-4, 4).mean(1) for part in self.block.values.chunk(4, 1)], 1
        )
        return 8 + 140 * quarters.var(1, correction=0, keepdim=True).clamp(max=1)

    def generator(self) -> torch.Generator:
        """Return a fresh source of randomness that leaves torch's global one alone."""
        return torch.Generator().manual_seed(self.seed)

    def tolerance(self, length: int) -> Ints:
        """Return how many readings a window may lack: twice what is usual in training."""
        if self.block.missing_so_far is None:
            return np.zeros(self.channels, dtype=np.int64)
        usual = np.median(self._spread(length, _SURVEY).count(self.block.missing_so_far), axis=1)
        return np.minimum(2 * usual, length - 1).astype(np.int64)

    def sample(self, length: int, count: int, spacing: int = 1) -> Sample:
        """Draw up to `count` windows, spread over the rows and about `spacing` or more apart."""
        windows = self._spread(length, count, spacing)
        return Sample(windows, self.usable(windows))

    def usable(self, windows: Windows) -> Tensor:
        """Mark the (channels, windows) that are complete and free of suspected faults."""
        usable = np.ones((self.channels, len(windows)), dtype=bool)
        if (incomplete := windows.incomplete(self.tolerance(windows.length))) is not None:
            usable &= ~incomplete
        if self._suspects_so_far is not None:
            clean = windows.count(self._suspects_so_far) == 0
            # What nearly every window of this length holds is, at this length, normal.
            usable &= clean | (clean.mean(axis=1, keepdims=True) < _FEWEST_CLEAN)
        return torch.from_numpy(usable).to(self.device)

    def clean_share(self, length: int) -> float:
        """Return the share of windows, over all channels, that hold no suspected fault."""
        if self._suspects_so_far is None:
            return 1.0
        return float((self._spread(length, _SURVEY).count(self._suspects_so_far) == 0).mean())

    def grids(self, length: int, first_start: int, stride: int) -> list[Windows]:
        """Return evenly spaced windows in each series."""
        return [
            Windows(self.block, length, range(first + first_start, stop - length + 1, stride))
            for first, stop in pairwise(self.firsts.tolist())
        ]

    def picks(self, total: int, count: int) -> Ints:
        """Pick a place in each of `count` equal parts: an even step could lock on to a period."""
        edges = np.arange(count + 1) * total // count
        return edges[:-1] + (self._draws[:count] * np.diff(edges)).astype(np.int64)

    def too_short(self, needed: int) -> ValueError:
        """Return the error for a view that no training series is long enough for."""
        return ValueError(
            f"Too few rows to train on: {needed} in an unbroken stretch are needed, and the "
            f"longest has {self._stretch_lengths.max()}."
        )

    def without_suspects(self) -> Iterator[Rows]:
        """Yield each training series with its suspect readings blanked out."""
        by_series = np.hsplit(self.suspect, self.firsts[1:-1])
        for rows, suspect in zip(self.series, by_series, strict=True):
            yield replace(rows, values=np.where(suspect.T, np.nan, rows.values))

    def _standardise(self) -> None:
        self.standardiser = Standardiser.fit(self.series, self.suspect, self.keeps_inputs)
        blocks = [self.standardiser.transform(rows, None, self.device) for rows in self.series]
        self.block = Block.join(blocks)
        self.block.seams[self.firsts[1:-1]] = True

    def _spread(self, length: int, count: int, spacing: int = 1) -> Windows:
        room = np.maximum(self._stretch_lengths - length + 1, 0)
        total = int(room.sum())
        if not total:
            raise self.too_short(length)
        picks = self.picks(total, min(count, -(-total // spacing)))
        stretch = np.searchsorted(room.cumsum(), picks, side="right")
        starts = self._stretch_starts[stretch] + picks - (room.cumsum() - room)[stretch]
        return Windows(self.block, length, starts)
