"""A fleet's monitors, and the feed that those of one cohort share."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..core.alarms.pace import differs
from ..core.data.clock import ROW_NUMBERS
from ..core.data.rows import Mask, Rows
from ..core.fleets.cohort import Cohort
from ..monitoring.feed import NEVER, Arrival
from ..monitoring.monitor import Monitor
from ..reading.live import Reading, read_live


class _Stamp(NamedTuple):
    label: Any
    time: int
    instant: int


_UNTIMED = _Stamp(None, 0, 0)


class Member:
    """One series. `with member as monitor` first hands its monitor the rows that it lacks."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.channel = monitor, monitor.layout.names[0]
        self.roster: Roster | None = None
        self.number = 0
        self.pending: list[_Stamp] = []

    @property
    def latest(self) -> Any:
        """The time of the latest row, or None where rows have no times."""
        return self.pending[-1].label if self.pending else self.monitor.latest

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
        self._holds_a_row, self._now = np.zeros(len(members), dtype=bool), NEVER
        for number, member in enumerate(members):
            member.roster, member.number = self, number
            model = member.monitor._tracker.watches[0].scanner.model
            member.monitor._fitted.models[:] = [model]  # The stack now holds its terms.
            self.note(member)

    def take(self, arrivals: Sequence[tuple[Member, Any]]) -> dict[Member, bool]:
        """Take those of some members' rows that it can. Tell for each of those if there is news."""
        stamps: dict[Any, _Stamp | None] = {}
        usual = [(m, *row) for m, rows in arrivals if (row := self._read(m, rows, stamps))]
        if not usual:
            self.cohort.look()
            return {}
        usual.sort(key=lambda each: each[0].number)
        members, readings, own = zip(*usual, strict=True)
        series, values = np.array([m.number for m in members]), np.array(readings, dtype=float)
        times = np.array([[each.time for each in own], [each.instant for each in own]]).T
        fits = self._carries_on(series, times) & self.cohort.can_judge(series) & ~np.isinf(values)
        if not fits.any():
            self.cohort.look()
            return {}
        taken = {}
        for place in np.flatnonzero(fits).tolist():
            members[place].pending.append(own[place])
            taken[members[place]] = False
        self._latest[series[fits]] = times[fits]
        woken = self.cohort.judge(series[fits], values[fits], times[fits, 0])
        return taken | {self.members[number]: True for number in woken.tolist()}

    def may_be_silent(self, member: Member, now: Any) -> Mask:
        """Take in the time, as any `member` reads it. Mark those for whom it may be news."""
        with member as monitor:
            _, time, instant = monitor._moment(now, "check")
        self._now = max(self._now, instant)
        waits = (np.array([time, instant]) - self._latest).max(1)
        return (waits > self._silences) | self._holds_a_row

    def hand_over(self, member: Member) -> None:
        """Bring a member's monitor up to date."""
        monitor = member.monitor
        monitor._feed.now = max(monitor._feed.now, self._now)
        if member.pending:
            values = self.cohort.hand_over(member.number)[:, None]
            (labels, times, instants), member.pending = zip(*member.pending, strict=True), []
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

    def _carries_on(self, series: np.ndarray, times: np.ndarray) -> Mask:
        if self._clock == ROW_NUMBERS:
            return np.ones(len(series), dtype=bool)
        elapsed = times - self._latest[series]
        is_odd = (elapsed <= 0) | differs(elapsed, self._steps[series, None])
        return ~is_odd.any(1) & ~self._holds_a_row[series]

    def _read(
        self, member: Member, row: Any, stamps: dict[Any, _Stamp | None]
    ) -> tuple[Any, _Stamp] | None:
        """Return a lone reading and its time. Each distinct stamp is read once."""
        if type(row) is dict:
            reading, rest = row.get(member.channel), row.copy()
            rest.pop(member.channel, None)
        else:
            reading, rest = (row.value, row.stamp) if type(row) is Reading else (row, {})
        if type(reading) is not float and not isinstance(reading, Real):
            return None
        try:
            if (key := tuple(rest.items())) not in stamps:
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
