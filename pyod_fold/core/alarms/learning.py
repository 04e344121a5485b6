"""Fit the expectation again as a series goes on, on its rows without their faults and drift."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d

from .. import cleaning
from ..archive import Archive, capacity
from ..data.batch import Batch
from ..data.rows import Floats, Mask, Rows
from ..expectation.evidence import Evidence, Kind
from ..expectation.fit import Prior
from ..expectation.model import Expectation, ExpectationState
from ..intake import Intake, pauses_in
from .judged import Judged
from .records import Episode, Source

_FEWEST_ROWS = 128
_FEW_ROWS = 1024  # While it has learnt from so few, it waits for only half as many again.
_WAIT = 256  # Rows until the next try, while a fault goes on.
_CALM = 8  # The last rows, in which a new expectation must find no fault to take over.
_EASED = 32  # Rows, over which a move of the expected level is spread.
_LEVEL = ["offset", "anchor", "tilt", "moments", "samples", "total", "gains", "summed"]


@dataclass
class Learner:
    """Waits for about as many rows as it has learnt from, so that its cost per row is constant."""

    archive: Archive
    next_row: int
    due: int = 0
    """The row before which to learn next."""
    follows_on: bool | None = None
    """Whether the new rows carry on the archive's last stretch, once that is known."""
    fresh: list[Rows] = field(default_factory=list)
    offsets: list[np.ndarray] = field(default_factory=list)
    """For those rows, how far adaptation had moved each channel's level."""
    faults: list[tuple[int, int, int]] = field(default_factory=list)
    """Their channels, first rows and last rows."""

    def schedule(self) -> None:
        """Set when to learn next."""
        rows = len(self.archive)
        self.due = self.next_row + max(_FEWEST_ROWS, rows * rows // (rows + _FEW_ROWS))

    def take(self, judged: Judged, ignored: Mask) -> None:
        """Keep rows to learn from, but for some (channels, rows) readings."""
        self.next_row += len(judged)
        values = np.where(ignored.T, np.nan, judged.rows.values)
        rows = replace(judged.rows, values=values, inputs=None, covariates=None)
        self.fresh.append(rows.following(None))
        self.offsets.append(judged.evidence[Evidence.OFFSET].T.copy())

    def note(self, episodes: list[Episode], first_channel: int) -> None:
        """Leave the rows of episodes out."""
        self.faults += [
            (each.channel - first_channel, min(each.start, each.first), each.last)
            for each in episodes
            if each.source != Source.SILENCE
        ]

    def postpone(self, rows: int = _WAIT) -> None:
        """Try again soon, with the newest rows that there is room for."""
        room = capacity(self.fresh[0].width)
        fresh, offsets = Rows.join(self.fresh), np.concatenate(self.offsets)
        self.follows_on = self.follows_on and len(fresh) <= room
        self.fresh, self.offsets = [fresh[-room:]], [offsets[-room:]]
        self.faults = [fault for fault in set(self.faults) if fault[2] >= self.next_row - room]
        self.due = self.next_row + rows

    def learn(
        self, intake: Intake, state: ExpectationState
    ) -> tuple[Expectation, ExpectationState] | None:
        """Return a successor to `intake`'s expectation and its state, if it is fit to be one."""
        old, fresh = intake.expectation, Rows.join(self.fresh)
        drift = _drift(np.concatenate(self.offsets), old)
        values = fresh.values - drift
        forecasts = None if fresh.forecasts is None else fresh.forecasts - np.nan_to_num(drift)
        for channel, first, last in self.faults:
            places = np.maximum(np.array([first, last + 1]) - (self.next_row - len(fresh)), 0)
            values[slice(*places), channel] = np.nan
        series = [replace(rows, inputs=None, covariates=None) for rows in self.archive.series]
        series.append(
            replace(fresh, values=values, forecasts=forecasts).following(
                series.pop() if self.follows_on else None
            )
        )

        batches = [Batch.of([rows], torch.device("cpu")) for rows in series]
        pauses = [pauses_in(batch, intake.spacing) for batch in batches]
        prior = Prior(old, not self.archive.is_whole, holds_levels=True)
        new, _ = cleaning.expect(series, batches, pauses, intake.adaptation, prior, fresh.width)
        new = new if old.gathers_leans else new.without_leans()
        new.sensors["longest_silence"] = old.sensors["longest_silence"]  # The gaps here are ours.

        lead_in = Batch.of([fresh], torch.device("cpu"))
        warm, evidence = new.advance(
            new.start(1), lead_in, pauses_in(lead_in, intake.spacing), intake.adaptation
        )
        newest = evidence[0, ..., -_CALM:]
        if ((newest[Evidence.PLAIN] > 1) & (newest[Evidence.KIND] != Kind.STUCK)).any():
            self.postpone(max(_WAIT, len(fresh) // 2))
            return None
        steady = ~old.forecasters["wanders"][:, 0]
        moved = (state.filters["offset"] - warm.filters["offset"]) * steady
        warm.filters["memory"] -= moved[..., None]  # It is measured from the level.
        for name in _LEVEL:
            warm.filters[name][:, steady] = state.filters[name][:, steady]

        unflagged = [np.zeros(len(rows), dtype=bool) for rows in series]
        self.archive = Archive.of(series, unflagged, self.archive.is_whole)
        self.follows_on, self.fresh, self.offsets, self.faults = True, [], [], []
        self.schedule()
        return new, replace(warm, sensors=state.sensors)


def _drift(offsets: Floats, expectation: Expectation) -> Floats:
    """Return how far each reading had drifted, and NaN around steps.

    The expected level follows a drift by jumps, which the readings must not seem to have made.
    """
    models, drift = (
        expectation.forecasters[:, 0],
        gaussian_filter1d(offsets, _EASED, 0, output=float),
    )
    normal_range = models["range"].min(1) * models["scales"].min(1)
    is_step = np.abs(offsets - drift) > normal_range / 8
    # One in proportion to the season scales the noise too, so none of its rows is fit to learn.
    is_tilted = 2 * is_step.sum(0) > np.maximum(np.count_nonzero(offsets, 0), 8 * _EASED)
    return np.where(is_step | (is_tilted & (offsets != 0)), np.nan, drift * expectation.scale.T)
