"""Run any mix of PyOD detectors, Darts scorers and Darts anomaly models on the same data."""

from .table import compare

__all__ = ["compare"]
