"""Sort a fleet's members into cohorts as they come and go, and send each cohort its rows."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from ..core.data.rows import Mask
from ..core.fleets.cohort import cohort_of
from ..monitoring.monitor import Monitor
from .members import Member, Roster

_FEWEST, _MOST = 4, 256  # Series in a cohort. Larger ones save few calls, and take room to form.


class Cohorts:
    """Members that are like too few others go on alone."""

    def __init__(self) -> None:
        self._alone: dict[Hashable, list[Member]] = defaultdict(list)
        self._rosters: dict[Hashable, list[Roster]] = defaultdict(list)
        self._turns = count()

    def enlist(self, monitor: Monitor) -> Member:
        """Take in a series. Call `gather` after the last of them."""
        member = Member(monitor)
        if kind := _kind(monitor):
            self._alone[kind].append(member)
            if sum(map(len, self._alone.values())) % _MOST == 0:  # Alone, each takes more memory.
                self.gather()
        return member

    def gather(self) -> None:
        """Form cohorts. Those that are no larger join in, so each member moves only a few times."""
        for kind in [kind for kind, alone in self._alone.items() if len(alone) >= _FEWEST]:
            members, rosters = self._alone.pop(kind), self._rosters[kind]
            for roster in sorted(rosters, key=lambda roster: len(roster.members)):
                if len(roster.members) <= min(len(members), _MOST - len(members)):
                    rosters.remove(roster)
                    members += roster.disband()
            rosters.append(Roster(members, next(self._turns)))

    def drop(self, member: Member) -> None:
        """Let a series go. A cohort that has lost half of its members is formed again."""
        roster, member.roster = member.roster, None
        for alone in self._alone.values():
            alone[:] = [each for each in alone if each is not member]
        if roster:
            roster.cohort.retire(member.number)
            if 2 * sum(each.roster is None for each in roster.members) >= len(roster.members):
                kind = next(kind for kind, own in self._rosters.items() if roster in own)
                self._rosters[kind].remove(roster)
                self._alone[kind] += roster.disband()

    def sift(
        self, series: Mapping[Hashable, Any], members: Mapping[Hashable, Member]
    ) -> dict[Hashable, Any]:
        """Let cohorts take the rows that they can. Return what monitors must still be given."""
        arrivals = defaultdict(list)
        for name, rows in series.items():
            if (member := members.get(name)) and member.roster:
                arrivals[member.roster].append((member, rows))
        taken: dict[Member | None, bool] = {}
        for roster, own in arrivals.items():
            taken.update(roster.take(own).items())
        return {
            name: rows if has_news is None else []
            for name, rows in series.items()
            if (has_news := taken.get(members.get(name))) is not False
        }

    def overdue(
        self, names: Iterable[Hashable], members: Mapping[Hashable, Member], now: Any
    ) -> Iterator[Hashable]:
        """Yield those of some series for which the time may be news."""
        marks: dict[Roster, tuple[int, Mask]] = {}
        for name in names:
            if (roster := (member := members[name]).roster) and roster not in marks:
                marks[roster] = roster.may_be_silent(member, now)
            if roster:
                member.now = max(member.now, marks[roster][0])
            if not roster or marks[roster][1][member.number]:
                yield name


def _kind(monitor: Monitor) -> Hashable:
    """Return what the members of a cohort have in common, or None if this one can join none."""
    build, feed = cohort_of(monitor._tracker), monitor._feed
    return build and (build, feed.clock, repr(replace(monitor.layout, names=[])))
