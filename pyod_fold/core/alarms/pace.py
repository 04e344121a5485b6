"""Episodes of the clock itself: rows that stop coming, or come at another rate than in training."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.rows import Floats, Ints, Mask, Rows
from ..data.spacing import Spacing
from ..expectation.evidence import Kind
from .muting import Mute
from .precedents import LARGER
from .records import Episode, Outcome, Source

EVERY_CHANNEL = -1

_OTHER = 1.4  # The factor from which a step differs from the trained one,
_ALIKE = 1.25  # and within which two steps agree.
_ROWS = 8  # With so many such steps in a row the rate has changed, or changed back.


@dataclass
class Pace:
    """Times and steps are in ticks."""

    spacing: Spacing
    patience: float
    """The silence that raises an alarm, which rules and dismissals may have made longer."""
    latest: int | None = None
    """The time of the last row, or else from which the first is awaited."""
    last_step: float = 0.0
    run: int = 0
    """The steps in a row that speak against the state that it is in."""
    change: Episode | None = None
    is_silent: bool = False
    """Whether rows have been found to have stopped."""
    forgives: bool = False
    """Whether that has been dismissed."""

    def advance(
        self, rows: Rows, first_row: int, mutes: list[Mute]
    ) -> tuple[Ints, Mask, list[Episode]]:
        """Return the sampling intervals before each row, the rows at a changed rate, and news."""
        steps, off_pace, times = np.ones(len(rows), np.int64), np.zeros(len(rows), bool), rows.times
        steps[0] = first_row > 0
        if times is None:
            return steps, off_pace, []
        before = int(times[0]) if self.latest is None or not first_row else self.latest
        self.latest, was_silent, self.is_silent = int(times[-1]), self.is_silent, False
        is_on_time = (
            len(rows) == 1
            and not differs(self.latest - before, self.spacing.step)
            and self.spacing.is_even
        )
        if not self.spacing.applies_to(rows.clock) or (
            is_on_time and not (was_silent or self.change)
        ):
            self.run = 0
            return steps, off_pace, []

        elapsed, begins = np.diff(times, prepend=before).astype(float), np.array([not first_row])
        pauses = self.spacing.pauses(elapsed[None], times[None], rows.clock, begins)
        news = self._follow_rate(elapsed, first_row, rows.clock.ticks, off_pace)
        resumed = {0} if was_silent else set()
        for row in np.flatnonzero(pauses.silences[0] & ~off_pace).tolist():
            if self._is_overdue(int(times[row] - elapsed[row]), int(times[row]), mutes):
                resumed.add(row)
        for row in resumed:
            silence = replace(_episode(first_row + row - 1, first_row + row), above=elapsed[row])
            news.append(_ended(silence, first_row + row))
        if self.forgives:
            self.patience, self.forgives = max(self.patience, LARGER * elapsed[0]), False
        return pauses.steps[0], off_pace, news

    def check(self, time: int, seen: int, mutes: list[Mute]) -> Episode | None:
        """Return the episode of no rows coming after those `seen`, if it begins at this time."""
        self.latest = time if self.latest is None else self.latest
        if self.is_silent or not self._is_overdue(self.latest, time, mutes):
            return None
        if self.spacing.may_be_summer_time(time - self.latest, time):
            return None
        self.is_silent = True
        return replace(_episode(seen - 1, seen), last=seen - 1)

    def dismiss(self, episode: Episode) -> None:
        """Excuse silences like this one, once its length is known."""
        if episode.channel == EVERY_CHANNEL:
            self.patience = max(self.patience, LARGER * episode.above)
            self.forgives |= episode.is_open and self.is_silent

    def _is_overdue(self, latest: int, time: int, mutes: list[Mute]) -> bool:
        # The wait for rows starts again after a mute of all channels.
        for mute in sorted(mutes, key=lambda mute: mute.start):
            if mute.channels.all() and mute.start - latest <= self.patience:
                latest = max(latest, mute.end)
        return time - latest > self.patience

    def _follow_rate(
        self, steps: Floats, first_row: int, unit: int, off_pace: Mask
    ) -> list[Episode]:
        is_other = differs(steps, self.spacing.step) & np.bool_(self.spacing.is_even)
        if not (self.change or is_other.any()):
            self.run = 0
            return []
        news = []
        for place, (step, is_odd) in enumerate(zip(steps.tolist(), is_other.tolist(), strict=True)):
            row, agrees = (
                first_row + place,
                self.last_step / _ALIKE < step < self.last_step * _ALIKE,
            )
            if self.change:
                self.run = 0 if is_odd else self.run + 1
                self.change = replace(self.change, last=row - self.run)
            else:
                self.run = is_odd * (1 + self.run * agrees)
            if self.run == _ROWS:
                news.append(self._flipped(row, step, unit))
            self.last_step, off_pace[place] = step, self.change is not None
        return news

    def _flipped(self, row: int, step: float, unit: int) -> Episode:
        self.run, trained = 0, self.spacing.step
        if ended := self.change:
            self.change = None
            return _ended(ended, row)
        kind = Kind.MISSING if step > trained else Kind.PATTERN
        episode = _episode(row + 1 - _ROWS, row, kind)
        # It has a channel of its own, as a silence may begin on the same row.
        self.change = replace(
            episode, channel=EVERY_CHANNEL - 1, actual=step / unit, expected=trained / unit
        )
        return self.change


def differs(elapsed: Any, step: Any) -> Any:
    """Tell whether the ticks that have elapsed are clearly more or fewer than a trained step."""
    return (elapsed > _OTHER * step) | ((elapsed > 0) & (_OTHER * elapsed < step))


def _ended(episode: Episode, row: int) -> Episode:
    return replace(episode, known=row, is_open=False, outcome=Outcome.RECOVERED.value)


def _episode(first: int, row: int, kind: Kind = Kind.MISSING) -> Episode:
    rows, state = (first, first, row, row), (True, True, Outcome.ONGOING.value, kind.value)
    return Episode(Source.CLOCK.value, EVERY_CHANNEL, *rows, *state)
