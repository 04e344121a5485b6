"""An alarm that names its series, and a table of them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from ..monitoring.alarm import Alarm, alarm_table, plain


@dataclass(frozen=True)
class FleetAlarm(Alarm):
    """An `Alarm` with its `series`. No other alarm of the fleet has its `id`."""

    series: Hashable

    @classmethod
    def in_series(cls, alarm: Alarm, series: Hashable, id: int) -> Self:
        """Give one series' alarm its place in the fleet."""
        return cls(**vars(replace(alarm, id=id)), series=series)

    def to_dict(self) -> dict[str, Any]:
        """Return the id, the series and the table's other columns as plain values."""
        return {"id": self.id, "series": plain(self.series)} | super().to_dict()

    def __str__(self) -> str:
        return " ".join(f"{self.series} {super().__str__()}".splitlines())


def fleet_table(alarms: Sequence[FleetAlarm]) -> pd.DataFrame:
    """Return alarms by id, with the series first."""
    table = alarm_table(alarms, pd.Index([]))
    table.insert(0, "series", pd.Series([alarm.series for alarm in alarms], table.index))
    return table
