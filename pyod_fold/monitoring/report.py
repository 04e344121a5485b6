"""One scored series, as tables in the user's own names and times."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..core import scoring
from ..core.alarms.incidents import Incident
from ..core.alarms.tracker import Progress, Tracker
from ..core.data.rows import Floats
from ..core.output import Output
from ..core.progress import progress
from ..reading import Table
from .alarm import Alarm, alarm_table
from .fitted import Fitted


class Expected[Values](NamedTuple):
    """The value expected of each reading, and the band in which it is no plain fault."""

    value: Values
    low: Values
    high: Values


@dataclass(frozen=True)
class Report:
    """Everything is in time order, and what has channels is (rows, channels)."""

    table: Table
    fitted: Fitted
    parts: Floats
    """Each channel's part in each score."""
    band: Expected[Floats]
    scores: Floats
    """Where each channel has a threshold of its own, the highest over its threshold."""
    incidents: list[Incident] = field(default_factory=list)
    """The alarms, if they were looked for."""

    @classmethod
    def of_scores(cls, tables: list[Table], fitted: Fitted) -> list[Self]:
        """Score series, without looking for alarms."""
        by_model = zip(*(fitted.split(table.rows) for table in tables), strict=True)
        outputs = [
            scoring.outputs(model, series, fitted.verbose)
            for model, series in zip(fitted.models, by_model, strict=True)
        ]
        return [cls._of(table, fitted, own) for table, *own in zip(tables, *outputs, strict=True)]

    @classmethod
    def with_alarms(cls, table: Table, fitted: Fitted, tracker: Tracker) -> Self:
        """Score a series and track its alarms, in one pass."""
        steps = list(_track(table, fitted, tracker))
        pieces = zip(*(step.outputs for step in steps), strict=True)
        outputs = [Output.join([each for each in own if each is not None]) for own in pieces]
        return replace(cls._of(table, fitted, outputs), incidents=_raised(iter(steps)))

    @classmethod
    def _of(cls, table: Table, fitted: Fitted, outputs: Sequence[Output]) -> Self:
        parts = np.hstack([output.parts[0] for output in outputs])
        bands = (
            [
                model.intake.expectation.in_user_units(part[0])
                for part in (o.expected, o.low, o.high)
            ]
            for model, o in zip(fitted.models, outputs, strict=True)
        )
        scores = outputs[0].scores[0]
        if len(outputs) > 1:
            each = zip(outputs, fitted.thresholds, strict=True)
            scores = np.max([output.scores[0] / max(cut, 1e-12) for output, cut in each], axis=0)
        band = Expected(*map(np.hstack, zip(*bands, strict=True)))
        return cls(table, fitted, parts, band, scores)

    @property
    def threshold(self) -> float:
        """On the scale of the scores. Channels with a threshold each are drawn against 1."""
        return self.fitted.thresholds[0] if len(self.fitted.models) == 1 else 1.0

    def explanation(self) -> pd.DataFrame:
        """Return the parts, in the user's order of rows."""
        return self._frame(self.parts, 0)

    def expected(self) -> Expected[pd.DataFrame]:
        """Return the expected values and their band, in the user's order of rows."""
        return Expected(*(self._frame(part, np.nan) for part in self.band))

    def alarms(self) -> pd.DataFrame:
        """Return one row per alarm."""
        return _table(self.incidents, self.table, self.fitted)

    def raised(self) -> list[Alarm]:
        """Return the alarms one by one."""
        return _told(self.incidents, self.table, self.fitted)

    def _frame(self, values: Floats, empty: float) -> pd.DataFrame:
        table = self.table
        return pd.DataFrame(
            table.restore(values, empty), table.index, table.layout.names, copy=False
        )


def alarms_in(table: Table, fitted: Fitted, rules: Mapping[str, Any]) -> pd.DataFrame:
    """Return one row per alarm, holding no more of the series' output than a chunk."""
    return _table(_raised(_track(table, fitted, fitted.tracker(rules))), table, fitted)


def joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack the tables of several series, with each one's position as an outer index level."""
    return pd.concat(frames, keys=range(len(frames)), names=["series"])


def _track(table: Table, fitted: Fitted, tracker: Tracker) -> Iterator[Progress]:
    steps = tracker.advance(fitted.split(table.rows), ends=True)
    chunks = -(-len(table.rows) // fitted.models[0].chunk)
    return iter(progress(steps, "Scoring", fitted.verbose and chunks > 1, chunks))


def _raised(steps: Iterator[Progress]) -> list[Incident]:
    return list(dict.fromkeys(incident for step in steps for incident in step.changed))


def _table(incidents: list[Incident], table: Table, fitted: Fitted) -> pd.DataFrame:
    return alarm_table(_told(incidents, table, fitted), table.row_names)


def _told(incidents: list[Incident], table: Table, fitted: Fitted) -> list[Alarm]:
    return [Alarm.of(each, table.row_names.__getitem__, fitted) for each in incidents]
