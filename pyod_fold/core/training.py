"""The training rows, and samples of windows that are fit to learn from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from . import cleaning
from .data.batch import Batch
from .data.block import Block, running_count
from .data.rows import Floats, Ints, Rows
from .data.scaler import Scaler
from .data.spacing import Spacing
from .data.windows import Windows
from .expectation.fit import Prior
from .intake import Intake, pauses_in, viewed
from .threads import side_by_side
lazy from .foresight import Foresight

_SURVEY = 1024
_LARGEST_SAMPLE = 10_000
_FEWEST_CLEAN = 0.25
_SHORT_WINDOW = 32
_UNRIVALLED = 0.1
_QUIET, _WANDERING = 4, 160  # A floor's growth in a crowd. One for both flags more normal rows.


class Sample(NamedTuple):
    """Training windows in time order."""

    windows: Windows
    usable: Tensor
    """Which of them each channel may learn from, of shape (1, channels, windows)."""


class Training:
    """The standardised training series: apart in `blocks`, and end to end in `block`."""

    def __init__(
        self,
        series: Sequence[Rows],
        keeps_inputs: bool,
        adaptation: int,
        device: torch.device,
        seed: int,
        verbose: bool,
        longer: Intake | None = None,
        foresight: Foresight | None = None,
        company: int | None = None,
    ) -> None:
        """`longer` was fitted on these series' older rows, and on more that are gone."""
        self.series, self.device, self.seed, self.verbose = series, device, seed, verbose
        self.firsts = np.cumsum([0, *map(len, self.series)])
        spacing, batches = Spacing.fit(series), [Batch.of([rows], device) for rows in series]
        if longer:
            spacing = replace(spacing, silence=max(spacing.silence, longer.spacing.silence))
        pauses = [pauses_in(batch, spacing) for batch in batches]
        prior = Prior(longer.expectation, knows_more=True) if longer else None
        expectation, evidence = cleaning.expect(
            series, batches, pauses, adaptation, prior, company or series[0].width
        )
        readings = torch.cat([viewed(batch, expectation) for batch in batches], -1)
        self.suspect = cleaning.suspects(readings, torch.cat(evidence, -1))
        scaler = Scaler.fit(readings, ~(self.suspect | readings.isnan()))
        input_width = keeps_inputs * series[0].backbone_inputs.shape[1]
        self.intake = Intake(
            spacing, expectation, adaptation, scaler, input_width, foresight, company
        )
        self.blocks = [
            self.intake.block(batch, self.intake.blank(1, 1), own, judged)
            for batch, own, judged in zip(batches, pauses, evidence, strict=True)
        ]
        self.block = Block.join(self.blocks)
        self.block.breaks[..., self.firsts[1:-1]] = True
        self._suspects_so_far = running_count(self.suspect)
        self._draws = np.random.default_rng(self.seed).random(_LARGEST_SAMPLE)

        edges = [0, *self.block.breaks.flatten().nonzero().flatten().tolist(), len(self.block)]
        self._stretch_starts, self._stretch_lengths = np.array(edges[:-1]), np.diff(edges)

    @property
    def channels(self) -> int:
        """The number of channels."""
        return self.block.channels

    @property
    def company(self) -> int:
        """The number of channels that are judged together."""
        return self.intake.company or self.channels

    @property
    def has_residuals(self) -> bool:
        """Whether the blocks hold what an outside forecast missed, and not the readings."""
        return self.series[0].forecasts is not None and self.intake.expectation.leaves_residuals

    @property
    def longest_window(self) -> int:
        """The longest window that fits four times, so that it has others to be compared with."""
        stretches = np.sort(self._stretch_lengths)[::-1][:4]
        shares = stretches[:, None] // np.arange(1, 5)
        return int(np.sort(shares, axis=None)[-4])

    @property
    def crowding(self) -> float:
        """From 0 for a lone channel to 1 among many, of which one always has an odd moment."""
        return (1 - 1 / self.company) ** 4

    @cached_property
    def floor_factor(self) -> Tensor:
        """How much wider than a lone channel's each channel's least scale is.

        Among many, a quiet channel must not win by having almost none. One that wanders during
        training will go on wandering, and gets more still.
        """
        quarters = [part.clamp(-4, 4).mean(-1) for part in self.block.values.chunk(4, -1)]
        wandering = torch.stack(quarters, -1).var(-1, correction=0, keepdim=True).clamp(max=1)
        return 1 + self.crowding * (_QUIET + _WANDERING * wandering)

    @cached_property
    def coarseness(self) -> Tensor:
        """How much of a change is no news in each channel, as it has only a few values.

        It is the standardised step of a switch, and near 0 for a measurement. Switches are thrown
        on purpose, so it counts in full only where there are measurements to go by.
        """
        differences, scaler = self.block.values.diff().abs_(), self.intake.scaler
        step = differences.where(differences > 0, torch.inf).amin(-1, keepdim=True)
        kept = self.block.values.where(~self.suspect, 0)
        span = (kept.amax(-1, keepdim=True) - kept.amin(-1, keepdim=True)).clamp(min=1)
        coarse = (step * (step / span).clamp(max=1)).nan_to_num(posinf=0)
        coarse.masked_fill_(scaler.constant, scaler.moved)
        finest = coarse.view(-1, self.company).amin(1).repeat_interleave(self.company)[:, None]
        share = self.crowding * torch.where(finest < 1, 1, _UNRIVALLED)
        return (coarse * share).maximum(scaler.moved / 4 * scaler.constant)

    def share_of(self, places: int, fewest: int) -> int:
        """Return each channel's share of twice `places`, from a `fewest`-th of them to all."""
        return max(places // fewest, min(places, 2 * places // self.company) // 16 * 16)

    def each[Item, Result](
        self, job: Callable[[Item], Result], items: Sequence[Item], are_even: bool = True
    ) -> list[Result]:
        """Map a job that reads the training rows, on several threads if they are many."""
        readings = self.block.values.numel() * self.intake.is_light
        return list(side_by_side(job, items, readings, are_even))

    def generator(self) -> torch.Generator:
        """Return a fresh source of randomness that leaves torch's global one alone."""
        return torch.Generator().manual_seed(self.seed)

    def tolerance(self, length: int) -> Tensor:
        """Return how many readings a window may lack: twice what is usual in training."""
        if self.block.missing_so_far is None:
            return self.block.times.new_zeros(1, self.channels, 1)
        lacking = self._spread(length, _SURVEY).count(self.block.missing_so_far).float()
        return (2 * lacking.quantile(0.5, -1, keepdim=True)).clamp(max=length - 1).long()

    def sample(self, length: int, count: int, spacing: int = 1) -> Sample:
        """Draw up to `count` windows, spread over the rows and about `spacing` or more apart."""
        windows = self._spread(length, count, spacing)
        return Sample(windows, self.usable(windows))

    def complete(self, windows: Windows) -> Tensor:
        """Mark each channel's windows that span no break, and lack no more readings than usual."""
        if (incomplete := windows.incomplete(self.tolerance(windows.length))) is None:
            return self.suspect.new_ones(1, self.channels, len(windows))
        return ~incomplete

    def usable(self, windows: Windows) -> Tensor:
        """Mark each channel's windows that are complete and free of suspected faults."""
        usable = self.complete(windows)
        if self._suspects_so_far is not None:
            clean = windows.count(self._suspects_so_far) == 0
            # What nearly every window of this length holds is, at this length, normal.
            usable &= clean | (clean.sum(-1, keepdim=True) < _FEWEST_CLEAN * len(windows))
        return usable

    def clean_share(self, length: int) -> float:
        """Return the share of windows, over all channels, that hold no suspected fault."""
        return float(self._clean_shares(length).mean())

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

    def without_suspects(self) -> list[Rows]:
        """Return the training series with their suspect readings blanked out."""
        by_series = np.hsplit(self.suspect[0].cpu().numpy(), self.firsts[1:-1])
        return [
            replace(rows, values=np.where(suspect.T, np.nan, rows.values))
            for rows, suspect in zip(self.series, by_series, strict=True)
        ]

    def mended(self) -> list[Rows] | None:
        """Return the series with faults replaced, if they leave too few windows to learn from."""
        if self.longest_window < _SHORT_WINDOW:
            return None
        if not (riddled := self._clean_shares(_SHORT_WINDOW) < 0.5).any():
            return None
        rng, each = np.random.default_rng(self.seed), zip(self.series, self.blocks, strict=True)
        expectation = self.intake.expectation
        return [
            cleaning.mended(rows, block.evidence, expectation, riddled, rng) for rows, block in each
        ]

    def _clean_shares(self, length: int) -> Floats:
        if self._suspects_so_far is None:
            return np.ones(self.channels)
        clean = self._spread(length, _SURVEY).count(self._suspects_so_far) == 0
        return clean[0].double().mean(-1).cpu().numpy()

    def _spread(self, length: int, count: int, spacing: int = 1) -> Windows:
        room = np.maximum(self._stretch_lengths - length + 1, 0)
        total = int(room.sum())
        if not total:
            raise self.too_short(length)
        picks = self.picks(total, min(count, -(-total // spacing)))
        stretch = np.searchsorted(room.cumsum(), picks, side="right")
        starts = self._stretch_starts[stretch] + picks - (room.cumsum() - room)[stretch]
        return Windows(self.block, length, starts)
