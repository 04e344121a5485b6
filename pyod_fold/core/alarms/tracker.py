"""Raise and close the alarms of one series, the same however its rows are split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from ..ambient import plain_torch
from ..archive import Archive
from ..data.rows import Rows
from ..model import Model
from ..output import Output
from .incidents import Incident, Incidents
from .learning import Learner
from .muting import Mute
from .pace import Pace
from .records import Outcome, Source
from .scanner import Scanner
from .watch import Look, Watch


class Progress(NamedTuple):
    """What some rows brought."""

    changed: list[Incident]
    """The alarms that opened or closed."""
    touched: list[Incident]
    """All incidents that may have moved."""
    outputs: list[Output | None]
    """Each watch's rows that became final."""


@dataclass
class Tracker:
    """Several watches share a series if each of its channels has a model of its own."""

    watches: list[Watch]
    incidents: Incidents
    pace: Pace
    mutes: list[Mute] = field(default_factory=list)
    seen: int = 0
    begun: int = 0
    """The first row that is no mere history."""

    @classmethod
    @plain_torch()
    def start(
        cls, models: Sequence[Model], thresholds: Sequence[float], rules: np.ndarray, learns: bool
    ) -> Self:
        """Stand before the first row. The models' channels lie side by side, as in `rules`."""
        firsts = np.cumsum([0, *(model.channels for model in models)]).tolist()
        watches = []
        for model, threshold, first in zip(models, thresholds, firsts, strict=False):
            scanner = Scanner.start(model, first, rules[first : first + model.channels], learns)
            watches.append(Watch.start(model, threshold, scanner))
        return cls.over(watches, rules)

    @classmethod
    def over(cls, watches: list[Watch], rules: np.ndarray) -> Self:
        """Stand before the first row, with watches that do."""
        models = [watch.model for watch in watches]
        window, lookahead = max(m.window for m in models), max(m.lookahead for m in models)
        spacing, rows = models[0].intake.spacing, int(rules["min_rows"].min())
        patience = max(spacing.silence, rows * spacing.step if rows else 0)
        return cls(watches, Incidents(window, lookahead), Pace(spacing, patience))

    @property
    def hindsight(self) -> int:
        """How many rows back an alarm may begin."""
        silences = np.concatenate([w.expectation.sensors["longest_silence"] for w in self.watches])
        return self.incidents.memory + int(silences[silences < np.inf].max(initial=0))

    def begin_afresh(self) -> list[Incident]:
        """Take the rows so far for history. Return the alarms that go on, numbered from 0."""
        raised = (each for each in self.incidents.recent if each.id is not None)
        ongoing = [each for each in raised if each.outcome == Outcome.ONGOING]
        for number, incident in enumerate(ongoing):
            incident.id = number
        self.begun, self.incidents.alarms = self.seen, len(ongoing)
        return ongoing

    def learn_from_now(self, archives: Sequence[Archive | None]) -> None:
        """Add the rows to come to those that each model has learnt from."""
        for watch, archive in zip(self.watches, archives, strict=True):
            if archive and watch.model.flagging:
                watch.learner = Learner(archive, self.seen)
                watch.learner.schedule()

    def stagger_learning(self, turn: int) -> None:
        """Put off the next learning by `turn` looks, counting round to at most twice the wait."""
        for watch in self.watches:
            if learner := watch.learner:
                learner.due += turn * watch.model.interval % (learner.due - learner.next_row)

    def advance(self, series: Sequence[Rows], ends: bool = False) -> Iterator[Progress]:
        """Take in the next rows, as each watch reads them, a chunk at a time."""
        while len(series[0]) > 1:
            room = min(watch.room(self.seen) for watch in self.watches)
            if len(series[0]) <= room:
                break
            yield self._take([rows[:room] for rows in series], ends=False)
            series = [rows[room:] for rows in series]
        yield self._take(series, ends)

    def check(self, time: int) -> Incident | None:
        """Return the alarm for rows having stopped, if it opens at this time."""
        episode = self.pace.check(time, self.seen, self.mutes)
        return self.incidents.take(episode) if episode else None

    def mute(self, mute: Mute) -> None:
        """Add a mute, and drop those that no row to come can fall in."""
        oldest = self.watches[0].unsettled
        passed = oldest.times[0] if oldest else -np.inf
        self.mutes = [*(each for each in self.mutes if each.end >= passed), mute]

    def dismiss(self, incident: Incident) -> None:
        """Close an alarm as normal, and excuse its like from now on."""
        for episode in incident.causes.values():
            self.pace.dismiss(episode)
            for watch in self.watches:
                watch.scanner.dismiss(episode)
        incident.outcome = Outcome.DISMISSED.value

    def _take(self, series: Sequence[Rows], ends: bool) -> Progress:
        rows, first = series[0], self.seen
        steps, off_pace, news = self.pace.advance(rows, self.seen, self.mutes)
        for watch, own in zip(self.watches, series, strict=True):
            news += watch.judge(own, first, steps, off_pace, self.mutes)
        self.seen += len(rows)
        looks = [watch.look(self.seen, self.mutes, ends) for watch in self.watches]
        news += [episode for look in looks if look for episode in look.news]

        changed, touched = [], []
        news.sort(key=lambda episode: (episode.known, episode.source, episode.channel))
        for episode in news:
            touched += self.incidents.forget(episode.known)
            is_past = episode.source == Source.HINDSIGHT and episode.first < self.begun
            if is_past and not self.incidents.holding(episode.key):
                episode = replace(episode, is_raised=False)
            if incident := self.incidents.take(episode):
                changed.append(incident)
        if self.incidents.recent:
            ongoing = [episode for watch in self.watches for episode in watch.scanner.ongoing]
            self.incidents.refresh([*ongoing, *filter(None, [self.pace.change])])
            if ongoing or news or self.pace.change or any(looks):
                touched += self.incidents.recent
        for watch, look in zip(self.watches, looks, strict=True):
            if look:
                self._settle(touched, watch, look)
                self.incidents.forget(self.seen)
        return Progress(changed, touched, [look and look.sight.output for look in looks])

    def _settle(self, incidents: list[Incident], watch: Watch, look: Look) -> None:
        """Give alarms the peak of their rows' final scores."""
        for incident in incidents:
            if incident.id is None or incident.source not in (Source.PLAIN, Source.CAUSAL):
                continue
            first, last = incident.earliest - look.first_row, incident.latest - look.first_row
            own = look.sight.risk[:, max(first, 0) : max(last + 1, 0)]
            if own.size and incident.blamed[0].channel in watch.scanner.channels:
                peak = float(np.linalg.norm(own, axis=0).max())
                incident.settled = max(incident.settled, peak / watch.threshold)
