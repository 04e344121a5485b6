"""Past episodes that excuse new ones like them: those dismissed, and those that recur."""

import numpy as np

from ..expectation.evidence import Kind, severity_of
from ..expectation.excuses import MODEST
from ..expectation.memory import Record
from ..expectation.robust import OFTEN, RECENT
from ..kernels import compiled

PLACES = 48
"""For each channel and source."""
LARGER = 2.0
"""An episode over this many times the size or the length of another is not like it."""

_NEVER_ROUTINE = (1 << Kind.STUCK) | (1 << Kind.MISSING)
_SCHEDULED = 3  # Earlier episodes at even intervals.
_BRIEF = 32  # Rows.
_SLACK = 4  # Rows, by which even the briefest episode may run over.


@compiled
def remember(precedents: np.ndarray, episode: Record, is_dismissed: bool) -> None:
    """Take the place of the oldest precedent, and of a dismissed one only if all are."""
    if episode.kinds & _NEVER_ROUTINE and not is_dismissed:
        return
    place, least = 0, np.inf
    size = np.array(
        [episode.below, episode.above, episode.severity, episode.last + 1 - episode.first]
    )
    most = np.zeros(len(size))
    for number, past in enumerate(precedents):
        if not (episode.is_raised or is_dismissed) and _covers(past, episode):
            most = np.maximum(most, np.array([past.below, past.above, past.severity, past.rows]))
        worth = past.first + past.is_dismissed * 2.0**50 if past.kinds else -1.0
        if worth < least:
            place, least = number, worth
    if most.any():  # What was excused must not raise the bar, or a fault could grow unseen.
        size = np.minimum(size, most)
    past = precedents[place]
    past.below, past.above, past.severity, past.rows = size
    past.kinds, past.origin = episode.kinds, episode.origin
    past.first, past.time, past.is_dismissed = episode.first, episode.time, is_dismissed
    past.keeps_time = episode.keeps_time


@compiled
def is_excused(precedents: np.ndarray, episode: Record, step: float, day: float) -> bool:
    """Tell whether an episode so far is nothing new. `step` and `day` are spans of its time."""
    ages, count, lasting, scheduled = np.empty(len(precedents)), 0, 0, np.inf
    for past in precedents:
        if _covers(past, episode):
            if past.is_dismissed:
                return True
            ages[count], count = episode.time - past.time, count + 1
            scheduled = min(scheduled, ages[count - 1]) if past.keeps_time else scheduled
            # Lone wild readings are faults however many, unless they keep a schedule.
            is_recent = episode.first - past.first < RECENT
            lasting += past.rows > 2 and is_recent and not past.keeps_time
    episode.keeps_time = count >= _SCHEDULED and _is_on_schedule(ages[:count], scheduled, step, day)
    # Only a schedule, or the user, makes a gross fault routine.
    is_routine = lasting >= OFTEN and episode.severity < severity_of(MODEST)
    return bool(episode.keeps_time or is_routine)


@compiled
def _is_on_schedule(ages: np.ndarray, scheduled: float, step: float, day: float) -> bool:
    """`scheduled` is the age of the last one that kept time. Trying every age would find chance."""
    # A job may rest at weekends, so any days of the last week will do.
    found = day > OFTEN * step and _beats(ages, day, step, 7) >= _SCHEDULED
    for period in (ages.min(), scheduled):
        is_period = OFTEN * step < period < np.inf
        found |= is_period and _beats(ages, period, step, _SCHEDULED) == _SCHEDULED
    return found


@compiled
def _covers(past: Record, episode: Record) -> bool:
    kinds, size = episode.kinds, max(episode.below, episode.above)
    # A dismissed step that became the level does not excuse another on top of it.
    climbed = (episode.origin - past.origin) * (past.is_dismissed and past.rows > _BRIEF)
    return bool(
        past.kinds
        and abs(climbed) <= max(past.below, past.above) / LARGER
        and not kinds & ~(past.kinds | 1 << Kind.NOISY.value)
        and (kinds != 1 << Kind.NOISY.value or kinds & past.kinds)
        and (episode.above <= LARGER * past.above or not kinds >> Kind.HIGH.value & 1)
        and (episode.below <= LARGER * past.below or not kinds >> Kind.LOW.value & 1)
        # A long event says nothing of a far smaller one.
        and (past.rows <= _BRIEF or LARGER**2 * size >= max(past.below, past.above))
        and episode.severity <= LARGER * past.severity
        and episode.last - episode.first < LARGER * past.rows + _SLACK
    )


@compiled
def _beats(ages: np.ndarray, period: float, step: float, most: int) -> int:
    """Count how many of the last `most` periods began with an episode."""
    slack = 1.5 * step + period / 100
    return sum([np.abs(ages - beat * period).min() <= slack for beat in range(1, most + 1)])
