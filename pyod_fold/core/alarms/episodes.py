"""The scan that follows each channel's episodes, and holds them to the rules."""

from typing import NamedTuple

import numpy as np

from ..data.rows import Floats
from ..expectation.evidence import Evidence, Kind, severity_of
from ..expectation.excuses import MODEST
from ..expectation.memory import Record
from ..kernels import compiled
from .precedents import LARGER, is_excused, remember
from .records import EPISODE, Mark, Outcome, Source

_LULLS = (8, 1, 32, 32)  # The quiet rows that end an episode, by its source.
_GLITCH_LULL = 2  # For one wild reading, which noise would not leave alone.
_LONGEST_LULL = 64  # For one that keeps coming and going.
_FAINT_GAP = 16  # The rows that faint evidence may take to build up again.
_SETTLED = 32  # The rows after which an episode has shown its size.
_SURGE = 1.25  # Times that size, for a sudden reading to be a fault of its own.
_CONVINCING = 1.5  # The summed excess at which windows page. More is quieter, and later.
_RESTLESS = 0.55  # Of the limit of any plain evidence.
_USUAL_ERROR = 0.16  # The mean size of errors in Gaussian noise, over the narrowest band.


class Facts(NamedTuple):
    """What a scan needs to know beside its rows."""

    source: int
    first_row: int
    window: int
    adaptation: int
    backdating: int
    """The most rows by which a faint fault's start is put back."""
    step: float
    day: float
    """With `step`, in the unit of the rows' times. It is 0 without dates."""
    learns: bool


class _Reading(NamedTuple):
    row: int
    time: float
    kind: int
    actual: float
    expected: float
    error: float
    reach: float
    """Of the band, on the error's side."""
    offset: float
    jump: float
    since: int
    marks: int
    band: float
    """Its whole width."""
    plain: float
    """The plain evidence over its limit, for the source that goes by that."""


@compiled
def scan(
    episodes: np.ndarray,
    precedents: np.ndarray,
    rules: np.ndarray,
    severity: Floats,
    signals: tuple[Floats, np.ndarray, np.ndarray, Floats],
    units: tuple[Floats, Floats],
    facts: Facts,
) -> np.ndarray:
    """Move on each channel's episodes, and return copies from when one began, was raised or ended.

    `episodes` is (channels, 2): the one that goes on, and a larger surge within it.

    A `severity` over 1 begins an episode, and one over 0 keeps it going. `signals` are the
    readings, their evidence, their marks and their times.
    """
    (readings, evidence, marks, times), (location, scale) = signals, units
    events, count = np.empty(8, EPISODE), 0
    for channel in range(len(episodes)):
        episode, surge = episodes[channel, 0], episodes[channel, 1]
        for row in range(len(times)):
            if not (episode.is_open or surge.is_open or severity[channel, row] > 1):
                continue
            seen, actual = evidence[:, channel, row], readings[channel, row]
            if np.isnan(actual) and facts.source == Source.PLAIN:
                continue  # It shows neither a fault nor a recovery.
            unit = scale[channel, 0]
            expected = location[channel, 0] + unit * seen[Evidence.VALUE]
            error = 0.0 if np.isnan(actual) else actual - expected
            edge = seen[Evidence.HIGH] if error > 0 else seen[Evidence.LOW]
            reading = _Reading(
                facts.first_row + row,
                times[row],
                int(seen[Evidence.KIND]),
                actual,
                expected,
                error,
                unit * abs(edge - seen[Evidence.VALUE]),
                unit * seen[Evidence.OFFSET],
                unit * seen[Evidence.JUMP],
                int(seen[Evidence.SINCE]),
                int(marks[channel, row]),
                unit * (seen[Evidence.HIGH] - seen[Evidence.LOW]),
                seen[Evidence.PLAIN] * (facts.source == Source.PLAIN),
            )
            size = severity[channel, row]
            is_ruled_out = (
                episode.is_open and episode.is_raised and _opposes(rules[channel], reading)
            )
            size *= not is_ruled_out
            surges = facts.source == Source.PLAIN and size > 1 and _surges(episode, reading)
            surges &= surge.is_open or reading.kind != Kind.STUCK
            if surges:
                episode.last, episode.quiet, episode.quiet_distance = reading.row, 0, 0.0
            # A reading may be no fault, and yet too far out to show a recovery.
            is_restless = reading.plain > _RESTLESS and not is_ruled_out
            for own, part, lingers in (
                (episode, -1.0 if surges else size, is_restless),
                (surge, size * surges, is_restless and not episode.is_open),
            ):
                if part < 0 or not (own.is_open or part > 1):
                    continue
                if not part:
                    is_news = _rest(own, precedents[channel], reading, lingers, facts)
                else:
                    is_news = _follow(
                        own, precedents[channel], rules[channel], reading, part, facts
                    )
                if is_news:
                    events = events if count < len(events) else np.concatenate((events, events))
                    own.known = reading.row
                    events[count], count = own, count + 1
    return events[:count]


@compiled
def _opposes(rule: Record, reading: _Reading) -> bool:
    return bool(rule.direction * reading.error < -reading.reach and reading.kind != Kind.NOISY)


@compiled
def _absorbed(episode: Record, reading: _Reading) -> float:
    """Return how much of an episode's size has become part of the expected level."""
    return abs(reading.offset - episode.origin)


@compiled
def _surges(episode: Record, reading: _Reading) -> bool:
    """Tell whether a reading is a new fault, which the alarm that is open must not swallow."""
    is_old = episode.is_open and episode.is_raised and reading.row - episode.start > _SETTLED
    is_new_side = not (episode.above if reading.error > 0 else episode.below)
    left = max(episode.below, episode.above) - _absorbed(episode, reading)
    size = max(reading.band / 2, left * (not is_new_side))
    is_sudden = abs(reading.error - episode.latest) > reading.band / 2
    return bool(is_old and is_sudden and abs(reading.error) > _SURGE * size)


@compiled
def _follow(
    episode: Record,
    precedents: np.ndarray,
    rule: Record,
    reading: _Reading,
    severity: float,
    facts: Facts,
) -> bool:
    """Take in a faulty reading, and tell whether that is news."""
    begins, gap = not episode.is_open, reading.row - episode.last
    if begins:
        _begin(episode, reading, facts)
    distance = _distance(episode, reading)
    by_windows = facts.source >= Source.CAUSAL
    is_plain = reading.kind != Kind.NONE and reading.kind != Kind.MISSING
    kind = reading.kind if is_plain else Kind.PATTERN.value if by_windows else Kind.MISSING.value
    if _counts(episode, rule, reading, kind):
        if not episode.counted:
            _start(episode, reading, min(reading.since, facts.backdating + 1, gap))
        episode.counted += 1
    # Windows echo a fault for their own length, so lasting longer is news.
    has_aged = by_windows and (
        (reading.row - episode.first) // facts.window
        > (episode.last - episode.first) // facts.window
    )
    _add(episode, reading, severity, kind, distance)
    is_clear = reading.kind == Kind.MISSING or facts.source != Source.SILENCE
    is_brief = episode.counted <= (facts.window if by_windows else _SETTLED)
    is_usual = is_brief and reading.marks & Mark.BACKGROUND.value
    is_near_miss = facts.learns and by_windows and episode.excess < _CONVINCING
    is_due = episode.counted >= max(1, rule.min_rows) and not (is_usual or is_near_miss)
    if episode.is_raised or not (is_clear and is_due):
        return has_aged or (begins and is_clear)
    episode.is_raised = not is_excused(precedents, episode, facts.step, facts.day)
    return episode.is_raised or has_aged or begins


@compiled
def _distance(episode: Record, reading: _Reading) -> float:
    """Return a reading's distance from what was expected before the episode."""
    distance = abs(reading.error + reading.offset - episode.base)
    episode.base -= reading.jump
    return distance


@compiled
def _begin(episode: Record, reading: _Reading, facts: Facts) -> None:
    gap = reading.row - episode.last
    episode.flaps = episode.flaps + 1 if gap < _LONGEST_LULL else 0
    episode.lull = _LULLS[facts.source]
    if episode.flaps > 1 and facts.source != Source.SILENCE:
        episode.lull = max(episode.lull, min(2 * gap, _LONGEST_LULL))
    episode.is_open, episode.is_raised, episode.outcome = True, False, Outcome.ONGOING.value
    episode.first = episode.last = reading.row
    episode.time, episode.base, episode.latest = reading.time, reading.offset, reading.error
    episode.origin = reading.offset
    episode.pardon, episode.quiet_distance, episode.keeps_time = 0.0, 0.0, False
    _start(episode, reading, 0)


@compiled
def _start(episode: Record, reading: _Reading, since: int) -> None:
    """Begin to describe an episode, which may be only once the rules count its rows."""
    episode.counted = max(since - 1, 0)
    episode.start, episode.kinds, episode.tally[:] = reading.row - episode.counted, 0, 0
    episode.blame = episode.severity = episode.excess = 0.0
    episode.below = episode.above = episode.distance = 0.0


@compiled
def _counts(episode: Record, rule: Record, reading: _Reading, kind: int) -> bool:
    size = abs(reading.error)
    pardon = max(episode.pardon - _absorbed(episode, reading), min(episode.pardon, reading.reach))
    if reading.marks & Mark.MUTED.value or 0 < pardon >= size / LARGER:
        return False
    if kind == Kind.MISSING or (kind == Kind.STUCK and size < reading.reach):
        return True
    if kind == Kind.HIGH or kind == Kind.LOW:
        side = 1 if kind == Kind.HIGH else -1
    else:  # An error well within the band has no side to speak of.
        side = int(np.sign(reading.error)) * (size > reading.reach / 2)
    return size >= rule.min_change and (not rule.direction or rule.direction == side)


@compiled
def _add(episode: Record, reading: _Reading, severity: float, kind: int, distance: float) -> None:
    if episode.source != Source.SILENCE:
        is_faint = kind != Kind.STUCK and abs(reading.error) < reading.reach
        gap = max(reading.row - episode.last, _FAINT_GAP * is_faint)
        episode.lull = max(episode.lull, min(2 * gap, _LONGEST_LULL))
    episode.distance += episode.quiet_distance + distance
    episode.last, episode.quiet, episode.quiet_distance = reading.row, 0, 0.0
    episode.kinds |= 1 << kind
    episode.blame += severity**2
    episode.excess += severity - 1
    episode.latest += (reading.error - episode.latest) / 4
    episode.below = max(episode.below, -reading.error)
    episode.above = max(episode.above, reading.error)
    if severity > episode.severity:
        episode.severity = severity
        episode.actual, episode.expected = reading.actual, reading.expected

    tally = episode.tally
    tally[kind] += 1
    plain = tally[: Kind.PATTERN.value]
    episode.kind = plain.argmax() if plain.any() else Kind.PATTERN.value
    if 4 * min(tally[Kind.HIGH.value], tally[Kind.LOW.value]) > plain.sum():
        episode.kind = Kind.NOISY.value


@compiled
def _rest(
    episode: Record, precedents: np.ndarray, reading: _Reading, is_restless: bool, facts: Facts
) -> bool:
    """Take in a quiet reading, and tell whether it ends the episode."""
    distance = _distance(episode, reading)
    if is_restless and reading.row - episode.last < _LONGEST_LULL:
        episode.distance += episode.quiet_distance + distance
        episode.quiet, episode.quiet_distance = 0, 0.0
        return False
    episode.quiet += 1
    episode.quiet_distance += distance
    is_glitch = episode.first == episode.last and episode.severity > severity_of(MODEST)
    is_glitch &= facts.source == Source.PLAIN and not episode.flaps
    if episode.quiet < (_GLITCH_LULL if is_glitch else episode.lull):
        return False
    rows = episode.last + 1 - episode.start
    if episode.kind == Kind.PATTERN:
        has_adapted = reading.marks & Mark.ADAPTED.value > 0 and 0 < facts.adaptation <= 8 * rows
        has_adapted |= (
            facts.adaptation > 0 and rows > 2 * facts.window
        )  # Long windows adapt by then.
    else:  # Are readings nearer to the fault's than to what was expected before it?
        during, usual = episode.distance / rows, _USUAL_ERROR * reading.reach
        has_adapted = episode.quiet_distance / episode.quiet > max(during + usual, 3 * usual) / 2
        # They may seem so by chance, unless the forecast moved or the limits have had time to.
        moved, has_lasted = abs(reading.offset - episode.base), 0 < facts.adaptation <= 4 * rows
        has_adapted &= moved > usual or has_lasted
        # A change in proportion is small at a trough, where the forecast may come to meet it.
        has_adapted |= has_lasted and moved > max(abs(episode.latest) / 2, usual)
        has_adapted &= episode.kind != Kind.MISSING
    episode.is_open = False
    episode.outcome = (Outcome.BECAME_NORMAL if has_adapted else Outcome.RECOVERED).value
    if episode.pardon or (facts.learns and episode.counted and not has_adapted):
        remember(precedents, episode, episode.pardon > 0)
    return episode.is_raised or episode.pardon > 0 or facts.source != Source.SILENCE
