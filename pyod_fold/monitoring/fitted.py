"""What alarms and reports need of a fitted detector, or of one for each channel."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.alarms.tracker import Tracker
from ..core.archive import Archive
from ..core.data.rows import Rows
from ..core.model import Model
from ..reading import Layout
from .rules import read_rules


@dataclass(frozen=True)
class Fitted:
    """Models whose channels lie side by side."""

    models: list[Model]
    thresholds: list[float]
    archives: list[Archive | None]
    layout: Layout
    verbose: bool

    def split(self, rows: Rows) -> list[Rows]:
        """Return the rows that each model reads."""
        return [rows] if len(self.models) == 1 else [rows.channel(n) for n in range(rows.width)]

    def threshold_of(self, channel: int) -> float:
        """Return the threshold that a channel is held to."""
        return self.thresholds[max(channel, 0) if len(self.models) > 1 else 0]

    def tracker(self, rules: Mapping[str, Any], learns: bool = False) -> Tracker:
        """Begin to track a series' alarms."""
        records: np.ndarray = read_rules(rules, self.layout.names, self.models[0].intake.spacing)
        return Tracker.start(self.models, self.thresholds, records, learns)
