"""One model's watch over a series: each reading as it arrives, and windows every few rows."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from .. import engine, scoring
from ..ambient import plain_torch
from ..data.rows import Floats, Ints, Mask, Rows
from ..expectation.evidence import JUST_OVER, Evidence, Kind
from ..expectation.excuses import MODEST
from ..expectation.model import Arrived, Expectation, ExpectationState
from ..foresight import Lookback
from ..model import Model
from .judged import Judged
from .learning import Learner
from .muting import Mute, muted
from .readers import OwnReader, Reader, Sight
from .records import Episode, Mark, Source
from .scanner import Scanner

_LINGERING = 0.5  # Of the threshold. So much risk from short windows shows that a change remains.
_STAGES = 4  # The rows over which the work of one look is spread.


class Look(NamedTuple):
    """What the windows made of some rows."""

    news: list[Episode]
    first_row: int
    """The first of those that became final."""
    sight: Sight


@dataclass
class Watch:
    """It changes as rows arrive, and leaves its model as it is."""

    reader: Reader
    threshold: float
    scanner: Scanner
    expectation: Expectation
    judging: ExpectationState
    learner: Learner | None = None
    waiting: list[Judged] = field(default_factory=list)
    """The rows that windows have not read,"""
    unsettled: Judged | None = None
    """and those before them that have no final score."""
    moved: list[int] = field(default_factory=list)
    """The channels whose change of level has been dismissed, and is hidden from the windows."""
    lookback: Lookback | None = None

    def __post_init__(self) -> None:
        self.prejudged: np.ndarray | None = None
        """The evidence on the rows that it is about to be given, if they were judged in a fleet."""

    @classmethod
    def start(cls, model: Model, threshold: float, scanner: Scanner) -> Self:
        """Stand before the first row."""
        return cls.over(OwnReader(engine.State.start(model, is_causal=True)), threshold, scanner)

    @classmethod
    def over(cls, reader: Reader, threshold: float, scanner: Scanner) -> Self:
        """Stand before the first row, with a reader that does."""
        expectation = reader.model.intake.expectation
        return cls(reader, max(threshold, 1e-12), scanner, expectation, expectation.start(1))

    @property
    def model(self) -> Model:
        """As it was fitted. Its expectation may have a successor."""
        return self.reader.model

    @property
    def delay(self) -> int:
        """The rows from the last that a look reads to the one on which it is done."""
        return min(_STAGES, self.model.interval) - 1

    @property
    def gain(self) -> float:
        """What turns a plain fault's severity into one over the threshold in use."""
        flagging = self.model.flagging
        return flagging.threshold / self.threshold if flagging else 0.0

    def room(self, row: int) -> int:
        """Return how many rows may be taken in at once, as a look may change the expectation."""
        model, delay = self.model, self.delay
        stop = row + (1 if self.scanner.pardoned.any() else model.chunk)
        stop = max(min(stop, self.learner.due), row + 1) if self.learner else stop
        return -(-(stop - delay) // model.interval) * model.interval + delay - row

    def judge(
        self, rows: Rows, first_row: int, steps: Ints, off_pace: Mask, mutes: list[Mute]
    ) -> list[Episode]:
        """Judge new rows by the expectation, and return the news."""
        model, scanner = self.model, self.scanner
        rows, self.lookback = model.foreseen(rows, self.lookback)
        evidence = self._evidence(rows, steps)
        self.waiting.append(judged := Judged(first_row, rows, evidence, off_pace))
        news, plain = [], evidence[Evidence.PLAIN]
        is_usual = scanner.is_background(Source.PLAIN, plain, evidence[Evidence.FIRM], first_row)
        is_faulty = np.count_nonzero(self.gain * evidence[Evidence.SEVERITY] > 1)
        if is_faulty or scanner.is_open(Source.PLAIN):
            severity, is_stuck = (
                judged.plain_severity(self.gain),
                evidence[Evidence.KIND] == Kind.STUCK,
            )
            # At another rate, only these can be told from what the rate itself does.
            is_sure = is_stuck | (plain > MODEST) | ~off_pace
            severity = np.where(is_sure, severity, np.minimum(severity, 1))
            marks = (is_usual & ~is_stuck) * Mark.BACKGROUND
            news += Episode.of(scanner.scan(Source.PLAIN, judged, severity, mutes, marks))
        if np.count_nonzero(missing := np.isnan(rows.values.T)) or scanner.is_open(Source.SILENCE):
            news += Episode.of(scanner.scan(Source.SILENCE, judged, JUST_OVER * missing, mutes))
        if self.learner and news:
            self.learner.note(news, scanner.first_channel)
        return news

    def next_news(self, seen: int) -> int:
        """Return the number of rows from which there may be news, even if they all look normal."""
        if self.scanner.is_open(Source.PLAIN) or self.scanner.is_open(Source.SILENCE):
            return seen + 1
        if self.scanner.is_open(Source.CAUSAL) or self.scanner.is_open(Source.HINDSIGHT):
            return self.reader.read + self.model.interval + self.delay
        return seen + self.room(seen)

    def look(self, seen: int, mutes: list[Mute], ends: bool) -> Look | None:
        """Let windows read the rows that they are due to, of the `seen` so far."""
        is_due = ends or seen >= self.reader.read + self.model.interval
        return self._look(seen, mutes, ends) if is_due else None

    @plain_torch()
    def _look(self, seen: int, mutes: list[Mute], ends: bool) -> Look | None:
        model, before, waiting = self.model, self.reader.read, Judged.join(self.waiting)
        if not ends and seen < before + model.interval + self.delay:
            self.waiting, due = [waiting], waiting.between(before, before + model.interval)
            self.reader.prepare(self._unmoved(due), len(model.terms) // (self.delay + 1))
            return None
        stop = seen if ends else (seen - self.delay) // model.interval * model.interval
        judged, self.waiting = waiting.between(before, stop), [waiting.between(stop, seen).copy()]
        sight = self.reader.look(self._unmoved(judged), ends)

        unsettled = Judged.join([self.unsettled, judged] if self.unsettled else [judged])
        final = unsettled.between(unsettled.first_row, unsettled.first_row + sight.risk.shape[1])
        self.unsettled = unsettled.between(final.stop, stop).copy()
        looks = np.arange(before, seen + 1, model.interval)[1:]
        news = self._dated(self._scan_causal(judged, sight.causal, mutes), looks, looks, seen)
        if len(found := self._scan_hindsight(final, sight, mutes)):
            news += self._dated(found, looks, model.final_rows(looks), seen)

        for channel, change in self.scanner.accepted_changes().items():
            self.expectation.accept(self.judging.series(0), channel, change)
            if judged.rows.forecasts is None:  # Such forecasts follow a change themselves.
                self.moved = sorted({*self.moved, channel})
        if self.learner:
            self._learn(self.learner, waiting.between(self.learner.next_row, seen), news, mutes)
        return Look(news, final.first_row, sight)

    def _evidence(self, rows: Rows, steps: Ints) -> np.ndarray:
        if (known := self.prejudged) is None:
            arrived, adaptation = Arrived.of(rows, steps), self.model.intake.adaptation
            return self.expectation.judge(self.judging.series(0), arrived, adaptation)
        self.prejudged = known[..., len(rows) :] if known.shape[-1] > len(rows) else None
        return np.ascontiguousarray(known[..., : len(rows)])

    def _unmoved(self, judged: Judged) -> Judged:
        if not (moved := self.moved):
            return judged
        values = judged.rows.values.copy()
        values[:, moved] -= (judged.evidence[Evidence.OFFSET] * self.expectation.scale).T[:, moved]
        return replace(judged, rows=replace(judged.rows, values=values))

    def _dated(self, found: np.ndarray, looks: Ints, covered: Ints, seen: int) -> list[Episode]:
        """Date news by the first look that `covered` its row, as it is if rows come one by one."""
        rows = np.minimum(np.append(looks + self.delay, seen), seen) - 1
        found["known"] = rows[covered.searchsorted(found["known"], "right")]
        return Episode.of(found)

    def _scan_causal(self, judged: Judged, causal: Floats, mutes: list[Mute]) -> np.ndarray:
        risk, as_trained = np.split(causal / self.threshold, 2)
        flagging, joined = self.model.flagging, risk
        if flagging and ((plain := judged.evidence[Evidence.SEVERITY]) > 1).any():
            is_supported = (plain > 1) & (risk > flagging.support * self.gain)
            joined = np.hypot(risk, self.gain * plain * is_supported)
        severity = judged.window_severity(joined, risk, self.gain)
        marks = self._background(Source.CAUSAL, risk, severity, judged.first_row)
        marks = marks + (as_trained > _LINGERING) * Mark.ADAPTED
        return self.scanner.scan(Source.CAUSAL, judged, severity, mutes, marks)

    def _scan_hindsight(self, final: Judged, sight: Sight, mutes: list[Mute]) -> np.ndarray:
        risk, unexplained = sight.risk / self.threshold, sight.unexplained / self.threshold
        severity = final.window_severity(risk, unexplained, self.gain)
        marks = self._background(Source.HINDSIGHT, unexplained, severity, final.first_row)
        return self.scanner.scan(Source.HINDSIGHT, final, severity, mutes, marks)

    def _background(self, source: Source, risk: Floats, severity: Floats, first_row: int) -> Ints:
        scores = np.maximum(np.linalg.norm(risk, axis=0, keepdims=True), severity.max(0))
        return self.scanner.is_background(source, scores, scores, first_row) * Mark.BACKGROUND

    def _learn(
        self, learner: Learner, judged: Judged, news: list[Episode], mutes: list[Mute]
    ) -> None:
        model, scanner = self.model, self.scanner
        if learner.follows_on is None:
            learner.follows_on = scoring.follows_on(model, learner.archive.series[-1], judged.rows)
        learner.take(judged, muted(mutes, judged.times, scanner.channels) | judged.off_pace)
        learner.note(news, scanner.first_channel)
        if learner.next_row < learner.due:
            return
        learner.note(ongoing := scanner.ongoing, scanner.first_channel)
        # A dead sensor may never come back, and must not stop the others from being learnt.
        if any(each.kind not in (Kind.STUCK, Kind.MISSING) for each in ongoing):
            learner.postpone()
        elif learnt := learner.learn(
            replace(model.intake, expectation=self.expectation), self.judging
        ):
            self.expectation, self.judging = learnt
