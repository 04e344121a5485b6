"""Group the channels' episodes into incidents, and those that the rules let through into alarms."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..stress.term import COVERING
from .records import Episode, Outcome, Source

_TOGETHER = 16  # Rows. A channel that fails later than this after the others is a new incident.
_BLAMED = 0.25  # Of the leading channel's blame.
_SPARE = 128  # Rows, for the longest lull and the wait for windows.

Key = tuple[int, int, int]


@dataclass(eq=False)
class Incident:
    """Episodes with one cause. It is an alarm once it has been raised, and is never taken back."""

    window: int
    causes: dict[Key, Episode] = field(default_factory=dict)
    echoes: dict[Key, Episode] = field(default_factory=dict)
    """What windows make of the causes. These neither raise it nor hold it open."""
    floor: int = -1
    """The row before which its episodes belong to another incident."""
    id: int | None = None
    raised: int = -1
    """The row on whose arrival it became clear."""
    outcome: int = Outcome.ONGOING.value
    settled: float = 0.0
    """The highest final score in its rows so far, in thresholds."""
    labels: dict[int, Any] = field(default_factory=dict)
    """What the user calls its rows."""

    @property
    def source(self) -> int:
        """The plainest source among its causes."""
        return min(self.causes)[0]

    @property
    def is_fault(self) -> bool:
        """Whether it lies in readings, and not in their absence or their times."""
        return self.source not in (Source.SILENCE, Source.CLOCK)

    @property
    def blamed(self) -> list[Episode]:
        """The episodes that it is told by, most responsible first."""
        told = self._told(self.causes)
        source = min(each.source for each in told)
        told = sorted((each for each in told if each.source == source), key=lambda e: -e.blame)
        return [each for each in told if each.blame >= _BLAMED * told[0].blame]

    @property
    def first(self) -> int:
        """Its first row."""
        told = [*self._told(self.causes), *self._final()]
        return max(self.floor, min(each.start for each in told))

    @property
    def last(self) -> int:
        """Its last row so far. Causal windows trail a fault, and hindsight knows better."""
        final = self._final()
        trail = self.window if final and self.outcome != Outcome.ONGOING else 0
        told = [*self._told(self.causes), *final]
        return max(each.last - trail * (each.source == Source.CAUSAL) for each in told)

    @property
    def rows(self) -> set[int]:
        """The rows that it is told by, or may come to be."""
        episodes = [*self.causes.values(), *self.echoes.values()]
        told = {self.first, self.last, self.raised} if self.id is not None else {max(self.floor, 0)}
        return told | {row for each in episodes for row in (each.start, each.last)}

    @property
    def severity(self) -> float:
        """Its highest score in thresholds: a final one, once there is one."""
        told = [*self._told(self.causes), *self._final()]
        final = max([self.settled, *(e.severity for e in told if e.source != Source.CAUSAL)])
        return final if final > 1 else max(each.severity for each in told)

    @property
    def is_open(self) -> bool:
        """Whether any of its causes goes on, with or without an alarm."""
        return any(each.is_open for each in self.causes.values())

    @property
    def earliest(self) -> int:
        """The first row of any of its causes."""
        return max(self.floor, min(each.start for each in self.causes.values()))

    @property
    def latest(self) -> int:
        """The last row of any of its causes."""
        return max(each.last for each in self.causes.values())

    def _told(self, episodes: dict[Key, Episode]) -> list[Episode]:
        return [each for each in episodes.values() if each.is_raised or self.id is None]

    def _final(self) -> list[Episode]:
        return [each for each in self._told(self.echoes) if each.source == Source.HINDSIGHT]


@dataclass
class Incidents:
    """The incidents of one series that later episodes may still belong to."""

    window: int
    lookahead: int
    recent: list[Incident] = field(default_factory=list)
    alarms: int = 0
    """How many have been raised."""

    @property
    def memory(self) -> int:
        """The most rows after which news of a row can still come."""
        return self.lookahead + self.window + _SPARE

    def take(self, episode: Episode) -> Incident | None:
        """Take in news of an episode, and return the alarm that this opens or closes."""
        key, incident = episode.key, self.holding(episode.key)
        if incident and self._has_outgrown(incident, episode):
            floor = -1 if incident.echoes.pop(key, None) is None else incident.latest + 1
            if key in incident.causes:
                incident.causes[key] = replace(incident.causes[key], is_open=False)
            incident = self._home(
                replace(episode, start=max(floor, episode.start)), incident, floor
            )
        incident = incident or self._home(episode)
        if key in incident.echoes:
            incident.echoes[key] = episode
            return None
        if incident.outcome != Outcome.ONGOING:  # What an alarm said when it closed stands.
            incident.causes[key] = replace(
                incident.causes.get(key, episode), is_open=episode.is_open
            )
            return None
        incident.causes[key] = episode
        opens = incident.id is None and episode.is_raised
        if opens:
            incident.id, incident.raised, self.alarms = self.alarms, episode.known, self.alarms + 1
        raised = [each for each in incident.causes.values() if each.is_raised]
        if raised and not any(each.is_open for each in raised):
            incident.outcome = max(each.outcome for each in incident.blamed)
        return incident if opens or incident.outcome != Outcome.ONGOING else None

    def refresh(self, episodes: list[Episode]) -> None:
        """Bring the episodes that go on up to date."""
        for episode in episodes:
            if incident := self.holding(episode.key):
                if episode.key in incident.echoes:
                    incident.echoes[episode.key] = episode
                elif incident.outcome == Outcome.ONGOING:
                    incident.causes[episode.key] = episode

    def forget(self, row: int) -> list[Incident]:
        """Drop and return the incidents that no news from `row` on can concern."""
        oldest = row - self.memory
        over = [
            incident
            for incident in self.recent
            if incident.latest < oldest
            and not any(each.is_open for each in (incident.causes | incident.echoes).values())
        ]
        if over:
            self.recent = [incident for incident in self.recent if incident not in over]
        return over

    def holding(self, key: Key) -> Incident | None:
        """Return the incident that an episode is in."""
        return next((i for i in reversed(self.recent) if key in i.causes or key in i.echoes), None)

    def _has_outgrown(self, incident: Incident, episode: Episode) -> bool:
        if not (episode.is_open and episode.is_raised):
            return False
        if episode.key in incident.causes:
            return incident.outcome != Outcome.ONGOING
        return not incident.is_open and episode.last - incident.latest > self.window

    def _home(self, episode: Episode, left: Incident | None = None, floor: int = -1) -> Incident:
        others = (each for each in reversed(self.recent) if each is not left)
        homes = [each for each in others if self._belongs(episode, each)]
        incident = min(homes, key=lambda each: abs(episode.start - each.earliest), default=None)
        if incident is None:
            # Hindsight must not put its start back into an earlier incident.
            ends = (each.latest + 1 for each in self.recent if not each.is_open and each.is_fault)
            floor = max(floor, min(max(ends, default=-1), episode.start))
            self.recent.append(incident := Incident(self.window, floor=floor))
        elif episode.source in (Source.CAUSAL, Source.HINDSIGHT) and (
            incident.source < episode.source or incident.outcome != Outcome.ONGOING
        ):
            incident.echoes[episode.key] = episode
        return incident

    def _belongs(self, episode: Episode, incident: Incident) -> bool:
        source, causes = incident.source, incident.causes.values()
        if Source.CLOCK in (source, episode.source):
            return False
        delay = episode.start - incident.earliest
        is_ongoing = incident.outcome == Outcome.ONGOING and incident.is_open
        if Source.SILENCE in (source, episode.source):
            return source == episode.source and is_ongoing and abs(delay) <= _TOGETHER
        is_same = any(each.channel == episode.channel for each in causes)
        if episode.source == Source.PLAIN:
            # Windows may have felt a fault coming, by a few of their strides.
            late = self.window // COVERING if is_same and source != Source.PLAIN else 0
            return is_ongoing and -_TOGETHER <= delay <= max(_TOGETHER, late)
        follows = (
            incident.is_open
            or episode.start <= incident.latest + _TOGETHER + self.window // COVERING
        )
        is_related = is_same or source != Source.PLAIN or delay <= self.window // 4
        return follows and is_related and episode.last >= incident.earliest - self.window
