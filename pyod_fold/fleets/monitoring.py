"""Live alarms for every series of a fleet."""

import threading
from collections.abc import Hashable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..base import Detector
from ..core.data.rows import Rows
from ..core.fit import FEWEST_ROWS
from ..monitoring.alarm import Alarm
from ..monitoring.monitor import MOST_ALARMS, Monitor
from ..reading import Layout, Table, read_live
from ..reading.fleets import split_live
from ..saving import pack, unpack
from .alarm import FleetAlarm, fleet_table
from .cohorts import Cohorts
from .members import Member
from .series import Rules, Series, with_rules
from .spreading import described, warn_of

_REBUILT = "_lock", "_members", "_cohorts"


class FleetMonitor:
    """Raises each series' alarms as its own monitor would. Get one from `monitor_fleet`.

    Threads can share it, and it can be pickled at any point and resumed.

    Attributes
    ----------
    errors : dict
        Why a series' latest rows were rejected, or why it could not be fitted.
    """

    def __init__(
        self,
        detector: Detector,
        members: dict[Hashable, Member],
        cohorts: Cohorts,
        errors: dict[Hashable, str],
        id_column: Any,
        join_after: int,
        learn: bool,
        rules: Mapping[Hashable, Rules],
    ) -> None:
        self._lock = threading.RLock()
        self._detector, self.errors = detector, errors
        self._members, self._cohorts = members, cohorts
        self._id_column, self._join_after = id_column, join_after
        self._learn, self._given_rules = learn, dict(rules)
        name, first = next(iter(members.items()))
        self._layout = layout = first.monitor.layout
        self._is_wide = id_column is None and layout.named and layout.names == [name]
        self._joining: dict[Hashable, Rows] = {}
        self._ids: dict[Hashable, dict[int, int]] = {}
        """For each series, the fleet's id of each of its monitor's alarms."""
        self._raised = 0
        self._left: list[FleetAlarm] = []
        self._untold: list[FleetAlarm] = []

    def update(self, rows: Any) -> list[FleetAlarm]:
        """Take in rows of any of the series, and return the alarms that opened or closed.

        `rows` is a table like the history, one record of it or a list of them, or a dict of
        each series' rows. A series whose rows are rejected is named in a warning and in `errors`.
        """
        with self._lock:
            series = split_live(rows, self._id_column, self._layout)
            if not series.keys() <= self._members.keys():  # JSON turns the id 7 into "7".
                known = {str(name): name for name in self._members | self._joining}
                series = {
                    name if name in self._members else known.get(str(name), name): own
                    for name, own in series.items()
                }
            self._take(series)
            self._untold += self._silences(series.keys() - self.errors)
            return self._news()

    def check(self, now: Any) -> list[FleetAlarm]:
        """Take in the time, and return the alarms that opened or closed."""
        with self._lock:
            self._untold += self._checked(self._members, now)
            return self._news()

    def dismiss(self, id: int | Alarm) -> FleetAlarm:
        """Say that an alarm was normal for its series, and return it."""
        wanted = id.id if isinstance(id, Alarm) else id
        with self._lock:
            for name, ids in self._ids.items():
                if own := [own for own, shared in ids.items() if shared == wanted]:
                    with self._members[name] as monitor:
                        return self._told(name, [monitor.dismiss(own[0])])[0]
        raise ValueError(f"No watched series has an alarm {id!r}. See the index of monitor.alarms.")

    def mute(self, start: Any, end: Any, channels: Any = None, *, series: Any = None) -> None:
        """Mute a span as a series' own monitor does: in one series, a list of them, or all."""
        with self._lock:
            for name in self._named(series, self._members):
                with self._members[name] as monitor:
                    monitor.mute(start, end, channels)

    def remove(self, series: Any) -> list[FleetAlarm]:
        """Stop watching a series, or a list of them. Return their open alarms, now dismissed."""
        with self._lock:
            closed = []
            for name in self._named(series, self._members | self._joining | self.errors):
                if member := self._members.pop(name, None):
                    with member as monitor:
                        ongoing = [each for each in monitor.raised() if each.outcome == "ongoing"]
                        closed += self._told(name, [monitor.dismiss(each) for each in ongoing])
                    self._left = [*self._left, *self._told(name, monitor.raised())][-MOST_ALARMS:]
                    self._cohorts.drop(member)
                for part in (self._ids, self._joining, self.errors):
                    part.pop(name, None)
            self._cohorts.gather()
            return closed

    @property
    def alarms(self) -> pd.DataFrame:
        """The table so far, by alarm id."""
        with self._lock:
            found = [*self._left]
            for name, ids in self._ids.items():
                with self._members[name] as monitor:
                    own = self._told(name, raised := monitor.raised())
                self._ids[name] = {alarm.id: ids[alarm.id] for alarm in raised}
                found += own
            return fleet_table(sorted(found, key=lambda alarm: alarm.id))

    @property
    def series(self) -> list[Hashable]:
        """The series that are watched."""
        return list(self._members)

    @property
    def joining(self) -> dict[Hashable, int]:
        """How many rows each new series has sent, while they are too few to fit on."""
        return {name: len(rows) for name, rows in self._joining.items()}

    def _take(self, series: Mapping[Hashable, Any]) -> None:
        failures = {}
        for name, rows in self._cohorts.sift(series, self._members).items():
            try:
                with self._members.get(name) or nullcontext() as monitor:
                    news = monitor.update(rows) if monitor else self._join(name, rows)
                self._untold += self._told(name, news)
            except (ValueError, TypeError) as error:
                failures[name] = described(error)
        for name in [name for name in self.errors if name in series]:
            del self.errors[name]
        self.errors |= failures
        self._cohorts.gather()
        warn_of(failures, stacklevel=4)

    def _join(self, name: Hashable, rows: Any) -> list[Alarm]:
        """Gather a new series' rows and, once there are enough, watch those that follow."""
        earlier, layout = self._joining.get(name), self._layout_of(name)
        latest = None if not earlier or earlier.times is None else int(earlier.times[-1])
        if (table := read_live(rows, layout, latest)) is None:
            return []
        if earlier is not None and not earlier.clock.counts_like(table.rows.clock):
            raise ValueError("Give all of a series' rows the same kind of time.")
        so_far, taken = earlier, 0
        while taken < len(table.rows) and (lacking := self._join_after - len(so_far or ())) > 0:
            so_far = _usable(table.rows[taken : taken + lacking].following(so_far))
            taken += lacking
        assert so_far is not None
        self._joining[name] = so_far
        if len(so_far) < self._join_after:
            return []
        history = Table.of(self._joining.pop(name), layout)
        series = with_rules({name: history}, self._given_rules)[name]
        monitor, _ = started_on(self._learn, clone(self._detector), series)
        assert monitor
        news = monitor.update(table.between(taken, None) if taken < len(table.rows) else [])
        self._members[name] = self._cohorts.enlist(monitor)
        return news

    def _layout_of(self, name: Hashable) -> Layout:
        """In a wide table, a series' one channel has the series' name."""
        return replace(self._layout, names=[name]) if self._is_wide else self._layout

    def _silences(self, heard: set[Hashable]) -> list[FleetAlarm]:
        """Where most series report together, their time tells how long the others have not."""
        if heard >= self._members.keys():
            return []
        latest = (self._members[name].latest for name in heard if name in self._members)
        times = [time for time in latest if time is not None]
        if len(times) < max(2, len(self._members) / 2):
            return []
        silent = (n for n, m in self._members.items() if n not in heard and m.latest is not None)
        return self._checked(silent, sorted(times)[(len(times) - 1) // 2])

    def _checked(self, names: Iterable[Hashable], now: Any) -> list[FleetAlarm]:
        news = []
        for name in self._cohorts.overdue(names, self._members, now):
            with self._members[name] as monitor:
                news += self._told(name, monitor.check(now))
        return news

    def _told(self, name: Hashable, alarms: list[Alarm]) -> list[FleetAlarm]:
        for alarm in alarms:
            if alarm.id not in (ids := self._ids.setdefault(name, {})):
                ids[alarm.id], self._raised = self._raised, self._raised + 1
        return [FleetAlarm.in_series(each, name, self._ids[name][each.id]) for each in alarms]

    def _news(self) -> list[FleetAlarm]:
        news, self._untold = self._untold, []
        return news

    def _named(self, series: Any, known: Mapping[Hashable, Any]) -> list[Hashable]:
        names = list(known) if series is None else series if isinstance(series, list) else [series]
        if unknown := [name for name in names if name not in known]:
            raise ValueError(f"No series is called {unknown[0]!r}. See monitor.series.")
        return names

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            rest = {name: own for name, own in vars(self).items() if name not in _REBUILT}
            saved = {name: member.saved() for name, member in self._members.items()}
            return pack(rest) | {"monitors": saved}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(unpack(state), _lock=threading.RLock(), _cohorts=Cohorts(), _members={})
        for name, saved in state["monitors"].items():
            (monitor := Monitor.__new__(Monitor)).__setstate__(saved)
            self._members[name] = self._cohorts.enlist(monitor)
        self._cohorts.gather()


def started_on(learn: bool, detector: Detector, history: Series) -> tuple[Monitor | None, int]:
    """Return a monitor for one series unless its rows are too few, and their number."""
    tables = detector._read_training(history.data)
    if (rows := sum(len(table.rows) for table in tables)) < FEWEST_ROWS:
        return None, rows
    return detector.fit(tables).monitor(tables[-1], learn, **history.rules), rows


def _usable(rows: Rows) -> Rows:
    """Return rows in time order, without repeats, from the first that holds a reading."""
    rows = rows if rows.times is None else rows[np.unique(rows.times, return_index=True)[1]]
    return rows[int(np.argmax([*~np.isnan(rows.values).all(axis=1), True])) :]
