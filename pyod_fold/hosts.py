"""Recognise Darts' objects, and reach `darts_fold` only once one has been seen."""

from importlib import import_module
from typing import Any


def is_darts(value: Any) -> bool:
    """Tell whether a value is one of Darts' objects, without importing Darts."""
    return any(cls.__module__.startswith("darts.") for cls in type(value).__mro__)


def darts_fold(module: str) -> Any:
    """Import one of `darts_fold`'s modules."""
    return import_module(f"darts_fold.{module}")
