"""Run any mix of PyOD detectors, Darts scorers, functions and given scores on the same data."""

from .results import Comparison
from .table import compare

__all__ = ["Comparison", "compare"]
