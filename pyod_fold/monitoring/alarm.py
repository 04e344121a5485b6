"""An alarm in the user's own names, times and units."""

import json
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.alarms.incidents import Incident
from ..core.alarms.records import Episode, Outcome, Source
from ..core.expectation.evidence import Kind
from .fitted import Fitted

_NAMED = 4  # The most channels that a line names.
_UNITS = (86_400, "d"), (3600, "h"), (60, "min")


@dataclass(frozen=True)
class Alarm:
    """One row of a table of alarms, as it stood when it was returned. It prints as one line."""

    id: int
    start: Any
    end: Any
    """Its last faulty row so far."""
    raised_at: Any
    peak: float
    severity: float
    channels: list[Hashable]
    kind: str
    actual: float
    expected: float
    outcome: str
    summary: str = field(repr=False, compare=False)
    """What is wrong, in words."""

    @classmethod
    def of(cls, incident: Incident, label: Callable[[int], Any], fitted: Fitted) -> Self:
        """Describe an incident that has been raised. `label` gives a row's name."""
        assert incident.id is not None
        names, blamed = fitted.layout.names, incident.blamed
        leader, is_of_all = blamed[0], incident.source == Source.CLOCK
        channels = list(names if is_of_all else dict.fromkeys(names[e.channel] for e in blamed))
        clock = fitted.models[0].intake.spacing.clock
        return cls(
            incident.id,
            label(incident.first),
            label(incident.last),
            label(incident.raised),
            incident.severity * fitted.threshold_of(leader.channel),
            incident.severity,
            channels,
            Kind(leader.kind).name.lower(),
            leader.actual,
            leader.expected,
            Outcome(incident.outcome).name.lower().replace("_", " "),
            _summary(leader, channels, clock is not None and clock.unit != "number"),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the id and the table's columns as plain values, with times in ISO 8601."""
        return {name: plain(getattr(self, name)) for name in ["id", *COLUMNS]}

    def to_json(self) -> str:
        """Return `to_dict()` as JSON."""
        return json.dumps(self.to_dict())

    def __str__(self) -> str:
        is_brief = self.outcome == "ongoing" or self.start == self.end
        span = f"{self.start}" if is_brief else f"{self.start} to {self.end}"
        return " ".join(f"#{self.id} {self.outcome}: {self.summary} ({span})".splitlines())


COLUMNS = [each.name for each in fields(Alarm)][1:-1]


def alarm_table(alarms: Sequence[Alarm], labels: pd.Index) -> pd.DataFrame:
    """Return alarms by id. Without any, the times still have the type of the rows' `labels`."""
    table = pd.DataFrame(
        {name: [getattr(alarm, name) for alarm in alarms] for name in COLUMNS},
        pd.Index([alarm.id for alarm in alarms], int, name="id"),
    )
    times = (
        {}
        if alarms
        else dict.fromkeys(("start", "end", "raised_at"), pd.Index(labels).infer_objects().dtype)
    )
    return table.astype(times | dict.fromkeys(("channels", "kind", "outcome"), object))


def _summary(leader: Episode, channels: list[Hashable], counts_seconds: bool) -> str:
    actual, expected = leader.actual, leader.expected
    if leader.source == Source.CLOCK:
        if math.isnan(actual):
            return "missing rows"
        now, then = (_step(each) if counts_seconds else f"{each:g}" for each in (actual, expected))
        return f"the sampling rate changed to a row every {now}, from {then} in training"
    named = ", ".join(map(str, channels[:_NAMED]))
    named += f" and {len(channels) - _NAMED} more" * (len(channels) > _NAMED)
    if leader.kind == Kind.MISSING or math.isnan(actual):
        return f"{named} {Kind(leader.kind).name.lower()}"
    # Enough digits to show how the two differ.
    size, gap = max(abs(actual), abs(expected)), abs(actual - expected)
    digits = min(max(3, 2 + int(math.log10(size / gap)) if gap else 6), 12)
    shown = [
        np.format_float_positional(each, digits, fractional=False, trim="-")
        if 1e-5 < abs(each) < 1e12
        else f"{each:.{digits}g}"
        for each in (actual, expected)
    ]
    whose = f"{channels[0]} " * (len(channels) > 1)
    state = "off pattern" if leader.kind == Kind.PATTERN else Kind(leader.kind).name.lower()
    return f"{named} {state}, {whose}at {shown[0]} where {shown[1]} was expected"


def _step(seconds: float) -> str:
    size, unit = next((each for each in _UNITS if seconds % each[0] == 0), (1, "s"))
    return f"{seconds / size:g} {unit}"


def plain(value: Any) -> Any:
    """Return a value as JSON can hold it."""
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    value = value.item() if isinstance(value, np.number) else value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value if isinstance(value, int | str) else str(value)
