"""Refuse bad parameters by name, before any work is done."""

import math
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from .core.data.rows import Rows
from .core.data.spacing import Spacing
from .core.fit import MOST_LOOKAHEAD, SHORTEST_WINDOW, Settings

LONGEST_WINDOW = 4096
_GPU_READINGS = 1 << 20  # With fewer, a GPU's cost per call is expected to outweigh its speed.


class Rule(NamedTuple):
    """The values that a parameter takes."""

    wording: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: Rule) -> Rule:
        wording = f"{self.wording}, or {other.wording}"
        return Rule(wording, lambda value: self.accepts(value) or other.accepts(value))


def one_of(*choices: str | None) -> Rule:
    """Accept any of `choices`."""
    wording = " or ".join(map(repr, choices))
    return Rule(wording, lambda value: isinstance(value, str | None) and value in choices)


def whole(low: int, high: float = math.inf) -> Rule:
    """Accept whole numbers from `low` to `high`."""
    wording = f"a whole number from {low} {'up' if high == math.inf else f'to {high}'}"
    return Rule(wording, lambda value: is_number(value, Integral) and low <= value <= high)


def is_number(value: Any, kind: type = Real) -> bool:
    """Tell a number from anything else, True and False included."""
    return isinstance(value, kind) and not isinstance(value, bool | np.timedelta64)


def _names_columns(value: Any) -> bool:
    names = value if isinstance(value, list) else [value]
    return len(names) <= 2 and all(
        isinstance(name, str | tuple) or is_number(name) for name in names
    )


def as_duration(value: Any) -> timedelta | None:
    """Return text such as "10min", or any library's span of time, as a duration. Else None."""
    has_unit = isinstance(value, str) and any(map(str.isalpha, value))
    if has_unit or isinstance(value, timedelta | np.timedelta64 | pd.offsets.Tick):
        with suppress(ValueError):
            if (duration := pd.Timedelta(value)) >= timedelta(0):
                return duration
    return None


def in_rows(name: str, value: Any, rule: Rule, spacing: Spacing) -> int | None:
    """Return a number of rows or a duration as rows, and anything else as None."""
    if (duration := as_duration(value)) is None:
        return int(value) if is_number(value) else None
    if not rule.accepts(rows := spacing.rows_in(duration, name)):
        raise ValueError(f"{name} must be {rule.wording}; got {value!r}, which is {rows} rows.")
    return rows


def _is_device(value: Any) -> bool:
    try:
        torch.zeros(1, dtype=torch.float64, device=value).item()
    except RuntimeError, TypeError, AssertionError, ImportError:
        return False
    return value is not None


AUTO = one_of("auto")
NOT_NEGATIVE = Rule("a number from 0 up", lambda value: is_number(value) and 0 <= value < math.inf)
SHARE = Rule("a number in (0, 0.5]", lambda value: is_number(value) and 0 < value <= 0.5)
DURATION = Rule("a duration such as '10min'", lambda value: as_duration(value) is not None)
COMMON = {
    "time_column": one_of(None) | Rule("a column's name, or a list of up to two", _names_columns),
    "window_size": AUTO | whole(SHORTEST_WINDOW, LONGEST_WINDOW) | DURATION,
    "lookahead": AUTO | whole(0, MOST_LOOKAHEAD) | DURATION,
    "adaptation": one_of("auto", None) | whole(16) | DURATION,
    "contamination": AUTO | SHARE | Rule("a PyThresh object", lambda value: hasattr(value, "eval")),
    "device": AUTO | Rule("an available torch device with float64, such as 'cpu'", _is_device),
    "random_state": one_of(None)
    | whole(0, 2**32 - 1)
    | Rule("a RandomState", lambda value: isinstance(value, np.random.RandomState)),
    "verbose": Rule("True or False", lambda value: isinstance(value, Integral | np.bool_)),
}


def check(parameters: dict[str, Any], rules: dict[str, Rule]) -> None:
    """Raise for the first parameter that breaks its rule."""
    for name, rule in rules.items():
        if not rule.accepts(parameters[name]):
            raise ValueError(f"{name} must be {rule.wording}; got {parameters[name]!r}.")


def pick_device(wanted: Any, is_heavy: bool = False) -> torch.device:
    """Return the device asked for, if this machine has it. "auto" takes a GPU for heavy work."""
    if wanted == "auto":
        return torch.device("cuda" if is_heavy and torch.cuda.is_available() else "cpu")
    return torch.device(wanted if _is_device(wanted) else "cpu")


def settings(parameters: dict[str, Any], series: list[Rows]) -> Settings:
    """Translate checked parameters for the core."""
    spacing, backbone = Spacing.fit(series), parameters.get("backbone")
    has_network = isinstance(backbone, torch.nn.Module) or hasattr(backbone, "trainer_params")
    is_heavy = has_network or sum(rows.values.size for rows in series) >= _GPU_READINGS

    def given(name: str) -> int | None:
        return in_rows(name, parameters[name], COMMON[name], spacing)

    seed = parameters["random_state"]
    if isinstance(seed, np.random.RandomState):  # Read, not drawn from: parameters never change.
        seed = np.random.SeedSequence(seed.get_state(legacy=False)["state"]["key"]).generate_state(
            1
        )[0]
    return Settings(
        window=given("window_size"),
        lookahead=given("lookahead"),
        adaptation=given("adaptation"),
        adapts=parameters["adaptation"] is not None,
        device=pick_device(parameters["device"], is_heavy),
        seed=int(np.random.default_rng().integers(2**31) if seed is None else seed),
        verbose=bool(parameters["verbose"]),
    )
