"""The user's rules for alarms, as the core's records."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from ..core.alarms.records import RULE
from ..core.data.spacing import Spacing
from ..parameters import DURATION, NOT_NEGATIVE, check, in_rows, one_of, whole
from ..reading import columns

_RULES = {
    "direction": one_of("high", "low", None),
    "min_change": NOT_NEGATIVE | one_of(None),
    "min_duration": whole(0) | DURATION | one_of(None),
}
_SIDES = {"high": 1, "low": -1, None: 0}
_EVERY = object()


def check_rules(given: Mapping[str, Any]) -> None:
    """Refuse rules that no series could take."""
    if unknown := given.keys() - _RULES.keys():
        raise TypeError(f"Unknown rules {sorted(unknown)}. The rules are {list(_RULES)}.")
    for rule, _, value in _spelt_out(given):
        check({rule: value}, {rule: _RULES[rule]})


def read_rules(given: Mapping[str, Any], names: list[Hashable], spacing: Spacing) -> np.ndarray:
    """Return each channel's rules. Each is given as one value, or as a dict by channel."""
    check_rules(given)
    rules = np.zeros(len(names), RULE)
    for rule, name, value in _spelt_out(given):
        own = slice(None) if name is _EVERY else columns.position(name, names, rule)
        if rule == "direction":
            rules["direction"][own] = _SIDES[value]
        elif rule == "min_change":
            rules["min_change"][own] = value or 0
        else:
            rules["min_rows"][own] = in_rows(rule, value, _RULES[rule], spacing) or 0
    return rules


def _spelt_out(given: Mapping[str, Any]) -> Iterator[tuple[str, Hashable, Any]]:
    """Yield each rule's name, a channel that it is given for, and its value there."""
    for rule, values in given.items():
        for name, value in values.items() if hasattr(values, "items") else [(_EVERY, values)]:
            yield rule, name, value
