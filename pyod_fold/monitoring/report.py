"""One scored series, as tables in the user's own names and times."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..core.alarms import Incident, incidents
from ..core.data.rows import Floats, Mask
from ..reading import Table


@dataclass(frozen=True)
class Report:
    """Everything is in time order."""

    table: Table
    parts: Floats
    """Each channel's part in each score, of shape (rows, channels)."""
    flags: Mask
    severity: Floats
    """Each row's score over the threshold."""
    threshold: float
    lookahead: int
    window: int

    @cached_property
    def incidents(self) -> list[Incident]:
        """The flagged rows, grouped."""
        return incidents(self.flags, self.parts, self.lookahead, self.window)

    def explanation(self) -> pd.DataFrame:
        """Return the parts, in the user's order of rows."""
        table = self.table
        return pd.DataFrame(table.restore(self.parts), table.index, table.layout.names, copy=False)

    def alarms(self) -> pd.DataFrame:
        """Return one row per incident."""
        found, labels, names = self.incidents, self.table.row_names, self.table.layout.names
        spans = [slice(incident.first, incident.last + 1) for incident in found]
        blamed = [[names[channel] for channel in incident.channels] for incident in found]
        return pd.DataFrame(
            {
                "start": labels[[incident.first for incident in found]],
                "end": labels[[incident.last for incident in found]],
                "raised_at": labels[[incident.raised for incident in found]],
                "peak": np.array([self.parts[span].sum(axis=1).max() for span in spans]),
                "severity": np.array([self.severity[span].max() for span in spans]),
                "channels": pd.Series(blamed, dtype=object),
            }
        )


def joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Stack the tables of several series, with each one's position as an outer index level."""
    return pd.concat(frames, keys=range(len(frames)), names=["series"])
