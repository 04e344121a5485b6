"""A fleet's monitors, and the feed that those of one cohort share."""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..core.alarms.pace import differs
from ..core.data.clock import ROW_NUMBERS
from ..core.data.rows import Ints, Mask, Rows
from ..core.fleets.cohort import LAG, Cohort
from ..monitoring.feed import NEVER, Arrival
from ..monitoring.monitor import Monitor
from ..reading.live import Reading, read_live


class _Stamp(NamedTuple):
    label: Any
    time: int
    instant: int


_RING = 2 * LAG  # An interrupt can put off a monitor's turn.
_UNTIMED = _Stamp(None, 0, 0)


class Member:
    """One series. `with member as monitor` first hands its monitor the rows that it lacks."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.channel = monitor, monitor.layout.names[0]
        self.roster: Roster | None = None
        self.number = 0
        self.now = NEVER
        """The latest instant that it has been checked at."""

    @property
    def latest(self) -> Any:
        """The time of the latest row, or None where rows have no times."""
        pending = self.roster.pending(self, most=1) if self.roster else ()
        return pending[-1].label if len(pending) else self.monitor.latest

    def __enter__(self) -> Monitor:
        if self.roster:
            self.roster.hand_over(self)
        return self.monitor

    def __exit__(self, *_: object) -> None:
        if self.roster:
            self.roster.note(self)

    def saved(self) -> dict[str, Any]:
        """Return the state of a monitor that would go on alone as this one does."""
        with self as monitor:
            watch = monitor._tracker.watches[0]
            reader = watch.reader
            watch.reader = self.roster.cohort.own_reader(self.number) if self.roster else reader
            try:
                return monitor.__getstate__()
            finally:
                watch.reader = reader


class Roster:
    """Passes a cohort the rows that simply carry on their series. Arrays are by member."""

    def __init__(self, members: Sequence[Member], turn: int) -> None:
        self.members = list(members)
        monitors = [member.monitor for member in members]
        self._clock = monitors[0]._feed.clock or ROW_NUMBERS
        self.cohort = Cohort([monitor._tracker for monitor in monitors], self._clock, turn)
        spacings = (monitor._feed.spacing for monitor in monitors)
        self._steps, self._silences = np.array([(s.step, s.silence) for s in spacings]).T
        self._latest = np.zeros((len(members), 2), np.int64)
        """Each one's last time, and that as an instant."""
        self._holds_a_row = np.zeros(len(members), dtype=bool)
        self._stamps = np.empty((len(members), _RING), object)
        """Of the rows that the cohort has judged, in a ring."""
        for number, member in enumerate(members):
            member.roster, member.number = self, number
            model = member.monitor._tracker.watches[0].scanner.model
            member.monitor._fitted.models[:] = [model]  # The stack now holds its terms.
            self.note(member)

    def take(self, arrivals: Sequence[tuple[Member, Any]]) -> dict[Member, bool]:
        """Take those of some members' rows that it can. Tell for each if there may be news."""
        stamps: dict[Any, _Stamp | None] = {}
        usual = [(m.number, *row) for m, rows in arrivals if (row := self._read(m, rows, stamps))]
        series = self._judged(*zip(*usual, strict=True)) if usual else np.zeros(0, np.int64)
        self.cohort.look()
        each = zip(series.tolist(), self.cohort.must_catch_up(series).tolist(), strict=True)
        return {self.members[number]: has_news for number, has_news in each}

    def pending(self, member: Member, most: int = _RING) -> Sequence[_Stamp]:
        """Return the stamps of the latest rows that a member's monitor lacks."""
        stop, stamps = int(self.cohort.seen[member.number]), self._stamps[member.number]
        first = max(member.monitor._tracker.seen, stop - most)
        return [stamps[row % _RING] for row in range(first, stop)]

    def may_be_silent(self, member: Member, now: Any) -> tuple[int, Mask]:
        """Return the time as any `member` reads it, and mark those for whom it may be news."""
        with member as monitor:
            _, time, instant = monitor._moment(now, "check")
        waits = (np.array([time, instant]) - self._latest).max(1)
        return instant, (waits > self._silences) | self._holds_a_row

    def hand_over(self, member: Member) -> None:
        """Bring a member's monitor up to date."""
        monitor = member.monitor
        monitor._feed.now = max(monitor._feed.now, member.now)
        if len(pending := self.pending(member)):
            values = self.cohort.hand_over(member.number)[:, None]
            labels, times, instants = zip(*pending, strict=True)
            arrival = Arrival(Rows(values), None, None)
            if self._clock != ROW_NUMBERS:
                rows = Rows(values, np.array(times), self._clock)
                arrival = Arrival(rows, np.fromiter(labels, object), np.array(instants))
            monitor._take(monitor._feed.admit(arrival))

    def note(self, member: Member) -> None:
        """Take note of what a member's monitor has been told directly."""
        feed, number = member.monitor._feed, member.number
        self._latest[number] = member.monitor._tracker.pace.latest or 0, feed.latest
        self._holds_a_row[number] = feed.held is not None
        self.cohort.note(number)

    def disband(self) -> list[Member]:
        """Let the members that are still on it go on alone, and return them."""
        staying = [member for member in self.members if member.roster]
        for member in staying:
            with member as monitor:
                monitor._tracker.watches[0].reader = self.cohort.own_reader(member.number)
                member.roster = None
        return staying

    def _judged(
        self, numbers: Sequence[int], readings: Sequence[Any], stamps: Sequence[_Stamp]
    ) -> Ints:
        """Pass on the rows that come on time, and return whose they are."""
        series, values = np.array(numbers), np.array(readings, dtype=float)
        times = np.array([[each.time for each in stamps], [each.instant for each in stamps]]).T
        fits = self._carries_on(series, times) & self.cohort.can_judge(series) & ~np.isinf(values)
        if len(series := series[fits]):
            places = self.cohort.seen[series] % _RING
            self._stamps[series, places] = np.fromiter(stamps, object)[fits]
            self.cohort.judge(series, values[fits], times[fits, 0])
            self._latest[series] = times[fits]
        return series

    def _carries_on(self, series: Ints, times: Ints) -> Mask:
        if self._clock == ROW_NUMBERS:
            return np.ones(len(series), dtype=bool)
        elapsed = times - self._latest[series]
        is_odd = (elapsed <= 0) | differs(elapsed, self._steps[series, None])
        return ~is_odd.any(1) & ~self._holds_a_row[series]

    def _read(
        self, member: Member, row: Any, stamps: dict[Any, _Stamp | None]
    ) -> tuple[Any, _Stamp] | None:
        """Return a lone reading and its time. Each distinct stamp is read once."""
        key: Hashable
        if type(row) is Reading:  # The rows keep their stamps alive for as long as `stamps` lasts.
            reading, rest, key = row.value, row.stamp, id(row.stamp)
        elif type(row) is dict:
            reading, rest = row.get(member.channel), row.copy()
            rest.pop(member.channel, None)
            key = tuple(map(_spelling, rest.items()))
        else:
            reading, rest, key = row, {}, ()
        if type(reading) is not float and not isinstance(reading, Real):
            return None
        try:
            if key not in stamps:
                stamps[key] = self._stamp(member, rest | {member.channel: 0.0})
        except ValueError, TypeError:  # Its own monitor will say what is wrong.
            return None
        return (stamp := stamps[key]) and (reading, stamp)

    def _stamp(self, member: Member, record: dict[Any, Any]) -> _Stamp | None:
        monitor = member.monitor
        table = read_live(record, monitor.layout, int(self._latest[member.number, 0]))
        assert table
        arrival = monitor._feed.on_one_clock(Arrival.of(table, None))
        if arrival.labels is None:
            return _UNTIMED
        if arrival.rows.times is None or arrival.instants is None:
            return None
        return _Stamp(arrival.labels[0], int(arrival.rows.times[0]), int(arrival.instants[0]))


def _spelling(field: tuple[Any, Any]) -> Hashable:
    """Tell apart stamps that are equal, and yet in other zones or in the hour that comes twice."""
    stamp = field[1]
    return field, getattr(stamp, "fold", 0), id(getattr(stamp, "tzinfo", None))
