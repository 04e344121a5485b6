"""Watch many lone series of one build, and trouble each one's tracker only when there is news.

The cohort judges the rows of all its series at once, lets their windows look at once, and records
the results. A tracker gives the same alarms however its rows are split, so it can be handed its
quiet rows later, many at a time.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from ..alarms.judged import Judged
from ..alarms.readers import OwnReader, Sight
from ..alarms.tracker import Tracker
from ..ambient import plain_torch
from ..data.batch import Batch
from ..data.clock import Clock
from ..data.rows import Floats, Ints, Mask
from ..expectation.evidence import Evidence
from ..model import Model
from .expectations import Expectations
from .ring import Ring
from .stack import Stack, build_of

LAG = 256
"""The most rows by which a tracker falls behind. It trades memory for calls."""
_NEVER = 1 << 62
_JOINING_COST = 1 / 8  # For each series, in rows that are judged alone.


def cohort_of(tracker: Tracker) -> Hashable:
    """Return what the trackers of a cohort have in common, or None if this one cannot join any."""
    watch, *others = tracker.watches
    if others or not isinstance(watch.reader, OwnReader) or not watch.reader.state.seen[0]:
        return None
    return build_of(watch.reader.state)


class Cohort:
    """Series go by their place in it. Arrays have one value for each."""

    def __init__(self, trackers: Sequence[Tracker], clock: Clock, turn: int) -> None:
        """Take over the work of trackers. Cohorts of different `turn` look on different rows."""
        self._trackers, self._clock = trackers, clock
        self._watches = [tracker.watches[0] for tracker in trackers]
        readers = [watch.reader for watch in self._watches if isinstance(watch.reader, OwnReader)]
        self._stack, size = Stack([reader.state for reader in readers]), len(trackers)
        for number, (watch, reader) in enumerate(zip(self._watches, readers, strict=True)):
            model = replace(reader.model, terms=self._stack.terms, signal=None)
            watch.reader = _Seat(self, number, model, reader.read)
            watch.scanner.model = replace(model, terms=[])
        self._model = model = self._watches[0].reader.model
        self._delay = self._watches[0].delay
        self._turn = turn % max(self._delay, 1)

        room = LAG + 2 * model.interval + model.pending - model.lookahead
        self._values, self._times = Ring(size, room), Ring(size, room, dtype=np.int64)
        self._evidence = Ring(size, len(Evidence), room, dtype=np.float32)
        self._causal, self._final = (Ring(size, 2, room, dtype=np.float32) for _ in range(2))
        self._thresholds = np.array([watch.threshold for watch in self._watches])
        self._adaptations = np.array([watch.model.intake.adaptation for watch in self._watches])
        self._gains = np.array([watch.gain for watch in self._watches])
        self.seen, self._due = np.zeros((2, size), np.int64)
        self._is_free, self._is_stale = np.zeros((2, size), bool)
        self._is_loud = np.array([reader.ahead is not None for reader in readers])
        """Whether the latest look may hold news."""
        self._join_expectations()
        for number, reader in enumerate(readers):
            if ahead := reader.ahead:
                own, final = np.array([number]), np.vstack([ahead.risk, ahead.unexplained])
                self._record(own, np.array([reader.read]), ahead.causal[None], final[None])
            self.note(number)

    def can_judge(self, series: Ints) -> Mask:
        """Mark the series whose next row, if it comes on time, can be judged with the others'."""
        self._debt += int(self._is_stale[series].sum())
        if self._debt > _JOINING_COST * len(self.seen):  # Those that have learnt come back in.
            self._join_expectations()
        return self._is_free[series] & ~self._is_stale[series]

    def judge(self, series: Ints, readings: Floats, times: Ints) -> None:
        """Take in a row of some series. If this is interrupted, none of them has been taken."""
        rows, adaptations = self.seen[series], self._adaptations
        evidence = self._expectations.judge(series, readings, times, self._clock, adaptations)
        self._values.write(series, rows, readings[:, None])
        self._times.write(series, rows, times[:, None])
        self._evidence.write(series, rows, evidence.T[..., None])
        is_faulty = (self._gains[series] * evidence[Evidence.SEVERITY] > 1) | np.isnan(readings)
        self._due[series[is_faulty | ((rows + series) % LAG == 0)]] = 0
        self.seen[series] += 1

    def must_catch_up(self, series: Ints) -> Mask:
        """Mark the series that may have news, or whose turn it is."""
        return self.seen[series] >= self._due[series]

    @plain_torch()
    def look(self) -> None:
        """Let windows read the rows that they are due to, once some series cannot wait."""
        interval, read = self._model.interval, self._stack.seen
        waited = self.seen - read - interval
        series = np.flatnonzero((waited >= 0) & self._is_free)
        is_turn = len(series) == np.count_nonzero(self._is_free) and (waited >= self._turn).any()
        if not (len(series) and (is_turn or waited[series].max() >= self._delay - 1)):
            return
        firsts = read[series]
        values, times, evidence = (
            ring.read(series, firsts, interval)
            for ring in (self._values, self._times, self._evidence)
        )
        batch = Batch(
            torch.from_numpy(values)[:, None],
            np.full(len(series), interval),
            None if self._clock.unit == "row" else torch.from_numpy(times),
            self._clock,
            None,
            [None] * len(series),
            None,
            evidence=torch.from_numpy(evidence)[:, :, None],
        )
        output, newest = self._stack.step(series, batch)
        causal, final = newest.numpy(), torch.cat([output.risk, output.unexplained], 1).numpy()
        self._record(series, firsts, causal, final)
        highest = np.maximum(causal[:, 0].max(1), final[:, 0].max(1, initial=0))
        is_loud = (highest > self._thresholds[series]) | (evidence[:, Evidence.SEVERITY] > 1).any(1)
        self._is_loud[series], loud = is_loud, series[is_loud]
        self._due[loud] = np.minimum(self._due[loud], read[loud] + self._delay)

    def hand_over(self, number: int) -> Floats:
        """Return the readings that a series' tracker lacks, and tell it their evidence."""
        span = self._trackers[number].seen, self.seen[number]
        self._watches[number].prejudged = self._evidence.of(number, *span)[:, None]
        return self._values.of(number, *span)

    def note(self, number: int) -> None:
        """Take note of where a series' tracker stands, once it has all rows and may have more."""
        tracker, watch = self._trackers[number], self._watches[number]
        if tracker.seen > self.seen[number]:
            own, unread = np.array([number]), Judged.join(watch.waiting)
            first = np.array([unread.first_row])
            self._values.write(own, first, unread.rows.values.T)
            self._times.write(own, first, unread.times[None])
            self._evidence.write(own, first, unread.evidence[None, :, 0])
        self.seen[number] = tracker.seen
        self._due[number] = watch.next_news(tracker.seen)
        if self._is_loud[number] and (looked := self._stack.seen[number]) > watch.reader.read:
            self._due[number] = min(self._due[number], looked + self._delay)
        self._is_free[number] = not (watch.moved or tracker.pace.is_silent or tracker.pace.change)
        self._is_stale[number] |= watch.expectation is not self._joined[number]

    def own_reader(self, number: int) -> OwnReader:
        """Return a reader that goes on alone from where a series' tracker stands."""
        seat = self._watches[number].reader
        ahead = self._recorded(number, seat.read)
        return OwnReader(self._stack.own(number, seat.model), ahead if len(ahead) else None)

    def retire(self, number: int) -> None:
        """Do no more work for a series."""
        self._is_free[number] = False

    def sight(self, number: int, judged: Judged) -> Sight:
        """Return what windows made of a series' rows. They read at once any that they have not."""
        sights = [self._recorded(number, judged.first_row, judged.stop)]
        if len(rest := judged.between(int(self._stack.seen[number]), judged.stop)):
            batch = rest.batch(self._model.device, ends=False)
            sights.append(Sight.of(*self._stack.step(np.array([number]), batch)))
        return Sight.join(sights)

    def _join_expectations(self) -> None:
        self._joined = [watch.expectation for watch in self._watches]
        self._expectations = Expectations.of(self._joined, [w.judging for w in self._watches])
        for number, watch in enumerate(self._watches):
            watch.judging = self._expectations.state_of(number)
        self._is_stale[:], self._debt = False, 0

    def _record(self, series: Ints, firsts: Ints, causal: Floats, final: Floats) -> None:
        before, after = map(self._model.final_rows, (firsts, self._stack.seen[series]))
        self._causal.write(series, firsts, causal)
        self._final.write(series, before, final, after - before)

    def _recorded(self, number: int, first: int, stop: int = _NEVER) -> Sight:
        span = first, min(stop, int(self._stack.seen[number]))
        final = self._final.of(number, *self._model.final_rows(np.array(span))).astype(float)
        return Sight(self._causal.of(number, *span).astype(float), final[:1], final[1:])


@dataclass
class _Seat:
    """A series' `Reader` while it is in a cohort. Its model has the whole stack's terms."""

    cohort: Cohort
    number: int
    model: Model
    read: int

    def prepare(self, judged: Judged, stages: int) -> None:
        pass

    def look(self, judged: Judged, ends: bool) -> Sight:
        self.read = judged.stop
        return self.cohort.sight(self.number, judged)
