"""One model's episodes, with all that decides whether they are raised."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data.rows import Floats, Mask
from ..expectation.calendar import DAY, local_seconds
from ..expectation.evidence import Kind
from ..model import Model
from . import precedents
from .background import BACKGROUND, within_background
from .episodes import Facts, scan
from .judged import Judged
from .muting import Mute, muted
from .records import EPISODE, PRECEDENT, Episode, Mark, Source

_ACCEPTED = 64  # The rows after which a dismissed change is taken to be there to stay.


@dataclass
class Scanner:
    """Each list and array but the rules has a first axis of sources."""

    model: Model
    first_channel: int
    """The number of the model's first channel among all those of the series."""
    rules: np.ndarray
    learns: bool
    episodes: np.ndarray
    precedents: list[np.ndarray | None]
    """A source gets room for them with its first episode."""
    backgrounds: np.ndarray

    @classmethod
    def start(cls, model: Model, first_channel: int, rules: np.ndarray, learns: bool) -> Self:
        """Stand before the first row."""
        episodes = np.zeros((Source.CLOCK, model.channels, 2), EPISODE)
        episodes["source"], episodes["channel"], _ = np.indices(episodes.shape)
        episodes["channel"] += first_channel
        episodes["last"] = -1 << 40
        past: list[np.ndarray | None] = [None] * Source.CLOCK
        backgrounds = np.zeros((Source.CLOCK, 1), BACKGROUND)
        return cls(model, first_channel, rules, learns, episodes, past, backgrounds)

    @property
    def channels(self) -> range:
        """The model's, among all those of the series."""
        return range(self.first_channel, self.first_channel + len(self.rules))

    @property
    def ongoing(self) -> list[Episode]:
        """The episodes that go on."""
        is_open = self.episodes["is_open"]
        return Episode.of(self.episodes[is_open]) if np.count_nonzero(is_open) else []

    @property
    def pardoned(self) -> Mask:
        """The channels whose plain fault goes on, though it has been dismissed."""
        plain = self.episodes[Source.PLAIN, :, 0]
        return plain["is_open"] & (plain["pardon"] > 0)

    def is_open(self, source: Source) -> bool:
        """Tell whether any of a source's episodes goes on."""
        return bool(np.count_nonzero(self.episodes["is_open"][source]))

    def is_background(self, source: Source, sizes: Floats, firm: Floats, first_row: int) -> Mask:
        """Mark the sizes that do not stand out from recent events, if it learns from those."""
        if not self.learns:
            return np.zeros(sizes.shape, dtype=bool)
        return within_background(self.backgrounds[source], sizes, firm, first_row)

    def scan(
        self,
        source: Source,
        judged: Judged,
        severity: Floats,
        mutes: list[Mute],
        marks: np.ndarray | int = 0,
    ) -> np.ndarray:
        """Move on a source's episodes, and return the news as records."""
        if not (severity.any() or self.is_open(source)):
            return np.zeros(0, EPISODE)
        model, rows, spacing = self.model, judged.rows, self.model.intake.spacing
        times, step, day = judged.first_row + np.arange(len(judged), dtype=float), 1.0, 0.0
        if spacing.applies_to(rows.clock) and spacing.step < np.inf:
            times, step = local_seconds(judged.times, rows.clock), spacing.step / rows.clock.ticks
            day = float(DAY * (rows.clock.unit != "number"))
        marks = marks + muted(mutes, judged.times, self.channels) * Mark.MUTED
        readings, evidence, severity = map(
            np.ascontiguousarray, (rows.values.T, judged.evidence, severity)
        )
        return scan(
            self.episodes[source],
            self._precedents(source),
            self.rules,
            severity,
            (readings, evidence, np.ascontiguousarray(marks), times),
            (model.intake.expectation.location, model.intake.expectation.scale),
            Facts(
                int(source),
                judged.first_row,
                model.window,
                model.intake.adaptation,
                model.reach,
                step,
                day,
                self.learns,
            ),
        )

    def dismiss(self, episode: Episode) -> None:
        """Excuse episodes like this one, and this one itself if it goes on."""
        if episode.channel not in self.channels:
            return
        channel = episode.channel - self.first_channel
        for live in self.episodes[episode.source, channel]:
            if live["is_open"] and live["first"] == episode.first:
                live["is_raised"], live["counted"] = False, 0
                live["pardon"] = max(live["below"], live["above"], 1e-300)
                return  # It becomes a precedent once its full size and length are known.
        past = np.zeros(1, EPISODE)[0]
        for name, value in vars(episode).items():
            past[name] = value
        by_windows = Source.CAUSAL, Source.HINDSIGHT
        for source in by_windows if episode.source in by_windows else [episode.source]:
            precedents.remember(self._precedents(source)[channel], past, True)

    def accepted_changes(self) -> dict[int, float]:
        """Return, by channel, the size of each dismissed change of level that has lasted."""
        if not (pardoned := self.pardoned).any():
            return {}
        plain = self.episodes[Source.PLAIN, :, 0]
        lasts = (plain["last"] - plain["first"] >= _ACCEPTED) & (plain["quiet"] == 0)
        channels = np.flatnonzero(pardoned & lasts & np.isin(plain["kind"], (Kind.HIGH, Kind.LOW)))
        return dict(zip(channels.tolist(), plain["latest"][channels], strict=True))

    def _precedents(self, source: int) -> np.ndarray:
        if (past := self.precedents[source]) is None:
            past = np.zeros((len(self.rules), precedents.PLACES), PRECEDENT)
            self.precedents[source] = past
        return past
