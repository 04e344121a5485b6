"""Name detectors, and tell variants apart by the parameters in which they differ."""

import inspect
import reprlib
from collections import Counter
from collections.abc import Hashable, Mapping
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

lazy import darts_fold.runs as darts_runs

from ..hosts import is_darts
from .runs import is_precomputed


def named(detectors: Any) -> dict[Hashable, Any]:
    """Return the detectors by name. A dict, or a table of scores, has named them already."""
    if isinstance(detectors, Mapping | pd.DataFrame):
        return dict(detectors.items())
    listed = list(detectors) if isinstance(detectors, list | tuple) else [detectors]
    kinds = [_kind(each) for each in listed]
    by_name: dict[Hashable, Any] = {}
    seen: Counter[str] = Counter()
    for kind, detector in zip(kinds, listed, strict=True):
        variants = [each for each, other in zip(listed, kinds, strict=True) if other == kind]
        differences = ", ".join(dict.fromkeys(_differences(detector, variants)))
        name = f"{kind}({differences})" if differences else kind
        seen[name] += 1
        by_name[name if seen[name] == 1 else f"{name} ({seen[name]})"] = detector
    return by_name


def _kind(detector: Any) -> str:
    if is_precomputed(detector):
        name = getattr(detector, "name", None)
        return "scores" if name is None else str(name)
    return _brief(detector)


def _differences(one: Any, variants: list[Any]) -> list[str]:
    """Spell the parameters of `one` that the variants do not all share, unless at their default."""
    spelt = []
    everyones, defaults = [_parameters(each) for each in variants], _defaults(one)
    for name, value in _parameters(one).items():
        default = defaults.get(name, inspect.Parameter.empty)
        values = [parameters.get(name, default) for parameters in everyones]
        inner = _differences(value, [each for each in values if type(each) is type(value)])
        text = _brief(value)
        if isinstance(value, Mapping) or all(_brief(each) == text for each in values):
            spelt += inner
        elif inner or text != _brief(default):
            spelt.append(f"{name}={text}" + (f"({', '.join(inner)})" if inner else ""))
    return spelt


def _parameters(value: Any) -> Mapping[str, Any]:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, partial):
        return value.keywords
    if is_darts(value):
        return darts_runs.parameters(value)
    is_estimator = hasattr(value, "get_params") and not isinstance(value, type)
    return value.get_params(deep=False) if is_estimator else {}


def _defaults(value: Any) -> dict[str, Any]:
    parameters = inspect.signature(type(value).__init__).parameters
    return {name: parameter.default for name, parameter in parameters.items()}


def _brief(value: Any) -> str:
    """Return a plain value as it is typed, and any other by its name or its class."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, partial):
        return _brief(value.func)
    if isinstance(value, list | tuple):
        return reprlib.repr(value)
    if isinstance(value, str | int | float | timedelta | None):
        return repr(str(value) if isinstance(value, timedelta) else value)
    return str(getattr(value, "__name__", type(value).__name__))
