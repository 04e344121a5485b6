"""One detector per series, over thousands of series."""

from .alarm import FleetAlarm
from .monitoring import FleetMonitor, monitor_fleet
from .scoring import Fleet, score_fleet

__all__ = ["Fleet", "FleetAlarm", "FleetMonitor", "monitor_fleet", "score_fleet"]
