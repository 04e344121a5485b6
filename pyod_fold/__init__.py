"""Time-series anomaly detectors that drop into PyOD code."""

from .comparison import Comparison, compare
from .cyfa import CyFA, SpectralCyFA
from .fleets import Fleet, FleetAlarm, FleetMonitor, monitor_fleet, score_fleet
from .fold import FOLD
from .monitoring.alarm import Alarm
from .monitoring.monitor import Monitor
from .registration import register
from .stream import Stream

__all__ = [
    "FOLD",
    "Alarm",
    "Comparison",
    "CyFA",
    "Fleet",
    "FleetAlarm",
    "FleetMonitor",
    "Monitor",
    "SpectralCyFA",
    "Stream",
    "compare",
    "monitor_fleet",
    "register",
    "score_fleet",
]
