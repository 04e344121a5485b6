"""Recognise Darts' objects. `darts_fold` is imported lazily, once one has been seen."""

from typing import Any


def is_darts(value: Any) -> bool:
    """Tell whether a value is one of Darts' objects, without importing Darts."""
    return any(cls.__module__.startswith("darts.") for cls in type(value).__mro__)
