"""Data as users have it, checked once and turned into the core's rows."""

from .containers import is_many
from .layout import Layout
from .live import read_live, read_moment
from .table import Table, read, read_training

__all__ = [
    "Layout",
    "Table",
    "is_many",
    "read",
    "read_live",
    "read_moment",
    "read_training",
]
