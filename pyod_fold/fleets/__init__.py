"""One detector per series, over thousands of series."""

from .alarm import FleetAlarm
from .monitoring import FleetMonitor
from .scoring import Fleet, score_fleet
from .starting import monitor_fleet

__all__ = ["Fleet", "FleetAlarm", "FleetMonitor", "monitor_fleet", "score_fleet"]
