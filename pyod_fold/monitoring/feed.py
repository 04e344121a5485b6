"""Let through the rows of a real feed that carry it on, and count those that do not."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self
from zlib import crc32

import numpy as np
import pandas as pd

from ..core.data.clock import Clock
from ..core.data.rows import Ints, Rows
from ..core.data.spacing import Spacing
from ..reading import Table

_REMEMBERED = 1024  # Rows. One that comes again after more counts as late.
NEVER = -(1 << 62)


@dataclass(frozen=True)
class Arrival:
    """Rows that have come in."""

    rows: Rows
    labels: pd.Index | None
    """What the user calls them, if anything."""
    instants: Ints | None
    """Their times, in UTC where the stamps say how."""

    @classmethod
    def of(cls, table: Table, covariates: Any) -> Self:
        """Copy a table's rows, since the user may fill the same buffer again."""
        own = table.rows.given(covariates, table.rows.values.copy())
        has_labels = table.stamps is not None or table.index is not None
        return cls(own, table.row_names if has_labels else None, table.instants)

    def __getitem__(self, which: slice | Ints) -> Self:
        assert self.labels is not None
        assert self.instants is not None
        return type(self)(self.rows[which], self.labels[which], self.instants[which])


@dataclass
class Feed:
    """Times here are instants."""

    spacing: Spacing
    skipped: dict[str, int] = field(
        default_factory=lambda: dict.fromkeys(("repeated", "late", "future"), 0)
    )
    clock: Clock | None = None
    """That of its rows, once there are any."""
    latest: int = NEVER
    now: int = NEVER
    """The latest time that the user has vouched for."""
    times: Ints = field(default_factory=lambda: np.full(_REMEMBERED, NEVER))
    """Of the latest rows, in a ring, as are their checksums."""
    checksums: np.ndarray = field(default_factory=lambda: np.zeros(_REMEMBERED, np.uint32))
    count: int = 0
    """The timed rows that it has let through."""
    held: Arrival | None = None
    """A row from far ahead. The next one tells whether it ends an outage or is wrongly stamped."""
    before_leap: int = NEVER
    credit: int = 0
    """The rows since time last leapt ahead, less the late ones in a row that contradict it."""
    previous: int = NEVER
    """The time of the row before the latest."""
    last_late: int = NEVER

    def admit(self, arrival: Arrival) -> list[Arrival]:
        """Return the rows to score, in order."""
        arrival = self.on_one_clock(arrival)
        if (times := arrival.instants) is None:
            return [arrival]
        begins = not self.count
        steps = times[1:] - times[:-1]
        carries_on = begins or 0 < int(times[0]) - self.latest <= self.spacing.silence
        is_even = not len(steps) or 0 < steps.min() <= steps.max() <= self.spacing.silence
        if carries_on and is_even and not self.held:
            newest = slice(-_REMEMBERED, None)
            self._remember(times[newest].tolist(), _checksums(arrival.rows[newest]))
            self.credit += len(times)
            return [arrival]
        return list(self._sifted(arrival, times))

    def vouch(self, now: int) -> list[Arrival]:
        """Take the time now, and return a row that was held, if that bears it out."""
        self.now = max(self.now, now)
        if self.held and self.held.instants is not None and self._is_due(self.held.instants[0]):
            return self.release()
        return []

    def release(self) -> list[Arrival]:
        """Return the row that is held, if there is one, and go on from its time."""
        if not (held := self.held) or held.instants is None:
            return []
        self.held, self.before_leap, self.credit = None, self.latest, 1
        self._remember(held.instants.tolist(), _checksums(held.rows))
        return [held]

    def _sifted(self, arrival: Arrival, times: Ints) -> Iterator[Arrival]:
        kept: list[int] = []
        each = zip(times.tolist(), _checksums(arrival.rows), strict=True)
        for place, (time, checksum) in enumerate(each):
            if (held := self.held) and held.instants is not None:
                if time == held.instants[0] and checksum == _checksums(held.rows)[0]:
                    self.skipped["repeated"] += 1
                    continue
                if time >= held.instants[0]:
                    yield from [arrival[np.array(kept)]] if kept else []
                    yield from self.release()
                    kept = []
                elif time > self.latest:
                    self.held, self.skipped["future"] = None, self.skipped["future"] + 1
            if checksum in self.checksums[self.times == time]:
                self.skipped["repeated"] += 1
            elif time < self.latest and not self._goes_back_to(time):
                self.skipped["late"] += 1
            elif (
                self.count and time - self.latest > self.spacing.silence and not self._is_due(time)
            ):
                self.held = arrival[place : place + 1]
            else:
                kept.append(place)
                self._remember([time], [checksum])
                self.credit += 1
        if kept:
            yield arrival[np.array(kept)]

    def _goes_back_to(self, time: int) -> bool:
        """Tell whether it is the clock that was ahead, and not the row that is late."""
        assert self.clock is not None
        hour, step = 3600 * self.clock.ticks * (self.clock.unit == "date"), self.spacing.step
        if time in self.times:  # Summer time has ended, if the last hour comes again.
            return abs(time + hour - self.latest - step) < step / 2
        is_stray, self.last_late = self.previous < self.last_late < time, time
        if is_stray:  # Two rows in order have come between the latest and the one before it.
            self.last_late = NEVER
            return True
        self.credit -= time > self.before_leap
        if self.credit < 0:
            self.credit, self.before_leap = 1 << 40, NEVER
            return True
        return False

    def _is_due(self, time: int) -> bool:
        return time - self.spacing.silence <= self.now

    def _remember(self, times: list[int], checksums: list[int]) -> None:
        *_, self.previous, self.latest = self.latest, *times[-2:]
        places = np.arange(self.count, self.count + len(times)) % _REMEMBERED
        self.times[places], self.checksums[places] = times, checksums
        self.count += len(times)

    def on_one_clock(self, arrival: Arrival) -> Arrival:
        """Return rows on the clock of the earlier ones."""
        given, trained = arrival.rows.clock, self.spacing.clock
        if given == self.clock:
            return arrival
        labels = arrival.labels
        is_aware = labels is not None and getattr(labels[0], "tz", None) is not None
        is_in_zone = is_aware and trained is not None and trained.zone is not None
        clock = self.clock = self.clock or (trained if trained and is_in_zone else given)
        if given == clock:
            return arrival
        if is_aware and clock.zone is not None:  # Text with an offset comes as local time.
            return replace(arrival, rows=replace(arrival.rows, times=arrival.instants, clock=clock))
        if given.counts_like(clock) and (given.zone is None) == (clock.zone is None):
            return replace(arrival, rows=replace(arrival.rows, clock=clock))
        raise ValueError(
            f"These rows have {_described(given)}, and the monitor's earlier ones have "
            f"{_described(clock)}. Give all rows, and the history, the same kind of time."
        )


def _checksums(rows: Rows) -> list[int]:
    return list(map(crc32, np.ascontiguousarray(rows.values)))


def _described(clock: Clock) -> str:
    dates = "dates without a time zone" if clock.zone is None else "dates with a time zone"
    return {"row": "no times", "number": "numbers as times", "duration": "durations"}.get(
        clock.unit, dates
    )
