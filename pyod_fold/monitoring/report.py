"""One scored series, as tables in the user's own names and times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from ..core.alarms import Findings, Incident, incidents
from ..core.data.rows import Floats, Mask
from ..core.output import Output
from ..reading import Table

_Values = TypeVar("_Values")


class Expected(NamedTuple, Generic[_Values]):
    """The value expected of each reading, and the band in which it is no plain fault."""

    value: _Values
    low: _Values
    high: _Values


@dataclass(frozen=True)
class Report:
    """Everything is in time order, and what has channels is (rows, channels)."""

    table: Table
    findings: Findings
    band: Expected[Floats]
    severity: Floats
    """Each row's score over the threshold."""
    threshold: float
    lookahead: int
    window: int

    @classmethod
    def of(
        cls,
        table: Table,
        output: Output,
        label: Callable[[Floats], Mask],
        threshold: float,
        lookahead: int,
        window: int,
    ) -> Self:
        """Read the engine's output for one series."""
        (scores,), (parts,) = output.scores, output.parts
        flags = label(scores)
        at_once = flags & (output.at_once[0].amax(0).numpy() > threshold)
        kinds, *band = (
            part[0].T.numpy() for part in (output.kind, output.expected, output.low, output.high)
        )
        findings = Findings(flags, at_once, parts, kinds, output.resumed[0].numpy())
        severity = scores / max(threshold, 1e-12)
        return cls(table, findings, Expected(*band), severity, threshold, lookahead, window)

    @classmethod
    def side_by_side(cls, reports: Sequence[Self]) -> Self:
        """Merge the reports on single channels. A row is flagged if any of them flags it."""
        if len(reports) == 1:
            return reports[0]
        table = reports[0].table
        values = np.hstack([report.table.rows.values for report in reports])
        names = [report.table.layout.names[0] for report in reports]
        flags, at_once, parts, kinds, resumed = zip(
            *(each.findings for each in reports), strict=True
        )
        return cls(
            replace(
                table,
                rows=replace(table.rows, values=values),
                layout=replace(table.layout, names=names),
            ),
            Findings(
                np.any(flags, 0), np.any(at_once, 0), np.hstack(parts), np.hstack(kinds), resumed[0]
            ),
            Expected(*map(np.hstack, zip(*(report.band for report in reports), strict=True))),
            np.max([report.severity for report in reports], axis=0),
            1.0,
            max(report.lookahead for report in reports),
            max(report.window for report in reports),
        )

    @cached_property
    def incidents(self) -> list[Incident]:
        """The flagged rows, grouped, and the silences."""
        missing = np.isnan(self.table.rows.values)
        return incidents(self.findings, missing, self.lookahead, self.window)

    def explanation(self) -> pd.DataFrame:
        """Return the parts, in the user's order of rows."""
        return self._frame(self.findings.parts, 0)

    def expected(self) -> Expected[pd.DataFrame]:
        """Return the expected values and their band, in the user's order of rows."""
        return Expected(*(self._frame(part, np.nan) for part in self.band))

    def alarms(self) -> pd.DataFrame:
        """Return one row per incident."""
        found, rows, names = self.incidents, self.table.row_names, self.table.layout.names
        peaks = np.array([incident.peak for incident in found], dtype=int)
        leaders = np.array([incident.channels[0] for incident in found], dtype=int)
        blamed = [[names[channel] for channel in incident.channels] for incident in found]
        return pd.DataFrame(
            {
                "start": rows[[incident.first for incident in found]],
                "end": rows[[incident.last for incident in found]],
                "raised_at": rows[[incident.raised for incident in found]],
                "peak": self.findings.parts[peaks].sum(axis=1),
                "severity": self.severity[peaks],
                "channels": pd.Series(blamed, dtype=object),
                "kind": pd.Series([incident.kind.name.lower() for incident in found], dtype=object),
                "actual": self.table.rows.values[peaks, leaders],
                "expected": self.band.value[peaks, leaders],
            }
        )

    def _frame(self, values: Floats, empty: float) -> pd.DataFrame:
        table = self.table
        return pd.DataFrame(
            table.restore(values, empty), table.index, table.layout.names, copy=False
        )


def joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack the tables of several series, with each one's position as an outer index level."""
    return pd.concat(frames, keys=range(len(frames)), names=["series"])
