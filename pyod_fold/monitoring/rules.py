"""The user's rules for alarms, as the core's records."""

from collections.abc import Hashable, Mapping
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


def check_rules(given: Mapping[str, Any]) -> None:
    """Refuse rules that no series could take."""
    if unknown := given.keys() - _RULES.keys():
        raise TypeError(f"Unknown rules {sorted(unknown)}. The rules are {list(_RULES)}.")
    for rule, values in given.items():
        for _, value in values.items() if hasattr(values, "items") else [(None, values)]:
            check({rule: value}, {rule: _RULES[rule]})


def read_rules(given: Mapping[str, Any], names: list[Hashable], spacing: Spacing) -> np.ndarray:
    """Return each channel's rules. Each is given as one value, or as a dict by channel."""
    check_rules(given)
    rules = np.zeros(len(names), RULE)
    for rule, values in given.items():
        is_by_channel = hasattr(values, "items")
        for name, value in values.items() if is_by_channel else [(None, values)]:
            own = columns.position(name, names, rule) if is_by_channel else slice(None)
            if rule == "direction":
                rules["direction"][own] = _SIDES[value]
            elif rule == "min_change":
                rules["min_change"][own] = value or 0
            else:
                rules["min_rows"][own] = in_rows(rule, value, _RULES[rule], spacing) or 0
    return rules
