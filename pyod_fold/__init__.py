"""Time-series anomaly detectors that drop into PyOD code."""

from .comparison import Comparison, compare
from .cyfa import CyFA, SpectralCyFA
from .fleet import score_fleet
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
    "Monitor",
    "SpectralCyFA",
    "Stream",
    "compare",
    "register",
    "score_fleet",
]
