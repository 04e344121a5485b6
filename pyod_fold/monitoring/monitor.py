"""Live alarms."""

import threading
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ..core.alarms.incidents import Incident
from ..core.alarms.muting import Mute
from ..core.alarms.records import Outcome, Source
from ..parameters import as_duration
from ..reading import Layout, Table, columns, is_many, read_live, read_moment
from ..saving import pack, unpack
from .alarm import Alarm, alarm_table
from .feed import Arrival, Feed
from .fitted import Fitted
from .labels import Labels

MOST_ALARMS = 10_000
_CHECKED = -2  # Stands for the row on which an alarm was raised, where none came.


class Monitor:
    """Raises one series' alarms as its rows arrive, in constant memory.

    Get one from `detector.monitor()`. Threads can share it, it can be pickled at any point and
    resumed, and neither it nor its detector affects the other.
    """

    def __init__(
        self, fitted: Fitted, covariates: Any, history: Any, learn: bool, rules: Mapping[str, Any]
    ) -> None:
        self._lock = threading.RLock()
        self._fitted, self._tracker = replace(fitted, archives=[]), fitted.tracker(rules, learn)
        self._feed = Feed(self._tracker.pace.spacing)
        self._labels = Labels(self._tracker.hindsight)
        self._alarms: dict[int, Incident] = {}
        self._untold: list[Incident] = []
        self.covariates = covariates
        self.device = str(fitted.models[0].device)
        if history is not None:
            self._warm_up(history[-1] if is_many(history) else history)
        if learn:
            self._tracker.learn_from_now(fitted.archives)

    def update(self, rows: Any) -> list[Alarm]:
        """Take in one row or many, and return the alarms that opened or closed.

        A row is a number, a sequence of one value per channel, or a dict or Series by name.
        If any row is rejected, the monitor is left as it was.
        """
        with self._lock:
            self._take(self._admitted(self._read(rows)))
            return self._news()

    def check(self, now: Any) -> list[Alarm]:
        """Take in the time, when no rows have come, and return the alarms that opened or closed."""
        with self._lock:
            feed, tracker = self._feed, self._tracker
            label, time, instant = self._moment(now, "check")
            self._labels.await_from(label)
            self._take(feed.vouch(instant))
            if incident := tracker.check(time):
                incident.raised, incident.labels[_CHECKED] = _CHECKED, label
                self._note([incident], [incident])
            return self._news()

    def dismiss(self, id: int | Alarm) -> Alarm:
        """Say that an alarm was normal, and return it.

        Events like it raise no more alarms, unless they grow to over twice its size or length.
        """
        with self._lock:
            if (incident := self._alarms.get(id.id if isinstance(id, Alarm) else id)) is None:
                raise ValueError(f"No alarm has the id {id!r}. See the index of monitor.alarms.")
            self._tracker.dismiss(incident)
            return self._alarm(incident)

    def mute(self, start: Any, end: Any, channels: Any = None) -> None:
        """Raise no alarms, and learn nothing, from `start` to `end`, in some channels or in all.

        Both are included. They are times, or row numbers where rows have no times, and `end` may
        be a duration. A fault that outlasts the span raises its alarm then.
        """
        with self._lock:
            names, tracker = self._fitted.layout.names, self._tracker
            chosen = np.full(len(names), channels is None)
            is_one = isinstance(channels, Hashable) and (
                channels in names or not is_list_like(channels)
            )
            for name in [] if channels is None else [channels] if is_one else channels:
                chosen[columns.position(name, names, "channels")] = True
            first = self._moment(start, "mute")[1]
            if (duration := as_duration(end)) is None:
                last = self._moment(end, "mute")[1]
            else:
                last = first + tracker.pace.spacing.ticks_in(duration, "end")
            if last < first:
                raise ValueError(f"end, {end}, is before start, {start}.")
            tracker.mute(Mute(first, last, chosen))

    @property
    def alarms(self) -> pd.DataFrame:
        """The table so far, by alarm id. Beyond 10,000 alarms, the oldest closed ones go."""
        with self._lock:
            return alarm_table(self.raised(), self._labels.newest)

    def raised(self) -> list[Alarm]:
        """Return the rows of that table one by one."""
        with self._lock:
            return list(map(self._alarm, self._alarms.values()))

    @property
    def latest(self) -> Any:
        """The time of the latest row, or None where rows have no times."""
        return self._labels.newest[-1] if self._feed.count else None

    @property
    def layout(self) -> Layout:
        """The columns that rows must have."""
        return self._fitted.layout

    @property
    def skipped(self) -> dict[str, int]:
        """How many rows were "repeated", "late", or stamped in the "future", and so not scored."""
        return dict(self._feed.skipped)

    def _read(self, rows: Any) -> Table | None:
        return read_live(rows, self._fitted.layout, self._tracker.pace.latest)

    def _admitted(self, table: Table | None) -> list[Arrival]:
        if table is None:
            return []
        return self._feed.admit(Arrival.of(table, self.covariates))

    def _warm_up(self, history: Any) -> None:
        """Take in past rows, of whose alarms only those that go on are of any use."""
        self._take([*self._admitted(self._read(history)), *self._feed.release()])
        self._untold = self._tracker.begin_afresh()
        self._alarms = dict(enumerate(self._untold))
        self._labels.shorten()
        self._feed.skipped = dict.fromkeys(self._feed.skipped, 0)

    def _take(self, arrivals: list[Arrival]) -> None:
        for arrival in arrivals:
            self._labels.add(arrival.labels, len(arrival.rows), arrival.instants is not None)
            for progress in self._tracker.advance(self._fitted.split(arrival.rows)):
                self._note(progress.changed, progress.touched)

    def _note(self, changed: list[Incident], touched: list[Incident]) -> None:
        for incident in touched:
            known = incident.labels
            incident.labels = {
                row: known[row] if row in known else self._labels[row] for row in incident.rows
            }
        for incident in changed:
            assert incident.id is not None
            self._alarms[incident.id] = incident
        self._untold += changed
        if len(self._alarms) > MOST_ALARMS:
            closed = [id for id, each in self._alarms.items() if each.outcome != Outcome.ONGOING]
            for id in closed[: len(self._alarms) - MOST_ALARMS]:
                del self._alarms[id]

    def _news(self) -> list[Alarm]:
        if not self._untold:
            return []
        incidents = list(dict.fromkeys(self._untold))
        alarms = [self._alarm(incident) for incident in incidents]
        for incident, alarm in zip(incidents, alarms, strict=True):
            if incident.source == Source.CLOCK and alarm.actual > 0 and alarm.outcome == "ongoing":
                advice = "Only gross faults raise alarms meanwhile. Resample, or fit again."
                warnings.warn(f"At {alarm.start} {alarm.summary}. {advice}", stacklevel=3)
        self._untold = []
        return alarms

    def _alarm(self, incident: Incident) -> Alarm:
        return Alarm.of(incident, incident.labels.__getitem__, self._fitted)

    def _moment(self, moment: Any, verb: str) -> tuple[Any, int, int]:
        """Return a time as a label, as the tracker counts it, and as the feed does."""
        feed, latest = self._feed, self._tracker.pace.latest
        clock = feed.clock or feed.spacing.clock
        if clock is None or clock.unit == "row":
            if verb == "check" or not isinstance(moment, int | np.integer):
                raise ValueError(f"{verb} got {moment!r}, but the monitor's rows have no times.")
            row = self._labels.row_of(int(moment))
            return moment, row, row
        offset = latest - feed.latest if latest is not None and feed.count else 0
        label, instant = read_moment(
            moment, clock, self._fitted.layout, self._labels.newest, offset
        )
        return label, instant + offset, instant

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return pack({name: value for name, value in vars(self).items() if name != "_lock"})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(unpack(state), _lock=threading.RLock())
